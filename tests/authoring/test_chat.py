import io
import json
import os
import pty
import signal
import threading
import time

import pytest

import casewright
from casewright import CasewrightError, Chat, load_suite, run_suite
from casewright.cli.main import dispatch
from casewright.curate import Destination


def wait_for(path):
    deadline = time.monotonic() + 60
    while not (path.exists() and path.read_text()):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def statuses(path):
    return [trial.status for trial in run_suite(path, run_history=False).trials]


def test_a_chat_is_saved_masked_and_replays_without_the_real_tool(suite, project):
    with Chat(suite, params={"customer_id": "7"}) as chat:
        chat.send("Hello from ana.silva@shop.test")
        turn = chat.send("My bill")
    assert [(call.name, call.args) for call in turn.calls] == [("bill", {"customer_id": "7"})]
    assert (turn.tokens, chat.turns[0].calls) == (12, [])
    assert chat.save(Destination(into=suite), tags=["money"]).added.added == ["hello-from-email"]
    assert chat.save(Destination(into=suite)).added.added == ["hello-from-email-2"]
    case = load_suite(suite).cases[0]
    assert (case.review_status, case.source.kind, case.tags) == (
        "needs_review",
        "recorded",
        ["money"],
    )
    assert (case.recorded.tokens, case.turns[1].recorded.tokens) == (24, 12)
    assert case.recorded.cost_usd > 0 and case.recorded.latency_ms > 0 and case.now
    assert (case.turns[1].expect, case.expect["states"]) == ({}, [42])
    written = [suite, *project.glob("snapshots/*")]
    assert len(written) == 2
    assert not any("silva" in path.read_text() for path in written)
    assert statuses(suite) == ["passed", "passed"]
    assert (project / "calls.txt").read_text() == "7\n"


def test_a_correction_is_expected_and_a_dropped_turn_leaves_no_trace(suite):
    with Chat(suite) as chat:
        chat.send("Hi")
        chat.send("My bill")
        chat.drop(2)
        assert chat.send("history").output == ["Hi", "You said Hi"]
        chat.correct(1, answer="Welcome")
        assert not chat.save(Destination(into=suite)).warnings
        with pytest.raises(CasewrightError, match="no turn 3"):
            chat.drop(3)
        chat.drop(1)
        assert "changed or dropped" in chat.save(Destination(save="other.json")).warnings[0]
    (case,) = load_suite(suite).cases
    assert case.snapshot.load().calls == []
    (trial,) = run_suite(suite, run_history=False).trials
    assert [check.status for check in trial.checks] == ["failed", "passed"]


def test_a_new_suite_has_the_settings_and_a_judge_makes_it_an_answer(suite):
    judged = load_suite(suite).replace(judge="local", timeout_s=9)
    with Chat(judged) as chat:
        chat.send("My bill")
        chat.save(Destination(save="new.yaml", mask=False), snapshot=False)
    new = load_suite("new.yaml")
    assert (new.name, new.agent, new.timeout_s) == ("new", "billing:run", 9)
    assert new.cases[0].expect == {"answer": "It was $42, sent to ana.silva@shop.test."}
    assert new.cases[0].snapshot is new.cases[0].now is None


def test_the_chat_outlives_an_agent_that_raises_crashes_or_hangs(suite):
    with Chat(suite, timeout_s=1) as chat:
        chat.send("Hi")
        time.sleep(1.2)
        assert chat.send("Still there").error is None
        assert "ValueError: no good" in chat.send("raise").error
        assert "exit code 7" in chat.send("crash").error
        assert chat.send("hang").error == "the agent timed out after 1 s"
        assert chat.send("history").output[::2] == ["Hi", "Still there"]
        assert len(chat.turns) == 3


def test_closing_from_another_thread_stops_the_worker(suite, project):
    def close():
        wait_for(project / "hanging")
        chat.close()

    chat = Chat(load_suite(suite).replace(isolation="inline"))
    threading.Thread(target=close, daemon=True).start()
    for message in ("hang", "Hi"):
        with pytest.raises(CasewrightError, match="closed"):
            chat.send(message)
    with pytest.raises(ProcessLookupError):
        os.kill(int((project / "hanging").read_text()), 0)


def test_hooks_run_once_around_the_chat():
    log = []
    hooks = {"setup": lambda: log.append("up"), "teardown": lambda: log.append("down")}
    with Chat(casewright.Suite(name="s", agent=lambda text: log.append(text), **hooks)) as chat:
        chat.send("a"), chat.send("b")
    assert log == ["up", "a", "b", "down"]


