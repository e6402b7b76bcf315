"""A text that would not fit in memory is refused before it is parsed, and never written."""

import gzip
import json
from pathlib import Path

import pytest

from casewright import Case, CasewrightError, Suite, evaluate, load_report, load_suite, save_suite
from casewright.files import json_lines, json_text, yaml_text
from casewright.files.memory import DOCUMENT, MEMORY_VARIABLE, MemoryEstimate
from casewright.formats.case_files.reading import read_drafts
from casewright.formats.tables.options import ImportOptions
from casewright.formats.tables.workbook import dump
from casewright.formats.traces.records import read_records
from casewright.ingest.add_cases import Destination, add_cases
from casewright.storage.reports import write_report
from casewright.suites.layout import cases_to_folder
from casewright.suites.transaction import edit_suite
from casewright.suites.versions import SuiteStore

TOO_LARGE = "may take .* GB of memory"


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def allow(monkeypatch):
    """Leave so many megabytes for the text itself."""
    empty = MemoryEstimate(DOCUMENT).total / 2**30
    return lambda mb: monkeypatch.setenv(MEMORY_VARIABLE, str(empty + mb / 1024))


def cases(many):
    text = "Where is my order? " * 10
    return [Case(id=f"c{n}", input=text, expect={"replied": True}) for n in range(many)]


def test_tiny_cases_are_refused_by_default_and_prose_of_the_same_size_is_not():
    tiny = "name: s\ncases:\n" + "- {id: 1, input: a}\n" * 1_000_000
    Path("tiny.yaml").write_text(tiny)
    with pytest.raises(CasewrightError, match=f"{TOO_LARGE}.*cases.jsonl.*{MEMORY_VARIABLE}=3"):
        load_suite("tiny.yaml")
    prose = {"format": 1, "name": "s", "cases": [{"id": "a", "input": "a" * len(tiny)}]}
    Path("prose.json").write_text(json.dumps(prose))
    assert len(load_suite("prose.json").cases) == 1


@pytest.mark.parametrize(("mark", "width"), [("é", 1), ("ж", 2), ("😀", 4), ("\\ud83d\\ude00", 4)])
def test_one_wide_character_counts_for_the_whole_text(mark, width):
    estimate = MemoryEstimate(DOCUMENT)
    empty = estimate.total
    estimate.add("a" * 10_000)
    plain = estimate.total - empty
    estimate.add(mark)
    assert round((estimate.total - empty) / plain) == width


def test_a_refused_suite_opens_with_more_memory_and_can_be_converted(allow):
    save_suite(suite := Suite(name="s", cases=cases(120)), "s.yaml")
    allow(0.2)
    with pytest.raises(CasewrightError, match=TOO_LARGE):
        load_suite("s.yaml")
    allow(10)
    cases_to_folder("s.yaml")
    allow(0.2)
    assert load_suite("s.yaml").content_hash() == suite.content_hash()


def test_no_suite_is_written_that_would_be_refused(allow):
    save_suite(Suite(name="s", cases=cases(1)), "s.yaml")
    before = Path("s.yaml").read_text()
    allow(0.2)
    for write in (
        lambda: save_suite(Suite(name="s", cases=cases(120)), "new.yaml"),
        lambda: add_cases(cases(120), Destination(save="new.yaml", mask=False)),
        lambda: edit_suite(Path("s.yaml"), lambda suite: suite.replace(cases=cases(120))),
    ):
        with pytest.raises(CasewrightError, match=f"nothing was written.*{TOO_LARGE}"):
            write()
    assert Path("s.yaml").read_text() == before and not Path("new.yaml").exists()


def test_versions_and_saved_reports_open_whatever_they_take(allow, monkeypatch):
    save_suite(suite := Suite(name="s", cases=cases(120)), "s.yaml")
    SuiteStore("store").approve("s.yaml", approver="Ann", allow_unreviewed=True)
    samples = [{"case_id": case.id, "output": "Soon"} for case in suite.cases]
    write_report(evaluate(suite, samples, run_history=False), Path("report.json"))
    Path("other.json").write_text(json.dumps(json.loads(Path("report.json").read_text())))
    monkeypatch.setattr(json_lines, "LONG_PAST_BYTES", 1000)
    allow(0.2)
    assert len(load_suite("s@1", store="store").cases) == 120
    assert len(load_report("report.json").trials) == 120
    assert len(evaluate(suite, "report.json", run_history=False).trials) == 120
    with pytest.raises(CasewrightError, match=f"{TOO_LARGE}.*as `--save` wrote it"):
        load_report("other.json")


@pytest.mark.parametrize("name", ["rows.csv", "rows.xlsx"])
def test_a_table_is_refused(allow, name):
    rows = [["input"], *([f"Where is my order number {n}, please?"] for n in range(700))]
    text = "\n".join(json.dumps(cell) for (cell,) in rows)
    Path(name).write_bytes(dump(rows) if name.endswith("xlsx") else text.encode())
    allow(1)
    with pytest.raises(CasewrightError, match=TOO_LARGE):
        read_drafts(Path(name), ImportOptions())


def test_a_dense_line_of_traces_spoils_only_itself(allow):
    lines = ['{"a": 1}', json.dumps({"a": [{}] * 20_000}), '{"b": 2}']
    Path("t.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    allow(1)
    first, dense, last = read_records(Path("t.gz"))
    assert (first.value, dense.problem.code, last.value) == ({"a": 1}, "too-large", {"b": 2})


def test_a_line_longer_than_one_read_is_whole():
    values = [{"a": "x" * size} for size in (2**20 - 10, 2**20 - 9, 2**21, 1)]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, values)))
    assert [record.value for record in read_records(Path("t.jsonl"))] == values


def test_a_limit_that_is_no_number_is_named(monkeypatch):
    monkeypatch.setenv(MEMORY_VARIABLE, "8GB")
    with pytest.raises(CasewrightError, match="must be a number of gigabytes"):
        save_suite(Suite(name="s", cases=cases(120)), "s.yaml")


@pytest.mark.parametrize("parser", [json_text, yaml_text])
def test_positions_lead_to_the_value_or_the_nearest_around_it(parser):
    positions = parser.positions('{"a": [[], [1, {"0": 2}]],\n "b": {"a": 3}}')
    assert positions.nearest(("a", 1, 1, "0")) == ((1, 17), (1, 22))
    assert positions.nearest(("b", "a")) == ((2, 8), (2, 13))
    for missing, around in [(("a", 0, 0), ("a", 0)), (("a", 1, 1, 0), ("a", 1, 1)), (("c",), ())]:
        assert positions.nearest(missing) == positions.nearest(around)
