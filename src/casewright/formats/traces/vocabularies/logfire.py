"""Logfire's own instrumentation of OpenAI's and Anthropic's clients, and of OpenAI Agents."""

from __future__ import annotations

from casewright.files.json_text import parse_structured
from casewright.formats.traces.spans import Span, SpanFacts
from casewright.formats.traces.usage import response_step
from casewright.formats.traces.values import as_map, first, label, pick


def read(span: Span) -> SpanFacts | None:
    attributes = span.attributes
    template = str(attributes.get("logfire.msg_template") or span.name)
    if template.startswith("Function: {name}"):
        return SpanFacts(
            kind="tool",
            name=label(attributes.get("name")),
            input=attributes.get("input"),
            output=parse_structured(attributes.get("output")),
        )
    if template.startswith("Handoff: {from_agent}"):
        return SpanFacts(kind="handoff")
    if not (request := as_map(attributes.get("request_data"))):
        return None
    response = as_map(attributes.get("response_data"))
    has_reply = response or pick(attributes, "gen_ai.output.messages", "events")
    if request.get("stream") and not (has_reply or span.error):
        # It ends as the stream begins. A log beside it then has the request again, and the reply.
        return SpanFacts(kind="other")
    if "messages" not in request:
        return None
    facts = SpanFacts(kind="model", input=request)
    if "gen_ai.output.messages" not in attributes:
        facts.output = first(response.get("message"), response.get("combined_chunk_content"))
    if usage := as_map(response.get("usage")):
        body = {"model": request.get("model"), "usage": usage}
        facts.step = response_step(body | ({"type": "message"} if "input_tokens" in usage else {}))
    return facts
