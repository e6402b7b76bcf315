"""Agents in any language: a supervised command, and the gateway to a trial's model and tools.

Only `server` and the doors that it serves need the `gateway` extra.
"""
