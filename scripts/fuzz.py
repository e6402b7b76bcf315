"""Fuzz a reader or an endpoint with atheris: `python scripts/fuzz.py TARGET WORK [SEED...]`.

The seeds are files, or folders of them; most targets also make their own. A reader may refuse its
input, but only with a `CasewrightError`. Anything else is a fault, as is a status 500 or a hang.
The first input that shows each one is kept in `WORK/faults`, beside its traceback, and the exit
code is 1. Nothing leaves this machine.

`--mode guided` follows coverage, and ends up mostly among the refusals. `near` makes one change to
a seed each time, so more inputs get past validation. `seeds` changes none, and prints each refusal.
"""

import argparse
import json
import os
import random
import signal
import sys
import time
import traceback
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

import atheris
from fuzzing.mutation import LARGEST, SUFFIXES, Unusable, mutate

sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))

#: The targets in each module of `fuzzing`.
MODULES = {
    "documents": "documents suites imports feedback samples labels reports replies masking",
    "production": "traces containers collect pull inbox",
    "runs": "keys data baselines recordings providers gateway",
    "studio": "forms",
}
TARGETS = {target: module for module, targets in MODULES.items() for target in targets.split()}
HANG_S = 20


class Hang(BaseException):
    """One input took `HANG_S` of CPU."""


def raise_hang(*_):
    raise Hang


def seeds_in(paths):
    for file in (file for path in paths for file in [path, *sorted(path.rglob("*"))]):
        if file.is_file() and file.suffix in SUFFIXES:
            data = file.read_bytes()
            if file.suffix == ".jsonl":
                data = data[: data.rfind(b"\n", 0, LARGEST // 2) + 1] or data
            yield file.suffix, data


def as_input(seed):
    suffix, data = seed if isinstance(seed, tuple) else (".json", json.dumps(seed).encode())
    return bytes([SUFFIXES.index(suffix)]) + data


class Campaign:
    """Tries inputs on a target, and keeps the first that shows each fault."""

    def __init__(self, name, attempt, faults, limit_s):
        self.name, self._attempt, self._faults, self._limit_s = name, attempt, faults, limit_s
        self.seen, self.tried, self.taken, self.began = set(), 0, 0, time.process_time()

    def attempt(self, data, refused=lambda error: None):
        from casewright.errors import CasewrightError

        if self.seconds > self._limit_s:
            self.end()
        path = Path("input" + SUFFIXES[data[0] % len(SUFFIXES) if data else 0])
        path.write_bytes(data[1:])
        self.tried += 1
        signal.setitimer(signal.ITIMER_PROF, HANG_S)
        try:
            self._attempt(path)
            self.taken += 1
        except Unusable:
            self.tried -= 1
        except CasewrightError as error:
            refused(error)
        except (Exception, Hang) as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = ([frame for frame in frames if "casewright/" in frame.filename] or frames)[-1]
            name = f"{self.name}-{type(error).__name__}-{last.name}-{last.lineno}"
            if name not in self.seen:
                self.seen.add(name)
                (self._faults / f"{name}{path.suffix}").write_bytes(data[1:])
                (self._faults / f"{name}.log").write_text(traceback.format_exc(), errors="replace")
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    @property
    def seconds(self):
        return time.process_time() - self.began

    def end(self):
        """Exit at once, since libFuzzer would choose the exit code."""
        work = f"{self.tried:,} inputs, {self.taken:,} accepted, {self.seconds:.0f} s of CPU"
        print(f"{self.name}: {work}, {len(self.seen)} faults", *self.seen, sep="\n  ", flush=True)
        os._exit(bool(self.seen))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("work", type=Path)
    parser.add_argument("seeds", type=Path, nargs="*")
    parser.add_argument("--seconds", type=int, default=120, help="of CPU")
    parser.add_argument("--mode", choices=["guided", "near", "seeds"], default="guided")
    given = parser.parse_args()
    work, seeds = given.work.absolute(), list(seeds_in(given.seeds))
    corpus, faults = work / "corpus" / given.target, work / "faults"
    project = work / "projects" / f"{given.target}-{os.getpid()}"
    for folder in (corpus, faults, project):
        folder.mkdir(parents=True, exist_ok=True)
    os.chdir(project)
    os.environ |= {"CASEWRIGHT_HOME": "home", "CASEWRIGHT_MASK_KEY": "fuzzing"}
    signal.signal(signal.SIGPROF, raise_hang)

    # Modules load as they are needed, so all of the fuzzing is inside this block.
    is_guided = given.mode == "guided"
    with atheris.instrument_imports(include=["casewright"]) if is_guided else nullcontext():
        target = getattr(import_module(f"fuzzing.{TARGETS[given.target]}"), given.target)()
        attempt, own_seeds = next(target)
        campaign = Campaign(given.target, attempt, faults, given.seconds)
        inputs = [data for data in map(as_input, seeds + list(own_seeds)) if len(data) < LARGEST]
        if given.mode == "seeds":
            for data in inputs:
                campaign.attempt(data, print)
            campaign.end()
        while given.mode == "near":
            campaign.attempt(mutate(random.choice(inputs), LARGEST, random.random(), near=True))
        for number, data in enumerate(inputs):
            (corpus / f"seed-{number}").write_bytes(data)
        options = [f"-max_len={LARGEST}", "-timeout=300", "-rss_limit_mb=3000", "-verbosity=0"]
        atheris.Setup([sys.argv[0], *options, str(corpus)], campaign.attempt, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
