"""The tool calls of a span trace: its tool spans, completed from what the models saw."""

from __future__ import annotations

from collections import defaultdict, deque
from itertools import takewhile

from casewright.formats.traces.conversation import calls_in, final_reply
from casewright.formats.traces.messages import Said
from casewright.formats.traces.payloads import messages_in, tool_arguments, tool_result
from casewright.formats.traces.tree import Node
from casewright.formats.traces.values import elapsed_ms
from casewright.model import Call

#: How many of a tool's unclaimed requests are compared with one of its spans.
_NEAREST = 50
_HANDOFF = "transfer_to_"


def calls_of(
    nodes: list[Node], models: list[Node], origin: int | None, answered: bool
) -> list[Call] | None:
    tools = [node for node in nodes if node.meaning.kind == "tool" and not _is_repeat(node)]
    requested = _requested(models)
    if tools:
        return _spanned_or_answered(tools, requested, origin)
    if answered and models and final_reply(models[-1].reply) is None:
        # A request that ended the run, and so was never carried out, is structured output.
        closing = sum(len(reply.requests) for reply in models[-1].reply)
        requested = requested[: len(requested) - closing]
    if any(node.meaning.kind == "handoff" for node in nodes):
        requested = [call for call in requested if not call.name.startswith(_HANDOFF)]
    # With only models instrumented, and their replies left out, a call would leave no mark.
    is_visible = any(node.reply for node in models) or any(
        node.meaning.kind == "agent" for node in nodes
    )
    return requested if is_visible else None


def _spanned_or_answered(
    tools: list[Node], requested: list[Call], origin: int | None
) -> list[Call]:
    """A call for each span. A tool with no spans also ran, if a model was shown its result."""
    waiting: dict[str, list[Call]] = defaultdict(list)
    for call in requested:
        waiting[call.name].append(call)
    spanned = set(map(_name, tools))
    # A span that no model asked for by that name may be one of the requests under another.
    is_clear = waiting.keys() >= {_name(node) for node in tools if not node.nested}
    unspanned = deque(
        (place, call)
        for place, call in enumerate(requested if is_clear else ())
        if call.name not in spanned and (call.has_result or call.error)
        if not call.name.startswith(_HANDOFF)
    )
    places = {id(call): place for place, call in enumerate(requested)}
    calls = []
    for node in tools:
        request = _claimed(node, waiting[_name(node)])
        while unspanned and unspanned[0][0] < places.get(id(request), 0):
            calls.append(unspanned.popleft()[1])
        calls.append(_call(node, request, origin))
    return calls + [call for _, call in unspanned]


def _name(node: Node) -> str:
    return node.meaning.name or node.span.name


def _is_repeat(node: Node) -> bool:
    """A second instrumentation's span for the call that its parent stands for."""
    parent = node.parent
    if not parent or parent.meaning.kind != "tool" or _name(parent) != _name(node):
        return False
    outer, inner = parent.meaning, node.meaning
    if outer.call_id and inner.call_id:
        return outer.call_id == inner.call_id
    return tool_arguments(outer.input)[0] == tool_arguments(inner.input)[0]


def _requested(models: list[Node]) -> list[Call]:
    """What the models asked for. Prompts repeat history, so only their new results count."""
    said: list[Said] = []
    asked = False
    for node in models:
        if asked:
            prompt = messages_in(node.meaning.input)
            fresh = list(takewhile(lambda message: message.role != "assistant", prompt[::-1]))
            said += fresh[::-1]
        replies = node.reply
        asked |= any(reply.requests for reply in replies)
        requests = [request for reply in replies for request in reply.requests]
        results = [result for reply in replies for result in reply.results]
        said.append(Said("assistant", requests=requests, results=results))
    return calls_in(said)


def _claimed(node: Node, requests: list[Call]) -> Call | None:
    """Takes out of `requests` the one that this span carried out."""
    args, is_named = tool_arguments(node.meaning.input)
    fitting = (i for i, call in enumerate(requests[:_NEAREST]) if _fits(call, args, is_named))
    return None if (index := next(fitting, None)) is None else requests.pop(index)


def _call(node: Node, request: Call | None, origin: int | None) -> Call:
    args, is_named = tool_arguments(node.meaning.input)
    result, flagged = tool_result(node.meaning.output)
    has_result, batch = node.meaning.output is not None, None
    if request:
        batch = request.batch
        if not is_named and request.args is not None:
            args = request.args
        if not has_result:
            result, has_result, flagged = request.result, request.has_result, request.error
    error = node.error or flagged
    if error == "failed":
        error = flagged or (result if isinstance(result, str) else None) or error
    return Call(
        name=_name(node),
        args=args,
        result=None if error else result,
        has_result=has_result and not error,
        error=error,
        start_ms=elapsed_ms(origin, node.span.start_ns),
        end_ms=elapsed_ms(origin, node.span.end_ns),
        batch=batch,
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
