"""How often `judge: local` agrees with people, and how long it takes.

    python benchmarks/local_judge.py ../shared/data/judge/*.jsonl

Each labelled set is halved by question. Work on the judge with `--half train`, which also prints
the disagreements, and leave the other half unread.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import casewright
from casewright.calibration.terminal import calibration_lines

#: The least agreement, for the sets that have a target.
TARGETS = {"nq301_human": 0.78, "evouna_nq_600": 0.88}
MOST_FALSE_PASSES = 0.10


def measure(source, halves, folder):
    halved = casewright.split_labels(
        source, train=0.5, validation=0, test=0.5, overwrite=True, save=folder / "labels.json"
    ).labels
    for half in halves:
        started = time.process_time()
        result = casewright.calibrate(
            halved,
            judge="local",
            split=half,
            min_agreement=TARGETS.get(source.stem),
            max_false_pass_rate=MOST_FALSE_PASSES,
        )
        rate = result.sample_count / (time.process_time() - started)
        shown = result.sample_count if halves == ["train"] else 0
        print(*calibration_lines(result, shown), sep="\n")
        print(f"Speed         {rate:.0f} answers per CPU second\n", flush=True)
        yield result.exit_code


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--half", choices=["train", "test"], help="by default, both")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"

    from casewright.judges.local import entailment

    started = time.process_time()
    entailment.infer([("It is ready.", "It is ready.")])
    print(f"Loading the model took {time.process_time() - started:.1f} CPU seconds\n")
    halves = [arguments.half] if arguments.half else ["train", "test"]
    with tempfile.TemporaryDirectory() as folder:
        return max(code for path in arguments.sets for code in measure(path, halves, Path(folder)))


if __name__ == "__main__":
    raise SystemExit(main())
