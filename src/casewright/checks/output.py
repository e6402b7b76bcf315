"""Checks on what the agent said."""

from __future__ import annotations

import json
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from casewright.checks.patterns import alternatives, require_no_backspace, require_selective
from casewright.checks.registry import check
from casewright.checks.schemas import instances_in, validate_schema, validator_for
from casewright.checks.values import (
    MISSING,
    On,
    PartPath,
    composed,
    is_empty,
    missing_part_verdict,
    part_of,
    reply_name,
    same_json,
    search,
    with_plain_punctuation,
)
from casewright.core import Trace, Verdict
from casewright.core.base import Word, Words
from casewright.core.quoting import quote, quote_all
from casewright.errors import format_path
from casewright.files.json_text import as_json, as_text, texts_in


def _normal_spelling(text: str, case_sensitive: bool, collapse_spaces: bool) -> str:
    text = composed(text if case_sensitive else text.casefold())
    return re.sub(r"\s+", " ", text) if collapse_spaces else text


@check(kind="output")
def replied(trace: Trace, *, value: On = True) -> Verdict:
    """No reply is empty."""
    for number, reply in enumerate(trace.replies, 1):
        if is_empty(reply):
            which = reply_name(trace, number)
            return Verdict(False, f"expected an answer, but {which} was {quote(reply)}")
    return Verdict(True)


def _trimmed(value: Any, **_: Any) -> Any:
    return composed(value).strip() if isinstance(value, str) else value


@check(kind="output", label="Answers exactly", unmasked=("path",), normalize=_trimmed)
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
        return missing_part_verdict(trace.output, path)
    if isinstance(value, str) and isinstance(reply, str):
        wanted, got = (
            _normal_spelling(text, case_sensitive, collapse_spaces) for text in (value, reply)
        )
        same = wanted.strip() == got.strip() if trim else wanted == got
    else:
        same = not isinstance(value, str) and same_json(value, reply if path else as_json(reply))
    return Verdict(same, "" if same else f"expected {quote(value)}, got {quote(reply)}")


def _distinct_words(value: list[str], case_sensitive: bool, **_: Any) -> frozenset[str]:
    return frozenset(word if case_sensitive else composed(word.casefold()) for word in value)


def _words_found(
    words: list[str], reply: Any, case_sensitive: bool, collapse_spaces: bool = False
) -> list[str]:
    def spelling(text: str) -> str:
        return _normal_spelling(text, case_sensitive, collapse_spaces)

    texts = [spelling(text) for text in texts_in(reply)]
    plain = [spelling(with_plain_punctuation(text)) for text in texts_in(reply)]

    def is_found(word: str) -> bool:
        if not any(map(str.isalnum, word)):  # Such as a dash, which is then the very point.
            return any(spelling(word) in text for text in texts)
        return any(spelling(with_plain_punctuation(word)) in text for text in plain)

    return list(filter(is_found, words))


def _positions(some: list[str], listed: list[str]) -> tuple[str, ...]:
    """Return texts' positions in their list, as faults. The texts themselves may be personal."""
    return tuple(str(listed.index(each)) for each in some) if len(listed) > 1 else ()


@check(kind="output", label="Mentions", unmasked=("mode", "path"), normalize=_distinct_words)
def contains(
    trace: Trace,
    *,
    value: Words,
    mode: Literal["all", "any"] = "all",
    case_sensitive: bool = False,
    collapse_spaces: bool = False,
    path: PartPath = None,
) -> Verdict:
    """The last reply holds every text in `value`, or with `mode: any` at least one.

    Typographic quotes, dashes and spaces equal plain ones, unless a text is only punctuation.
    """
    if (reply := part_of(trace.output, path)) is MISSING:
        return missing_part_verdict(trace.output, path)
    found = _words_found(value, reply, case_sensitive, collapse_spaces)
    missing = [word for word in value if word not in found]
    if not missing or (found and mode == "any"):
        return Verdict(True)
    wanted = quote_all(missing) if mode == "all" else f"one of {quote_all(value)}"
    if case_sensitive and _words_found(missing, reply, False, collapse_spaces):
        wanted += " in this letter case"
    reason = f"expected the reply to contain {wanted}, got {quote(reply)}"
    faults = _positions(missing, value) if mode == "all" else ()
    return Verdict(False, reason, len(found) / len(value), faults=faults)


