"""Describing a Python tool's parameters and result in JSON Schema, to compare with recordings.

Whatever is in doubt becomes the empty schema, which any value fits.
"""

from __future__ import annotations

import dataclasses
import inspect
import sys
import textwrap
from collections import abc
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import EnumType
from functools import lru_cache
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from casewright.runtime.intercept.declarations import TOOL_MARK
from casewright.runtime.signatures import signature_of

Schema = dict[str, Any]

#: Marks the schema of a class whose text lists its fields, as `Order(id='B204')` does.
PLAIN_REPR = "x-plain-repr"
#: Marks a schema that was read from a function's code, and that its author never declared.
INFERRED = "x-inferred"

_PLAIN_TYPES = {str: "string", int: "number", float: "number", bool: "boolean", type(None): "null"}
_LISTS = (list, set, frozenset, abc.Sequence, abc.MutableSequence, abc.Set)
_MAPS = (dict, abc.Mapping, abc.MutableMapping)
#: Their classes wrap a result, and a snapshot holds what is inside.
_FRAMEWORKS = ("langchain", "langgraph", "pydantic_ai.", "agents.", "strands.", "mcp.", "mcp_types")
_MOST_NESTED_CLASSES = 5


def parameters_schema(function: Callable[..., Any], signature: inspect.Signature) -> Schema:
    """Describe the arguments that a function takes."""
    properties: dict[str, Schema] = {}
    required, is_open = [], False
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            is_open = True
        elif parameter.kind is parameter.VAR_POSITIONAL:
            properties[name] = {}
        else:
            properties[name] = schema_of(resolve_annotation(function, parameter.annotation))
            if parameter.default is parameter.empty:
                required.append(name)
    return {"properties": properties, "required": required, "additionalProperties": is_open}


def result_schema(function: Any) -> Schema:
    """Describe a function's result by its annotation, or by the dict literals that it returns."""
    try:
        return _result_schema(getattr(function, "__func__", function))
    except Exception:  # It may have no signature, no source or no hash.
        return {}


@lru_cache(maxsize=512)
def _result_schema(function: Any) -> Schema:
    inner = inspect.unwrap(function)
    if inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner):
        return {}
    annotation = resolve_annotation(function, signature_of(function).return_annotation)
    alternatives = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else ()
    if hasattr(function, TOOL_MARK):
        function = function.__wrapped__
    # Another decorator may change what the function returns.
    if function is inner and (get_origin(annotation) or annotation) in (Any, dict, str):
        with suppress(OSError, TypeError, SyntaxError):
            if literals := _literals_returned_by(function):
                return literals
    # A text that holds JSON is often recorded as data.
    return {} if str in (annotation, *alternatives) else schema_of(annotation)


def resolve_annotation(function: Any, annotation: Any) -> Any:
    """Evaluate one annotation. Another of the function's may name a type that was not imported."""

    def stub() -> None: ...

    stub.__annotations__ = {"return": annotation}
    with suppress(Exception):
        if annotation is not inspect.Signature.empty:
            names = getattr(inspect.unwrap(function), "__globals__", {})
            return get_type_hints(stub, names, include_extras=True)["return"]
    return Any


def schema_of(annotation: Any, outer: tuple[type, ...] = ()) -> Schema:
    """Describe a type. `outer` are the classes that it stands in."""
    kind, parts = get_origin(annotation) or annotation, get_args(annotation)
    if kind is Annotated:
        is_converted = any("Serializ" in type(part).__name__ for part in parts[1:])
        return {} if is_converted else schema_of(parts[0], outer)
    if kind in (Union, UnionType):
        return {"anyOf": [schema_of(part, outer) for part in parts]}
    if kind is Literal or isinstance(kind, EnumType):
        return {"enum": list(parts) or [member.value for member in kind]}  # type: ignore[union-attr]
    if not isinstance(kind, type) or kind.__module__.startswith(_FRAMEWORKS):
        return {}
    if kind in _PLAIN_TYPES:
        return {"type": _PLAIN_TYPES[kind]}
    if kind in _LISTS:
        return {"type": "array", "items": schema_of(parts[0], outer) if parts else {}}
    if kind in _MAPS:
        values = schema_of(parts[-1], outer) if parts else {}
        return {"type": "object", "additionalProperties": values or True}
    if kind in outer or len(outer) >= _MOST_NESTED_CLASSES:
        return {}
    with suppress(Exception):
        # A function that promises a class may return a subclass, with more fields.
        choices = [schema for each in _family(kind) for schema in _records(each, (*outer, kind))]
        return {"anyOf": choices} if choices else {}
    return {}


