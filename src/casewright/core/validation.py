"""Pydantic's errors as problems in the user's terms. No message repeats the value."""

from __future__ import annotations

from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from casewright.errors import DataPath, Problem, suggest_or_list

#: Describing a mistake takes some kilobytes.
_MOST_DESCRIBED = 200_000
_EXPECTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "list_type": "a list",
    "dict_type": "a map",
    "model_type": "a map",
    "model_attributes_type": "a map",
}
_FOUND: dict[type, str] = {
    str: "text",
    bool: "true or false",
    int: "a number",
    float: "a number",
    list: "a list",
    dict: "a map",
    type(None): "nothing",
}


def kind_of(value: Any) -> str:
    """Name the type of a JSON value in words."""
    return _FOUND.get(type(value), f"a {type(value).__name__}")


def problems_of(error: ValidationError, model: Any, data: Any) -> list[Problem]:
    """Return one problem for each place in `data` that `model` refused."""
    if (many := error.error_count()) > _MOST_DESCRIBED:
        return [Problem(f"{many:,} values are wrong, which is too many to list")]
    by_path: dict[tuple[DataPath, str], Problem] = {}
    details = [(d, _path_in(data, d["loc"])) for d in error.errors(include_url=False)]
    entered = {path[:end] for _, path in details for end in range(len(path))}
    entered |= {path for detail, path in details if detail["type"] == "missing"}
    for detail, path in details:
        if detail["type"] in _EXPECTED and path in entered:
            continue  # Another arm of a union took this kind of value, and says what is wrong.
        problem = _problem(detail, path, model)
        # Each arm of a union complains about the same place; the first says enough.
        missing = problem.message if problem.code == "missing-key" else ""
        by_path.setdefault((problem.path, missing), problem)
    return list(by_path.values())


def _problem(detail: ErrorDetails, path: DataPath, model: Any) -> Problem:
    kind, value = detail["type"], detail["input"]
    if kind == "extra_forbidden":
        key = str(detail["loc"][-1])
        hint = suggest_or_list(key, _keys_at(model, path[:-1]), most=30)
        return Problem(f"unknown key {key!r}", hint, path=path, code="unknown-key")
    if kind == "missing":
        return Problem(f"the key {detail['loc'][-1]!r} is missing", path=path, code="missing-key")
    if kind in _EXPECTED:
        hint = ""
        if kind == "string_type" and isinstance(value, bool | float):
            hint = "put it in quotes"
        elif kind == "list_type" and isinstance(value, str):
            hint = "write it as [a, b]"
        return Problem(f"expected {_EXPECTED[kind]}, found {kind_of(value)}", hint, path=path)
    if kind in ("string_too_short", "too_short") and not value:
        return Problem("must not be empty", path=path)
    message = detail["msg"].removeprefix("Value error, ").replace("Input should", "must")
    return Problem(message, path=path)


def _path_in(data: Any, location: DataPath) -> DataPath:
    """Keep the part of pydantic's location that exists in the data, without union arms."""
    path = []
    for step in location:
        in_map = isinstance(data, dict) and step in data
        if in_map or (isinstance(data, list) and isinstance(step, int) and step < len(data)):
            path.append(step)
            data = data[step]
    return tuple(path)


def _keys_at(model: Any, path: DataPath) -> list[str]:
    for step in path:
        if step in model.model_fields:
            model = _model_in(model.model_fields[step].annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
