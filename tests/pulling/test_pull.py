import json
import os
import ssl
import threading
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count

import httpx
import pytest
from scripted_services import KEY, SERVICES, FakeScore, Refuse, spans_of

import casewright
from casewright import CasewrightError
from casewright.cli.main import dispatch
from casewright.formats.traces.stored import read_stored
from casewright.pulling import api
from casewright.trace_store.store import TraceStore
from casewright.traces.sampling import rating_of

HOUR, DAY = 3600, 86400
WHOLE = ["get_order", "track"]
# Loading the certificates takes longer than a whole pull.
CLIENT = partial(httpx.Client, verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))


def only(*names):
    return pytest.mark.parametrize("service", names, indirect=True)


@pytest.fixture(params=SERVICES)
def service(request, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("LANG", "MLFLOW_", "PHOENIX_"))]:
        if "_" in name:
            monkeypatch.delenv(name)
    monkeypatch.setattr(httpx, "Client", CLIENT)
    with closing(SERVICES[request.param]()) as service:
        for name, value in service.variables.items():
            monkeypatch.setenv(name, value)
        service.name, service.pull = request.param, partial(casewright.pull, request.param)
        yield service


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(api, "time", type("Clock", (), {"sleep": waits.append}))
    return waits


def add(service, numbers, ago):
    start = int(time.time() - ago)
    service.spans += (span for n in numbers for span in spans_of(n, start + n))


def stored(service):
    """Each trace in the store, by its number."""
    numbers = {service.trace_id(number): number for number in range(1, 200)}
    with TraceStore() as store:
        return {numbers[each.id]: each for each in read_stored(store)}


def whole(service):
    """The numbers of the traces that pass for whole, which they must then be."""
    found = {n: s.trace for n, s in stored(service).items() if s.trace and not s.trace.incomplete}
    for number, trace in found.items():
        assert (trace.input, trace.output) == (f"Where is B{number}?", "It has shipped.")
        assert [(call.name, call.args) for call in trace.seen_calls] == [
            (name, {"id": number}) for name in WHOLE
        ]
    return sorted(found)


def failing_from(request, status=400):
    requests = count(1)

    def before(path):
        if next(requests) >= request:
            raise Refuse(status, {})

    return before


def test_it_follows_the_pages_and_then_fetches_only_what_is_new(service):
    add(service, range(1, 6), 3 * DAY)
    add(service, [6, 7], 600)
    add(service, [8], 9 * DAY)
    assert service.pull().traces == 7 and whole(service) == [1, 2, 3, 4, 5, 6, 7]
    with TraceStore() as store:
        cursor, first = store.cursor, len(service.asked)
        assert service.pull().traces == 0 and store.cursor == cursor
        assert len(service.asked) - first < first
        add(service, [9], 300)
        assert service.pull().traces == 1
        assert [change.id for change in store.changes(cursor)] == [service.trace_id(9)]
    since = time.strftime("%Y-%m-%d", time.gmtime(time.time() - 11 * DAY))
    assert service.pull(since=since).traces == 1 and 8 in whole(service)
    assert service.pull(since=since).since[:10] != since


def test_a_late_span_joins_its_trace(service):
    add(service, [1, 2], 1800)
    late = [service.spans.pop(5), service.spans.pop(2)]
    service.pull()
    service.spans += late
    assert service.pull().traces == 2 and whole(service) == [1, 2]


def test_a_run_that_outlasts_the_overlap_is_completed(service):
    add(service, [1], 5 * HOUR)
    root, _, last = service.spans
    service.spans = [replace(root, end=None), service.spans[1]]
    service.pull()
    assert whole(service) == [] and stored(service)[1].trace.incomplete
    service.spans = [service.spans[1], last, root]
    assert service.pull().unfinished == 0 and whole(service) == [1]


@only("langfuse", "langsmith", "phoenix")
def test_a_trace_that_began_before_the_first_pulls_start_is_fetched_whole(service):
    service.spans = spans_of(1, time.time() - 7 * DAY - 60)
    service.spans[2] = replace(service.spans[2], start=time.time() - 6 * DAY)
    service.pull()
    assert whole(service) == [1]


@only("langfuse", "langsmith")
def test_a_trace_that_ends_between_two_pages_is_not_taken_as_whole(service):
    add(service, [2, 3], 60)
    root, first, last = spans_of(1, time.time() - 600)
    service.spans.append(first)

    def finish(path):
        if service.asked[-1][1].get("cursor") not in (None, "[1e99]") and root.end:
            service.spans += [replace(root, end=time.time()), replace(last, start=time.time() - 1)]
            root.end = None

    service.before = finish
    assert service.pull().unfinished == 1 and whole(service) == [2, 3]
    assert service.pull().unfinished == 0 and whole(service) == [1, 2, 3]


