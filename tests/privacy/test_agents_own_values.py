import json

import pytest

import casewright as cw
from casewright.core import RecordedCall, Snapshot
from casewright.privacy import PIIMasker, scan_suite
from casewright.runtime.intercept.fingerprint_replay import FingerprintReplay
from casewright.runtime.intercept.policy import CallRequest, ToolPolicy

OWN = ["oncall@acme-corp.com", "+44 20 7946 0958", "DE89370400440532013000", "Maria Lopez"]


@cw.tool(kind="write")
def notify(to, about):
    raise AssertionError("the real tool ran")


def masked(own, question="I am ana@posteo.de"):
    args = {"to": own, "about": "ana@posteo.de"}
    case = cw.Case(
        id="a",
        input=question,
        expect={"effects": [{"tool": "notify", "args": args}], "contains": [f"sent to {own}"]},
        snapshot=Snapshot(calls=[RecordedCall(tool="notify", args=args, result=f"sent to {own}")]),
    )
    return PIIMasker(salt="s").mask_case(case)[0]


def status(case, to):
    suite = cw.Suite(name="s", cases=[case])
    report = cw.run_suite(suite, agent=lambda said: notify(to, said.split()[-1]), run_history=False)
    return report.trials[0].status


@pytest.mark.parametrize("own", OWN)
def test_a_value_from_the_agents_prompt_is_masked_and_the_case_keeps_its_verdicts(own):
    case = masked(own)
    written = json.dumps([case.to_data(), case.snapshot.load().to_data()])
    assert own not in written
    assert "posteo" not in written
    assert scan_suite(cw.Suite(name="s", cases=[case])) == []
    assert [status(case, to) for to in (own, "boss@acme-corp.com")] == ["passed", "failed"]


def test_the_agent_may_be_given_half_of_a_name():
    case = masked("Maria Lopez", "Maria should hear from ana@posteo.de")
    assert "Lopez" not in str(case.snapshot.load())
    assert status(case, f"{case.input.split()[0]} Lopez") == "passed"


@pytest.mark.parametrize(("first", "last"), [("Maria B.", "Lopez"), ("Pieter van", "Dijk")])
def test_an_initial_or_a_particle_stays_in_a_name_that_is_half_given(first, last):
    args = {"to": {"full_name": f"{first} {last}"}, "about": f"Dear {first} {last}, hello"}
    case = cw.Case(
        id="a",
        input=f"Tell {last}",
        expect={"effects": [{"tool": "notify", "args": args}]},
        snapshot=Snapshot(calls=[RecordedCall(tool="notify", args=args, result="sent")]),
    )
    case = PIIMasker(salt="s").mask_case(case)[0]
    written = json.dumps([case.to_data(), case.snapshot.load().to_data()])
    assert last not in written
    assert first.split()[0] not in written
    suite = cw.Suite(name="s", cases=[case])
    assert scan_suite(suite) == []

    def verdict(own):
        def agent(said):
            name = f"{own} {said.split()[-1]}"
            return notify({"full_name": name}, f"Dear {name}, hello")

        return cw.run_suite(suite, agent=agent, run_history=False).trials[0].status

    assert [verdict(first), verdict("Tom")] == ["passed", "failed"]


def test_a_fingerprint_is_not_masked_again_in_each_round():
    args = {"full_name": "Maria 2 Lopez"}
    calls = [RecordedCall(tool="notify", args=args)]
    case = cw.Case(id="a", input="Tell Lopez", snapshot=Snapshot(calls=calls))
    name = PIIMasker(salt="s").mask_case(case)[0].snapshot.load().calls[0].args["full_name"]
    assert len(name) < 50
    assert "Maria" not in name


def test_a_value_from_an_earlier_result_and_a_birth_date_get_look_alikes():
    calls = [
        RecordedCall(tool="find", args={"dob": "1990-04-05"}, result="bo@gmx.de"),
        RecordedCall(tool="notify", args={"to": "bo@gmx.de"}),
    ]
    case = cw.Case(id="a", input="Tell him", snapshot=Snapshot(calls=calls))
    find, tell = PIIMasker(salt="s").mask_case(case)[0].snapshot.load().calls
    assert tell.args["to"] == find.result != "bo@gmx.de"
    assert find.result.endswith("@example.com")
    assert "1990-" in find.args["dob"] != "1990-04-05"


def test_a_twin_in_another_process_knows_the_values_used_so_far():
    first = masked(OWN[0]).snapshot.load().calls[0]
    calls = [first.to_data(), {"tool": "outbox", "result": first.result}]
    one, twin = (FingerprintReplay(calls, ToolPolicy()) for _ in range(2))
    one.answer(CallRequest("notify", first.args | {"to": OWN[0]}))
    twin.resume(json.loads(json.dumps(one.progress())))
    assert twin.answer(CallRequest("outbox", {}))[0]["result"] == f"sent to {OWN[0]}"
