"""Pass rules, quarantine and reruns, through the commands that decide a build."""

import json
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest
import time_machine

from casewright import RunStore, load_report, load_suite

HELD = "quarantine: {reason: slow search, until: 2999-01-01}"
RULE = "pass_rule: {passes: 2, of: 3}"
STEADY = "id: steady, input: [ok]"


@pytest.fixture
def suite(write):
    """A case's input is the answers that it gets, in turn."""
    write(
        "scripted.py",
        """
        import collections, itertools

        turns = collections.defaultdict(itertools.count)

        def answer(input):
            return input[next(turns[str(input)]) % len(input)]
        """,
    )

    def suite(*cases):
        head = "name: shop\nagent: scripted:answer\nisolation: inline\nconcurrency: 1\n"
        rows = "".join(f"  - {{{case}}}\n" for case in cases)
        return write("s.yaml", f"# Kept.\n{head}expect: {{equals: ok}}\ncases:\n{rows}")

    return suite


@pytest.mark.parametrize(
    ("cases", "code"),
    [
        ([f"id: a, input: [ok, bad, ok], {RULE}"], 0),
        ([f"id: a, input: [ok, bad, bad], {RULE}"], 1),
        ([f"id: a, input: [ok], expect: {{max_cost_usd: 1}}, {RULE}"], 3),
        ([STEADY, f"id: a, input: [bad], {HELD}"], 0),
        ([STEADY, f"id: a, input: [ok], expect: {{max_cost_usd: 1}}, {HELD}"], 0),
        (["id: b, input: [bad]", f"id: a, input: [ok], {HELD}"], 1),
        ([f"{STEADY}, disabled: true", f"id: a, input: [ok], {HELD}"], 3),
        ([STEADY, "id: a, input: [bad], quarantine: {reason: old, until: 2020-01-01}"], 1),
    ],
)
def test_every_way_to_a_verdict_agrees(suite, command, project, cases, code):
    suite(*cases)
    command("run", "s.yaml", "--save", "report.json", "--junit", "junit.xml", code=code)
    command("evaluate", "s.yaml", "1", code=code)
    command("gate", "report.json", code=code)
    command("gate", "2", "--max-failed-cases", "0", code=code)
    junit = ElementTree.parse(project / "junit.xml")
    assert bool(junit.findall(".//failure")) == (code == 1)
    assert bool(junit.findall(".//error")) == (code == 3)


def test_too_few_samples_cannot_meet_a_rule(suite, command, write):
    suite(f"id: a, input: [ok], {RULE}")
    write("samples.json", json.dumps([{"case_id": "a", "output": "ok"}]))
    out = command("evaluate", "s.yaml", "samples.json", "--save", "report.json", code=3).out
    assert "it has only 1" in out
    for limit in ([], ["--max-failed-cases", "0"], ["--min-score", "equals=1"]):
        command("gate", "report.json", *limit, code=3)


def test_a_baseline_respects_rules_and_quarantine(suite, command):
    suite(STEADY, "id: a, input: [ok]", "id: b, input: [ok]")
    command("run", "s.yaml", "--name", "main", "--repetitions", "3")
    new = f"id: new, input: [bad, ok, ok], {RULE}"
    suite(STEADY, f"id: a, input: [bad], {HELD}", "id: b, input: [ok]", new)
    command("run", "s.yaml", "--baseline", "main")
    command("suite", "quarantine", "s.yaml", "--all", "--reason", "outage", "--until", "1d")
    command("run", "s.yaml", "--baseline", "main", code=3)


def test_a_quarantine_from_start_to_end(suite, command):
    path = suite(STEADY, "id: a, input: [bad]")
    before = path.read_text()
    hold = ("suite", "quarantine", "s.yaml", "a", "--reason", "slow search", "--until", "14d")
    with time_machine.travel(datetime(2030, 6, 1, 12, tzinfo=UTC)):
        assert "slow search" in command(*hold, "--dry-run").out
        assert path.read_text() == before
        assert "quarantined 1 case" in command(*hold).out
        assert load_suite(path).case("a").quarantine.until == "2030-06-15"
        assert "slow search" in command("run", "s.yaml", "--save", "report.json").out
        assert load_report("report.json").trials[1].quarantine.until == "2030-06-15"
    with time_machine.travel(datetime(2030, 6, 15, tzinfo=UTC)):
        assert "quarantine of a has ended" in command("run", "s.yaml", code=1).err
        assert "quarantine of a has ended" in command("evaluate", "s.yaml", "1", code=1).err
        assert "quarantine of a has ended" in command("check", "s.yaml").err
        assert "quarantine ended 2030-06-15" in command("flaky", "s.yaml").out
    command("suite", "quarantine", "s.yaml", "a", "--lift")
    assert path.read_text() == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a --reason slow", "needs a reason and an end"),
        ("a --until 1d", "needs a reason and an end"),
        ("a --reason= --until 1d", "reason"),
        ("a --reason slow --until 2020-01-01", "already passed"),
        ("a --reason slow --until 0d", "already passed"),
        ("a --reason slow --until soon", "must be a date"),
        ("aa --reason slow --until 1d", "did you mean 'a'?"),
        ("--reason slow --until 1d", "say which cases"),
        ("a --lift --until 1d", "--lift takes no"),
    ],
)
def test_a_bad_quarantine_changes_nothing(suite, command, arguments, message):
    before = (path := suite("id: a, input: [bad]")).read_text()
    assert message in command("suite", "quarantine", "s.yaml", *arguments.split(), code=2).err
    assert path.read_text() == before


@pytest.mark.parametrize(
    ("flags", "cases", "code"),
    [
        ("--failed", {"wrong", "tagged"}, 1),
        ("--errors", {"unjudged"}, 3),
        ("--failed --errors", {"wrong", "tagged", "unjudged"}, 1),
        ("--failed --tag smoke", {"tagged"}, 1),
    ],
)
def test_repeating_what_went_wrong(suite, command, flags, cases, code):
    kept = [
        f"{STEADY}, tags: [smoke]",
        "id: wrong, input: [bad]",
        "id: tagged, input: [bad], tags: [smoke]",
        "id: unjudged, input: [ok], expect: {max_cost_usd: 1}",
        f"id: ruled, input: [ok, bad, ok], {RULE}",
        f"id: held, input: [bad], {HELD}",
    ]
    suite(*kept, "id: removed, input: [bad]")
    command("run", "s.yaml", code=1)
    command("evaluate", "s.yaml", "1", "--case", "steady")
    suite(*kept)
    command("run", "s.yaml", *flags.split(), code=code)
    assert set(RunStore().report(3).by_case()) == cases


def test_nothing_to_repeat_is_not_a_pass(suite, command):
    suite(STEADY, "id: a, input: [bad]")
    assert "no run of suite 'shop'" in command("run", "s.yaml", "--failed", code=2).err
    command("run", "s.yaml", code=1)
    assert "nothing to repeat" in command("run", "s.yaml", "--errors", code=2).err
    command("suite", "disable", "s.yaml", "a")
    assert "removed, disabled or filtered" in command("run", "s.yaml", "--failed", code=2).err
