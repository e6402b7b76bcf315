"""The personal values of one case, to be found again wherever else they appear in it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date
from functools import cached_property

from casewright.privacy.detection.dates import MONTHS, dates_in, find_dates
from casewright.privacy.detection.detectors import plain, views_of
from casewright.privacy.detection.name_cues import TITLES
from casewright.privacy.detection.name_words import is_ordinary
from casewright.privacy.detection.numbers import digits_of
from casewright.privacy.detection.phrases import WORD, Phrases, folded, tokens_of
from casewright.privacy.detection.words import PARTICLES, word_set
from casewright.privacy.findings import TextSpan, merged

#: Names that are also words, beside those that `is_ordinary` knows. In lower case and alone, they
#: are taken for the word.
_ORDINARY = word_set(
    "will may bill mark grace hope joy rose pat sue rob ray max art chase grant frank rich dawn "
    "summer june april august brown white black green gray grey young long short little small "
    "price page day king hill hall wood stone park bell cook baker ward west north south love "
    "best good case card cash banks bank rice lane miles post read street field fields power "
    "can man sun van von der den del the and test user customer guest admin name first last new"
)
_NOT_THE_NAME = TITLES | PARTICLES | word_set("sir jr")
_DIGITS = re.compile("[0-9]{2,}")
#: No date that `find_dates` reads is longer.
_LONGEST_DATE = 60
_DAY_OR_YEAR = re.compile(r"\d(?:st|nd|rd|th)?(?: of)? $")
_NOT_A_NAME_NEXT = re.compile(r" (?:I|you|we|it|they|the|this|that|my)\b")


class KnownValues:
    def __init__(self) -> None:
        self.values: dict[str, str] = {}
        #: Birth dates, each with whether it was written in a way that has one reading.
        self.dates: dict[date, bool] = {}
        self._phrases: dict[tuple[str, ...], str] = {}
        self._written: set[str] = set()
        #: Two names written as one word, as in `miali88`, each with its halves.
        self.joined: dict[str, tuple[str, str]] = {}
        self._last_name = ""

    def learn(self, value: str, kind: str) -> None:
        if value in self.values:
            return
        self.values[value] = kind
        value = plain(value)
        if kind == "date_of_birth":
            for _, _, readings in dates_in(value):
                for day, _ in readings:
                    self.dates[day] = self.dates.get(day) or len(readings) == 1
            return
        for part in _parts(value, kind):
            self._phrases.setdefault(tokens_of(part), kind)
            self._written.add(part)
            if kind == "name" and part.isalpha():
                self._learn_joined(self._last_name, folded(part))

    def _learn_joined(self, one: str, other: str) -> None:
        self._last_name = other
        if one and one != other and len(one + other) > 4:
            for halves in ((one, other), (other, one)):
                self.joined["".join(halves)] = halves
                self._phrases.setdefault(("".join(halves),), "name")

    @cached_property
    def _index(self) -> Phrases:
        return Phrases(self._phrases)

    def find(self, text: str, is_key: bool = False) -> list[TextSpan]:
        """Find the known values in `text`. Call it only once all have been learnt."""
        spans: list[TextSpan] = []
        for view in views_of(text):
            if found := self._index.find(view):
                spans += self._filter_matches(view, found, is_key)
            if self.dates and self._years.search(view):
                spans += self._birth_dates(view)
        return spans

    def _filter_matches(self, text: str, found: list[TextSpan], is_key: bool) -> Iterator[TextSpan]:
        """Keep the matches that are the known values, widened to a phone's `(` or `+`."""
        names = [span for span in found if span.kind == "name"]
        edges = {span.start - 1 for span in names}, {span.end + 1 for span in names}
        for start, end, kind in found:
            beside_a_name = kind == "name" and (end in edges[0] or start in edges[1])
            if not beside_a_name and end - start < 4 and self._is_a_code(text[start:end], kind):
                continue
            if beside_a_name or _is_the_known_value(text, start, end, kind, is_key):
                opened = text[start - 1 : start] == "(" and ")" in text[start : min(start + 8, end)]
                plus = kind == "phone" and text[start - 1 : start] == "+"
                yield TextSpan(start - 1 if opened or plus else start, end, kind)

    @cached_property
    def _years(self) -> re.Pattern[str]:
        return re.compile("|".join(sorted({f"{day.year % 100:02}" for day in self.dates})))

    def _birth_dates(self, text: str) -> Iterator[TextSpan]:
        # Reading dates is slow, and every spelling has the last two digits of the year.
        years = self._years.finditer(text)
        for near, far, _ in merged(
            [TextSpan(max(y.start() - 40, 0), y.end() + 30, "") for y in years]
        ):
            if not any(map(self._may_be_a_year, _DIGITS.findall(text, near, far + _LONGEST_DATE))):
                continue
            for start, end, readings in find_dates(text, near, far):
                if any(reading.date in self.dates for reading in readings):
                    yield TextSpan(start, end, "date_of_birth")

    @cached_property
    def _written_years(self) -> set[str]:
        return {str(day.year)[cut:] for day in self.dates for cut in (0, 2)}

    def _may_be_a_year(self, digits: str) -> bool:
        """Whether these digits are a known year, or a date with no separators that has one."""
        parts = (digits[:4], digits[4:]) if len(digits) == 8 else (digits,)
        return not self._written_years.isdisjoint(parts)

    def _is_a_code(self, found: str, kind: str) -> bool:
        """Tell a code from a short name, as in "Mia flies to MIA"."""
        return kind == "name" and found.isupper() and found not in self._written


