"""Fuzz one of our own readers with atheris: `python scripts/fuzz.py TARGET WORK [SEED...]`.

The seeds are files, or folders of them. A reader may refuse its input, but only with a
`CasewrightError`. Anything else is a fault: the first input that shows each one is kept in
`WORK/faults`, beside its traceback, and the exit code is 1. No agent or model is called.
"""

import argparse
import copy
import json
import os
import random
import sys
import time
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import atheris
import yaml

#: An input's first byte picks the suffix of the file that the rest is written to.
SUFFIXES = [".yaml", ".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".txt"]
LARGEST = 20_000
AWKWARD = [
    *(None, True, False, 0, -1, 0.5, 2**63, 10**400, 1e308, -1e308, [], {}, [[]], [{}], [None]),
    *("", " ", "\0", "\ud83d", "²", "٣", "İß", "a\nb\n", " #: -", "\u2028\x85", "(", "{{", "%s"),
    *("9" * 5000, "x" * 300, "NaN", "1e999", "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59Z"),
    *("{}", "[1]", '{"a": 1e999}', '"\\ud83d"', {"": None}, {"a": {"b": []}}, ["a", 1]),
]


def own(module):
    return import_module(f"casewright.{module}")


def places(value):
    """Each list or map in `value`, with each of its keys."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def changed(value, chance, awkward=AWKWARD):
    """`value` with one part removed, copied or replaced, even in JSON that is inside a string."""
    value = json.loads(json.dumps(value, default=str))
    if not (found := list(places(value))):
        return chance.choice(awkward)
    (holder, key), (other, its_key), how = (
        chance.choice(found),
        chance.choice(found),
        chance.random(),
    )
    if isinstance(holder[key], str) and holder[key].startswith(("{", "[")) and how < 0.7:
        with suppress(ValueError):
            holder[key] = json.dumps(changed(json.loads(holder[key]), chance, awkward))
    elif how < 0.15:
        del holder[key]
    elif how < 0.25 and isinstance(holder, dict):
        holder[str(its_key)] = copy.deepcopy(other[its_key])
    else:
        holder[key] = copy.deepcopy(other[its_key] if how < 0.35 else chance.choice(awkward))
    return value


def mutate(data, most, seed):
    """Mostly by structure, as few changes to bytes get past a parser."""
    chance = random.Random(seed)
    with suppress(Exception):
        suffix, text = SUFFIXES[data[0] % len(SUFFIXES)], data[1:].decode()
        if chance.random() < (0.4 if suffix == ".yaml" else 0.8):
            if suffix in (".csv", ".tsv", ".txt"):
                at = chance.randrange(len(text))
                text = text[:at] + str(chance.choice(AWKWARD)) + text[at + chance.randrange(9) :]
            elif suffix == ".jsonl":
                rows = changed([json.loads(line) for line in text.splitlines()], chance)
                text = "\n".join(map(json.dumps, rows))
            elif suffix == ".json":
                text = json.dumps(changed(json.loads(text), chance))
            else:
                value = changed(yaml.load(text, yaml.CSafeLoader), chance)
                text = yaml.dump(value, Dumper=yaml.CSafeDumper, sort_keys=False)
            return (data[:1] + text.encode())[:most]
    return atheris.Mutate(data, most)


def documents(path):
    """What is parsed can be written again, and edited."""
    files = own("files.documents")
    document = files.read_document(path)
    _ = document.positions
    written = files.dump_document(document.data, path)
    assert files.parse_document(written, path).data == document.data
    if isinstance(document.data, dict | list) and document.data:
        new = changed(document.data, random.Random(document.text), [None, 1, "a\nb", {"a": [1]}])
        own("files.splicing").splice(document, new)


def suites(path):
    """Ours and other tools'."""
    own("project.loading").check_suite(path)


def destination():
    return own("project.adding").Destination(save="made.yaml", salt="salt", dry_run=True)


def imports(path):
    own("project.importing").import_file(path, destination())


def traces(path):
    own("project.converting").list_traces([path])
    own("project.converting").suite_from_traces([path], destination())


def feedback(path):
    own("project.converting").suite_from_feedback(path, destination())


def samples(path):
    found = own("formats.samples").samples_from(own("files.documents").read_document(path).data)
    cases = [{"id": id, "input": "x"} for id in {sample.case_id for _, sample in found}]
    suite = own("model").Suite.from_data({"name": "s", "expect": {"contains": "a"}, "cases": cases})
    own("project.evaluating").evaluate(suite, path, run_history=False).model_dump_json()


def labels(path):
    own("project.labels").split_labels(path, save="made.json", dry_run=True)
    own("project.labels").export_labels(path)


def reports(path):
    report = own("project.reporting").load_report(path)
    own("project.gating").gate(report)
    views = {name: f"made.{name}" for name in ("junit", "html", "markdown")}
    own("project.reporting").save_report(report, "made.json", **views)


def replies(path):
    """Here a refusal is a `ValueError`."""
    shapes, text = own("checks.judge_replies"), path.read_text("utf-8", "replace")
    for shape in (shapes.Ruling, shapes.Finding, shapes.marks_for(("tone",))):
        with suppress(ValueError):
            found = own("llm.replies").object_in(text, shape.model_fields)
            shape.model_validate(found, context=3).model_dump_json()


def masking(path):
    value = path.read_text("utf-8", "replace")
    if path.suffix == ".json":
        value = own("files.json_text").parse(value)
    for strategy in ("redact", "hash", "lookalike"):
        masked = own("privacy").PIIMasker(strategy, salt="salt").mask_value(value)
        json.dumps(masked, ensure_ascii=False, allow_nan=False).encode()


TARGETS = [documents, suites, imports, traces, feedback, samples, labels, reports, replies, masking]


def plant(seeds, corpus):
    files = (file for seed in seeds for file in [seed, *sorted(seed.rglob("*"))] if file.is_file())
    for number, file in enumerate(file for file in files if file.suffix in SUFFIXES):
        data = file.read_bytes()
        if file.suffix == ".jsonl":
            data = data[: data.rfind(b"\n", 0, LARGEST // 4) + 1] or data
        if len(data) < LARGEST:
            (corpus / f"seed-{number}").write_bytes(bytes([SUFFIXES.index(file.suffix)]) + data)


def main():
    targets = {target.__name__: target for target in TARGETS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=targets)
    parser.add_argument("work", type=Path)
    parser.add_argument("seeds", type=Path, nargs="*")
    parser.add_argument("--seconds", type=int, default=180)
    given = parser.parse_args()
    corpus, faults = Path("corpus", given.target), Path("faults")
    for folder in (corpus, faults):
        (given.work / folder).mkdir(parents=True, exist_ok=True)
    plant(given.seeds, given.work / corpus)
    os.chdir(given.work)
    seen, tried, taken, end = set(), 0, 0, time.monotonic() + given.seconds

    def attempt(data):
        nonlocal tried, taken
        if time.monotonic() > end:  # libFuzzer would choose the exit code.
            work = f"{tried:,} inputs, {taken:,} accepted, {time.process_time():.0f} s of CPU"
            print(f"{given.target}: {work}, {len(seen)} faults", flush=True)
            os._exit(bool(seen))
        tried += 1
        path = Path("input" + SUFFIXES[data[0] % len(SUFFIXES) if data else 0])
        path.write_bytes(data[1:])
        try:
            targets[given.target](path)
            taken += 1
        except own("errors").CasewrightError:
            pass
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if "casewright" in frame.filename] or frames
            name = f"{given.target}-{type(error).__name__}-{last[-1].name}-{last[-1].lineno}"
            if name not in seen:
                seen.add(name)
                (faults / f"{name}{path.suffix}").write_bytes(data[1:])
                (faults / f"{name}.log").write_text(traceback.format_exc(), errors="replace")

    options = [f"-max_len={LARGEST}", "-timeout=300", "-rss_limit_mb=2000", "-verbosity=0"]
    atheris.Setup([sys.argv[0], *options, str(corpus)], attempt, custom_mutator=mutate)
    # Modules load as they are needed, so all of the fuzzing is inside this block.
    with atheris.instrument_imports(include=["casewright"]):
        own("errors")
        atheris.Fuzz()


if __name__ == "__main__":
    main()
