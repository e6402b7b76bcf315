"""Whether the largest gaps that `audit --traces` reports are the kinds that a suite lacks.

    python benchmarks/audits/coverage.py [FOLDER]

FOLDER holds banking77 (PolyAI, CC BY 4.0) as banking77_train.csv and banking77_test.csv. Each
draw makes a suite from 60 of the 77 intents in the first. The traffic is all of the second.
"""

import csv
import json
import random
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

import numpy as np

from casewright import Case, Suite, audit
from casewright.audits.coverage import requests
from casewright.audits.coverage.measure import Survey
from casewright.audits.coverage.options import CoverageOptions
from casewright.audits.coverage.traffic import Traffic
from casewright.cases.embeddings import embed

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "utterances"
DRAWS, INTENTS, LARGEST = 10, 60, 10
VECTORS = {}


def embed_once(texts, model):
    """The draws share their traffic."""
    if new := [text for text in dict.fromkeys(texts) if text not in VECTORS]:
        VECTORS.update(zip(new, embed(new, model), strict=True))
    return np.array([VECTORS[text] for text in texts])


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["label"]) for row in csv.DictReader(file)]


def write_log(path, texts):
    with path.open("w", encoding="utf-8") as file:
        for number, text in enumerate(texts):
            messages = [{"role": "user", "content": text}, {"role": "assistant", "content": "OK"}]
            file.write(json.dumps({"id": f"r{number}", "messages": messages}) + "\n")
    return path


def draw(pool, seed, each, intents=INTENTS):
    chance = random.Random(seed)
    kept = chance.sample(sorted(pool), intents)
    texts = [text for intent in kept for text in chance.sample(pool[intent], each)]
    cases = [Case(id=str(number), input=text) for number, text in enumerate(texts)]
    return Suite(name="b", cases=cases), set(kept)


def row(pool, traffic, labels, each, options):
    shares, covered = [], []
    for seed in range(DRAWS):
        suite, kept = draw(pool, seed, each)
        largest = Survey(suite, suite.cases, None, traffic, options).members[:LARGEST]
        right = sum(mean(labels[p] not in kept for p in members) > 0.5 for members in largest)
        shares.append(right / LARGEST)
        whole, _ = draw(pool, seed, each, len(pool))
        coverage = Survey(whole, whole.cases, None, traffic, options).coverage
        covered.append(coverage.by_kind["request"].share)
    print(
        f"{'embeddings' if options.semantic else 'words':11}{each:3} cases an intent: "
        f"{mean(shares):.0%} of the largest gaps ({min(shares):.0%} to {max(shares):.0%}); "
        f"with all intents, {mean(covered):.0%} of traffic has a case",
        flush=True,
    )


def main(data, folder):
    train, test = (read(data / f"banking77_{part}.csv") for part in ("train", "test"))
    pool = {}
    for text, intent in train:
        pool.setdefault(intent, []).append(text)
    log = write_log(folder / "all.jsonl", [text for text, _ in train + test])
    began = time.process_time()
    coverage = audit(draw(pool, 0, 5)[0], traces=log).coverage
    seconds = time.process_time() - began
    print(f"{coverage.conversations:,} conversations, by words: {seconds:.1f} s of CPU")
    requests.embed = embed_once
    with tempfile.TemporaryFile() as file:
        traffic = Traffic(write_log(folder / "test.jsonl", [text for text, _ in test]), None, file)
        labels = [test[int(conversation.id[1:])][1] for conversation in traffic.conversations]
        for semantic in (False, True):
            for each in (1, 3, 5, 10):
                row(pool, traffic, labels, each, CoverageOptions(semantic=semantic))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]) if sys.argv[1:] else DATA, Path(scratch))
