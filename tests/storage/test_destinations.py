"""A slip in a file's name must cost no file, and get a message that names the cause."""

import json

import pytest

import casewright
from casewright import CasewrightError
from casewright.cli.main import dispatch
from casewright.suites.dedupe import dedupe_suite
from casewright.suites.mask import mask_file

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
    with pytest.raises(CasewrightError, match="not an earlier JSON report"):
        WRITERS["run"](project / name)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_report_replaces_only_one_of_its_kind(project, writer):
    WRITERS[writer](project / "report.json")
    WRITERS[writer](project / "report.json")
    for other in WRITERS.keys() - {writer}:
        with pytest.raises(CasewrightError, match="not an earlier"):
            WRITERS[other](project / "report.json")


@pytest.mark.parametrize("form", ["junit", "html", "markdown"])
def test_each_form_of_a_report_replaces_only_its_own(write, form):
    report = casewright.run_suite("suite.yaml", isolation="inline")
    for path in (write("empty", ""), "out", "out"):
        casewright.save_report(report, **{form: path})
    for text in ("# Notes", "<!doctype html><p>Home", '<testsuites name="pytest tests">'):
        with pytest.raises(CasewrightError, match="not an earlier"):
            casewright.save_report(report, **{form: write("mine", text)})


@pytest.mark.parametrize(
    "command",
    [
        "export suite.yaml",
        "export suite.yaml --format csv",
        "export suite.yaml --format agentlens --allow-loss",
        "export s@1 --store store",
        "filter suite.yaml --case a",
        "tag suite.yaml --add x",
        "update-case suite.yaml a --title T",
        "review suite.yaml --all --status accepted --reviewer qa",
        "mask suite.yaml",
        "dedupe suite.yaml --drop",
        "split suite.yaml",
        "vary suite.yaml",
        "import cases.jsonl",
        "import cases.jsonl --into suite.yaml",
    ],
)
def test_save_replaces_a_draft_only_with_force(write, command):
    draft = write("draft.yaml", "name: s\ncases: [{id: precious, input: yo}]")
    arguments = ["suite", *command.split(), "--save", "draft.yaml"]
    assert dispatch(arguments) == 2
    assert "precious" in draft.read_text()
    assert dispatch([*arguments, "--force"]) == 0
    assert "precious" not in draft.read_text()
    assert dispatch(arguments) == 0


def test_a_filter_does_not_replace_its_own_source():
    assert dispatch(["suite", "filter", "other.yaml", "--case", "a", "--save", "other.yaml"]) == 2


def test_an_export_of_a_version_replaces_an_earlier_one_until_it_is_edited(project):
    store, draft = casewright.SuiteStore("store"), casewright.load_suite("other.yaml")
    store.approve(draft.replace(repetitions=2), approver="qa")
    store.export("s@1", "build.yaml")
    store.export("s@2", "build.yaml")
    path = project / "build.yaml"
    path.write_text(path.read_text().replace("input: hi", "input: mine"))
    with pytest.raises(CasewrightError, match="force=True"):
        store.export("s@1", "build.yaml")


def test_a_suite_is_saved_over_its_own_file_and_no_other():
    changed = casewright.load_suite("other.yaml").replace(repetitions=2)
    casewright.save_suite(changed, "other.yaml")
    with pytest.raises(CasewrightError, match="force=True"):
        casewright.save_suite(changed, "other.json")
    with pytest.raises(CasewrightError, match="approved version"):
        casewright.save_suite(changed, "store/s/1.json", force=True)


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