def _parts(value: str, kind: str) -> Iterator[str]:
    """Yield the value and the pieces of it that people write alone, if they are distinctive."""
    if kind == "name":
        yield value if len(value) > 1 else ""
        yield from (
            w for w in re.findall(WORD, value) if len(w) > 1 and w.lower() not in _NOT_THE_NAME
        )
        return
    parts = [value]
    if kind == "address":
        parts += re.split(r"[,\n]", value) + re.findall(r"\b\d{5,6}\b", value)
    elif kind == "phone":
        digits = digits_of(re.split("[xe]", value)[0])
        # Without the country code or the trunk zero.
        parts += [digits[cut:] for cut in range(4) if len(digits) - cut >= 9]
        parts += [f"0{digits[cut:]}" for cut in (1, 2, 3) if value[0] == "+" and len(digits) > 10]
    elif kind == "secret":
        parts += re.findall(r"^(?:Bearer|Basic|Token) (.+)", value)
    if kind in ("address", "secret", "sensitive_field") or not value.isalpha():
        yield from (part for part in parts if sum(map(str.isalnum, part)) >= 4)


def _is_the_known_value(text: str, start: int, end: int, kind: str, is_key: bool) -> bool:
    """Tell the known value from a word, a price or a code that resembles it."""
    if end - start > 40:
        return True
    found, before, after = text[start:end], text[max(start - 12, 0) : start], text[end : end + 8]
    if not any(map(str.isalpha, found)):
        if len(digits_of(found)) >= 7:
            return True
        glued = re.search(r"(?:[A-Za-z$€£]|\d[.,-])$", before) or re.match(
            r"[A-Za-z]|[.-]\d", after
        )
        return not (glued or re.search(r"[.,:/]", found))
    if not found.isalpha() or not found.isascii():
        return True
    word = found.lower()
    if is_key and (kind != "name" or before or after):
        return False
    if word in MONTHS and (re.match(r",? \d", after) or _DAY_OR_YEAR.search(before)):
        return False
    if len(word) > 2 and word not in _ORDINARY and not (kind == "name" and is_ordinary(word)):
        return True
    glued_on = before[-1:].isalnum() or after[:1].isalnum()
    return not (found.islower() or glued_on or _NOT_A_NAME_NEXT.match(after))
