"""Masking the steps of a recording of model calls, so that it still replays."""
