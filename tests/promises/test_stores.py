"""The trace store, the inbox and the other state of a project open whole in every later release.

Each folder in stores/ was written by scripts/write_store_samples.py, and is never edited.
"""

import json
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import httpx
import pytest

import casewright
from casewright import CasewrightError, Inbox
from casewright.core.base import parse_time
from casewright.formats.traces.stored import read_stored
from casewright.trace_store.store import TraceStore
from casewright.triage.decisions import read_records

PROMISES = Path(__file__).parent


@pytest.fixture(autouse=True, params=sorted((PROMISES / "stores").iterdir()), ids=lambda p: p.name)
def stored(request, project, monkeypatch):
    shutil.copytree(request.param, project, dirs_exist_ok=True)
    Path("journals").rename(".casewright")
    monkeypatch.setenv("CASEWRIGHT_HOME", "home")
    yield
    sys.modules.pop("store_agent", None)


def read(path):
    return json.loads(Path(path).read_bytes())


def one(pattern):
    return min(Path().glob(pattern))


def pull(monkeypatch):
    """Pull from a Phoenix that has nothing new, and return the queries for spans."""
    queries = []

    def answer(request):
        if request.url.path.endswith("/spans"):
            queries.append(request.url.params)
        return httpx.Response(200, json={"data": []})

    monkeypatch.setenv("PHOENIX_COLLECTOR_ENDPOINT", "http://127.0.0.1:6006")
    monkeypatch.setattr(
        "httpx.Client", partial(httpx.Client, transport=httpx.MockTransport(answer))
    )
    casewright.pull("phoenix")
    return queries


def test_collected_and_pulled_traces_with_their_feedback_scores_and_faults():
    with TraceStore() as store:
        made_up, _, disliked, damaged, pulled = read_stored(store)
        assert store.retention().keep_days == 36_500
    assert (made_up.trace.output, made_up.trace.incomplete) == ("You get $99.10 back.", None)
    assert [call.result for call in made_up.trace.calls()] == [{"status": "shipped"}]
    assert [(each.rating, each.comment) for each in disliked.feedback] == [("negative", "Not yet")]
    assert damaged.trace.incomplete == "a span could not be decoded"
    assert [call.name for call in pulled.trace.calls()] == ["get_order", "track"]
    assert pulled.trace.scores == {"helpfulness": 0.9}


def test_a_pull_goes_on_from_its_cursor(monkeypatch):
    with closing(sqlite3.connect(one("home/collected/casewright-traces.db"))) as database:
        [(note,)] = database.execute("SELECT value FROM notes WHERE name LIKE 'pull-%'")
    [query] = pull(monkeypatch)
    start = parse_time(query["start_time"]).timestamp()
    assert start == pytest.approx(json.loads(note)["earliest"], abs=0.01)


@pytest.mark.parametrize("has_state", [True, False])
def test_the_inbox_keeps_its_groups_and_decisions(has_state):
    if not has_state:
        one("home/collected/inbox-*.db").unlink()
    inbox = Inbox("shop.json")
    assert bool(inbox.update(quiet_minutes=0).scored) != has_state
    then, now = read("groups.json"), [group.to_data() for group in inbox.groups(closed=True)]
    assert {group["state"] for group in then} == {"guarded", "dismissed"}
    for old, new in zip(then, now, strict=True):
        assert all(new[key] == old[key] for key in ("id", "state", "users", "case", "last_at"))
    for id, record in read_records(Path("shop.json")).items():
        assert (
            read(f"shop.inbox/{id}.json").items() <= ({"inbox_group": 1} | record.to_data()).items()
        )


def test_a_recording_from_a_trace_replays():
    suite = casewright.load_suite("traced.json").replace(max_recording_age_days=36_500)
    [trial] = casewright.run_suite(suite, model_calls="replay", isolation="inline").trials
    assert (trial.trace.output, trial.model_calls.replayed) == ("Good day.", 1)


def test_what_a_live_run_found_stale_stays_so():
    assert {trial.status for trial in casewright.run_suite("stale.json").trials} == {"error"}
    Path("home/stale-results.json").unlink()
    assert casewright.run_suite("stale.json")


def test_an_interrupted_move_is_finished():
    ids = [[c.id for c in casewright.load_suite(name).cases] for name in ("from.json", "to.json")]
    assert ids == [["from-2"], ["to-1", "to-2", "from-1"]]
    assert not list(Path(".casewright").glob("*.journal"))


@pytest.mark.parametrize(
    ("pattern", "use"),
    [
        (
            "home/collected/casewright-traces.db",
            lambda: casewright.curate.list_traces(["home/collected"]),
        ),
        ("home/collected/inbox-*.db", lambda: Inbox("shop.json").groups()),
        ("shop.inbox/*.json", lambda: Inbox("shop.json").groups()),
        ("model_calls/*/*.json", lambda: casewright.run_suite("traced.json", model_calls="reuse")),
        (".casewright/from*.journal", lambda: casewright.load_suite("from.json")),
    ],
    ids=lambda part: part if isinstance(part, str) else "",
)
def test_a_file_from_a_later_release_is_refused_and_left_alone(pattern, use):
    if (path := one(pattern)).suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 99")
    else:
        numbered = re.sub(rb'("(?:format|inbox_group)": ?)1', rb"\g<1>99", path.read_bytes())
        path.write_bytes(numbered)
    before = path.read_bytes()
    with pytest.raises(CasewrightError, match="upgrade casewright"):
        use()
    assert path.read_bytes() == before


def test_no_sample_names_the_machine_that_wrote_it():
    files = [path for path in PROMISES.glob("*/**/*") if path.is_file() and path.suffix != ".pyc"]
    place = re.compile(rb'["\s(]/(tmp|home|Users|root|work|var)/')
    assert [path for path in files if place.search(path.read_bytes())] == []