def test_late_feedback_on_an_old_trace_is_found(service):
    add(service, range(1, 7), 5 * DAY)
    service.pull()
    service.scores += [
        FakeScore(1, "user_feedback", False, "It has not."),
        FakeScore(2, "thumbs", "thumbs_up"),
        FakeScore(3, "toxicity", 0.25),
        FakeScore(4, "correction", "It comes on Monday."),
        *(FakeScore(5, "latency", number) for number in range(120)),
    ]
    done, found = service.pull(), stored(service)
    assert (done.traces, done.scores, service.pull().scores) == (0, 124, 0)
    assert [rating_of(found[number].trace) for number in (1, 2, 3)] == [
        "negative",
        "positive",
        None,
    ]
    assert [found[number].trace.scores for number in (3, 5)] == [
        {"toxicity": 0.25},
        {"latency": 59.5},
    ]
    assert (found[1].feedback[0].comment, found[3].feedback) == ("It has not.", [])
    assert dispatch(["suite", "from-feedback", str(done.folder), "--save", "s.yaml"]) == 0
    cases = {case.input: json.dumps(case.expect) for case in casewright.load_suite("s.yaml").cases}
    assert "shipped" in cases.pop("Where is B2?")
    assert service.name == "phoenix" or "Monday" in cases.pop("Where is B4?")
    assert not cases


@only("langfuse", "langsmith")
def test_feedback_brings_a_trace_from_before_the_first_pull(service):
    add(service, [1], 20 * DAY)
    service.scores.append(FakeScore(1, "user_feedback", 0))
    service.pull()
    assert whole(service) == [1]


def test_stopped_at_any_request_it_shows_no_half_trace_and_goes_on(service, monkeypatch):
    add(service, range(1, 8), 2 * HOUR)
    service.scores.append(FakeScore(1, "user_feedback", 1))
    since = time.strftime("%Y-%m-%dT%H:%M", time.gmtime(time.time() - 3 * HOUR))
    service.pull(since=since)
    needed, extra = len(service.asked), []
    for stop in range(1, needed + 1):
        monkeypatch.setenv("CASEWRIGHT_HOME", f"home-{stop}")
        service.before, service.asked = failing_from(stop, 403), []
        with pytest.raises(CasewrightError, match="403"):
            service.pull(since=since)
        whole(service)
        service.before, service.asked = lambda path: None, []
        service.pull(since=since)
        extra.append(len(service.asked))
        assert whole(service) == list(range(1, 8)) and stored(service)[1].feedback
    assert extra[-1] < extra[0]


@only("langfuse")
def test_two_at_once_and_kill_9(service, start):
    add(service, range(1, 8), 3 * DAY - HOUR)
    arrived, killed = threading.Event(), threading.Event()

    def hold(path):
        if service.asked[-1][1].get("cursor") not in (None, "[1e99]"):
            arrived.set()
            killed.wait(120)

    service.before = hold
    process = start("pull", "langfuse")
    assert arrived.wait(120)
    waiting_for = service.asked[-1]
    assert service.pull().was_busy and service.asked[-1] is waiting_for
    process.kill()
    process.wait()
    killed.set()
    assert stored(service) and whole(service) == []
    service.asked = []
    service.pull()
    assert service.asked[0] == waiting_for and whole(service) == list(range(1, 8))


@only("phoenix")
def test_a_cursor_that_is_refused_and_a_server_that_was_emptied(service):
    add(service, range(1, 5), HOUR)
    service.before = failing_from(2, 403)
    with pytest.raises(CasewrightError):
        service.pull()
    refusals = [Refuse(422, {})]

    def refuse_once(path):
        for refusal in refusals[:]:
            refusals.clear()
            raise refusal

    service.before = refuse_once
    service.pull()
    service.spans = []
    add(service, range(5, 12), HOUR)
    service.pull()
    assert whole(service) == list(range(1, 12))


def test_it_waits_out_rate_limits_and_brief_failures(service, waits):
    add(service, [1, 2], HOUR)
    answers = [Refuse(429, {"Retry-After": 42}), Refuse(503, {}), Refuse(429, {})]

    def before(path):
        if answers:
            raise answers.pop(0)

    service.before, told = before, []
    service.pull(notify=told.append)
    assert whole(service) == [1, 2]
    assert waits[0] == 42 and 0 < waits[1] < waits[2] < 5 and "42 s" in told[0]
    answers.append(Refuse(429, {"Retry-After": 3600}))
    with pytest.raises(CasewrightError, match="the next pull goes on"):
        service.pull()
    assert len(waits) == 3


