"""An agent that is a command: the protocol, and the supervision of its processes."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

import casewright
from casewright import CasewrightError, Suite
from casewright.gateway import command as protocol
from casewright.runner.pools.cluster.code import describe_code, settings_here

ANY = {"expect": {"not_contains": "nothing like this"}}
LINGERS = """
    import subprocess
    child = subprocess.Popen(["sleep", "300"])
    with open("pids.tmp", "w") as file:
        print(os.getpid(), child.pid, os.environ["CASEWRIGHT_REPLIES"], file=file)
    os.rename("pids.tmp", "pids")
    print("about to", input, file=sys.stderr, flush=True)
    time.sleep(300) if input == "hang" else os.kill(os.getpid(), 9)
"""


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def assert_nothing_is_left():
    *pids, pipe = Path("pids").read_text().split()
    eventually(lambda: not any(map(is_running, pids)) and not Path(pipe).parent.exists())


@pytest.mark.parametrize("isolation", [None, "worker"])
def test_a_trial_has_one_process_which_gets_each_turn_whatever_it_prints(
    isolation, python_agent, play
):
    command = python_agent("""
        print(json.dumps({"id": turn["id"], "output": "printed"}), end="\\n{half", flush=True)
        return {"pid": os.getpid(), **turn}
    """)
    case = {"turns": [{"input": "a"}, {"input": "b" * 200_000}], **ANY}
    case |= {"params": {"plan": "gold"}, "now": "2026-03-01T10:00:00Z"}
    suite = Suite(name="s", agent={"command": command}, cases=[{"id": "a", **case}], model="m")
    trials = casewright.run_suite(suite, repetitions=2, isolation=isolation).trials
    assert [trial.status for trial in trials] == ["passed"] * 2
    first, second = (turn.output for turn in trials[0].trace.turns)
    assert first["pid"] == second["pid"] != trials[1].trace.output["pid"]
    assert (second["protocol"], second["id"], len(second["input"])) == (1, 2, 200_000)
    assert [message["role"] for message in second["history"]] == ["user", "assistant"]
    assert (second["params"], second["model"]) == ({"plan": "gold"}, "m")
    assert second["now"].startswith("2026-03-01T10:00:00")


def test_arguments_reach_the_program_as_they_are_written(python_agent, play):
    words = ["$HOME; touch made", "*", "a b"]
    (trial,) = play({"command": [*python_agent("return sys.argv[1:]"), *words]}, ANY)
    assert trial.trace.output == words and not Path("made").exists()


def test_each_way_of_not_answering_fails_its_own_trial(python_agent, play):
    command = python_agent("""
        if input == "exit": sys.exit(3)
        if input == "silent": sys.exit(0)
        if input == "id": reply(id=7, output="x")
        if input == "empty": reply(id=1)
        if input == "error": reply(id=1, error="TypeError: no")
        if input == "text": open(os.environ["CASEWRIGHT_REPLIES"], "a").write("hello\\n")
        while input == "flood": print("x" * 100_000)
        return "fine" if input == "fine" else ...
    """)
    reasons = {
        "exit": "exit code 3",
        "silent": "with no reply to turn 1",
        "id": "turn's `id`, which is 1",
        "empty": "neither `output` nor `error`",
        "error": "the agent raised TypeError: no",
        "text": "not a JSON object",
        "flood": "printed more than the limit",
    }
    *failed, fine = play({"command": command}, *({"input": i, **ANY} for i in [*reasons, "fine"]))
    for trial, reason in zip(failed, reasons.values(), strict=True):
        assert trial.status == "failed" and reason in trial.reason
    assert fine.status == "passed"


@pytest.mark.parametrize(
    "input, isolation, reason",
    [("hang", None, "timed out"), ("hang", "worker", "timed out"), ("crash", None, "Killed")],
)
def test_a_timeout_or_a_crash_ends_the_whole_group_and_keeps_stderr(
    input, isolation, reason, python_agent, play
):
    agent, limit = {"command": python_agent(LINGERS)}, 3 if input == "hang" else 30
    (trial,) = play(agent, {"input": input, **ANY}, timeout_s=limit, isolation=isolation)
    assert trial.status == "failed" and reason in trial.reason
    assert f"about to {input}" in trial.log
    assert_nothing_is_left()


def test_the_group_ends_when_the_runner_is_killed(python_agent, write, start):
    cases = [{"id": "a", "input": "hang", **ANY}]
    agent = {"command": python_agent(LINGERS)}
    write("s.json", json.dumps({"name": "s", "agent": agent, "cases": cases}))
    runner = start("run", "s.json")
    eventually(Path("pids").exists)
    runner.kill()
    assert_nothing_is_left()


def test_starting_up_is_not_latency(python_agent, play, write):
    command = python_agent("return 'ok'")
    write("agent.py", "import time; time.sleep(1)\n" + Path("agent.py").read_text())
    (trial,) = play({"command": command}, ANY)
    assert trial.trace.turns[0].latency_ms < 900


def test_an_sdk_with_no_key_is_not_the_agents_fault(python_agent, play):
    command = python_agent("reply(id=1, error='AI_LoadAPIKeyError: OpenAI API key is missing.')")
    assert play({"command": command}, ANY)[0].status == "error"


def test_calls_are_unknown_unless_the_reply_lists_them(python_agent, play):
    command = python_agent("""
        listed = {"none": [], "one": [{"name": "refund", "args": {}}]}.get(input)
        reply(id=1, output="ok", tool_calls=listed)
        return ...
    """)
    cases = [{"input": i, "expect": {"forbidden_tools": ["refund"]}} for i in ("?", "none", "one")]
    assert [t.status for t in play({"command": command}, *cases)] == ["error", "passed", "failed"]


def test_a_case_with_stubs_never_starts_an_agent_that_has_no_gateway(python_agent, play):
    command = python_agent("open('ran', 'w')")
    (trial,) = play({"command": command}, {"stubs": [{"tool": "t", "result": 1}], **ANY})
    assert trial.status == "error" and "needs the gateway" in trial.reason
    assert not Path("ran").exists()


def test_work_after_the_last_reply_counts_and_unfinished_work_is_an_error(
    node_agent, play, monkeypatch
):
    monkeypatch.setattr(protocol, "EXIT_GRACE_S", 2)
    command = node_agent("""
        const refund = cw.tool("refund", { kind: "write" }, () => "done");
        await cw.serve(({ input }) => void setTimeout(refund, Number(input)));
    """)
    cases = [{"input": ms, "expect": {"effects": []}} for ms in ("100", "60000")]
    soon, late = play({"command": command, "gateway": {}}, *cases)
    assert soon.status == "failed"
    assert late.status == "error" and "may yet call refund" in late.reason


def test_a_key_that_the_agent_prints_or_says_is_not_kept(python_agent, play, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "k3y" * 8)
    command = python_agent("""
        print(os.environ["SHOP_API_KEY"], os.environ["CASEWRIGHT_GATEWAY"], flush=True)
        return os.environ["SHOP_API_KEY"]
    """)
    (trial,) = play({"command": command, "gateway": {}}, {"expect": {"equals": "no"}})
    assert "${SHOP_API_KEY}" in trial.log and "/[token]" in trial.log
    assert key not in trial.model_dump_json()


def test_the_command_is_also_looked_for_beside_the_suite(python_agent, play, project, monkeypatch):
    play({"command": python_agent("return os.getcwd()")}, ANY)
    (project / "elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    (trial,) = casewright.run_suite("../s.json").trials
    assert os.path.samefile(trial.trace.output, project)  # noqa: PTH121


@pytest.mark.parametrize(
    "agent, message",
    [
        ({"command": "node agent.js"}, "no shell splits it"),
        ({"command": []}, "must start with a program"),
        ({"command": ["node agent.js"]}, "there is no program 'node agent.js'"),
        ({"command": ["true"], "gateway": {"models": {"openai": "ftp://x"}}}, "http or https"),
        ({"command": ["true"], "gateway": {"models": {"openai": "http://a:b@x"}}}, "credentials"),
        ({"command": ["true"], "gateway": {"mcp": {"../x": {"command": ["true"]}}}}, "lower-case"),
        ({"command": ["true"], "gateway": {"mcp": {"x": {}}}}, "either `command` or `url`"),
    ],
)
def test_a_wrong_agent_is_refused_before_the_run(agent, message, play):
    with pytest.raises(CasewrightError, match=message):
        play(agent, ANY)


def test_a_cluster_worker_with_another_copy_of_the_program_is_refused(write, project):
    write("agent.mjs", "// the client's")
    code = describe_code([], [str(project)], ["node", "agent.mjs"])
    assert settings_here(code)["cwd"] == str(project)
    write("agent.mjs", "// the worker's")
    with pytest.raises(CasewrightError, match=r"its copy of .*agent\.mjs.* differs"):
        settings_here(code)
