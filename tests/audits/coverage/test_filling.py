import json
import shlex
import sys
from pathlib import Path

import pytest

from casewright import CasewrightError, Selection, audit, evaluate, load_suite
from casewright.cases.embeddings import _load
from casewright.curate import Destination, TraceOptions, suite_from_traces

PARCEL = "Where is my parcel?"


@pytest.fixture
def gappy(shop):
    shop.suite({"tags": ["parcels"], "expect": {"tools": "find"}})
    shop.traffic(
        shop.chat("a", PARCEL, "find"),
        *(shop.chat(f"b{n}", f"Refund me at jo{n}@mail.org", "find", "refund") for n in range(3)),
        shop.chat("c", "What are your opening hours?"),
    )
    return shop


def test_one_command_closes_the_gaps(gappy, cli):
    before = Path("s.yaml").read_text()
    shown = cli("audit", "s.yaml", "--traces", "traces", "--tag", "parcels", "--min-gap", 1)
    assert 'GAP 3 conversations, tool refund\n  "Refund me at [EMAIL]"' in shown.stdout
    hinted = shlex.split(shown.stdout.rpartition("Next: casewright ")[2])
    assert {"--tag", "--min-gap"} < set(hinted)
    assert "+  - id: trace-c\n" in cli(*hinted).stdout
    assert Path("s.yaml").read_text() == before
    assert not Path("snapshots").exists()

    assert "s.yaml: added 2 cases" in cli(*hinted[:-1]).stdout
    _, refund, hours = load_suite("s.yaml").cases
    assert [effect["tool"] for effect in refund.expect["effects"]] == ["refund"]
    assert refund.snapshot
    assert "@mail.org" not in Path("s.yaml").read_text()
    assert hours.expect == {"effects": [], "equals": "Done.", "grounded": True, "replied": True}
    assert {case.review_status for case in (refund, hours)} == {"needs_review"}
    assert "coverage-gap" in hours.tags
    again = gappy.audit(fill_gaps=True).coverage
    assert (again.gaps, again.added) == ([], [])


def test_a_copy_is_saved_with_or_without_gaps(gappy):
    before = Path("s.yaml").read_text()
    assert len(gappy.audit(fill_gaps=True, save="copy.yaml").coverage.added) == 2
    assert Path("s.yaml").read_text() == before
    audit("copy.yaml", traces="traces", fill_gaps=True, save="other.yaml")
    assert len(load_suite("other.yaml").cases) == 3


def test_a_run_that_went_wrong_is_not_made_the_model(shop):
    unanswered = shop.chat(None, PARCEL, "cancel")["messages"][:-1]
    shop.suite({"expect": {"tools": "find"}})
    shop.traffic(
        *(shop.chat(f"bad{n}", PARCEL, "refund", scores={"feedback": 0}) for n in range(5)),
        shop.chat("good", PARCEL, "refund"),
        {"request": {"messages": unanswered}, "response": {"error": {"message": "overloaded"}}},
    )
    result = shop.audit(fill_gaps=True)
    refund, cancel = (gap for gap in result.coverage.gaps if gap.kind == "tool")
    assert (refund.case, cancel.case) == ("trace-good", None)
    assert f"no case for 1 gap: {cancel.unfilled}" in result.warnings
    assert "--keep-failed" in cancel.unfilled


def test_a_rejected_case_gives_way_to_another(gappy):
    (first,) = {gap.case for gap in gappy.audit(fill_gaps=True).coverage.gaps if gap.size == 3}
    text = Path("s.yaml").read_text().replace("needs_review", "rejected")
    Path("s.yaml").write_text(text)
    coverage = gappy.audit(fill_gaps=True).coverage
    assert len(coverage.added) == 1
    assert first not in coverage.added
    assert "already" in coverage.gaps[-1].unfilled


def test_an_empty_suite_is_grown_from_nothing(gappy):
    gappy.suite()
    assert len(gappy.audit(fill_gaps=True).coverage.added) == 3


