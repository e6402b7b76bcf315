"""Checks on how a trial left its copy of the data."""
