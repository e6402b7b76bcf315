"""Public names that load on first use."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

#: What turns another tool's keywords into a model's own. The top-level package fills it in,
#: because the converters live above the models.
converters: dict[str, Callable[[dict[str, Any]], dict[str, Any]]] = {}
#: What finds a check by its name, or the hash of a file of data, for the layers that are below
#: those. It is filled in likewise.
lookups: dict[str, Callable[..., Any]] = {}


def loader(package: str, homes: dict[str, str]) -> Callable[[str], Any]:
    """A module's `__getattr__`. `homes` gives each name's module, under `casewright`."""

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"casewright.{homes[name]}")
        value = module if module.__name__ == f"{package}.{name}" else getattr(module, name)
        setattr(sys.modules[package], name, value)
        return value

    return load
