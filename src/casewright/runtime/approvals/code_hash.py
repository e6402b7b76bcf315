"""Hashing the code with which a tool asks for approval, since replay does not run that code."""

from __future__ import annotations

import ast
import hashlib
import inspect
import textwrap
from contextlib import suppress
from functools import lru_cache
from types import CodeType, MethodType
from typing import Any

from casewright.runtime.intercept.reachable import is_library

_ASKING = frozenset({"interrupt", "ApprovalRequired", "ask_approval"})
#: Digits become letters, or masking would take the odd hash for a number.
_LETTERS = str.maketrans("0123456789", "ghijklmnop")


def asking_code_hash(function: Any) -> str | None:
    """Hash a tool's function, the helpers through which it asks, and their numeric constants.

    Comments, docstrings and layout do not count. Return `None` if none of that code asks.
    """
    home = str(getattr(function, "__module__", "")).partition(".")[0]
    try:
        texts = _asking_code(function, home, set())
    except Exception:  # A global may be a proxy that raises when it is looked at.
        return None
    digest = hashlib.sha256("\n".join(texts).encode(errors="replace")).hexdigest()
    return digest[:12].translate(_LETTERS) if texts else None


def _asking_code(function: Any, home: str, seen: set[Any]) -> list[str]:
    owner = function.__self__ if inspect.ismethod(function) else None
    if isinstance(function, MethodType | staticmethod | classmethod):
        function = function.__func__
    if inspect.isfunction(function):
        function = inspect.unwrap(function)
    if not inspect.isfunction(function) or function in seen or _is_theirs(function, home):
        return []
    seen.add(function)
    text, names = _read(function.__code__)
    scope = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It has no value yet.
            scope[name] = cell.cell_contents
    used = [(name, scope[name]) for name in names if name in scope]
    holders = [
        value for _, value in used if not (inspect.isroutine(value) or _is_theirs(value, home))
    ]
    for holder in holders if owner is None else [owner, *holders]:
        used += ((name, inspect.getattr_static(holder, name, None)) for name in names)
    helpers = [part for _, value in used for part in _asking_code(value, home, seen)]
    if not helpers and _ASKING.isdisjoint(names):
        return []
    constants = (f"{k} = {v}" for k, v in used if k.isupper() and isinstance(v, int | float))
    return [text, *constants, *helpers]


def _is_theirs(value: Any, home: str) -> bool:
    """Return whether a value is a library's. `home`, the tool's own package, may be installed."""
    defined = value if isinstance(value, type) or inspect.isfunction(value) else type(value)
    module = value.__name__ if inspect.ismodule(value) else str(defined.__module__)
    return module.partition(".")[0] != home and is_library(module)


@lru_cache(maxsize=1024)
def _read(code: CodeType) -> tuple[str, list[str]]:
    """Return the statements of a function, and the names in them."""
    try:
        [function] = ast.parse(textwrap.dedent(inspect.getsource(code))).body
    except (OSError, SyntaxError, ValueError):
        return "", []
    body = [function]
    if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
        body = function.body[ast.get_docstring(function) is not None :]
    nodes = [node for statement in body for node in ast.walk(statement)]
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    names |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    return "\n".join(map(ast.unparse, body)), sorted(names)
