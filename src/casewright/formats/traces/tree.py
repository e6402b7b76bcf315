"""The spans of one trace as a tree, with duplicates merged and each span's facts read."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate

from casewright.errors import CasewrightError
from casewright.formats.traces.messages import TextMessage
from casewright.formats.traces.pauses import is_control_flow, is_pause
from casewright.formats.traces.payloads import messages_in, reply_in
from casewright.formats.traces.spans import Span, SpanFacts, id_key
from casewright.formats.traces.vocabularies import read_facts

_CALLED = ("tool", "retriever")


@dataclass(eq=False)
class SpanNode:
    span: Span
    facts: SpanFacts
    parent: SpanNode | None = None
    children: list[SpanNode] = field(default_factory=list)
    #: It ran inside a tool or a retriever.
    nested: bool = False
    has_model_below: bool = False
    has_tool_below: bool = False

    @property
    def error(self) -> str | None:
        error = self.span.error or self.facts.error
        return None if not error or self.is_paused or is_control_flow(error) else error

    @cached_property
    def is_paused(self) -> bool:
        return is_pause(self.span, self.facts)

    @cached_property
    def prompt(self) -> list[TextMessage]:
        return messages_in(self.facts.input)

    @cached_property
    def reply(self) -> list[TextMessage]:
        return reply_in(self.facts.output)

    def ancestors(self) -> Iterator[SpanNode]:
        node = self.parent
        while node:
            yield node
            node = node.parent


def build_tree(spans: Iterable[Span]) -> list[SpanNode]:
    """Return every span once, by start time, with a parent before its children."""
    nodes = {key: SpanNode(span, read_facts(span)) for key, span in _merged(spans).items()}
    for node in nodes.values():
        node.parent = nodes.get(id_key(node.span.parent_id))
        if node.parent:
            node.parent.children.append(node)
    ordered = [node for node in nodes.values() if not node.parent]
    for node in ordered:
        ordered += node.children
    if len(ordered) < len(nodes):
        raise CasewrightError("the spans of this trace are each other's parents")
    ordered = _without_scorers(ordered)
    for node in reversed(ordered):
        if parent := node.parent:
            parent.has_model_below |= node.has_model_below or node.facts.kind == "model"
            parent.has_tool_below |= node.has_tool_below or node.facts.kind in _CALLED
    _mark_nested(ordered)
    if all(node.span.start_ns is not None for node in ordered):
        return sorted(ordered, key=lambda node: node.span.start_ns or 0)
    return ordered


def _without_scorers(parents_first: list[SpanNode]) -> list[SpanNode]:
    left_out: set[SpanNode] = set()
    for node in parents_first:
        if node.facts.kind == "scorer" or node.parent in left_out:
            left_out.add(node)
    for node in parents_first if left_out else ():
        node.children = [child for child in node.children if child not in left_out]
    return [node for node in parents_first if node not in left_out]


def _merge_order(span: Span) -> tuple[int, int]:
    """Put a span as it began before the span as it ended, and then its log records by time."""
    return (int(bool(span.end_ns)), 0) if span.name else (2, span.start_ns or 0)


def _merged(spans: Iterable[Span]) -> dict[str, Span]:
    merged: dict[str, Span] = {}
    logs: set[str] = set()
    spans = list(spans)
    places = [id_key(span.span_id) for span in spans if span.name]
    for index, span in enumerate(sorted(spans, key=_merge_order)):
        key = id_key(span.span_id) or f"#{index}"
        if not span.name and span.events and span.start_ns:
            # An exporter that got no answer sends its records again.
            if (log := repr((key, span.start_ns, span.events))) in logs:
                continue
            logs.add(log)
        if (old := merged.get(key)) is None:
            merged[key] = replace(span, attributes=dict(span.attributes), events=list(span.events))
            continue
        for name in ("parent_id", "start_ns", "end_ns", "error", "service", "dropped"):
            setattr(old, name, getattr(old, name) or getattr(span, name))
        old.attributes |= span.attributes
        if not (span.name and old.events):
            old.events += span.events
    return {key: merged[key] for key in places if key in merged} | merged


def _mark_nested(parents_first: list[SpanNode]) -> None:
    # A sub-agent may hang off the workflow, but it still runs within the tool that called it.
    tools = sorted(
        (node.span.start_ns, node.span.end_ns)
        for node in parents_first
        if node.facts.kind == "tool" and node.span.start_ns and node.span.end_ns
    )
    starts = [start for start, _ in tools]
    latest_ends = list(accumulate((end for _, end in tools), max))
    for node in parents_first:
        if node.parent:
            node.nested = node.parent.nested or node.parent.facts.kind in _CALLED
        if node.facts.kind == "agent" and node.span.start_ns and node.span.end_ns:
            begun = bisect_left(starts, node.span.start_ns)
            node.nested |= begun > 0 and latest_ends[begun - 1] >= node.span.end_ns
