"""Recording never costs a good snapshot, nor anything that a case checks."""

import pytest

import casewright
from casewright import Selection, Suite, load_suite, run_suite, save_suite
from casewright.cases.rerecord import why_not_replace, with_recording
from casewright.core import Case, Snapshot, SnapshotRef
from casewright.privacy import PIIMasker

ANA, BO = "ana@shop.test", "bo@shop.test"
world = {}


@casewright.tool
def look_up(key: str) -> str:
    return world[key]


def repeating(message):
    try:
        return look_up(message)
    except KeyError:
        return "unknown"


@pytest.fixture(autouse=True)
def empty_world():
    world.clear()


def start(**case):
    save_suite(Suite(name="s", cases=[{"id": "a", "input": "order"} | case]), "s.yaml")


def record(agent=repeating, **options):
    report = run_suite("s.yaml", agent=agent, tools="record", run_history=False, **options)
    return " ".join(report.run.warnings)


def replay(agent=repeating):
    (trial,) = run_suite("s.yaml", agent=agent, run_history=False).trials
    return trial.status, trial.output


def test_a_passing_recording_replaces_the_snapshot():
    start(expect={"contains": "shipped"})
    for world["order"] in ("shipped", "shipped today"):
        assert "nothing was recorded" not in record()
    assert replay() == ("passed", "shipped today")


@pytest.mark.parametrize(
    ("later", "reason"), [({"order": "lost"}, "no trial passed"), ({}, "a tool raised")]
)
def test_a_worse_recording_does_not(later, reason):
    start(expect={"not_contains": "lost"})
    world["order"] = "shipped"
    record()
    world.clear()
    world.update(later)
    assert reason in record()
    assert replay() == ("passed", "shipped")


def test_nor_does_an_empty_one():
    case = Case(id="a", input="order", snapshot=Snapshot(calls=[{"tool": "look_up"}]))
    assert why_not_replace(case, Snapshot(calls=[]), passed=True) == "the agent called no tool"


def test_a_masked_case_keeps_its_snapshot_even_if_the_live_trial_passes():
    start(input=ANA, expect={"not_contains": "sorry"})
    world[ANA] = "gold"
    record()
    world[load_suite("s.yaml").cases[0].input] = "no such customer"
    assert "the case is masked" in record()
    assert replay() == ("passed", "gold")


def test_a_recording_that_masking_breaks_does_not_replace_a_snapshot():
    def domain(message):
        return look_up(message).partition("@")[2]

    start(expect={"equals": "shop.test"})
    world["order"] = ANA
    record(domain, mask=False)
    assert "once masked" in record(domain)
    assert replay(domain) == ("passed", "shop.test")


def test_a_failure_from_production_is_recorded_over_only_by_name():
    snapshot = Snapshot(calls=[{"tool": "look_up", "args": {"key": "order"}, "result": "lost"}])
    start(expect={"equals": "shipped"}, snapshot=snapshot, source={"kind": "trace"})
    world["order"] = "shipped"
    assert "--case" in record()
    assert replay() == ("failed", "lost")
    record(select=Selection(cases=["a"]))
    assert replay() == ("passed", "shipped")


@pytest.mark.parametrize("result", ["kettle", ANA, BO])
@pytest.mark.parametrize(
    "expect",
    [
        {"not_contains": [BO]},
        {"not_contains": {"value": BO, "critical": True}},
        {"not_matches": r"bo@shop\.test"},
    ],
)
def test_a_leak_is_still_caught_after_recording(result, expect):
    def leaking(message):
        look_up(message)
        return f"Ask {BO}"

    start(expect=expect)
    world["order"] = result
    assert "nothing was recorded" not in record(leaking)
    assert replay(leaking)[0] == "failed"
    assert replay()[0] == ("failed" if result == BO else "passed")


def test_a_recording_with_no_personal_data_leaves_the_case_as_written():
    case = Case(id="a", input=f"I am {ANA}", now="2025-06-01", expect={"contains": BO})
    snapshot = SnapshotRef.of(Snapshot(calls=[{"tool": "look_up", "result": "kettle"}]))
    recorded = with_recording(case, snapshot, "2026-01-01", PIIMasker())
    assert recorded == case.replace(snapshot=snapshot)
