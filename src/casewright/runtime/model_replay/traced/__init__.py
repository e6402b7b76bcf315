"""Replaying model calls that a tracer recorded, in its own shape and not in any API's."""
