"""Executes trials under supervision, and judges runs against limits."""
