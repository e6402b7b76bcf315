"""Assembling the spans of one run into a trace of one turn."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice, pairwise
from statistics import fmean
from typing import Any

from casewright.core import Step, Trace, TraceTurn
from casewright.formats.traces.completeness import OPEN_ENDED, UNFINISHED, find_missing_part
from casewright.formats.traces.conversation import final_reply, history_of
from casewright.formats.traces.damage import cut_at_limit, find_damage, is_placeholder
from casewright.formats.traces.lost_spans import (
    LOST,
    has_lost_spans,
    is_short_of_spans,
    lacks_a_call,
)
from casewright.formats.traces.messages import TextMessage, flatten_text
from casewright.formats.traces.model_calls import calls_in, with_model_calls
from casewright.formats.traces.pauses import is_resume, turn_so_far
from casewright.formats.traces.payloads import answer_in, messages_in, request_in
from casewright.formats.traces.span_calls import find_calls
from casewright.formats.traces.spans import FAILED_UNEXPLAINED, RunMetadata, Span, id_key
from casewright.formats.traces.tree import SpanNode, build_tree
from casewright.formats.traces.usage import read_step
from casewright.formats.traces.users import USER_KEY, user_in
from casewright.formats.traces.values import (
    elapsed_ms,
    first,
    iso_time,
    label,
    number,
    pick,
    present_fields,
)

_EVALUATION = "gen_ai.evaluation"
_VERDICTS = {"yes": 1.0, "true": 1.0, "pass": 1.0, "no": 0.0, "false": 0.0, "fail": 0.0}


def trace_from_spans(
    spans: Iterable[Span], run: RunMetadata | None = None, *, model_calls: bool = False
) -> Trace:
    """Build a trace from a run's spans, which may come in any order and mix vocabularies.

    With `model_calls`, the trace must go through `finishing.finalise`.
    """
    nodes = build_tree(spans := list(spans))
    run = run or RunMetadata(nodes[0].span.trace_id if nodes else "")
    models = _innermost_models(nodes)
    # The spans that do the agent's work or enclose it, leaving out what ran inside its tools.
    leads = [node for node in nodes if _does_work(node) and not node.nested]
    leads = leads or [node for node in nodes if node.facts.kind == "chain" and not node.parent]
    outermost = _outermost(leads)
    start = first(*(node.span.start_ns for node in outermost or nodes), run.start_ns)
    end = max((node.span.end_ns or 0 for node in outermost or nodes), default=0)
    asked, earlier = _request(run, leads)
    so_far = _turn_before(run, leads)
    resumes = bool(so_far) or is_resume(asked)
    answer = _joined(first(answer_in(run.output, asked), _answer(leads, asked)), models)
    work = find_calls(
        nodes, models, so_far or _turn_in_state(run, nodes, leads), start, answer not in (None, "")
    )
    paused = work.is_waiting or _ends_paused(nodes)
    answer = None if paused else first(answer, work.reply)
    turn = TraceTurn(
        input=asked,
        output=answer,
        answered=answer is not None,
        tool_calls=work.calls,
        steps=_steps(run, nodes, models),
        latency_ms=elapsed_ms(start, end or None),
    )
    all_facts = [node.facts for node in nodes]
    session = run.session_id or first(*(facts.session_id for facts in all_facts))
    if so_far and not session and not is_resume(asked):
        # Nothing ties it to the earlier run. Its prompt has that run's calls, but not its usage.
        resumes, turn = False, turn.replace(steps=None, latency_ms=None)
    if not any(message.role == "system" for message in earlier):
        earlier = _system_prompt(leads) + earlier
    failure = _failure(outermost or nodes[:1], leads, answer)
    error = first(failure, run.error) if run.error == FAILED_UNEXPLAINED else run.error or failure
    trace = Trace(
        id=str(run.trace_id) or None,
        name=run.name or _application(nodes),
        session_id=session,
        started_at=iso_time(start),
        history=history_of(earlier),
        turns=[turn],
        error=error,
        paused=paused and not error,
        resumes=resumes,
        scores=_scores([*run.scores, *_evaluations(nodes)]),
        metadata=present_fields(tags=first(*(facts.tags or None for facts in all_facts)))
        | present_fields(**{USER_KEY: user_in(node.span.attributes for node in nodes)})
        | run.metadata,
    )
    cut = cut_at_limit(value for node in nodes for value in node.span.attributes.values())
    # A run that failed or paused is known to have stopped where its spans do.
    is_over = run.output is not None or bool(error) or any(node.is_paused for node in nodes)
    lack = find_missing_part(nodes, answer is not None, is_over)
    if run.is_running and not error:
        lack = UNFINISHED
    elif not lack and (
        is_short_of_spans(spans, run.span_count)
        or has_lost_spans(nodes, leads, [*so_far, *_handed(run, leads)])
        or lacks_a_call(models, work, answer, _end_state(run, leads))
    ):
        lack = LOST
    if not (lack or is_over) and any(map(_may_be_a_part, outermost)):
        trace = trace.replace(metadata=trace.metadata | {OPEN_ENDED: True})
    trace = trace.replace(incomplete=lack or find_damage(trace, cut))
    has_prompts = model_calls and any(node.facts.input for node in models)
    return with_model_calls(trace, partial(calls_in, models), cut) if has_prompts else trace


def _does_work(node: SpanNode) -> bool:
    if node.facts.kind == "chain":
        return node.has_model_below or node.has_tool_below
    return node.facts.kind in ("agent", "model")


def _outermost(leads: list[SpanNode]) -> list[SpanNode]:
    inside: set[SpanNode] = set()
    waiting = [child for node in leads for child in node.children]
    while waiting:
        if (node := waiting.pop()) not in inside:
            inside.add(node)
            waiting += node.children
    return [node for node in leads if node not in inside]


def _innermost_models(nodes: list[SpanNode]) -> list[SpanNode]:
    """Return one span for each model call, completed from the span around it."""
    models = [node for node in nodes if node.facts.kind == "model" and not node.has_model_below]
    for node in models:
        outer = node.parent
        if outer and outer.facts.kind == "model" and _model_children(outer) == 1:
            mine, theirs = node.facts, outer.facts
            mine.input = first(mine.input, theirs.input)
            mine.output = first(mine.output, theirs.output)
            if theirs.step and not (mine.step and mine.step.tokens is not None):
                mine.step = theirs.step
    return [
        node for before, node in pairwise([None, *models]) if node and not _is_twin(node, before)
    ]


def _is_twin(node: SpanNode, before: SpanNode | None) -> bool:
    """Return whether two instrumentations each made a span of the same model call."""
    mine, theirs = node.facts.step, before and before.facts.step
    if not (before and mine and theirs and mine.tokens) or _maker(node) == _maker(before):
        return False
    is_within = 0 < (node.span.end_ns or 0) <= (before.span.end_ns or 0)
    overlaps = is_within or 0 < (node.span.start_ns or 0) < (before.span.end_ns or 0)
    return overlaps and (mine.input_tokens, mine.tokens) == (theirs.input_tokens, theirs.tokens)


def _maker(node: SpanNode) -> tuple[str, Any]:
    return node.span.name, node.span.attributes.get("otel.scope.name")


def _model_children(node: SpanNode) -> int:
    models = (child for child in node.children if child.facts.kind == "model")
    return len(list(islice(models, 2)))


def _request(run: RunMetadata, leads: list[SpanNode]) -> tuple[Any, list[TextMessage]]:
    asked, earlier = request_in(None if is_placeholder(run.input) else run.input)
    for node in leads:
        found, before = request_in(node.facts.input)
        if asked is None:
            asked, earlier = found, before
        if node.facts.kind == "model" and not node.has_model_below and found is not None:
            # The first prompt shows the conversation so far, if it is this conversation.
            if found == asked and all(message.role == "system" for message in earlier):
                has_system = any(message.role == "system" for message in before)
                earlier = before if has_system else earlier + before
            break
    return asked, earlier


def _turn_before(run: RunMetadata, leads: list[SpanNode]) -> list[TextMessage]:
    """Return the part of this turn that an earlier run did, as the first prompt shows it."""
    prompts = (node.facts.input for node in leads if node.facts.kind == "model")
    if not (so_far := turn_so_far(messages_in(first(*prompts)))):
        return []
    # Where the run was handed a fresh message, the application wrote those calls into the prompt.
    for payload in (run.input, *(node.facts.input for node in leads)):
        if (asked := request_in(payload)[0]) is not None:
            return so_far if is_resume(asked) or turn_so_far(messages_in(payload)) else []
    return so_far


def _handed(run: RunMetadata, leads: list[SpanNode]) -> list[TextMessage]:
    """Return the messages that the run began with."""
    # Pydantic AI's agent span has those with which the run ended.
    outer = [n for n in leads[:1] if "pydantic_ai.all_messages" not in n.span.attributes]
    payloads = [run.input, *(node.facts.input for node in outer if node.facts.kind != "model")]
    return [message for payload in payloads for message in messages_in(payload)]


def _turn_in_state(
    run: RunMetadata, nodes: list[SpanNode], leads: list[SpanNode]
) -> list[TextMessage]:
    """Return the calls in the state that a run ended with, if no span has them."""
    if any(node.facts.kind in ("model", "tool") for node in nodes):
        return []
    return turn_so_far(messages_in(_end_state(run, leads)))


def _end_state(run: RunMetadata, leads: list[SpanNode]) -> Any:
    return first(run.output, *(node.facts.output for node in leads))


def _may_be_a_part(outermost: SpanNode) -> bool:
    """Return whether the span hangs from one that is absent, and so may have yet to come."""
    top = [outermost, *outermost.ancestors()][-1]
    return bool(id_key(top.span.parent_id))


def _ends_paused(nodes: list[SpanNode]) -> bool:
    """Return whether the run paused, and did no more work afterwards in this trace."""
    ends = [node.span.end_ns or 0 for node in nodes if node.is_paused]
    working = (node for node in nodes if node.facts.kind in ("model", "tool"))
    return bool(ends) and not any((node.span.start_ns or 0) > max(ends) > 0 for node in working)


def _system_prompt(leads: list[SpanNode]) -> list[TextMessage]:
    for node in leads:
        if node.facts.system:
            return [TextMessage("system", flatten_text(node.facts.system))]
        if node.facts.kind == "model":
            messages = messages_in(node.facts.input)
            if system := [message for message in messages if message.role == "system"]:
                return system
    return []


def _answer(leads: list[SpanNode], asked: Any) -> Any:
    """Take the answer from the outermost span around the last model call that has one."""
    last_model = next((node for node in reversed(leads) if node.facts.kind == "model"), None)
    if last_model:
        is_lead = set(leads)
        around = [node for node in (last_model, *last_model.ancestors()) if node in is_lead][::-1]
    else:
        around = sorted(leads, key=lambda node: -(node.span.end_ns or 0))
    for index, node in enumerate(n for n in around if n.facts.output is not None):
        if node.facts.kind == "model":
            answer = final_reply(node.reply)
        elif node.facts.kind == "agent" or index == 0:
            answer = answer_in(node.facts.output, asked)
        else:
            continue
        if answer is not None:
            return answer
    return None


def _joined(answer: Any, models: list[SpanNode]) -> Any:
    """Join a list of texts that is the last model's reply in pieces, with or without spaces."""
    if models and isinstance(answer, list) and all(isinstance(piece, str) for piece in answer):
        text = "".join(answer)
        return text if text == final_reply(models[-1].reply) else answer
    return answer


