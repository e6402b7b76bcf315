"""Watching an agent's calls to its model, for usage, cost and provider outages."""
