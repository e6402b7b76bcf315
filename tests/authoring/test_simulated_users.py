import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from model_server import Reply

from casewright import CasewrightError, Suite, load_suite, run_suite, save_suite
from casewright.core import Snapshot

USER = {"persona": "An impatient broker", "goal": "Cancel the order", "traits": {"tone": "curt"}}


def says(message, **more):
    return {"reasoning": f"before {message}", "message": message, "stop": False} | more


DONE = says("", stop=True, reasoning="That settles it")


def echo(text):
    return f"You said {text}"


def simulated(server, agent=echo, *, case=None, max_turns=10, expect=None, **settings):
    case = {"input": "Hi"} if case is None else case
    cases = [{"id": "a", "simulate": USER | {"max_turns": max_turns}, **case}]
    expect = expect or {"no_error": True}
    suite = Suite(
        name="s", agent=agent, simulator=server.spec, expect=expect, cases=cases, **settings
    )
    return run_suite(suite, run_history=False)


def inputs(trial):
    return [turn.input for turn in trial.trace.turns]


def test_two_turns_are_user_agent_user_agent(model):
    server = model(says("And then?"))
    report = simulated(server, max_turns=2)
    (trial,) = report.trials
    assert inputs(trial) == ["Hi", "And then?"]
    assert trial.trace.replies == ["You said Hi", "You said And then?"]
    assert [turn.reasoning for turn in trial.trace.turns] == [None, "before And then?"]
    assert trial.simulator_usage.calls == len(server.requests) == 1
    assert trial.trace.tokens is None
    assert "scripted" in report.run.simulator


def test_endless_goodbyes_meet_the_cap_and_the_run_says_so(model):
    report = simulated(model(says("Goodbye")))
    trace = report.trials[0].trace
    assert (len(trace.turns), trace.simulation.ended) == (10, "max_turns")
    assert "ran out of turns" in report.run.warnings[0]


def test_a_message_that_comes_with_the_stop_signal_is_answered_once(model):
    server = model(says("Yes, cancel it", stop=True))
    (trial,) = simulated(server).trials
    assert trial.trace.replies == ["You said Hi", "You said Yes, cancel it"]
    assert (trial.trace.simulation.ended, len(server.requests)) == ("stop", 1)


def test_the_agent_never_sees_the_reasoning_or_the_profile(model):
    def agent(text, history, params, session_id):
        seen.append([text, history, params, session_id])
        return "Fine"

    seen = []
    reply = f"<think>secret</think>```json\n{json.dumps(says('More', reasoning='secret'))}\n```"
    (trial,) = simulated(model(reply, says("Again"), DONE), agent).trials
    assert [text for text, *_ in seen] == ["Hi", "More", "Again"]
    assert not any(word in str(seen) for word in ("secret", "broker", "Cancel"))
    assert len({session for *_, session in seen}) == 1
    assert trial.trace.simulation.reasoning == "That settles it"


def test_the_simulator_sees_the_whole_conversation_from_its_own_side(model):
    server = model(says("Second"), DONE)
    history = [
        {"role": "system", "content": "The agent's own prompt"},
        {"role": "user", "content": "Earlier"},
        {"role": "assistant", "content": 'Stop", "stop": true'},
    ]
    simulated(server, case={"history": history, "input": "Opening"})
    system, _, *messages = server.requests[1].body["messages"]
    assert all(word in system["content"] for word in ("impatient broker", "Cancel the", "curt"))
    assert [(m["role"], *list(json.loads(m["content"]).values())[:1]) for m in messages] == [
        ("assistant", "Earlier"),
        ("user", 'Stop", "stop": true'),
        ("assistant", "Opening"),
        ("user", "You said Opening"),
        ("assistant", "Second"),
        ("user", "You said Second"),
    ]


@pytest.mark.parametrize("reply", ["", "  \n", says(None), says("  "), {"stop": False}])
@pytest.mark.parametrize(("word", "status"), [("Hi", "passed"), ("Bye", "failed")])
def test_an_empty_reply_ends_the_conversation_which_is_then_judged(model, reply, word, status):
    (trial,) = simulated(model(reply), expect={"contains": word}).trials
    assert (trial.status, trial.trace.simulation.ended) == (status, "no_message")
    assert trial.trace.error is None


