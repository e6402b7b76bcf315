"""The checks of a case that one of its own expected answers would fail."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from casewright.checks.context import Context
from casewright.checks.grounding.check import ungrounded
from casewright.checks.registry import BoundCheck, CheckRegistry
from casewright.checks.scoring import CaseChecks, status_of
from casewright.core import Call, Case, Suite, Trace, TraceTurn
from casewright.core.base import as_list
from casewright.core.check_definition import Check
from casewright.errors import CasewrightError
from casewright.runtime.intercept.fingerprints import has_fingerprint

_LISTS_OF_TEXTS = ("contains", "states")


class Contradiction(NamedTuple):
    check: Check
    #: The index of the turn that the check is on, or `None` for the whole conversation.
    turn: int | None
    #: It forbids something, is critical or is the suite's, so only a person may change it.
    is_rule: bool
    #: The uses of the check, less whatever the reply fails.
    fitting: list[dict[str, Any]]

    @property
    def label(self) -> str:
        return f"“{self.check.label or self.check.name.capitalize()}”"


def contradictions(suite: Suite, case: Case, turn: int, reply: Any) -> Iterator[Contradiction]:
    """Yield the checks that fail if the agent gives `reply` at a turn, counted from 0.

    Only the built-in checks on the reply are tried. No judge is asked.
    """
    is_last = turn == len(case.script) - 1 and not case.simulate
    trace, registry = _trace_with(case, turn, reply), CheckRegistry()
    context = Context(case, tools=suite.tools.policy, masking=suite.masking)
    on_replies = {c.name: c for c in registry.all() if c.built_in and c.kind == "output"}

    def passes(bound: BoundCheck) -> bool:
        plan = CaseChecks([(turn, bound)], 0, context, has_fingerprint(bound.options))
        return status_of(plan.score(trace)) != "failed"

    for index, expect in ((turn, case.script[turn].expect), (None, suite.expectations(case))):
        for name, entry in expect.items():
            if not (check := on_replies.get(name)):
                continue
            sees_every_reply = check.prohibits or name in ("grounded", "replied")
            if index is None and not (is_last or sees_every_reply):
                continue
            uses = list(zip(check.expand(entry), check.bind(entry), strict=True))
            if not (failed := [bound for _, bound in uses if not passes(bound)]):
                continue
            fitting = []
            for options, bound in uses:
                if not any(bound is each for each in failed):
                    fitting.append(options)
                elif name == "grounded":
                    known = as_list(options.get("known") or [])
                    fitting.append(options | {"known": [*known, *ungrounded(trace, known)]})
                elif name in _LISTS_OF_TEXTS and (
                    kept := [
                        text
                        for text in as_list(options["value"])
                        if passes(check.bind(options | {"value": [text]})[0])
                    ]
                ):
                    fitting.append(options | {"value": kept})
            is_shared = index is None and name not in case.expect
            is_rule = check.prohibits or is_shared or any(bound.critical for bound in failed)
            yield Contradiction(check, index, is_rule, fitting)


def _trace_with(case: Case, turn: int, reply: Any) -> Trace:
    """Return the conversation up to the reply, in which the agent has seen all its tool data."""
    calls = None
    if case.snapshot and not (case.stubs or case.data):
        with suppress(CasewrightError):  # A lost snapshot must not stop the case being mended.
            recorded = case.snapshot.load().calls
            calls = [Call(name=call.tool, args=call.args, result=call.result) for call in recorded]
    turns = [
        TraceTurn(input=each.input, output=reply if n == turn else "", tool_calls=calls)
        for n, each in enumerate(case.script[: turn + 1])
    ]
    return Trace(turns=turns, history=case.history, params=case.params, now=case.now)
