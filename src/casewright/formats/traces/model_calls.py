"""The prompts and replies of a trace, for a recording that replays them.

Reading them costs time and memory, so a builder only leaves a function in the trace's metadata.
`finishing.py` calls it or drops it.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

from casewright.core import Step, Trace
from casewright.errors import CasewrightError
from casewright.formats.traces.damage import damage_in
from casewright.formats.traces.messages import TextMessage, flatten_text
from casewright.formats.traces.payloads import messages_in
from casewright.formats.traces.tree import SpanNode
from casewright.formats.traces.values import (
    as_list,
    as_map,
    dig,
    elapsed_ms,
    first,
    pick,
    unflatten,
)
from casewright.runtime.model_replay.steps import Exchange, stored_steps
from casewright.runtime.model_replay.traced.neutral import PromptBuilder

#: The key in a trace's metadata. It has the stored steps, or a text that says why there are none.
MODEL_CALLS = "casewright_model_calls"

_CUT_SHORT = ("length", "max_tokens")


class TracedCall(NamedTuple):
    """One call to a model, as a tracer has it."""

    prompt: list[TextMessage]
    reply: list[TextMessage]
    #: The model, the tools and the settings, under the names of any API.
    request: dict[str, Any]
    step: Step | None = None
    ms: float | None = None
    cut_short: bool = False


def with_model_calls(
    trace: Trace, calls: Callable[[], Iterable[TracedCall]], cut: set[str] | None = None
) -> Trace:
    """Leave in the trace the function that gives its steps. `cut` are the values that were cut."""
    return trace.replace(metadata=trace.metadata | {MODEL_CALLS: partial(_steps, calls, cut)})


def _steps(calls: Callable[[], Iterable[TracedCall]], cut: set[str] | None) -> Any:
    try:
        steps = stored_steps(_exchange(call, cut) for call in calls())
    except CasewrightError as error:
        return error.problems[0].message
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
        return "a prompt or a reply is in no known shape"
    return steps


def _exchange(call: TracedCall, cut: set[str] | None) -> Exchange:
    if not (call.reply and any(message.is_input for message in call.prompt)):
        raise CasewrightError("a model call lacks its prompt or its reply")
    messages = [*call.prompt, *call.reply]
    values = [message.content for message in messages]
    values += (each[2] for message in messages for each in (*message.requests, *message.results))
    if damage := damage_in(values, cut):
        raise CasewrightError(damage)
    builder = PromptBuilder()
    for message in call.prompt:
        for result in message.results:
            builder.add_result(result.id, result.value)
        builder.add_text(message.role, _text(message))
        for request in message.requests:
            builder.add_call(*request)
    if any(message.results for message in call.reply):
        raise CasewrightError("the provider ran a tool of its own")
    requests = [request for message in call.reply for request in message.requests]
    # Arguments that are not JSON are read as one bare value, and would be replayed as valid.
    if any(r.args is None or str(r.args.get("input")).startswith('{"') for r in requests):
        raise CasewrightError("a reply lacks the arguments of a call")
    reply = {
        "text": "\n".join(filter(None, map(_text, call.reply))),
        "calls": [{"id": id, "name": name, "args": args} for id, name, args in requests],
        "cut_short": call.cut_short,
    }
    used = (call.step or Step()).to_data() | {"ms": round(call.ms or 0)}
    body = {key: value for key, value in reply.items() if value}
    return Exchange(builder.prompt(call.request), {"body": body}, used)


def _text(message: TextMessage) -> str:
    if isinstance(message.content, dict) and message.role == "assistant":
        return json.dumps(message.content, ensure_ascii=False)  # Structured output, parsed.
    if not isinstance(message.content, str | None):
        raise CasewrightError("a message is more than text")
    return message.content or ""


def calls_in(models: list[SpanNode]) -> Iterable[TracedCall]:
    """Yield the agent's own calls. Those inside a tool are not made when the tool is replayed."""
    own = [node for node in models if not node.nested]
    called = {request.name for node in own for reply in node.reply for request in reply.requests}
    requests = [_request(node, called) for node in own]
    for node, request, after in zip(own, requests, [*requests[1:], None], strict=False):
        if node.error and after and after["model"] == request["model"]:
            continue  # It was tried again.
        reasons = str(node.span.attributes.get("gen_ai.response.finish_reasons")).lower()
        lasted = elapsed_ms(node.span.start_ns, node.span.end_ns)
        cut_short = any(reason in reasons for reason in _CUT_SHORT)
        yield TracedCall(_prompt(node), node.reply, request, node.facts.step, lasted, cut_short)


def _prompt(node: SpanNode) -> list[TextMessage]:
    messages = messages_in(node.facts.input)
    own = [message.content for message in messages if message.role == "system"]
    agent = next((n for n in node.ancestors() if n.facts.kind == "agent"), None)
    system = flatten_text(node.facts.system or (None if own else agent and agent.facts.system))
    return [*messages, TextMessage("system", system)] if system and system not in own else messages


def _request(node: SpanNode, called: set[str]) -> dict[str, Any]:
    """Gather a call's model, tools and settings, from whichever attributes have them."""
    attributes, given = node.span.attributes, as_map(node.facts.input)
    request = {
        **as_map(attributes.get("langfuse.observation.model.parameters")),
        **as_map(attributes.get("braintrust.metadata")),
        **as_map(attributes.get("llm.invocation_parameters")),
        **as_map(attributes.get("langsmith.invocation_params")),
        **as_map(unflatten(attributes, "gen_ai.request")),
        **as_map(given.get("config")),
        **given,
    }
    described = as_list(unflatten(attributes, "llm.tools"))
    request["tools"] = (
        pick(attributes, "gen_ai.tool.definitions", "ai.prompt.tools")
        or [dig(tool, "tool", "json_schema") for tool in described]
        or unflatten(attributes, "llm.request.functions")
        or request.get("tools")
        or _agents_tools(node, called)
    )
    request["model"] = first(pick(request, "model", "model_name"), attributes.get("ai.model.id"))
    return request


def _agents_tools(node: SpanNode, called: set[str]) -> list[Any]:
    """Return the tools that Strands lists on the agent's span."""
    agent = next((n.span.attributes for n in node.ancestors() if n.facts.kind == "agent"), {})
    names = as_list(agent.get("gen_ai.agent.tools"))
    # The tool that delivers structured output is offered, but is not listed.
    if not called <= set(names):
        return []
    return as_list(agent.get("gen_ai.tool.definitions")) or [{"name": name} for name in names]
