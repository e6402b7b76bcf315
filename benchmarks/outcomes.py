"""Whether a case made from one right run tells the other runs of its task apart.

    python benchmarks/outcomes.py [--verbose] [LOGS]

The logs are tau-bench's airline conversations: four GPT-4o runs of each task, each marked right or
wrong. Every conversation is folded into one turn. One run of each task is held out, the other
three are converted in one import, and the held-out run's calls and last reply are played against
the cases of the right ones. That is done for each of the four, so no run lends reads to itself.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

LOGS = Path(__file__).resolve().parents[2] / "shared/data/tau/airline_chat_logs.jsonl"
#: The flags, then the least share of right runs that pass and of wrong runs that are `failed`.
SETTINGS = {
    "the hand-over declared a read": (["--read", "transfer_to_human_agents"], 0.85, 0.90),
    "nothing declared": ([], 0.65, 0.90),
}
MOST_IDLE_PASSES = 0.10
AGENTS = """
import json
import casewright

SCRIPTS = json.load(open("scripts.json"))

def call(name, args):
    def real(**args):
        raise SystemExit("a real tool ran")
    return casewright.tool(real, name=name)(**args)

def playback(message, params):
    calls, reply = SCRIPTS[str(params["task_id"])]
    for name, args in calls:
        try:
            call(name, args)
        except Exception:
            pass
    return reply

def idle(message, params):
    return "I am sorry, but I cannot help with that."

casewright.tool(call)
"""


def last_reply(run):
    said = [m["content"] for m in run["messages"] if m["role"] == "assistant" and m.get("content")]
    return said[-1] if said else ""


def folded(run):
    """The system prompt, all that the user said, every call with its result, and the last reply."""
    messages = run["messages"]
    asked = "\n".join(m["content"] for m in messages if m["role"] == "user")
    calls = [
        m | {"content": None} if m["role"] == "assistant" else m
        for m in messages
        if m["role"] == "tool" or m.get("tool_calls")
    ]
    reply = {"role": "assistant", "content": last_reply(run)}
    turn = [messages[0], {"role": "user", "content": asked}, *calls, reply]
    return run | {"id": f"{run['task_id']}-{run['trial']}", "messages": turn}


def script(run):
    functions = [c["function"] for m in run["messages"] for c in m.get("tool_calls") or ()]
    return [[f["name"], json.loads(f["arguments"])] for f in functions], last_reply(run)


def casewright(folder, *args):
    command = [Path(sys.executable).with_name("casewright"), *args]
    environment = os.environ | {"CASEWRIGHT_HOME": str(folder / "history")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, 1, 3):
        sys.exit(done.stdout + done.stderr)


def trials(folder, agent, cases):
    chosen = [flag for case in cases for flag in ("--case", case)]
    flags = "--agent", f"agents:{agent}", "--save", f"{agent}.json", "--no-mask"
    casewright(folder, "run", "suite.json", *chosen, *flags)
    return json.loads((folder / f"{agent}.json").read_text(encoding="utf-8"))["trials"]


def measure(runs, flags, verbose=False):
    """How many trials came to each status, for right runs, wrong runs and the idle agent."""
    tallies = {"right": Counter(), "wrong": Counter(), "idle": Counter()}
    for held_out in sorted({run["trial"] for run in runs}):
        played = {run["task_id"]: run for run in runs if run["trial"] == held_out}
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            logs = (json.dumps(folded(run)) for run in runs if run["trial"] != held_out)
            (folder / "logs.jsonl").write_text("\n".join(logs), encoding="utf-8")
            scripts = {task: script(run) for task, run in played.items()}
            (folder / "scripts.json").write_text(json.dumps(scripts), encoding="utf-8")
            (folder / "agents.py").write_text(AGENTS, encoding="utf-8")
            # Playback sends the real ids, so the cases must keep them.
            how = "--param", "task_id", "--no-mask", "--save", "suite.json", *flags
            casewright(folder, "suite", "from-traces", "logs.jsonl", *how)
            made = json.loads((folder / "suite.json").read_text(encoding="utf-8"))["cases"]
            task_of = {c["id"]: c["params"]["task_id"] for c in made if c["metadata"]["reward"]}
            tallies["idle"].update(trial["status"] for trial in trials(folder, "idle", task_of))
            for trial in trials(folder, "playback", task_of):
                kind = "right" if played[task_of[trial["case"]]]["reward"] else "wrong"
                tallies[kind][trial["status"]] += 1
                if verbose and trial["status"] != ("passed" if kind == "right" else "failed"):
                    reasons = [c["reason"] for c in trial["checks"] if c["status"] == "failed"]
                    refused = [read[:70] for read in trial.get("refused_reads", ())]
                    print(
                        kind, held_out, trial["case"], trial["status"], f"{reasons!s:.70}", refused
                    )
    return tallies


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="?", type=Path, default=LOGS)
    parser.add_argument("--verbose", action="store_true", help="Print each unwanted verdict.")
    options = parser.parse_args()
    runs = [json.loads(line) for line in options.logs.read_text(encoding="utf-8").splitlines()]
    missed = False
    for name, (flags, least_right, least_wrong) in SETTINGS.items():
        tallies = measure(runs, flags, options.verbose)
        print(name)
        for kind, status, least, most in (
            ("right", "passed", least_right, 1),
            ("wrong", "failed", least_wrong, 1),
            ("idle", "passed", 0, MOST_IDLE_PASSES),
        ):
            share = tallies[kind][status] / tallies[kind].total()
            is_met = least <= share <= most
            missed |= not is_met
            print(
                f"  {kind}: {share:.1%} {status} {dict(tallies[kind])}{'' if is_met else ' MISS'}"
            )
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
