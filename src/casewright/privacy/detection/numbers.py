"""Personal data made of digits, told apart from order numbers, prices, dates and times."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from casewright.privacy.findings import TextSpan

# Each pattern below is tried only inside one of these runs, and only for a bounded length.
_RUN = re.compile(r"[0-9](?:[ .()/-]{0,3}+[0-9])*+")
_GROUP = re.compile(r"[0-9]+")
_START = r"(?<![0-9A-Za-z])(?<![0-9][.,-])"
_END = r"(?![0-9A-Za-z]|[.,-][0-9])"
_EXTENSION = r"(?: ?(?:x|ext\.? ?)[0-9]{1,6})?"

_OCTET = r"(?:25[0-5]|2[0-4][0-9]|[01]?[0-9]?[0-9])"
_IPV4 = re.compile(rf"(?<![0-9A-Za-z])(?<![0-9]\.){_OCTET}(?:\.{_OCTET}){{3}}(?![0-9]|\.[0-9])")
_SSN = re.compile(rf"{_START}[0-9]{{3}}([ .-]?)[0-9]{{2}}\1[0-9]{{4}}{_END}")
_CARD = re.compile(
    r"(?<![0-9A-Za-z])(?<![0-9]\.)(?=([0-9]{12,19}(?![0-9])|"
    r"[0-9]{4}([ .-]| - |  )[0-9]{4,6}(?:\2[0-9]{1,6}(?![0-9])){1,3}))"
)
_ISSUER = re.compile(r"[3-6]|2[2-7]|1800|2131|8[12]")
MAJOR_CARD = re.compile(r"(?:4[0-9]|5[1-5])[0-9]{14}|3[47][0-9]{13}")
_NORTH_AMERICAN = re.compile(
    rf"{_START}(?:(?:\+|00)?1[ .-]?)?(?:\([0-9]{{3}}\)[ -]?[0-9]{{3}}[ .-]?|"
    rf"(?![01].. )[0-9]{{3}}[ ./-][0-9]{{3}}[ .-])[0-9]{{4}}{_EXTENSION}{_END}"
)
_INTERNATIONAL = re.compile(r"(?<![0-9])\+ ?[1-9](?:[ .()/-]{0,3}[0-9]){6,17}(?![0-9])")
_NATIONAL = re.compile(
    rf"{_START}(?:\([0-9]{{1,5}}\)[ -]?)?[0-9]{{1,15}}+(?:(?:[ ./-]| [/-] )[0-9]{{2,10}}+){{0,6}}+"
    rf"{_EXTENSION}{_END}(?!:[0-9])"
)
# A trunk zero or an area code in brackets, then groups; or an exchange and a line.
_DIALLED = re.compile(
    r"(?=(?:\D*\d){9})0\d{1,4}[ ./-].*|\(\d{2,5}\).{6,}|[2-9]\d\d-(?!\d\d[05]0)\d{4}"
)
_DATE = re.compile(r"(?:19|20)\d\d-[01]\d-[0-3]\d(?: \d\d)?")
_DATE_OR_AMOUNT = re.compile(
    r"(?:(?:19|20)\d\d([./-])[01]?\d\1[0-3]?\d|[0-3]?\d([./-])[0-3]?\d\2(?:19|20)\d\d)(?!\d).*"
    r"|\d\d?([./-])\d\d?\3\d\d(?: .*)?|\d+\.\d+|[1-9]\d{0,2}(?:[ .]\d{3})*[ .]000"
    r"|(?:(?:19|20)\d\d[ /-]*)+|\d\d?[./]\d\d ?- ?\d\d?[./]\d\d"
)

_PHONE_BEFORE = re.compile(
    r"(?:phone|\b(?:tel|mobile|cell|fax|desk|landline|hotline|whatsapp|sms|call(?:ed|ing|back)?|"
    r"dial|ring|text|messages?|answering|reach(?:ed)?|contact|tel[eé]fono?|handy|my number|"
    r"(?:telefon|handy|ruf|mobil|telefoon)(?:nummer|nr)|anrufen|erreichbar|erreichen|portable|"
    r"t[eé]l|appele[rz]|joindre|m[oó]vil|celular|ll[aá]m[ae]me|cellulare|chiamami|telefone|"
    r"telem[oó]vel|telefoon|mobiel|mobil|tlf|puhelin|телефон)\b)"
    r"(?:(?!about|regarding|refund|charge)[^0-9.?!]){0,25}(?:\.\W{0,3})?$",
    re.I,
)
_PHONE_AFTER = re.compile(r"[ (-]{1,3}(?:office|mobile|cell|fax|home|work|phone)\b", re.I)
_CARD_BEFORE = re.compile(r"\b(?:card|cc|visa|mastercard|maestro|amex)\b[^0-9]{0,30}$", re.I)
_SSN_BEFORE = re.compile(r"(?:ssn|social)[^0-9]{0,30}$", re.I)
_REFERENCE_BEFORE = re.compile(
    r"(?:(?<![a-z])(?:order|invoice|ticket|tracking|ref|reference|booking|confirmation|sku|isbn|"
    r"bestellung|bestellnummer|rechnung|commande|facture|pedido|factura|ordine|bestelling|"
    r"serial|transaction|(?:case|part)(?! ?:)|item|parcel|shipment|receipt|version|build|id)s?"
    r"(?:[ _]?(?:number|no|id|code))?(?: is)?[ .:#=\"']{0,4}|[$€£¥] ?|\b(?:usd|eur|gbp) ?)$",
    re.I,
)
_UNIT_AFTER = re.compile(r" ?(?:[$€£¥%]|(?:usd|eur|gbp|dollars|euros|pounds|times|ms)\b)", re.I)
_PREFIXED = re.compile(r"(?:[0-9A-Za-z][_-]|#)$")


def digits_of(text: str) -> str:
    return "".join(_GROUP.findall(text))


def find_numbers(text: str, at: int) -> tuple[int, list[TextSpan]]:
    """Return the end of the run of digits and separators at `at`, and the spans in it."""
    run = _RUN.match(text, at)
    if not run or (_DATE.fullmatch(run[0]) and text[at - 1] != "+"):
        return run.end() if run else at, []
    # With room for a cue on either side, so that no pattern reads on through the whole text.
    offset = max(at - 50, 0)
    near, last = text[offset : run.end() + 16], run.end() - offset
    first = max(at - offset - 2, 0)
    claimed, spans = bytearray(len(near)), []
    for find in (_find_ipv4, _find_cards, _find_ssns, _find_international, _find_phones):
        for start, end, kind in find(near, first):
            if start < last and end <= last + 12 and 0 in claimed[start:end]:
                claimed[start:end] = b"\1" * (end - start)
                spans.append(TextSpan(start + offset, end + offset, kind))
        if 0 not in claimed[at - offset : last]:
            break
    return run.end(), spans


def _follows_cue(cue: re.Pattern[str], text: str, start: int) -> bool:
    return cue.search(text, max(start - 45, 0), start) is not None


def _is_reference(text: str, start: int) -> bool:
    if _PREFIXED.search(text, max(start - 2, 0), start):
        return not _follows_cue(_PHONE_BEFORE, text, start) or _follows_cue(
            _REFERENCE_BEFORE, text, start
        )
    return _follows_cue(_REFERENCE_BEFORE, text, start)


def _find_ipv4(text: str, first: int) -> Iterator[TextSpan]:
    for match in _IPV4.finditer(text, first):
        version = text[max(match.start() - 9, 0) : match.start()].lower().rstrip(" :=")
        if not (version.endswith("version") or match[0].startswith(("127.", "0.", "255."))):
            yield TextSpan(*match.span(), "ipv4")


def is_luhn(digits: str) -> bool:
    from stdnum import luhn

    return bool(luhn.is_valid(digits))


def _find_cards(text: str, first: int) -> Iterator[TextSpan]:
    done = 0
    for match in _CARD.finditer(text, first):
        if (start := match.start()) < done:
            continue
        # An expiry date or a security code may follow in the same run.
        for group in reversed(list(_GROUP.finditer(text, start, match.end(1)))):
            digits, end = digits_of(text[start : group.end()]), group.end()
            if 12 <= len(digits) <= 19 and _is_card(digits, text, start, end):
                done = end
                yield TextSpan(start, end, "credit_card")
                break


def _is_card(digits: str, text: str, start: int, end: int) -> bool:
    if not is_luhn(digits) or not digits.strip("0"):
        return False
    if MAJOR_CARD.fullmatch(digits):
        return True
    if re.match(r"[A-Za-z]|\.[0-9]", text[end : end + 2]) or _is_reference(text, start):
        return False
    return bool(len(digits) > 12 and _ISSUER.match(digits)) or _follows_cue(
        _CARD_BEFORE, text, start
    )


def _find_ssns(text: str, first: int) -> Iterator[TextSpan]:
    for match in _SSN.finditer(text, first):
        start = match.start()
        if _follows_cue(_SSN_BEFORE, text, start) or (
            match[1] == "-" and not _is_reference(text, start)
        ):
            yield TextSpan(*match.span(), "us_ssn")


def _find_international(text: str, first: int) -> Iterator[TextSpan]:
    for match in _INTERNATIONAL.finditer(text, first):
        if re.fullmatch(r"\+ ?\d+\.\d{1,6}", match[0]) or _UNIT_AFTER.match(text, match.end()):
            continue
        ends = (group.end() for group in reversed(list(_GROUP.finditer(text, *match.span()))))
        longest = next((end for end in ends if _can_be_dialled(text[match.start() : end])), None)
        if longest or _follows_cue(_PHONE_BEFORE, text, match.start()):
            end = longest or match.end()
            # Half a number would be left behind if it was mistyped with a digit too many.
            end = match.end() if match.end() - end < 4 else end
            extension = re.match(_EXTENSION, text[end : end + 12])
            yield TextSpan(match.start(), end + (extension.end() if extension else 0), "phone")


@lru_cache(maxsize=256)
def _can_be_dialled(international: str) -> bool:
    import phonenumbers

    try:
        number = phonenumbers.parse(international)
    except phonenumbers.NumberParseException:
        return False
    return phonenumbers.is_possible_number(number) and len(str(number.national_number)) > 5


def _find_phones(text: str, first: int) -> Iterator[TextSpan]:
    for match in _NORTH_AMERICAN.finditer(text, first):
        if not _is_reference(text, match.start()):
            yield TextSpan(*match.span(), "phone")
    for match in _NATIONAL.finditer(text, first):
        number, (start, end) = re.split(" ?[xe]", match[0])[0], match.span()
        if not 7 <= len(digits_of(number)) <= 15 or _DATE_OR_AMOUNT.fullmatch(number):
            continue
        if _is_reference(text, start) or _UNIT_AFTER.match(text, end) or _IPV4.fullmatch(number):
            continue
        if (
            _DIALLED.fullmatch(number)
            or _follows_cue(_PHONE_BEFORE, text, start)
            or _PHONE_AFTER.match(text, end)
        ):
            yield TextSpan(start, end, "phone")
