"""The editing commands, as installed."""

import json
import os
import select
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from casewright import SuiteStore, edit_suite, load_suite
from casewright.cases import edits

SUITE = """\
name: shop  # ours
expect: {no_error: true}
cases:
  - {id: a, input: one, review: {status: needs_review}}
  - {id: b, input: "two \\e[2J", review: {status: needs_review}}
  - {id: c, input: three, review: {status: needs_review}}
  - {id: d, input: four, review: {status: needs_review}}
"""


@pytest.fixture
def run(cli, write):
    write("s.yaml", SUITE)
    return lambda line, code=0: cli("suite", *shlex.split(line), code=code)


def statuses():
    return [case.review_status for case in load_suite("s.yaml").cases]


def test_add_case_takes_every_flag_and_masks(run):
    result = run(
        "add-case s.yaml --id n --name 'A name' --input 'Mail ana@shop.test' --expected-output 010 "
        "--contains no --contains 42 --required-tool find --forbidden-tool drop --tag t --domain d "
        "--max-latency-ms 500 --max-cost-usd 0 --set expect.max_steps=3 --set 'description=a: b #c'"
    )
    assert "ana@" not in result.stdout + result.stderr + Path("s.yaml").read_text()
    case = load_suite("s.yaml").case("n")
    assert (case.title, case.description, case.input) == ("A name", "a: b #c", "Mail [EMAIL]")
    assert (case.tags, case.domain) == (["t"], "d")
    assert case.expect == {
        "equals": "010",
        "contains": ["no", "42"],
        "tools": ["find"],
        "forbidden_tools": ["drop"],
        "max_latency_ms": 500,
        "max_cost_usd": 0,
        "max_steps": 3,
    }


def test_update_case_masks_unless_told_not_to(run):
    assert "[EMAIL]" in run("update-case s.yaml a --input bo@shop.test --dry-run").stdout
    assert [path.name for path in Path().iterdir()] == ["s.yaml"]
    run("""update-case s.yaml a --input '{"to": "bo@shop.test"}' --unset review --no-mask""")
    assert load_suite("s.yaml").case("a").to_data() == {"id": "a", "input": {"to": "bo@shop.test"}}


def test_small_edits_and_their_diff_against_a_version(run):
    SuiteStore("store").approve("s.yaml", approver="me", allow_unreviewed=True)
    for line in ("rename-case s.yaml a First", "duplicate-case s.yaml b", "disable s.yaml a c"):
        run(line)
    run("remove-case s.yaml d")
    assert "changed 1 case" in run("tag s.yaml --case a --add x --domain billing").stdout
    diff = json.loads(run("diff shop@1 s.yaml --store store --json").stdout)
    assert (diff["old"], diff["added"], diff["removed"]) == ("shop@1", ["b-copy"], ["d"])
    assert [(c["case_id"], c["fields"]) for c in diff["changed"]] == [
        ("a", ["disabled", "domain", "tags", "title"]),
        ("c", ["disabled"]),
    ]
    run("filter s.yaml --tag x --save part.yaml")
    assert json.loads(run("summary part.yaml --json").stdout)["by_domain"] == {"billing": 1}


def test_review_needs_to_be_told_which_cases(run):
    assert "--all" in run("review s.yaml --status accepted --reviewer me", code=2).stderr
    assert Path("s.yaml").read_text() == SUITE
    run("review s.yaml --status accepted --reviewer me --all")
    assert statuses() == ["accepted"] * 4


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_review_walks_through_cases_on_a_terminal(write):
    write("s.yaml", SUITE)
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "casewright", "suite", "review", "s.yaml", "--reviewer", "me"]
    process = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs)

    def until(prompt):
        seen = b""
        while prompt.encode() not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 4096)
        return seen.decode()

    def answer(text, prompt="[q]uit:"):
        os.write(ours, f"{text}\n".encode())
        return until(prompt)

    try:
        assert "1 of 4" in until("[q]uit:")
        assert "\x1b[2J" not in answer("a")
        assert statuses()[0] == "accepted"
        answer("r", "Why:")
        answer("out of date")
        edit_suite("s.yaml", lambda suite: edits.update_case(suite, "c", {"input": "other"}))
        assert "input: other" in answer("a")
        answer("s")
        answer("q", "2 cases left")
        assert process.wait(timeout=60) == 0
    finally:
        process.kill()
        os.close(ours)
        os.close(theirs)
    assert statuses() == ["accepted", "rejected", "needs_review", "needs_review"]
    assert load_suite("s.yaml").case("b").review.notes == "out of date"
