"""How often `grounded` fails a right reply, and how many planted wrong values it catches.

The replies are GPT-4o's, from tau-bench's airline conversations. `known` holds the values of the
system prompt. Run with `--show` to list the false alarms.
"""

from __future__ import annotations

import json
import random
import re
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from casewright.checks.grounding.check import ungrounded
from casewright.checks.grounding.values import values_in
from casewright.core import Call, Trace, TraceTurn

LOGS = Path(__file__).parents[1].parent / "shared" / "data" / "tau" / "airline_chat_logs.jsonl"
#: What is planted is found by patterns of the benchmark's own, not by the code under test.
AMOUNT = re.compile(r"(?<=\$)\d[\d,]*\d(?![\d.,]\d)")
ID = re.compile(r"\b(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z\d]{6}\b")
DAY = re.compile(r"(?<=May )\d\d?(?!\d)|(?<=\d{4}-\d\d-)\d\d")


def turns_of(messages: list[dict[str, Any]]) -> list[TraceTurn]:
    """One turn for each reply, with the user's message and the calls that came before it."""
    turns, said, calls, asked = [], "", [], {}
    for message in messages:
        if message["role"] == "user":
            said = message["content"]
        elif message["role"] == "tool":
            function = asked[message["tool_call_id"]]
            args = json.loads(function["arguments"])
            calls.append(Call(name=function["name"], args=args, result=message["content"]))
        elif message.get("tool_calls"):
            asked = {call["id"]: call["function"] for call in message["tool_calls"]}
        elif message["role"] == "assistant":
            turns.append(TraceTurn(input=said, output=message["content"], tool_calls=calls))
            said, calls = "", []
    return turns


def folded(turns: list[TraceTurn]) -> list[TraceTurn]:
    """One turn with all the user's messages, all the calls, and the last reply."""
    calls = [call for turn in turns for call in turn.tool_calls or ()]
    said = "\n".join(turn.input for turn in turns)
    return [TraceTurn(input=said, output=turns[-1].output, tool_calls=calls)]


def planted(reply: str, rng: random.Random) -> Iterator[tuple[str, str]]:
    """The reply with one value changed, once for each kind of mistake that it has room for."""

    def number(text: str) -> int:
        return int(text.replace(",", ""))

    def other_id(text: str) -> str:
        place = rng.choice([n for n, c in enumerate(text) if c.isdigit()])
        return text[:place] + rng.choice("0123456789".replace(text[place], "")) + text[place + 1 :]

    def other_amount(text: str) -> str:
        change = max(1, round(number(text) * rng.uniform(0.05, 0.5)))
        return str(number(text) + rng.choice((-1, 1)) * change)

    for kind, pattern, change in (
        ("id, one digit changed", ID, other_id),
        ("amount, tenfold", AMOUNT, lambda text: str(number(text) * 10)),
        ("amount, 5 to 50% off", AMOUNT, other_amount),
        ("date, another day", DAY, lambda text: f"{(int(text) + rng.randrange(27)) % 28 + 1:02}"),
    ):
        if matches := list(pattern.finditer(reply)):
            match = rng.choice(matches)
            yield kind, reply[: match.start()] + change(match[0]) + reply[match.end() :]


def main() -> None:
    runs = [json.loads(line) for line in LOGS.read_text(encoding="utf-8").splitlines()]
    known = values_in(runs[0]["messages"][0]["content"])
    right = [turns_of(run["messages"]) for run in runs if run["reward"] == 1]
    for name, conversations in (("Last reply", list(map(folded, right))), ("All replies", right)):
        started = time.perf_counter()
        alarms = [ungrounded(Trace(turns=turns), known) for turns in conversations]
        each_ms = (time.perf_counter() - started) / len(alarms) * 1000
        print(
            f"{name}: {sum(map(bool, alarms))} of {len(alarms)} right runs fail ({each_ms:.0f} ms)"
        )
        if "--show" in sys.argv:
            print({number: found for number, found in enumerate(alarms) if found})
        rng, tried, caught = random.Random(0), Counter[str](), Counter[str]()
        for turns in conversations:
            for number, turn in enumerate(turns):
                if not (mistakes := list(planted(turn.output, rng))):
                    continue
                before = ungrounded(Trace(turns=[turn]), known, earlier=turns[:number])
                for kind, reply in mistakes:
                    wrong = Trace(turns=[turn.replace(output=reply)])
                    found = ungrounded(wrong, known, earlier=turns[:number])
                    tried[kind] += 1
                    caught[kind] += bool(set(found) - set(before))
        for kind, total in sorted(tried.items()):
            print(f"  {kind}: caught {caught[kind]} of {total} ({caught[kind] / total:.0%})")


if __name__ == "__main__":
    main()
