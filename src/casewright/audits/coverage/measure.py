"""Measuring a suite against production's traces."""

from __future__ import annotations

import math
from collections.abc import Sequence

from casewright import stored_advice
from casewright.audits.coverage.options import CoverageOptions
from casewright.audits.coverage.requests import ALIKE_IN_MEANING, ALIKE_IN_WORDS, request_gaps
from casewright.audits.coverage.result import Coverage, Gap, GapKind, Reach, Stale
from casewright.audits.coverage.tools import ToolUse, path_gaps, tool_gaps
from casewright.audits.coverage.traffic import (
    ConversationGroup,
    Traffic,
    opening_of,
    request_in,
    text_of,
)
from casewright.cases.embeddings import embed
from casewright.core import Case, Suite
from casewright.core.report import Report
from casewright.errors import Advice, CasewrightError, count, some
from casewright.privacy import PIIMasker
from casewright.suites.masking_policy import policy_for
from casewright.suites.validate import catalogue_of
from casewright.traces.sessions import TracedRun, turns_of

#: By default, a path or a kind of request is a gap from one conversation in this many.
_RAREST = 500
_EXAMPLES = 3
_LONGEST_EXAMPLE = 500
_LONGEST_NAME = 80
_KINDS: tuple[GapKind, ...] = ("tool", "path", "request")


