import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import iban, luhn

from casewright import Case, CasewrightError, Suite
from casewright.checks import CheckRegistry
from casewright.core import Call, CheckResult, Snapshot, Trace, TraceTurn, Trial
from casewright.privacy import PIIMasker, mask_suite, scan_suite
from casewright.privacy.detection import name_model
from casewright.privacy.mask_key import project_key

masker = PIIMasker(salt="s")
lookalike = PIIMasker("lookalike", salt="s").mask_value
CUSTOMER = {
    "first_name": "Mia",
    "last_name": "Brown",
    "dob": "1990-04-05",
    "phone": "+1 415 867 5309",
    "address": {"street": "975 Sunset Drive", "zip": 78750},
}


def recorded(input, *calls, **fields):
    return Case(id="a", input=input, snapshot=Snapshot(calls=list(calls)), **fields)


def beside_the_customer(text):
    return masker.mask_value([text, CUSTOMER])[0]


@pytest.mark.parametrize(
    "spelling",
    [
        *("April 5, 1990", "5th of april 1990", "05-Apr-90", "4/5/90", "05.04.1990", "19900405"),
        *("Apr. 5th '90", "the fifth of April, 1990", "1990/4/5", "1990年4月5日", "05APR1990"),
    ],
)
def test_a_known_birth_date_in_any_spelling(spelling):
    assert not re.search("[0-9]|(?i:apr)", beside_the_customer(f"it is {spelling}!"))
    assert spelling not in lookalike([spelling, CUSTOMER])[0]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("i'm mia brown", "i'm [NAME] [NAME]"),
        ("Ms BROWN's brown bag", "Ms [NAME]'s brown bag"),
        ("mia_brown_3668 flies to MIA, Miami", "[NAME]_[NAME]_3668 flies to MIA, Miami"),
        ("975 sunset dr., 78750", "[ADDRESS]., [ADDRESS]"),
        ("4158675309", "[PHONE]"),
        ("$787.50 for 1787501 on 2025-04-05", "$787.50 for 1787501 on 2025-04-05"),
    ],
)
def test_a_known_value_is_masked_elsewhere(text, masked):
    assert beside_the_customer(text) == masked


def test_the_question_is_still_the_key_of_the_recording():
    case = recorded(
        "I am Ana@Shop.test, born April 5, 1990, on (415) 867-5309",
        {"tool": "find", "args": {"q": "ana@shop.test", "n": 4158675309}, "result": CUSTOMER},
        {"tool": "all", "result": json.dumps({"ana@shop.test": 1})},
        {"tool": "pay", "error": {"type": "KeyError", "args": ["no card for Mia"]}},
        expect={"tool_args": {"find": {"q": "ana@shop.test"}}},
    )
    masked, findings = masker.mask_case(case)
    find, everyone, pay = masked.snapshot.load().calls
    email, number = find.args["q"], find.args["n"]
    assert re.fullmatch(r"user-[0-9a-f]{8}@example\.com", email)
    assert number // 100 == 41555501
    month, day = map(int, find.result["dob"].split("-")[1:])
    assert re.fullmatch(
        rf"I am {email}, born [A-Z][a-z]+ {day}th, 1990, on \(415\) 555-01{number % 100:02}",
        masked.input.replace(f" {day},", f" {day}th,"),
    )
    assert (month, day) != (4, 5)
    assert masked.expect == {"tool_args": {"find": {"q": email}}}
    assert json.loads(everyone.result) == {email: 1}
    assert pay.error.args == [f"no card for {find.result['first_name']}"]
    assert type(find.result["address"]["zip"]) is int
    assert "snapshot.calls[1].result.[EMAIL]" in [finding.field for finding in findings]
    assert not re.search("(?i)ana@|mia|867", repr(findings))


def test_lookalikes_are_valid():
    card, account = lookalike(["4111 1111 1111 1111", "DE89370400440532013000"])
    assert re.fullmatch(r"41\d\d( \d{4}){3}", card)
    assert card != "4111 1111 1111 1111"
    assert luhn.is_valid(card.replace(" ", ""))
    assert account != "DE89370400440532013000"
    assert iban.is_valid(account, check_country=False)


def test_values_stay_distinct_past_the_reserved_range():
    real = [f"415-555-{n:04}" for n in range(100, 400)]
    fake = lookalike(real)
    assert len(set(fake)) == len(real)
    assert not set(fake) & set(real)


def test_only_listed_lookalikes_are_accepted():
    masked, _ = masker.mask_case(recorded("ana@shop.test"))
    assert masked.lookalikes == [masked.input]
    assert masker.scan_case(masked) == []
    assert masker.scan_case(masked.replace(lookalikes=[]))
    assert masker.scan_case(masked.replace(input="user-00000000@example.com"))


def test_lineage_and_planted_values_stay():
    source = {"kind": "imported", "file": "ana@shop.test.csv"}
    case = Case(id="ana@shop.test", title="ana@shop.test", input="x", source=source)
    assert masker.mask_case(case)[0] == case.replace(title="[EMAIL]")
    planted = case.replace(allow_pii=True)
    assert masker.mask_case(planted) == (planted, [])


