"""Cases from traces that may have had more to come, made again once the rest has arrived."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from casewright.core import Case, Suite, Trace, digest
from casewright.core.base import as_list
from casewright.formats.traces.completeness import OPEN_ENDED
from casewright.traces.sessions import TracedRun

MADE_AGAIN = "the rest of its trace has arrived, so it was made again"
OUTGROWN = "its trace has gone on since; correct the case, or remove it and convert again"


def extent_of(trace: Trace) -> int:
    """Count what a trace holds, which can only grow as more of it is exported."""
    replies = sum(turn.answered for turn in trace.turns)
    results = sum(call.has_result for call in trace.seen_calls)
    parts = len(trace.turns) + len(trace.seen_calls) + len(trace.seen_steps)
    return parts + replies + results + (OPEN_ENDED not in trace.metadata)


def may_go_on(trace: Trace) -> bool:
    """Return whether a trace is not whole, lacks its outer span, or ends in a call."""
    ends_in_a_call = any(turn.tool_calls and not turn.answered for turn in trace.turns[-1:])
    is_open = OPEN_ENDED in trace.metadata or (ends_in_a_call and not trace.error)
    return is_open or bool(trace.incomplete)


def sealed(case: Case) -> Case:
    """Add to an open-ended case's mark the hash by which an edit will show."""
    if OPEN_ENDED not in case.metadata:
        return case
    mark = f"{case.metadata[OPEN_ENDED]}-{_content_hash(case)}"
    return case.replace(metadata=case.metadata | {OPEN_ENDED: mark})


def _content_hash(case: Case) -> str:
    return digest(case.replace(metadata=case.metadata | {OPEN_ENDED: None}).to_data())[:8]


def _run_ids(case: Case) -> list[str]:
    ids = case.metadata.get("run_ids") or (case.source and case.source.run_id) or []
    return [str(id) for id in as_list(ids)]


class OpenCases:
    """The open-ended cases of a suite, and which of their traces have grown."""

    def __init__(self, suite: Suite) -> None:
        marked = (case for case in suite.cases if OPEN_ENDED in case.metadata)
        self._by_run = {ids[-1]: case for case in marked if (ids := _run_ids(case))}
        #: The cases whose traces have grown, each with the id of that run.
        self.outgrown: dict[str, str] = {}
        self.removed: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._by_run)

    def watch(self, runs: Iterable[TracedRun]) -> Iterator[TracedRun]:
        for run in runs:
            if case := self._by_run.get(run.id):
                extent = str(case.metadata[OPEN_ENDED]).partition("-")[0]
                if extent.isdecimal() and int(extent) < extent_of(run.trace):
                    self.outgrown[case.id] = run.id
            yield run

    def without_superseded(self, suite: Suite, new: Sequence[Case]) -> Suite:
        """Remove each outgrown case that a new one stands for, unless somebody has worked on it."""
        converted = {id for case in new for id in _run_ids(case)}
        has_variants = {case.lineage for case in suite.cases if case.lineage != case.id}

        def is_superseded(case: Case) -> bool:
            if self.outgrown.get(case.id) not in converted or case.id in has_variants:
                return False
            return str(case.metadata.get(OPEN_ENDED)).endswith(f"-{_content_hash(case)}")

        self.removed = {case.id for case in suite.cases if is_superseded(case)}
        return suite.replace(cases=[case for case in suite.cases if case.id not in self.removed])
