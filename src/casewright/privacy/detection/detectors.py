"""Personal data that shows in a text by its form.

Most text holds none, so each detector stands behind a test that costs about as much as copying
the text. Repeats are bounded or possessive, so that time is linear whatever the text.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from string import ascii_letters, ascii_lowercase, ascii_uppercase, digits

from casewright.privacy.detection.dates import date_at
from casewright.privacy.detection.id_numbers import find_id_numbers
from casewright.privacy.detection.keys import BLANKS, OPAQUE_WORDS, kind_of_key
from casewright.privacy.detection.numbers import find_numbers
from casewright.privacy.detection.people import find_people
from casewright.privacy.detection.reprs import find_in_reprs
from casewright.privacy.detection.streets import find_streets
from casewright.privacy.findings import TextSpan

_ODD = re.compile("[\xa0\u2007\u2009\u200e\u200f\u202f\u2010-\u2013\u2212\uff01-\uff5e]|[^\\D0-9]")
_PLAIN = (
    dict.fromkeys((0xA0, 0x2007, 0x2009, 0x200E, 0x200F, 0x202F), " ")
    | dict.fromkeys((*range(0x2010, 0x2014), 0x2212), "-")
    | {wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}
)
_ESCAPE = re.compile(r"\\[nrt]")

# Scripts that put spaces between words. In the others, an address would swallow its sentence.
_LETTER = "0-9A-Za-z\xc0-\u052f\u1e00-\u1eff"
_DOMAIN = re.compile(
    rf"(?:@|%40)(?:[{_LETTER}-]{{1,63}}+\.){{1,8}}(?!png\b|jpe?g\b|svg\b|webp\b|gif\b)"
    rf"(?![0-9])[{_LETTER}]{{2,24}}"
)
_LOCAL_REVERSED = re.compile(rf"(?:[{_LETTER}._%+-]|'(?=[A-Za-z](?![A-Za-z])))++")
_SECRET = re.compile(
    r"(?<![0-9A-Za-z])(?:[spr]k[-_](?=[a-z_-]{0,40}+[0-9A-Z]|[a-z]{16})[\w-]{16,}+"
    r"|gh[pousr]_\w{20,}+|github_pat_\w{20,}+|glpat-[\w-]{20,}+|xox[abeprs]-[\w-]{10,}+"
    r"|(?:AKIA|ASIA)[0-9A-Z]{16}\b|AIza[\w-]{30,}+|ya29\.[\w-]{20,}+"
    r"|(?:hf|npm|gsk)_[0-9A-Za-z]{30,}+"
    r"|(?<![_-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*+"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?:[^-]|-(?!----))*+(?:-----END [A-Z ]{0,40}-----)?)",
    re.A,
)
_BEARER = re.compile(
    r"(?:Bearer|BEARER|(?:bearer|n: Basic)(?! +[A-Za-z][a-z]{0,14}\b(?![_=-]))) {1,3}"
    r"(?!(?i:auth(?:entication|orization)|credentials?)\b)([\w.~+/=-]{7,}[\w=])"
)
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,100}+:([^\s/@]{1,200}+)@")
_SAID_PASSWORD = re.compile(
    r"(?:assword|asscode|PIN|asswort|ot de passe|ontraseña|enha|achtwoord) "
    r"(?:is|ist|lautet|est|es|è|é):? [\"']?([^\s\"']{3,100}[^\s\"'.,;!?)])"
)

_SAID_CVV = re.compile(r"\b[Cc][Vv][VvCc]2?(?: code)?(?: is)? ([0-9]{3,4})\b")
_ELEMENT = re.compile(r"<([\w:.-]{3,60}+)>([^<>]{1,300}+)</\1>")
# It must fill its line or its cell, or `Full name: Please send it` would hold one.
_LABELLED_NAME = re.compile(
    r"\b(?i:(?:first|last|full|middle|given|family|sur|customer|passenger|patient)[ _-]?name)"
    r"\**:\** {0,2}"
    r"([A-Z\xc0-\xde][^\W\d_]{0,30}+"
    r"(?:[ '-](?:(?:d[aeiu]|v[ao]n|der?) ){0,2}[A-Z\xc0-\xde][^\W\d_]{0,30}+){0,3}+)"
    r"(?=  | ?(?:[\r\n|,;]|$))"
)
_ASSIGNED = re.compile(
    r"""[:=] ?(?:"((?:[^"\\\n]|\\.){1,300}+)"|'([^'\n]{1,300}+)'"""
    r"""|([^\s"'&,;<>(){}\[\]]{3,300}+)(?![(\[]))"""
)
_KEY_REVERSED = re.compile(r""" ?(["']?)([\w-]{3,40})""")
_IPV6 = re.compile(
    r"(?<![\w:.])(?:[0-9A-Fa-f]{0,4}:){2,7}(?:[0-9.]{7,15}(?<!\.)|[0-9A-Fa-f]{0,4})(?!\w)"
)
_IPV6_SIGN = re.compile(r":(?::|(?:[0-9A-Fa-f]{1,4}:){5})")
_IBAN = re.compile(r"[0-9](?<=\b[A-Za-z]{2}.)[0-9](?:[ -]?[0-9A-Za-z]){11,30}", re.A)
_SPELT_EMAIL = re.compile(
    r"(?<![\w.+-])[\w.+-]{1,64}+(?: dot \w{1,30}+){0,2}"
    r"(?: ?[\[(]at[\])] ?(?:[\w-]{1,63}+(?:\.| ?[\[(]dot[\])] ?| dot )){1,3}"
    r"| at (?!the |a )(?:[\w-]{1,63}+ dot ){1,3})[a-z]{2,6}\b",
    re.I,
)
_BORN = re.compile(
    rb"(?:birth(?:[ _]?date|day)?|b(?<!\w.)orn|d(?<![a-z0].)\.?o\.?b|geboren|geb\."
    rb"|geburts(?:datum|tag)|"
    rb"geboortedatum|naissance|n(?<!\w.)(?:[e?]e? le|at[oa] il|aci(?:d[oa]|miento)|ac\? el|"
    rb"asci(?:d[oa]|mento|ta)?)|urodz\w{3,5}|f(?<!\w.)\?d[dt])"
    rb"(?:\W|\b(?:is|was|on|of|the|as|to|remains|am|ist|der|op|est|le|es|el|il|em|a|den)\b"
    rb"|(?:datetime\.)?(?:date(?:time)?|timestamp)\(){1,16}+"
)
_DIGIT = re.compile("[0-9]")