def test_what_was_not_measured_is_null(gappy, cli):
    data = json.loads(cli("audit", "s.yaml", "--traces", "traces", "--json").stdout)
    assert (data["strength"], data["weak_cases"]) == (None, None)
    largest = data["uncovered"][0]
    assert (largest["size"], largest["examples"]) == (3, ["Refund me at [EMAIL]"])
    evaluate("s.yaml", [{"case_id": "c0", "output": "ok", "tool_calls": [{"name": "find"}]}])
    assert audit("s.yaml").to_data()["uncovered"] is None
    assert gappy.audit().strength.mutants


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"traces": "trace"}, "no such file or folder; did you mean 'traces'"),
        ({"traces": "empty"}, "no traces were found"),
        ({"traces": []}, "no traces to read"),
        ({"traces": None, "fill_gaps": True}, "add `traces="),
        ({"traces": None, "semantic": True}, "add `traces="),
        ({"similarity": float("nan")}, "above 0, and at most 1"),
        ({"min_gap": 0}, "at least 1"),
        ({"since": "soon"}, "not a date"),
        ({"since": "2020-01-01"}, "drop `since="),
        ({"dry_run": True}, "only `fix=True` and `fill_gaps=True`"),
        ({"fix": True, "fill_gaps": True}, "fill the gaps, run the suite"),
        ({"min_strength": 0.5, "fill_gaps": True}, "no finished run"),
        ({"select": Selection(tags=["parcel"])}, "did you mean 'parcels'"),
    ],
)
def test_bad_input_changes_nothing(gappy, options, message):
    Path("empty").mkdir()
    before = Path("s.yaml").read_text()
    with pytest.raises(CasewrightError, match=message):
        audit("s.yaml", **{"traces": "traces"} | options)
    assert Path("s.yaml").read_text() == before


def test_a_strength_that_cannot_be_measured_fills_no_gap(gappy):
    evaluate("s.yaml", [{"case_id": "c0", "output": "ok", "tool_calls": []}])
    with pytest.raises(CasewrightError, match="no passing trial"):
        gappy.audit(min_strength=0.5, fill_gaps=True)
    assert len(load_suite("s.yaml").cases) == 1


def test_a_missing_extra_is_named(gappy, monkeypatch):
    _load.cache_clear()
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(CasewrightError, match=r"install '\.\[local\]'"):
        gappy.audit(semantic=True)


def test_broken_and_repeated_records_are_told_of(gappy):
    text = gappy.log.read_text()
    gappy.log.write_text(text + '{"messages": [\n' + text)
    result = gappy.audit()
    assert result.coverage.conversations == 5
    assert any("log.jsonl:6" in warning for warning in result.warnings)
    assert "left out 5 traces that came twice" in result.warnings


def test_real_conversations_are_covered_after_filling(data):
    log = data / "tau" / "airline_chat_logs.jsonl"
    suite_from_traces(log, Destination(save="s.yaml"), TraceOptions(sample=5))
    before = audit("s.yaml", traces=log, min_gap=4, fill_gaps=True).coverage
    assert {gap.kind for gap in before.gaps} == {"tool", "path", "request"}
    after = audit("s.yaml", traces=log, min_gap=4).coverage
    assert (after.gaps, after.stale) == ([], [])
    assert after.snapshots == 5 + len(before.added)


def test_since_leaves_out_older_traffic_and_a_session_counts_once(shop):
    def run(id, day, tool, **keys):
        return shop.chat(id, PARCEL, tool, timestamp=f"2025-06-0{day}T09:00:00Z", **keys)

    shop.suite({"expect": {"tools": "reply"}})
    shop.traffic(
        run("old", 1, "fax"),
        run("second", 4, "track", session_id="s"),
        run("first", 3, "find", session_id="s"),
        shop.chat("undated", PARCEL, "fax"),
    )
    result = shop.audit(since="2025-06-02", fill_gaps=True)
    assert result.coverage.conversations == 1
    assert "left out 1 trace with no time to select by" in result.warnings
    assert [(gap.name, gap.case) for gap in result.coverage.gaps] == [
        ("find", "trace-first+1"),
        ("track", "trace-first+1"),
    ]
