"""Checks on what the agent said."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from casewright.checks.registry import built_in
from casewright.checks.values import (
    NOT_JSON,
    Word,
    Words,
    as_json,
    as_text,
    composed,
    quote,
    quote_all,
    same_json,
    texts_in,
)
from casewright.errors import MissingEvidence, format_path
from casewright.model import Trace, Verdict

_PATTERN_TIMEOUT_S = 2


@built_in()
def equals(trace: Trace, *, value: Any) -> Verdict:
    """The last reply is `value`.

    Text is trimmed, and case matters. Other values compare as JSON (1 is 1.0, and 0 is not
    false), and a reply in text is parsed first.
    """
    reply = trace.output
    if isinstance(value, str):
        same = isinstance(reply, str) and composed(reply).strip() == composed(value).strip()
    else:
        same = same_json(value, as_json(reply))
    return Verdict(same, "" if same else f"expected {quote(value)}, got {quote(reply)}")


def _found(words: list[str], reply: Any, case_sensitive: bool) -> list[str]:
    def spelling(text: str) -> str:
        return composed(text if case_sensitive else text.casefold())

    texts = [spelling(text) for text in texts_in(reply)]
    return [word for word in words if any(spelling(word) in text for text in texts)]


@built_in()
def contains(
    trace: Trace,
    *,
    value: Words,
    mode: Literal["all", "any"] = "all",
    case_sensitive: bool = False,
) -> Verdict:
    """The last reply holds every text in `value`, or with `mode: any` at least one."""
    found = _found(value, trace.output, case_sensitive)
    missing = [word for word in value if word not in found]
    if not missing or (found and mode == "any"):
        return Verdict(True)
    wanted = quote_all(missing) if mode == "all" else f"one of {quote_all(value)}"
    reason = f"expected the reply to contain {wanted}, got {quote(trace.output)}"
    return Verdict(False, reason, len(found) / len(value))


@built_in()
def not_contains(trace: Trace, *, value: Words, case_sensitive: bool = False) -> Verdict:
    """No reply holds any text in `value`."""
    for number, turn in enumerate(trace.turns, 1):
        if turn.answered and (found := _found(value, turn.output, case_sensitive)):
            which = f"reply {number}" if len(trace.turns) > 1 else "the reply"
            reason = f"expected no {quote_all(found)}, but {which} was {quote(turn.output)}"
            return Verdict(False, reason)
    # Only a pass needs every reply to be on record.
    return Verdict(bool(trace.replies))


def _is_pattern(pattern: str) -> str:
    import regex

    try:
        regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"not a valid regular expression: {error}") from None
    return pattern


def _search(pattern: str, text: str) -> bool:
    # Unlike `re`, this engine can give up on a pattern that backtracks without end.
    import regex

    try:
        return regex.search(pattern, text, timeout=_PATTERN_TIMEOUT_S) is not None
    except TimeoutError:
        message = f"the pattern {quote(pattern)} took more than {_PATTERN_TIMEOUT_S} s"
        raise MissingEvidence(message) from None


@built_in()
def matches(trace: Trace, *, value: Annotated[Word, AfterValidator(_is_pattern)]) -> Verdict:
    """The regular expression `value` is found somewhere in the last reply."""
    if _search(value, as_text(trace.output)):
        return Verdict(True)
    return Verdict(False, f"expected a match for /{value}/, got {quote(trace.output)}")


@lru_cache(maxsize=256)
def _validator(schema_text: str) -> Any:
    import jsonschema
    from referencing import Registry

    def pattern(validator: Any, expression: str, instance: Any, schema: Any) -> Iterator[Any]:
        if isinstance(instance, str) and not _search(expression, instance):
            yield jsonschema.ValidationError(f"{instance!r} does not match {expression!r}")

    schema = json.loads(schema_text)
    draft = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        draft.check_schema(schema)
    except jsonschema.SchemaError as error:
        place = format_path(tuple(error.path))
        raise ValueError(f"not a valid JSON Schema at {place}: {error.message}") from None
    bounded = jsonschema.validators.extend(draft, {"pattern": pattern})  # type: ignore[no-untyped-call]
    # An empty registry, or a `$ref` to an address would be fetched.
    return bounded(schema, registry=Registry(), format_checker=draft.FORMAT_CHECKER)


def _is_schema(schema: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("not a valid JSON Schema: $schema must be text")
    _validator(json.dumps(schema))
    return schema


@built_in()
def json_schema(
    trace: Trace, *, value: Annotated[dict[str, Any], AfterValidator(_is_schema)]
) -> Verdict:
    """The last reply is JSON that fits the schema `value`.

    A reply in text is parsed first, unless the schema's `type` is `string`. The draft is 2020-12
    unless `$schema` names another. A `$ref` is never fetched.
    """
    from jsonschema.exceptions import best_match

    instance = trace.output if value.get("type") == "string" else as_json(trace.output)
    if instance is NOT_JSON:
        return Verdict(False, f"expected JSON, got {quote(trace.output)}")
    error = best_match(_validator(json.dumps(value)).iter_errors(instance))
    if error is None:
        return Verdict(True)
    place = format_path(tuple(error.absolute_path)) or "the reply"
    rule = quote({error.validator: error.validator_value})
    return Verdict(False, f"expected {place} to satisfy {rule}, got {quote(error.instance)}")
