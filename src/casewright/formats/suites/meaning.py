"""Comparing what two cases check, by splitting their checks into the smallest parts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from casewright.core import canonical
from casewright.formats.suites.writing import Expectation, ExportedCase, is_flat

#: A list or a map in one of these asks for each of its items.
_EACH_WORD = ("contains", "not_contains", "forbidden_tools", "assertions")
_EACH_TOOL = ("tool_args", "tool_arg_names")


def missing_checks(one: ExportedCase, other: ExportedCase) -> list[Expectation]:
    """Return the expectations of `one` that `other` does not ask in full."""
    asked = {part for each in other.expectations for part in _parts(each, other)}
    return [each for each in one.expectations if not asked.issuperset(_parts(each, one))]


def shares_checks(one: ExportedCase, other: ExportedCase) -> bool:
    """Return whether `other` shares any kind of check, or part of one, with `one`."""
    names = {each.name for each in one.expectations}
    wanted = {part for each in one.expectations for part in _parts(each, one)}
    return any(e.name in names or wanted & set(_parts(e, other)) for e in other.expectations)


def _parts(expectation: Expectation, exported: ExportedCase) -> Iterator[str]:
    name, options, turn = expectation
    if exported.only_input:
        turn = None
    elif name == "answer" and turn is None and not exported.case.simulate:
        turn = len(exported.case.script) - 1
    for part in _split(name, dict(options), bool(exported.only_input)):
        yield canonical([turn, *part])


def _split(name: str, options: dict[str, Any], is_one_turn: bool) -> Iterator[tuple[Any, ...]]:
    value: Any = options.pop("value", None)
    if name in _EACH_WORD and "mode" not in options:
        yield from ((name, word, options) for word in value)
    elif name in _EACH_TOOL:
        for tool, arguments in value.items():
            if name == "tool_args":
                yield name, {tool: arguments}, options
            if not options:
                yield from (("argument", tool, key) for key in (None, *arguments))
    elif name in ("tools", "tool_order") and value and is_flat(value) and "at_least" not in options:
        mode = options.pop("mode", None)
        for tool, times in Counter(value).items():
            yield from (("tools", tool, n, options) for n in range(times))
        if name == "tool_order" and (mode == "exact" or len(set(value)) > 1):
            yield name, value, mode, options
    elif name == "dimensions":
        for each in value.values():
            limits = [each["min"] or 0, each["average"] or 0]
            yield name, each["description"], max(limits) if is_one_turn else limits
    elif name == "json_schema":
        as_text = value.get("type") == "string"
        parse = options.pop("parse", "never" if as_text else "always")
        # A code fence around the JSON is the one leniency that is told, and not refused.
        yield name, value, "always" if parse == "fenced" else parse, options
    elif name == "number":
        if limits_given := {key: options.pop(key) for key in ("min", "max") if key in options}:
            yield name, limits_given
        if value is not None:
            yield name, value, options
    else:
        yield name, value, options
