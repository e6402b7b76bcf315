"""Hashing the code with which a tool asks for approval, since replay does not run that code."""

from __future__ import annotations

import ast
import hashlib
import inspect
import os
import textwrap
from collections.abc import Collection
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from types import CodeType, MethodType
from typing import Any, NamedTuple

from casewright.runtime.approvals.conditions import ASKING, dotted, inputs_of_conditions, names_in
from casewright.runtime.intercept.declarations import TOOL_MARK
from casewright.runtime.intercept.reachable import is_library
from casewright.runtime.signatures import signature_of

#: Digits become letters, or masking would take the odd hash for a number.
_LETTERS = str.maketrans("0123456789", "ghijklmnop")
_PURE = frozenset(
    ("abs", "all", "any", "bool", "dict", "float", "int", "isinstance", "len", "list", "max", "min",
     "round", "set", "sorted", "str", "sum", "tuple", "Decimal")
)  # fmt: skip
_MISSING: Any = object()


class AskingCode(NamedTuple):
    #: `None` if none of the tool's code asks.
    hash: str | None = None
    #: Something that decides whether it waits, and whose value only running it would show.
    setting: str | None = None


def asking_code(function: Any, args: Collection[str] | None) -> AskingCode:
    """Hash a tool's function, the helpers through which it asks, and what their conditions read.

    Comments, docstrings and layout do not count. `args` names the arguments that a call gave.
    """
    reader = _Reader(str(getattr(function, "__module__", "")).partition(".")[0])
    try:
        texts = reader.asking(function, args or ())
    except Exception:  # A global may be a proxy that raises when it is looked at.
        return AskingCode()
    if not texts:
        return AskingCode()
    digest = hashlib.sha256("\n".join(texts).encode(errors="replace")).hexdigest()
    return AskingCode(digest[:12].translate(_LETTERS), next(iter(reader.unseen), None))


class _Source(NamedTuple):
    """One of the user's functions."""

    text: str
    body: list[ast.AST]
    #: What its names stand for: globals, closed-over variables, and `self`.
    scope: dict[str, Any]
    parameters: dict[str, inspect.Parameter]
    owner: Any


