"""Users' feedback as cases: a correction wins, and praise confirms the answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from casewright import stored_advice
from casewright.cases.expectations import reply_check
from casewright.cases.recordings import CapturedCase, snapshot_of
from casewright.checks import CaseChecks, CheckRegistry, status_of
from casewright.core import Case, Message, Review, Snapshot, Trace, TraceTurn
from casewright.errors import Advice, CasewrightError, MissingEvidence
from casewright.formats.feedback import Feedback, is_blank
from casewright.ingest.conversion_log import Conversion, ConversionLog, Skipped
from casewright.ingest.trace_case import context_of, has_input, label
from casewright.traces.sessions import ids_of

FLAG = "passes-on-rejected"
_DRAFT = "a disabled draft of negative feedback; add `expect`, then enable it"
_PASSES = f"tagged {FLAG}: the answer that the user rejected would pass; tighten `expect`"


def case_from_feedback(
    feedback: Feedback,
    trace: Trace | None = None,
    *,
    keep_negative: bool = False,
    judged: bool = False,
) -> Case:
    """Make an unmasked case from one record, or raise an error that says why not.

    `trace` is the run that the feedback is about. With `keep_negative`, negative feedback that
    has no correction becomes a disabled draft. With `judged`, for a suite that has a judge, the
    case expects an `answer` in any words.
    """
    if trace and trace.incomplete:
        raise CasewrightError(f"its trace is not whole: {trace.incomplete}")
    data: dict[str, Any] = {"input": feedback.input}
    output = feedback.output
    if trace and has_input(trace) and (index := _find_turn(feedback, trace)) is not None:
        turn = trace.turns[index]
        data = _stimulus_at(trace, index)
        if is_blank(output) and turn.answered:
            output = turn.output
    expected = output if _confirms(feedback) else feedback.corrected_output
    if is_blank(expected):
        if feedback.positive:
            raise CasewrightError("positive feedback needs the `output` that it confirms")
        if not keep_negative:
            hint = Advice("{} makes it a draft", keep_negative=True)
            raise CasewrightError("negative feedback needs a `corrected_output`", hint)
        notes = "The user disliked the answer. Say what should have happened, then enable it."
        data |= {"disabled": True, "review": {"status": "needs_review", "notes": notes}}
    else:
        data |= {
            "expect": reply_check(expected, judged),
            "review": {"status": "needs_review"},
        }
    if is_blank(data["input"]):
        raise CasewrightError(*_why_no_input(feedback, trace))
    facts = {
        "feedback_rating": feedback.rating,
        "feedback_score": feedback.score,
        "feedback_comment": feedback.comment,
        "rejected_output": None if feedback.positive else output,
    }
    data |= {
        "id": f"feedback-{feedback.feedback_id}",
        "title": f"Feedback {feedback.feedback_id}",
        "tags": list(dict.fromkeys(["from-feedback", *feedback.tags])),
        "domain": feedback.domain or (label(trace.metadata.get("domain")) if trace else None),
        "source": {
            "kind": "feedback",
            "feedback_id": feedback.feedback_id,
            "run_id": feedback.run_id,
            "trace_id": feedback.trace_id,
        },
        "metadata": feedback.metadata | {k: v for k, v in facts.items() if not is_blank(v)},
    }
    return flag_if_rejected_passes(Case.from_data(data))


def cases_from_feedback(
    feedback: Iterable[Feedback],
    traces: Iterable[Trace] = (),
    *,
    keep_negative: bool = False,
    judged: bool = False,
) -> Conversion:
    """Make a case of each record that says what is right, and log why the others gave none."""
    result = Conversion()
    made = convert_feedback(list(feedback), traces, keep_negative, result, judged)
    result.cases += (capture.case for capture in made)
    return result


def convert_feedback(
    records: Sequence[Feedback],
    traces: Iterable[Trace],
    keep_negative: bool,
    log: ConversionLog,
    judged: bool,
) -> Iterator[CapturedCase]:
    by_run, by_trace = _traces_named_in(records, traces)
    for record in records:
        trace = by_run.get(record.run_id) or by_trace.get(record.trace_id)
        try:
            case = case_from_feedback(record, trace, keep_negative=keep_negative, judged=judged)
        except CasewrightError as error:
            log.skipped.append(Skipped(record.feedback_id, str(error.problems[0])))
            continue
        log.converted += 1
        if case.disabled:
            log.notice(_DRAFT, case.id)
        elif FLAG in case.tags:
            log.notice(_PASSES, case.id)
        elif not record.positive and "rejected_output" not in case.metadata:
            log.notice("the rejected answer is not on record, so it was not tried", case.id)
        capture = CapturedCase.of(case, trace.seen_calls if trace else [])
        is_example = trace and case.snapshot and _confirms(record)
        if trace and is_example and (index := _find_turn(record, trace)) is not None:
            capture = capture._replace(example=trace.turn(index))
        yield capture


def flag_if_rejected_passes(case: Case, log: ConversionLog | None = None) -> Case:
    """Add a tag and a note to the case if the answer that the user rejected would pass it."""
    if FLAG in case.tags or "rejected_output" not in case.metadata:
        return case
    rejected = Trace(turns=[TraceTurn(input=case.input, output=case.metadata["rejected_output"])])
    # Converting calls no model. An answer that holds the whole correction would satisfy a judge.
    expect = {"contains" if name == "answer" else name: v for name, v in case.expect.items()}
    plan = CaseChecks([(None, bound) for bound in CheckRegistry().bind(expect)], 0)
    if status_of(plan.score(rejected)) != "passed":
        return case
    if log:
        log.notice(_PASSES, case.id)
    review = Review(status="needs_review", notes="The rejected answer would pass this case.")
    return case.replace(tags=[*case.tags, FLAG], review=review)


def _confirms(feedback: Feedback) -> bool:
    return feedback.positive and is_blank(feedback.corrected_output)


def _find_turn(feedback: Feedback, trace: Trace) -> int | None:
    """Return the index of the last turn that fits the record, or `None` if none does."""
    failed = bool(trace.error)
    fitting = [
        (turn.answered and turn.output == feedback.output, turn.answered or failed, index)
        for index, turn in enumerate(trace.turns)
        if is_blank(feedback.input) or turn.input == feedback.input
    ]
    return max(fitting)[-1] if fitting else None


def _stimulus_at(trace: Trace, index: int) -> dict[str, Any]:
    """Return what the agent was given at one turn of a trace, as the data of a case."""
    earlier = list(trace.history)
    for turn in trace.turns[: index + 1]:
        if turn.new_session:
            earlier.clear()
        earlier.append(Message(role="user", content=turn.input))
        earlier.append(Message(role="assistant", content=turn.output))
    turn = trace.turns[index]
    data = {
        "input": turn.input,
        "history": context_of(earlier[:-2]),
        "params": trace.params,
        "now": trace.started_at,
    }
    # Even a wrong answer's calls are kept: with no snapshot, the request would run for real.
    if turn.tool_calls:
        try:
            data["snapshot"] = snapshot_of([turn])
        except MissingEvidence:
            data["snapshot"] = Snapshot(calls=[])
    return data


def _why_no_input(feedback: Feedback, trace: Trace | None) -> tuple[str, str]:
    if trace:
        return "neither it nor its trace has an input", ""
    if feedback.run_id or feedback.trace_id:
        return "it has no input, and its trace was not found", stored_advice.GIVE_TRACE
    return "it has no input, and names no `run_id` or `trace_id`", ""


def _traces_named_in(
    records: Sequence[Feedback], traces: Iterable[Trace]
) -> tuple[dict[str | None, Trace], dict[str | None, Trace]]:
    """Index the traces that the records name, by run id and by trace id. Drop the rest."""
    run_ids = {record.run_id for record in records} - {None}
    trace_ids = {record.trace_id for record in records} - {None}
    by_run: dict[str | None, Trace] = {}
    by_trace: dict[str | None, Trace] = {}
    for trace in traces:
        run_id, trace_id = ids_of(trace)
        if run_id in run_ids:
            by_run.setdefault(run_id, trace)
        if trace_id in trace_ids:
            by_trace.setdefault(trace_id, trace)
    return by_run, by_trace