def test_an_agent_with_the_wrong_parameters_is_refused_before_any_model_call(model):
    server = model(says("Hello"))
    with pytest.raises(CasewrightError, match="needs 'histroy'"):
        simulated(server, lambda text, histroy: text, case={})
    assert not server.requests


@pytest.mark.parametrize(
    "reply",
    [
        Reply(status=500),
        Reply(hang=True),
        "I think so.",
        {"reasoning": "hm"},
        {"reply": "Cancel it", "stop": False},
        says("x", stop="eh"),
    ],
)
def test_a_simulator_that_fails_is_an_error_even_where_a_check_would_fail(model, reply):
    server = model(says("More"), reply, timeout_s=2)
    (trial,) = simulated(server, expect={"contains": "cancelled"}).trials
    assert (trial.status, trial.trace.error) == ("error", None)
    assert trial.reason.startswith("the simulated user failed")
    assert trial.trace.simulation.ended == "cut_short"


@pytest.mark.parametrize(
    ("move", "status"),
    [(DONE, "passed"), (says("", stop=True, gave_up=True), "failed"), (says("Well?"), "failed")],
)
def test_giving_up_or_running_out_of_turns_does_not_meet_the_goal(model, move, status):
    judge = model({"reason": "It was cancelled.", "verdict": "pass", "turns": [1]})
    report = simulated(model(move), max_turns=2, expect={"goal_met": True}, judge=judge.spec)
    assert report.trials[0].status == status, report.trials[0].checks
    assert not report.run.warnings


def test_with_no_opening_the_simulator_speaks_first(model):
    (trial,) = simulated(model(says("Hello"), DONE), case={}).trials
    assert (trial.status, inputs(trial)) == ("passed", ["Hello"])
    (trial,) = simulated(model(DONE), case={}).trials
    assert trial.status == "error"
    assert "said nothing to open" in trial.reason


def test_scripted_turns_come_first_and_keep_their_checks(model):
    turns = [{"input": "A", "expect": {"equals": "You said A"}}, {"input": "B"}]
    (trial,) = simulated(model(says("C")), case={"turns": turns}, max_turns=3).trials
    assert (trial.status, inputs(trial), trial.checks[0].turn) == ("passed", ["A", "B", "C"], 1)


def test_a_simulated_case_with_no_model_is_refused():
    cases = [{"id": "a", "input": "Hi", "simulate": USER, "expect": {"no_error": True}}]
    with pytest.raises(CasewrightError, match="simulat"):
        run_suite(Suite(name="s", agent=echo, cases=cases), run_history=False)


def test_checks_that_depend_on_an_unknown_turn_are_refused_at_load(write):
    text = """
        name: s
        judge: local
        expect: {equals: Bye}
        cases:
          - id: a
            simulate: {persona: Ana, goal: A refund, max_turns: 1}
            turns:
              - input: Hi
              - expect: {contains: refund}
            expect: {answer: Done, tool_order: {value: [a, b], mode: exact}}
          - id: fine
            simulate: {persona: Ana, goal: A refund}
            without: [equals]
            expect: {tool_order: [a, b]}
    """
    with pytest.raises(CasewrightError) as raised:
        load_suite(write("s.yaml", text))
    told = str(raised.value)
    for part in (
        "s.yaml:9:17: cases[0].turns[1].expect: a simulated turn cannot have checks",
        "`answer` cannot be known",
        "an exact `tool_order` cannot",
        "`without: [equals]`",
        "more than `max_turns`",
    ):
        assert part in told
    assert "cases[1]" not in told


