"""Intercepting tool calls, to record them or to answer them from a snapshot."""
