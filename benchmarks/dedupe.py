"""Near-duplicate search, beside rensa (approximate) and agenticlens (pair by pair).

    python benchmarks/dedupe.py [--cases 100000] [--texts short long templated one-template]

Texts are spliced from banking77. Each tool runs in a process of its own, from raw texts to groups.
`casewright` is `find_duplicates` on a suite loaded from JSON Lines, and `in-memory` the same on
cases built in Python. `command` is all of `suite dedupe --json`: it alone also starts up, and reads
and validates the file. `MB` is the process's peak, and `added` the part that came with the search.
`planted` is the share of deliberately similar pairs that ended up in one group.
"""

import argparse
import csv
import json
import random
import re
import resource
import subprocess
import sys
import tempfile
from contextlib import chdir
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

BANKING = Path(__file__).resolve().parents[2] / "shared/data/utterances/banking77_train.csv"
THRESHOLD = 0.85
PAIRWISE_CASES = 2_000
IN_MEMORY_CASES = 100_000
KINDS = ("short", "long", "templated", "one-template")


def features(text):
    words = re.findall(r"\w+", text.casefold())
    return {*words, *map(" ".join, pairwise(words))}


def jaccard(a, b):
    return len(a & b) / len(a | b)


def make_texts(kind, total, source):
    """The texts, and the pairs among them that were made to be similar."""
    with source.open(encoding="utf-8", newline="") as file:
        lines = [row["text"].split() for row in csv.DictReader(file)]
    words = sorted({word for line in lines for word in line if word.isalpha()})
    rng = random.Random(0)
    preamble = " ".join(word for line in lines[:5] for word in line)

    def splice():
        a, b = rng.choices(lines, k=2)
        return " ".join(a[: len(a) // 2 + 1] + b[len(b) // 2 :])

    def form():
        name, city, item = (rng.choice(words[start:][:200]) for start in (0, 500, 1000))
        return (
            f"Hello, this is {name} writing from {city} about the {item} in order "
            f"{rng.randrange(10_000)} which has still not arrived, please tell me where it is"
        )

    make = {
        "short": splice,  # about 13 words
        "long": lambda: " ".join(splice() for _ in range(8)),  # about 100 words
        "templated": form,  # 25 words, 4 of which vary
        "one-template": lambda: f"{preamble} Ticket {rng.randrange(10**9)}",  # all are similar
    }[kind]
    texts, planted = [], []
    for number in range(total):
        if number % 20 == 19:
            original = rng.randrange(number)
            texts.append(f"{texts[original]} {rng.choice(words)}")
            if jaccard(features(texts[original]), features(texts[-1])) >= THRESHOLD:
                planted.append((original, number))
        else:
            texts.append(make())
    return texts, planted


def write_suite(texts):
    with Path("cases.jsonl").open("w", encoding="utf-8") as file:
        for number, text in enumerate(texts):
            print(json.dumps({"id": str(number), "input": text}), file=file)
    Path("suite.yaml").write_text("name: bench\nexpect: {contains: card}\ncases: cases.jsonl\n")


def command(texts):
    write_suite(texts)
    line = [sys.executable, "-m", "casewright", "suite", "dedupe", "suite.yaml", "--json"]
    return lambda: [g["case_ids"] for g in json.loads(subprocess.check_output(line))["groups"]]


def casewright(texts):
    from casewright import load_suite
    from casewright.cases.duplicates import find_duplicates

    write_suite(texts)
    suite = load_suite("suite.yaml")
    return lambda: [g.case_ids for g in find_duplicates(suite, threshold=THRESHOLD).groups]


def in_memory(texts):
    from casewright import Case, Suite
    from casewright.cases.duplicates import find_duplicates

    cases = [Case(id=str(n), input=text) for n, text in enumerate(texts)]
    suite = Suite(name="bench", expect={"contains": "card"}, cases=cases)
    return lambda: [g.case_ids for g in find_duplicates(suite, threshold=THRESHOLD).groups]


def agenticlens(texts):
    from agentic_evals.models import TestCase, TestSuite
    from agenticlens.suites import find_duplicates

    cases = [
        TestCase(id=str(n), name="case", input=text, expected_contains=["card"])
        for n, text in enumerate(texts)
    ]
    suite = TestSuite(name="bench", version="1", cases=cases)
    return lambda: [g.case_ids for g in find_duplicates(suite, threshold=THRESHOLD).groups]


def rensa(texts):
    """Its candidates are taken on trust, without checking them against the texts."""
    from rensa import RMinHash, RMinHashLSH

    def groups():
        index, hashes, group_of = RMinHashLSH(THRESHOLD, 128, 16), [], {}
        for number, text in enumerate(texts):
            hashes.append(minhash := RMinHash(128, 0))
            minhash.update(list(features(text)))
            for other in index.query(minhash):
                a, b = group_of.setdefault(number, [number]), group_of.setdefault(other, [other])
                if a is not b and minhash.jaccard(hashes[other]) >= THRESHOLD:
                    a, b = sorted((a, b), key=len)
                    b += a
                    group_of.update(dict.fromkeys(a, b))
            index.insert(number, minhash)
        return [group for group in {id(g): g for g in group_of.values()}.values() if len(group) > 1]

    return groups


def usage(tool):
    """CPU seconds and peak MB so far."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN if tool is command else resource.RUSAGE_SELF)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return used.ru_utime + used.ru_stime, used.ru_maxrss / unit


def measure(tool, kind, total, source):
    texts, planted = make_texts(kind, total, source)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        search = tool(texts)
        del texts
        start, before = usage(tool)
        groups = search()
        end, peak = usage(tool)
    group_of = {int(member): n for n, group in enumerate(groups) for member in group}
    found = sum(a in group_of and group_of[a] == group_of.get(b) for a, b in planted)
    return [end - start, peak, peak - before, len(groups), found / max(len(planted), 1)]


def main():
    ours = {"casewright": casewright, "in-memory": in_memory, "command": command}
    tools = ours | {"rensa": rensa, "agenticlens": agenticlens}
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--texts", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--tools", nargs="+", choices=tools, default=list(tools))
    parser.add_argument("--source", type=Path, default=BANKING, help="banking77's train.csv")
    parser.add_argument("--peer-python", help="an interpreter that has the peers")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if not args.source.is_file():
        sys.exit(f"{args.source} is missing; name banking77's train.csv with --source")
    if args.child:
        name = args.tools[0]
        is_here = name in ours or find_spec(name)
        result = is_here and measure(tools[name], args.texts[0], args.cases, args.source)
        return print(json.dumps(result))
    print("texts         tool             cases   CPU s     MB  added   groups  planted")
    for kind in args.texts:
        for name in args.tools:
            # These look at most pairs: one always, the other when the texts share a template.
            quadratic = name == "agenticlens" or (name == "rensa" and "template" in kind)
            total = min(args.cases, PAIRWISE_CASES) if quadratic else args.cases
            total = min(total, IN_MEMORY_CASES) if name == "in-memory" else total
            python = (name not in ours and args.peer_python) or sys.executable
            line = [python, __file__, "--child", "--tools", name, "--texts", kind]
            line += ["--cases", str(total), "--source", str(args.source)]
            result = json.loads(subprocess.check_output(line))
            row = "{:9,} {:7.2f} {:6.0f} {:6.0f} {:8,} {:8.3f}"
            figures = row.format(total, *result) if result else "skipped: it is not installed"
            print(f"{kind:13} {name:12} {figures}", flush=True)


if __name__ == "__main__":
    main()
