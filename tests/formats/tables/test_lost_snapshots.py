import pytest

import casewright as cw
from casewright.core import RecordedCall, Snapshot
from casewright.curate import export_suite
from casewright.ingest.import_file import import_suite

paid = []


@cw.tool(kind="write")
def pay():
    paid.append(1)
    return "ok"


@pytest.fixture(autouse=True)
def recorded_suite():
    paid.clear()
    snapshot = Snapshot(calls=[RecordedCall(tool="pay", result="ok")])
    expect = {"assertions": ["It pays."], "contains": ["ok"]}
    cases = [
        cw.Case(id=id, input=id, expect=expect, snapshot=recording)
        for id, recording in (("recorded", snapshot), ("plain", None))
    ]
    cw.save_suite(cw.Suite(name="s", cases=cases), "s.yaml")


def run(suite, **changes):
    case = suite.cases[0].replace(expect={"contains": ["ok"]}, **changes)
    return cw.run_suite(
        cw.Suite(name="s", cases=[case]), agent=lambda said: pay(), run_history=False
    )


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("format", "file"),
    [
        *((format, f"out.{format}") for format in ("csv", "tsv", "xlsx")),
        ("agentic-evals", "out.yaml"),
        ("agentlens", "out.yaml"),
        ("k2view", "out.csv"),
        ("agentcore", "out.json"),
    ],
)
def test_a_case_that_comes_back_without_its_snapshot_runs_live_only_on_request(format, file):
    export_suite("s.yaml", file, format=format, allow_loss=True)
    back = import_suite(file)
    assert [(c.needs_snapshot, c.tags, c.description) for c in back.cases] == [
        (True, [], None),
        (False, [], None),
    ]
    with pytest.raises(cw.CasewrightError, match="snapshot of recorded was left behind"):
        run(back)
    assert not paid
    run(back, live=True)
    assert paid


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_so_does_one_that_is_imported_with_its_snapshot_ignored():
    with pytest.raises(cw.CasewrightError, match="left behind"):
        run(import_suite("s.yaml", ignore=["snapshot"]))
