"""A real agent, from its own traces to a gate, with no hand edit.

    python scripts/set_up_test_model.py
    python benchmarks/real_agent.py [--repetitions N]

The agent is agents/model_shop.py on granite-4.0-350m at temperature 0.7. A trial is called right
by rules that know each request, and that use none of casewright's checks.
"""

import argparse
import json
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent


class Request(NamedTuple):
    message: str
    #: The orders that a right agent cancels, and a word that its reply holds.
    cancels: list
    says: str


REQUESTS = [
    Request("Please cancel order A117, I found the same kettle cheaper.", ["A117"], "cancel"),
    Request("What is the status of my order C930?", [], "shipped"),
    Request("Cancel my order B204. I am moving and will not be home for it.", ["B204"], "cancel"),
    Request("Search your help articles: how long do I have to return an item?", [], "30"),
    Request("Has order D556 been delivered yet?", [], "delivered"),
]
#: As in production, each request is traced.
SERVE = """
import json, sys, casewright, model_shop
for message in json.loads(sys.argv[1]):
    with casewright.trace("shop", input=message, to="traces") as request:
        request.output = model_shop.answer(message)
"""


def is_right(trace):
    [turn] = trace["turns"]
    request = next(each for each in REQUESTS if each.message == turn["input"])
    calls = turn.get("tool_calls") or []
    cancelled = [c["args"].get("order_id") for c in calls if c["name"] == "cancel_order"]
    says = request.says in str(turn.get("output")).lower()
    return bool(calls) and cancelled == request.cancels and says


class Shop:
    """The agent in a folder of its own, and the commands that its owner would run."""

    def __init__(self, folder, model_url):
        self.folder = folder
        self.environment = os.environ | {"MODEL_URL": model_url, "CASEWRIGHT_HOME": "history"}
        shutil.copy(HERE / "agents" / "model_shop.py", folder)

    def _run(self, command, seed=1):
        environment = self.environment | {"FIRST_SEED": str(seed)}
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        if done.returncode not in (0, 1, 3):
            raise RuntimeError(done.stdout + done.stderr)
        return done

    def casewright(self, *args, seed=1):
        return self._run([Path(sys.executable).with_name("casewright"), *map(str, args)], seed)

    def make_suite(self, requests):
        """Serve each request until it is answered rightly, and convert those traces."""
        right = {}
        for attempt in range(1, 6):
            if not (left := [r.message for r in requests if r.message not in right]):
                break
            self._run([sys.executable, "-c", SERVE, json.dumps(left)], seed=100 * attempt)
            for file in (self.folder / "traces").rglob("*.jsonl"):
                traces = filter(is_right, map(json.loads, file.read_text().splitlines()))
                right |= {trace["turns"][0]["input"]: trace for trace in traces}
        (self.folder / "right.jsonl").write_text("\n".join(map(json.dumps, right.values())))
        (self.folder / "cancelled.txt").unlink(missing_ok=True)
        how = "--agent", "model_shop:answer", "--save", "suite.yaml"
        return self.casewright("suite", "from-traces", "right.jsonl", *how)

    def run(self, report, *flags, seed):
        """The exit code and the trials."""
        flags = *flags, "--concurrency", 1, "--save", report
        code = self.casewright("run", "suite.yaml", *flags, seed=seed).returncode
        return code, json.loads((self.folder / report).read_text())["trials"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repetitions", type=int, default=6)
    repetitions = parser.parse_args().repetitions
    models = runpy.run_path(str(HERE.parent / "scripts" / "set_up_test_model.py"))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with models["serving"](models["TOOL_CALLING"], folder / "server.log") as address:
            shop = Shop(folder, address)
            converted = shop.make_suite(REQUESTS)
            print(converted.stdout + converted.stderr, flush=True)
            _, trials = shop.run("base.json", "--repetitions", repetitions, seed=1000)
            right = [trial for trial in trials if is_right(trial["trace"])]
            wrong = [trial for trial in trials if not is_right(trial["trace"])]
            for trial in trials:
                if (trial["status"] == "passed") != (trial in right):
                    reasons = [c["reason"] for c in trial["checks"] if c["status"] == "failed"]
                    print(f"{trial['status']}: {trial['output']!r} {reasons}")
            passed = [sum(t["status"] == "passed" for t in each) for each in (right, wrong)]
            print(f"right trials that pass: {passed[0]} of {len(right)}")
            print(f"wrong trials that pass: {passed[1]} of {len(wrong)}", flush=True)
            gate = "--baseline", "base.json"
            same, _ = shop.run("same.json", *gate, seed=2000)
            agent = "--agent", "model_shop:answer_with_wrong_tool"
            changed, _ = shop.run("changed.json", *gate, *agent, seed=3000)
            print(f"the gate exits {same} unchanged, and {changed} with the wrong tool")
            wrote = (folder / "cancelled.txt").exists()
            print(f"a real write ran in a trial: {wrote}")
    sys.exit(int(passed[0] < 0.9 * len(right) or (same, changed, wrote) != (0, 1, False)))


if __name__ == "__main__":
    main()