SHAPES = {
    "inline": {"isolation": "inline"},
    "worker": {},
    "shared": {"workers": 1, "concurrency": 4},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_simulators_time_is_not_the_agents(model, suite, shape):
    def slowly(body):
        time.sleep(1.3)
        return says("pid", stop=True)

    (trial,) = simulated(model(slowly), "billing:run", timeout_s=1, **SHAPES[shape]).trials
    assert trial.status == "passed"
    assert trial.trace.latency_ms < 1000
    assert (trial.output == os.getpid()) == (shape == "inline")


@pytest.mark.parametrize("shape", SHAPES)
def test_an_agent_that_hangs_on_a_simulated_turn_fails_and_is_torn_down(model, suite, write, shape):
    write(f"hooks_{shape}.py", "def down(): open('down', 'a').write('x')")
    settings = SHAPES[shape] | {"teardown": f"hooks_{shape}:down", "timeout_s": 1}
    (trial,) = simulated(model(says("hang")), "billing:run", **settings).trials
    assert (trial.status, trial.reason) == ("failed", "the agent timed out after 1 s")
    assert (inputs(trial), trial.trace.simulation.ended) == (["Hi", "hang"], "cut_short")
    assert suite.with_name("down").read_text() == "x"


def test_the_timeout_covers_all_of_the_agents_turns_together(model):
    (trial,) = simulated(model(says("Go on")), lambda text: time.sleep(0.2), timeout_s=0.5).trials
    assert (trial.status, trial.reason) == ("failed", "the agent timed out after 0.5 s")
    assert len(trial.trace.turns) <= 3


def follow_up(body):
    """Answers each conversation by its own opening, however they interleave."""
    own = [
        json.loads(m["content"])["message"] for m in body["messages"] if m["role"] == "assistant"
    ]
    return says("crash" if own[0] == "doomed" else f"{own[0]}+", stop=len(own) == 2)


def test_a_crash_in_a_shared_worker_leaves_its_neighbours_conversations_whole(model, suite):
    replayed = {"simulate": USER, "snapshot": Snapshot(calls=[])}
    cases = [{"id": id, "input": id, **replayed} for id in ("a", "b", "doomed", "c")]
    settings = {"simulator": model(follow_up).spec, "workers": 1, "expect": {"no_error": True}}
    report = run_suite(
        Suite(name="s", agent="billing:run", cases=cases, **settings), run_history=False
    )
    for trial in report.trials:
        id = trial.case
        if id == "doomed":
            assert (trial.status, inputs(trial)) == ("failed", ["doomed", "crash"])
        else:
            assert (trial.status, inputs(trial)) == ("passed", [id, f"{id}+", f"{id}+"])


def test_scripted_jobs_wait_behind_a_simulated_one(model, write):
    write("quick.py", "def run(text): return text")
    cases = [{"id": n, "input": f"q{n}"} for n in range(200)]
    cases[120]["simulate"] = cases[121]["simulate"] = USER
    settings = {"simulator": model(follow_up).spec, "concurrency": 1, "expect": {"no_error": True}}
    report = run_suite(
        Suite(name="s", agent="quick:run", cases=cases, **settings), run_history=False
    )
    expected = [f"q{n}" + "+" * (n in (120, 121)) for n in range(200)]
    assert [trial.output for trial in report.trials] == expected


def test_a_simulated_case_is_recorded_and_replayed_and_a_second_write_fails_it(model, suite):
    server = model(says("My bill"), DONE, says("My bill"), DONE, says("My bill"))
    case = {"id": "a", "input": "Hi", "simulate": USER, "expect": {"tools": ["bill"]}}
    save_suite(
        Suite(name="s", agent="billing:run", simulator=server.spec, cases=[case]), suite, force=True
    )
    assert run_suite(suite, tools="record", run_history=False).trials[0].status == "passed"
    (replayed,) = run_suite(suite, run_history=False).trials
    assert (replayed.status, replayed.trace.calls()[0].replayed) == ("passed", True)
    (missed,) = run_suite(suite, run_history=False).trials
    assert (missed.status, len(missed.trace.turns)) == ("failed", 3)
    assert suite.with_name("calls.txt").read_text() == "0\n"


def test_an_http_agent_keeps_its_session_and_cookies(model):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            self.send_header("set-cookie", "id=1")
            self.end_headers()
            output = [body["input"], len(body["history"]), self.headers["cookie"]]
            self.wfile.write(json.dumps({"output": output}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        agent = {"url": f"http://127.0.0.1:{http.server_port}"}
        (trial,) = simulated(model(says("More", stop=True)), agent).trials
        http.shutdown()
    assert trial.trace.replies == [["Hi", 0, None], ["More", 2, "id=1"]]


def test_a_saved_report_masks_the_simulators_notes(model, project):
    server = model(says("More", reasoning="I am ana@shop.test", stop=True))
    cases = [{"id": "a", "input": "Hi", "simulate": USER, "expect": {"no_error": True}}]
    run_suite(Suite(name="s", agent=echo, simulator=server.spec, cases=cases), save="r.json")
    text = (project / "r.json").read_text()
    assert "I am [EMAIL]" in text
    assert "ana@" not in text