@check(kind="output", label="Never mentions", prohibits=True, normalize=_distinct_words)
def not_contains(trace: Trace, *, value: Words, case_sensitive: bool = False) -> Verdict:
    """No reply holds any text in `value`. Texts are compared as in `contains`."""
    reason, said = "", list[str]()
    for number, turn in enumerate(trace.turns, 1):
        if turn.answered and (found := _words_found(value, turn.output, case_sensitive)):
            said += found
            got = f"{reply_name(trace, number)} was {quote(turn.output)}"
            reason = reason or f"expected no {quote_all(found)}, but {got}"
    if said:
        return Verdict(False, reason, faults=_positions(said, value))
    # Only a pass needs every reply to be on record.
    return Verdict(bool(trace.replies))


def _validate_pattern(pattern: str) -> str:
    import regex

    try:
        regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"not a valid regular expression: {error}") from None
    return pattern


Pattern = Annotated[Word, AfterValidator(_validate_pattern)]


@check(kind="output", label="Matches a pattern", unmasked=("path",), value_shape="pattern")
def matches(trace: Trace, *, value: Pattern, path: PartPath = None) -> Verdict:
    """The regular expression `value` is found somewhere in the last reply.

    One that is found in every text, such as `.*` or `refund|`, is an `error`.
    """
    require_no_backspace(value)
    if not path:  # With one, it still checks that the part is there.
        require_selective(value)
    if (reply := part_of(trace.output, path)) is MISSING:
        return missing_part_verdict(trace.output, path)
    if search(value, as_text(reply)):
        return Verdict(True)
    return Verdict(False, f"expected a match for /{value}/, got {quote(reply)}")


@check(kind="output", label="Never matches a pattern", prohibits=True, value_shape="pattern")
def not_matches(trace: Trace, *, value: Pattern) -> Verdict:
    """The regular expression `value` is found in no reply.

    One that has a word in it is also tried with the reply's quotes, dashes and spaces made plain.
    """
    require_no_backspace(value)
    replies = [turn.output for turn in trace.turns if turn.answered]
    has_word = re.search(r"(?<!\\)[^\W\d_]{2}", value)

    def is_in(pattern: str, reply: Any) -> bool:
        texts = list(texts_in(reply))
        if has_word:
            texts += [with_plain_punctuation(text) for text in texts]
        return any(search(pattern, text) for text in dict.fromkeys(texts))

    if matching := [reply for reply in replies if is_in(value, reply)]:
        choices = alternatives(value)
        found = [each for each in choices if any(is_in(each, reply) for reply in matching)]
        reason = f"expected no match for /{value}/, got {quote(matching[0])}"
        return Verdict(False, reason, faults=_positions(found, choices))
    return Verdict(bool(trace.replies))


@check(kind="output", label="Fits a JSON schema", unmasked=("parse", "path"), value_shape="schema")
def json_schema(
    trace: Trace,
    *,
    value: Annotated[dict[str, Any], AfterValidator(validate_schema)],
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
        return missing_part_verdict(trace.output, path)
    if path or (parse == "auto" and value.get("type") == "string"):
        parse = "never"
    if not (instances := instances_in(reply, parse)):
        return Verdict(False, f"expected JSON, got {quote(reply)}")
    for instance in instances:
        errors = list(validator_for(json.dumps(value)).iter_errors(instance))
        if (error := best_match(errors)) is None:
            return Verdict(True)
    place = format_path(tuple(error.absolute_path)) or "the reply"
    rule = quote({error.validator: error.validator_value})
    reason = f"expected {place} to satisfy {rule}, got {quote(error.instance)}"
    return Verdict(False, reason, faults=tuple(rule for e in errors for rule in _broken_rules(e)))


def _broken_rules(error: Any) -> list[str]:
    """Return places in the schema, as faults. Places in the reply may be personal."""
    rule = "/".join(map(str, error.absolute_schema_path))
    if error.validator != "required" or not isinstance(error.validator_value, list):
        return [rule]
    return [f"{rule}/{key}" for key in error.validator_value if key not in error.instance]
