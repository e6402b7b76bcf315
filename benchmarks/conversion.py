"""Speed and memory of `suite from-traces`, beside `json.loads` of the same file.

    python benchmarks/conversion.py [--conversations 2000] [--log LOG.jsonl] [--sessions] [FLAG...]

The export holds the conversations of an OpenAI chat log, tau-bench's by default, over and over.
As in real traffic, only the system prompt repeats: each copy has other names, ids, numbers, years
and wording. The command runs as it is and with `--sample 50`, or else once with the flags given.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import random
import re
import string
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import Any

from faker.providers.person.en_US import Provider

MB = 1024 * 1024
TAU = Path(__file__).resolve().parents[2] / "shared/data/tau/airline_chat_logs.jsonl"
#: The flags of each run, with the most that it may take in units of `json.loads`.
TARGETS = {(): 60, ("--sample", "50"): 15}
NAMES = re.compile(r'\b([a-z]+)_([a-z]+)_\d{4}\b|"(?:first|last)_name\\?": ?\\?"(\w+)')
#: A word, a code such as `4WQ150`, a call's id, a date, a time or a number.
PIECE = re.compile(r"\\u....|\\.|call_\w+|\d{4}-\d\d-\d\d|\d\d?:[\d:]+|[A-Z\d]{6}\b|[A-Za-z]+|\d+")
REMARKS = (
    *("Thanks for waiting.", "That is all for now.", "I hope that helps.", "Take your time."),
    *("Sorry for the trouble.", "It has been a long day.", "No hurry at all.", "Good to know."),
    *("Much appreciated.", "Just to be sure.", "One more thing may follow.", "Bear with me."),
    *("That should do it.", "All the best."),
)


def varied(record: dict[str, Any], chance: random.Random) -> dict[str, Any]:
    """Return the conversation as another customer might have had it."""
    system = [message for message in record["messages"] if message["role"] == "system"]
    text = json.dumps([message for message in record["messages"] if message not in system])
    given, family = list(Provider.first_names), list(Provider.last_names)
    names = {
        name.lower(): chance.choice(family if place == 1 else given)
        for found in NAMES.findall(text)
        for place, name in enumerate(found)
        if name
    }
    years = 4 * chance.randrange(-6, 2)

    @cache
    def other(old: str) -> str:
        if new := names.get(old.lower()):
            return new.lower() if old.islower() else new
        if re.fullmatch(r"(19|20)\d\d(-.*)?", old):
            return f"{int(old[:4]) + years}{old[4:]}"
        if old.isdigit() and len(old) > 2 and old[0] != "0":
            return str(chance.randrange(10 ** (len(old) - 1), 10 ** len(old)))
        if old.startswith("call_"):
            return f"call_{chance.getrandbits(96):024x}"
        if len(old) == 6 and old.isupper():
            kinds = (string.digits if c.isdigit() else string.ascii_uppercase for c in old)
            return "".join(map(chance.choice, kinds))
        return old

    messages = json.loads(PIECE.sub(lambda piece: other(piece[0]), text))
    for message in messages:
        if message["role"] != "tool" and message.get("content"):
            message["content"] += f" {' '.join(chance.sample(REMARKS, 2))}"
    return record | {"messages": system + messages}


def write_export(path: Path, log: Path, conversations: int, sessions: bool = False) -> None:
    records = itertools.cycle(map(json.loads, log.read_bytes().splitlines()))
    chance = random.Random(0)
    with path.open("w", encoding="utf-8") as file:
        for number in range(conversations):
            session = {"session_id": f"s{number // 3}"} if sessions else {}
            copy = varied(next(records), chance) | {"id": f"run-{number}"} | session
            file.write(json.dumps(copy) + "\n")


def parsing_time(export: Path) -> float:
    """Return the CPU seconds that reading and parsing the file takes, at best of five."""
    times = []
    for _ in range(5):
        began = time.process_time()
        with export.open(encoding="utf-8") as file:
            records = list(map(json.loads, file))
        times.append(time.process_time() - began)
        del records
    return min(times)


def convert(export: Path, flags: tuple[str, ...]) -> tuple[int, float, float, float]:
    """Return the cases, the seconds on the clock and of CPU, and the largest process's MB."""
    command = [sys.executable, "-m", "casewright", "suite", "from-traces", str(export)]
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as out:
        began = time.perf_counter()
        child = subprocess.Popen(
            [*command, "--save", "suite.yaml", "--json", *flags], cwd=folder, stdout=out
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - began
        if status:
            sys.exit("the conversion failed")
        out.seek(0)
        peak = usage.ru_maxrss / (MB if sys.platform == "darwin" else 1024)
        return len(json.load(out)["added"]), wall, usage.ru_utime + usage.ru_stime, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--conversations", type=int, default=2000)
    parser.add_argument("--log", type=Path, default=TAU, help="an OpenAI chat log in JSON Lines")
    parser.add_argument("--sessions", action="store_true", help="put three runs in each session")
    given, own_flags = parser.parse_known_args()
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        export = Path(folder, "export.jsonl")
        write_export(export, given.log, given.conversations, given.sessions)
        floor, size = parsing_time(export), export.stat().st_size / MB
        print(f"{size:.0f} MB, which json.loads reads in {floor:.2f} s; {os.cpu_count()} cores")
        for flags in [tuple(own_flags)] if own_flags else TARGETS:
            cases, wall, cpu, peak = convert(export, flags)
            target = TARGETS.get(flags)
            missed |= target is not None and wall > target * floor
            print(
                f"{' '.join(flags) or 'all':12} {cases:6,} cases in {wall:.1f} s, "
                f"{wall / floor:.0f} times as long (target {target or 'none'}); "
                f"{cpu:.1f} s of CPU, {cpu / floor:.0f} times; {peak:.0f} MB at most a process",
                flush=True,
            )
    sys.exit(missed)


if __name__ == "__main__":
    main()
