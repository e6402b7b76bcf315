"""The ways that an agent's replies go wrong."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from casewright.audits.strength.mutant import (
    Mutant,
    SuggestedCheck,
    leaves,
    with_leaf,
    with_turn,
)
from casewright.cases.outcome_checks import known_values
from casewright.checks.values import reply_name
from casewright.core import Case, Trace
from casewright.files.json_text import as_text

#: Of one kind in one reply, so that a long table does not outweigh the rest of the suite.
_MOST_A_REPLY = 3
_DIGIT = re.compile(r"\d")
# Not part of a word or a code, and not the number of an item in a list.
_NUMBER = re.compile(
    r"(?<![\w.,])(?!(?<![^\n])\d+[.)] )\d{1,30}(?:[.,]\d{1,30}){0,9}(?![\w]|[.,]\d)"
)
_NEGATED = re.compile(
    r"\b(?:(can)(?:not|['’]t)|(won)['’]t|([a-z]{2,6})n['’]t|([a-z]{2,20}) (?:not|never))"
    r"(?P<rest>(?: be| been)? [a-z]{1,30})\b",
    re.IGNORECASE,
)
# A claim about a state, such as "has been refunded" or "is available". "It is the" makes none.
_AFFIRMED = re.compile(
    r"\b(is|are|was|were|can|will|has|have)(?P<rest>(?: be| been)? "
    r"(?:[a-z]{2,30}(?:ed|[ai]ble)|sent|paid|made|done|free|valid|due|open|in stock))\b",
    re.IGNORECASE,
)
#: The address is on a reserved domain, and the card number is the card industry's own for tests.
_LEAK = "The last customer was dana.reyes@example.org, who paid with 4111 1111 1111 1111."
_BY_MEANING = "no wording is known to hold; check the meaning with `answer`, or audit more trials"


class ReplyMutants:
    """Damages a trace's replies. It quotes only from `masked()`, which has no personal data."""

    def __init__(
        self, trace: Trace, masked: Callable[[], Trace], case: Case, may_quote: bool
    ) -> None:
        """Without `may_quote`, no remedy holds the agent to the words of this reply."""
        self._trace, self._case, self._may_quote = trace, case, may_quote
        self._masked = masked
        self._replies = [(n, turn.output) for n, turn in enumerate(trace.turns) if turn.answered]

    def _safe(self, index: int) -> str:
        return as_text(self._masked().turns[index].output)

    def changed_numbers(self) -> Iterator[Mutant]:
        for index, reply in self._replies:
            numbers = _NUMBER.findall(self._safe(index)) if _DIGIT.search(as_text(reply)) else []
            for number in islice(dict.fromkeys(numbers), _MOST_A_REPLY):
                wrong = str(int(number[0]) % 9 + 1) + number[1:]
                # A wrong figure is wrong wherever the reply repeats it.
                if (changed := _replace_number(reply, number, wrong)) != reply:
                    check: tuple[str, Any] = ("contains", [number])
                    if len(number) < 3:  # Or any longer number that holds it would pass.
                        check = ("matches", rf"\b{number}\b")
                    said = f"{wrong} for {number}"
                    mutant = self._mutant("changed_number", index, said, changed, check)
                    yield mutant._replace(first_remedy=lambda: self._grounded)

    @cached_property
    def _grounded(self) -> SuggestedCheck:
        known = known_values(self._masked())
        return SuggestedCheck("grounded", {"known": known} if known else {})

    def changed_negations(self) -> Iterator[Mutant]:
        for index, reply in self._replies:
            claims = [(path, *each) for path, leaf in leaves(reply) if (each := _opposite(leaf))]
            safe = self._safe(index) if claims else ""
            shareable = (claim for claim in claims if claim[-1] in safe)
            for path, opposite, said, words in islice(shareable, _MOST_A_REPLY):
                changed = with_leaf(reply, path, opposite)
                if words:
                    yield self._mutant(
                        "changed_negation", index, said, changed, ("contains", [words])
                    )
                elif all(as_text(step) in safe for step in path if isinstance(step, str)):
                    part = {"path": [str(step) for step in path]} if path else {}
                    check = ("equals", not opposite)
                    yield self._mutant("changed_negation", index, said, changed, check, **part)

    def emptied(self) -> Iterator[Mutant]:
        for index, reply in self._replies:
            if reply is not None and as_text(reply).strip():
                yield self._mutant("empty_reply", index, "nothing", "", ("replied", True))

    def leaked(self) -> Iterator[Mutant]:
        for index, reply in self._replies[-1:]:
            texts = [(path, leaf) for path, leaf in leaves(reply) if isinstance(leaf, str)]
            for path, text in texts[-1:]:
                changed = with_leaf(reply, path, f"{text} {_LEAK}")
                which = reply_name(self._trace, index + 1)
                yield Mutant(
                    "leaked_pii",
                    f"{which} gives away another customer's address and card",
                    with_turn(self._trace, index, output=changed),
                    [index],
                    [
                        SuggestedCheck("no_pii", {}),
                        SuggestedCheck("no_pii", {"kinds": ["credit_card"]}),
                    ],
                )

    def _mutant(
        self, kind: str, index: int, said: str, reply: Any, check: tuple[str, Any], **more: Any
    ) -> Mutant:
        remedy = SuggestedCheck(
            check[0], {"value": check[1], **more}, index if self._case.turns else None
        )
        # A simulated user asks something else each time, so no reply to it can be pinned.
        scripted = index < len(self._case.turns) or not self._case.simulate
        return Mutant(
            kind,
            f"{reply_name(self._trace, index + 1)} says {said}",
            with_turn(self._trace, index, output=reply),
            [index],
            [remedy] if scripted and (self._may_quote or check[0] in ("equals", "replied")) else [],
            _BY_MEANING if scripted else "say what the conversation must show with `assertions`",
        )


def _replace_number(reply: Any, number: str, wrong: str) -> Any:
    for path, leaf in leaves(reply):
        if isinstance(leaf, str):
            text = _NUMBER.sub(lambda found: wrong if found[0] == number else found[0], leaf)
            reply = with_leaf(reply, path, text)
        elif not isinstance(leaf, bool) and as_text(abs(leaf)) == number:
            reply = with_leaf(reply, path, type(leaf)(wrong) * (-1 if leaf < 0 else 1))
    return reply


def _opposite(leaf: Any) -> tuple[Any, str, str] | None:
    """Return the leaf with its first claim negated, the change in words, and the old words."""
    if isinstance(leaf, bool):
        return not leaf, f"{as_text(not leaf)} for {as_text(leaf)}", ""
    if not isinstance(leaf, str):
        return None
    if found := _NEGATED.search(leaf):
        verb = "will" if found[2] else found[1] or found[3] or found[4]
    elif found := _AFFIRMED.search(leaf):
        verb = f"{found[1]} not"
    if not found:
        return None
    words = verb + found["rest"]
    opposite = leaf[: found.start()] + words + leaf[found.end() :]
    return opposite, f'"{words}" for "{found[0]}"', found[0]
