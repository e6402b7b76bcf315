"""Detecting that a trace lacks some of its spans, or some of their attributes."""

from __future__ import annotations

from casewright.formats.traces.damage import CUT, is_cut_data
from casewright.formats.traces.spans import id_key
from casewright.formats.traces.tree import SpanNode

#: A key in the metadata of a trace that seems whole, but whose outer span may have yet to come.
OPEN_ENDED = "open_ended"
UNFINISHED = "some of its spans are missing, so it may still be running or being exported"
_DROPPED = "the tracer dropped attributes or events of a span; raise OpenTelemetry's span limits"
_ELSEWHERE = "its messages were uploaded elsewhere, and it has only their address"
_CONTENT = ("gen_ai.input.messages", "gen_ai.output.messages")
_WORK = ("model", "tool", "retriever")


def find_missing_part(nodes: list[SpanNode], answered: bool, is_over: bool) -> str | None:
    """Say what is missing, if anything. With `is_over`, the run is known to have stopped."""
    if any(node.span.dropped and _is_about_the_agent(node) for node in nodes):
        return _DROPPED
    work = [node for node in nodes if node.facts.kind in _WORK]
    if any(map(_has_only_a_reference, work)):
        return _ELSEWHERE
    # Where no tool has a span, a call shows only in the reply that asked for it.
    if all(node.facts.kind != "tool" for node in work) and any(
        is_cut_data(node.facts.output) for node in work
    ):
        return CUT
    return UNFINISHED if not is_over and _is_unfinished(nodes, work, answered) else None


def _has_only_a_reference(node: SpanNode) -> bool:
    sides = zip(_CONTENT, (node.facts.input, node.facts.output), strict=True)
    return any(value is None and f"{key}_ref" in node.span.attributes for key, value in sides)


def _is_about_the_agent(node: SpanNode) -> bool:
    """Return whether a span is the agent's, even if its kind was dropped."""
    keys = node.span.attributes
    return bool(node.facts.kind) or any(key.startswith(("llm.", "gen_ai.")) for key in keys)


def _is_unfinished(nodes: list[SpanNode], work: list[SpanNode], answered: bool) -> bool:
    """Detect a partial export. Spans are exported as they end, so the outermost is last."""
    steps = [node for node in nodes if node.facts.kind in (*_WORK, "handoff")]
    if not any(node.facts.kind in _WORK[1:] for node in work) and _only_began(nodes, steps):
        return True
    if not work:
        return False
    outer = [node for node in nodes if node.facts.kind in ("agent", "chain") and node.span.name]
    is_open = any(_is_open(node) for node in (*outer, *work))
    if not is_open and any(_encloses(node, work) for node in outer):
        # With a lone step of a graph exported so far, that step encloses all the work there is.
        return not answered and all(_missing_parents([n]) for n in outer if _encloses(n, work))
    missing = _missing_parents(work)
    ends_in_a_call = work[-1].facts.kind != "model" and not work[-1].nested
    return len(missing) > 1 or ((is_open or bool(missing)) and (ends_in_a_call or not answered))


def _only_began(nodes: list[SpanNode], steps: list[SpanNode]) -> bool:
    """Detect a run whose only reply so far is a router's or a planner's."""
    orphans = [node for node in nodes if not node.parent and id_key(node.span.parent_id)]
    if orphans and steps and steps[-1].facts.kind == "handoff":
        return True
    values = (value for node in orphans for value in node.span.attributes.items())
    return any("metadata" in key and "langgraph_node" in f"{key}{value}" for key, value in values)


def _is_open(node: SpanNode) -> bool:
    span = node.span
    return bool(span.name and span.start_ns and not span.end_ns) and node.facts.output is None


def _encloses(outer: SpanNode, work: list[SpanNode]) -> bool:
    start, end = outer.span.start_ns or 0, outer.span.end_ns or 0
    return start <= (work[0].span.start_ns or 0) and (work[-1].span.start_ns or 0) <= end


def _missing_parents(nodes: list[SpanNode]) -> set[str]:
    """Return the ids of the absent parents of these spans, except a server's caller."""
    tops = dict.fromkeys(nodes)
    waiting = list(nodes)
    while waiting:
        if (parent := waiting.pop().parent) and parent not in tops:
            tops[parent] = None
            waiting.append(parent)
    inner = (node for node in tops if not node.parent and node.facts.kind not in (None, "agent"))
    return {id_key(node.span.parent_id) for node in inner} - {""}
