"""Searching for better texts for an agent: the plan, the failures, the proposer, the search."""
