"""Capture and replay for agent frameworks. Each file imports its own, and is imported late."""

from casewright.adapters.registry import instrument

__all__ = ["instrument"]
