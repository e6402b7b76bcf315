"""Guessing whether a tool reads or writes. In doubt it writes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

from casewright.runtime.arguments import leaves, words_of
from casewright.runtime.environment import Kind

_READING = frozenset(
    """browse calc calculate calculator can check compare compute count describe estimate fetch
    find get grep has inspect is list look lookup preview query read recall retrieve retriever
    search show summarize think track validate view""".split()  # noqa: SIM905
)
_WRITING = frozenset(
    """accept activate add append apply approve archive assign ban block book buy call cancel change
    charge claim clear close commit confirm consume create deactivate decrement delete deploy
    deposit disable drop edit enable escalate exchange exec execute fix forward freeze grant hold
    increment insert install invite issue kill lock log make mark merge modify move notify open
    patch pay place post publish purchase push put rebook record redeem refund register reject
    remove rename renew replace reply reschedule reserve reset restart return revoke run save
    schedule sell send set start stop store submit subscribe suspend sync terminate transfer unblock
    unlock unsubscribe update upgrade upload upsert withdraw write""".split()  # noqa: SIM905
)
#: A subject and a fact about it, as in `order_status`, ask for that fact.
_SUBJECTS = frozenset(("account", "customer", "opening", "order", "product", "shipping", "user"))
_FACTS = frozenset(("status", "details", "info", "history", "policy", "hours", "balance", "price"))
_CONJUNCTIONS = ("and", "or", "then")
_PHRASAL = (("check", "in"), ("check", "out"), ("check", "off"))
_CHANGES_DATA = re.compile(
    r"(\A|[;)])\s*(insert\s+(or\s+\w+\s+)?into|update\s+\S+\s+set|delete\s+from|mutation\s*\w*\s*[({]"
    r"|(create|drop|alter|truncate)\s+(table|index|view))",
    re.IGNORECASE,
)


def kind_by_name(tool: str) -> Kind:
    """The first verb decides: `get_refund_policy` reads, and `cancel_order` writes."""
    words = words_of(re.split(r"__|[./:]", tool.strip("_"))[-1])
    for before, word in pairwise(words):
        is_joined = before in _CONJUNCTIONS and word in _WRITING
        if is_joined or (before, word) in _PHRASAL:
            return "write"
    verb = next((word for word in words if word in _READING or word in _WRITING), None)
    if verb is None:
        is_fact = len(words) == 2 and words[0] in _SUBJECTS and words[1] in _FACTS
        return "read" if is_fact else "write"
    # In `wipe_list` the first word may be a verb that we do not know.
    is_last = verb == words[-1] and len(words) > 1
    is_sure = not is_last or verb in ("search", "lookup", "retriever", "calculator", "get", "find")
    return "read" if verb in _READING and is_sure else "write"


def changes_data(args: Mapping[str, Any] | None) -> bool:
    """Whether a call's arguments ask for a change, whatever its tool is called."""
    for path, value in leaves(args):
        if isinstance(value, str) and _CHANGES_DATA.search(value[:5000]):
            return True
        if path.lower() == "method" and str(value).upper() in ("POST", "PUT", "PATCH", "DELETE"):
            return True
    return False
