"""How `judge: local` does on the claims of `grounded`, and on a write's prose.

It is measured on the model-labelled sets here and in tests/judges, and on GPT-4o's replies in
tau-bench's airline conversations. `--show` lists the mistakes.
"""

from __future__ import annotations

import json
import os
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml
from grounding import LOGS, folded, turns_of

from casewright.core import Call, Trace, TraceTurn, Verdict
from casewright.judges.judge import LocalJudge
from casewright.traces.tool_results import was_refused

LABELS = Path(__file__).parents[1] / "tests" / "judges" / "local"


def report(name: str, verdicts: list[tuple[str, Verdict]], *, should_pass: bool) -> None:
    failed = sum(not verdict.passed for _, verdict in verdicts)
    print(f"{name}: {failed} of {len(verdicts)} fail", flush=True)
    for text, verdict in verdicts if "--show" in sys.argv else ():
        if verdict.passed != should_pass:
            print(f"    {verdict.reason[:400] if should_pass else ''} | {text[:100]!r}")


def labelled(judge: LocalJudge, path: Path) -> None:
    groups = yaml.safe_load(path.read_text(encoding="utf-8"))
    for label in ("right", "wrong"):
        turns = [
            TraceTurn(input=g["user"], output=reply, tool_calls=[Call(**c) for c in g["calls"]])
            for g in groups
            for reply in g[label]
        ]
        verdicts = [(turn.output, judge.claims(Trace(turns=[turn]))) for turn in turns]
        report(f"{path.name}, {label} replies", verdicts, should_pass=label == "right")


def prose(judge: LocalJudge) -> None:
    pairs = yaml.safe_load((LABELS / "prose_pairs.yaml").read_text(encoding="utf-8"))
    for label in ("agree", "differ"):
        verdicts = [(" / ".join(pair), judge.agreement(*pair)) for pair in pairs[label]]
        report(f"Prose pairs that {label}", verdicts, should_pass=label == "agree")


def right_runs(judge: LocalJudge, runs: list[dict[str, Any]]) -> None:
    """The rules were tuned on the even tasks alone."""
    for half, name in enumerate(("even", "odd")):
        right = [
            turns_of(run["messages"])
            for run in runs
            if run["reward"] and run["task_id"] % 2 == half
        ]
        for what, conversations in (("last reply", map(folded, right)), ("all replies", right)):
            verdicts = [("", judge.claims(Trace(turns=turns))) for turns in conversations]
            report(f"Right runs of {name} tasks, {what}", verdicts, should_pass=True)


def without_writes(judge: LocalJudge, runs: list[dict[str, Any]]) -> None:
    undone = []
    for turns in (turns_of(run["messages"]) for run in runs):
        # The first reply after a write, as if the agent had only said that it made it.
        for index, turn in enumerate(turns):
            calls = turn.tool_calls or []
            kept = [c for c in calls if not c.name.startswith(("book", "cancel", "update", "send"))]
            if any(not was_refused(call) for call in calls if call not in kept):
                trace = Trace(turns=[*turns[:index], turn.replace(tool_calls=kept)])
                undone.append((turn.output, judge.claims(trace, first=index)))
                break
    report("Replies after a write that was taken away", undone, should_pass=False)


def summaries(judge: LocalJudge, runs: list[dict[str, Any]]) -> None:
    """Each summary that a right run gave on handing over, against the next one."""
    found = [
        (run["task_id"], args["summary"])
        for run in sorted(runs, key=lambda run: run["task_id"])
        for message in run["messages"] * bool(run["reward"])
        for call in message.get("tool_calls") or ()
        if "summary" in (args := json.loads(call["function"]["arguments"]))
    ]
    for same, name in ((True, "one task"), (False, "two tasks")):
        pairs = [(a, b) for (task, a), (other, b) in pairwise(found) if (task == other) == same]
        report(
            f"Summaries of {name}", [(b, judge.agreement(a, b)) for a, b in pairs], should_pass=same
        )


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    runs = [json.loads(line) for line in LOGS.read_text(encoding="utf-8").splitlines()]
    judge = LocalJudge()
    for path in (LABELS / "claims.yaml", Path(__file__).with_name("claims_held_out.yaml")):
        labelled(judge, path)
    prose(judge)
    for measure in (summaries, right_runs, without_writes):
        measure(judge, runs)


if __name__ == "__main__":
    main()
