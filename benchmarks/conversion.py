"""Speed and memory of `suite from-traces`, at one size and at ten times that size.

    python benchmarks/conversion.py [--mb 5] [--log CHAT_LOG.jsonl] [--sessions] [FLAG...]

The export is made of `--log`'s conversations over and over, or of made-up ones. Each copy gets an
id and a tool result of its own, so that no case or snapshot is shared. Other flags, such as
`--no-mask`, go to the command. `--mb 100` converts a gigabyte.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MB = 1024 * 1024


def made_up() -> Iterator[dict[str, Any]]:
    chance = random.Random(0)
    policy = "Confirm each change to an order with the customer before you make it. " * 60
    for number in range(100):
        email = f"customer{number}@posteo.de"
        messages: list[dict[str, Any]] = [{"role": "system", "content": policy}]
        for _ in range(chance.randint(1, 6)):
            order = f"B{chance.randrange(10**6)}"
            items = [{"sku": f"K{chance.randrange(999)}", "price": 12.5} for _ in range(25)]
            tool = chance.choice(["find_order", "track_parcel", "start_return", "refund"])
            function = {"name": tool, "arguments": json.dumps({"order": order, "email": email})}
            result = json.dumps({"email": email, "items": items})
            messages += [
                {"role": "user", "content": f"I am {email}. What about order {order}?"},
                {"role": "assistant", "tool_calls": [{"id": order, "function": function}]},
                {"role": "tool", "tool_call_id": order, "content": result},
                {"role": "assistant", "content": f"Order {order} is on its way to you."},
            ]
        yield {"messages": messages}


def write_export(path: Path, records: list[dict[str, Any]], size: float, sessions: bool) -> None:
    with path.open("w", encoding="utf-8") as file:
        for number, record in enumerate(itertools.cycle(records)):
            messages = [dict(message) for message in record["messages"]]
            # Trailing white space changes the snapshot's hash, and leaves JSON as JSON.
            padding = f"{number // len(records):b}".replace("0", " ").replace("1", "\t")
            for message in [m for m in messages if m["role"] == "tool"][-1:]:
                message["content"] += padding
            session = {"session_id": f"s{number // 3}"} if sessions else {}
            copy = record | {"id": f"run-{number}", "messages": messages} | session
            if (size := size - file.write(json.dumps(copy) + "\n")) <= 0:
                return


def convert(export: Path, flags: list[str]) -> tuple[float, float, int]:
    """CPU seconds, peak memory in MB, and the number of cases."""
    command = [sys.executable, "-m", "casewright", "suite", "from-traces", export.name]
    with tempfile.TemporaryFile() as out:
        child = subprocess.Popen(
            [*command, "--save", "suite.yaml", "--json", *flags], cwd=export.parent, stdout=out
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit("the conversion failed")
        out.seek(0)
        peak = usage.ru_maxrss / (MB if sys.platform == "darwin" else 1024)
        return usage.ru_utime + usage.ru_stime, peak, len(json.load(out)["added"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--mb", type=float, default=5, help="the smaller size")
    parser.add_argument("--log", type=Path, help="an OpenAI chat log in JSON Lines")
    parser.add_argument("--sessions", action="store_true", help="put three runs in each session")
    given, flags = parser.parse_known_args()
    if given.log:
        records = [json.loads(line) for line in given.log.read_bytes().splitlines()]
    else:
        records = list(made_up())
    print(f"{'input MB':>9} {'cases':>8} {'suite MB':>9} {'CPU s':>8} {'MB/s':>6} {'peak MB':>8}")
    for size in (given.mb, given.mb * 10):
        with tempfile.TemporaryDirectory() as folder:
            export = Path(folder, "export.jsonl")
            write_export(export, records, size * MB, given.sessions)
            cpu, peak, cases = convert(export, flags)
            suite = Path(folder, "suite.yaml").stat().st_size / MB
        row = f"{size:9.0f} {cases:8,} {suite:9.1f} {cpu:8.1f} {size / cpu:6.1f} {peak:8.0f}"
        print(row, flush=True)


if __name__ == "__main__":
    main()
