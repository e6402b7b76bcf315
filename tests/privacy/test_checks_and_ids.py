import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from casewright import Case, CasewrightError, Suite, Trace, load_suite, save_suite
from casewright.checks import CheckRegistry
from casewright.checks.scoring import plan_for, status_of
from casewright.core import Call, Snapshot, TraceTurn
from casewright.curate import export_suite
from casewright.ingest.add_cases import Destination, add_cases
from casewright.privacy import PIIMasker, mask_suite, scan_suite
from casewright.runtime.intercept.fingerprints import fingerprint_of, with_real_values
from casewright.suites.approval import approval_checks
from casewright.suites.mask import mask_file

masker = PIIMasker(salt="s")


def status(suite, reply, *calls):
    trace = Trace(turns=[TraceTurn(output=reply, tool_calls=list(calls))])
    return status_of(plan_for(suite, suite.cases[0], CheckRegistry()).score(trace))


def masked_file(**case):
    save_suite(Suite(name="s", cases=[Case(id="a", **case)]), "s.yaml")
    mask_file("s.yaml")
    return load_suite("s.yaml")


@pytest.mark.parametrize(
    ("value", "other"),
    [
        ("bo.lind@posteo.de", "cy.lind@posteo.de"),
        ("+44 20 7946 0958", "+44 20 7946 0959"),
        ("Maria Lopez", "Maria Gomez"),
        ("12 Elm Road", "14 Elm Road"),
    ],
)
@pytest.mark.parametrize("check", ["contains", "matches", "not_contains", "not_matches"])
def test_a_check_keeps_its_verdicts_without_the_value(check, value, other):
    option = re.escape(value) if "matches" in check else [value]
    suite = masked_file(input="Who can help?", expect={check: option})
    assert not re.search("lind|7946|Lopez|Elm", str(suite.to_data()))
    verdicts = [status(suite, f"Try {said}.") for said in (value, other)]
    assert verdicts == (["failed", "passed"] if "not" in check else ["passed", "failed"])
    assert scan_suite(suite) == []


def test_the_suites_own_checks_keep_their_verdicts():
    cases = [Case(id="a", input="hi")]
    suite, _ = mask_suite(Suite(name="s", cases=cases, expect={"not_contains": "bo@shop.test"}))
    assert "bo@" not in str(suite.expect)
    assert [status(suite, reply) for reply in ("BO@shop.test", "no")] == ["failed", "passed"]


def test_an_effect_keeps_its_verdicts():
    suite = masked_file(
        input="Tell the manager",
        expect={"effects": [{"tool": "mail", "args": {"to": "bo@a.test"}}]},
    )
    calls = [Call(name="mail", args={"to": to}, result="ok") for to in ("bo@a.test", "cy@a.test")]
    assert [status(suite, "Done", call) for call in calls] == ["passed", "failed"]


def test_a_later_recording_takes_the_place_of_a_fingerprint():
    suite = masked_file(input="Who else?", expect={"not_contains": ["Maria Lopez"]})
    call = {"tool": "find", "result": {"first_name": "Maria", "last_name": "Lopez"}}
    recorded = Case.from_data(suite.cases[0].to_data() | {"snapshot": Snapshot(calls=[call])})
    masked, _ = masker.mask_case(recorded)
    leak = " ".join(masked.snapshot.load().calls[0].result.values())
    assert masked.expect == {"not_contains": [leak]} != {"not_contains": ["Maria Lopez"]}


def test_a_fingerprint_is_not_exported_as_text():
    masked_file(input="Who?", expect={"contains": "bo@shop.test", "tools": "find"})
    with pytest.raises(CasewrightError, match="cannot check `contains`"):
        export_suite("s.yaml", "out.yaml", format="agentic-evals")
    plain = Case(id="a", input="Who?", expect={"contains": "team", "tools": "find"})
    save_suite(Suite(name="s", cases=[plain]), "plain.yaml")
    assert export_suite("plain.yaml", "out.yaml", format="agentic-evals").lost == []


def test_a_name_of_which_the_agent_is_given_half():
    suite = masked_file(input="I am Maria", expect={"equals": "Hello Maria Lopez"})
    first = suite.cases[0].input.removeprefix("I am ")
    replies = [f"Hello {first} {last}" for last in ("Lopez", "Gomez", "lopez")]
    assert [status(suite, reply) for reply in replies] == ["passed", "failed", "failed"]


@given(st.text("aB1@. é", min_size=3, max_size=12).map(lambda text: f"x{text}y"))
def test_a_fingerprint_finds_its_value(value):
    assert with_real_values([fingerprint_of(value, "name")], f"({value})") == [value]


