"""English text as terms that are equal whenever only the spelling differs."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from itertools import takewhile
from typing import NamedTuple

_MONTHS = "january february march april may june july august september october november december"
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
MONTH_NAMES = _MONTHS.split()
_CURRENCIES = {"$": "dollar", "€": "euro", "£": "pound", "¥": "yen"}
_SCALES = {"hundred": 2, "thousand": 3, "k": 3, "million": 6, "billion": 9, "bn": 9}
_SAME_AS = {
    **{word: str(value) for value, word in enumerate(_SMALL.split())},
    **{word: str(20 + 10 * place) for place, word in enumerate(_TENS.split())},
    **{word: str(value) for value, word in enumerate(_ORDINALS.split(), 1)},
    **{month[:3]: month for month in MONTH_NAMES},
    **_CURRENCIES,
    "usd": "dollar",
    "eur": "euro",
    "gbp": "pound",
    "jpy": "yen",
    "sept": "september",
    "%": "percent",
    "&": "and",
    "bce": "bc",
    "mt": "mount",
}
_MONTH = "|".join(sorted({*MONTH_NAMES, *(name[:3] for name in MONTH_NAMES), "sept"}))
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?"
_AMOUNT = re.compile(rf"-?(?:{_NUMBER})")
_TERM = re.compile(
    rf"""
      [\w.+-]{{1,64}}@[\w-]+(?:\.[\w-]+)+    # an email address
    | \d+(?:[.:]\d+){{2,}} | \d+:\d\d        # a version, or a time
    | (?:(?<![\w)%-])-)?{_NUMBER}(?!\w|[.,]\d)
    | \d+(?:[.,]\d+)+
    | [^\W_]+ | [$€£¥%&]
    """,
    re.VERBOSE,
)
_UNITS = (
    "dollar euro pound yen cent percent second minute hour day week month year "
    "mm cm km mile g kg lb ml kb mb gb tb"
)
_FILLER = (
    "about all also am an and any are around as at be been being but by can could d did do doe for "
    "from had has have he her here him his how i in into is it its just ll m many me much my of on "
    "or our please re s she so some that their them then there these they this those to us ve was "
    "we were what when where which who whom why will with would you your approximately roughly"
)
FILLER = frozenset(_FILLER.split())


class Quantity(NamedTuple):
    """A number, a time or a code, with what it counts if the text says."""

    value: str
    unit: str | None

    def fits(self, other: Quantity) -> bool:
        return self.value == other.value and len({self.unit, other.unit} - {None}) < 2

    def rivals(self, other: Quantity) -> bool:
        """Whether the two differ, and could answer the same question."""
        return self.value != other.value and self._kind() == other._kind()

    def _kind(self) -> str:
        return self.unit or re.sub(r"[a-z]", "a", re.sub(r"\d", "0", self.value))

    def __str__(self) -> str:
        if self.unit in MONTH_NAMES:
            return f"{self.unit.title()} {self.value}"
        symbols = {name: symbol for symbol, name in _CURRENCIES.items()}
        return symbols.get(self.unit or "", "") + self.value


def terms_of(text: str) -> list[str]:
    """Split into terms, without case, accents, plurals, articles or the format of figures."""
    # A capital A may be a name, as in "plan A".
    text = re.sub(r"\b(?:a|an)\s(?=\w)|^\W*An?\s(?=[a-z])", "", text)
    terms: list[str] = []
    for word in _TERM.findall(normalize_spelling(text)):
        term = _SAME_AS.get(word, word)
        after_number = bool(terms and _AMOUNT.fullmatch(terms[-1]))
        if term in _SCALES and after_number:
            terms[-1] = _plain(Decimal(terms[-1]).scaleb(_SCALES[term]))
        elif _AMOUNT.fullmatch(term) and len(term) < 25:
            terms.append(_plain(Decimal(term.replace(",", ""))))
        elif term != "the":
            terms.append(_singular(term))
    return terms


def is_figure(term: str) -> bool:
    """Whether a term has no paraphrase: a number, a time, a code or an address."""
    return "@" in term or any(character.isdigit() for character in term)


def figures_in(terms: Sequence[str]) -> list[Quantity]:
    figures = []
    for at, term in enumerate(terms):
        if is_figure(term):
            # Two terms on, for "5 business days".
            after = takewhile(lambda t: not (t in FILLER or is_figure(t)), terms[at + 1 : at + 3])
            unit = next((word for word in after if word in _UNITS.split()), None)
            if at and terms[at - 1] in MONTH_NAMES and len(term) <= 2:
                unit = terms[at - 1]
            figures.append(Quantity(term, unit))
    return figures


def content_of(terms: Sequence[str]) -> list[str]:
    """Return the terms that carry meaning."""
    return [term for term in terms if term not in FILLER]


def normalize_spelling(text: str) -> str:
    """Return `text` in lower case, with one way to write a date, a time or an amount."""
    # A raised digit, such as a footnote's, would otherwise join the word before it.
    text = unicodedata.normalize("NFKD", re.sub(r"(?=[⁰¹²³⁴-⁹])", " ", text))
    text = "".join(c for c in text if unicodedata.category(c) not in ("Mn", "Cf"))
    text = re.sub(r"\b(?:USA|U\.S\.A|U\.S|(?<=the )US)\b(?!\$)", "United States", text)
    text = re.sub(r"\bU\.?K\b", "United Kingdom", text)
    text = text.casefold().replace("united states of america", "united states")
    text = text.replace("’", "'").replace("−", "-")
    text = re.sub(r"(?<!\w)_+|(?<!_)_++(?!\w)|\*+", "", text)
    text = re.sub(r"\b(?:can't|cannot)\b", "can not", text).replace("won't", "will not")
    text = re.sub(r"'s\b", "", text.replace("n't", " not"))
    text = re.sub(rf"\b({_TENS.replace(' ', '|')})[- ](\w+)", _compound, text)
    text = re.sub(r"\b(\d+)(?:st|nd|rd|th)\b", r"\1", text)
    text = re.sub(r"\b(\d\d?)(?::(\d\d))? ?([ap])\.?m\b", _clock_time, text)
    text = re.sub(r"\b0(\d:\d\d)", r"\1", text)
    text = re.sub(r"\b(\d{4})-(0[1-9]|1[0-2])-(\d\d)\b", _iso_date, text)
    text = re.sub(rf"(?<![:.])\b(\d\d?) (?:of )?({_MONTH})\b(?!\.? \d\d?\b)", r"\2 \1", text)
    text = re.sub(r"(?<=\d)(k|bn|[kmc]m|[km]?g|ml|[kmgt]b)\b", r" \1", text)
    scale = "|".join(_SCALES)
    return re.sub(rf"(-?)([$€£¥]) ?(-?\d(?:[.,]?\d)*(?: (?:{scale})\b)?)", r"\1\3 \2", text)


def _compound(match: re.Match[str]) -> str:
    ones = _SAME_AS.get(match[2], "")
    return _SAME_AS[match[1]][0] + ones if len(ones) == 1 else match[0]


def _clock_time(match: re.Match[str]) -> str:
    return f"{int(match[1]) % 12 + 12 * (match[3] == 'p')}:{match[2] or '00'}"


def _iso_date(match: re.Match[str]) -> str:
    return f"{MONTH_NAMES[int(match[2]) - 1]} {match[3]} {match[1]}"


def _plain(number: Decimal) -> str:
    return f"{number.normalize():f}"


def _singular(word: str) -> str:
    if len(word) < 4 or is_figure(word) or word.endswith(("ss", "us", "is")):
        return word
    return re.sub(r"ies$", "y", word).removesuffix("s")
