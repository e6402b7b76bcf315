"""The reads that one case has made for real under `--tools extend`, and what they change."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from casewright.cases.added_reads import with_reads
from casewright.core import Case, RecordedCall, Snapshot
from casewright.errors import count, some
from casewright.privacy.mapping_store import MaskedValue, without_ambiguous
from casewright.runtime.events import ReadExtended
from casewright.runtime.intercept.arguments import canonical_json, show_call
from casewright.runtime.intercept.real_read import show_result


@dataclass
class CaseReads:
    """What the passing trials of one case have read for real."""

    case: Case
    snapshot: Snapshot
    #: The positions of the recordings that its trials were not given.
    withheld: set[int]
    added: dict[str, list[RecordedCall]] = field(default_factory=dict)
    refreshed: dict[int, RecordedCall] = field(default_factory=dict)
    values: list[MaskedValue] = field(default_factory=list)
    #: The tools that gave a result in any trial, passing or not.
    called: set[str] = field(default_factory=set)
    #: A real tool raised, gave an error or tried to write.
    has_fault: bool = False

    def take(self, reads: list[ReadExtended]) -> None:
        values = [MaskedValue(*value) for read in reads for value in read.values]
        together = [*dict.fromkeys([*self.values, *values])]
        if without_ambiguous(together) != together:  # Two trials gave two people one name.
            return
        self.values, own = together, dict[str, list[RecordedCall]]()
        for read in reads:
            call = RecordedCall.from_data(read.call)
            if read.replaces is not None:
                self.refreshed.setdefault(read.replaces, call)
                continue
            polls = own.setdefault(canonical_json([call.tool, call.args]), [])
            if polls[-1:] != [call]:
                polls.append(call)
        self.added = own | self.added

    @property
    def calls(self) -> list[RecordedCall]:
        return [call for _, polls in sorted(self.added.items()) for call in polls]

    @property
    def dropped(self) -> set[int]:
        """The old recordings that could not be made again, of the tools that were refreshed."""
        tools = {call.tool for call in (*self.calls, *self.refreshed.values())}
        left = self.withheld.difference(self.refreshed)
        return {position for position in left if self.snapshot.calls[position].tool in tools}

    @property
    def lost_all(self) -> bool:
        """Whether it has made reads, but only in trials that did not pass."""
        return bool(self.called) and not (self.added or self.refreshed or self.has_fault)

    def never_called(self, tool: str) -> bool:
        """Return whether a tool that was to be refreshed did not run in any trial."""
        was_withheld = any(self.snapshot.calls[n].tool == tool for n in self.withheld)
        return was_withheld and tool not in self.called

    def new_snapshot(self) -> Snapshot:
        return with_reads(self.snapshot, self.calls, self.refreshed, self.dropped)


def describe_changes(saved: Sequence[CaseReads], dry_run: bool) -> Iterator[str]:
    """Yield a line for each kind of change. A dry run also shows each call with its result."""
    added = [(reads.case.id, call) for reads in saved for call in reads.calls]
    refreshed = [(reads.case.id, call) for reads in saved for call in reads.refreshed.values()]
    dropped = [(reads.case.id, reads.snapshot.calls[n]) for reads in saved for n in reads.dropped]
    for verb, done, calls in (("add", "added", added), ("refresh", "refreshed", refreshed)):
        if calls:
            yield f"{f'would {verb}' if dry_run else done} {_summary(calls)}"
        for id, call in calls if dry_run else ():
            yield f"{id}: {show_call(call.tool, call.args)} gives {show_result(call.result)}"
    if dropped:
        verb = "would drop" if dry_run else "dropped"
        yield f"{verb} {_summary(dropped)}, which could not be made again"
    if not saved:
        yield "no snapshot was changed"


def _summary(calls: list[tuple[str, RecordedCall]]) -> str:
    ids, tools = sorted({id for id, _ in calls}), sorted({call.tool for _, call in calls})
    return (
        f"{count(len(calls), 'read')} of {some(tools)} in {count(len(ids), 'case')} ({some(ids)})"
    )
