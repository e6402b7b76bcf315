"""`run --tools record`: keeping what the real tools returned as the cases' snapshots."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from casewright.cases.recordings import LiveCall, snapshot_of
from casewright.cases.rerecord import usable_snapshot, why_not_replace, with_recording
from casewright.cases.tool_survey import (
    ToolSurvey,
    additions,
    described,
    extended,
    pinned_arguments,
    without_ignoring,
)
from casewright.cases.weakening import find_disarmed_checks
from casewright.core import Call, Case, Selection, SnapshotRef, Suite, TraceTurn
from casewright.core.agents.model_calls import without_recording
from casewright.core.report import Report
from casewright.core.suite import ToolRules
from casewright.errors import MissingEvidence, count, some
from casewright.runner.pools.attempt import Attempt
from casewright.runs.models import model_options_in
from casewright.runtime.trace_builder import TraceBuilder
from casewright.storage.drafts import require_ours
from casewright.storage.snapshots import SnapshotFolder
from casewright.suites.load import open_suite_file
from casewright.suites.masking_policy import policy_for
from casewright.suites.transaction import edit_suite

if TYPE_CHECKING:
    from casewright.privacy import PIIMasker
    from casewright.runner.pools.base import AgentInfo
    from casewright.runs.options import RunOptions

_SNAPSHOT_STAYS = ", so the snapshot stays; `suite update-case --unset snapshot` lets it go"
NOTHING_CAPTURED = "no tool was captured; mark them with @casewright.tool"


def with_guessed_kinds(suite: Suite, agent: AgentInfo) -> Suite:
    """Return the suite with a kind for each of the agent's tools, to check recorded trials by."""
    return suite.replace(tools=_survey_of(suite, agent).rules())


def _survey_of(suite: Suite, agent: AgentInfo) -> ToolSurvey:
    """Start a survey with all of the agent's tools, since any trial may call any of them."""
    survey = ToolSurvey(suite.tools)
    survey.learn(Call(name=name, kind=agent.kinds.get(name)) for name in agent.tools)
    return survey


def turn_to_record(builder: TraceBuilder, turn: dict[str, Any], rules: ToolRules) -> TraceTurn:
    """Return the calls of one of a builder's turns that belong in a snapshot.

    A tool that stays live is left out, unless it is a write, which later reads depend on.
    """
    calls: list[Call] = [
        LiveCall(**data, raised=builder.cause_of(data))
        for data in turn["tool_calls"] or ()
        if data["name"] not in rules.live or data["name"] in rules.writes
        if not data.get("inside")
    ]
    return TraceTurn(tool_calls=calls, approvals=turn.get("approvals"))


class _Candidate(NamedTuple):
    case: Case
    snapshot: SnapshotRef
    started_at: str
    passed: bool


