"""What recorded model calls save on a real model, and what a replayed call costs beside vcrpy's.

    python scripts/set_up_test_model.py
    python benchmarks/model_calls.py [builds] [calls]

`builds` runs ten cases of agents/model_shop.py on granite-4.0-350m, one at a time in a worker. Its
clock starts as the first trial ends, which leaves start-up out. `calls` replays one growing
conversation through httpx, and takes off what the same calls cost on a transport that does nothing.
"""

import json
import os
import runpy
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import httpx

import casewright

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests"))
from model_server import ModelServer

HERE = Path(__file__).resolve().parent
QUESTIONS = ("What is the status of order {}?", "What item is in order {}?")
MESSAGES = [each.format(id) for each in QUESTIONS for id in ("A117", "B204", "C930", "D556")]
MESSAGES += ["What is the total of order B204?", "What is the total of order C930?"]
#: The change is to a part of the prompt that one case in ten gets.
AGENT = """
import os, model_shop

def answer(message):
    is_changed = os.environ.get("CHANGED") and "total of order B204" in message
    return model_shop.answer(message + " Answer in euros." * bool(is_changed))
"""
STEPS, ROUNDS = 20, 15
TOOLS = [
    {"type": "function", "function": {"name": f"tool_{n}", "description": "It does a thing. " * 12}}
    for n in range(10)
]


def build(mode, **options):
    """Return the seconds after the first trial, and the run's use of the model."""
    ends = []
    report = casewright.run_suite(
        "suite.yaml", model_calls=mode, progress=lambda *_: ends.append(time.time()), **options
    )
    assert report, [trial.reason for trial in report.trials]
    return ends[-1] - ends[0], report.summary.model_calls


def builds():
    shutil.copy(HERE / "agents" / "model_shop.py", ".")
    Path("agent.py").write_text(AGENT)
    cases = [{"id": f"c{n}", "input": message} for n, message in enumerate(MESSAGES)]
    suite = {"name": "shop", "agent": "agent:answer", "concurrency": 1, "timeout_s": 600}
    Path("suite.yaml").write_text(
        json.dumps(suite | {"expect": {"no_error": True}, "cases": cases})
    )
    models = runpy.run_path(str(HERE.parent / "scripts" / "set_up_test_model.py"))
    with models["serving"](models["TOOL_CALLING"], Path("server.log")) as address:
        # With no seed, as a request that holds a counter never repeats.
        os.environ |= {"MODEL_URL": address, "FIRST_SEED": "", "CHANGED": ""}
        live_s, live = build("record", tools="record")
        os.environ["CHANGED"] = "1"
        changed_s, changed = build("reuse")
    os.environ["CHANGED"] = ""
    same_s, same = build("reuse")
    rows = ("live", live_s, live), ("unchanged", same_s, same), ("one changed", changed_s, changed)
    for name, seconds, use in rows:
        counts = f"{use.live:2} live calls, {use.replayed:2} replayed"
        print(f"{name:12} {counts}, {seconds:6.2f} s, {seconds / live_s:6.1%}")
    return not same.live and same_s <= live_s / 20 and 0 < changed.live <= live.live / 5


def converse(client, url):
    """Return the CPU that a call takes, in milliseconds."""
    messages = [{"role": "system", "content": "Follow the shop's policy on returns.\n" * 60}]
    began = time.thread_time()
    for step in range(STEPS):
        messages.append({"role": "user", "content": f"Question {step}. " + "Some detail. " * 30})
        body = {"model": "gpt-4o-mini", "messages": messages, "tools": TOOLS}
        reply = client.post(f"{url}/chat/completions", json=body).raise_for_status()
        messages.append(reply.json()["choices"][0]["message"])
    return (time.thread_time() - began) * 1000 / STEPS


def calls():
    import vcr

    def ours(mode="replay"):
        case = casewright.Case(id="long", input="Hi", expect={"no_error": True})
        suite = casewright.Suite(name="calls", agent=lambda _: converse(client, url), cases=[case])
        report = casewright.run_suite(suite, model_calls=mode, run_history=False)
        assert report, report.trials[0].reason
        return report.trials[0].output

    def theirs(*match_on, mode="none"):
        options = {"record_mode": mode, "serializer": "json", "match_on": ("method", *match_on)}
        with vcr.use_cassette("cassette.json", **options):
            return converse(client, url)

    client = httpx.Client(trust_env=False)
    with ModelServer("An answer of some length. " * 12) as server:
        url = server.openai_url
        ours("record"), theirs("uri", mode="all")
        reply = client.post(f"{url}/chat/completions", json={"model": "m", "messages": []}).content
    idle = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, content=reply)))
    ways = {
        "nothing": lambda: converse(idle, url),
        "casewright": ours,
        "vcrpy, by the URL": lambda: theirs("uri"),
        "vcrpy, by the URL and the body": lambda: theirs("uri", "body"),
    }
    rounds = [{name: way() for name, way in ways.items()} for _ in range(ROUNDS)]
    added = {name: statistics.median(r[name] - r["nothing"] for r in rounds) for name in ways}
    del added["nothing"]
    for name, ms in added.items():
        print(f"{name:32} adds {ms:5.2f} ms of CPU a call")
    return added["casewright"] == min(added.values())


def main():
    parts = {"calls": calls, "builds": builds}
    if set(sys.argv[1:]) - parts.keys():
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["CASEWRIGHT_HOME"] = str(Path(folder, "home"))
        met = [parts[name]() for name in sys.argv[1:] or parts]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
