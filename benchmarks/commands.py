"""Whole commands on a project of 2,000 cases with snapshots: mask, run, report and audit.

    python benchmarks/commands.py [--cases N] [--keep FOLDER] [COMMAND...]

The project is what `from-traces` makes of made-up support chats, each with a customer of its own,
three or four reads and one write. CPU time includes the workers, and memory is the peak of the
largest process. With `--keep`, the project is built once, and each command is printed, to be
profiled in that folder.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().with_name("agents")))
import refund_desk

CASEWRIGHT = str(Path(sys.executable).with_name("casewright"))
TARGET_S_A_CASE = 3 / 2_000
COMMANDS = {
    "mask": "suite mask masked/suite.yaml",
    "run": "run suites/suite.yaml --baseline baseline.json",
    "report": "report main --html report.html",
    "audit": "audit suites/suite.yaml --report main",
}
#: Each file of the project, the commands that need it, and the command that makes it.
STEPS = [
    (
        "suites/suite.yaml",
        list(COMMANDS),
        "suite from-traces chats.jsonl --no-mask --agent refund_desk:run --save suites/suite.yaml",
    ),
    ("baseline.json", ["run"], "baseline suites/suite.yaml --save baseline.json"),
    ("main.xml", ["report", "audit"], "run suites/suite.yaml --name main --junit main.xml"),
]

FIRST_NAMES = "Aisha Ben Carla Dmitri Elena Farid Grace Hiro Ines Jamal Karin Luis Mei Noah Olga"
LAST_NAMES = "Okafor Lindqvist Moreno Tanaka Haddad Novak Fischer Patel Rossi Nguyen Walsh Kim"
STREETS = "Maple Harbor Cedar Orchard Linden Summit Willow Quarry Juniper Mill"
CITIES = "Denver Austin Portland Columbus Tampa Fresno Omaha"
PRODUCTS = "kettle toaster blender skillet grinder mixer steamer scale teapot griddle"
FAULTS = ["arrived cracked", "stopped working after a week", "is missing a part", "leaks"]
REQUESTS = [
    "Hi, this is {name} ({email}). The {product} in order {order} {fault}. Can I get a refund?",
    "The {product} from order {order} {fault}, so please refund it. My e-mail is {email}.",
    "I want my money back for order {order}: the {product} {fault}. Reach me at {email} or {phone}",
]


def make_records(number, dice):
    """Return what each tool gives in one chat."""
    first, last = dice.choice(FIRST_NAMES.split()), dice.choice(LAST_NAMES.split())
    order_id, tracking = f"W{1_000_000 + number * 7}", f"TRK{dice.randrange(10**9):09}"
    placed = date(2025, 1, 1) + timedelta(dice.randrange(300))
    items = [
        {"sku": f"K{dice.randrange(9000) + 1000}", "product": product, "quantity": 1}
        | {"price": dice.randrange(900, 19_900) / 100}
        for product in dice.sample(PRODUCTS.split(), dice.randint(1, 4))
    ]
    return {
        "find_customer": {
            "customer_id": f"C{100_000 + number}",
            "name": f"{first} {last}",
            "email": f"{first}.{last}{number}@mailbox.org".lower(),
            "phone": f"+1 303 {dice.randint(600, 899)} {dice.randrange(10**4):04}",
            "address": f"{dice.randint(1, 999)} {dice.choice(STREETS.split())} Street",
            "city": dice.choice(CITIES.split()),
            "orders": [order_id],
        },
        "get_order": {
            "order_id": order_id,
            "status": "delivered",
            "placed_on": str(placed),
            "items": items,
            "total": round(sum(item["price"] for item in items), 2),
            "tracking": tracking,
        },
        "track_parcel": {"carrier": "UPS", "delivered_on": str(placed + timedelta(4))},
        "issue_refund": {"refund_id": f"RF{500_000 + number}", "status": "accepted"},
    }


def make_chat(number, dice):
    records = make_records(number, dice)
    customer, order = records["find_customer"], records["get_order"]
    request = dice.choice(REQUESTS).format(
        **customer,
        order=order["order_id"],
        product=dice.choice(order["items"])["product"],
        fault=dice.choice(FAULTS),
    )
    messages = [{"role": "user", "content": request}]

    def call(tool, **arguments):
        id, result = f"call_{len(messages)}", records[tool.__name__]
        function = {"name": tool.__name__, "arguments": json.dumps(arguments)}
        calls = [{"id": id, "type": "function", "function": function}]
        messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        messages.append({"role": "tool", "tool_call_id": id, "content": json.dumps(result)})
        return result

    reply = refund_desk.answer(request, call, dice)
    return {
        "id": f"chat-{number}",
        "messages": [*messages, {"role": "assistant", "content": reply}],
    }


def measure(command):
    """Run a command, and return its seconds of CPU and its peak megabytes."""
    with subprocess.Popen(
        [CASEWRIGHT, *command.split()], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        said = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"`casewright {command}` failed:\n{said[-2000:]}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def build(cases, names):
    """Make whatever the commands need, and the current folder lacks."""
    chats = Path("chats.jsonl")
    if not chats.exists():
        dice = random.Random(0)
        chats.write_text("".join(json.dumps(make_chat(n, dice)) + "\n" for n in range(cases)))
        shutil.copy(refund_desk.__file__, ".")
    elif (kept := chats.read_text().count("\n")) != cases:
        sys.exit(f"this folder has a project of {kept:,} cases; choose another")
    for file, needed_by, command in STEPS:
        if set(names) & set(needed_by) and not Path(file).exists():
            measure(command)


def main(cases, names, folder, show_commands):
    Path(folder).mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    build(cases, names)
    target, missed = max(3, TARGET_S_A_CASE * cases), False
    print(f"{cases:,} cases; the target is {target:.0f} s of CPU each")
    for name in names:
        if name == "mask":
            shutil.rmtree("masked", ignore_errors=True)
            shutil.copytree("suites", "masked")
        seconds, megabytes = measure(COMMANDS[name])
        missed |= seconds > target
        print(f"  {name:8}{seconds:6.1f} s of CPU{megabytes:6.0f} MB", flush=True)
        if show_commands:
            copy = "rm -rf masked; cp -r suites masked; " if name == "mask" else ""
            print(f"          {copy}casewright {COMMANDS[name]}")
    return missed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commands", nargs="*", metavar="COMMAND", help=", ".join(COMMANDS))
    parser.add_argument("--cases", type=int, default=2_000)
    parser.add_argument("--keep", metavar="FOLDER", help="build the project here, or reuse it")
    options = parser.parse_args()
    if unknown := set(options.commands).difference(COMMANDS):
        parser.error(f"there is no command {min(unknown)!r}")
    with tempfile.TemporaryDirectory() as temporary:
        names = options.commands or list(COMMANDS)
        sys.exit(main(options.cases, names, options.keep or temporary, bool(options.keep)))
