"""Each finished conversation is scored once, whenever and however its parts arrive."""

import json
import os
import random
import sqlite3
import time
from pathlib import Path

import otlp_spans
import pytest
import shop_traffic as shop
from model_server import ModelServer, Reply

from casewright import CasewrightError, Inbox
from casewright.cli.main import dispatch
from casewright.trace_store.records import fault_record
from casewright.trace_store.store import Retention, TraceStore


@pytest.fixture
def rng(write):
    write("shop.yaml", shop.SUITE)
    return random.Random(0)


def totals(measure):
    points = Inbox().trends().series[measure]
    return tuple(sum(getattr(p, n) for p in points) for n in ("checked", "hits", "unchecked"))


def faults():
    return [(g.kind, g.users, g.conversations) for g in Inbox().groups() if g.kind != "new"]


def test_a_session_is_scored_once_it_is_quiet_and_again_if_it_goes_on(rng):
    shop.store([shop.Visit(rng, session="s", at=time.time() - 120)])
    done = Inbox().update()
    assert (done.scored, done.waiting, done.conversations) == (0, 1, 0)
    assert Inbox().update(quiet_minutes=1).scored == 1
    assert Inbox().update(quiet_minutes=1).scored == 0
    assert totals("grounded") == (1, 0, 0)
    later = shop.made_up_date(rng)
    later.session, later.at = "s", time.time() - 90
    shop.store([later])
    assert Inbox().update(quiet_minutes=1).conversations == 1
    assert totals("grounded") == (1, 1, 0)
    [group] = Inbox().groups()
    assert abs(time.time() - 90 - shop.datetime.fromisoformat(group.last_at).timestamp()) < 20
    assert len(Inbox().conversation(group.examples[0].conversation).trace.turns) == 2


def test_feedback_counts_whether_it_comes_late_or_early(rng):
    late, early = shop.wrong_stock(rng), shop.refuses_address(rng)
    (late_run, late_feedback), (early_run, early_feedback) = late.records(), early.records()
    for records, expected in (([late_run, early_feedback], 0), ([late_feedback, early_run], 2)):
        with TraceStore(create=True) as store:
            store.add(records)
        Inbox().update()
        assert len(faults()) == expected
    assert totals("negative feedback") == (2, 2, 0)


def test_missing_evidence_is_unchecked_but_half_a_conversation_can_break_a_rule(rng):
    blind, cut = shop.Visit(rng, "hours"), shop.Visit(rng, "refund")
    blind.calls, cut.calls[-1]["name"] = None, "delete_account"
    shop.store([blind, cut])
    with TraceStore() as store:
        store.add([fault_record(cut.id, "span", "a span was lost")])
    Inbox().update(quiet_minutes=0)
    assert totals("forbidden_tools") == (1, 1, 1)
    assert totals("no_repeated_calls") == (0, 0, 2)
    assert totals("errors") == (1, 0, 1)


def test_spans_that_come_in_pieces_make_one_conversation_of_their_user(rng):
    start = int(time.time() - 7200) * 10**9
    runs = [otlp_spans.run(n, answer="It comes on May 3.", start=start) for n in (1, 2, 3)]
    for n, spans in enumerate(runs):
        for key, value in (("user.id", "ann"), ("session.id", f"s{n}")):
            spans[-1]["attributes"].append({"key": key, "value": {"stringValue": value}})
    for part in (slice(0, 2), slice(2, 3)):
        with TraceStore(create=True) as store:
            store.add(otlp_spans.records([span for spans in runs for span in spans[part]]))
        done = Inbox().update(quiet_minutes=0)
    assert (done.conversations, faults()) == (3, [("check", 1, 3)])
    assert totals("grounded") == (3, 3, 0)


def test_a_new_check_is_applied_to_earlier_conversations(rng, write):
    shop.store([shop.made_up_date(rng)])
    write("shop.yaml", "name: shop\nexpect: {contains: [never]}\ncases: []")
    assert "no check for every case" in Inbox().update().notices[0]
    assert faults() == []
    write("shop.yaml", shop.SUITE)
    assert Inbox().update().scored == 1
    assert faults() == [("check", 1, 1)]


def test_what_is_pruned_leaves_the_inbox_and_its_rates_stay(rng):
    shop.store(shop.made_up_date(rng) for _ in range(3))
    Inbox().update()
    example = Inbox().groups()[0].examples[0]
    with TraceStore() as store:
        store.prune(Retention(keep_days=1e-9))
    assert (Inbox().update().conversations, faults(), totals("grounded")) == (0, [], (3, 3, 0))
    with pytest.raises(CasewrightError, match="pruned"):
        Inbox().conversation(example.conversation)


def test_files_are_imported_once(rng, write, capsys):
    lines = [json.dumps(shop.made_up_date(rng).trace()) for _ in range(4)]
    write("logs/monday.jsonl", "\n".join([*lines[:3], "{broken"]))
    assert dispatch(["inbox", "--traces", "logs"]) == 0
    out, err = capsys.readouterr()
    assert "3 conversations (3 scored now)" in out and "monday.jsonl:4" in err
    write("logs/tuesday.jsonl", "\n".join(lines[1:]))
    done = Inbox(traces="logs").update()
    assert (done.conversations, done.scored, Inbox(traces="logs").update().scored) == (4, 1, 0)


