"""The installed command on 100,000 and 1,000,000 trials: `run --save`, then `gate`.

Usage: scale.py [TRIALS ...]. Each size runs once as that many cases in a JSON Lines file, and once
as a hundredth of them with 100 repetitions. A million trials need about 2 GB of disk. CPU time
includes the workers; memory is the peak of the largest process.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = 100_000, 1_000_000
COMMAND = str(Path(sys.executable).with_name("casewright"))


def write_suite(cases, repetitions):
    Path("agents.py").write_text("def echo(text):\n    return text\n")
    Path("suite.yaml").write_text(
        f"name: scale\nagent: agents:echo\nrepetitions: {repetitions}\ncases: cases.jsonl\n"
    )
    with Path("cases.jsonl").open("w", encoding="utf-8") as file:
        for n in range(cases):
            case = {
                "id": f"case-{n}",
                "tags": ["returns"],
                "input": f"The kettle in order B{n} leaks, and I would like my money back",
                "expect": {"contains": [f"B{n}"]},
            }
            print(json.dumps(case), file=file)


def measure(label, trials, *arguments):
    began = time.perf_counter()
    with subprocess.Popen([COMMAND, *arguments], stdout=subprocess.PIPE, text=True) as process:
        said = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    wall, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    assert status == 0, said
    assert f"{trials:,} passed" in said, said
    print(
        f"  {label:22}{wall / trials * 1e6:6.0f} us a trial{cpu / trials * 1e6:6.0f} us CPU"
        f"{usage.ru_maxrss / 1024:6.0f} MB",
        flush=True,
    )


def main(sizes):
    for repetitions in (1, 100):
        for trials in sizes:
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                print(f"{trials // repetitions:,} cases x {repetitions}")
                write_suite(trials // repetitions, repetitions)
                measure("run --save", trials, "run", "suite.yaml", "--save", "report.json")
                measure("gate, from the report", trials, "gate", "report.json")
                measure("gate, from the history", trials, "gate", "1")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or SIZES)