def test_a_key_is_never_stored_printed_or_sent_on(service, project, capsys, monkeypatch, waits):
    add(service, [1], HOUR)
    assert dispatch(["pull", service.name]) == dispatch(["pull", service.name, "--json"]) == 0
    with closing(type(service)()) as other:
        for status in (302, 307, 401, 500):

            def before(path, status=status):
                raise Refuse(status, {"Location": other.url + path})

            service.before = before
            assert dispatch(["pull", service.name]) == 2
        assert other.asked == []
    name = next(name for name, value in service.variables.items() if value == KEY)
    monkeypatch.setenv(name, f"{KEY}\né")
    assert dispatch(["pull", service.name]) == 2
    printed = "".join(capsys.readouterr())
    assert "never sent on" in printed and f"{name} has a character" in printed
    files = [path for path in project.rglob("*") if path.is_file()]
    for text in (KEY, service.header[1]):
        assert text not in printed and not any(text.encode() in f.read_bytes() for f in files)


@only("mlflow")
def test_a_password_in_the_address_is_used_and_not_shown(service, monkeypatch):
    service.header = "authorization", "Basic bWU6aHVudGVyMg=="
    monkeypatch.delenv("MLFLOW_TRACKING_TOKEN")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", service.url.replace("//", "//me:hunter2@"))
    assert service.pull().address == service.url


@only("mlflow")
def test_what_was_pruned_is_not_fetched_again(service):
    add(service, range(1, 20), DAY)
    for span in service.spans:
        span.output = span.output | {"pad": "x" * 30_000}
    assert service.pull(max_mb=1).pruned > 5 and 19 in stored(service)
    assert [(done.traces, done.pruned) for done in (service.pull(), service.pull())] == [(0, 0)] * 2


@only("langsmith")
def test_a_page_that_is_too_large_is_asked_for_in_parts(service, monkeypatch):
    add(service, range(1, 4), HOUR)
    monkeypatch.setattr(api, "MAX_DOCUMENT_BYTES", 1000)
    service.before = lambda _: setattr(service, "most", service.asked[-1][1].get("page_size", 4))
    service.pull()
    assert whole(service) == [1, 2, 3]


@pytest.mark.parametrize("answer", ["text", [3], {"data": [3], "items": [3], "traces": [3]}])
def test_an_answer_of_another_shape_is_a_clear_error(service, answer):
    service.answer = lambda path, query: answer
    with pytest.raises(CasewrightError, match="did not answer as"):
        service.pull()


@only("langfuse")
def test_mistakes_are_named_before_anything_is_sent(service, monkeypatch, project):
    for source, options, text in [
        ("langfuze", {}, "did you mean 'langfuse'"),
        ("langfuse", {"since": "yesterday"}, "not a date"),
        ("langfuse", {"since": "2999-01-01"}, "in the past"),
        ("langfuse", {"project": "shop"}, "keys name the project"),
        ("langfuse", {"overlap_minutes": float("nan")}, "from 0"),
    ]:
        with pytest.raises(CasewrightError, match=text):
            casewright.pull(source, **options)
    monkeypatch.setenv("LANGFUSE_BASE_URL", "sqlite:///traces.db")
    with pytest.raises(CasewrightError, match="LANGFUSE_BASE_URL must be an http"):
        service.pull()
    monkeypatch.delenv("LANGFUSE_SECRET_KEY")
    with pytest.raises(CasewrightError, match="LANGFUSE_SECRET_KEY is not set"):
        service.pull()
    assert service.asked == [] and not list(project.iterdir())


def hours_pass(monkeypatch, hours):
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + hours * HOUR)


def test_a_span_that_is_hours_late_is_found_though_its_trace_looked_whole(service, monkeypatch):
    add(service, [1, 2], 3 * HOUR)
    late = service.spans.pop(2)
    service.pull()
    service.spans.append(late)
    hours_pass(monkeypatch, 22)
    service.pull()
    assert whole(service) == [1, 2]
    assert service.pull().traces == 0


@only("langfuse", "langsmith")
def test_a_trace_that_stays_unfinished_is_asked_for_by_its_id(service, monkeypatch):
    add(service, [1], 3 * HOUR)
    root = service.spans.pop(0)
    for hours in (0, 30, 30):
        hours_pass(monkeypatch, hours)
        assert service.pull().unfinished == 1
    service.asked = []
    service.pull()
    assert service.trace_id(1) not in str(service.asked)  # Not in every pull.
    service.spans.append(root)
    hours_pass(monkeypatch, 25)
    assert service.pull().unfinished == 0 and whole(service) == [1]