class Survey:
    """The coverage of some cases, with the conversations that are in each of its gaps."""

    def __init__(
        self,
        suite: Suite,
        cases: Sequence[Case],
        run: Report | None,
        traffic: Traffic,
        options: CoverageOptions,
    ) -> None:
        self.traffic, self.warnings = traffic, list(traffic.warnings)
        self._masker = policy_for(suite=suite, names=options.names).masker("redact")
        self._examples: dict[int, str] = {}
        self._found: list[tuple[GapKind, ConversationGroup]] = []
        self._reach: dict[GapKind, Reach] = {}
        self._not_measured: dict[GapKind, str] = {}
        total = len(traffic.conversations)
        self._smallest = options.min_gap or math.ceil(total / _RAREST)
        stale, snapshots = self._measure_tools(suite, cases, run)
        self._measure_requests(cases, options)
        if not self._reach:
            hint = Advice("see what they hold with `casewright traces`")
            raise CasewrightError("the traces show neither inputs nor tool calls", hint)
        self._found.sort(key=lambda f: (-len(f[1].members), _KINDS.index(f[0]), f[1].name))
        self.members = [group.members for _, group in self._found]
        self.coverage = Coverage(
            conversations=total,
            embedding_model=options.model,
            min_gap=self._smallest,
            by_kind=self._reach,
            not_measured=self._not_measured,
            gaps=[self._gap(*found) for found in self._found],
            stale=stale,
            snapshots=snapshots,
        )

    def _measure_tools(
        self, suite: Suite, cases: Sequence[Case], run: Report | None
    ) -> tuple[list[Stale], int]:
        """Find the gaps in tools and paths. Return what is stale, and the number of snapshots."""
        conversations = self.traffic.conversations
        if not (with_tools := sum(bool(each.tools) for each in conversations)):
            self._not_measured |= dict.fromkeys(("tool", "path"), "no trace shows a tool call")
            if any(case.snapshot for case in cases):
                self.warnings.append("no trace shows a tool call, so no snapshot was compared")
            return [], 0
        use = ToolUse(suite, catalogue_of(suite))
        trials = {} if run is None else run.by_case()
        changed: dict[tuple[str, str], list[str]] = {}
        for case in cases:
            snapshot = case.snapshot.load() if case.snapshot else None
            use.add_case(case, snapshot, trials.get(case.id, ()))
            for change in sorted(self.traffic.shapes.changes(snapshot)) if snapshot else ():
                changed.setdefault(change, []).append(case.id)
        tools, paths = tool_gaps(conversations, use), path_gaps(conversations, use)
        lacking = {place for gap in tools for place in gap.members}
        self._reach["tool"] = Reach(conversations=with_tools, covered=with_tools - len(lacking))
        if with_path := sum(bool(each.path) for each in conversations):
            covered = with_path - sum(len(gap.members) for gap in paths)
            self._reach["path"] = Reach(conversations=with_path, covered=covered)
        else:
            self._not_measured["path"] = "no finished run has a call that succeeded"
        # A path that only a new tool's with_tools take, and all of them, is that tool's gap again.
        listed = {frozenset(gap.members) for gap in tools}
        paths = [g for g in paths if len(g.members) >= self._smallest]
        self._found += (("tool", gap) for gap in tools)
        self._found += (("path", gap) for gap in paths if frozenset(gap.members) not in listed)
        if unseen := sum(each.tools is None for each in conversations):
            self.warnings.append(f"the tool calls of {count(unseen, 'conversation')} are not shown")
        if (ids := use.unknown_cases) and (tools or paths):
            self.warnings.append(
                f"which tools {count(len(ids), 'case')} ({some(ids, 3)}) would call "
                "is unknown; a passing run would show it"
            )
        stale = [
            Stale(tool=tool, change=self._masker.mask_value(change), cases=ids)
            for (tool, change), ids in sorted(changed.items(), key=lambda c: (-len(c[1]), c[0]))
        ]
        return stale, sum(bool(case.snapshot) for case in cases)

    def _measure_requests(self, cases: Sequence[Case], options: CoverageOptions) -> None:
        conversations = self.traffic.conversations
        if not (with_request := sum(bool(each.request) for each in conversations)):
            self._not_measured["request"] = "no trace shows what the user asked"
            return
        alike = options.similarity or (ALIKE_IN_MEANING if options.model else ALIKE_IN_WORDS)
        requests = [request_in(case) for case in cases]
        found = request_gaps(conversations, requests, options.model, alike, self._smallest)
        self._reach["request"] = Reach(
            conversations=with_request, covered=with_request - found.uncovered
        )
        self._found += (("request", gap) for gap in found.gaps)
        if unseen := len(conversations) - with_request:
            self.warnings.append(f"the input of {count(unseen, 'conversation')} is not shown")
        if found.blurred:
            self.warnings.append(
                f"most requests are alike at a similarity of {alike:g}, so one case covers "
                f"nearly all; {stored_advice.RAISE_SIMILARITY}"
            )

    def _gap(self, kind: GapKind, group: ConversationGroup) -> Gap:
        conversations = self.traffic.conversations
        different: dict[str, int] = {}
        for place in group.members:
            if conversations[place].request:
                different.setdefault(conversations[place].request.casefold(), place)
            if len(different) == _EXAMPLES:
                break
        for place in different.values():
            if place not in self._examples:
                self._examples[place] = _example(self.traffic.session(place), self._masker)
        examples = [self._examples[place] for place in different.values()]
        return Gap(
            kind=kind,
            name=group.name or _truncate(examples[0], _LONGEST_NAME),
            size=len(group.members),
            examples=examples,
            runs=[conversations[place].id for place in different.values()],
        )


def require_model(options: CoverageOptions) -> None:
    """Load the embedding model, so that a failure comes before a large export is read."""
    if options.model:
        embed([""], options.model)


def _example(session: list[TracedRun], masker: PIIMasker) -> str:
    """Return a conversation's opening, masked with the rest, which may give away a name in it."""
    turns = [turn for _, turn in turns_of(session)]
    rest = [
        [[turn.input, turn.output] for turn in turns],
        [[call.args, call.result] for run in session for call in run.trace.seen_calls],
        [[run.trace.params, run.trace.metadata] for run in session],
        [message.content for message in session[0].trace.history if message.role != "system"],
    ]
    opening = masker.mask_value([opening_of(turn.input for turn in turns), rest])[0]
    return _truncate(text_of(opening), _LONGEST_EXAMPLE)


def _truncate(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."
