"""Personal data in a case's id, and in the ids and the file name of its source.

A chat or mail bot often names a conversation after its user. Each such part becomes its kind and
a keyed hash, as in `trace-email-3f2a9c1e`, so that ids stay distinct and equal ones stay equal.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache

from casewright.core import Case
from casewright.errors import DataPath
from casewright.privacy.detection.detectors import detect, plain
from casewright.privacy.detection.numbers import MAJOR_CARD, digits_of, is_luhn
from casewright.privacy.detection.people import find_full_names
from casewright.privacy.detection.streets import find_streets
from casewright.privacy.findings import TextSpan, merged

#: Our own additions to an id or a file name, which would be taken for part of an address.
_FRAME = re.compile(
    r"(?:trace-|feedback-)?(.*?)(?:\+\d{1,4}|\.(?:jsonl?|csv|tsv|xlsx|ya?ml|gz))*", re.S
)
_HASH_OR_UUID = re.compile(
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=\d{0,31}[a-f])[0-9a-f]{16,}"
)
_NUMBER = re.compile(r"(?<![0-9A-Za-z+])[0-9](?:[ .-]?[0-9]){6,18}+(?![0-9A-Za-z])")
_MASKED = re.compile(r"(?:email|phone|name|address|credit_card|us_ssn|iban|field)-[0-9a-f]{8}")
_DOUBTFUL = ("secret", "ipv4", "ipv6", "credit_card")
_SOURCE_IDS = ("file", "trace_id", "run_id", "feedback_id", "parent_case_id")
_METADATA_IDS = ("session_id", "run_ids")

#: Takes an id and its place in the case, and gives the id to keep.
Rewrite = Callable[[str, DataPath], str]


def with_ids(case: Case, rewrite: Rewrite) -> Case:
    """Rewrite each id in `case`. If none changes, return the same object."""
    changes: dict[str, object] = {"id": rewrite(case.id, ("id",))}
    if source := case.source:
        old = {name: id for name in _SOURCE_IDS if (id := getattr(source, name))}
        new = {name: rewrite(id, ("source", name)) for name, id in old.items()}
        changes["source"] = source if new == old else source.replace(**new)
        # A converted trace's title ends in the start of its id.
        for name in ("run_id", "trace_id"):
            if case.title and old.get(name) != new.get(name):
                changes.setdefault("title", case.title.removesuffix(f" {old[name][:8]}"))
    metadata = dict(case.metadata)
    for name in _METADATA_IDS:
        at, ids = ("metadata", name), metadata.get(name)
        if isinstance(ids, list):
            metadata[name] = [rewrite(id, at) if isinstance(id, str) else id for id in ids]
        elif isinstance(ids, str):
            metadata[name] = rewrite(ids, at)
    changes["metadata"] = metadata
    changes = {name: new for name, new in changes.items() if new != getattr(case, name)}
    return case.replace(**changes) if changes else case


def find_in_id(id: str, is_personal: Callable[[str], bool]) -> list[TextSpan]:
    """Find the personal parts of `id`. `is_personal` decides on numbers of no known form."""
    start, text, spans, numbers = _parse_id(id)
    spans += tuple(span for span in numbers if is_personal(text[span.start : span.end]))
    return [TextSpan(s.start + start, s.end + start, s.kind) for s in merged(list(spans))]


@lru_cache(maxsize=1024)
def _parse_id(id: str) -> tuple[int, str, tuple[TextSpan, ...], tuple[TextSpan, ...]]:
    """Return the start and text of the id proper, its personal spans and its other numbers."""
    frame = _FRAME.fullmatch(plain(id))
    assert frame
    text = frame[1]
    for harmless in (_HASH_OR_UUID, _MASKED):
        text = harmless.sub(lambda match: "~" * len(match[0]), text)
    spans = [span for span in detect(text, people=False) if span.kind not in _DOUBTFUL]
    spans = [span for span in spans if span.kind != "phone" or text[span.start] in "+("]
    spans += _join_halves(find_full_names(text))
    spans += find_streets(re.sub("[_-]", " ", text))
    numbers = []
    for number in _NUMBER.finditer(text):
        if kind := _kind_of_number(number[0]):
            spans.append(TextSpan(*number.span(), kind))
        else:
            numbers.append(TextSpan(*number.span(), "phone"))
    return frame.start(1), text, tuple(spans), tuple(numbers)


def _join_halves(halves: list[TextSpan]) -> Iterator[TextSpan]:
    """Stretch the first half of each name over its separator, so that the halves merge."""
    starts = {span.start for span in halves}
    for span in halves:
        yield span._replace(end=span.end + 2) if {span.end, span.end + 1} & starts else span


def _kind_of_number(number: str) -> str | None:
    import phonenumbers
    from phonenumbers import PhoneNumberType as Type

    digits = digits_of(number)
    if MAJOR_CARD.fullmatch(digits) and is_luhn(digits):
        return "credit_card"
    if re.fullmatch(r"\d{3}-\d\d-\d{4}", number):
        return "us_ssn"
    if re.fullmatch(r"\d{3}[.-]\d{3}[.-]\d{4}", number):
        digits = f"1{digits}"
    # Chat services write a mobile number with its country and no plus. A date is not one.
    if not 11 <= len(digits) <= 13 or digits.startswith(("0", "20")):
        return None
    try:
        type = phonenumbers.number_type(phonenumbers.parse(f"+{digits}"))
    except phonenumbers.NumberParseException:
        return None
    return "phone" if type in (Type.MOBILE, Type.FIXED_LINE_OR_MOBILE) else None
