"""Scoring production's conversations, grouping what went wrong, and proving that it is fixed."""
