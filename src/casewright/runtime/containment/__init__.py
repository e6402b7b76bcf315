"""Accounting for the threads, tasks and timers that an agent leaves running after its reply."""
