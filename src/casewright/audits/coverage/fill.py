"""Adding a case from production for each gap."""

from __future__ import annotations

from collections import Counter

from casewright import stored_advice
from casewright.audits.coverage.measure import Survey
from casewright.audits.coverage.result import Gap
from casewright.cases.recordings import CapturedCase
from casewright.core import Case, Suite
from casewright.errors import count, some
from casewright.ingest.add_cases import Destination, add_cases
from casewright.ingest.conversion_log import ConversionLog
from casewright.ingest.from_traces import Converter
from casewright.ingest.trace_case import TraceOptions
from casewright.suites.transaction import edit_suite
from casewright.traces.sampling import TraceFilter

TAG = "coverage-gap"
_MOST_TRIED = 50


class FilledGaps:
    """Adds a case for each gap of a survey. `gaps` gives each its case, or why it has none."""

    def __init__(self, suite: Suite, survey: Survey, destination: Destination) -> None:
        self._suite, self._traffic = suite, survey.traffic
        self._taken = {case.id for case in suite.cases}
        self._made: dict[int, CapturedCase] = {}
        self._notices: dict[str, list[str]] = {}
        self.gaps = list(survey.coverage.gaps)
        # Only its centre covers a kind of request, while any member covers a path or a tool.
        for kind in ("request", "path", "tool"):
            for number, gap in enumerate(self.gaps):
                if gap.kind == kind:
                    self.gaps[number] = self._fill(gap, survey.members[number])
        self.diff = ""
        if self._made:
            added = add_cases(self._made.values(), destination, finish=_tagged)
            self.diff = added.diff
            if added.masked_checks:
                self._notices["masking put a placeholder in `expect`"] = added.masked_checks
        elif destination.save and destination.into:
            # A copy that was asked for is written even though nothing was added.
            edit_suite(
                destination.into,
                lambda same: same,
                save=destination.save,
                dry_run=destination.dry_run,
                force=destination.force,
            )

    @property
    def warnings(self) -> list[str]:
        unfilled = Counter(gap.unfilled for gap in self.gaps if gap.unfilled)
        return [
            *(f"{count(len(i), 'new case')} ({some(i, 3)}): {n}" for n, i in self._notices.items()),
            *(f"no case for {count(n, 'gap')}: {why}" for why, n in unfilled.items()),
        ]

    def _fill(self, gap: Gap, members: list[int]) -> Gap:
        if gap.kind != "request" and (made := [p for p in members if p in self._made]):
            return gap.replace(case=self._made[made[0]].case.id)
        conversations, why = self._traffic.conversations, ""
        for place in sorted(members, key=lambda p: conversations[p].went_wrong)[:_MOST_TRIED]:
            if not (reason := self._convert(place)):
                return gap.replace(case=self._made[place].case.id)
            why = why or reason
        return gap.replace(unfilled=why)

    def _convert(self, place: int) -> str | None:
        """Make the case for a conversation, or say why there can be none."""
        session = self._traffic.session(place)
        if any(run.trace.error for run in session):
            return f"its runs failed; {stored_advice.DRAFT_FAILED_RUNS}"
        # With no tool to expect, only the reply can make the case go red.
        by_reply = not self._traffic.conversations[place].path
        judged = self._suite.judge is not None
        options = TraceOptions(
            include_output=by_reply, judged=judged, suite_tools=self._suite.tools
        )
        log = ConversionLog()
        if not (made := list(Converter(log, options, TraceFilter()).convert(session))):
            return log.skipped[0].reason
        case = made[0].case
        if case.id in self._taken:
            return "the suite has a case with its run's id already, which does not cover it"
        self._taken.add(case.id)
        self._made[place] = made[0]
        notices = [*log.notices]
        if "equals" in case.expect:
            notices.append("with no tool call and no judge, the reply is expected word for word")
        for notice in notices:
            self._notices.setdefault(notice, []).append(case.id)
        return None


def _tagged(case: Case) -> Case:
    return case.replace(tags=list(dict.fromkeys([*case.tags, TAG])))
