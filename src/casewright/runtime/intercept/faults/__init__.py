"""Making the tool calls of a trial fail on purpose."""