def _table(*pairs: tuple[str, str]) -> bytes:
    old = "".join(old for old, _ in pairs)
    new = "".join(new * (len(old) // len(new)) for old, new in pairs)
    return bytes.maketrans(old.encode(), new.encode())


# Outlines of a text. `re` finds one fixed character many times faster than one of a set.
_LOWER = _table((ascii_uppercase, ascii_lowercase), (digits, "0"), ("=", ":"))
_CLASSES = _table((ascii_uppercase, "A"), (ascii_lowercase, "a"), (digits, "0"))
_TOKENS = _table((ascii_letters + digits + "_-", "x"))
_NUMBER_SIGN = re.compile(rb"0(?<!0.)(?:(?:[ .()/-]{0,3}+0){6}|0{0,2}+\.0++\.0++\.0)")
_IBAN_SIGN = re.compile(rb"00(?<=\b[aA]{2}..)(?:[ -]?[0aA]){11}")
_NAME_SIGN = re.compile(rb"name[:*]")
_BIRTH_SIGN = re.compile(
    rb"b(?:irth|orn|(?<=do.)|(?<=d\.o\..)|(?<=ge.))|n(?:\?e? le|e?e le|at[oa] il|ais|as?c)|odz|f\?d"
)


def plain(text: str) -> str:
    """Replace unusual spaces, hyphens and digits with ASCII ones, keeping the length."""
    return text if text.isascii() else _ODD.sub(_plain_character, text)


def _plain_character(odd: re.Match[str]) -> str:
    return _PLAIN.get(ord(odd[0])) or str(int(odd[0]))


def unescaped(text: str) -> str:
    r"""Blank out each `\n` that quoting has glued to the next word, keeping the length."""
    return _ESCAPE.sub("  ", text) if "\\" in text else text


def views_of(text: str) -> Iterable[str]:
    """Return `text` made plain, and unescaped too if that differs."""
    text = plain(text)
    return dict.fromkeys((text, unescaped(text))) if "\\" in text else (text,)


def detect(
    text: str, extra_keys: frozenset[str] = frozenset(), people: bool = True
) -> list[TextSpan]:
    """Run the built-in detectors. `people` adds names in free text. Spans may overlap."""
    if "\\" in text or not text.isascii():
        text = unescaped(plain(text))
    raw = text.encode("ascii", "replace")
    spans: list[TextSpan] = []
    if "@" in text or "%" in text:
        spans += (TextSpan(*match.span(1), "secret") for match in _URL_PASSWORD.finditer(text))
        spans += _find_emails(text)
    if (
        raw.translate(_TOKENS).find(b"xxxxxxxxxxxxxxxxxxx") >= 0
        or ("-" in text and "-BEGIN" in text)
        or ("J" in text and "eyJ" in text)
    ):
        spans += (TextSpan(*match.span(), "secret") for match in _SECRET.finditer(text))
    lower = raw.translate(_LOWER)
    if lower.find(b"bearer ") >= 0 or (":" in text and ": Basic " in text):
        spans += (TextSpan(*match.span(1), "secret") for match in _BEARER.finditer(text))
    if b" dot " in lower or b"at]" in lower or b"(at)" in lower:
        spans += (TextSpan(*match.span(), "email") for match in _SPELT_EMAIL.finditer(text))
    if b"0" in lower:
        spans += _find_with_digits(text, lower, raw.translate(_CLASSES))
    if b":" in lower:
        for sign in _assignment_sign(extra_keys).finditer(lower):
            spans += _find_assigned(text, sign.start(), extra_keys)
        if _IPV6_SIGN.search(text):
            spans += _find_ipv6(text)
        if _NAME_SIGN.search(lower):
            names = _LABELLED_NAME.finditer(text)
            spans += (TextSpan(*m.span(1), "name") for m in names if m[1].lower() not in BLANKS)
    if "='" in text or "': " in text or '="' in text:
        spans += find_in_reprs(text)
    if "<" in text:
        spans += _find_in_elements(text, extra_keys)
    return spans + find_people(text) if people else spans


def _find_with_digits(text: str, lower: bytes, classes: bytes) -> list[TextSpan]:
    spans: list[TextSpan] = []
    done = 0
    for sign in _NUMBER_SIGN.finditer(classes):
        if sign.start() >= done:
            done, found = find_numbers(text, sign.start())
            spans += found
    if _IBAN_SIGN.search(classes):
        spans += _find_ibans(text)
    spans += find_id_numbers(text)
    spans += find_streets(text)
    if _BIRTH_SIGN.search(lower):
        for cue in _BORN.finditer(lower):
            end, readings = date_at(text, cue.end())
            spans += [TextSpan(cue.end(), end, "date_of_birth")] if readings else []
    if "ass" in text or "PIN" in text or "woord" in text or "enha" in text or "eña" in text:
        said = _SAID_PASSWORD.finditer(text)
        spans += (TextSpan(*match.span(1), "secret") for match in said if _DIGIT.search(match[1]))
    if lower.find(b"cv") >= 0:
        spans += (TextSpan(*match.span(1), "secret") for match in _SAID_CVV.finditer(text))
    return spans


def _find_in_elements(text: str, extra_keys: frozenset[str]) -> Iterator[TextSpan]:
    """Find values in XML elements, as in `<lastName>Silva</lastName>`."""
    for match in _ELEMENT.finditer(text):
        value = match[2].strip()
        if value and value.lower() not in BLANKS and (kind := kind_of_key(match[1], extra_keys)):
            start = match.start(2) + match[2].index(value)
            yield TextSpan(start, start + len(value), kind)


def _find_emails(text: str) -> Iterator[TextSpan]:
    done = 0
    for domain in _DOMAIN.finditer(text):
        before = text[max(domain.start() - 256, done) : domain.start()]
        if local := _LOCAL_REVERSED.match(before[::-1]):
            done = domain.end()
            yield TextSpan(domain.start() - len(local[0].rstrip(".-")), done, "email")


@lru_cache(maxsize=64)
def _assignment_sign(extra_keys: frozenset[str]) -> re.Pattern[bytes]:
    """Match a colon before a quote, or after the end of a key whose value has no fixed form."""
    keys = (
        key.encode("ascii", "replace").translate(_LOWER) for key in (*OPAQUE_WORDS, *extra_keys)
    )
    endings = b"|".join(sorted({re.escape(key[-3:].rjust(3)) for key in keys}))
    return re.compile(rb""":(?=[^*\n])(?:(?= ?["'])|(?<=["'].)|(?<= .)|(?<=(?:%s).))""" % endings)


def _find_assigned(text: str, at: int, extra_keys: frozenset[str]) -> Iterator[TextSpan]:
    """Find `password=...` and `'dob': '...'` in logs, URLs, reprs and truncated JSON."""
    key = _KEY_REVERSED.match(text[max(at - 41, 0) : at][::-1])
    kind = key and kind_of_key(key[2][::-1], extra_keys)
    if not (key and kind and (match := _ASSIGNED.match(text, at))):
        return
    if match[3] is None:
        if key[1] or text[at] == "=" or kind == "secret":
            group = match.lastindex or 0
            if match[group].strip().lower() not in BLANKS:
                yield TextSpan(*match.span(group), kind)
    elif kind in ("secret", "sensitive_field"):
        value = match[3].rstrip(".!?")
        # After a colon, a plain word is more likely to be the start of a sentence.
        is_glued = text[at] == "=" and text[at + 1] != " "
        ends_line = len(value) > 5 and text[match.end() : match.end() + 1] in "\r\n"
        is_password = ends_line and key[2][::-1].lower().endswith("password") and value == match[3]
        if (is_glued or is_password or _DIGIT.search(value)) and value.lower() not in BLANKS:
            yield TextSpan(match.start(3), match.start(3) + len(value), kind)


def _find_ipv6(text: str) -> Iterator[TextSpan]:
    from ipaddress import IPv6Address

    for match in _IPV6.finditer(text):
        address = match[0] if match[0].endswith("::") else match[0].rstrip(":")
        try:
            IPv6Address(address)
        except ValueError:
            continue
        # `a::b`, `Face::add` and `x[1::2]` are valid too, but no network starts that way.
        if re.match(r"[23][0-9a-f]{3}:[0-9a-f]|f[c-e][0-9a-f]{2}:|(?:\w+:){7}", address, re.I):
            yield TextSpan(match.start(), match.start() + len(address), "ipv6")


def _find_ibans(text: str) -> Iterator[TextSpan]:
    at = 0
    while match := _IBAN.search(text, at):
        start, at = match.start() - 2, match.start() + 1
        if len(_DIGIT.findall(match[0], 0, 20)) < 6:
            continue
        from stdnum import iban

        # The match runs on into the next words, and the country says how much of it counts.
        for word in re.finditer(r"\w+", text[start : match.end()]):
            if word.end() >= 15 and iban.is_valid(text[start : start + word.end()], False):
                at = start + word.end()
                yield TextSpan(start, at, "iban")
                break
