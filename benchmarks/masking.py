"""Masking: what it finds, what it leaves alone, and its rate beside agenticlens's.

    python benchmarks/masking.py [DATA_FOLDER] [--names]

`--names` also measures the names model, which takes minutes. Times are CPU time.
"""

import csv
import json
import sys
import time
from pathlib import Path

from casewright.core import Call, Trace, TraceTurn, Trial
from casewright.privacy import PIIMasker

PATTERNED = {"CREDIT_CARD", "US_SSN", "EMAIL_ADDRESS", "PHONE_NUMBER", "IBAN_CODE", "IP_ADDRESS"}
#: The rules for these were written on the first half of the labelled texts. Places should stay.
LISTED = {"names": "PERSON", "streets": "STREET_ADDRESS", "places": "GPE"}
AWKWARD = {
    "a. ... @": lambda n: "a." * (n // 2) + "@",
    "digits and spaces": lambda n: "1234 " * (n // 5),
    "keys and quotes": lambda n: '{"token":' * (n // 9),
    "capitals": lambda n: "Ana Bo " * (n // 7),
    "streets": lambda n: "Rue Elm 1 " * (n // 10),
    "distinct e-mails": lambda n: " ".join(f"u{i:07}@shop.test" for i in range(n // 19)),
    "distinct names": lambda n: [
        {"last_name": "".join(chr(97 + int(d)) for d in f"{i:07}")} for i in range(n // 25)
    ],
}


def seconds(work, repeats=5):
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def maskers():
    """Each makes a fresh masking function, so that no repeat gains from a cache."""
    found = {"casewright": lambda: PIIMasker().mask_value}
    try:
        from agenticlens.suites import PIIMasker as Peer
    except ImportError:
        print("agenticlens is not installed, so it is skipped")
    else:
        found["agenticlens"] = lambda: lambda text, peer=Peer(): peer.mask_text(text)[0]  # noqa: B008
    return found


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def recall(mask, rows, kinds):
    """A value counts only if none of its words or groups of digits is left where it stood."""
    hits = []
    for row in rows:
        values = [row["text"][s["start"] : s["end"]] for s in row["spans"] if s["type"] in kinds]
        masked = mask(row["text"]) if values else ""
        for value in values:
            words = [word for word in value.split() if len(word) > 2] or [value]
            hits.append(all(masked.count(word) < row["text"].count(word) for word in words))
    return f"{sum(hits)} of {len(hits)} ({sum(hits) / len(hits):.1%})"


def rates(makers, texts):
    """Taken in turns, so that a busy moment on the machine falls on both alike."""
    best = dict.fromkeys(makers, float("inf"))
    for _ in range(9):
        for name, make in makers.items():
            best[name] = min(best[name], seconds(lambda make=make: list(map(make(), texts)), 1))
    size = sum(len(text.encode()) for text in texts) / 1e6
    return ", ".join(f"{name} {size / took:.1f} MB/s" for name, took in best.items())


def main(data):
    labelled = lines(data / "pii" / "presidio_synth_v2.jsonl")
    with (data / "utterances" / "banking77_test.csv").open(encoding="utf-8") as file:
        questions = [row[0] for row in csv.reader(file)][1:]
    chats = [
        message["content"]
        for chat in lines(data / "tau" / "airline_chat_logs.jsonl")
        for message in chat["messages"]
        if message["role"] in ("user", "assistant") and message["content"]
    ]
    first = seconds(lambda: PIIMasker().mask_value("Ana lives at 12 Elm Road"), 1)
    print(f"the first text, which loads the lists: {first:.2f} s")
    makers = maskers()
    for name, make in makers.items():
        mask = make()
        changed = sum(mask(question) != question for question in questions)
        print(f"{name}: masks {recall(mask, labelled, PATTERNED)}")
        print(f"  changes {changed} of {len(questions):,} banking77 questions")
    half = len(labelled) // 2
    parts = {"all": labelled, "first half": labelled[:half], "second half": labelled[half:]}
    for title, kind in LISTED.items():
        for part, rows in parts.items():
            print(f"{title}, {part}: {recall(PIIMasker().mask_value, rows, {kind})}")
    dense = [row["text"] for row in labelled]
    for name, texts in {"banking77": questions, "tau's chat": chats, "labelled": dense}.items():
        print(f"{name}: {rates(makers, texts)}")
    masker = PIIMasker()
    for name, make in AWKWARD.items():
        small, large = (
            seconds(lambda value=value: masker.mask_value(value), 1)
            for value in (make(50_000), make(500_000))
        )
        print(f"{name}: {small:.3f} s for 50 kB, {large:.3f} s for 500 kB")
    call = Call(name="find_order", args={"order_id": "B204"}, result={"status": "shipped"})
    turn = TraceTurn(input=questions[0], output=questions[1], tool_calls=[call])
    trial = Trial(
        case="a", case_hash="0", status="passed", output=turn.output, trace=Trace(turns=[turn])
    )
    took = seconds(lambda: [masker.mask_trial(trial) for _ in range(1000)])
    print(f"a small clean trial: {took * 1000:.0f} µs")
    if "--names" in sys.argv:
        mask = PIIMasker(names=True).mask_value
        print(f"names with the model: {recall(mask, labelled, {'PERSON'})}")


if __name__ == "__main__":
    folders = [argument for argument in sys.argv[1:] if argument != "--names"]
    main(Path(folders[0]) if folders else Path(__file__).parents[2] / "shared" / "data")