class _Reader:
    def __init__(self, home: str) -> None:
        """`home`, the tool's own package, is the user's even if it is installed."""
        self._home = home
        self._seen: set[Any] = set()
        self._helper_names: set[str] = set()
        #: A helper's condition reads its parameters, so what it is given counts too.
        self._passes_on = False
        self.unseen: list[str] = []

    def asking(self, function: Any, args: Collection[str] | None = None) -> list[str]:
        """Return the code and the values with which it asks. Only the tool itself has `args`."""
        if not (source := self._source(function, "asking")):
            return []
        names, scope = names_in(source.body), source.scope
        used = [(name, scope[name]) for name in names if name in scope]
        holders = [v for _, v in used if not (inspect.isroutine(v) or self._is_theirs(v))]
        for holder in holders if source.owner is None else [source.owner, *holders]:
            used += ((name, _attribute(holder, name)) for name in names)
        helpers = []
        for name, value in used:
            if found := self.asking(value):
                helpers += found
                self._helper_names.add(name)
        if not helpers and ASKING.isdisjoint(names):
            return []
        constants = (f"{k} = {v}" for k, v in used if k.isupper() and isinstance(v, int | float))
        inputs = inputs_of_conditions(
            source.body, self._helper_names, is_tool=args is not None, follows=self._passes_on
        )
        settings = [text for node in inputs for text in self._value_of(node, source, args)]
        return [source.text, *constants, *helpers, *settings]

    def _value_of(self, node: ast.expr, source: _Source, args: Collection[str] | None) -> list[str]:
        """Return what stands for a name, an attribute or a call that a condition reads."""
        is_call = isinstance(node, ast.Call)
        root, *steps = dotted(node.func if isinstance(node, ast.Call) else node)
        if root not in source.scope and (parameter := source.parameters.get(root)):
            self._passes_on |= args is None
            is_given = args is None or root in args or _plain(parameter.default)
            if not is_given and steps != ["tool_call_approved"]:
                self.unseen.append(ast.unparse(node))
            return []
        if root in _PURE and not steps:
            return []
        value = source.scope.get(root, _MISSING)
        for step in steps:
            if value is os.environ or (is_call and _plain(value)):
                break
            value = _attribute(value, step)
        if value is os.environ or value is os.getenv:
            if (name := _variable_in(node)) is not None:
                return [f"${name} = {os.environ.get(name)!r}"]
        elif text := _plain(value):
            return [f"{root} = {text}"]
        elif hasattr(value, TOOL_MARK):
            return []  # What it gave is part of the recording.
        elif is_call and (value, "deciding") in self._seen:
            return []
        elif is_call and (inner := self._source(value, "deciding")):
            inputs = inputs_of_conditions(inner.body, (), whole=True)
            return [inner.text, *(t for n in inputs for t in self._value_of(n, inner, None))]
        self.unseen.append(ast.unparse(node))
        return []

    def _source(self, function: Any, role: str) -> _Source | None:
        """Read a function, unless it is a library's or has been read in this role."""
        given, owner = function, function.__self__ if inspect.ismethod(function) else None
        if isinstance(function, MethodType | staticmethod | classmethod):
            function = function.__func__
        if inspect.isfunction(function):
            function = inspect.unwrap(function)
        if not inspect.isfunction(function) or self._is_theirs(function):
            return None
        if (function, role) in self._seen:
            return None
        self._seen |= {(function, role), (given, role)}
        scope, code = dict(function.__globals__), function.__code__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # It has no value yet.
                scope[name] = cell.cell_contents
        for name in code.co_varnames:
            scope.pop(name, None)
        parameters = dict(signature_of(function).parameters)
        if owner is not None and parameters:
            scope[next(iter(parameters))] = owner
        return _Source(*_read(code), scope, parameters, owner)

    def _is_theirs(self, value: Any) -> bool:
        defined = value if isinstance(value, type) or inspect.isfunction(value) else type(value)
        module = value.__name__ if inspect.ismodule(value) else str(defined.__module__)
        return module.partition(".")[0] != self._home and is_library(module)


def _attribute(holder: Any, name: str) -> Any:
    """Return an attribute without running any code. A method is bound to its object."""
    if holder is _MISSING:
        return _MISSING
    value = inspect.getattr_static(holder, name, _MISSING)
    is_method = inspect.isfunction(value) and value is inspect.getattr_static(type(holder), name, 0)
    return MethodType(value, holder) if is_method else value


def _plain(value: Any) -> str | None:
    """Return a text that differs whenever the value does, if it is plain data."""
    if value is None or isinstance(value, str | int | float | Decimal | Enum):
        return repr(value)
    if not isinstance(value, dict | list | tuple | set | frozenset):
        return None
    parts = [_plain(item) for item in (value.items() if isinstance(value, dict) else value)]
    texts = [part for part in parts if part]
    ordered = sorted(texts) if isinstance(value, set | frozenset) else texts
    return f"[{', '.join(ordered)}]" if len(texts) == len(parts) else None


def _variable_in(node: ast.expr) -> str | None:
    """Return the name in `os.getenv("NAME")`, `os.environ["NAME"]` and the like."""
    key = node.args[0] if isinstance(node, ast.Call) and node.args else getattr(node, "slice", None)
    return key.value if isinstance(key, ast.Constant) and isinstance(key.value, str) else None


@lru_cache(maxsize=1024)
def _read(code: CodeType) -> tuple[str, list[ast.AST]]:
    """Return the statements of a function, as text and as trees."""
    try:
        [function] = ast.parse(textwrap.dedent(inspect.getsource(code))).body
    except (OSError, SyntaxError, ValueError):
        return "", []
    body: list[ast.AST] = [function]
    if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
        body = [*function.body[ast.get_docstring(function) is not None :]]
    return "\n".join(map(ast.unparse, body)), body
