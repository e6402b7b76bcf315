"""JSON Schema for replies: a validator that fetches nothing, and the JSON that it is given."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from difflib import get_close_matches
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from casewright.checks.values import search
from casewright.errors import DataPath, format_path
from casewright.files.json_text import NOT_JSON, as_json

_FENCED = re.compile(r"\s*+```[\w-]*+(.*)```\s*+", re.DOTALL)
_MOST_STARTS = 1000
_TIME = r"([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d++)?(Z|[+-]([01]\d|2[0-3]):[0-5]\d)"
_LABEL = r"(?!-)[a-z\d-]{1,63}+(?<!-)"
#: `jsonschema` lets any text pass as one of these, unless some other package is installed.
_FORMATS = {
    "date-time": rf"(?P<day>\d{{4}}-\d\d-\d\d)T{_TIME}",
    "time": _TIME,
    "duration": r"P(?=.)(\d+W|(\d+Y)?(\d+M)?(\d+D)?(T(?=.)(\d+H)?(\d+M)?(\d+(\.\d+)?S)?)?)",
    "hostname": rf"{_LABEL}(\.{_LABEL})*+\.?",
    "uri": r"[a-z][a-z\d+.-]*+:([\w.~:/?#\[\]@!$&'()*+,;=-]|%[\da-f]{2})*+",
}
#: Rules that a validator applies as part of another, and words that only describe.
_DEPENDENT = ("then", "else", "minContains", "maxContains", "exclusiveMinimum", "exclusiveMaximum")
_DESCRIBING = ("title", "description", "default", "examples", "$schema", "$id", "$comment", "$defs")
_IN_SOME_DRAFTS = (
    *("dependencies", "dependentRequired", "dependentSchemas", "prefixItems", "additionalItems"),
    *("unevaluatedItems", "unevaluatedProperties", "const", "contains", "propertyNames", "if"),
)
_SCHEMAS_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_SCHEMAS = (
    *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
)


def _has_format(pattern: str, instance: Any) -> bool:
    if not isinstance(instance, str):
        return True
    match = re.fullmatch(pattern, instance, re.ASCII | re.IGNORECASE)
    if match and (day := match.groupdict().get("day")):
        datetime.fromisoformat(day)
    return match is not None


def _with_deadlines(rules: dict[str, Any]) -> dict[str, Any]:
    """Return the rules that match patterns, rewritten for an engine that can time out."""
    from jsonschema import ValidationError

    def pattern(validator: Any, expression: str, instance: Any, schema: Any) -> Iterator[Any]:
        if isinstance(instance, str) and not search(expression, instance):
            yield ValidationError(f"{instance!r} does not match {expression!r}")

    def by_pattern(validator: Any, given: Any, instance: Any, schema: Any) -> Iterator[Any]:
        for expression, inner in given.items() if isinstance(instance, dict) else ():
            for key in filter(partial(search, expression), instance):
                yield from validator.descend(instance[key], inner, path=key, schema_path=expression)

    def additional(validator: Any, given: Any, instance: Any, schema: Any) -> Any:
        if isinstance(instance, dict) and (patterns := schema.get("patternProperties")):
            instance = {
                k: v for k, v in instance.items() if not any(search(p, k) for p in patterns)
            }
            schema = {"properties": schema.get("properties", {})}
        return rules["additionalProperties"](validator, given, instance, schema)

    return {"pattern": pattern, "patternProperties": by_pattern, "additionalProperties": additional}


@lru_cache(maxsize=256)
def validator_for(schema_text: str) -> Any:
    import jsonschema
    from referencing import Registry

    schema = json.loads(schema_text)
    draft = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        draft.check_schema(schema)
    except jsonschema.SchemaError as error:
        place = format_path(tuple(error.path))
        raise ValueError(f"not a valid JSON Schema at {place}: {error.message}") from None
    bounded = jsonschema.validators.extend(draft, _with_deadlines(draft.VALIDATORS))  # type: ignore[no-untyped-call]
    schema.pop("$schema", None)  # Or a `$ref` to the root would go back to the draft's own rules.
    formats = jsonschema.FormatChecker(())
    formats.checkers |= draft.FORMAT_CHECKER.checkers
    for name, expression in _FORMATS.items():
        formats.checks(name, ValueError)(partial(_has_format, expression))
    # An empty registry, or a `$ref` to an address would be fetched.
    return bounded(schema, registry=Registry(), format_checker=formats)


def validate_schema(schema: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("not a valid JSON Schema: $schema must be text")
    _require_known_keywords(schema, validator_for(json.dumps(schema)).VALIDATORS)
    return schema


def _embedded_json(text: str) -> Iterator[Any]:
    """Yield the outermost maps and lists in running text."""
    decoder, end = json.JSONDecoder(), 0
    for start in islice(re.finditer(r"[{\[]", text), _MOST_STARTS):
        with suppress(ValueError, RecursionError):
            if start.start() >= end:
                _, end = decoder.raw_decode(text, start.start())
                # That decoder takes NaN, which is above no maximum and below no minimum.
                if (found := as_json(text[start.start() : end])) is not NOT_JSON:
                    yield found


def instances_in(reply: Any, parse: str) -> list[Any]:
    """Return the JSON values in a reply, read as `parse` says."""
    if parse == "never" or not isinstance(reply, str):
        return [reply]
    if parse == "embedded":
        return list(_embedded_json(reply))
    if parse == "fenced" and (fenced := _FENCED.fullmatch(reply)):
        reply = fenced[1]
    return [] if (parsed := as_json(reply)) is NOT_JSON else [parsed]


def _require_known_keywords(schema: dict[str, Any], rules: Collection[str]) -> None:
    """Raise for a misspelt rule, which JSON Schema would ignore. Other tools' extensions stay."""
    known = {rule.casefold(): rule for rule in (*rules, *_DEPENDENT)}
    for path, part in _subschemas(schema, ()):
        for key in part:
            if key in known.values() or key.startswith("x-"):
                continue
            if key in _IN_SOME_DRAFTS:
                place = format_path((*path, key))
                raise ValueError(f"{place} would be ignored; name a draft that has it in `$schema`")
            if close := get_close_matches(key[:60].casefold(), known, n=1, cutoff=0.8):
                place = format_path((*path, key))
                raise ValueError(f"{place} would be ignored; did you mean {known[close[0]]!r}?")
    if schema and schema.keys().isdisjoint((*known.values(), *_DESCRIBING)):
        raise ValueError(
            "has no JSON Schema keyword, so any JSON would fit; "
            "describe the reply with `type`, `properties` and `required`"
        )


def _subschemas(schema: Any, path: DataPath) -> Iterator[tuple[DataPath, dict[str, Any]]]:
    if isinstance(schema, list):
        for index, item in enumerate(schema):
            yield from _subschemas(item, (*path, index))
    elif isinstance(schema, dict):
        yield path, schema
        for key, value in schema.items():
            if key in _SCHEMAS:
                yield from _subschemas(value, (*path, key))
            elif key in _SCHEMAS_BY_NAME and isinstance(value, dict):
                for name, item in value.items():
                    yield from _subschemas(item, (*path, key, name))
