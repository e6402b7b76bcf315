"""The steps of a recording, each of which stores only what its prompt adds to an earlier one's.

A stored step has its `endpoint`, its `reply`, and what that `used`. If it `extends` an earlier
step, it `keeps` so many of that one's messages, and all of its settings but those in `unset`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from casewright.runtime.model_replay.prompts import Prompt

#: So that a long conversation is not compared with every step before it.
_MOST_BASES = 16


class Exchange(NamedTuple):
    """One model call, whole."""

    prompt: Prompt
    #: As `replies.stored_reply` returns it. `None` for a try that failed.
    reply: dict[str, Any] | None
    #: The data of a `Step`, and the `ms` that it took.
    used: dict[str, Any]


def stored_step(exchange: Exchange, earlier: Mapping[int, Prompt]) -> dict[str, Any]:
    """Return a step that extends whichever of the `earlier` prompts, by number, it is most like."""
    endpoint, settings, messages = exchange.prompt

    def likeness(number: int) -> tuple[int, int]:
        base = earlier[number]
        same = sum(base.settings.get(key, ...) == value for key, value in settings.items())
        return shared_length(base.messages, messages), same

    step: dict[str, Any] = {"endpoint": endpoint}
    bases = [number for number, base in earlier.items() if base.endpoint == endpoint]
    if bases:
        number = max(reversed(bases[-_MOST_BASES:]), key=likeness)
        base, keeps = earlier[number].settings, likeness(number)[0]
        step |= {"extends": number, "keeps": keeps}
        if unset := [key for key in base if key not in settings]:
            step["unset"] = unset
        settings = {key: value for key, value in settings.items() if base.get(key, ...) != value}
        messages = messages[keeps:]
    step |= {key: value for key, value in (("settings", settings), ("messages", messages)) if value}
    return step | {"reply": exchange.reply, "used": exchange.used}


def stored_steps(exchanges: Iterable[Exchange]) -> list[dict[str, Any]]:
    """Return the exchanges as steps, numbered from 1."""
    steps, earlier = [], dict[int, Prompt]()
    for number, exchange in enumerate(exchanges, 1):
        steps.append(stored_step(exchange, earlier))
        earlier[number] = exchange.prompt
    return steps


def exchanges_in(steps: Iterable[tuple[int, dict[str, Any]]]) -> dict[int, Exchange]:
    """Return the whole exchange of each numbered step. They share the messages that they keep."""
    found: dict[int, Exchange] = {}
    for number, step in steps:
        settings, messages = step.get("settings", {}), step.get("messages", [])
        if "extends" in step:
            base, unset = found[step["extends"]].prompt, step.get("unset", ())
            settings = {k: v for k, v in base.settings.items() if k not in unset} | settings
            messages = base.messages[: step.get("keeps", 0)] + messages
        prompt = Prompt(step["endpoint"], settings, messages)
        found[number] = Exchange(prompt, step["reply"], step.get("used", {}))
    return found


def shared_length(one: Sequence[Any], other: Sequence[Any]) -> int:
    """Count the items with which both begin."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))
