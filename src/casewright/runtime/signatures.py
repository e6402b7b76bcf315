"""Read a function's signature, even if an annotation names a type that is not there to evaluate."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

# From 3.14, annotations are evaluated when they are read. One that names a class defined later, or
# imported only for a type checker, is then taken as text, as `from __future__` would have left it.
if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    def signature_of(function: Callable[..., Any]) -> inspect.Signature:
        try:
            return inspect.signature(function)
        except NameError:
            return inspect.signature(function, annotation_format=Format.STRING)

    def annotations_of(function: Any) -> dict[str, Any]:
        try:
            return getattr(function, "__annotations__", {})
        except NameError:
            return get_annotations(function, format=Format.STRING)

else:
    signature_of = inspect.signature

    def annotations_of(function: Any) -> dict[str, Any]:
        return getattr(function, "__annotations__", {})
