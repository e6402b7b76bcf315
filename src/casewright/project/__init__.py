"""Whole operations, which every front end calls."""
