"""Applying a script's checks to a conversation in which the simulated user left that script.

The checks on the whole conversation still hold. One on a turn that was never played has nothing to
look at. It is left out, unless it forbids something that then happened.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from casewright.checks.context import PartResult
from casewright.checks.registry import BoundCheck
from casewright.core import Case, Trace, Verdict

#: Runs a check on the turn with this index, or with `None` on the whole conversation.
RunCheck = Callable[[BoundCheck, int | None], list[PartResult]]

_OF_THE_LAST_REPLY = ("answer", "equals")
_LEFT = "the user left the script, so "


def last_scripted_turn(case: Case | None, trace: Trace) -> int | None:
    """Return the index of the turn after which the user left the script, if that happened."""
    if case is None or case.simulate or trace.simulation is None:
        return None
    return sum(turn.reasoning is None for turn in trace.turns) - 1


def off_script(
    run: RunCheck,
    find_violation: RunCheck,
    checks: Sequence[tuple[int | None, BoundCheck]],
    last: int,
    turns: int,
) -> RunCheck:
    """Adapt `run` to a conversation of so many `turns`, of which `last` ended the script."""
    has_effects = any(index is None and bound.check.lists_writes for index, bound in checks)

    def run_where_it_applies(bound: BoundCheck, index: int | None) -> list[PartResult]:
        check, later = bound.check, range(last + 1, turns)
        if index is None:
            parts = run(bound, None)
            is_moot = check.name in _OF_THE_LAST_REPLY and _has_failed(parts)
            return _undecided("its last reply answers another message") if is_moot else parts
        if index < last or (index == last and (check.prohibits or check.kind == "budget")):
            return run(bound, index)
        if check.lists_writes:
            if index == last and _has_failed(parts := find_violation(bound, index)):
                return parts
            return [] if has_effects else _undecided("only `effects` on the case can be checked")
        if index == last:
            # The agent may have asked something back, and have done this once it was answered.
            parts = run(bound, index)
            others = (run(bound, turn) for turn in later if _has_failed(parts))
            return next(filter(_has_passed, others), parts)
        if bound.stands_alone and any(_has_failed(find_violation(bound, n)) for n in later):
            return _undecided("it is not known in which turn this was forbidden")
        return []

    return run_where_it_applies


def _has_failed(parts: list[PartResult]) -> bool:
    return any(isinstance(part.verdict, Verdict) and not part.verdict.passed for part in parts)


def _has_passed(parts: list[PartResult]) -> bool:
    return all(isinstance(part.verdict, Verdict) and part.verdict.passed for part in parts)


def _undecided(consequence: str) -> list[PartResult]:
    return [PartResult(None, _LEFT + consequence)]
