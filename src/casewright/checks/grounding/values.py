"""Finds the ids, amounts and dates that a text states."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from casewright.checks.grounding.caching import cached_by_text
from casewright.checks.grounding.dates import Day, find_dates
from casewright.judges.local.terms import terms_of

_SIGNS = "$€£¥₹₩₽₺₪฿₫₱₦"
_CODES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|RMB|INR|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|SGD|HKD"
_CURRENCY_BEFORE = re.compile(rf"(?:[{_SIGNS}]|\b(?:{_CODES}|Rs\.?|kr\.?))[\s*]{{0,3}}[-−]?$")
_CURRENCY_AFTER = re.compile(
    rf"[\s*]{{0,3}}(?:[{_SIGNS}](?!\d)|[円元원]|(?:{_CODES}|(?:US )?dollars?|d[oó]lares|euros?"
    r"|bucks|pounds?|yen|yuan|rupees?|francs?|franken|pesos?|reais|kr|kronor|kroner|zł|руб\w*"
    r"|(?P<cents>cents?|centimes?|pence|¢))(?![^\W\d]))",
    re.IGNORECASE,
)
_SCALES = {"k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6, "mio": 1e6, "万": 1e4}
_SCALES |= {"b": 1e9, "bn": 1e9, "billion": 1e9}
_SCALE = re.compile(r"(?:[kmb]|bn| (?:thousand|million|mio|billion))\b|万", re.IGNORECASE)
_PERCENT = re.compile(r"\s?(?:%|per ?cent\b|prozent\b|pour cent\b|por ciento\b)", re.IGNORECASE)
_NUMBER = re.compile(
    r"\d(?:\d{0,2}(?:[ \xa0\u202f\u2009'’]\d{3}(?!\d)){1,5}(?:[.,]\d\d?(?!\d))?|\d*(?:[.,]\d+)*)"
)
_TIME = re.compile(
    r"(?=\d)(?:(?<![\d:])\d\d?(?::\d\d){1,2}(?:\.\d+)?(?!\d)"
    r"|(?<![\w.,])\d\d?(?:h\d\d\b|h ?\d\d?m(?:in)?\b"
    r"|\.\d\d ?(?:[ap]\.?m|uhr|h)\b|\.[0-5][05](?= ?[-–] ?\d\d?\.[0-5][05]\b(?! ?[€$])))"
    r"|(?<=\bat )[012]?\d\.(?:00|15|30|45)(?=[.,]?(?:\s+(?:on|today|tomorrow)|$)))",
    re.IGNORECASE,
)
_TIME_HINT = re.compile(r"[:.hH](?<=\d.)")
_EMAIL = re.compile(r"(?<![\w.+-])[A-Za-z\d][A-Za-z\d_.+-]{0,63}@[A-Za-z\d-]+(?:\.[A-Za-z\d-]+)+")
_PHONE = re.compile(
    r"(?:\+\d{1,3}[ .-]?(?:\(\d{1,4}\) ?)?|\(\d{2,4}\) ?)\d{1,12}(?:[ .-]\d{2,8}){0,5}"
)
#: An account's or a card's number, in groups of four.
_GROUPED = re.compile(r"\b(?:[A-Z]{2}\d\d(?: [A-Z\d]{4}){2,7}|\d{4}(?: \d{4}){2,4})(?: \d{1,3})?\b")
#: Each after something that its matches hold and that is quick to search for.
_WHOLE_IDS = (
    (re.compile("@"), _EMAIL),
    (re.compile(r" [A-Z\d]{4} [A-Z\d]{4}"), _GROUPED),
    (re.compile(r"[+(]\d"), _PHONE),
)
_WORD = (
    "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|first|second|third|fifth|ninth"
    "|(?:thir|four|fif|six|seven|eigh|nine)teen(?:th)?|(?:four|six|seven|eigh|ten|eleven|twelf)th"
    "|(?:twen|thir|for|fif|six|seven|eigh|nine)t(?:y|ieth)"
)
_WORDS = re.compile(
    rf"(?i)\b(?=[efnost][ehilnow])(?:{_WORD})"
    rf"(?:(?:[ -]|(?<=hundred) and )(?:{_WORD}|hundred|thousand|million)){{0,8}}\b"
)
_NO_PRICE = re.compile(r"(?i)(?:\b(?:version|python|v|section|clause|um|until)|§|\d-) ?$")
#: Letters and digits that may be an id, which a plain word is not.
_TOKEN = re.compile(
    r"(?<![A-Za-z\d])(?![A-Z]?[a-z]++(?![-‑_\\A-Z\d]))[A-Za-z\d]+(?:(?:[-‑_]|\\_)[A-Za-z\d]+)*"
)
#: A figure with its unit or ending, as in "24-hour", "5kg" and "2nd", or a range of two.
_MEASURE = re.compile(
    r"\d{1,4}(?:[-‑x]\d{1,4})?(?:[-‑]?[a-z]{1,12}|[-‑][A-Z][a-z]+|AM|PM|[KMGT]B|[KMBWV]|[kM]?Wh?|mAh"
    rf"|[kMG]?Hz)(?:[-‑][A-Za-z]+)*|\d{{1,4}}[-‑]\d{{1,3}}|\d{{4}}[-‑](?:19|20)\d\d"
    rf"|(?:{_CODES})\d+|\d+(?:{_CODES})|\d\d?[AaPp][Mm]-\d\d?[AaPp][Mm]|(?:UTC|GMT)-\d+"
)
_ID_CUE = re.compile(
    r"(?:#|№|\b(?:id|no\.|nr\.?|n[°º]|number|nummer|num[eé]ro|code|ref|reference|order|ticket"
    r"|confirmation|booking|tracking"
    r"|invoice|ending(?: in| with)?)(?: is)?)[\s:*`\"'#]{0,6}$",
    re.IGNORECASE,
)
_AMOUNT_CUE = re.compile(
    r"(?:amount|total|price|cost|balance|refund|fee|charge|paid|owe|credit|betrag|preis|montant"
    r"|prix|importe|precio|saldo)(?:e?d|s)?(?: (?:of|is|was|you|comes to|de|von))?[\s:*`\"=]{1,6}$",
    re.IGNORECASE,
)
_UNIT = re.compile(
    r"[ -]?(?:business |working |calendar )?(?:(?:sec(?:ond)?|min(?:ute)?|h(?:ou)?r|day|week|month"
    r"|year|night|item|time|star|kg|km|lb|mile|cm|mm|[kmgt]b|character|word|result)s?\b|°)",
    re.IGNORECASE,
)
_EXAMPLE = re.compile(
    r"(?=[eflpsz])(?:\be\.g\.|for example|for instance|such as|looks? like|something like|format"
    r"|\bz\. ?B\.|par exemple|por ejemplo)[\s,:*`\"'“(#]{0,6}$",
    re.IGNORECASE,
)
_ROUGHLY = re.compile(
    r"(?:about|around|approx\S*|roughly|nearly|almost|over|under|environ|etwa|rund|ca\.|unos|[~≈])"
    r"\W{0,4}$",
    re.IGNORECASE,
)
_LONGEST_NUMBER = 24
_CUE_LENGTH = 30

#: A `number` may be an id or an amount. A `code`, such as `A7`, may be an id or a word.
Kind = Literal["id", "code", "number", "amount", "percent", "date"]


class StatedValue(NamedTuple):
    kind: Kind
    #: As it was written.
    text: str
    start: int
    #: What a figure may mean: `1.200` has two readings.
    numbers: tuple[float, ...] = ()
    #: How far from one of `numbers` the figure that was rounded to it may be.
    rounding: float = 0.0
    days: tuple[Day, ...] = ()


def values_in(text: str) -> list[str]:
    """Return a text's distinct ids, amounts and dates, as written and in order."""
    return list(dict.fromkeys(value.text for value in find_values(text) if value.kind != "code"))


