"""The tool calls of a span trace: its tool spans, completed from what the models saw."""

from __future__ import annotations

from collections import defaultdict, deque
from itertools import takewhile
from typing import Any, NamedTuple

from casewright.core import Call
from casewright.formats.traces.conversation import final_reply, pair_calls
from casewright.formats.traces.damage import is_cut, is_cut_data, is_placeholder
from casewright.formats.traces.messages import TextMessage
from casewright.formats.traces.payloads import (
    positional_arguments,
    tool_arguments,
    tool_result,
)
from casewright.formats.traces.reprs import is_address, is_object
from casewright.formats.traces.retrieval import documents_in, query_in
from casewright.formats.traces.structured_output import delivered_reply, output_tools
from casewright.formats.traces.tool_marks import apply_marks, mark_of_span, marks_on_offer
from casewright.formats.traces.tree import SpanNode
from casewright.formats.traces.values import elapsed_ms, first

#: How many of a tool's unclaimed requests are compared with one of its spans.
_NEAREST = 50
_INJECTED = ("self", "ctx", "context", "tool_context", "run_context", "runtime", "wrapper", "agent")
_HANDOFF = "transfer_to_"
#: What follows the model in LangChain's `with_structured_output`.
_PARSERS = ("PydanticToolsParser", "JsonOutputKeyToolsParser")


class SpanCalls(NamedTuple):
    #: `None` if a call would have left no mark.
    calls: list[Call] | None
    #: What was delivered through a structured-output tool.
    reply: Any
    #: The last model call asked for a tool that has no span, though other tools have.
    is_waiting: bool
    #: The requests that have neither a span nor a result, and are not among `calls`. Each is
    #: paired with whether it was in the run's last reply.
    unaccounted: list[tuple[Call, bool]]
    #: The tools that only deliver data, and so are never among `calls`.
    not_calls: set[str]


class _Request(NamedTuple):
    id: str | None
    call: Call
    #: The model call that asked, or `None` if that was in an earlier run.
    model: SpanNode | None


def find_calls(
    nodes: list[SpanNode],
    models: list[SpanNode],
    earlier: list[TextMessage],
    origin: int | None,
    answered: bool,
) -> SpanCalls:
    """Find a run's calls. `earlier` is the part of this turn that an earlier run did."""
    tools = _each_once([n for n in nodes if n.facts.kind == "tool" and not _is_repeat(n)])
    requests = _requests(models, earlier)
    placed, left = _match_requests(tools, requests, origin) if tools else ([], requests)
    if any(node.facts.kind == "handoff" for node in nodes):
        left = [request for request in left if not request.call.name.startswith(_HANDOFF)]
    own = [node for node in models if not node.nested]
    last = own[-1] if own and final_reply(own[-1].reply) is None else None
    closing = [request.call for request in left if last and request.model is last]
    if not tools:
        placed = [(request.model, request.call) for request in left]
    calls = _with_retrievals(placed, nodes, origin)

    outputs = output_tools([*calls, *(request.call for request in requests)])
    outputs -= {_name(node) for node in tools if _is_output_function(node)}
    reply = delivered_reply([*calls, *closing] if tools else calls, outputs)
    waiting = [c for c in closing if not (c.has_result or c.error or c.name in outputs)]
    if answered:
        # A request that ended the run, and so was never carried out, is structured output.
        calls = [call for call in calls if not any(call is other for other in waiting)]
    kept = set(map(id, calls))
    unaccounted = [
        (call, model is last)
        for _, call, model in left
        if model and id(call) not in kept and not (call.has_result or call.error or call.nested)
    ]
    parsed = (message for node in models if _is_parsed(node) for message in node.reply)
    not_calls = outputs | {request.name for message in parsed for request in message.requests}
    marks = {n: mark for node in nodes for n, mark in marks_on_offer(node.span.attributes).items()}
    calls = apply_marks([call for call in calls if call.name not in outputs], marks)
    # With only models instrumented, and their replies left out, a call would leave no mark.
    is_visible = (
        bool(requests)
        or any(node.reply for node in models)
        or any(node.facts.kind in ("agent", "tool", "retriever") for node in nodes)
    )
    is_waiting = bool(waiting and tools) and not answered and reply is None
    return SpanCalls(calls if is_visible else None, reply, is_waiting, unaccounted, not_calls)