def test_calls_that_cannot_be_replayed_make_no_snapshot():
    def agent(text):
        casewright.record_call("search", {"q": text}, [])
        return "Nothing"

    with Chat(agent=agent) as chat:
        chat.send("Hi")
        warnings = chat.save(Destination(save="s.yaml")).warnings
    assert "names no agent" in warnings[0]
    assert "search cannot be replayed" in warnings[1]
    assert run_suite("s.yaml", agent=agent, run_history=False).trials[0].status == "passed"


@pytest.fixture
def record(monkeypatch, capsys):
    def record(lines, *arguments, code=0):
        data = lines if isinstance(lines, bytes) else lines.encode()
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data), "utf-8"))
        ended = dispatch(["record", *map(str, arguments)])
        printed = capsys.readouterr()
        assert ended == code, printed
        return printed

    return record


def test_record_reads_a_pipe_and_saves_at_its_end(suite, record):
    lines = "\ufeffOops\r\n/drop\r\n\r\nMy bill\r\n//etc\r\n/correct #1 It was $40.\r\n/show"
    printed = record(lines, suite, "--param", "customer_id=3", "--id", "bill", "--json")
    assert json.loads(printed.out)["added"] == ["bill"]
    assert "corrected> It was $40." in printed.err
    (case,) = load_suite(suite).cases
    assert [(turn.input, turn.expect["equals"]) for turn in case.turns] == [
        ("My bill", "It was $40."),
        ("/etc", "You said /etc"),
    ]
    assert case.params == {"customer_id": "3"}


@pytest.mark.parametrize(("line", "code"), [("raise", 1), ("/corect x", 2), ("/drop 9", 2)])
def test_a_pipe_that_goes_wrong_changes_no_suite_and_loses_no_turn(suite, record, line, code):
    printed = record(f"My bill\n{line}\nMore\n", suite, code=code)
    assert not load_suite(suite).cases
    assert dispatch(printed.err.split("To keep them: casewright ")[1].split()) == 0
    assert statuses(suite) == ["passed"]


@pytest.mark.parametrize(
    ("lines", "arguments", "told"),
    [
        ("Hi", ["suite.yaml", "--param", "now=2025-06-01"], "cannot pin `now`"),
        ("Hi", ["suite.yaml", "--now", "2025-06-01"], "cannot pin `now`"),
        ("My bill", ["--agent", "billing:run"], "nowhere to go"),
        ("My bill", ["--agent", "billing:run", "--save", "suite.yaml"], "there already"),
        ("My bill", ["suite.yaml", "--tag", ""], "tags"),
        ("Hi", ["--save", "new.yaml"], "no agent"),
        ("", ["suite.yaml"], "no turns to save"),
        ("Hi".encode("utf-16"), ["suite.yaml"], "not UTF-8"),
    ],
)
def test_record_refuses_before_the_agent_is_used(suite, record, project, lines, arguments, told):
    assert told in record(lines, *arguments, code=2).err
    assert not (project / "calls.txt").exists()
    assert not load_suite(suite).cases


def test_another_tools_file_is_refused_at_once_and_another_agents_warned_of(suite, record, write):
    write("theirs.yaml", "prompts: ['{{q}}']\nproviders: [echo]\ntests: [{vars: {q: Hi}}]\n")
    assert "never edited" in record("My bill", "theirs.yaml", "--agent", "billing:run", code=2).err
    assert not suite.with_name("calls.txt").exists()
    write("other.yaml", "format: 1\nname: other\nagent: other:run\n")
    assert "names another agent" in record("Hi", suite, "--into", "other.yaml").err


def test_a_dry_run_and_a_discard_write_nothing(suite, record, project):
    assert "+    input: My bill" in record("My bill", suite, "--dry-run").out
    assert "discarded 1 turn" in record("My bill\n/discard", suite).err
    assert not load_suite(suite).cases
    assert not list(project.glob("snapshots/*"))


def test_in_a_terminal_a_mistake_is_survived_and_ctrl_c_puts_the_chat_aside(suite, start, project):
    keyboard, terminal = pty.openpty()
    process = start("record", suite, stdin=terminal)
    os.write(keyboard, b"/oops\nraise\nMy bill\nhang\n")
    wait_for(project / "hanging")
    process.send_signal(signal.SIGINT)
    _, told = process.communicate(timeout=60)
    os.close(keyboard), os.close(terminal)
    assert process.returncode == 130
    (aside,) = project.glob(".casewright/chats/*.yaml")
    assert aside.name in told
    assert [case.input for case in load_suite(aside).cases] == ["My bill"]
    assert not load_suite(suite).cases
