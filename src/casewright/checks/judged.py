"""Checks on meaning, which the suite's `judge` decides."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from casewright.checks.context import NO_CONTEXT, Context, PartResult
from casewright.checks.dimensions import Dimension, Dimensions, Threshold, score_dimension
from casewright.checks.registry import check
from casewright.checks.values import Share, as_set, require_on
from casewright.core import Trace, Verdict
from casewright.core.base import Word, Words
from casewright.core.quoting import quote, quote_all
from casewright.errors import MissingEvidence
from casewright.files.json_text import as_text
from casewright.judges.judge import Judge, verdict_of
from casewright.judges.prompts import ASSERTION, GOAL
from casewright.judges.replies import Mark

NO_GOAL = "`goal_met` has no goal, as the case has no `simulate`"


def _require_judge(context: Context) -> Judge:
    if context.judge is None:
        raise MissingEvidence("there is no judge")
    return context.judge


def _number_as_text(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_number_as_text, value))
    # A judge reads 1.10 and 1.1 alike, so nothing is lost.
    return str(value) if isinstance(value, float) else value


def _earlier_messages(trace: Trace, context: Context) -> list[dict[str, Any]]:
    """Return the messages that the agent had been given before the last turn."""
    messages = [message.to_data() for message in trace.history]
    for turn in (*context.earlier, *trace.turns):
        if turn.new_session:
            messages.clear()
        messages.append({"role": "user", "content": turn.input})
        messages.append({"role": "assistant", "content": turn.output})
    return messages[:-2]


@check(kind="judged", label="Means the same as", normalize=as_set, judged_locally=True)
def answer(
    trace: Trace,
    *,
    value: Annotated[Words, BeforeValidator(_number_as_text)],
    threshold: Share | None = None,
    context: Context = NO_CONTEXT,
) -> Verdict:
    """The last reply has the same content as `value`, or as any text in a list, in any words.

    With `threshold`, the judge's score from 0 to 1 decides in place of its verdict.
    """
    judge, reply = _require_judge(context), trace.output
    wanted = quote(value[0]) if len(value) == 1 else f"one of {quote_all(value)}"
    if reply is None or not as_text(reply).strip():
        return Verdict(False, f"expected the content of {wanted}, got {quote(reply)}")
    question, earlier = trace.turns[-1].input, _earlier_messages(trace, context)
    found = judge.answer(question, reply, value, earlier=earlier, meter=context.meter)
    passed, reason = found.passed, found.reason
    if threshold is not None and found.score is not None:
        passed = found.score >= threshold
        reason = f"scored {found.score:.3g}, and needs {threshold:g}: {reason}"
    if not passed:
        reason = f"expected the content of {wanted}, got {quote(reply)}: {reason}"
    return Verdict(passed, reason, found.score)


def _ask_about(
    trace: Trace, prompt: str, subject: str, context: Context, negate: bool = False
) -> PartResult:
    """Ask the judge about one statement or goal, and word its ruling as a result."""
    try:
        found = _require_judge(context).finding(trace, prompt, subject, context.meter)
    except MissingEvidence as error:
        return PartResult(subject, f"{quote(subject)}: {error}")
    verdict = verdict_of(found, negate=negate)
    turns = tuple(len(context.earlier) + turn for turn in sorted(set(found.turns)))
    where = ""
    if turns and len(trace.turns) > 1:
        noun = "turns" if len(turns) > 1 else "turn"
        where = f" ({noun} {', '.join(map(str, turns))})"
    claim = f"not {quote(subject)}" if negate else quote(subject)
    reason = f"{claim}{where}: {verdict.reason}"
    return PartResult(subject, Verdict(verdict.passed, reason, verdict.score), turns)


@check(
    kind="judged",
    label="Statements that must hold",
    value_shape="statements",
    normalize=as_set,
    has_parts=True,
)
def assertions(
    trace: Trace,
    *,
    value: Words,
    negate: Annotated[bool, Field(strict=True)] = False,
    context: Context = NO_CONTEXT,
) -> list[PartResult]:
    """Each sentence in `value` is true of the conversation and its tool calls.

    Each has a result of its own, with the turns that show it. With `negate`, each must be false.
    """
    return [_ask_about(trace, ASSERTION, sentence, context, negate) for sentence in value]


def _goal_or_on(value: Any) -> Any:
    return require_on(value) if isinstance(value, bool) else value


@check(kind="judged", label="Meets the user's goal")
def goal_met(
    trace: Trace,
    *,
    value: Annotated[
        Annotated[bool, Field(strict=True)] | Word, AfterValidator(_goal_or_on)
    ] = True,
    context: Context = NO_CONTEXT,
) -> list[PartResult]:
    """The user reached the `goal` of the case's `simulate`, or the goal written in `value`.

    A simulated user who gave up, or ran out of turns, has not.
    """
    simulation = trace.simulation or (context.case and context.case.simulate)
    if isinstance(value, str):
        goal = value
    elif simulation:
        goal = simulation.goal
    else:
        raise MissingEvidence(NO_GOAL)
    if trace.simulation and context.turn is None and goal == trace.simulation.goal:
        if trace.simulation.ended == "cut_short":
            raise MissingEvidence(trace.simulation.ending)
        if unmet := trace.simulation.unmet:
            return [
                PartResult(None, Verdict(False, f"{quote(goal)}: {unmet}"), (len(trace.turns),))
            ]
    return [_ask_about(trace, GOAL, goal, context)._replace(name=None)]


@check(
    kind="judged",
    label="Quality scores, from 1 to 5",
    value_shape="criteria",
    has_parts=True,
    row_names=("dimension",),
)
def dimensions(
    trace: Trace,
    *,
    value: Dimensions,
    min: Threshold | None = None,
    average: Threshold | None = None,
    context: Context = NO_CONTEXT,
) -> list[PartResult]:
    """Every reply is scored from 1 to 5 on each dimension in `value`, a list of names or a map.

    Built in are correctness, helpfulness, accuracy, relevance, clarity and politeness; any other
    needs a `description`. A dimension's `min` is a threshold on its worst turn, and its `average`
    on the mean. The options `min` and `average` apply to those with neither, and default to
    `min: 4`. The judge also sees a turn's `answer`.
    """
    judge, first, turns = (
        _require_judge(context),
        len(context.earlier),
        [*context.earlier, *trace.turns],
    )
    described = {name: str(dimension.description) for name, dimension in value.items()}
    by_turn: dict[int, list[Mark]] = {}
    doubt = None
    for index in range(first, first + len(trace.replies)):
        references = context.references[index] if index < len(context.references) else []
        so_far = trace.replace(turns=turns[: index + 1])
        try:
            by_turn[index + 1] = judge.marks(so_far, described, references, context.meter)
        except MissingEvidence as error:
            doubt = str(error)
            break
    default = Dimension(min=min, average=average)
    return [
        score_dimension(
            name, own, default, {turn: marks[n] for turn, marks in by_turn.items()}, doubt
        )
        for n, (name, own) in enumerate(value.items())
    ]
