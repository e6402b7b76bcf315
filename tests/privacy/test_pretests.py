"""The quick tests that let masking skip work never hide a finding."""

import json
import random
import re
from datetime import date

import pytest

from casewright.privacy import embedded_json, origins
from casewright.privacy.detection import people, phrases, streets
from casewright.privacy.detection.dates import MONTHS, find_dates
from casewright.privacy.detection.phrases import Phrases, folded, tokens_of
from casewright.privacy.known import KnownValues

WORDS = [
    *("ana", "Ana", "ANA", "Ána", "li", "Li", "lila", "main", "Main", "St", "street", "Street"),
    *("N", "north", "way", "Straße", "strasse", "李", "ﬁn", "fin", "½", "1", "12", "123", "2", "٣"),
]
GAPS = [*[" "] * 6, "", "", "-", "_", ", ", "’", " — ", "\n", "     ", "\u0301", "\ud800"]


def text_of(chance, words, most, gaps=GAPS):
    return "".join(
        chance.choice(words) + chance.choice(gaps) for _ in range(chance.randint(1, most))
    )


def found_token_by_token(wanted, text):
    """Return the longest phrase that ends at each token, as `Phrases.find` must."""
    tokens, found = list(phrases._TOKEN.finditer(text)), []
    for last, token in enumerate(tokens):
        for first in range(last + 1):
            run = tokens[first : last + 1]
            edges = run[0].start(), token.end()
            if (
                tuple(folded(each[0]) for each in run) in wanted
                and all(b.start() - a.end() <= 4 for a, b in zip(run, run[1:]))  # noqa: B905, RUF007
                and not any(re.fullmatch("[0-9]{2}", text[at - 1 : at + 1]) for at in edges)
            ):
                found.append(edges)
                break
    return found


def test_known_values_are_found_as_if_every_token_were_read():
    chance, hits = random.Random(0), 0
    for _ in range(1500):
        wanted = {tokens_of(text_of(chance, WORDS, 2)): "name" for _ in range(4)}
        words = WORDS if chance.random() < 0.3 else [word for word in WORDS if word.isascii()]
        text = text_of(chance, words, 9)
        expected = found_token_by_token(wanted, text)
        assert [span[:2] for span in Phrases(wanted).find(text)] == expected, (wanted, text)
        hits += bool(expected)
    assert hits > 400


def test_a_birth_date_is_found_in_every_spelling_that_can_be_read():
    chance, hits = random.Random(0), 0
    layouts = [
        *("{Y}-{m}-{d}", "{Y}{m}{d}", "{d}{m}{Y}", "{m}/{d}/{y}", "{y}.{m}.{d}", "{Y}年{m}月{d}"),
        *("{B} {d}, {Y}", "{d}{B}{y}", "{d} of {B} '{y}", "{Y} - the {B} - the twenty-seventh"),
    ]
    for _ in range(400):
        born = date(chance.randrange(1935, 2020), chance.randint(1, 12), 27)
        parts = {code: born.strftime(f"%{code}") for code in "Yymd"} | {"B": MONTHS[born.month - 1]}
        known = KnownValues()
        known.learn(str(born), "date_of_birth")
        pieces = [layout.format(**parts) for layout in chance.sample(layouts, 2)]
        text = text_of(chance, [*pieces, "7", "x" * 70, "2024-05-15"], 4, [" ", ", ", "", "T"])
        every = find_dates(text, 0, len(text))
        expected = [(a, b) for a, b, readings in every if born in (r.date for r in readings)]
        assert [span[:2] for span in known.find(text)] == expected, text
        hits += bool(expected)
    assert hits > 150


def test_a_street_starts_only_where_a_word_does():
    chance, hits, patterns = random.Random(0), 0, streets._patterns()
    words = [
        *("12", "4b", "Elm", "Road", "rue", "de", "Paix", "Lindenstraße", "c/", "P.O. Box", "utca"),
        *("Οδος", "ул.", "5th", "avenue", "APO AE 09012", "Ά", "\u0387", "psc 1 box 2"),
    ]
    for _ in range(500):
        text = text_of(chance, words, 6, [" ", " ", " ", "", ", ", "-", "#"])
        starts = {word.start() for word in streets._WORD_START.finditer(text)}
        for pattern in (patterns.street, patterns.unmarked):
            matched = {at for at in range(len(text)) if pattern.match(text, at)}
            assert matched <= starts, text
            hits += bool(matched)
    assert hits > 150


def test_which_digits_a_word_has_says_nothing_of_names_or_streets():
    chance, hits = random.Random(0), 0
    words = [
        "mia",
        "li",
        "Ana",
        "Silva",
        "Mr",
        "road",
        "str",
        "7",
        "19",
        "3668",
        "é",
        "٣",
        "\ud800",
    ]
    for _ in range(1000):
        token = text_of(chance, words, 4, ["", "", "_", ".", "-"])
        for signs in (people._signs_in, streets._is_a_sign):
            assert signs(phrases.zeroed(token)) == signs(token), token
            hits += bool(signs(token))
    assert hits > 300


def test_a_business_contact_is_found_on_any_line():
    chance, hits = random.Random(0), 0
    words = ["help@shop.test", "1-800-555-0100", "(877) 555 0100", "0800 123456", "a", "12"]
    for _ in range(300):
        texts = [text_of(chance, words, 2, ["", " ", "\n"]) for _ in range(3)]
        expected = origins._OWN_CONTACT.findall("\n".join(texts))
        assert origins.own_contacts(texts) == expected
        hits += bool(expected)
    assert hits > 150


@pytest.mark.parametrize(
    "layout", [{}, {"separators": (",", ":")}, {"indent": 1}, {"ensure_ascii": False}]
)
def test_json_in_a_text_keeps_its_layout(layout):
    old, new = ({"to": [name, 1.0], "é": "ü"} for name in ("Ána", "Ína"))
    text = json.dumps(old, **layout)
    assert embedded_json.find_json(text) == [(0, len(text), old)]
    assert embedded_json.find_json(text + text) == [
        (0, len(text), old),
        (len(text), 2 * len(text), old),
    ]
    assert embedded_json.patch(text, old, new) == json.dumps(new, **layout)
