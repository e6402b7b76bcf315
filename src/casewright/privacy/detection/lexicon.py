"""Lists of given names, family names, places and ordinary words, read from Faker on first use.

Every word is in lower case and without accents, as `phrases.caseless` gives it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from casewright.privacy.detection.phrases import caseless
from casewright.privacy.detection.words import BRANDS, CALENDAR, FUNCTION_WORDS, ORDINARY, PLACES

#: Faker's locales whose script has capitals, by language. Of the first group, one list is enough
#: to make a given name well known.
_MAIN_LOCALES = (
    "en_US en_GB, de_DE de_AT, fr_FR fr_CA fr_CH, es_ES es_MX es_AR, it_IT, pt_PT pt_BR, pl_PL, "
    "cs_CZ, hu_HU, fi_FI, no_NO, da_DK, hr_HR, sl_SI, et_EE, lt_LT, lv_LV, ru_RU, uk_UA, el_GR"
)
_OTHER_LOCALES = (
    "en en_IE en_NZ, en_IN, en_KE, en_NG yo_NG ig_NG, en_PK, de_CH de_LU, fr_BE nl_BE, fr_DZ, "
    "nl_NL, es_CO es_CL es_CA, sv_SE, is_IS, sk_SK, ro_RO, bg_BG, tr_TR, az_AZ, id_ID, sw, uz_UZ, "
    "ja_JP, zh_CN, zh_TW"
)
_LOCALES = f"{_MAIN_LOCALES} {_OTHER_LOCALES}".replace(",", "").split()
_ROLES = ("last_names", "first_names_female", "first_names_male")
_PLACE_LOCALES = "en_US en_GB en_IN en_CA de_DE de_AT de_CH fr_FR es_ES pt_PT pl_PL sv_SE fi_FI"
_PLACE_LISTS = ("countries", "states", "provinces", "counties", "regions", "cities")
_WORD_LOCALES = {
    "de": "de_DE",
    "fr": "fr_FR",
    "es": "es_ES",
    "it": "it_IT",
    "nl": "nl_NL",
    "da": "da_DK",
    "pl": "pl_PL",
    "ru": "ru_RU",
}


class NameLists(NamedTuple):
    given: frozenset[str]
    #: The given names that are common enough to be taken for one when they stand alone.
    well_known: frozenset[str]
    family: frozenset[str]


def _provider(topic: str, locale: str = "") -> Any:
    try:
        return import_module(f"faker.providers.{topic}.{locale}".rstrip(".")).Provider
    except ModuleNotFoundError as error:
        # An older Faker has fewer locales.
        if not locale or error.name != f"faker.providers.{topic}.{locale}":
            raise
        return None


def _folded(entries: Iterable[Any]) -> set[str]:
    text = "\n".join(entry for entry in entries if isinstance(entry, str))
    return set(caseless(text).split("\n"))


def _names_in(locales: str, *labels: str) -> Iterator[str]:
    for locale in locales.split():
        for label, entries in getattr(_provider("person", locale), "__dict__", {}).items():
            if any(part in label for part in labels) and isinstance(entries, (tuple, list, dict)):
                yield from entries


@cache
def names() -> NameLists:
    main, others = (
        [_folded(_names_in(group, "first_name", "first_romanized")) for group in groups.split(",")]
        for groups in (_MAIN_LOCALES, _OTHER_LOCALES)
    )
    lists = Counter(name for group in (*main, *main, *others) for name in group)
    return NameLists(
        given=frozenset(name for name in lists if len(name) > 1),
        well_known=frozenset(name for name, n in lists.items() if n > 1 and len(name) > 2),
        family=frozenset(_folded(_names_in(" ".join(_LOCALES), "last_name", "last_romanized"))),
    )


@cache
def places() -> frozenset[str]:
    """Return countries, regions and larger towns. Names of several words have single spaces."""
    found = [place[2] for place in _provider("geo").land_coords]
    for country in _provider("date_time").countries:
        found += country.name, country.capital
        found += (zone.rpartition("/")[2].replace("_", " ") for zone in country.timezones)
    for locale in _PLACE_LOCALES.split():
        for label in _PLACE_LISTS:
            found += getattr(_provider("address", locale), label, ())
    return frozenset(_folded(found)) | PLACES


@cache
def ordinary(language: str = "en") -> frozenset[str]:
    """Return the everyday words of English, and of `language` too."""
    if language == "en":
        english = _provider("lorem", "en_US")
        parts = getattr(english, "parts_of_speech", {}).values()
        words = _folded([*english.word_list, *(word for part in parts for word in part)])
        return frozenset(words) | ORDINARY | CALENDAR | BRANDS | FUNCTION_WORDS["en"]
    own = _provider("lorem", _WORD_LOCALES[language]) if language in _WORD_LOCALES else None
    listed = getattr(own, "word_list", ())
    # Only German writes its nouns with a capital. Elsewhere, a capital marks a name in the list.
    own_words = [word for word in listed if language == "de" or word.islower()]
    return ordinary() | _folded(own_words) | FUNCTION_WORDS[language]


@cache
def _stand_ins(label: str) -> tuple[str, ...]:
    # Not the commonest names, which a real customer is the most likely to share.
    weights = getattr(_provider("person", "en_US"), label)
    rarer = sorted(weights, key=lambda name: (-weights[name], name))[len(weights) // 5 :]
    taken = ordinary() | places()
    return tuple(sorted(n.lower() for n in rarer if len(n) > 4 and n.lower() not in taken))


@cache
def _lists_with(label: str) -> Counter[str]:
    """Count, for each name, the locales that list it under `label`."""
    return Counter(name for locale in _LOCALES for name in _folded(_names_in(locale, label)))


def stand_ins_for(word: str) -> tuple[str, ...]:
    """Return names that can replace `word`: family names, or given names of its gender."""
    votes = {label: _lists_with(label)[word] for label in _ROLES}
    # Lists of given names overlap far more than lists of family names do.
    votes["last_names"] *= 2
    return _stand_ins(max(votes, key=votes.__getitem__))


@cache
def all_stand_ins() -> frozenset[str]:
    return frozenset(name for label in _ROLES for name in _stand_ins(label))
