"""JSON Schema passes over keywords that it does not know, so a misspelt rule could never fail."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from typing import Any

from casewright.errors import DataPath, format_path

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


def require_known_keywords(schema: dict[str, Any], rules: Collection[str]) -> None:
    """Raise for a near miss of one of the draft's `rules`. Other tools' extensions may stay."""
    known = {rule.casefold(): rule for rule in (*rules, *_DEPENDENT)}
    for path, part in _parts(schema, ()):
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


def _parts(schema: Any, path: DataPath) -> Iterator[tuple[DataPath, dict[str, Any]]]:
    if isinstance(schema, list):
        for index, item in enumerate(schema):
            yield from _parts(item, (*path, index))
    elif isinstance(schema, dict):
        yield path, schema
        for key, value in schema.items():
            if key in _SCHEMAS:
                yield from _parts(value, (*path, key))
            elif key in _SCHEMAS_BY_NAME and isinstance(value, dict):
                for name, item in value.items():
                    yield from _parts(item, (*path, key, name))
