"""AgenticLens expectations that need more than a new name. One with no equivalent is refused."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from casewright.errors import Problem
from casewright.formats.tables.columns import TRANSLATED
from casewright.limits import MAX_VALUE_DEPTH

_OWN_CHECK = "write it as a check of your own, or leave it out with --ignore-column"
#: These evaluators only repeat what one of the case's own fields asks.
_REPEATS = {"exact_match": "equals", "contains_all": "contains", "contains_any": "contains"}
_HIGHEST_INDEX = 999


def translate(case: dict[str, Any]) -> Iterator[Problem]:
    """Move these expectations into the case's `expect`."""
    fields, arguments, evaluators = (case.pop(key, None) for key in TRANSLATED)
    if fields:
        if isinstance(fields, list) and all(map(_is_path, fields)):
            schemas = [_schema_with(path.split(".")) for path in fields]
            _add(case, "json_schema", schemas[0] if len(schemas) == 1 else {"allOf": schemas})
        else:
            yield Problem("expected a list of paths like order.id", path=(TRANSLATED[0],))
    if arguments and not _have_values(arguments, case.get("expect", {}).get("tool_args")):
        message = "no built-in check asks for an argument without its value"
        hint = f"give the values in expected_tool_arguments, {_OWN_CHECK}"
        yield Problem(message, hint, path=(TRANSLATED[1],))
    for index, entry in enumerate(evaluators if isinstance(evaluators, list) else [evaluators]):
        if evaluators and not _add_evaluator(case, entry):
            message = "no built-in check means the same as this evaluator"
            yield Problem(message, _OWN_CHECK, path=(TRANSLATED[2], index))


def _add(case: dict[str, Any], check: str, value: Any) -> None:
    expect = case.setdefault("expect", {})
    if check not in expect:
        expect[check] = value
        return
    entries = expect[check] if isinstance(expect[check], list) else [expect[check]]
    expect[check] = [
        entry if isinstance(entry, dict) and "value" in entry else {"value": entry}
        for entry in (*entries, value)
    ]


def _is_path(path: Any) -> bool:
    return isinstance(path, str) and bool(path) and path.count(".") < MAX_VALUE_DEPTH // 8


def _schema_with(steps: list[str]) -> dict[str, Any]:
    step, inner = steps[0], _schema_with(steps[1:]) if steps[1:] else {}
    schema: dict[str, Any] = {"type": "object", "required": [step]}
    if inner:
        schema["properties"] = {step: inner}
    if step.isdecimal() and len(step) <= len(str(_HIGHEST_INDEX)):
        items = [*[True] * int(step), inner]
        schema |= {"type": ["object", "array"], "minItems": len(items), "prefixItems": items}
    return schema


def _have_values(names: Any, values: Any) -> bool:
    values = values or {}
    return (
        isinstance(names, dict)
        and isinstance(values, dict)
        and all(
            isinstance(given := values.get(tool), dict)
            and isinstance(wanted, list)
            and all(isinstance(name, str) and name in given for name in wanted)
            for tool, wanted in names.items()
        )
    )


def _add_evaluator(case: dict[str, Any], entry: Any) -> bool:
    match entry:
        case {"required": False} | {"threshold": 0}:
            return False
        case {"name": str(name)} if name in _REPEATS:
            return _REPEATS[name] in case.get("expect", {})
        case {"name": "valid_json"}:
            _add(case, "json_schema", {})
        case {"name": "regex_match", "config": {"pattern": str(pattern), **config}}:
            if config.keys() - {"full_match", "case_insensitive"}:
                return False
            pattern = rf"\A(?:{pattern})\Z" if config.get("full_match") else pattern
            _add(case, "matches", f"(?i){pattern}" if config.get("case_insensitive") else pattern)
        case _:
            return False
    return True
