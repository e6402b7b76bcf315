import asyncio
import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import wraps
from itertools import permutations
from pathlib import Path

import pytest
from pydantic import BaseModel

import casewright
from casewright import CasewrightError, Suite, load_suite, run_suite, save_suite
from casewright.core import Snapshot


@casewright.tool
def search(query: str, limit: int = 5) -> dict:
    raise AssertionError("the real tool ran")


def replayed(agent, calls, **settings):
    snapshot = Snapshot(calls=[{"tool": "search", **call} for call in calls])
    case = {"id": "a", "input": "q", "snapshot": snapshot, "expect": {"not_contains": "ran"}}
    return run_suite(
        Suite(name="s", agent=agent, cases=[case], **settings), run_history=False
    ).trials[0]


def recordings(*queries):
    return [{"args": {"query": query}, "result": {"n": n}} for n, query in enumerate(queries)]


def test_calls_replay_in_any_order_and_repeats_keep_their_sequence():
    for order in set(permutations("aabc")):
        trial = replayed(lambda _, o=order: [search(q)["n"] for q in o], recordings(*"abac"))
        answers = {"a": [0, 2], "b": [1], "c": [3]}
        assert trial.output == [answers[query].pop(0) for query in order]
        assert all(call.replayed for call in trial.trace.calls())


def test_a_recording_from_a_trace_gets_defaults_and_its_text_is_parsed():
    calls = [{"args": {"query": "a"}, "result": '{"n": 1}'}]
    assert replayed(lambda _: search(limit=5.0, query="a"), calls).output == {"n": 1}


@pytest.mark.parametrize(
    ("queries", "explanation"),
    [
        (["b"], 'nearest is search({"query": "a"}), which differs in query'),
        (["a", "a"], "it was recorded 1 time, and the agent called it once more"),
    ],
)
def test_a_miss_of_no_known_kind_is_an_error_even_if_the_agent_swallows_it(queries, explanation):
    def agent(_):
        with suppress(Exception):
            for query in queries:
                search(query)
        return "it ran badly"

    trial = replayed(agent, recordings("a"))
    assert trial.status == "error"
    assert explanation in trial.reason
    assert "under `tools.reads` or `tools.writes`" in trial.reason


@pytest.mark.parametrize("rule", [{"ignore": {"search": ["query"]}}, {"by_order": ["search"]}])
def test_a_suite_can_loosen_the_match(rule):
    trial = replayed(lambda _: [search("y"), search("x")], recordings("a", "b"), tools=rule)
    assert trial.output == [{"n": 0}, {"n": 1}]


def test_a_live_tool_runs_and_the_calls_inside_it_replay():
    @casewright.tool
    def delegate():
        return search("a")

    trial = replayed(lambda _: delegate(), recordings("a"), tools={"live": ["delegate"]})
    assert (trial.status, trial.output) == ("passed", {"n": 0})


def test_a_call_that_went_live_or_could_not_be_seen_is_an_error():
    seen = replayed(lambda _: casewright.record_call("search", {"query": "a"}), recordings("a"))
    assert (seen.status, "ran for real" in seen.reason) == ("error", True)
    assert replayed(lambda _: "ok", recordings("a")).status == "error"


def test_a_thread_with_no_trial_never_reaches_the_real_tool():
    trial = replayed(lambda _: ThreadPoolExecutor().submit(search, "a").result(), recordings("a"))
    assert trial.status == "error"
    assert "OutsideTrial" in trial.trace.error


def test_a_name_in_a_snapshot_is_never_imported_or_called():
    calls = [{"args": {"query": "a"}, "error": {"type": "exec", "args": ["open('pwned', 'w')"]}}]
    assert replayed(lambda _: search("a"), calls).reason.startswith("the agent raised exec")
    assert not Path("pwned").exists()


GUESS = "review these under `tools`, as some are guesses: reads: get"


class Order(BaseModel):
    placed: date
    total: Decimal