def test_checks_stay_valid():
    schema = {"properties": {"email": {"type": "string", "const": "x"}}, "required": ["email"]}
    expect = {
        "matches": r"^(\bana@shop\.test) \d{3}-\d{4}$",
        "json_schema": schema,
        "tools": ["email"],
        "tool_args": {"value": {"send_email": {"subject": "Hi"}}, "every": True},
        "contains": [{"value": ["ana@shop.test"], "mode": "any"}],
    }
    given = ["ana@shop.test", {"email": "x"}]
    masked = PIIMasker("redact").mask_case(Case(id="a", input=given, expect=expect))[0].expect
    CheckRegistry().bind(masked)
    assert re.search(masked["matches"], "[EMAIL] 123-4567")
    assert masked["json_schema"] == json.loads(json.dumps(schema).replace('"x"', '"[EMAIL]"'))
    assert masked["contains"] == [{"value": ["[EMAIL]"], "mode": "any"}]
    assert (masked["tools"], masked["tool_args"]) == (expect["tools"], expect["tool_args"])


def test_only_a_case_whose_result_could_change_needs_review():
    cases = [
        Case(id="input", input="ana@shop.test"),
        Case(id="title", input="x", title="ana@shop.test"),
        Case(id="rejected", input="ana@shop.test", review={"status": "rejected"}),
    ]
    suite, _ = mask_suite(Suite(name="s", cases=cases, metadata={"owner": "bo@shop.test"}))
    assert [case.review_status for case in suite.cases] == ["needs_review", "accepted", "rejected"]
    assert suite.metadata == {"owner": "[EMAIL]"}
    assert scan_suite(suite) == []


def test_a_trial_is_masked_with_one_mapping():
    call = Call(name="find", args={"q": "kept@example.com"}, result=CUSTOMER)
    trial = Trial(
        case="a",
        case_hash="0",
        status="failed",
        output="Hi\nMia",
        checks=[CheckResult(name="equals", status="failed", reason='got "Hi\\nMia"')],
        log="KeyError: 975 Sunset Drive",
        trace=Trace(turns=[TraceTurn(output="Hi\nMia", tool_calls=[call])]),
    )
    masked = masker.mask_trial(trial, keep=["kept@example.com"])
    assert masked.masked
    assert not re.search("Mia|Sunset|1990", masked.model_dump_json())
    assert masked.trace.seen_calls[0].args == call.args
    clean = Trial(case="a", case_hash="0", status="passed", output="Hi")
    assert masker.mask_trial(clean) is clean


PIECES = [
    *("ana@shop.test", "4111 1111 1111 1111", "415-867-5309", "+44 20 7946 0958", "078-05-1120"),
    *("8.8.4.4", "fe80::1", "DE89370400440532013000", "Bearer abc12345", "12 Elm Road", "Mia Li"),
    *("born ", "1990-04-05", "April 5, 1990", "call ", "token=", "[EMAIL]", '{"dob": "1/2/90"}'),
    *" .-@\"'\n\\(1aé",
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join)
keys = st.sampled_from(["email", "phone", "last_name", "address", "dob", "token", "note"]) | texts
values = st.recursive(
    texts | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize("strategy", ["redact", "hash", "lookalike"])
@given(input=values, result=values, literal=texts)
def test_masking_twice_changes_nothing(strategy, input, result, literal):
    masker = PIIMasker(strategy, salt="s")
    expect = {"matches": f"^{re.escape(literal)}"}
    once, _ = masker.mask_case(recorded(input, {"tool": "t", "result": result}, expect=expect))
    assert masker.scan_case(once) == []
    assert PIIMasker(strategy, salt="other").mask_case(once) == (once, [])
    re.compile(once.expect["matches"])


def test_the_key_is_made_once_and_only_when_needed(project, monkeypatch):
    PIIMasker("hash").mask_value("nothing here")
    PIIMasker().mask_value("ana@shop.test")
    assert not (project / ".casewright").exists()
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: project_key(), range(8)))) == 1
    assert (project / ".casewright" / "mask.key").stat().st_mode & 0o777 == 0o600
    monkeypatch.setenv("CASEWRIGHT_MASK_KEY", "s")
    assert PIIMasker("hash").mask_value("a@b.co") == "[EMAIL:67140baa]"


def test_names_without_the_extra(monkeypatch):
    name_model.recogniser.cache_clear()
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(CasewrightError, match=r"pip install '\.\[local\]'"):
        PIIMasker(names=True)


def test_names_in_free_text():
    pytest.importorskip("transformers")
    try:
        mask = PIIMasker(names=True).mask_value
    except CasewrightError as error:
        pytest.skip(str(error))
    filler = "The kettle leaks. " * 40
    assert mask([f"{filler}I am Priya K. Raman, in Paris.", "raman_77"]) == [
        f"{filler}I am [NAME], in Paris.",
        "[NAME]_77",
    ]


def test_airline_conversations(data):
    text = (data / "tau" / "airline_chat_logs.jsonl").read_text("utf-8")
    real = set(re.findall(r'(?:dob|address\d)\\": ?\\"([^\\]+)', text))
    real |= set(re.findall(r"[\w.]+@[\w.]+\w", text))
    assert len(real) > 200
    written = []
    for line in text.splitlines():
        case, _ = masker.mask_case(recorded(json.loads(line)["messages"]))
        written.append(json.dumps(case.to_data()))
    everything = "".join(written)
    assert [value for value in real if value in everything] == []


def test_a_figure_or_a_setting_that_equals_a_personal_value_stays_valid():
    case = Case(
        id="a",
        turns=[{"input": {"zip": "10000", "dob": "2024-04-05"}, "recorded": {"tokens": 10000}}],
        pass_rule={"passes": 1, "of": 10000},
        quarantine={"reason": "flaky", "until": "2024-04-05"},
    )
    masked, _ = masker.mask_case(case)
    hidden = {"zip": "[ADDRESS]", "dob": "[DATE_OF_BIRTH]"}
    assert masked == case.replace(turns=[case.turns[0].replace(input=hidden)])
