"""Slots: what a recording has in place of a personal value, or of an id that the agent draws.

A slot, such as `[EMAIL:3f2a9c1e]`, takes its value from the same place in the request that is
being replayed, and gives it to the replies. So replay does not need the values.

A recording describes each slot by its `length`. It may have a `fingerprint`, if that does not give
the value away, or be `part_of` another: that slot, a start, an end and a form. The digits in the
name of a personal value's slot are its keyed hash, which is checked wherever the key is at hand.
A slot with nothing else to check its value by needs that key.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

SLOT = re.compile(r"(\[[A-Z_]+:[0-9a-f]{8}\])")
GENERATED_ID = re.compile(
    r"(?<![0-9A-Za-z])(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32})(?![0-9A-Za-z])"
)
#: How a reply may write a part of a value.
FORMS: dict[str, Callable[[str], str]] = {
    "same": str,
    "lower": str.lower,
    "upper": str.upper,
    "title": str.title,
    "escaped": lambda text: json.dumps(text)[1:-1],
    "digits": lambda text: re.sub(r"\D", "", text),
}


def keyed_hash(key: str, value: str) -> str:
    return hashlib.sha256(f"{key}\0{value}".encode(errors="replace")).hexdigest()[:8]


def short_hash(value: str) -> str:
    """Return 20 bits, which about one in a million of all other values share."""
    return keyed_hash("", value)[:5]


def unescaped(text: str) -> str:
    """Return a value that was met inside JSON in a text, without its escapes."""
    with suppress(ValueError):
        return str(json.loads(f'"{text}"')) if "\\" in text else text
    return text


def part_in(whole: str, part: str) -> tuple[int, int, str] | None:
    """Return the start, the end and the form that make `part` of `whole`, if any do."""
    whole, plain = unescaped(whole), unescaped(part)
    if (start := whole.lower().find(plain.lower())) >= 0:
        places = [(start, start + len(plain))]
    else:  # A number without its spaces, and perhaps without its country's code.
        places = [(start, len(whole)) for start in range(len(whole))]
    found = ((a, b, form) for a, b in places for form in FORMS if FORMS[form](whole[a:b]) == part)
    return next(found, None)


def needs_key(table: dict[str, Any]) -> list[str]:
    """Return the kinds of value that only the masking key tells from others of their length."""
    proofs = ("fingerprint", "generated", "part_of")
    bare = (name for name, slot in table.items() if not any(map(slot.get, proofs)))
    return sorted({name[1:-10].lower().replace("_", " ") for name in bare})


class Slots:
    """The slots of one recording, and the values that they have taken in this trial."""

    def __init__(self, table: dict[str, Any], key: str | None, values: dict[str, str]) -> None:
        self.table, self._key, self.values = table, key, values

    def copy(self) -> Slots:
        return Slots(self.table, self._key, dict(self.values))

    def fits(self, recorded: str, text: str) -> bool:
        """Return whether `text` is `recorded` with a value in each slot, and keep those values."""
        at = 0
        for part in SLOT.split(recorded) if self.table else [recorded]:
            if slot := self.table.get(part):
                value = text[at : at + slot["length"]]
                if not self._accepts(part, value):
                    return False
                self.values[part], part = value, value
            elif not text.startswith(part, at):
                return False
            at += len(part)
        return at == len(text)

    def _accepts(self, name: str, value: str) -> bool:
        slot = self.table[name]
        if name in self.values:
            return value == self.values[name]
        if len(value) != slot["length"]:
            return False
        if slot.get("generated"):
            return bool(GENERATED_ID.fullmatch(value)) and value not in self.values.values()
        if self._key:
            return keyed_hash(self._key, value) == name[-9:-1]
        if "part_of" in slot and slot["part_of"][0] in self.values:
            return value == self.value_of(name)
        # A run does not replay a slot that `needs_key` without it.
        return slot.get("fingerprint") in (None, short_hash(value))

    def value_of(self, name: str) -> str:
        """Return a slot's value. Raises `LookupError` if no request has given it."""
        if name in self.values:
            return self.values[name]
        whole, start, end, form = self.table[name]["part_of"]
        return FORMS[form](unescaped(self.values[whole])[start:end])

    def filled(self, value: Any) -> Any:
        """Return a JSON value with each slot's value in its place."""
        if not self.table:
            return value
        if isinstance(value, str):
            if self.table.get(value, {}).get("number"):
                return json.loads(self.value_of(value))
            return SLOT.sub(lambda m: self.value_of(m[0]) if m[0] in self.table else m[0], value)
        if isinstance(value, dict):
            return {str(self.filled(key)): self.filled(item) for key, item in value.items()}
        return list(map(self.filled, value)) if isinstance(value, list) else value