def _family(kind: Any) -> Iterator[type]:
    yield kind
    if hasattr(kind, "__dataclass_fields__") or getattr(kind, "model_fields", None):
        for subclass in kind.__subclasses__():
            yield from _family(subclass)


def _records(kind: Any, outer: tuple[type, ...]) -> Iterator[Schema]:
    """Describe a dataclass, a TypedDict or a pydantic model, the last also by its aliases."""

    def record(types: dict[str, Any], required: list[str], is_open: bool = False) -> Schema:
        return {
            "type": "object",
            "properties": {name: schema_of(each, outer) for name, each in types.items()},
            "required": required,
            "additionalProperties": is_open,
            PLAIN_REPR: _has_plain_repr(kind),
        }

    if hasattr(kind, "__required_keys__"):
        hints = get_type_hints(kind, include_extras=True)
        # With postponed annotations, the class takes a `NotRequired` key for a required one.
        required = [k for k in kind.__required_keys__ if "NotRequired[" not in str(hints[k])]
        yield record(get_type_hints(kind), sorted(required))
    elif dataclasses.is_dataclass(kind):
        fields, hints = dataclasses.fields(kind), {}
        with suppress(NameError):
            hints = get_type_hints(kind, include_extras=True)
        unset = dataclasses.MISSING
        required = [f.name for f in fields if f.repr and f.default is unset is f.default_factory]
        yield record({field.name: hints.get(field.name, Any) for field in fields}, required)
    elif getattr(kind, "model_fields", None):
        decorators, own = kind.__pydantic_decorators__, kind.model_fields
        if kind.__pydantic_root_model__:
            yield schema_of(own["root"].annotation, outer)
        elif decorators.model_serializers:
            yield {}
        else:
            aliases = {name: field.serialization_alias or name for name, field in own.items()}
            types = {
                name: Any if decorators.field_serializers else field.rebuild_annotation()
                for name, field in own.items()
            } | dict.fromkeys(kind.model_computed_fields, Any)
            required = [n for n, f in own.items() if f.is_required() and f.repr and not f.exclude]
            is_open = kind.model_config.get("extra") == "allow"
            yield record(types, required, is_open)
            if any(name != alias for name, alias in aliases.items()):
                by_alias = {aliases.get(name, name): each for name, each in types.items()}
                yield record(by_alias, [aliases[name] for name in required], is_open)


def _has_plain_repr(kind: type) -> bool:
    """Return whether the class leaves its text to `dataclass`, pydantic or `dict`."""
    own_file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    codes = (getattr(getattr(kind, name), "__code__", None) for name in ("__str__", "__repr__"))
    return not any(code and code.co_filename == own_file for code in codes)


def _literals_returned_by(function: Any) -> Schema:
    """Describe the result of a function whose every `return` gives a dict literal or a message."""
    import ast

    def returns_in(node: ast.AST) -> Iterator[ast.expr]:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.Return) and child.value:
                yield child.value
            elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                yield from returns_in(child)

    def describe(node: ast.expr) -> Schema:
        if isinstance(node, ast.IfExp):
            return {"anyOf": [describe(node.body), describe(node.orelse)]}
        if isinstance(node, ast.Constant) and node.value is None:
            return {"type": "null"}
        if not isinstance(node, ast.Dict):
            return {}
        names = [key.value if isinstance(key, ast.Constant) else None for key in node.keys]
        if not all(isinstance(name, str) for name in names):
            return {}
        properties = dict(zip(names, map(describe, node.values), strict=True))
        return {
            "type": "object",
            "properties": properties,
            "required": names,
            "additionalProperties": False,
            INFERRED: True,
        }

    definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    if not isinstance(definition, ast.FunctionDef | ast.AsyncFunctionDef):
        return {}
    choices = []
    for value in returns_in(definition):
        if isinstance(value, ast.Call) and ast.unparse(value.func) == "json.dumps" and value.args:
            choices.append(describe(value.args[0]))
        elif not isinstance(value, ast.JoinedStr | ast.Constant):  # A message holds no data.
            choices.append(describe(value))
    return {"anyOf": choices} if all(choices) and any(INFERRED in c for c in choices) else {}
