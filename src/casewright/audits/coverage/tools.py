"""Tools and tool paths that production uses, and no case does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby

from casewright.audits.coverage.traffic import (
    Conversation,
    ConversationGroup,
    ToolPath,
    path_of,
    tools_of,
)
from casewright.cases.recordings import order_of
from casewright.checks import CheckRegistry
from casewright.core import Case, Snapshot, Suite, Trial


class ToolUse:
    """The tools and paths that cases expect, hold in a snapshot, or took in a passing trial."""

    def __init__(self, suite: Suite, registry: CheckRegistry) -> None:
        self._suite, self._registry = suite, registry
        self.tools: set[str] = set()
        #: The cases of which none of that is known.
        self.unknown_cases: list[str] = []
        self._paths: dict[frozenset[str], set[ToolPath]] = {}

    def add_case(self, case: Case, snapshot: Snapshot | None, trials: Iterable[Trial]) -> None:
        orders: list[list[str | list[str]]] = []
        for scopes in ([self._suite.expectations(case)], [turn.expect for turn in case.turns]):
            if order := [step for expect in scopes for step in self._expected(expect)]:
                orders.append(order)
        taken: list[list[str | list[str]]] = []
        if snapshot:
            self.tools.update(call.tool for call in snapshot.own_calls)
            taken.append([call.tool for call in snapshot.own_calls if not call.error])
        for trial in trials:
            if trial.status == "passed" and trial.input_hash == self._suite.input_hash(case):
                turns = trial.trace.turns if trial.trace else []
                if any(turn.tool_calls is not None for turn in turns):
                    self.tools |= tools_of(turns)
                    taken.append(order_of(turns))
        if not (orders or taken):
            self.unknown_cases.append(case.id)
        # A check may name only a part of what its case does, so a recording says more.
        for path in map(path_of, taken or orders):
            self._paths.setdefault(_names(path), set()).add(path)

    def takes(self, path: ToolPath) -> bool:
        known = self._paths.get(_names(path), ())
        return any(_fits(path, other) or _fits(other, path) for other in known)

    def _expected(self, expect: dict[str, object]) -> list[str | list[str]]:
        """Note the tools that these checks require, and return their path."""
        names: list[str] = []
        order: list[str | list[str]] = []
        for bound in self._registry.bind(expect):
            if bound.check.lists_writes:
                self.tools.update(effect.tool for effect in bound.options["value"])
            # With `at_least`, a case can pass without any given one of them.
            elif bound.check.requires_tools and bound.options.get("at_least", 1) == 1:
                steps = list(bound.options["value"])
                names += _names(path_of(steps))
                if bound.check.name == "tool_order":
                    order = max(order, steps, key=len)
        self.tools.update(names)
        return order or ([names] if names else [])


def tool_gaps(traffic: Sequence[Conversation], use: ToolUse) -> list[ConversationGroup]:
    callers: dict[str, list[int]] = {}
    for place, conversation in enumerate(traffic):
        for tool in (conversation.tools or frozenset()) - use.tools:
            callers.setdefault(tool, []).append(place)
    return [
        ConversationGroup(tool, _typical_first(places, traffic)) for tool, places in callers.items()
    ]


def path_gaps(traffic: Sequence[Conversation], use: ToolUse) -> list[ConversationGroup]:
    by_path: dict[ToolPath, list[int]] = {}
    for place, conversation in enumerate(traffic):
        if conversation.path:
            by_path.setdefault(conversation.path, []).append(place)
    return [
        ConversationGroup(_describe_path(path), _typical_first(places, traffic))
        for path, places in by_path.items()
        if not use.takes(path)
    ]


def _typical_first(places: list[int], traffic: Sequence[Conversation]) -> list[int]:
    """Sort conversations by the commonest path, and then by the commonest request."""
    paths = Counter(traffic[place].path for place in places)
    requests = Counter(traffic[place].request for place in places)

    def rank(place: int) -> tuple[int, int, int]:
        path = traffic[place].path
        return -paths[path], len(path), -requests[traffic[place].request]

    return sorted(places, key=rank)


def _names(path: ToolPath) -> frozenset[str]:
    return frozenset(name for step in path for name in step)


def _fits(path: ToolPath, looser: ToolPath) -> bool:
    """Whether `path` is `looser`, or one of the orders in which its groups can be called."""
    if path == looser:
        return True
    names = [name for name, _ in groupby(name for step in path for name in step)]
    # Where in `names` the steps so far may have ended. Two steps may share a repeated call.
    ends = {0}
    for step in looser:
        starts = ends | {end - 1 for end in ends if end}
        ends = set()
        for start in starts:
            missing = set(step)
            for end in range(start, len(names)):
                if names[end] not in step:
                    break
                missing.discard(names[end])
                if not missing:
                    ends.add(end + 1)
    return len(names) in ends


def _describe_path(path: ToolPath) -> str:
    return " > ".join(step[0] if len(step) == 1 else f"[{', '.join(step)}]" for step in path)
