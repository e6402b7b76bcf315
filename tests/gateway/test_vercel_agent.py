"""A real Node agent on the Vercel AI SDK, with a real MCP server."""

import json
import random
import shutil
from pathlib import Path

from model_server import ModelServer, Reply
from node_packages import node_folder

import casewright

KEY = "sk-proj-" + "Zq7" * 12
EMAIL = "marta.lindqvist@fastmail.com"
PROMPT = "You work for a shop.\nRefund what arrived broken.\nBe brief.\n"
EXPECT = {"effects": [{"tool": "refund", "args": {"id": "B204", "amount": 42.5}}], "max_steps": 4}


def varying_model(seed):
    """Reads in any order, together or not, then refunds, and words its answer anew each time."""
    chance = random.Random(seed)

    def model(body):
        seen = json.dumps([body.get("messages"), body.get("contents")])
        reads = [("order", {"id": "B204"})] * ("fastmail" not in seen)
        reads += [("policy", {"topic": "damage"})] * ("days" not in seen)
        if reads:
            return Reply("", chance.sample(reads, chance.randint(1, len(reads))))
        if "refunded" not in seen:
            return Reply("", [("refund", {"id": "B204", "amount": 42.5})])
        return f"{chance.choice(['Done', 'All set', 'Sorted'])}; the receipt goes to {EMAIL}."

    return model


def troubles(trials):
    """Return all that is said of each trial that did not pass."""
    failed = (trial for trial in trials if trial.status != "passed")
    return [f"{t.reason} {[c for c in t.checks if c.status != 'passed']} {t.log}" for t in failed]


def test_record_then_replay_with_the_model_and_the_tools_stopped(play, write, project, monkeypatch):
    shutil.copytree(node_folder() / "shop", project, dirs_exist_ok=True)
    (project / "node_modules").symlink_to(node_folder() / "node_modules")
    casewright.write_js_client()
    write("prompt.txt", PROMPT)
    variants = [
        {"provider": "openai", "stream": True},
        {"provider": "anthropic", "stdio": True},
        {"provider": "gemini"},
    ]
    cases = [{"input": "B204 arrived broken", "params": p, "expect": EXPECT} for p in variants]
    with monkeypatch.context() as keys, ModelServer(varying_model(1)) as server:
        for name in ("OPENAI", "ANTHROPIC", "GOOGLE_GENERATIVE_AI"):
            keys.setenv(f"{name}_API_KEY", KEY)
        models = {"openai": server.openai_url, "anthropic": server.url, "gemini": server.url}
        gateway = {"models": models, "mcp": {"shop": {"command": ["node", "server.mjs"]}}}
        agent = {"command": ["node", "agent.mjs"], "gateway": gateway}
        recorded = play(agent, *cases, tools="record", model_calls="record", timeout_s=120)
    assert troubles(recorded) == []
    assert all(KEY in str(request.headers) for request in server.requests)
    assert Path("refunds.log").read_text() == "B204 42.5\n" * 3

    for name in ("server.mjs", "refunds.log", "policy.log"):
        Path(name).unlink()
    stored = "".join(path.read_text() for path in Path().glob("[!n]*/**/*.json"))
    assert "refunded" in stored and KEY not in stored and EMAIL not in stored
    replayed = play(model_calls="replay", timeout_s=120)
    assert troubles(replayed) == []

    one = {"model_calls": "replay", "select": casewright.Selection(cases=["c0"]), "timeout_s": 120}
    write("prompt.txt", PROMPT.replace("what arrived broken", "anything at all"))
    (changed,) = play(**one)
    assert changed.status == "error" and "Refund anything at all." in changed.reason

    write("prompt.txt", PROMPT)
    monkeypatch.setenv("REFUND_SCALE", "10")
    (wrong,) = play(**one)
    assert wrong.status == "failed" and "425" in troubles([wrong])[0]
    assert not Path("refunds.log").exists() and not Path("policy.log").exists()
