"""How long `audit` takes to score its mutants, and to find a check for each survivor.

    python benchmarks/audit.py

The suite is made up: conversations of five turns, with a tool call in each.
"""

import os
import random
import tempfile
import time

from casewright import Suite, audit, evaluate, save_suite

CASES, TURNS = 250, 5
TOOLS = ["find_order", "track_parcel", "get_policy", "start_return", "refund", "send_receipt"]


def conversation(number, chance):
    turns = []
    for _ in range(TURNS):
        order, amount = f"B{chance.randrange(10**4)}", chance.randrange(100, 999)
        items = [{"sku": f"K{chance.randrange(999)}", "price": 12.5} for _ in range(10)]
        args = {"order": order, "amount": amount}
        call = {"name": chance.choice(TOOLS), "args": args, "result": {"items": items}}
        reply = f"Order {order} was delivered, and {amount} dollars are due within 14 days."
        turns.append({"output": reply, "tool_calls": [call]})
    path = [turn["tool_calls"][0]["name"] for turn in turns]
    case = {
        "id": str(number),
        "turns": [{"input": f"Question {n}"} for n in range(TURNS)],
        "expect": {"tools": sorted(set(path)), "tool_order": path},
    }
    return case, {"case_id": str(number), "turns": turns}


def timed(label, report):
    began = time.process_time()
    strength = audit("suite.yaml", report=report).strength
    seconds = time.process_time() - began
    print(
        f"{label:24}{strength.mutants:,} mutants, {strength.share:.0%} caught, "
        f"in {seconds:.1f} s of CPU"
    )


def main():
    chance = random.Random(0)
    cases, samples = zip(*(conversation(n, chance) for n in range(CASES)), strict=True)
    save_suite(Suite(name="b", cases=list(cases)), "suite.yaml")
    report = evaluate("suite.yaml", samples, run_history=False)
    timed("as converted", report)
    audit("suite.yaml", report=report, fix=True)
    timed("after --fix", report)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
