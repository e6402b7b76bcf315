import csv
import json

import pytest

from casewright import CasewrightError
from casewright.core import MaskingRules
from casewright.privacy import PIIMasker

mask = PIIMasker().mask_value
# In pieces, so that no secret scanner takes this file for a leak.
AWS_KEY = "AKIA" + "IOSFODNN7EXAMPLE"
GITHUB_TOKEN = "ghp" + "_" + "a1B2c3D4e5" * 3


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("ana@shop.test bo@shop.test", "[EMAIL] [EMAIL]"),
        ("write to <o'neil+x@mail.shop.co.uk>.", "write to <[EMAIL]>."),
        ("'josé@correo.es'", "'[EMAIL]'"),
        ("请联系ana@shop.test谢谢", "请联系[EMAIL]谢谢"),
        ("/find?who=ana%40shop.test&x=1", "/find?who=[EMAIL]&x=1"),
        (r'got "Hi\nana@shop.test"', r'got "Hi\n[EMAIL]"'),
        ("card 4111 1111 1111 1111 12/25", "card [CREDIT_CARD] 12/25"),
        ("4111-1111-1111-1111, 5500005555555559", "[CREDIT_CARD], [CREDIT_CARD]"),
        ("4111\xa01111\xa01111\xa01111", "[CREDIT_CARD]"),
        ("amex 3782 822463 10005.", "amex [CREDIT_CARD]."),
        ("it is 078-05-1120.", "it is [US_SSN]."),
        ("SSN 078051120", "SSN [US_SSN]"),
        ("(415) 555-2671 or 415.555.2672 x12", "[PHONE] or [PHONE]"),
        ("415-555-2671 415-555-2672", "[PHONE] [PHONE]"),
        ("1-800-555-0199!", "[PHONE]!"),
        ("+44 20 7946 0958, +4930901820, +33 1 42 68 53 00", "[PHONE], [PHONE], [PHONE]"),
        ("+1 (415) 555-2671 today", "[PHONE] today"),
        ("use 020 7946 0958", "use [PHONE]"),
        ("call me on 4155552671 about order 12345678", "call me on [PHONE] about order 12345678"),
        ("DE89 3704 0044 0532 0130 00 is mine", "[IBAN] is mine"),
        ("gb82west12345698765432", "[IBAN]"),
        ("from 8.8.4.4:53 and 203.0.113.250.", "from [IPV4]:53 and [IPV4]."),
        ("[2a00:1450:4009:81f::200e]:443 fe80::1.", "[[IPV6]]:443 [IPV6]."),
        (f"{AWS_KEY} {GITHUB_TOKEN}", "[SECRET] [SECRET]"),
        ("key sk-" + "abcdEFGH12345678", "key [SECRET]"),
        ("Authorization: Bearer abc123.def456", "Authorization: Bearer [SECRET]"),
        ("postgres://app:hunter2@db/main", "postgres://app:[SECRET]@db/main"),
        ("GET /?api_key=abcdef&page=2", "GET /?api_key=[SECRET]&page=2"),
        ("aws_secret_access_key = wJalr/K7MDENG", "aws_secret_access_key = [SECRET]"),
        ("password: swordfish\nBearer abcdefgh", "password: [SECRET]\nBearer [SECRET]"),
        ("in that case: 415-555-2671", "in that case: [PHONE]"),
        ("exp 12/26 cvv 123, CVC is 4567", "exp 12/26 cvv [SECRET], CVC is [SECRET]"),
        ("<a:surname> Li </a:surname><qty>2</qty>", "<a:surname> [NAME] </a:surname><qty>2</qty>"),
        ("first_name: Ana | Last name: O'Neil", "first_name: [NAME] | Last name: [NAME]"),
        ("- **Full Name:** Ana da Silva\n", "- **Full Name:** [NAME]\n"),
        ("my password is hunter22.", "my password is [SECRET]."),
        ("{'first_name': 'Mia', 'size': 'M'}", "{'first_name': '[NAME]', 'size': 'M'}"),
        ('{"surname": "Okafor", "notes": "cut sho', '{"surname": "[NAME]", "notes": "cut sho'),
        ("I live at 12 Elm Tree Road, upstairs", "I live at [ADDRESS], upstairs"),
        ("born on 5 April 1990, flying 2025-06-01", "born on [DATE_OF_BIRTH], flying 2025-06-01"),
    ],
)
def test_is_masked_whole_with_the_text_around_it_intact(text, masked):
    assert mask(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "order 12345678",
        "Order #112-1234567-1234567 and ORD-2024-001234",
        "call me about order 415-555-2671",
        "tracking number 9400111899223197428490",
        "2025-06-01 10:30, 01/06/2025 09:15:00, 01.06.2025 and 2025-06-01T10:30:00+02:00",
        "call me on 2025-06-01 at 10:30 or on 06/01/2025",
        "call between 09.00-17.00 or 0900-1700",
        "$1,234,567.89 or 1234567.89 or €1.234.567,89 or 1 000 000 or +1234567.50",
        "from 2019-2024, 100-2000 items, in 2019 2020 2021 2022",
        "at 1717236000000, 37.774929, -122.419416, pi 3.141592653589793",
        "550e8400-e29b-41d4-a716-446655440000 and 12345678-1234-1234-1234-123456789012",
        "std::vector, Face::add, x[1::2], 12:30:45",
        "version 1.2.3.4, v10.2.3.4, 127.0.0.1, react@18.2.0, icon@2x.png",
        "I called about my refund of 1234567, in sizes 100 200 3000",
        "the bearer instrument; forgot password: please help",
        "ISBN 978-3-16-148410-0",
        "Full name: Please send it\nFile name: Report\nSurname: Unknown\n<email></email>",
        "Bearer authentication uses a token: see the docs",
        "the task-management-and-planning-board, sk-learn-is-a-library-name",
        "max_tokens=100, token_count: 12, my password is wrong",
        "my birthday party on 2025-06-01 needs a 2 Terabyte Hard Drive",
    ],
)
def test_stays(text):
    assert mask(text) == text