@cached_by_text
def find_values(text: str) -> Sequence[StatedValue]:
    """Return the values that a text states, without counts, times and examples of a format."""
    dates, rest = find_dates(text)
    found = [StatedValue("date", text[d.start : d.end], d.start, days=d.readings) for d in dates]
    rest = _without_times(rest)
    for hint, pattern in _WHOLE_IDS:
        if not hint.search(rest):
            continue
        if matches := [match for match in pattern.finditer(rest) if len(match[0]) > 7]:
            found += [StatedValue("id", match[0], match.start()) for match in matches]
            rest = pattern.sub(lambda m: "\0" * len(m[0]) if len(m[0]) > 7 else m[0], rest)

    def take_id(match: re.Match[str]) -> str:
        if not (kind := _id_kind(match)):
            return match[0]
        found.append(StatedValue(kind, match[0], match.start()))
        return "\0" * len(match[0])

    rest = _TOKEN.sub(take_id, rest)
    found += filter(None, map(_read_figure, _NUMBER.finditer(rest)))
    for words in _WORDS.finditer(rest):
        if (name := _CURRENCY_AFTER.match(rest, words.end())) and not name["cents"]:
            written = text[words.start() : name.end()]
            found.append(
                StatedValue("amount", written, words.start(), _readings(_words_as_figure(words)))
            )
    stated = [v for v in found if v.kind == "amount" or not _EXAMPLE.search(_before(text, v.start))]
    return sorted(stated, key=lambda value: value.start)


@cached_by_text
def in_figures(text: str) -> str:
    """Write English number words as figures, as in "fifty dollars" and "three nights"."""
    return _WORDS.sub(_words_as_figure, text)


def _words_as_figure(words: re.Match[str]) -> str:
    return str(sum(int(term) for term in terms_of(words[0]) if term.isdecimal()))