def _failure(outermost: list[SpanNode], leads: list[SpanNode], answer: Any) -> str | None:
    """Return the run's error. An inner one counts only if it left the run with no answer."""
    judged = [*outermost[-1:], *(outermost[-1].ancestors() if outermost else ())]
    judged += leads[-1:] if answer is None else []
    errors = [node.error for node in judged if node.error]
    return next((error for error in errors if error != "failed"), first(*errors))


def _steps(run: RunMetadata, nodes: list[SpanNode], models: list[SpanNode]) -> list[Step] | None:
    steps = [node.facts.step or Step() for node in models]
    if any(step.tokens is not None or step.cost_usd for step in steps):
        return steps
    if _has_figures(stated := read_step(run.usage)):
        return [stated.replace(total=True)]
    # A span's total includes those of the spans inside it, but not of those beside it.
    totals = _outermost([node for node in nodes if _has_figures(node.facts.step)])
    return [(node.facts.step or Step()).replace(total=True) for node in totals] or steps or None


def _has_figures(step: Step | None) -> bool:
    return bool(step and (step.tokens or step.cost_usd))


def _application(nodes: list[SpanNode]) -> str | None:
    services = (node.span.service for node in nodes)
    agents = (node.facts.name for node in nodes if node.facts.kind == "agent")
    names = (*services, *agents, *(node.span.name for node in nodes))
    return next((name for name in names if name and not name.startswith("unknown_service")), None)


def _evaluations(nodes: list[SpanNode]) -> Iterator[tuple[Any, ...]]:
    """Yield the scores that were sent as OpenTelemetry's evaluation events."""
    for event, fields in (each for node in nodes for each in node.span.events):
        if event == f"{_EVALUATION}.result" and (name := label(fields.get(f"{_EVALUATION}.name"))):
            yield name, pick(fields, f"{_EVALUATION}.score.value", f"{_EVALUATION}.score.label")


def _scores(given: list[tuple[Any, ...]]) -> dict[str, float]:
    """Average the scores under each name. Any but a number, yes or no is left out."""
    values: dict[str, list[float]] = {}
    # A score that was exported again, perhaps corrected, counts once.
    latest = {(name, first(*id, index)): value for index, (name, value, *id) in enumerate(given)}
    for (name, _), value in latest.items():
        if (score := _VERDICTS.get(str(value).lower(), number(value))) is not None:
            values.setdefault(name, []).append(score)
    return {name: fmean(scores) for name, scores in values.items()}
