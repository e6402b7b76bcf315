"""What some built-in checks need besides a trace."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from casewright.core import Case, MaskingRules, TraceTurn, Verdict
from casewright.runtime.intercept.policy import ToolPolicy

if TYPE_CHECKING:
    from casewright.judges.judge import Judge
    from casewright.llm import Meter


class Context(NamedTuple):
    case: Case | None = None
    judge: Judge | None = None
    #: For each scripted turn, the answers that it is expected to give.
    references: tuple[list[str], ...] = ()
    #: The index of the turn that the check is on. `None` for the whole conversation.
    turn: int | None = None
    #: The turns before that one.
    earlier: tuple[TraceTurn, ...] = ()
    meter: Meter | None = None
    tools: ToolPolicy = ToolPolicy()
    masking: MaskingRules | None = None
    #: The trace may be half a conversation, so only what the agent has already done can fail.
    partial: bool = False
    #: Only whether the check passes is wanted, so a failure may come without its reason.
    status_only: bool = False
    #: Where a check may keep its work, for traces that share parts, as a trial's mutants do.
    memo: dict[Any, Any] | None = None


NO_CONTEXT = Context()


class PartResult(NamedTuple):
    """One of a check's several results. Text in place of a verdict says why there is none."""

    name: str | None
    verdict: Verdict | str
    #: Counted from 1, in the whole conversation.
    shown_in: tuple[int, ...] = ()
