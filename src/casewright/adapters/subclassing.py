"""Changing one object so that its copies are changed too, and the rest of its class is not."""

from __future__ import annotations

from typing import Any

_MARK = "__casewright_instrumented__"


def is_instrumented(target: Any) -> bool:
    return hasattr(type(target), _MARK)


def subclass(kind: type, **methods: Any) -> type:
    """A namesake of `kind` with these methods, to assign to an object's `__class__`."""
    names = {"__module__": kind.__module__, "__qualname__": kind.__qualname__, _MARK: True}
    return type(kind.__name__, (kind,), names | methods)
