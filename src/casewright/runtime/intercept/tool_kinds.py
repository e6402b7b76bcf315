"""Guessing whether a tool reads or writes. In doubt it writes."""

from __future__ import annotations

import re
from itertools import pairwise

from casewright.runtime.intercept.arguments import words_of
from casewright.runtime.intercept.policy import Kind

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
#: Words that write as a verb, and are as often what is read, as in `get_refund`.
_ALSO_NOUNS = frozenset(
    """book call change charge claim commit deposit exchange hold invite issue log place post
    purchase record refund reply return run schedule store transfer upgrade""".split()  # noqa: SIM905
)
_QUESTIONS = ("can", "has", "is")
_CONJUNCTIONS = ("and", "or", "then")
_PHRASAL = (("check", "in"), ("check", "out"), ("check", "off"))
#: These read even at the end of a name. In `wipe_list` the first word may be an unknown verb.
_SURE_AT_THE_END = ("search", "lookup", "retriever", "calculator", "get", "find")


def kind_by_name(tool: str) -> Kind:
    """Guess a tool's kind: `get_refund_policy` reads; `cancel_order` and `frobnicate` write."""
    words = _words_in(tool)
    for before, word in pairwise(words):
        if (before in _CONJUNCTIONS and word not in _READING) or (before, word) in _PHRASAL:
            return "write"
    verbs = [word for word in words if word in _READING or word in _WRITING]
    if not verbs:
        is_fact = len(words) == 2 and words[0] in _SUBJECTS and words[1] in _FACTS
        return "read" if is_fact else "write"
    if verbs[0] in _WRITING or (words[1:][-1:] == verbs[:1] and verbs[0] not in _SURE_AT_THE_END):
        return "write"
    # A later verb may be the real one, unless the name plainly asks for a fact.
    asks = verbs[0] in _QUESTIONS or words[-1] in _FACTS or verbs[0] == "get" == words[0]
    return "read" if asks or _WRITING.intersection(verbs) <= _ALSO_NOUNS else "write"


def is_named_as_write(tool: str) -> bool:
    """Return whether the name says so: `book_slot` does, and `refund_status` leaves a doubt."""
    words = _words_in(tool)
    if not words or kind_by_name(tool) == "read":
        return False
    if words[0] in _WRITING - _ALSO_NOUNS:
        return True
    return bool(_WRITING.intersection(words)) and words[-1] not in _FACTS | _READING


def _words_in(tool: str) -> list[str]:
    return words_of(re.split(r"__|[./:]", tool.strip("_"))[-1])
