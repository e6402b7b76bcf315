"""Detecting spans that an export lacks though it has the outer one, as a rotated file does."""

from __future__ import annotations

import re

from casewright.formats.traces.messages import TextMessage, ToolRequest
from casewright.formats.traces.pauses import turn_so_far
from casewright.formats.traces.payloads import messages_in
from casewright.formats.traces.tree import SpanNode

LOST = "it shows model calls whose spans are missing; give the files that hold them as well"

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
        for shown in _requests_in(turn_so_far(messages_in(node.facts.input))):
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


def _came_after_a_model(first: SpanNode, outer: SpanNode, shown: ToolRequest) -> bool:
    waited = (first.span.start_ns or 0) - (outer.span.start_ns or 0)
    return waited >= _QUICKEST_MODEL_NS or shown in _requests_in(messages_in(outer.facts.output))


def _requests_in(messages: list[TextMessage]) -> list[ToolRequest]:
    return [request for message in messages for request in message.requests]


def _lacks_its_models(node: SpanNode) -> bool:
    step, scope = node.facts.step, node.span.attributes.get("otel.scope.name")
    has_used = node.facts.kind == "agent" and bool(step and step.tokens)
    return has_used and scope in _FULL_TRACERS and not node.has_model_below
