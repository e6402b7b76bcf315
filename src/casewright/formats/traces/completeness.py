"""Whether the spans of a trace are all of its spans, each with all of its attributes."""

from __future__ import annotations

from casewright.formats.traces.damage import CUT, is_cut_data
from casewright.formats.traces.spans import id_key
from casewright.formats.traces.tree import SpanNode

UNFINISHED = "some of its spans are missing, so it may still be running or being exported"
_DROPPED = "the tracer dropped attributes or events of a span; raise OpenTelemetry's span limits"
_WORK = ("model", "tool", "retriever")


def lack_in(nodes: list[SpanNode], answered: bool, is_over: bool) -> str | None:
    """What shows that a part is missing. With `is_over`, the run is known to have stopped."""
    if any(node.span.dropped and _is_about_the_agent(node) for node in nodes):
        return _DROPPED
    work = [node for node in nodes if node.meaning.kind in _WORK]
    # Where no tool has a span, a call shows only in the reply that asked for it.
    if all(node.meaning.kind != "tool" for node in work) and any(
        is_cut_data(node.meaning.output) for node in work
    ):
        return CUT
    return UNFINISHED if not is_over and _is_unfinished(nodes, work, answered) else None


def _is_about_the_agent(node: SpanNode) -> bool:
    """The attribute that said what kind of span this is may be among those dropped."""
    keys = node.span.attributes
    return bool(node.meaning.kind) or any(key.startswith(("llm.", "gen_ai.")) for key in keys)


def _is_unfinished(nodes: list[SpanNode], work: list[SpanNode], answered: bool) -> bool:
    """A span is exported when it ends, so the one around all the others comes last."""
    steps = [node for node in nodes if node.meaning.kind in (*_WORK, "handoff")]
    if not any(node.meaning.kind in _WORK[1:] for node in work) and _only_began(nodes, steps):
        return True
    if not work:
        return False
    outer = [node for node in nodes if node.meaning.kind in ("agent", "chain") and node.span.name]
    is_open = any(_is_open(node) for node in (*outer, *work))
    if not is_open and any(_encloses(node, work) for node in outer):
        # With a lone step of a graph exported so far, that step encloses all the work there is.
        return not answered and all(_missing_parents([n]) for n in outer if _encloses(n, work))
    missing = _missing_parents(work)
    ends_in_a_call = work[-1].meaning.kind != "model" and not work[-1].nested
    return len(missing) > 1 or ((is_open or bool(missing)) and (ends_in_a_call or not answered))


def _only_began(nodes: list[SpanNode], steps: list[SpanNode]) -> bool:
    """A router's or a planner's reply is no answer, though it is the last so far."""
    orphans = [node for node in nodes if not node.parent and id_key(node.span.parent_id)]
    if orphans and steps and steps[-1].meaning.kind == "handoff":
        return True
    values = (value for node in orphans for value in node.span.attributes.items())
    return any("metadata" in key and "langgraph_node" in f"{key}{value}" for key, value in values)


def _is_open(node: SpanNode) -> bool:
    span = node.span
    return bool(span.name and span.start_ns and not span.end_ns) and node.meaning.output is None


def _encloses(outer: SpanNode, work: list[SpanNode]) -> bool:
    start, end = outer.span.start_ns or 0, outer.span.end_ns or 0
    return start <= (work[0].span.start_ns or 0) and (work[-1].span.start_ns or 0) <= end


def _missing_parents(nodes: list[SpanNode]) -> set[str]:
    """The ids of absent spans that these hang from. A server's span has its caller's above it."""
    tops = dict.fromkeys(nodes)
    waiting = list(nodes)
    while waiting:
        if (parent := waiting.pop().parent) and parent not in tops:
            tops[parent] = None
            waiting.append(parent)
    inner = (node for node in tops if not node.parent and node.meaning.kind not in (None, "agent"))
    return {id_key(node.span.parent_id) for node in inner} - {""}