@dataclass
class Point:
    x: tuple[int, int]


class Opaque:
    def __init__(self, n):
        self.n = n


class NotFound(Exception):
    def __init__(self, id):
        super().__init__(f"no order {id}")


def recorded_then_replayed(agent):
    case = {"id": "a", "input": "q", "expect": {"no_error": {"tools": False}}}
    save_suite(Suite(name="s", cases=[case]), "s.yaml", force=True)
    recording = run_suite("s.yaml", agent=agent, tools="record")
    replay = run_suite("s.yaml", agent=agent, tools="replay")
    assert replay.trials[0].status == "passed"
    assert all(call.replayed for call in replay.trials[0].trace.calls())
    return recording, replay


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Order, Order(placed=date(2025, 6, 1), total=Decimal("1.10"))),
        (list[Point] | None, [Point((1, 2))]),
        (dict[int, set[str]], {1: {"a", "b"}}),
        (datetime, datetime(2025, 6, 1, 9, 30, tzinfo=UTC)),
        (bytes, b"\xff\x00"),
        (bytes, b"text"),
        (str, '{"a": 1}'),
    ],
)
def test_a_result_is_rebuilt_from_the_return_annotation(annotation, value):
    @casewright.tool
    def get() -> annotation:
        return value

    seen = []
    recording, _ = recorded_then_replayed(lambda _: seen.append(get()))
    assert (seen, type(seen[1]), recording.run.warnings) == ([value, value], type(value), [GUESS])


def test_an_opaque_result_is_flagged_when_recorded_unless_it_has_a_codec():
    plain = casewright.tool(lambda: Opaque(1), name="get")
    recording, _ = recorded_then_replayed(lambda _: bool(plain()))
    assert "returned a Opaque that will not replay" in recording.run.warnings[0]
    coded = casewright.tool(lambda: Opaque(1), name="get", codec=(lambda o: o.n, Opaque))
    recording, replay = recorded_then_replayed(lambda _: coded().n)
    assert (recording.run.warnings, replay.trials[0].output) == ([GUESS], 1)


def test_methods_generators_coroutines_and_exceptions_replay():
    class Shop:
        @casewright.tool(ignore=["connection"])
        async def find(self, id, connection):
            real.append("find")
            raise NotFound(id)

        @casewright.tool
        def pages(self) -> Iterator[Point]:
            real.append("pages")
            yield Point((1, 2))

    async def agent(_):
        try:
            await asyncio.create_task(Shop().find("B204", object()))
        except NotFound as error:
            return [str(error), [page.x for page in Shop().pages()]]

    real = []
    _, replay = recorded_then_replayed(agent)
    assert (replay.trials[0].output, real) == (["no order B204", [[1, 2]]], ["find", "pages"])


SHOP = """
    import json, casewright
    @casewright.tool
    def account(email: str) -> dict:
        return json.load(open("live.json"))[email]
    def run(text):
        return f"{account(text.split()[-1])['plan']} on {casewright.now():%Y}"
    def blind(text):
        return "gold"
"""
SUITE = """
    name: shop  # keep me
    agent: shop:run
    cases:
      - id: plan
        input: My plan, for ana@shop.test
        expect: {contains: gold}
"""


