"""Checks on what the agent said."""

from __future__ import annotations

import json
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from casewright.checks.registry import built_in
from casewright.checks.schemas import instances_in, is_schema, validator_for
from casewright.checks.values import (
    MISSING,
    PartPath,
    Word,
    Words,
    as_json,
    composed,
    is_empty,
    is_on,
    lacks_part,
    part_of,
    quote,
    quote_all,
    same_json,
    search,
    texts_in,
)
from casewright.errors import format_path
from casewright.files.json_text import as_text
from casewright.model import Trace, Verdict


def _spelling(text: str, case_sensitive: bool, collapse_spaces: bool) -> str:
    text = composed(text if case_sensitive else text.casefold())
    return re.sub(r"\s+", " ", text) if collapse_spaces else text


@built_in()
def replied(trace: Trace, *, value: Annotated[bool, AfterValidator(is_on)] = True) -> Verdict:
    """No reply is empty."""
    for number, reply in enumerate(trace.replies, 1):
        if is_empty(reply):
            which = f"reply {number}" if len(trace.turns) > 1 else "the reply"
            return Verdict(False, f"expected an answer, but {which} was {quote(reply)}")
    return Verdict(True)


@built_in()
def equals(
    trace: Trace,
    *,
    value: Any,
    case_sensitive: bool = True,
    trim: bool = True,
    collapse_spaces: bool = False,
    path: PartPath = None,
) -> Verdict:
    """The last reply is `value`.

    Text is trimmed, and case matters. Other values compare as JSON (1 is 1.0, and 0 is not
    false), and a reply in text is parsed first. `path`, such as `items.0.id`, takes one part of a
    JSON reply.
    """
    if (reply := part_of(trace.output, path)) is MISSING:
        return lacks_part(trace.output, path)
    if isinstance(value, str) and isinstance(reply, str):
        wanted, got = (_spelling(text, case_sensitive, collapse_spaces) for text in (value, reply))
        same = wanted.strip() == got.strip() if trim else wanted == got
    else:
        same = not isinstance(value, str) and same_json(value, reply if path else as_json(reply))
    return Verdict(same, "" if same else f"expected {quote(value)}, got {quote(reply)}")


def _found(
    words: list[str], reply: Any, case_sensitive: bool, collapse_spaces: bool = False
) -> list[str]:
    def spelling(text: str) -> str:
        return _spelling(text, case_sensitive, collapse_spaces)

    texts = [spelling(text) for text in texts_in(reply)]
    return [word for word in words if any(spelling(word) in text for text in texts)]


@built_in()
def contains(
    trace: Trace,
    *,
    value: Words,
    mode: Literal["all", "any"] = "all",
    case_sensitive: bool = False,
    collapse_spaces: bool = False,
    path: PartPath = None,
) -> Verdict:
    """The last reply holds every text in `value`, or with `mode: any` at least one."""
    if (reply := part_of(trace.output, path)) is MISSING:
        return lacks_part(trace.output, path)
    found = _found(value, reply, case_sensitive, collapse_spaces)
    missing = [word for word in value if word not in found]
    if not missing or (found and mode == "any"):
        return Verdict(True)
    wanted = quote_all(missing) if mode == "all" else f"one of {quote_all(value)}"
    if case_sensitive and _found(missing, reply, False, collapse_spaces):
        wanted += " in this letter case"
    reason = f"expected the reply to contain {wanted}, got {quote(reply)}"
    return Verdict(False, reason, len(found) / len(value))


@built_in(prohibits=True)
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


Pattern = Annotated[Word, AfterValidator(_is_pattern)]


@built_in()
def matches(trace: Trace, *, value: Pattern, path: PartPath = None) -> Verdict:
    """The regular expression `value` is found somewhere in the last reply."""
    if (reply := part_of(trace.output, path)) is MISSING:
        return lacks_part(trace.output, path)
    if search(value, as_text(reply)):
        return Verdict(True)
    return Verdict(False, f"expected a match for /{value}/, got {quote(reply)}")


@built_in(prohibits=True)
def not_matches(trace: Trace, *, value: Pattern) -> Verdict:
    """The regular expression `value` is found in no reply."""
    for turn in trace.turns:
        if turn.answered and any(search(value, text) for text in texts_in(turn.output)):
            return Verdict(False, f"expected no match for /{value}/, got {quote(turn.output)}")
    return Verdict(bool(trace.replies))


@built_in()
def json_schema(
    trace: Trace,
    *,
    value: Annotated[dict[str, Any], AfterValidator(is_schema)],
    parse: Literal["auto", "always", "never", "fenced", "embedded"] = "auto",
    path: PartPath = None,
) -> Verdict:
    """The last reply is JSON that fits the schema `value`.

    A reply in text is parsed first, unless the schema's `type` is `string`; `parse` can say
    `always` or `never`, allow a code fence around the JSON (`fenced`), or look for it among other
    text (`embedded`). The draft is 2020-12 unless `$schema` names another. A `$ref` is never
    fetched.
    """
    from jsonschema.exceptions import best_match

    if (reply := part_of(trace.output, path)) is MISSING:
        return lacks_part(trace.output, path)
    if path or (parse == "auto" and value.get("type") == "string"):
        parse = "never"
    if not (instances := instances_in(reply, parse)):
        return Verdict(False, f"expected JSON, got {quote(reply)}")
    for instance in instances:
        if (error := best_match(validator_for(json.dumps(value)).iter_errors(instance))) is None:
            return Verdict(True)
    place = format_path(tuple(error.absolute_path)) or "the reply"
    rule = quote({error.validator: error.validator_value})
    return Verdict(False, f"expected {place} to satisfy {rule}, got {quote(error.instance)}")
