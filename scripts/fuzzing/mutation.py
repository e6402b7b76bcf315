"""Making new inputs from old ones."""

import copy
import json
import random
from contextlib import suppress

import atheris
import yaml

#: An input's first byte picks the suffix of the file that the rest is written to.
SUFFIXES = [".yaml", ".json", ".jsonl", ".csv", ".tsv", ".xlsx", ".txt", ".sql", ".db", ".bin"]
LARGEST = 40_000
AWKWARD = [
    *(None, True, False, 0, -1, 0.5, 2**63, 10**400, 1e308, -1e308, [], {}, [[]], [{}], [None]),
    *("", " ", "\0", "\ud83d", "²", "٣", "İß", "a\nb\n", " #: -", "\u2028\x85", "(", "{{", "%s"),
    *("9" * 5000, "x" * 300, "NaN", "1e999", "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59Z"),
    *("{}", "[1]", '{"a": 1e999}', '"\\ud83d"', {"": None}, {"a": {"b": []}}, ["a", 1]),
]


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


def mutate(data, most, seed, near=False):
    """Mostly by structure, as few changes to bytes get past a parser."""
    chance = random.Random(seed)
    with suppress(Exception):
        suffix, text = SUFFIXES[data[0] % len(SUFFIXES)], data[1:].decode()
        if chance.random() < (0.6 if suffix == ".yaml" else 0.9):
            if suffix in (".csv", ".tsv", ".txt", ".sql"):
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
    # libFuzzer's own changes can be had only while it runs.
    return data[:1] + damaged(data[1:], chance) if near else atheris.Mutate(data, most)


def damaged(data, chance):
    """`data` with a few bytes replaced, or cut short."""
    data = bytearray(data)
    for _ in range(chance.randrange(4) if data else 0):
        data[chance.randrange(len(data))] = chance.randrange(256)
    return bytes(data[: chance.randrange(len(data) + 1)] if chance.random() < 0.2 else data)


class Unusable(Exception):
    """The input is not of the form that its target turns into requests or files."""


def parsed(path, /, **shape):
    """The JSON map at `path`, which must have a value of the given type under each key."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        value = json.loads(path.read_bytes())
        if all(isinstance(value[key], kind) for key, kind in shape.items()):
            return value
    raise Unusable
