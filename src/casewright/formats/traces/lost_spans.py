"""Detecting spans that an export lacks though it has the outer one, as a rotated file does."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any

from casewright.core import Call
from casewright.files.json_text import as_text
from casewright.formats.traces.messages import TextMessage, ToolRequest
from casewright.formats.traces.pauses import turn_so_far
from casewright.formats.traces.payloads import messages_in
from casewright.formats.traces.span_calls import SpanCalls
from casewright.formats.traces.spans import Span, id_key
from casewright.formats.traces.structured_output import is_receipt
from casewright.formats.traces.tree import SpanNode
from casewright.runtime.intercept.tool_kinds import is_named_as_write, kind_by_name

LOST = "it shows calls whose spans are missing; give the files that hold them as well"

#: As OpenAI, Anthropic and Bedrock make them. An application's own are short, or UUIDs.
_PROVIDERS_ID = re.compile(r"(call|toolu|tooluse)_[\w-]{20,}")
_HANDOFF = "transfer_"
#: Whose agent span always has its model calls below it.
_FULL_TRACERS = ("pydantic-ai", "strands.telemetry.tracer")
#: No model answers sooner.
_QUICKEST_MODEL_NS = 200 * 10**6


def has_lost_spans(nodes: list[SpanNode], leads: list[SpanNode], given: list[TextMessage]) -> bool:
    """Return whether the run shows a call to a model for which it has no span.

    `given` are the messages that the run was handed.
    """
    if any(map(_lacks_its_models, nodes)):
        return True
    models = [node for node in leads if node.facts.kind == "model"]
    if not (models and all(n.reply or n.error for n in models if not n.has_model_below)):
        return False
    replies = (message for node in nodes if node.facts.kind == "model" for message in node.reply)
    known = _requests_in([*given, *replies])
    ids, nameless = {r.id for r in known} - {None}, {r.name for r in known if not r.id}
    run = {node.facts.call_id for node in nodes if node.facts.kind == "tool"} - {None}
    for node in dict.fromkeys((models[0], models[-1])):
        for shown in _requests_in(turn_so_far(node.prompt)):
            is_known = shown.id in ids or shown.name in nameless or shown.name.startswith(_HANDOFF)
            if is_known or any(
                shown[1:] == r[1:] or (not shown.id and shown.name == r.name) for r in known
            ):
                continue
            # An application may also write a call into a prompt itself, to give context.
            if shown.id in run or _PROVIDERS_ID.fullmatch(shown.id or ""):
                return True
            if node is models[0] and _came_after_a_model(node, leads[0], shown):
                return True
    return False


def is_short_of_spans(spans: list[Span], stated: int | None) -> bool:
    """Compare with the count that an export states. One of outer spans alone shows no calls."""
    return 1 < len({id_key(span.span_id) for span in spans}) < (stated or 0)


def lacks_a_call(models: list[SpanNode], work: SpanCalls, answer: Any, end_state: Any) -> bool:
    """Return whether the run's messages show a tool call that is not among its calls."""
    calls = [call for call in work.calls or () if not call.nested]
    made = Counter(call.name for call in calls)
    own = [node for node in models if not node.nested]
    prompts = [node.prompt for node in own]
    if prompts and prompts[0]:
        prompts.append(messages_in(end_state))
    requests = [request for node in own for request in _requests_in(node.reply)]
    shown = _results_shown(prompts, requests)
    # A framework answers a typed reply as if it were a call, in words that its user may choose.
    closing = (call for call, is_last in work.unaccounted if is_last and call.name not in made)
    replies = work.not_calls | {call.name for call in closing if _is_typed_reply(call, answer)}
    for name in [n for n in shown if n in replies or n.startswith(_HANDOFF)]:
        del shown[name]
    # A span may name its tool otherwise than the model does.
    asked = {request.name for request in requests}
    renamed = sum(made[name] for name in made.keys() - asked - shown.keys())
    if shown.total() > len(calls) or (shown - made).total() - shown[""] > renamed:
        return True
    return answer is not None and any(
        _may_have_run(call, is_last, made, answer)
        for call, is_last in work.unaccounted
        if not (call.name in work.not_calls or call.name.startswith(_HANDOFF))
    )


def _results_shown(prompts: list[list[TextMessage]], requests: list[ToolRequest]) -> Counter[str]:
    """Count by tool the results that are in a later prompt and not in the first.

    Those whose tool is not known are under `""`.
    """
    names = {request.id: request.name for request in requests if request.id}
    by_id: dict[str, str] = {}
    most = Counter[str]()
    first: tuple[set[str], Counter[str]] | None = None
    for prompt in prompts:
        start = max((n for n, message in enumerate(prompt) if message.is_input), default=-1)
        turn = prompt[start + 1 :]
        names |= {request.id: request.name for request in _requests_in(turn) if request.id}
        results = [r for m in turn for r in m.results if not (r.error or is_receipt(r.value))]
        found = {r.id: names.get(r.id) or r.name or "" for r in results if r.id}
        by_id |= found
        most |= Counter(result.name or "" for result in results if not result.id)
        first = first or (set(found), most.copy())
    given, before = first or (set(), most)
    return Counter(name for id, name in by_id.items() if id not in given) + (most - before)


def _may_have_run(request: Call, is_last: bool, made: Counter[str], answer: Any) -> bool:
    """Tell a call whose span is lost from a request that the application only took as data."""
    if is_last and _is_delivered(request.args or {}, as_text(answer)):
        return False
    if request.name in made:
        return True
    if request.name[:1].isupper():  # It is named after a type.
        return False
    # After the last reply, what is lost may be the rest of the run.
    if is_last and (made or kind_by_name(request.name) == "read"):
        return True
    return is_named_as_write(request.name)


def _is_typed_reply(request: Call, answer: Any) -> bool:
    is_named_after_a_type = request.name[:1].isupper() and not is_named_as_write(request.name)
    return is_named_after_a_type or _is_delivered(request.args or {}, as_text(answer))


def _is_delivered(args: dict[str, Any], answer: str) -> bool:
    """Return whether the answer is these arguments, or is mostly one of them."""
    has_names = all(re.search(rf"\b{re.escape(name)}\W?\s*[:=]", answer) for name in args)
    texts = (as_text(value) for value in args.values())
    return bool(args) and (
        has_names or any(t in answer and 2 * len(t) >= len(answer) for t in texts)
    )


def _came_after_a_model(first: SpanNode, outer: SpanNode, shown: ToolRequest) -> bool:
    waited = (first.span.start_ns or 0) - (outer.span.start_ns or 0)
    return waited >= _QUICKEST_MODEL_NS or shown in _requests_in(messages_in(outer.facts.output))


def _requests_in(messages: list[TextMessage]) -> list[ToolRequest]:
    return [request for message in messages for request in message.requests]


def _lacks_its_models(node: SpanNode) -> bool:
    step, scope = node.facts.step, node.span.attributes.get("otel.scope.name")
    has_used = node.facts.kind == "agent" and bool(step and step.tokens)
    return has_used and scope in _FULL_TRACERS and not node.has_model_below