@pytest.mark.parametrize(
    "key", ["accessToken", "access_token", "X-API-Key", "APIKEY", "user.password", "Set-Cookie"]
)
def test_a_sensitive_key_in_any_style(key):
    assert mask({key: "opaque"}) == {key: "[SECRET]"}


def test_keys_about_a_value_stay():
    value = {
        "token_count": 12,
        "input_tokens": 3,
        "email_subject": "Hello",
        "email_verified": True,
        "phone": None,
        "address": "",
        "credit_card_4421486": {"brand": "visa"},
    }
    assert mask(value) == value


def test_maps_and_lists_under_a_sensitive_key():
    value = {"address": {"lines": ["Am Markt 1"], "country": "DE"}, "phones": [5550100, "x1"]}
    assert mask(value) == {
        "address": {"lines": ["[ADDRESS]"], "country": "DE"},
        "phones": ["[PHONE]", "[PHONE]"],
    }


@pytest.mark.parametrize(
    ("value", "is_person"),
    [
        ({"name": "Jane Doe"}, True),
        ({"customer": {"name": "jane"}}, True),
        ({"rows": [{"name": "Jane", "email": None}]}, True),
        ({"passengers": ["Jane Doe"]}, True),
        ({"name": {"first": "Jane"}}, True),
        ({"name": "find_order"}, False),
        ({"name": "Water Bottle", "price": 3}, False),
        ({"hotel": {"name": "Grand Budapest"}}, False),
        ({"product_name": "Jane Doe"}, False),
    ],
)
def test_whose_name(value, is_person):
    assert (mask(value) != value) == is_person


def test_json_in_a_text_keeps_its_layout():
    text = 'Here:\n{ "price":1.10,\n  "user": {"address": ["Am Markt 1"], "a": "b\\u0040c.de"} } ok'
    assert mask(text) == (
        'Here:\n{ "price":1.10,\n  "user": {"address": ["[ADDRESS]"], "a": "[EMAIL]"} } ok'
    )
    twice = json.dumps({"body": json.dumps({"dob": "1990-04-05"})})
    assert json.loads(json.loads(mask(twice))["body"]) == {"dob": "[DATE_OF_BIRTH]"}