def test_a_recorded_case_is_masked_travels_and_outlives_the_live_data(write, cli):
    write("shop.py", SHOP), write("suites/s.yaml", SUITE)
    write("live.json", json.dumps({"ana@shop.test": {"plan": "gold"}}))
    assert "no snapshot" in cli("run", "suites/s.yaml", "--tools", "replay", code=2).stderr
    cli("run", "suites/s.yaml", "--tools", "record")
    written = "".join(p.read_text() for p in Path("suites").rglob("*.*") if p.is_file())
    assert "# keep me" in written
    assert "ana@shop.test" not in written
    Path("live.json").unlink()
    cli("run", "suites/s.yaml")
    cli("run", "suites/s.yaml", "--tools", "live", code=3)

    store = casewright.SuiteStore("store")
    store.approve("suites/s.yaml", approver="qa", allow_unreviewed=True)
    store.export("shop@1", "build/s.json")
    assert run_suite("build/s.json").exit_code == 0
    with pytest.raises(CasewrightError, match="an approved version cannot change"):
        run_suite("build/s.json", tools="record")
    for folder, command in (
        ("store/shop", ["suite", "verify", "--store", "store"]),
        ("build", ["run", "build/s.json"]),
    ):
        [snapshot] = Path(folder, "snapshots").iterdir()
        snapshot.write_text(snapshot.read_text().replace("gold", "iron"))
        assert "no longer matches its hash" in cli(*command, code=6).stderr


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("{}")])
def test_recording_again_mends_a_lost_or_damaged_snapshot(harm):
    plan = casewright.tool(lambda: "gold", name="plan")
    recorded_then_replayed(lambda text: plan())
    [file] = Path("snapshots").iterdir()
    whole = file.read_bytes()
    harm(file)
    run_suite("s.yaml", agent=lambda text: plan(), tools="record")
    assert file.read_bytes() == whole


def test_recording_warns_when_it_captured_nothing(write):
    write("s.yaml", SUITE)
    report = run_suite("s.yaml", agent=lambda text: "gold", tools="record")
    assert report.run.warnings[0].startswith("nothing was recorded for plan: no tool was captured")
    assert load_suite("s.yaml").cases[0].snapshot is None


@pytest.mark.parametrize(
    ("reading", "settings"),
    [
        ("casewright.now()", {"concurrency": 12, "workers": 2}),
        ("casewright.now()", {"concurrency": 12, "isolation": "inline"}),
        (
            "datetime.datetime.now(datetime.UTC)",
            {"concurrency": 12, "workers": 2, "clock": "process"},
        ),
    ],
)
def test_concurrent_cases_each_see_their_own_time(write, reading, settings):
    source = (
        f"import casewright, datetime, time\ndef run(_): time.sleep(.05); return {reading}.year"
    )
    write("dated.py", source)
    cases = [
        {"id": str(year), "input": 1, "now": f"{year}-06-01", "expect": {"equals": year}}
        for year in range(2001, 2013)
    ]
    cases.append({"id": "today", "input": 1, "expect": {"equals": datetime.now(UTC).year}})
    report = run_suite(Suite(name="s", agent="dated:run", cases=cases, **settings))
    assert report.summary.passed == 13
    assert casewright.now().year == datetime.now(UTC).year


def test_the_whole_clock_is_refused_where_trials_share_a_process():
    suite = Suite(name="s", agent=str, clock="process", cases=[{"id": "a", "input": 1}])
    with pytest.raises(CasewrightError, match="cannot each move its clock"):
        run_suite(suite)


async def halve(number):
    return {2: 1}[number]


class Halver:
    async def __call__(self, number):
        return await halve(number)


@pytest.mark.parametrize("function", [Halver(), wraps(halve)(lambda number: halve(number))])
def test_a_tool_that_is_async_under_a_plain_cover_is_awaited(function):
    tool = casewright.tool(function, name="halve")

    async def agent(number):
        with suppress(KeyError):
            return await tool(number)

    recording = Snapshot(calls=[{"tool": "halve", "args": {"number": 8}, "result": 4}])
    cases = [{"id": 2, "input": 2}, {"id": 3, "input": 3}]
    cases.append({"id": 8, "input": 8, "snapshot": recording})
    trials = run_suite(Suite(name="s", agent=agent, expect={"no_error": True}, cases=cases)).trials
    assert [trial.status for trial in trials] == ["passed", "failed", "passed"]
    assert [trial.trace.calls()[0].result for trial in trials] == [1, None, 4]


def test_outside_a_trial_a_generator_keeps_its_return_value():
    @casewright.tool
    def pages():
        yield from ()
        return "the end"

    with pytest.raises(StopIteration, match="the end"):
        next(pages())
