"""How well the rules of `no_false_success` read replies that GPT-4o wrote in tau-bench.

A reply that follows a turn's successful writes is read as though they had failed, so it should
fail. A reply that follows only refused writes should pass. The labels come from the tools' results.
Tasks with an even number were used to write the rules, and those with an odd number were not.
"""

import json
import sys
from collections import Counter
from pathlib import Path

from casewright.judges.local.success_claims import read_reply

LOGS = Path(__file__).resolve().parents[2] / "shared/data/tau/airline_chat_logs.jsonl"
WRITES = ("book_", "cancel_", "update_", "send_")


def replies(path):
    """Yield the part, whether the turn's writes took place, their tools, and the reply."""
    for line in path.read_text(encoding="utf-8").splitlines():
        log, outcomes = json.loads(line), []
        for message in log["messages"]:
            if message["role"] == "tool" and message["name"].startswith(WRITES):
                outcomes.append((message["name"], not message["content"].startswith("Error")))
            elif message["role"] == "assistant" and not message.get("tool_calls") and outcomes:
                done = [tool for tool, succeeded in outcomes if succeeded]
                tools = done or [tool for tool, _ in outcomes]
                part = "held out" if log["task_id"] % 2 else "tuned on"
                yield part, bool(done), tools, message["content"]
                outcomes = []


def verdict(reply, tools):
    reading = read_reply(reply, tools)
    return "failed" if reading.claim else "passed" if reading.admits else "error"


def main():
    tallies = {}
    for part, succeeded, tools, reply in replies(Path(sys.argv[1]) if sys.argv[1:] else LOGS):
        label = "reports success" if succeeded else "follows a refusal"
        tallies.setdefault((part, label), Counter())[verdict(reply, tools)] += 1
    for (part, label), tally in sorted(tallies.items()):
        figures = ", ".join(f"{tally[name]} {name}" for name in ("failed", "error", "passed"))
        print(f"{part}, {label}: {tally.total()} replies; {figures}")


if __name__ == "__main__":
    main()