def _match_requests(
    tools: list[SpanNode], requests: list[_Request], origin: int | None
) -> tuple[list[tuple[SpanNode | None, Call]], list[_Request]]:
    """Return a call for each span, and the requests that are left.

    A request with no span also ran, if a model was shown its result.
    """
    waiting: dict[str, list[_Request]] = defaultdict(list)
    for request in requests:
        waiting[request.call.name].append(request)
    # A span that no model asked for by that name may be one of the requests under another.
    is_clear = waiting.keys() >= {_name(node) for node in tools if not node.nested}
    claims = {node: _claim_request(node, waiting[_name(node)]) for node in tools}
    for node in tools:
        # A person, a hook or a validator may change the arguments before the tool gets them.
        if not claims[node] and (rest := waiting[_name(node)]) and _is_changed(node, rest[0]):
            claims[node] = rest.pop(0)
    places = {id(request): place for place, request in enumerate(requests)}
    left = sorted((r for rest in waiting.values() for r in rest), key=lambda r: places[id(r)])
    # A span that claimed no request may stand for any that is left under its name.
    spanned = {_name(node) for node, claim in claims.items() if not claim}
    unspanned = deque(
        request
        for request in left
        if not request.model or (is_clear and request.call.name not in spanned)
        if request.call.has_result or request.call.error
        if not request.call.name.startswith(_HANDOFF)
    )
    placed: list[tuple[SpanNode | None, Call]] = []
    for node, claim in claims.items():
        while unspanned and (
            not unspanned[0].model or places[id(unspanned[0])] < places.get(id(claim), 0)
        ):
            request = unspanned.popleft()
            placed.append((request.model, request.call))
        placed.append((node, _call(node, claim and claim.call, origin)))
    placed += [(request.model, request.call) for request in unspanned]
    return placed, left if is_clear else []


def _with_retrievals(
    placed: list[tuple[SpanNode | None, Call]], nodes: list[SpanNode], origin: int | None
) -> list[Call]:
    """Insert each retriever's call before the first call that began later."""
    order = {node: place for place, node in enumerate(nodes)}
    retrievers = deque(n for n in nodes if n.facts.kind == "retriever" and not _is_repeat(n))
    calls = []
    for node, call in placed:
        while node and retrievers and order[retrievers[0]] < order[node]:
            calls.append(_retrieval(retrievers.popleft(), origin))
        calls.append(call)
    return calls + [_retrieval(node, origin) for node in retrievers]


def _name(node: SpanNode) -> str:
    return node.facts.name or node.span.name


def _is_output_function(node: SpanNode) -> bool:
    """Detect a Pydantic AI output function, which is the user's code and so a call."""
    return "output function" in f"{node.span.name} {node.span.attributes.get('logfire.msg')}"


def _is_repeat(node: SpanNode) -> bool:
    """Detect a second instrumentation's span for the call that its parent stands for."""
    parent = node.parent
    if not parent or parent.facts.kind != node.facts.kind or _name(parent) != _name(node):
        return False
    outer, inner = parent.facts, node.facts
    if outer.call_id and inner.call_id:
        return outer.call_id == inner.call_id
    if inner.kind == "retriever":
        return query_in(outer.input) == query_in(inner.input)
    return tool_arguments(outer.input)[0] == tool_arguments(inner.input)[0]


def _each_once(tools: list[SpanNode]) -> list[SpanNode]:
    """Drop a second instrumentation's span that lies beside the first, with the same call id."""
    latest: dict[tuple[str, str | None], SpanNode] = {}
    kept = []
    for node in tools:
        twin = latest.get(key := (_name(node), node.facts.call_id))
        overlaps = twin and (node.span.start_ns or 0) < (twin.span.end_ns or 0)
        if twin and overlaps and key[1] and twin.span.name != node.span.name:
            twin.facts.input = first(twin.facts.input, node.facts.input)
            twin.facts.output = first(twin.facts.output, node.facts.output)
        else:
            kept.append(node)
            latest[key] = node
    return kept


def _requests(models: list[SpanNode], earlier: list[TextMessage]) -> list[_Request]:
    """Return the models' requests in order. A sub-agent's are read apart from its caller's."""
    own = _asked_by([node for node in models if not node.nested], earlier)
    batches = max((request.call.batch or 0 for request in own), default=0)
    inner = [
        _Request(id, call.replace(nested=True, batch=call.batch and call.batch + batches), model)
        for id, call, model in _asked_by([node for node in models if node.nested], [])
    ]
    order: dict[SpanNode | None, int] = {node: place for place, node in enumerate(models)}
    return sorted(own + inner, key=lambda request: order.get(request.model, -1))