def test_a_state_or_a_record_from_a_later_release_is_refused(rng):
    shop.store([shop.made_up_date(rng)])
    Inbox().update()
    id = Inbox().dismiss(Inbox().groups()[0].id).id
    record = Path(f"shop.inbox/{id}.json")
    record.write_text(record.read_text().replace('"inbox_group": 1', '"inbox_group": 2'))
    with pytest.raises(CasewrightError, match=r"format 2.*upgrade"):
        Inbox().groups()
    record.unlink()
    db = sqlite3.connect(next(Path(".casewright/collected").glob("inbox-*.db")))
    db.execute("PRAGMA user_version = 99")
    db.close()
    with pytest.raises(CasewrightError, match=r"schema 99.*upgrade"):
        Inbox().groups()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("inbox --traces nowhere", "no such file"),
        ("inbox --judge-sample 2", "--judge-sample must be from 0 to 1"),
        ("inbox --quiet-minutes nan", "--quiet-minutes must be"),
        ("inbox --limit 0", "--limit must be"),
        ("inbox --max-spend-usd 1", "needs a hosted judge"),
        ("inbox test shop.yaml ../g1", "no group with this id"),
        ("inbox deployed shop.yaml --at soon", "--at is not a date"),
        ("inbox drafts --markdown shop.yaml", "no name for a Markdown file"),
    ],
)
def test_bad_input_is_refused(rng, capsys, command, message):
    shop.store([shop.Visit(rng)])
    assert dispatch(command.split()) == 2
    assert message in capsys.readouterr().err


def judge_reply(body):
    asked = json.dumps(body)
    if "You label a conversation" in asked:
        reply = {"topic": "Order status", "sentiment": "negative", "resolved": "no"}
    else:
        reply = {"reason": "It is curt.", "score": 2 if "Go away" in asked else 5}
    return Reply(json.dumps(reply), input_tokens=1000, output_tokens=0)


@pytest.fixture
def judge(rng, write):
    """Each call costs a cent."""
    with ModelServer(judge_reply) as server:
        price = "price: {input: 10, output: 0}, retries: 0"
        judged = "expect:\n  dimensions: [politeness]"
        settings = f"concurrency: 2\njudge: {{model: m, base_url: {server.openai_url}, {price}}}"
        write("shop.yaml", settings + shop.SUITE.replace("expect:", judged))
        yield server


def test_the_judge_is_paid_once_for_each_turn(rng, judge):
    first = shop.Visit(rng, "status", session="s", at=time.time() - 7200)
    first.asked += " I am maria.keller@gmail.com"
    shop.store([first])
    Inbox().update()
    assert not judge.requests and totals("dimensions") == (0, 0, 1)
    everything = {"max_spend_usd": 1, "judge_sample": 1}
    Inbox().update(**everything)
    assert len(judge.requests) == 2 and "maria.keller" not in str(judge.requests)
    first.comment = "slow"
    shop.store([first])
    for options in ({}, everything):
        Inbox().update(**options)
        assert len(judge.requests) == 2 and totals("dimensions") == (1, 0, 0)
    second = shop.Visit(rng, "hours", session="s", at=time.time() - 7000)
    second.reply = "Go away."
    shop.store([second])
    assert Inbox().update(**everything).judge_spent_today_usd == pytest.approx(0.04)
    assert totals("dimensions") == totals("unresolved") == totals("unhappy") == (1, 1, 0)
    assert Inbox().trends().topics == {"order status": 1}


def test_the_cap_holds_across_runs_and_the_sample_is_the_same_in_each(rng, judge):
    shop.store(shop.Visit(rng) for _ in range(40))
    for _ in range(3):
        done = Inbox().update(max_spend_usd=0.045, judge_sample=0.25)
        assert "cap of $0.045 is spent" in done.notices[0]
        assert 0 < done.judge_spent_today_usd == pytest.approx(len(judge.requests) / 100)
        assert done.judge_spent_today_usd <= 0.045
    for _ in range(2):
        assert Inbox().update(max_spend_usd=1, judge_sample=0.25).notices == []
        checked, _, unchecked = totals("dimensions")
        assert 5 <= checked <= 15 and checked + unchecked == 40
        assert len(judge.requests) == 2 * checked


def test_a_conversation_too_long_for_the_cap_does_not_hold_up_the_rest(rng, judge):
    visits = [shop.Visit(rng, at=time.time() - 7200 - n) for n in range(4)]
    visits[0].asked += " Well?" * 6000
    shop.store(visits)
    [notice] = Inbox().update(max_spend_usd=0.2, judge_sample=1).notices
    assert "more than the whole cap" in notice and totals("dimensions") == (3, 0, 1)


