"""People's names in free text and in ids, found by lists of names and by the words beside them.

A run of words with capitals is a name if its words are listed as names, or if a cue such as
`Mrs` stands before it. The less a word looks like a name, the stronger the cue that it needs.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import dropwhile, takewhile
from typing import NamedTuple

from casewright.privacy.detection import lexicon
from casewright.privacy.detection.inverted_names import find_inverted_names
from casewright.privacy.detection.name_cues import (
    NAMING,
    TITLES,
    Cue,
    cue_for,
    follows_an_introduction,
)
from casewright.privacy.detection.name_words import Word, look_up
from casewright.privacy.detection.names_in_ids import find_names_in_ids
from casewright.privacy.detection.phrases import CAPITAL, unaccented, zeroed
from casewright.privacy.detection.words import (
    BRANDS,
    BRANDS_OF_TWO_WORDS,
    CALENDAR,
    FUNCTION_WORDS,
    PARTICLES,
    THING_AFTER,
    THING_BEFORE,
    word_set,
)
from casewright.privacy.findings import LIKELY_NAME, TextSpan

_LETTERS = r"(?:[^\W\d_]|[\u0300-\u036f])"
_WORD = rf"{CAPITAL}{_LETTERS}{{0,30}}+(?:(?:-|['’](?={CAPITAL})){_LETTERS}{{2,30}}+){{0,2}}+"
_INITIAL_OR_WORD = re.compile(rf"{CAPITAL}\.(?= ?{CAPITAL})|{_WORD}")
_PARTICLE = "|".join(sorted(PARTICLES))
_RUN = re.compile(
    rf"{CAPITAL}(?<![\w@/#].)(?:\.(?= ?{CAPITAL})|{_WORD.removeprefix(CAPITAL)})"
    rf"(?:(?:(?<=\.)| (?:(?:{_PARTICLE}) ){{0,2}}(?:d['’]|[ae]l-)?)"
    rf"(?:{_INITIAL_OR_WORD.pattern})){{0,7}}(?![\w@])"
)
_ANY_WORD = re.compile(rf"{_LETTERS}{{1,30}}+(?:-{_LETTERS}{{2,30}}+)?")
_SAID_IN_LOWER_CASE = re.compile(
    rf"\b(?:(?P<naming>{NAMING}|mrs?\.?)|i am|i'?m|this is|hi|hello|dear|thanks),? (?=[^\W\d_])"
)
_MODEL_NUMBER = re.compile(r" \d{1,4}\b(?![-/.:]\d)")
_DATE = re.compile(r"(?:April|May|June|August) \d")
_INITIAL = re.compile(r"(?:[a-z]\.|[b-hj-z]) (?=[^\W\d_]{2})")
_JOINED = re.compile(r",? (?:and|or|und|et|y|e|en) |, ")
#: One word of each phrase that `_SAID_IN_LOWER_CASE` looks for.
_NAMING_WORDS = word_set(
    "name name's surname heiße heisse m'appelle nom "
    "prenom llamo nombre apellido chiamo nome chamo chamo-me heet naam nazywam imie heter hedder "
    "vorname nachname familienname apellidos cognome voornaam achternaam nazwisko "
    "navn namn nimeni jmenuji numesc зовут"
)
_INTRODUCING_WORDS = word_set("am im i'm this hi hello dear thanks")
_NEVER_FIRST = (CALENDAR | BRANDS) - {"april", "june", "jan"}
_SENTENCE_END = re.compile(r"(?:^|[.!?\n])[\W\d]{0,6}$")
_LANGUAGES = {
    word: tuple(code for code, words in FUNCTION_WORDS.items() if word in words)
    for word in frozenset().union(*FUNCTION_WORDS.values())
}
_MOST_WORDS = 4
_PUNCTUATION = ".,:;!?*()\"'"
_LONGEST_TOKEN = 80
_TOKEN = re.compile(r"[\w'’.-]{1,80}")


class _Signs(NamedTuple):
    """What one token between spaces gives reason to look for. Most give none."""

    #: A capital on a word that may be a name with no cue, or only with one.
    capital: bool
    doubtful_capital: bool
    id: bool
    #: A title, or a word of a phrase like `my name is`.
    naming: bool
    #: A word of a greeting, or of a phrase like `this is`.
    introducing: bool
    lower_case_given_name: str
    #: The languages of which it is a function word.
    languages: tuple[str, ...]


@lru_cache(maxsize=65536)
def _signs_in(token: str) -> _Signs | None:
    word = unaccented(token).lower().replace("’", "'").strip(_PUNCTUATION)
    capitals = [look_up(found) for found in _INITIAL_OR_WORD.findall(token)]
    capitals = [each for each in capitals if not each.stops and not each.is_initial]
    is_given = token.islower() and word.isalpha() and word not in PARTICLES
    is_given = is_given and look_up(word).well_known and not look_up(word).ordinary
    signs = _Signs(
        capital=any(not each.ordinary or each.given for each in capitals),
        doubtful_capital=any(each.family for each in capitals),
        id=any(find_names_in_ids(token)),
        naming=word in _NAMING_WORDS or word in TITLES,
        introducing=word in _INTRODUCING_WORDS,
        lower_case_given_name=word if is_given else "",
        languages=_LANGUAGES.get(word, ()),
    )
    return signs if any(signs[:-1]) or signs.languages not in ((), ("en",)) else None


def _language_of(text: str, signs: set[_Signs]) -> str:
    if all("en" in each.languages or not each.languages for each in signs):
        return "en"
    words = set(unaccented(text).lower().replace(",", " ").split())
    return max(FUNCTION_WORDS, key=lambda language: len(FUNCTION_WORDS[language] & words))


def find_people(text: str) -> list[TextSpan]:
    """Find the likely names in `text`, which has been made plain."""
    tokens = zeroed(text).split()
    # A long token is data, and would only fill the cache.
    if len(text) > _LONGEST_TOKEN and max(map(len, tokens), default=0) > _LONGEST_TOKEN:
        tokens = _TOKEN.findall(text)
    if not (signs := set(filter(None, map(_signs_in, tokens)))):
        return []
    has_capital, has_doubtful, has_id, is_named, is_introduced, *_ = map(
        any, zip(*signs, strict=True)
    )
    spans = list(find_names_in_ids(text)) if has_id else []
    language = _language_of(text, signs)
    if has_capital or (has_doubtful and is_named):
        spans += _find_capitalised(text, language, is_named)
        spans += find_inverted_names(text)
    if (is_introduced or language != "en") and (has_capital or has_doubtful):
        starts = {span.start: span.end for span in spans}
        fuller = _find_with_ordinary_words(text, language)
        spans += (name for name in fuller if starts.get(name.start, 0) < name.end)
    if is_named or is_introduced:
        spans += _find_introduced(text, language)
    for given in sorted(filter(None, (each.lower_case_given_name for each in signs))):
        for match in re.finditer(rf"{given}(?<![\w@.-]{given}) ", unaccented(text)):
            spans += _lower_case_name(text, match.start(), language, is_named=False, fewest=2)
    return spans


def find_full_names(label: str) -> list[TextSpan]:
    """Find names of two or more words in a key, a tag or an id, where one word is too little."""
    spans = list(find_names_in_ids(label))
    if " " in label:
        spans += (span for span in find_people(label) if " " in label[span.start : span.end])
    return [span._replace(kind="name") for span in spans]


def _find_capitalised(text: str, language: str, is_named: bool) -> Iterator[TextSpan]:
    last = None
    for run in _RUN.finditer(text):
        if _could_hold_a_name(run[0], language, is_named) and not _DATE.match(text, run.start()):
            is_in_list = bool(last and _JOINED.fullmatch(text, last.end, run.start()))
            for last in _names_in_run(text, run, language, is_in_list):
                yield last


def _is_a_lead_in(found: re.Match[str]) -> bool:
    return (word := look_up(found[0])).stops or word.text in _INTRODUCING_WORDS


def _find_with_ordinary_words(text: str, language: str) -> Iterator[TextSpan]:
    """Find full names that only an introduction tells from other words, as in `I'm Mei Brown`."""
    for run in _RUN.finditer(text):
        if " " not in run[0] or run[0].isupper():
            continue
        found = list(dropwhile(_is_a_lead_in, _INITIAL_OR_WORD.finditer(text, *run.span())))
        each = (look_up(match[0], language) for match in found)
        words = list(takewhile(lambda word: not (word.stops or word.is_initial), each))
        if not 1 < len(words) < _MOST_WORDS or _is_a_thing(text, 0, words, 0, len(words)):
            continue
        # `Mei` is a month in Dutch.
        others = (word.text for word in words if not (word.family and word.text in CALENDAR))
        if any(other in THING_AFTER or other in _NEVER_FIRST for other in others):
            continue
        start, end = found[0].start(), found[len(words) - 1].end()
        if all(word.listed or not word.ordinary for word in words):
            is_name = words[0].listed and cue_for(text, start, end) >= Cue.INTRODUCTION
        else:  # One is on no list of names, so the other must be nothing but a name.
            first, last = words[0], words[-1]
            is_sure = (first.given and not first.ordinary) or (last.family and not last.ordinary)
            is_name = len(words) == 2 and is_sure and follows_an_introduction(text, start)
        if is_name:
            yield TextSpan(start, end, LIKELY_NAME)


@lru_cache(maxsize=32768)
def _could_hold_a_name(run: str, language: str, is_named: bool) -> bool:
    """Whether any cue that the text may have could make a name of these words."""
    words = [look_up(word, language) for word in _INITIAL_OR_WORD.findall(run)]
    if len(words) == 1 and not is_named:
        is_possible = _is_a_name_alone(words[0], Cue.ADDRESS, language)
        return is_possible and not run.isupper()
    if not is_named and " ".join(word.text for word in words) in lexicon.places():
        return False
    return any(
        not word.stops and (word.given or not word.ordinary or (word.family and is_named))
        for word in words
    )


def _names_in_run(
    text: str, run: re.Match[str], language: str, is_in_list: bool
) -> Iterator[TextSpan]:
    found = list(_INITIAL_OR_WORD.finditer(text, *run.span()))
    words = [look_up(match[0], language) for match in found]
    first = 0
    while first < len(words):
        length = _name_length(words[first:])
        if length:
            start, end = found[first].start(), found[first + length - 1].end()
            cue = cue_for(text, start, end)
            # After `Mrs Anna`, any word with a capital is her family name.
            if cue is Cue.CERTAIN and length == 1 and _ends_a_name(words[first : first + 2]):
                length, end = 2, found[first + 1].end()
            if cue in (Cue.NONE, Cue.DOUBT) and is_in_list:
                cue = Cue.WEAK
            is_thing = cue < Cue.ADDRESS and _is_a_thing(text, end, words, first, length)
            # Capitals throughout are as often a code: Mia flies to MIA.
            is_code = text[start:end].isupper() and cue < Cue.CERTAIN
            is_code = is_code and not (
                length > 1 and all(w.listed for w in words[first : first + 2])
            )
            # `Will Acme pay?`
            is_a_verb = cue < Cue.WEAK and _is_a_first_word(
                text, start, words[first : first + length]
            )
            if is_thing:
                first += length
                continue
            if not (is_code or is_a_verb) and _is_a_name(
                words[first : first + length], cue, language
            ):
                yield TextSpan(start, end, LIKELY_NAME)
                first += length
                continue
        first += 1


def _ends_a_name(words: list[Word]) -> bool:
    return len(words) == 2 and words[0].given and not (words[1].stops or words[1].is_initial)


def _is_a_first_word(text: str, start: int, words: list[Word]) -> bool:
    """Whether an ordinary word owes its capital to starting a sentence, and has no family name."""
    if not words[0].ordinary or words[0].is_initial or words[-1].family:
        return False
    return _SENTENCE_END.search(text, max(start - 7, 0), start) is not None


def _name_length(words: list[Word]) -> int:
    """Count the leading `words` that could be one name."""
    length = 0
    for at, word in enumerate(words[:_MOST_WORDS]):
        is_particle = word.text in PARTICLES or word.is_initial
        if word.stops and not (at and is_particle):
            break
        if at and not is_particle:
            if word.text in THING_AFTER or (word.text in CALENDAR and not word.family):
                break
            if word.ordinary and not (word.family or words[at - 1].is_initial):
                break
        if not is_particle or not (at or word.is_initial):
            length = at + 1
    return length


def _is_a_thing(text: str, end: int, run: list[Word], first: int, length: int) -> bool:
    """Whether these words name a place, a company or a product."""
    words = [word.text for word in run[first : first + length]]
    if words[0] in THING_BEFORE or (first and run[first - 1].text in THING_BEFORE):
        return True
    if first + length < len(run) and run[first + length].text in THING_AFTER:
        return True
    if length > 1 and not run[first].well_known and words[-1] in lexicon.places():
        return not (run[first].given and run[first + length - 1].family)
    if length == 1:
        if first and not run[first - 1].given and run[first - 1].text in lexicon.places():
            return True
        return bool(_MODEL_NUMBER.match(text, end))
    return " ".join(words[:2]) in BRANDS_OF_TWO_WORDS or " ".join(words) in lexicon.places()


def _is_a_name(words: list[Word], cue: Cue, language: str) -> bool:
    first, last = words[0], words[-1]
    if cue is Cue.CERTAIN:
        return first.listed or not first.ordinary or first.is_initial
    if len(words) == 1:
        return _is_a_name_alone(first, cue, language)
    unusual = [word for word in words if not word.ordinary]
    if any(word.is_initial for word in words):
        return bool(unusual) and (first.given or last.family or cue > Cue.NONE or len(unusual) > 1)
    if first.given and not first.ordinary:
        return last.listed or cue is not Cue.AGAINST
    if first.given:
        is_likely = first.well_known and first.text not in _NEVER_FIRST
        return (
            cue >= Cue.INTRODUCTION
            or (last.family and cue is not Cue.AGAINST and (is_likely or not last.ordinary))
            or (is_likely and not last.ordinary and cue is not Cue.AGAINST)
        )
    if first.ordinary or cue is Cue.AGAINST:
        return False
    if cue >= Cue.INTRODUCTION:
        return True
    if first.text in lexicon.places():
        return False
    # German gives every noun a capital, so an unlisted word says little there.
    return last.listed and not last.ordinary and (first.family or language != "de")


def _is_a_name_alone(word: Word, cue: Cue, language: str) -> bool:
    if word.ordinary:
        is_other = word.text in BRANDS or word.text in CALENDAR
        least = Cue.ADDRESS if is_other else Cue.INTRODUCTION
        return word.well_known and cue >= least
    if cue is Cue.AGAINST or not (word.listed or cue is Cue.ADDRESS):
        return False
    if word.text in lexicon.places():
        return word.given and cue >= Cue.INTRODUCTION
    if not word.listed:
        return len(word.text) > 2
    if cue > Cue.NONE:
        return len(word.text) > 2
    return word.well_known or (cue is Cue.NONE and len(word.text) > 4 and language != "de")


def _find_introduced(text: str, language: str) -> Iterator[TextSpan]:
    """Find names that are introduced in lower case, as in `my name is ana`."""
    for said in _SAID_IN_LOWER_CASE.finditer(unaccented(text).lower().replace("’", "'")):
        if text[said.end()].islower():
            yield from _lower_case_name(text, said.end(), language, bool(said["naming"]), fewest=1)


def _lower_case_name(
    text: str, start: int, language: str, is_named: bool, fewest: int
) -> Iterator[TextSpan]:
    ends: list[int] = []
    at = start
    while len(ends) < 3 and (match := _ANY_WORD.match(text, at)):
        word = look_up(match[0], language)
        if ends and word.is_initial and (initial := _INITIAL.match(text, at)):
            at = initial.end()
            continue
        if ends:
            fits = word.family or (not word.ordinary and (is_named or word.given))
            fits = fits and not (word.ordinary and fewest > 1)
        else:
            # `my name is wrong`, `my name is misspelt`
            follows = _ANY_WORD.match(text, match.end() + 1)
            following = look_up(follows[0], language) if follows else Word("")
            has_a_surname = following.listed and not following.ordinary
            if word.ordinary:
                fits = is_named and word.well_known
            elif is_named:
                fits = word.listed or has_a_surname
            else:
                fits = word.well_known or (word.given and has_a_surname)
        if word.stops or not fits or re.match(r"[\w@]", text[match.end() : match.end() + 1]):
            break
        ends.append(match.end())
        at = match.end() + 1
        if text[match.end() : at] != " ":
            break
    if len(ends) >= fewest and text[start : ends[-1]] not in BRANDS_OF_TWO_WORDS:
        yield TextSpan(start, ends[-1], LIKELY_NAME)