def test_a_help_address_stays_where_the_agent_must_say_or_use_it():
    call = {"tool": "mail", "args": {"to": "returns@shop.test", "cc": "ana@shop.test"}}
    case = Case(
        id="a",
        input="I am ana@shop.test, and help@shop.test does not answer",
        expect={"contains": ["help@shop.test", "0800 123 4567"]},
        snapshot=Snapshot(calls=[call]),
    )
    masked, findings = masker.mask_case(case)
    assert masked.expect == case.expect
    assert masked.snapshot.load().calls[0].args["to"] == "returns@shop.test"
    assert [finding.field for finding in findings] == ["input", "snapshot.calls[0].args.cc"]


def test_two_values_that_a_check_tells_apart_stay_apart():
    suite = masked_file(
        input="Write to ana@shop.test and not to bo@shop.test", expect={"contains": "ana@shop.test"}
    )
    right, wrong = re.findall(r"\S+@\S+", suite.cases[0].input)
    assert [status(suite, right), status(suite, wrong)] == ["passed", "failed"]


def test_a_forbidden_form_is_still_given():
    suite = masked_file(input="Card 4111111111111111", expect={"not_matches": r"\d{16}"})
    assert "4111111111111111" not in suite.cases[0].input
    assert status(suite, suite.cases[0].input) == "failed"


@pytest.mark.parametrize(
    ("input", "forbidden"),
    [("Card 4012 8888 8888 1881", "1881"), ("Who lives with ana@shop.test?", "bo@shop.test")],
)
def test_masking_that_would_disarm_a_check_is_refused(input, forbidden):
    with pytest.raises(CasewrightError, match="`not_contains` would not catch the leak"):
        masked_file(input=input, expect={"not_contains": [forbidden]})


def test_effects_and_known_facts_share_the_cases_mapping():
    args = {"passenger": {"first_name": "Mia"}, "user": "mia_li_3668"}
    expect = {
        "effects": {"value": [{"tool": "mia_li", "args": args}], "critical": True},
        "grounded": {"known": ["mia_li_3668"]},
    }
    snapshot = Snapshot(calls=[{"tool": "mia_li", "args": args}])
    masked, _ = masker.mask_case(
        Case(id="a", input="mia_li_3668", expect=expect, snapshot=snapshot)
    )
    made = masked.snapshot.load().calls[0].args
    assert made["user"] == masked.input != "mia_li_3668"
    assert masked.expect == {
        "effects": {"value": [{"tool": "mia_li", "args": made}], "critical": True},
        "grounded": {"known": [masked.input]},
    }


@pytest.mark.parametrize(
    ("id", "masked"),
    [
        ("marisol.q@posteo.de", "email-#"),
        ("whatsapp:+14155552671", "whatsapp:phone-#"),
        ("447911123456", "phone-#"),
        ("sms_415-555-2671_7", "sms_phone-#_7"),
        ("chat-8675309123", "chat-phone-#"),
        ("mia_li_3668", "name-#_3668"),
        ("to-12-elm-road", "to-address-#"),
        ("1717236000000", "1717236000000"),
        ("20240515-120000", "20240515-120000"),
        ("550e8400-e29b-41d4-a716-447911123456", "550e8400-e29b-41d4-a716-447911123456"),
        ("mark-as-paid-0412-2024-001", "mark-as-paid-0412-2024-001"),
    ],
)
def test_ids_of_new_cases(id, masked):
    source = {"kind": "trace", "trace_id": id, "file": f"{id}.jsonl"}
    case = Case(id=f"trace-{id}", input="Call me on 8675309123", source=source)
    (added,) = add_cases([case], Destination(save="s.yaml")).added
    assert re.fullmatch(f"trace-{re.escape(masked)}".replace(r"\#", "[0-9a-f]{8}"), added)
    suite = load_suite("s.yaml")
    assert suite.cases[0].source.file == f"{added.removeprefix('trace-')}.jsonl"
    assert suite.cases[0].source.trace_id == added.removeprefix("trace-")
    assert scan_suite(suite) == []
    assert add_cases([case], Destination(into="s.yaml")).already_there == [added]


def test_approval_refuses_a_personal_id_until_it_is_masked(project):
    variant = Case(id="b", input="y", source={"kind": "synthetic", "parent_case_id": "bo@a.test"})
    save_suite(Suite(name="s", cases=[Case(id="bo@a.test", input="x"), variant]), "s.yaml")
    refused = approval_checks(load_suite("s.yaml"))[1]
    assert not refused.passed
    assert "bo@" not in repr(refused)
    assert "got a new id" in mask_file("s.yaml").warnings[0]
    assert "bo@" not in (project / "s.yaml").read_text()
    original, variant = (suite := load_suite("s.yaml")).cases
    assert variant.lineage == original.id
    passed = approval_checks(suite)[1]
    assert passed.passed
    assert re.search("looks for email, .* name, .* no names model, and can miss", passed.detail)
