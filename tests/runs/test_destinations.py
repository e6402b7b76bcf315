"""A slip in a file's name must cost no file, and get a message that names the cause."""

import json

import pytest

import casewright
from casewright import CasewrightError
from casewright.project.curating import dedupe_suite
from casewright.project.masking import mask_file

CASE = {"id": "a", "input": "hi", "expect": {"equals": "hi"}}
WRITERS = {
    "run": lambda path: casewright.run_suite("suite.yaml", save=path, isolation="inline"),
    "dedupe": lambda path: dedupe_suite("suite.yaml", report=path),
    "mask": lambda path: mask_file("suite.yaml", report=path),
}


@pytest.fixture(autouse=True)
def files(write):
    write("parrot.py", "def run(input):\n    return input\n")
    write("cases.jsonl", json.dumps(CASE))
    write("suite.yaml", "name: s\nagent: parrot:run\ncases: cases.jsonl")
    casewright.SuiteStore("store").approve("suite.yaml", approver="qa")
    for name in ("other.yaml", "other.json"):
        casewright.save_suite(casewright.load_suite("suite.yaml"), name)


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    "name", ["parrot.py", "cases.jsonl", "other.yaml", "other.json", "store/s/1.json"]
)
def test_a_report_replaces_no_suite_version_or_source(project, writer, name):
    before = (project / name).read_bytes()
    with pytest.raises(CasewrightError, match=name):
        WRITERS[writer](project / name)
    assert (project / name).read_bytes() == before


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("unchecked.jsonl", '{"id": "a", "input": "hi"}'),
        ("sorted.jsonl", "\n" + json.dumps(CASE, sort_keys=True)),
        ("listed.json", '[{"turns": [{"input": "hi"}], "id": "a"}]'),
        ("listed.yaml", "- input: hi\n  id: a"),
        ("described.json", '{"description": "d", "name": "n", "cases": "cases.jsonl"}'),
    ],
)
def test_cases_are_known_in_any_layout(project, write, name, text):
    write(name, text)
    with pytest.raises(CasewrightError, match="would overwrite a suite's cases"):
        WRITERS["run"](project / name)


def test_a_report_replaces_any_other(project):
    for writer in [*WRITERS.values()] * 2:
        writer(project / "report.json")
    assert "locations" in json.loads((project / "report.json").read_text())


def test_our_other_files_are_not_taken_for_suites(project):
    WRITERS["run"](project / "report.json")
    for name, kind in (("report.json", "a report"), ("store/s/1.json", "an approved version")):
        with pytest.raises(CasewrightError, match=f"holds {kind}, and not a suite"):
            casewright.load_suite(name)


@pytest.mark.parametrize(
    ("keys", "fault"), [("input: hi", "checks nothing"), ("input: hi, disabled: true", "disabled")]
)
def test_approval_says_where_a_suite_could_never_pass(write, keys, fault):
    write("draft.yaml", f"name: d\ncases:\n  - {{id: a, {keys}}}")
    with pytest.raises(CasewrightError, match=rf"draft\.yaml:3:.*{fault}"):
        casewright.SuiteStore("store").approve("draft.yaml", approver="qa")