def _asked_by(models: list[SpanNode], earlier: list[TextMessage]) -> list[_Request]:
    """Pair these models' requests with results. Prompts repeat history, so only new ones count."""
    messages = list(earlier)
    askers: list[SpanNode | None] = [None for message in earlier for _ in message.requests]
    for node in models:
        if askers and askers[-1]:
            fresh = list(takewhile(lambda message: message.role != "assistant", node.prompt[::-1]))
            messages += fresh[::-1]
        replies = [] if _is_parsed(node) else node.reply
        requests = [request for reply in replies for request in reply.requests]
        results = [result for reply in replies for result in reply.results]
        messages.append(TextMessage("assistant", requests=requests, results=results))
        askers += [node] * len(requests)
    return [_Request(*pair, node) for pair, node in zip(pair_calls(messages), askers, strict=True)]


def _is_parsed(model: SpanNode) -> bool:
    """Return whether a parser took the model's request as data."""
    steps = model.parent.children if model.parent else []
    return len(steps) == 2 and any(node.span.name in _PARSERS for node in steps)


def _claim_request(node: SpanNode, requests: list[_Request]) -> _Request | None:
    """Remove from `requests`, and return, the one that this span carried out."""
    args, is_named = tool_arguments(node.facts.input)
    near = list(enumerate(requests[:_NEAREST]))
    near = [(i, r) for i, r in near if r.id and r.id == node.facts.call_id] or [
        (i, r) for i, r in near if _fits(r.call, args, is_named)
    ]
    # Of the requests from before this run, only the last can have been waiting for it.
    carried = [i for i, request in near if not request.model]
    own = [i for i, request in near if request.model]
    chosen = own[:1] or carried[-1:]
    return requests.pop(chosen[0]) if chosen else None


def _is_changed(node: SpanNode, request: _Request) -> bool:
    """Return whether the span carried out this request, though their arguments differ."""
    if not request.model or request.call.error or request.call.nested != node.nested:
        return False
    if node.facts.call_id and request.id:
        return False
    return (request.model.span.start_ns or 0) <= (node.span.start_ns or 0)


def _call(node: SpanNode, request: Call | None, origin: int | None) -> Call:
    args, is_named = tool_arguments(node.facts.input)
    result, flagged = tool_result(node.facts.output)
    has_result, batch = node.facts.output is not None and not node.is_paused, None
    schema = node.span.attributes.get("tool.parameters")
    is_positional, by_name = positional_arguments(node.facts.input, schema)
    # Under names that are made up, or cut short, arguments would never match a real call.
    if is_positional or is_cut_data(node.facts.input):
        args = by_name
    if args and is_named:
        # A framework hands a tool its context beside the model's arguments.
        asked = (request and request.args) or {}
        args = {k: v for k, v in args.items() if k in asked or not _is_injected(k, v)}
    has_result &= not is_address(result)
    if request:
        batch = request.batch
        if not is_named and request.args is not None:
            args = request.args
        if not has_result or (request.has_result and _is_spoilt(result)):
            result, has_result, flagged = request.result, request.has_result, request.error
    error = node.error or flagged
    if error == "failed":
        error = flagged or (result if isinstance(result, str) else None) or error
    return _timed_call(node, origin).replace(
        args=args,
        result=result if has_result and not error else None,
        has_result=has_result and not error,
        error=error,
        batch=batch,
        kind=mark_of_span(node.span.attributes),
    )


def _is_injected(name: str, value: Any) -> bool:
    return is_address(value) or (name in _INJECTED and is_object(value))


def _is_spoilt(result: Any) -> bool:
    """Return whether a span has less of a result than the model was shown."""
    return is_cut(result) or is_placeholder(result) or is_object(result)


def _retrieval(node: SpanNode, origin: int | None) -> Call:
    documents = None if node.error else documents_in(node.facts.output)
    return _timed_call(node, origin).replace(
        args=query_in(node.facts.input),
        result=documents,
        has_result=documents is not None,
        error=node.error,
        kind="read",
    )


def _timed_call(node: SpanNode, origin: int | None) -> Call:
    return Call(
        name=_name(node),
        start_ms=elapsed_ms(origin, node.span.start_ns),
        end_ms=elapsed_ms(origin, node.span.end_ns),
        nested=node.nested,
    )


def _fits(request: Call, args: dict[str, object] | None, is_named: bool) -> bool:
    if args is None or request.args is None:
        return True
    if is_named:
        # The span may add the arguments that have defaults.
        return all(args.get(name) == value for name, value in request.args.items())
    recorded = [str(value) for value in request.args.values()]
    values = [*args.values()]
    spread = [*values[0], *values[1:]] if isinstance(values[0], list) else values
    return any(sorted(map(str, form)) == sorted(recorded) for form in (values, spread))
