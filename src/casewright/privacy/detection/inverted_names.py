"""A name with the family name first, as in a register or on a ticket."""

from __future__ import annotations

import re
from collections.abc import Iterator

from casewright.privacy.detection import lexicon
from casewright.privacy.detection.name_words import Word, look_up
from casewright.privacy.detection.phrases import CAPITAL
from casewright.privacy.findings import LIKELY_NAME, TextSpan

_WORD = rf"{CAPITAL}[^\W\d_]{{1,30}}+"
_TITLE = r"(?:MRS?|MS|MISS|MSTR|DR)\b"
_INVERTED = re.compile(
    rf"(?<![\w'’/-])(?=((?:[OD]['’])?{_WORD}(?:-{_WORD})?)(, ?|/)({_WORD})(?![\w@/])"
    rf"(?: (?!{_TITLE})(?P<middle>{_WORD}))?(?P<title> {_TITLE})?)"
)
_SIGN = re.compile(rf"[,/](?<=[^\W\d_].) ?{CAPITAL}")


def find_inverted_names(text: str) -> Iterator[TextSpan]:
    """Find names such as `SILVA, ANA`, `Silva, Ana` and `SILVA/ANA MRS`."""
    for match in _INVERTED.finditer(text) if _SIGN.search(text) else ():
        family, gap, given = match.group(1, 2, 3)
        in_capitals = family.isupper()
        if in_capitals != given.isupper():
            continue
        on_a_ticket = in_capitals and gap == "/" and bool(match["title"])
        if on_a_ticket or _is_a_name(look_up(family), look_up(given), in_capitals):
            middle = look_up(match["middle"]) if match["middle"] else Word("")
            has_middle = match["middle"] and (on_a_ticket or (middle.given and not middle.ordinary))
            yield TextSpan(match.start(), match.end("middle" if has_middle else 3), LIKELY_NAME)


def _is_a_name(family: Word, given: Word, in_capitals: bool) -> bool:
    if family.stops or not given.well_known or given.text in lexicon.places():
        return False
    if family.ordinary:
        # In ordinary letters, it may be the first word of a sentence: `Best, Ana`.
        return in_capitals and family.family and not given.ordinary
    if given.ordinary or family.text in lexicon.places():
        return in_capitals and family.family and family.text not in lexicon.places()
    return family.family or (in_capitals and len(family.text) > 4)