def test_keys_that_get_one_placeholder_both_keep_their_values():
    assert mask({"a@b.co": 1, "c@d.co": 2}) == {"[EMAIL]": 1, "[EMAIL]#2": 2}


def test_hash_vector():
    assert PIIMasker("hash", salt="s").mask_value("a@b.co") == "[EMAIL:67140baa]"


def test_a_suites_own_rules():
    rules = MaskingRules(
        patterns={"member_id": r"M-\d{4}"}, keys=["loyaltyCode"], allow=["help@shop.test"]
    )
    value = ["M-1234 Help@shop.test no.help@shop.test", {"loyalty_code": "zz"}]
    assert PIIMasker(rules=rules).mask_value(value) == [
        "[MEMBER_ID] Help@shop.test [EMAIL]",
        {"loyalty_code": "[SENSITIVE_FIELD]"},
    ]


def test_a_pattern_that_never_ends_is_refused(monkeypatch):
    monkeypatch.setattr("casewright.privacy.detection.patterns._SPARE_S", 0.05)
    masker = PIIMasker(rules=MaskingRules(patterns={"slow": r"(a|aa)+$"}))
    with pytest.raises(CasewrightError, match=r"masking\.patterns\.slow: this pattern is too slow"):
        masker.mask_value("a" * 80 + "!")


@pytest.mark.parametrize("piece", ["a.", "@a", "1 ", "a:", '{"', "[", "eyJ", "sk-", "born ", "+1"])
def test_long_awkward_texts_end(piece):
    assert mask(piece * 20_000 + " ana@shop.test").endswith(" [EMAIL]")


def test_public_labelled_texts(data):
    kinds = ("CREDIT_CARD", "US_SSN", "EMAIL_ADDRESS", "PHONE_NUMBER", "IBAN_CODE", "IP_ADDRESS")
    lines = (data / "pii" / "presidio_synth_v2.jsonl").read_text("utf-8").splitlines()
    gone = [
        row["text"][span["start"] : span["end"]] not in mask(row["text"])
        for row in map(json.loads, lines)
        for span in row["spans"]
        if span["type"] in kinds
    ]
    assert len(gone) == 328
    assert sum(gone) >= 0.95 * 328


@pytest.mark.parametrize(("kind", "share"), [("PERSON", 0.75), ("STREET_ADDRESS", 0.6)])
def test_public_labelled_names_and_streets(data, kind, share):
    lines = (data / "pii" / "presidio_synth_v2.jsonl").read_text("utf-8").splitlines()
    gone = [
        all(
            mask(text).count(word) < text.count(word)
            for word in text[start:end].split()
            if word[2:]
        )
        and text[start:end] not in mask(text)
        for row in map(json.loads, lines)
        for text, start, end in (
            (row["text"], s["start"], s["end"]) for s in row["spans"] if s["type"] == kind
        )
    ]
    assert sum(gone) >= share * len(gone) > 0


def test_no_banking_question_changes(data):
    with (data / "utterances" / "banking77_test.csv").open(encoding="utf-8") as file:
        questions = [row[0] for row in csv.reader(file)]
    assert len(questions) > 3000
    assert list(map(mask, questions)) == questions


def test_a_key_that_stands_beside_its_value():
    fields = [{"Name": "last_name", "Value": "Silva"}, {"key": "size", "value": "M"}]
    table = {"columns": ["dob", "qty"], "rows": [["1990-04-05", 2], "ana@shop.test"]}
    assert mask([fields, table, "Hi Silva"]) == [
        [{"Name": "last_name", "Value": "[NAME]"}, fields[1]],
        table | {"rows": [["[DATE_OF_BIRTH]", 2], "[EMAIL]"]},
        "Hi [NAME]",
    ]
