"""Comparing a request with a recorded one, and saying where they first differ."""

from __future__ import annotations

import json
from itertools import zip_longest
from typing import Any, NamedTuple

from casewright.runtime.model_replay.prompts import Prompt
from casewright.runtime.model_replay.slots import SLOT, Slots
from casewright.runtime.model_replay.steps import shared_length
from casewright.runtime.model_replay.today import Today

_ABSENT: Any = object()
_LONGEST_QUOTE = 200
_Path = tuple[str | int, ...]


class PromptChange(NamedTuple):
    """The first place at which a request differs from a recorded one."""

    path: _Path
    recorded: Any
    sent: Any


class PromptMatcher:
    """Compares one request with one recorded prompt. `slots` gain the values that it gives them."""

    def __init__(self, slots: Slots, today: Today) -> None:
        self.slots, self._today = slots, today
        #: A text matched only once the date was left out.
        self.ignored_date = False

    def first_change(self, recorded: Prompt, sent: Prompt) -> PromptChange | None:
        if recorded.endpoint != sent.endpoint:
            return PromptChange(("endpoint",), recorded.endpoint, sent.endpoint)
        return self._change(recorded.settings, sent.settings, ()) or self._change(
            recorded.messages, sent.messages, ("messages",)
        )

    def _change(self, recorded: Any, sent: Any, path: _Path) -> PromptChange | None:
        if recorded == sent:
            return None
        pairs: Any
        if isinstance(recorded, dict) and isinstance(sent, dict):
            recorded = self._with_real_keys(recorded, sent)
            pairs = ((k, (recorded.get(k, _ABSENT), sent.get(k, _ABSENT))) for k in sent | recorded)
        elif isinstance(recorded, list) and isinstance(sent, list):
            pairs = enumerate(zip_longest(recorded, sent, fillvalue=_ABSENT))
        elif isinstance(recorded, str) and type(sent) in (str, int, float):
            may_fit = isinstance(sent, str) or recorded in self.slots.table
            is_same = may_fit and self._fits(recorded, str(sent))
            return None if is_same else PromptChange(path, recorded, sent)
        else:
            return PromptChange(path, recorded, sent)
        changes = (self._change(old, new, (*path, key)) for key, (old, new) in pairs)
        return next(filter(None, changes), None)

    def _with_real_keys(self, recorded: dict[str, Any], sent: dict[str, Any]) -> dict[str, Any]:
        if not self.slots.table or recorded.keys() == sent.keys() or len(recorded) != len(sent):
            return recorded
        pairs = zip(recorded.items(), sent, strict=True)
        return {new if self._fits(old, new) else old: item for (old, item), new in pairs}

    def _fits(self, recorded: str, sent: str) -> bool:
        before = dict(self.slots.values)
        if self.slots.fits(recorded, sent):
            return True
        self.slots.values = dict(before)
        if self.slots.fits(self._today.blanked(recorded), self._today.blanked(sent)):
            self.ignored_date = True
            return True
        self.slots.values = before
        return False

    def describe(self, change: PromptChange) -> str:
        """Word a change, down to the line of a text."""
        path, recorded, sent = change
        place = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)
        place = place.removeprefix(".")
        if isinstance(recorded, str) and isinstance(sent, str):
            if "\n" in recorded or "\n" in sent:
                lines = zip_longest(recorded.split("\n"), sent.split("\n"), fillvalue=_ABSENT)
                for number, (old, new) in enumerate(lines, 1):
                    if _ABSENT in (old, new) or not self._fits(old, new):
                        place, recorded, sent = f"{place}, line {number}", old, new
                        break
            if _ABSENT not in (recorded, sent):
                recorded, sent = self._near_change(recorded, sent)
        return f"at {place}: recorded {_quoted(recorded)}, but sent {_quoted(sent)}"

    def _near_change(self, recorded: str, sent: str) -> tuple[str, str]:
        """Cut two lines down to where they part. A value that a slot hides stays hidden."""
        shown, at = "", 0
        for part in SLOT.split(recorded):
            slot = self.slots.table.get(part)
            value = sent[at : at + (slot["length"] if slot else len(part))]
            if not self.slots.fits(part, value):
                break
            shown, at = shown + part, at + len(value)
        sent = shown + sent[at:]
        for name, value in sorted(self.slots.values.items(), key=lambda pair: -len(pair[1])):
            sent = sent.replace(value, name) if len(value) > 2 else sent
        same = shared_length(recorded, sent)
        if same <= _LONGEST_QUOTE // 2:
            return recorded, sent
        start = recorded.rfind(" ", 0, same - _LONGEST_QUOTE // 4) + 1 or same
        return f"...{recorded[start:]}", f"...{sent[start:]}"


def _quoted(value: Any) -> str:
    if value is _ABSENT:
        return "nothing"
    text = json.dumps(value, ensure_ascii=False)
    if len(text) <= _LONGEST_QUOTE:
        return text
    # Between words, since masking would not know half of a value.
    return f"{text[:_LONGEST_QUOTE].rpartition(' ')[0]}..."