def test_an_outage_of_the_judge_is_made_up_for_later(rng, judge):
    shop.store(shop.Visit(rng) for _ in range(6))
    judge.script = [Reply(status=503)]
    assert (
        "6 sampled conversations not" in Inbox().update(max_spend_usd=1, judge_sample=1).notices[0]
    )
    assert totals("dimensions") == (0, 0, 6)
    judge.script = [judge_reply]
    Inbox().update(max_spend_usd=1, judge_sample=1)
    assert totals("dimensions") == (6, 0, 0)


def test_many_users_raise_an_alert_and_one_user_does_not(rng, write, capsys):
    write("shop.yaml", "name: shop\ncases: []")
    shop.store(shop.Visit(rng, at=time.time() - 86400 - 600 * n) for n in range(300))
    for user, code in (("one bot", 0), (None, 1)):
        visits = [shop.Visit(rng, at=time.time() - 60, user=user) for _ in range(20)]
        for visit in visits:
            visit.error = "TimeoutError: no reply"
        shop.store(visits)
        assert dispatch(["inbox", "trends"]) == code
    assert "Alert: errors has risen to 100.0% of 21 users" in capsys.readouterr().out


def test_a_job_that_kept_no_state_cannot_spend_the_cap_again(rng, judge, monkeypatch):
    monkeypatch.setenv("CI", "true")
    shop.store([shop.Visit(rng)])
    assert "between jobs" in Inbox().update(max_spend_usd=1, judge_sample=1).notices[0]
    assert not judge.requests
    Inbox().update(max_spend_usd=1, judge_sample=1)
    assert judge.requests


def test_a_second_update_leaves_the_work_to_the_first_and_a_killed_one_loses_nothing(rng):
    shop.store(shop.made_up_date(rng) for _ in range(4))

    def interrupt(scored):
        assert "another process" in Inbox().update().notices[0]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Inbox().update(progress=interrupt)
    assert Inbox().update().scored == 0
    assert totals("grounded") == (4, 4, 0) and sum(users for _, users, _ in faults()) == 4


def test_it_does_not_say_all_is_well_while_conversations_wait(rng, capsys):
    shop.store([shop.Visit(rng, session="s", at=time.time())])
    assert dispatch(["inbox"]) == 0
    out = capsys.readouterr().out
    assert "--quiet-minutes 0" in out and "Nothing needs" not in out


@pytest.mark.parametrize("maker", [shop.made_up_date, shop.missing_key, shop.refuses_address])
def test_a_fault_that_comes_again_in_an_old_session_counts_from_then(rng, maker):
    now = time.time()
    visits = [maker(rng), maker(rng), shop.Visit(rng, "hours")]
    for visit, hours in zip(visits, (90, 5, 2), strict=True):
        visit.id, visit.session, visit.at = f"run-{hours}", "s", now - hours * 3600
    shop.store(visits)
    Inbox().update()
    [group] = Inbox().groups()
    assert shop.datetime.fromisoformat(group.last_at).timestamp() == pytest.approx(
        now - 5 * 3600, abs=1
    )


def test_an_old_session_counts_in_the_rates_when_it_goes_wrong(rng):
    visits = [shop.Visit(rng, "hours"), shop.made_up_date(rng)]
    for visit, hours in zip(visits, (900, 2), strict=True):
        visit.id, visit.session, visit.at = f"run-{hours}", "s", time.time() - hours * 3600
    shop.store(visits)
    Inbox().update()
    assert sum(point.hits for point in Inbox().trends(by="hour").series["grounded"]) == 1


WHERE = """
import os
import casewright

@casewright.check
def on_a_worker(trace):
    return os.getpid() != {}
"""


def test_collectors_files_are_scored_on_a_cluster(rng, write, judge, capsys):
    pytest.importorskip("distributed")
    write("where.py", WHERE.format(os.getpid()))
    suite = Path("shop.yaml").read_text().replace("expect:", "expect:\n  on_a_worker: true")
    write("shop.yaml", f"imports: [where]\n{suite}")
    start = int(time.time() - 7200) * 10**9
    answers = ["It has shipped."] * 5 + ["It comes on May 3."] * 3
    runs = (otlp_spans.run(n, answer=text, start=start) for n, text in enumerate(answers, 1))
    spans = [span for run in runs for span in run]
    # A trace's spans go to both machines, and a retry repeats some.
    lines = [json.dumps(otlp_spans.request([span])) for span in spans[0::2] + spans[:4]]
    write("spans/host-1/spans.json", "\n".join(lines))
    message = otlp_spans.protobuf(spans[1::2])
    write("spans/host-2/spans.pb", "").write_bytes(len(message).to_bytes(4) + message)
    assert dispatch(["inbox", "--traces", "spans", "--cluster", "local"]) == 0
    assert "8 conversations (8 scored now)" in capsys.readouterr().out
    assert (totals("on_a_worker"), totals("grounded")) == ((8, 0, 0), (8, 3, 0))
    assert totals("dimensions") == (0, 0, 8) and faults() == [("check", 3, 3)]
