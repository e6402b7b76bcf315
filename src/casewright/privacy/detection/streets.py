"""Street addresses in free text, as English and the main European languages write them.

An address is a street with its house number, its flat and its postcode, and a village that stands
between those. Countries and larger towns stay: an agent often needs them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from casewright.privacy.detection.lexicon import places
from casewright.privacy.detection.phrases import CAPITAL, caseless, unaccented, zeroed
from casewright.privacy.detection.words import CALENDAR, FUNCTION_WORDS, word_set
from casewright.privacy.findings import TextSpan

#: `12 Elm Road`. The first kind is a street in any letter case, and the second with capitals.
_ENGLISH = "street|avenue|road|boulevard|blvd|ave|rd|str"
_ENGLISH_WITH_CAPITALS = (
    "St|Lane|Ln|Drive|Dr|Terrace|Parkway|Pkwy|Crescent|Court|Ct|Place|Pl|Square|Sq|Way|Close|"
    "Circle|Highway|Hwy|Gardens|Grove|Mews|Row|Walk|Hill|Alley|Trail|Plaza|Quay|Wharf|Parade|"
    "Ridge|Gateway|Expressway|Freeway|Causeway|Esplanade|Promenade|Meadows|Manor|Rise|Vale|"
    "Heights|Cove|Crossing|Turnpike|Loop|Broadway"
)
#: `Rue de la Paix 4` or `4 rue de la Paix`.
_LEADING = (
    "rue|avenue|av|avda|avenida|avinguda|boulevard|bd|bulevardul|chemin|impasse|allee|quai|calle|"
    "c/|carrer|carrera|carretera|paseo|camino|plaza|ronda|viale|piazza|piazzale|corso|vicolo|"
    "strada|rua|praca|travessa|estrada|alameda|largo|ul|ulica|ulice|aleja|namesti|trg|"
    "ул|улица|проспект|пр|вул|οδος|λεωφορος|λ"
)
#: The same, but everyday words too, so that they need a capital or a number before them.
_LEADING_WORDS = "via|plac|al|pl|str"
#: The same, but English too, so that they need a number before them, or a word such as `de` after.
_FRENCH = "place|route|cours|passage"
#: `Lindenstraße 14`.
ENDINGS = (
    "strasse|straße|str|gasse|weg|platz|allee|damm|ufer|chaussee|straat|laan|plein|gracht|kade|"
    "singel|dijk|dreef|steeg|gatan|gata|gaten|vagen|grand|torget|vej|gade|vænget|stræde|veien|"
    "vegen|vei|katu|ntie|kuja|polku|vegur|stræti|braut"
)
#: The ones of both kinds that mean a street in lower case too.
_CLEAR_LEADING = r"rue|calle|avenida|rua|piazza|viale|ulica|ul\.|trg"
_CLEAR_ENDINGS = r"strasse|straße|str\.|gasse|straat|laan|gatan|vagen|vej|gade|veien|katu|intie"
#: `Berliner Straße 5`, `Kossuth utca 3`.
_TRAILING = (
    "strasse|straße|str|gasse|weg|platz|allee|ring|damm|terrasse|baan|gate|gata|vag|vej|vei|utca|u|ut|utja|ter|"
    "korut|krt|rkp|cesta|ulica|iela|gatve|tee|sokak|sok|caddesi|cad"
)
_UNITS = (
    "apt|apartment|suite|ste|unit|flat|floor|room|app|appt|appartement|wohnung|whg|piso|puerta|"
    "apto|interno|кв"
)
_BOXES = r"p\.? ?o\.? box|postbox|postfach|postbus|postboks|(?:boite|casella) postale|apartado"
_MEASURES = "days?|weeks?|hours?|minutes?|times|km|kg|euros?|tagen?|jahren?|stunden|jours|dias"
_LINKS = "de|del|della|dei|degli|delle|di|du|des|da|do|dos|das|la|le|les|los|las|el|van|der|y|e"
_LISTS = (_ENGLISH, _ENGLISH_WITH_CAPITALS, _LEADING, _LEADING_WORDS, _FRENCH, _TRAILING)
_STREET_WORDS = frozenset(
    re.findall(r"[^\W\d]+", " ".join((*_LISTS, _UNITS, _BOXES, "apo dpo fpo")).lower())
)
#: The words of an address that say nothing about whose it is.
GENERIC = _STREET_WORDS | word_set(f"{_LINKS.replace('|', ' ')} po nr")
_CUES = (
    r"(?:address|adresse|anschrift|direccion|indirizzo|morada|endereco|adres|adress)"
    r"(?: (?:is|ist|lautet|est|es|e|to))?:?|(?:live|lives|living|reside|resides|located) (?:at|on)|"
    r"moved to|(?:ship|shipped|send|sent|deliver|delivered)(?: it| them)? to|wohne(?: in der| im)?|"
    r"habite(?: au)?|vivo en|abito in|moro n[ao]|woon (?:op|aan)(?: de)?|bor pa|mieszkam na"
)
#: Things that come in numbers, which `2 Hard Drive` and `Order 12` would otherwise be taken for.
_NOT_STREETS = word_set(
    "hard flash google wheel test usb disk order invoice ticket flight gate terminal room seat "
    "page step item version model size number option day days week weeks month months year years "
    "minute minutes hour hours mile miles km star stars off one external internal thumb disc tb gb "
    "sitzplatz parkplatz stellplatz arbeitsplatz fensterplatz gangplatz steckplatz hinweg ruckweg "
    "garantie vakantie referentie licentie advertentie"
)
_STOPS = FUNCTION_WORDS["en"] | _NOT_STREETS


class _Patterns(NamedTuple):
    street: re.Pattern[str]
    cue: re.Pattern[str]
    unmarked: re.Pattern[str]
    number_after: re.Pattern[str]
    unit: re.Pattern[str]
    postcode: re.Pattern[str]


@cache
def _patterns() -> _Patterns:
    letters = r"[^\W\d_]{0,25}+(?:['’-][^\W\d_]{1,25}+){0,3}+"
    word = rf"(?:{CAPITAL}{letters}(?<!Apt)(?<!Suite)(?<!Unit)(?<!Flat)(?:(?<![a-z]{4})\.)?)"
    name = rf"(?:(?:(?:{_LINKS}) ){{0,2}}(?:[dl]['’])?{word} ?){{1,4}}"
    end = rf"(?![\w%]|[.,:]\d| (?i:{_MEASURES})\b)"
    number = rf"\d{{1,5}}+(?:[A-Za-z]| [B-H]\b)?(?:[-/]\d{{1,4}}+[a-z]?)?{end}"
    before = r"(?<![\w$€£#-])(?<!\d[.,:/])\d{1,5}+[A-Za-z]?(?:[-/]\d{1,4}+)?"
    after = rf",? ?(?:(?i:nr|no|n[º°o]?|д)\.? ?)?(?<!\w){number}"
    english_name = rf"(?:(?:{word}|\d{{1,3}}(?:st|nd|rd|th)) ){{1,3}}?"
    leading = rf"(?:(?i:{_LEADING})|(?={CAPITAL})(?i:{_LEADING_WORDS}|(?:{_FRENCH})(?= d[eu])))"
    french = rf"{before}(?: bis| ter)?,?"
    small = r"(?P<small>(?:[a-z]{3,20}+ ){1,2})"
    streets = (
        rf"{before},? (?P<english>{english_name})(?:(?i:{_ENGLISH})|{_ENGLISH_WITH_CAPITALS})\b"
        r"(?: [NS][EW]\b)?",
        rf"{before} (?P<lower>(?:[a-z]{{3,20}}+ ){{1,2}}?)(?:{_ENGLISH})\b",
        rf"{french} (?i:{_LEADING}|{_FRENCH})\.? {name}(?<![ .])(?: {number})?",
        rf"{french} (?:rue|impasse|chemin) (?:(?:{_LINKS}) ){{0,2}}[a-z']{{3,20}}",
        rf"\b{leading}(?:\. ?| )(?:\d\d? )?{name}{after}",
        rf"\b(?:{word}[ -])?(?={CAPITAL})[^\W\d_]{{3,30}}?-?(?i:{ENDINGS})\b\.?{after}",
        rf"\b[a-z]{{3,30}}?(?:{_CLEAR_ENDINGS}){after}",
        rf"\b(?:{_CLEAR_LEADING}) (?:(?:{_LINKS}) ){{0,2}}{small}{number}",
        rf"\b(?P<trailing>(?:{word}[ -]){{1,3}})(?i:{_TRAILING})\b\.?{after}",
        rf"\b(?P<reversed>(?:{word} ){{1,2}})(?:Street|Road|Avenue) {number}",
        rf"\b(?i:{_BOXES}) {number}",
        r"\b(?i:psc|unit) \d{1,5},? (?i:box) \d{1,5}(?:\s{1,3}(?i:[adf]po a[aep]) \d{5})?",
        rf"\b(?:US[A-Z]{{1,3}} {word}\s{{1,3}})?[ADF]PO A[AEP] \d{{5}}",
    )
    unit = rf"(?:(?i:{_UNITS})\.? ?#?|#)\d{{1,5}}[A-Za-z]?{end}"
    postcode = (
        r"(?:[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{4} ?[A-Z]{2}(?= [A-Z])|"
        rf"\d{{4,5}}-\d{{3,4}}|\d\d-\d{{3}}|\d{{5,6}}|(?:\d{{3}} \d\d|\d{{4}})(?= {CAPITAL})){end}"
    )
    # A word of a town's name, or the code of a state or a province.
    place = rf"(?:\(?{word}\)?|{_LINKS}|[a-z]{{2,3}}|\d\d|[a-z]{{4,20}}(?=,? [a-z]{{2}} \d))"
    gap = r"[\s,>]{1,8}+"
    return _Patterns(
        street=re.compile("|".join(streets)),
        cue=re.compile(rf"\b(?:{_CUES})[\s\"]{{1,8}}$", re.I),
        unmarked=re.compile(
            rf"(?:{before} )?\b(?P<name>{name})(?<= ){number}|{before} (?P<named>{name})(?<![ .])"
        ),
        number_after=re.compile(
            rf"(?<=[^\W\d])(?: (?i:{_TRAILING})\.?)? {number}(?=[,.\n]|$| [A-Z])"
        ),
        unit=re.compile(rf"\.?(?: {word}){{0,2}}{gap}{unit}"),
        postcode=re.compile(rf"\.?{gap}(?:{place}{gap}){{0,6}}({postcode})"),
    )


_NUMBER = re.compile(r"[0-9](?<![\w$€£#:-].)[0-9]{0,4}+(?![0-9%]|[.,:][0-9])")
_NUMBER_BEFORE = re.compile(r"(?<![\w$€£#.:-])\d{1,6} $")
_UNIT_BEFORE = re.compile(rf"\b(?:{_UNITS})\.? ?\d{{1,5}}[a-z]?,? $", re.I)
_WORD = re.compile(r"[^\W\d_]+")
_WORD_START = re.compile(rf"\b(?=\w|{CAPITAL})")
_MARKED_ENDINGS = tuple(ENDINGS.split("|"))
_CUE_WORDS = word_set(
    "address adresse anschrift direccion indirizzo morada endereco adres adress live lives living "
    "reside resides located moved ship shipped send sent deliver delivered wohne habite vivo "
    "abito moro woon bor mieszkam"
)
_POSTCODE_AND_TOWN = re.compile(rf",(?<=\d,)\s?\d{{4,5}} {CAPITAL}")
_PLACE = re.compile(r"[^\W\d_]++(?:[ '’-](?![A-Z]{2}\b|[a-z]{2} $)[^\W\d_]++)*+")
_REACH = 70


def find_streets(text: str) -> Iterator[TextSpan]:
    """Find the street addresses in `text`, which has been made plain."""
    if not _may_hold_a_street(text):
        return
    text, done = unaccented(text), 0
    for number in _NUMBER.finditer(text):
        if number.start() < done:
            continue
        near, far = max(number.start() - _REACH, done), number.end() + _REACH
        if _may_hold_a_street(text[near:far]) and (street := _street_at(text, number, near, far)):
            for span in _whole_address(text, *street):
                done = span.end
                yield span


def _may_hold_a_street(text: str) -> bool:
    return any(map(_is_a_sign, zeroed(text).split())) or bool(_POSTCODE_AND_TOWN.search(text))


@lru_cache(maxsize=32768)
def _is_a_sign(token: str) -> bool:
    return any(
        word in _STREET_WORDS or word in _CUE_WORDS or word.endswith(_MARKED_ENDINGS)
        for word in _WORD.findall(unaccented(token).lower())
    )


def _street_at(text: str, number: re.Match[str], near: int, far: int) -> tuple[int, int] | None:
    """Return the start and end of the street to which this house number belongs."""
    patterns = _patterns()
    starts = [word.start() for word in _WORD_START.finditer(text, near, number.start() + 1)]
    for pattern in (patterns.street, patterns.unmarked):
        for match in filter(None, (pattern.match(text, start, far) for start in starts)):
            if match.end() < number.end() or not _is_a_streets_name(match):
                continue
            if pattern is patterns.street or _is_in_address_context(text, *match.span()):
                return match.span()
    return None


def _is_a_streets_name(match: re.Match[str]) -> bool:
    name = _WORD.findall(match[match.lastgroup or 0].lower())
    if not match.lastgroup:
        return name[0] not in _STOPS and _NOT_STREETS.isdisjoint(name)
    is_a_date = match.lastgroup in ("name", "named") and not CALENDAR.isdisjoint(name)
    return _STOPS.isdisjoint(word for word in name if len(word) > 1) and not is_a_date


def _is_in_address_context(text: str, start: int, end: int) -> bool:
    """Whether a name and a number, with no word such as `Road`, stand where an address does."""
    patterns = _patterns()
    return bool(
        patterns.cue.search(text, max(start - 40, 0), start)
        or patterns.unit.match(text, end)
        or (_POSTCODE_AND_TOWN.match(text, end) and patterns.postcode.match(text, end))
    )


def _whole_address(text: str, start: int, end: int) -> Iterator[TextSpan]:
    """Yield the street with its flat, and then its town and its postcode."""
    patterns = _patterns()
    # A building and a door may each have a number, on either side of the street's name.
    if match := patterns.number_after.match(text, end):
        end = match.end()
    for earlier in (_NUMBER_BEFORE, _UNIT_BEFORE):
        if match := earlier.search(text, max(start - 24, 0), start):
            start = match.start()
    for _ in range(3):
        if match := patterns.unit.match(text, end):
            end = match.end()
    yield TextSpan(start, end, "address")
    match = patterns.postcode.match(text, end)
    if match and _STOPS.isdisjoint(w.lower() for w in _WORD.findall(match[0]) if not w.isupper()):
        # One by one, so that each is known where a tool's argument has it alone.
        for place in _PLACE.finditer(text, end, match.start(1)):
            is_a_state = len(place[0]) < 4 and not place[0].istitle()
            if not is_a_state and caseless(place[0]) not in places():
                yield TextSpan(*place.span(), "address")
        yield TextSpan(*match.span(1), "address")
