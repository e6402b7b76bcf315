import json
import random
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from otlp_spans import records, request, run, trace_id

import casewright
from casewright import CasewrightError
from casewright.cli.main import dispatch
from casewright.formats.traces import read_traces
from casewright.formats.traces.stored import read_stored
from casewright.limits import MB
from casewright.trace_store.records import fault_record, score_record
from casewright.trace_store.store import Retention, TraceStore


@pytest.fixture
def store():
    with TraceStore(create=True) as store:
        yield store


def vote(number, rating, **more):
    feedback = {"feedback_id": f"f{number}", "trace_id": trace_id(number), "rating": rating}
    value = float(rating == "positive")
    return score_record(trace_id(number), f"f{number}", "user_feedback", value, feedback | more)


def only(store):
    [stored] = read_stored(store)
    return stored


def test_a_store_reads_as_the_same_spans_do_in_a_file(store, write):
    store.add(records(run(1)))
    [in_file] = read_traces([write("spans.json", json.dumps(request(run(1))))])
    for path in (store.folder, store.path, store.folder.parent):
        assert [found.trace for found in read_traces([path]) if len(found) > 1] == [in_file.trace]


def test_only_the_owner_can_read_a_store_and_git_ignores_it(project):
    subprocess.run(["git", "init", "-q"], check=True)
    (project / "made").mkdir(mode=0o755)
    for folder in (None, "deep/new", "made"):
        with TraceStore(folder, create=True) as store:
            store.add(records(run(1)))
            files = [store.folder, *store.folder.glob("*.db*")]
            assert len(files) == 4 and not any(file.stat().st_mode & 0o077 for file in files)
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""


def test_a_folder_with_other_files_is_left_alone(write, project):
    write("mine/notes.txt", "mine")
    with pytest.raises(CasewrightError, match="a folder of its own"):
        TraceStore("mine", create=True)
    assert [path.name for path in (project / "mine").iterdir()] == ["notes.txt"]
    with pytest.raises(CasewrightError, match="no trace store"):
        TraceStore()


