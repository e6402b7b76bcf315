"""A given and a family name that are joined into an id, such as `mia_li_3668`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from casewright.privacy.detection import lexicon
from casewright.privacy.detection.name_words import look_up
from casewright.privacy.detection.words import BRANDS, BRANDS_OF_TWO_WORDS, THING_BEFORE
from casewright.privacy.findings import LIKELY_NAME, TextSpan

_SEPARATED = re.compile(
    r"(?<![^\W_])(?=([^\W\d_]{2,20}+)([._-])([^\W\d_]{2,20}+)(?:[._-]?(\d{2,}+))?)"
)
_JOINED = re.compile(r"(?<![^\W_])(?=([A-Z][a-z]{2,20}+)()([A-Z][a-z]{1,20}+)(?:[._-]?(\d{2,}+))?)")
_ID_SIGN = re.compile(r"[._-](?<=[^\W\d_]{2}.)[^\W\d_]{2}|[A-Z](?<=[a-z]{2}.)[a-z]")
_SPACE_OR_QUOTE = re.compile(r"""[\s"',;()\[\]{}]|$""")


def find_names_in_ids(text: str) -> Iterator[TextSpan]:
    """Find both halves of the name in `mia_li_3668`, `ana.silva` or `AnaSilva7`."""
    done = 0
    for sign in _ID_SIGN.finditer(text):
        if sign.start() < done:
            continue
        start = max(sign.start() - 21, done)
        ending = _SPACE_OR_QUOTE.search(text, sign.start(), sign.start() + 80)
        done = ending.start() if ending else sign.start() + 80
        for match in (
            m for form in (_SEPARATED, _JOINED) for m in form.finditer(text, start, done)
        ):
            first, gap, last, number = match.groups()
            if _is_a_name_in_an_id(first, gap, last, bool(number)):
                yield TextSpan(*match.span(1), LIKELY_NAME)
                yield TextSpan(*match.span(3), LIKELY_NAME)


@lru_cache(maxsize=8192)
def _is_a_name_in_an_id(one: str, gap: str, other: str, is_numbered: bool) -> bool:
    first, last = look_up(one), look_up(other)
    if not first.given or last.stops or f"{first.text} {last.text}" in BRANDS_OF_TWO_WORDS:
        return False
    if f"{first.text} {last.text}" in lexicon.places() or first.text in THING_BEFORE:
        return False
    if first.ordinary:
        is_word = first.text in BRANDS or last.ordinary
        return is_numbered and first.well_known and last.family and not is_word
    if last.family:
        return is_numbered or (first.well_known and not last.ordinary)
    return is_numbered and first.well_known and not last.ordinary and gap in ("_", ".")
