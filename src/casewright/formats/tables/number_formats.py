"""A workbook's number or date as the text that its cell shows."""

from __future__ import annotations

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal

_TOKEN = re.compile(
    r'"[^"]*"|\[[^\]]*\]|[\\_*].|general|am/pm|y+|m+|d+|h+|s+|[#0][#0,]*(?:\.[#0]+)?|.',
    re.IGNORECASE,
)
# Excel shows these built-in formats in the reader's own regional style, which no file records.
_REGIONAL = {"mm-dd-yy": "yyyy-mm-dd", "m/d/yy h:mm": "yyyy-mm-dd hh:mm"}
_DATE_PARTS = {
    "yy": "%y",
    "yyyy": "%Y",
    "m": "%m",
    "mm": "%m",
    "mmm": "%b",
    "mmmm": "%B",
    "d": "%d",
    "dd": "%d",
    "ddd": "%a",
    "dddd": "%A",
    "h": "%H",
    "hh": "%H",
    "s": "%S",
    "ss": "%S",
    "am/pm": "%p",
}


def format_value(value: float | date | time | timedelta, layout: str) -> str:
    """Format a value as Excel does. Raise `ValueError` for an unknown format."""
    if len(layout) > 255 or isinstance(value, timedelta):
        raise ValueError(layout)
    sections = _REGIONAL.get(layout, layout).split(";")
    if isinstance(value, time):
        value = datetime.combine(date(1900, 1, 1), value)
    if isinstance(value, date):
        return _date(value, _TOKEN.findall(sections[0]))
    if value < 0 and len(sections) > 1:
        return _number(-value, sections[1])
    layout = sections[2] if value == 0 and len(sections) > 2 else sections[0]
    return ("-" if value < 0 else "") + _number(abs(value), layout)


def _number(value: float, layout: str) -> str:
    tokens = _TOKEN.findall(layout)
    # Excel keeps 15 digits, so that 0.1 + 0.2 shows as 0.3.
    number = Decimal(value if isinstance(value, int) else f"{value:.15g}")
    number *= 100 ** tokens.count("%")
    places = [i for i, t in enumerate(tokens) if t[0] in "#0@" or t.lower() == "general"]
    if len(places) > 1:
        raise ValueError(layout)
    parts = (_digits(number, t) if i in places else _literal(t) for i, t in enumerate(tokens))
    return "".join(parts).strip()


def _digits(number: Decimal, pattern: str) -> str:
    if pattern[0] not in "#0":
        return f"{number:f}"
    whole, point, fraction = pattern.partition(".")
    if whole.endswith(","):
        raise ValueError(pattern)
    rounded = number.quantize(Decimal(10) ** -len(fraction), ROUND_HALF_UP, Context(prec=999))
    left, _, right = f"{rounded:{',' if ',' in whole else ''}f}".partition(".")
    left = left.lstrip("0").zfill(whole.count("0"))
    return left + point + right.rstrip("0").ljust(fraction.count("0"), "0")


def _date(moment: date, tokens: list[str]) -> str:
    codes = [token.lower() for token in tokens]
    units = [code[0] for code in codes if code in _DATE_PARTS]
    parts, seen = [], 0
    for token, code in zip(tokens, codes, strict=True):
        if code not in _DATE_PARTS:
            parts.append(_literal(token))
            continue
        directive = _DATE_PARTS[code]
        # `m` is the minute after an hour or before a second, and otherwise the month.
        if directive == "%m" and (units[seen - 1 : seen] == ["h"] or "s" in units[seen + 1 :][:1]):
            directive = "%M"
        elif directive == "%H" and "am/pm" in codes:
            directive = "%I"
        text = moment.strftime(directive)
        parts.append(text.removeprefix("0") if len(code) == 1 else text)
        seen += 1
    return "".join(parts).strip()


def _literal(token: str) -> str:
    if token[0] in '"\\':
        return token[1:].removesuffix('"') if token[0] == '"' else token[1:]
    if token.startswith("[$"):
        return token[2:-1].partition("-")[0]
    if token[0] in "_*" or re.fullmatch(r"\[[A-Za-z]{3,} ?\d*\]", token):  # Padding, or a colour.
        return ""
    if token[0] in "[?#0" or (token.isascii() and token.isalpha() and token not in "TZ"):
        raise ValueError(token)
    return token
