"""Capture and replay for agent frameworks. `registry.py` says what an adapter is."""

from casewright.adapters.registry import instrument

__all__ = ["instrument"]
