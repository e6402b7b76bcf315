"""Whole runs: run, evaluate, record, resume and shard."""
