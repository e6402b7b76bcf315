"""Effects, stubs, data, faults, approvals and recordings, in each way to run or move a suite."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import casewright
from casewright import CasewrightError, curate, run_suite
from casewright.formats.suites import WRITABLE_FORMATS, module_of

WITHOUT_DATA = ("effects", "stubs", "faults", "approvals", "recordings")
APPROVE = ("suite", "approve", "evals/shop.suite.json", "--store", "store", "--approver", "qa")
#: A file that a feature needs, and an edit of it.
CHANGES = {
    "data": ("evals/shop.sql", "tom.reed", "tim.reed"),
    "stub module": ("evals/fakes.py", "42", "43"),
}


def change(name, undo=False):
    path, old, new = CHANGES[name]
    text = Path(path).read_text(encoding="utf-8")
    Path(path).write_text(text.replace(new, old) if undo else text.replace(old, new), "utf-8")


def interrupt(*_):
    raise KeyboardInterrupt


def test_shards_merge_unless_a_file_changed_between_them(shop, capsys):
    for n in (1, 2):
        shop.command("run", shop.suite, "--shard", f"{n}/2", "--save", f"{n}.json", code=n - 1)
    shop.command("merge", "1.json", "2.json", "--save", "all.json", code=1)
    shop.require_verdicts("all.json")
    assert not [name for name in ("1.json", "all.json") if b"okafor" in Path(name).read_bytes()]
    for name in CHANGES:
        change(name)
        late = run_suite(shop.suite, shard="2/2")
        with pytest.raises(CasewrightError, match="was changed between them"):
            casewright.merge(["1.json", late])
        change(name, undo=True)


def test_a_run_resumes_unless_a_file_has_changed(shop):
    with pytest.raises(KeyboardInterrupt):
        run_suite(shop.suite, concurrency=1, progress=interrupt)
    for name in CHANGES:
        change(name)
        with pytest.raises(CasewrightError, match="has changed"):
            run_suite(shop.suite, resume=True)
        change(name, undo=True)
    shop.require_verdicts(run_suite(shop.suite, resume=True))


def test_a_resumed_run_still_updates_its_recordings(shop):
    shop.keep("stubs", isolation="inline", concurrency=1, model_calls="reuse")
    Path("recording").touch()
    shutil.rmtree(folder := Path("evals/model_calls/shop"))
    with pytest.raises(KeyboardInterrupt):
        run_suite(shop.suite, update_recordings=True, progress=interrupt)
    assert len(list(folder.iterdir())) == 1
    shop.command("run", shop.suite, "--resume")
    assert len(list(folder.iterdir())) == 2


def test_a_resumed_dry_run_still_writes_nothing(shop):
    shop.keep("effects", isolation="inline", concurrency=1, model_calls="live")
    Path("recording").touch()
    curate.drop_snapshot_call(shop.suite, ["right-effects", "wrong-effects"], "find_order")
    before = Path(shop.suite).read_bytes()
    with pytest.raises(KeyboardInterrupt):
        run_suite(shop.suite, tools="extend", dry_run=True, progress=interrupt)
    shop.command("run", shop.suite, "--resume")
    assert Path(shop.suite).read_bytes() == before
    assert run_suite(shop.suite, tools="extend") and Path(shop.suite).read_bytes() != before


def test_a_cluster_plays_all_but_data(shop):
    pytest.importorskip("distributed")
    with pytest.raises(CasewrightError, match="`data` cannot run on a cluster"):
        run_suite(shop.suite, cluster="local")
    shop.keep(*WITHOUT_DATA)
    shop.require_verdicts(run_suite(shop.suite, cluster="local"), WITHOUT_DATA)


def test_the_pytest_plugin(shop):
    words = ["-q", "-p", "casewright.pytest_plugin.hooks", "--junitxml=j.xml"]
    subprocess.run([sys.executable, "-m", "pytest", "--disable-plugin-autoload", *words])
    tests = list(ElementTree.parse("j.xml").iter("testcase"))
    outcomes = {(test.get("name")[:5], *(part.tag for part in test[1:])) for test in tests}
    assert len(tests) == 12 and outcomes == {("right",), ("wrong", "failure")}
    shop.require_nothing_real()


def test_a_version_and_its_export_outlive_the_drafts_data(shop):
    shop.command(*APPROVE, "--allow-pii")
    shop.command("suite", "export", "shop@1", "--store", "store", "--save", "ci/shop.json")
    Path("evals/shop.sql").unlink()
    shop.require_verdicts(run_suite(casewright.load_suite("shop@1", store="store")))
    shop.require_verdicts(run_suite("ci/shop.json"))
    recording = Path("evals/model_calls/shop/wrong-data.json")
    recording.write_bytes(recording.read_bytes().replace(b"Who", b"Why"))
    with pytest.raises(CasewrightError, match="changed since it was made"):
        run_suite("ci/shop.json")


def test_a_drafts_export_takes_all_but_its_code_along(shop):
    shop.command("suite", "export", shop.suite, "--save", "ci/shop.yaml")
    [lacking] = run_suite("ci/shop.yaml", select=casewright.Selection(cases="right-stubs")).trials
    assert lacking.status == "error" and "fakes" in lacking.reason
    shutil.copy("evals/fakes.py", "ci")
    shutil.rmtree("evals")
    shop.require_verdicts(run_suite("ci/shop.yaml", model_calls="reuse"))


@pytest.mark.parametrize("format", WRITABLE_FORMATS)
def test_another_tools_format_refuses_each_feature_by_name(shop, format):
    shop.write(shop.read() | {"expect": {"contains": "Bye", "answer": "Bye."}})
    path = Path(f"out{module_of(format).SUFFIXES[0]}")
    with pytest.raises(CasewrightError) as refusal:
        curate.export_suite(shop.suite, path, format=format)
    for lost in ("`effects`", "`stubs`", "`data`", "`faults`", "`approvals`", "recorded model"):
        assert lost in str(refusal.value)
    assert not path.exists()


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_table_carries_stubs_faults_and_approvals_and_refuses_the_rest(shop, name):
    with pytest.raises(CasewrightError, match="cannot hold the `data`"):
        curate.export_suite(shop.suite, name, allow_loss=True)
    kept = "stubs", "faults", "approvals"
    shop.keep(*kept)
    suite = shop.read()
    shop.write(suite | {"stubs": suite["cases"][0]["stubs"]})
    with pytest.raises(CasewrightError, match="would call the model"):
        curate.export_suite(shop.suite, name)
    shop.command("suite", "export", shop.suite, "--save", name, "--allow-loss")
    shop.command("suite", "import", name, "--save", "evals/back.yaml", "--no-mask")
    report = run_suite("evals/back.yaml", agent="seam_agent:run", isolation="inline")
    shop.model.requests.clear()
    shop.require_verdicts(report, kept)


@pytest.mark.parametrize(
    "keys",
    [
        {"expect": {"effects": [{"tool": "settle", "args": {"to": "@"}}]}},
        {"expect": {"changes": [{"table": "people", "added": {"note": "@"}}]}},
        {"expect": {"state": {"query": "SELECT id FROM people WHERE note = '@'", "rows": []}}},
        {"stubs": [{"tool": "find_order", "error": "KeyError: @"}]},
        {"faults": [{"tool": "settle", "kind": "exception", "error": "KeyError: @"}]},
        {"faults": [{"tool": "settle", "kind": "malformed", "result": '{"to": "@'}]},
        {"approvals": [{"tool": "settle", "answer": "yes", "resume": True, "resume_with": "@"}]},
    ],
    ids=json.dumps,
)
def test_approval_finds_a_value_that_only_one_field_has(shop, write, keys):
    write("plain.sql", "CREATE TABLE people (id INTEGER PRIMARY KEY, note TEXT);")
    data = {"shop": {"path": "plain.sql", "kind": "sqlite"}}
    case = {"id": "one", "input": "Hi", "data": data, "expect": {"contains": "Bye"}} | keys
    write("one.json", json.dumps({"name": "one", "cases": [case]}).replace("@", shop.email))
    with pytest.raises(CasewrightError, match="found 1 email"):
        casewright.SuiteStore("store").approve("one.json", approver="qa")
    shop.command("suite", "mask", "one.json")
    assert "okafor" not in Path("one.json").read_text(encoding="utf-8")
    casewright.check_suite("one.json")


def test_masking_reaches_every_feature_with_one_mapping(shop):
    shop.command(*APPROVE, code=6)
    shop.command("suite", "mask", shop.suite)
    Path("evals/shop.sql").unlink()  # The suite has a masked copy, as a warning says.
    shop.command(*APPROVE, "--allow-unreviewed")
    files = [p for top in ("evals", "store") for p in Path(top).rglob("*") if p.is_file()]
    assert not [p for p in files if b"okafor" in p.read_bytes() and ".casewright" not in p.parts]
    shop.require_verdicts(run_suite(casewright.load_suite("shop@1", store="store")))