class Recording:
    """Collects one recording for each case: the first that passed, else the first that finished.

    A snapshot that a case has already gives way only to a recording that is as good.
    """

    def __init__(
        self, suite: Suite, options: RunOptions, agent: AgentInfo, run_suite: Callable[..., Report]
    ) -> None:
        """`run_suite` replays each new snapshot before it is kept."""
        if suite.foreign and suite.file:
            require_ours(open_suite_file(suite.file), can_save=False)
        self._suite, self._options, self._run_suite = suite, options, run_suite
        self._survey = _survey_of(suite, agent)
        self._candidates: dict[str, _Candidate] = {}
        self._refusals: dict[str, str] = {}

    def add(self, case: Case, attempt: Attempt, passed: bool) -> None:
        turns = attempt.builder.turns()
        self._survey.learn(Call.model_validate(c) for t in turns for c in t["tool_calls"] or ())
        kept = self._candidates.get(case.id)
        if kept and (kept.passed or not passed):
            return
        try:
            if attempt.failure or attempt.obstacle:
                raise MissingEvidence("the trial did not finish cleanly")
            if not attempt.builder.visible:
                raise MissingEvidence(NOTHING_CAPTURED)
            rules = self._suite.tools  # With the kinds that are about to be saved in it.
            writes = [tool for tool in rules.live if self._survey.kind_of(tool) == "write"]
            rules = rules.replace(reads=[], writes=writes)
            snapshot = snapshot_of([turn_to_record(attempt.builder, t, rules) for t in turns])
            if attempt.job.data and not snapshot.load().calls:
                return  # Its data and its stubs answered every call.
            if reason := why_not_replace(case, snapshot.load(), passed):
                raise MissingEvidence(reason + _SNAPSHOT_STAYS)
        except MissingEvidence as lack:
            self._refusals[case.id] = str(lack)
            return
        self._candidates[case.id] = _Candidate(case, snapshot, attempt.started_at, passed)

    def save(self, path: Path, finished: bool = True) -> Iterator[str]:
        """Write the snapshots into the suite file, and yield what the user should know.

        Unless the run `finished`, the agent is not called again.
        """
        found = without_ignoring(self._survey.rules(), pinned_arguments(self._suite))
        guessed = additions(self._suite.tools, found)
        self._suite = self._suite.replace(tools=extended(self._suite.tools, guessed))
        self._keep_better_snapshots(finished)
        masked: list[str] = []
        recorded: list[SnapshotRef | None] = []

        def with_snapshots(suite: Suite) -> Suite:
            masker, cases = self._masker(suite), []
            for case in suite.cases:
                candidate = self._candidates.get(case.id)
                if candidate and candidate.case.stimulus() != case.stimulus():
                    self._refuse([case.id], "the case was edited during the run")
                elif candidate:
                    new = with_recording(case, candidate.snapshot, candidate.started_at, masker)
                    unmasked = case.replace(snapshot=candidate.snapshot)
                    if problem := next(find_disarmed_checks(suite, unmasked, suite, new), None):
                        self._refuse([case.id], f"{problem.message}; {problem.hint}")
                    else:
                        case = new
                        if case.snapshot != candidate.snapshot:
                            masked.append(case.id)
                        recorded.append(case.snapshot)
                cases.append(case)
            return suite.replace(cases=cases, tools=extended(suite.tools, guessed))

        if self._candidates:
            edit_suite(path, with_snapshots, may_weaken=False)
        # The same calls again leave the suite as it was, though their file may be lost or damaged.
        for snapshot in filter(None, recorded):
            SnapshotFolder(path.parent).mend(snapshot)
        by_reason: dict[str, list[str]] = {}
        for id, reason in self._refusals.items():
            if id not in self._candidates:
                by_reason.setdefault(reason, []).append(id)
        for reason, ids in by_reason.items():
            yield f"nothing was recorded for {some(ids)}: {reason}"
        empty = (id for id, found in self._candidates.items() if not found.snapshot.load().calls)
        if ids := sorted(empty):
            yield f"no call was captured for {some(ids)}, so replay will refuse any call"
        if self._candidates and (lines := described(guessed)):
            yield f"review these under `tools`, as some are guesses: {'; '.join(lines)}"
        if masked:
            yield (
                f"personal data was masked in {count(len(masked), 'case')} ({some(masked)}); "
                "run the suite again to see that they still replay"
            )

    def _keep_better_snapshots(self, may_replay: bool) -> None:
        """Drop the candidates that only a replay can show to be worse than the old snapshot."""
        masker, masked, from_production = self._masker(self._suite), [], []
        named = (self._options.get("select") or Selection()).cases
        for case, snapshot, started_at, _ in self._candidates.values():
            if not usable_snapshot(case):
                continue
            new = with_recording(case, snapshot, started_at, masker)
            if new.snapshot == case.snapshot:
                continue
            if new.snapshot != snapshot:
                masked.append(new)
            if case.source and case.source.kind in ("trace", "feedback") and case.id not in named:
                from_production.append(case)
        if not may_replay:
            ids = [case.id for case in (*masked, *from_production)]
            return self._refuse(ids, "the run ended before the recording could be tried")
        passed = self._replay(masked, "passed")
        broken = [case.id for case in masked if case.id not in passed]
        self._refuse(broken, "once masked, the new recording does not pass" + _SNAPSHOT_STAYS)
        reason = "the agent fails on the snapshot from production; to replace that, give --case ID"
        return self._refuse(self._replay(from_production, "failed"), reason)

    def _replay(self, cases: list[Case], status: str) -> set[str]:
        """Replay the cases, and return the ids of those with a trial that ends in `status`."""
        if not cases:
            return set()
        report = self._run_suite(
            self._suite.replace(
                cases=cases, model_calls=without_recording(self._suite.model_calls)
            ),
            tools="replay",
            run_history=False,
            cluster=self._options.get("cluster"),
            **model_options_in(self._options),
        )
        return {trial.case for trial in report.trials if trial.status == status}

    def _masker(self, suite: Suite) -> PIIMasker:
        return policy_for(suite=suite, mask=self._options.get("mask", True)).masker()

    def _refuse(self, ids: Iterable[str], reason: str) -> None:
        for id in sorted(ids):
            self._refusals[id] = reason
            self._candidates.pop(id, None)
