"""What users stored with a release opens, whole, in every later one.

Each folder in formats/ was written by scripts/write_format_samples.py, and is never edited.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

import casewright
from casewright import CasewrightError, curate
from casewright.optimizer.store import improvements_of
from casewright.privacy.mapping_store import load_mappings
from casewright.storage.renames import read_renames
from casewright.suites.project_settings import starting_settings
from casewright.suites.trash import deletions, restore


@pytest.fixture(
    autouse=True, params=sorted(Path(__file__).with_name("formats").iterdir()), ids=lambda p: p.name
)
def stored(request, project, monkeypatch):
    shutil.copytree(request.param, project, dirs_exist_ok=True)
    monkeypatch.setenv("CASEWRIGHT_HOME", "home")


def read(path):
    text = Path(path).read_text(encoding="utf-8")
    return (
        json.loads(json.dumps(yaml.safe_load(text), default=str))
        if "yaml" in str(path)
        else json.loads(text)
    )


def assert_holds(now, then):
    """A later release may add keys, but must lose and change nothing."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


def test_a_draft_and_its_snapshots():
    suite = casewright.check_suite("shop.yaml")
    assert_holds(suite.model_dump(mode="json"), read("shop.yaml"))
    for case in filter(lambda case: case.snapshot, suite.cases):
        snapshot = case.snapshot.load().model_dump(mode="json")
        assert_holds(snapshot, read(f"snapshots/{case.snapshot.hash}.json"))
    assert starting_settings("shop_agent:run") == {"expect": {"no_error": True}}


@pytest.mark.parametrize("source", ["shop@1", "export/shop.json"])
def test_a_version_replays_and_still_pairs_with_its_baseline(cli, source):
    cli("suite", "verify", "--store", "store")
    suite = casewright.load_suite(source, store="store")
    select = casewright.Selection(cases=["order", "two-turns", "failing"])
    report, then = casewright.run_suite(suite, select=select), casewright.load_report("new.json")
    assert report.suite.hash == then.suite.hash
    for case, (trial, *_) in report.by_case().items():
        old = then.trials_of(case)[0]
        assert (trial.status, trial.case_hash) == (old.status, old.case_hash)
        assert [call.replayed for call in trial.trace.calls()] == [True] * len(old.trace.calls())


@pytest.mark.parametrize("name", ["main", "new"])
def test_reports_and_the_history(name):
    then, history = read(f"{name}.json"), casewright.RunStore()
    assert_holds(casewright.load_report(f"{name}.json").to_data(), then)
    assert_holds(history.report(name).to_data(), then)
    assert history.baseline("shop").run.name == "main"
    assert casewright.compare("main.json", name).verdict == "no_regression"
    assert casewright.gate(f"{name}.json", config="limits.yaml")


def test_the_history_takes_new_runs():
    casewright.run_suite("shop.yaml", select=casewright.Selection(cases="order"), name="later")
    assert [stored.run.name for stored in casewright.RunStore().runs()] == ["later", "new", "main"]


def test_a_folder_of_cases_with_its_stubs_baselines_and_real_values():
    if not Path("folder.yaml").exists():
        return  # The sample is older than these formats.
    suite = casewright.check_suite("folder.yaml")
    [file] = Path("folder-cases").glob("*.yaml")
    assert_holds(suite.case("mail").model_dump(mode="json"), read(file))
    assert [value.real for value in load_mappings(suite.cases)["mail"]] == ["ines@fastmail.com"]
    for baseline in ("baseline.json", "baseline/"):
        assert casewright.run_suite(suite, baseline=baseline).comparison.verdict == "no_regression"
        assert casewright.update_baseline(suite, baseline).measured == []


def test_a_recording_of_model_calls_replays_without_its_masking_key():
    if not Path("model_calls").exists():
        return  # The sample is older than this format.
    suite = casewright.load_suite("asking.yaml")
    suite = suite.replace(max_recording_age_days=36_500, isolation="inline")
    report = casewright.run_suite(suite, model_calls="replay")
    assert report and report.summary.model_calls.replayed == 2


def test_an_mcp_listing_stands_in_for_its_server():
    if not Path("mcp-tools").exists():
        return  # The sample is older than this format.
    pytest.importorskip("mcp")
    from casewright.core.agents.gateway import McpServer
    from casewright.gateway.listings import listings_for

    away = {"shop": McpServer(command=["false"])}
    listings, _ = listings_for(casewright.load_suite("shop.yaml"), away, {})
    assert_holds({"format": 1, **listings["shop"]}, read("mcp-tools/shop.json"))


def test_a_version_with_data_and_its_report_of_rows_faults_and_approvals(cli):
    if not Path("till.yaml").exists():
        return  # The sample is older than these formats.
    assert_holds(casewright.load_report("till.json").to_data(), read("till.json"))
    cli("suite", "verify", "--store", "till-store")
    then = casewright.load_report("till.json")
    assert casewright.load_suite("till.yaml").cases[0].faults[0].kind == "lost_reply"
    for source in ("till.yaml", "till@1"):
        report = casewright.run_suite(casewright.load_suite(source, store="till-store"))
        for case, [trial] in report.by_case().items():
            [old] = then.trials_of(case)
            assert (trial.status, trial.case_hash) == ("passed", old.case_hash)
            assert trial.trace.data == old.trace.data


def test_traces():
    [file] = Path("traces").iterdir()
    [found] = curate.read_traces(["traces"])
    then = {key: value for key, value in read(file).items() if key != "casewright_trace"}
    assert_holds(found.trace.model_dump(mode="json"), then)


def test_labels_and_an_improvement():
    assert_holds(casewright.load_labels("labels.yaml").model_dump(mode="json"), read("labels.yaml"))
    [improvement] = improvements_of("polite")
    assert_holds(improvement.to_data(), read("home/improve/1/improvement.json"))


def test_renames_and_deleted_cases():
    assert read_renames(casewright.RunStore().path).former_names == {"new": ["old"]}
    restore(deletions()[0].id)
    assert casewright.load_suite("shop.yaml").case("deleted").input == "Where is Z9"


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("shop.yaml", ["check", "shop.yaml"]),
        ("store/shop/1.json", ["suite", "verify", "--store", "store"]),
        ("main.json", ["gate", "main.json"]),
        ("limits.yaml", ["gate", "main.json", "--config", "limits.yaml"]),
        ("labels.yaml", ["labels", "summary", "labels.yaml"]),
        ("casewright.yaml", ["init"]),
        ("traces/*", ["traces", "traces"]),
    ],
)
def test_a_file_from_a_later_release_is_refused_clearly(capsys, pattern, command):
    from casewright.cli.main import dispatch

    [path] = Path().glob(pattern)
    data = read(path)
    data["format" if "format" in data else "casewright_trace"] = 99
    path.write_text(json.dumps(data), encoding="utf-8")
    assert dispatch(command) in (2, 6)
    assert "upgrade casewright" in "".join(capsys.readouterr())


def test_a_history_from_a_later_release_is_refused_clearly():
    with closing(sqlite3.connect("home/history.db")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(CasewrightError, match="upgrade casewright"):
        casewright.RunStore().runs()
