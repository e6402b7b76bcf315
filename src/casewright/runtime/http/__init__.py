"""Calling an agent that is behind an HTTP endpoint."""