def numbers_in(text: str) -> Iterator[float]:
    """Yield each reading of each figure outside an id or a time. Blank the dates first."""
    rest = _TOKEN.sub(lambda m: "\0" if _id_kind(m) else m[0], _without_times(text))
    for match in _NUMBER.finditer(rest):
        yield from _readings(match[0])
        if "," in match[0] and not _readings(match[0]):
            # A row of comma-separated values.
            yield from (number for cell in match[0].split(",") for number in _readings(cell))
        if (scale := _SCALE.match(rest, match.end())) and (plain := _readings(match[0])):
            yield plain[0] * _SCALES[scale[0].strip().lower()]


def _without_times(text: str) -> str:
    return _TIME.sub(lambda time: "\0" * len(time[0]), text) if _TIME_HINT.search(text) else text


def _before(text: str, place: int) -> str:
    return text[max(place - _CUE_LENGTH, 0) : place]


def _id_kind(match: re.Match[str]) -> Kind | None:
    token = match[0]
    if token.isdecimal() or (token.isalpha() and not (len(token) > 4 and token.isupper())):
        return None
    digits, before = sum(map(str.isdecimal, token)), _before(match.string, match.start())
    if not digits:
        return "code" if token.isalpha() and _ID_CUE.search(before) else None
    if _MEASURE.fullmatch(token) or (token[0].isdecimal() and _CURRENCY_BEFORE.search(before)):
        return None
    if token[0].isdecimal() and re.search(r"\d[.,]$", before):
        return None
    is_mixed = len(token) > 5 and token.isalnum() and token.isupper()
    return "id" if digits > 2 or is_mixed or _ID_CUE.search(before) else "code"


def _readings(figure: str) -> tuple[float, ...]:
    """Return what a figure means with a decimal point, and with a decimal comma."""
    if len(figure) > _LONGEST_NUMBER:
        return ()
    if figure.isdecimal():
        return (float(figure),)
    groups = re.split(r"[^\d.,]", figure)
    if len(groups) > 1:
        # "2 100 €" may be a count and a price.
        is_apart = " " in figure and not groups[-1].startswith("0")
        return _readings("".join(groups)) + (_readings(groups[-1]) if is_apart else ())
    found = []
    for thousands, point in (",.", ".,"):
        whole, _, fraction = figure.partition(point)
        grouped = re.fullmatch(
            rf"(?!0)\d{{1,3}}(?:[{thousands}]\d{{2,3}})*[{thousands}]\d{{3}}", whole
        )
        if (grouped or whole.isdecimal()) and (fraction.isdecimal() or not fraction):
            found.append(float(f"{whole.replace(thousands, '')}.{fraction or 0}"))
    return tuple(sorted(found, reverse=True))


def _read_figure(match: re.Match[str]) -> StatedValue | None:
    """Return the value that a figure states, unless it is a count, a measure or a year."""
    text, figure, (start, end) = match.string, match[0], match.span()
    before, numbers = _before(text, start), _readings(figure)
    if not numbers:
        return StatedValue("id", figure, start) if figure.isdecimal() else None
    if re.fullmatch(r"[1-9]\d*[.,]\d\d0", figure):
        numbers = numbers[:1]  # Nobody writes one as 1,000.
    decimals = re.search(r"[.,](\d\d?|\d{4,})$", figure)
    rounding = 0.5 * 10.0 ** -len(decimals[1]) if decimals else 0.0
    if not decimals and _ROUGHLY.search(before):
        rounding = 0.5 * 10.0 ** min(len(figure) - len(figure.rstrip("0")), len(figure) - 2, 6)
        rounding = max(rounding, 0.5)
    if percent := _PERCENT.match(text, end):
        return StatedValue("percent", text[start : percent.end()], start, numbers, rounding or 0.5)
    factor = 1.0
    if scale := _SCALE.match(text, end):
        factor, end, rounding = _SCALES[scale[0].strip().lower()], scale.end(), rounding or 0.5
    sign, name = _CURRENCY_BEFORE.search(before), _CURRENCY_AFTER.match(text, end)
    if sign or name:
        if sign:
            start -= len(sign[0])
        elif name:
            end = name.end()
        numbers = tuple(number * factor for number in numbers)
        if name and name["cents"]:
            numbers += (numbers[0] / 100,)
        return StatedValue("amount", text[start:end], start, numbers, rounding * factor)
    if scale or _UNIT.match(text, end) or (text[end : end + 1].isalpha() and text[end].isascii()):
        return None
    # A figure that a word follows may be a count, so it needs one more digit to be a value.
    min_digits = 3 if re.match(r" [^\W\d]", text[end : end + 2]) else 2
    if figure.isdecimal() and _ID_CUE.search(before) and len(figure) >= min_digits:
        return StatedValue("id", figure, start)
    if _AMOUNT_CUE.search(before) and (decimals or len(figure) >= min_digits):
        return StatedValue("amount", figure, start, numbers, rounding)
    if decimals:
        is_price = len(decimals[1]) == 2 and not _NO_PRICE.search(before)
        return StatedValue("amount", figure, start, numbers, rounding) if is_price else None
    if len(figure) <= min_digits or re.fullmatch(r"(?:19|20)\d\d", figure):
        return None
    return StatedValue("number", figure, start, numbers, rounding)
