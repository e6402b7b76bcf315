"""tau-bench's 200 airline conversations, through the whole loop with the installed command."""

import json
from pathlib import Path

import pytest

from casewright import load_report, load_suite

PLAYBACK = """
    import json, casewright

    SCRIPTS = json.load(open("scripts.json"))

    def call(name, args):
        def real(**args):
            open("a real tool ran", "w").close()
        return casewright.tool(real, name=name)(**args)

    def run(message, history, params, skip=None):
        for name, args in SCRIPTS["{task_id}-{trial}".format(**params)][len(history) // 2]:
            if name != skip:
                call(name, args)
        return "Done."

    def forgetful(message, history, params):
        return run(message, history, params, skip="cancel_reservation")

    casewright.tool(call)
"""


def calls_by_turn(messages):
    turns = []
    for message in messages:
        if message["role"] == "user":
            turns.append([])
        for call in message.get("tool_calls") or ():
            turns[-1].append([call["function"]["name"], json.loads(call["function"]["arguments"])])
    return turns


def personal_data(conversations):
    for message in (m for c in conversations for m in c["messages"]):
        if message.get("name") == "get_user_details" and message["content"].startswith("{"):
            user = json.loads(message["content"])
            yield from (user["email"], user["address"]["address1"], user["dob"])


@pytest.fixture
def conversations(data, write, cli):
    """They are converted into out/tau.yaml, whose agent plays them back."""
    logs = data / "tau" / "airline_chat_logs.jsonl"
    conversations = [json.loads(line) for line in logs.read_text(encoding="utf-8").splitlines()]
    scripts = {f"{c['task_id']}-{c['trial']}": calls_by_turn(c["messages"]) for c in conversations}
    keys = "--param", "task_id", "--param", "trial"
    cli("suite", "from-traces", logs, *keys, "--agent", "playback:run", "--save", "out/tau.yaml")
    cases = load_suite("out/tau.yaml").cases
    assert len(cases) == sum(any(script) for script in scripts.values()) == 182

    # The recordings as they are now: the same calls in each turn, with masked arguments.
    for case in cases:
        recorded = iter(case.snapshot.load().own_calls)
        for turn in scripts["{task_id}-{trial}".format(**case.params)]:
            for call in turn:
                masked = next(recorded)
                assert masked.tool == call[0]
                call[1] = masked.args
    write("scripts.json", json.dumps(scripts)), write("playback.py", PLAYBACK)
    return conversations


def test_the_loop_passes_a_faithful_agent_and_catches_every_wrong_write(conversations, cli):
    cases, flags = load_suite("out/tau.yaml").cases, ("--store", "out/store")
    cli("suite", "approve", "out/tau.yaml", *flags, "--approver", "qa", "--allow-unreviewed")
    cli("run", "tau@1", *flags, "--save", "out/good.json")
    cli("gate", "out/good.json")
    cli("run", "tau@1", *flags, "--agent", "playback:forgetful", "--save", "out/bad.json", code=1)
    cli("gate", "out/bad.json", code=1)
    expecting = {case.id for case in cases if "cancel_reservation" in str(case.expect["effects"])}
    assert 0 < len(expecting) < len(cases)
    assert {t.case for t in load_report("out/bad.json").trials if t.status != "passed"} == expecting
    assert not Path("a real tool ran").exists()
    written = "".join(
        p.read_text(encoding="utf-8") for p in Path("out").rglob("*.*") if p.is_file()
    )
    assert [value for value in set(personal_data(conversations)) if value in written] == []

    cli("run", "out/tau.yaml")
    kinds = json.loads(cli("audit", "out/tau.yaml", "--json").stdout)["strength"]["by_kind"]
    on_calls = [tally for kind, tally in kinds.items() if "call" in kind or "argument" in kind]
    assert len(on_calls) == 4 and kinds["changed_argument"]["mutants"] > 400
    assert all(tally["caught"] == tally["mutants"] for tally in on_calls)
    cli("suite", "mask", "out/tau.yaml", "--check")