def test_a_newer_or_damaged_store_is_refused(store):
    store.close()
    with closing(sqlite3.connect(store.path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(CasewrightError, match="upgrade casewright"):
        TraceStore()
    store.path.write_bytes(b"not a database" * 100)
    with pytest.raises(CasewrightError, match="start a new store"):
        TraceStore()


def test_writers_that_start_together_all_finish():
    def add(number):
        with TraceStore("new", create=True) as store:
            store.add(records(run(number) + run(9)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(1, 5)))
    with TraceStore("new") as store:
        assert [len(store.records(id)) for id in store.ids()] == [3] * 5


def test_a_cursor_sees_exactly_the_traces_that_changed(store):
    chance = random.Random(1)
    pool = [r for number in range(1, 30) for r in [*records(run(number)), vote(number, "negative")]]
    held, cursor = set(), 0
    for _ in range(60):
        batch = chance.choices(pool, k=chance.randrange(8))
        new = set(batch) - held
        assert store.add(batch).records == len(new)
        held |= new
        changes = list(store.changes(cursor))
        assert sorted(change.id for change in changes) == sorted({r.trace_id for r in new})
        assert changes == [store.last_change(change.id.upper()) for change in changes]
        cursor = changes[-1].cursor if changes else cursor
    assert {record for id in store.ids() for record in store.records(id)} == held


def test_a_late_span_completes_a_trace_and_feedback_may_come_first(store):
    store.add([vote(1, "negative")])
    assert only(store).trace is None and len(only(store).feedback) == 1
    store.add(records(run(1)[:2]))
    assert only(store).trace.incomplete
    store.add(records(run(1)[2:]))
    trace = only(store).trace
    assert (trace.incomplete, trace.scores) == (None, {"user_feedback": 0})


def test_a_fault_spoils_a_trace_until_the_span_comes_and_never_after(store):
    model, tool, agent = records(run(1))
    fault = fault_record(tool.trace_id, tool.key, "a span was lost")
    store.add([model, fault, agent])
    assert only(store).trace.incomplete == "a span was lost"
    store.add([tool, fault])
    assert only(store).trace.incomplete is None


def test_pruning_by_age_counts_from_the_last_change(store, monkeypatch):
    now = time.time()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now - 40 * 86400)
        store.add(records(run(1) + run(2)))
    store.add([vote(1, "positive")])
    assert store.prune(Retention()) == 1
    assert only(store).trace.name == "shop" and only(store).id == trace_id(1)


def test_pruning_by_size_takes_whole_traces_and_gives_the_room_back(store):
    for number in range(1, 101):
        store.add(records(run(number, answer="word " * 10_000)))
    assert store.prune(Retention(max_mb=1)) > 70
    kept = list(store.ids())
    assert len(kept) > 5 and kept == [trace_id(n) for n in range(101 - len(kept), 101)]
    assert all(len(store.records(id)) == 3 for id in kept)
    assert store.path.stat().st_size <= 1.1 * MB


def test_the_rest_of_a_pruned_trace_is_not_taken_for_all_of_it(store):
    store.add(records(run(1)[:2]))
    store.prune(Retention(keep_days=1e-12))
    store.add(records(run(1)[2:]))
    assert "pruned" in only(store).trace.incomplete


def test_traces_prints_a_store_masked_by_the_projects_rules(store, write, capsys):
    write("s.yaml", "name: s\nmasking: {patterns: {member: 'M-\\d+'}}\ncases: []")
    asked = "I am Ines Okafor, ines@fastmail.com, M-7781"
    store.add(records(run(1, asked, result={"customer_name": "Ines Okafor"})))
    for flags in ([], ["--json"]):
        assert dispatch(["traces", str(store.folder), *flags]) == 0
        out = capsys.readouterr().out
        assert "I am" in out and not any(text in out for text in ("Okafor", "fastmail", "7781"))


def test_cases_come_from_a_stores_traces_and_feedback(store, project):
    store.add(records(run(1, "Mail ines@fastmail.com") + run(2, "Is B204 late?") + run(3)[:2]))
    store.add([vote(n, "negative", corrected_output="It comes on Monday.") for n in (2, 3)])
    folder = str(store.folder)
    assert dispatch(["suite", "from-traces", folder, "--save", "a.yaml"]) == 0
    assert len(casewright.load_suite("a.yaml").cases) == 2
    assert "fastmail" not in (project / "a.yaml").read_text()
    assert dispatch(["suite", "from-feedback", folder, "--save", "b.yaml"]) == 0
    [case] = casewright.load_suite("b.yaml").cases
    assert case.input == "Is B204 late?" and case.snapshot


def test_a_store_of_the_first_schema_opens(project):
    with closing(sqlite3.connect(project / "casewright-traces.db")) as database:
        database.executescript(Path(__file__).with_name("schema-1.sql").read_text())
    with TraceStore(project) as store:
        found = only(store)
        assert (found.trace.output, found.feedback[0].rating) == ("It has shipped.", "negative")
        assert store.retention().keep_days == 400 and store.add(records(run(2))).records == 3


@pytest.mark.parametrize(
    "command",
    [
        "from-traces",
        "from-traces .casewright",
        f"from-traces --trace {trace_id(1)} --no-effects",
        "from-feedback .casewright/collected",
        "from-feedback f.json --traces .casewright/collected",
    ],
)
def test_a_store_is_never_converted_unmasked(store, command, write, project, capsys):
    store.add([*records(run(1)), vote(1, "positive")])
    write("f.json", json.dumps([{"feedback_id": 1, "trace_id": trace_id(1), "score": 1}]))
    assert dispatch(["suite", *command.split(), "--save", "s.yaml", "--no-mask"]) == 2
    assert "drop --no-mask" in capsys.readouterr().err and not (project / "s.yaml").exists()
