"""From an incident to a guard: adding its case to a suite, and trying it on today's agent."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from tempfile import TemporaryFile
from typing import Any, Literal

from casewright.cases.edits import change_each
from casewright.cases.recordings import CapturedCase
from casewright.checks.effects import took_effect
from casewright.core import Call, Case, Selection, Suite, Trial
from casewright.core.base import as_list
from casewright.errors import Advice, CasewrightError, Problem, some
from casewright.ingest.add_cases import Added, Destination, add_cases, masker_at, target_suite
from casewright.ingest.conversion_log import ConversionLog
from casewright.ingest.convert_files import DiskRunBuffer, Paths, paths_for, runs_in
from casewright.ingest.from_traces import Converter
from casewright.ingest.incident_case import IncidentCase, RightOutcome, incident_case
from casewright.ingest.recorded_replies import replies_in
from casewright.ingest.trace_case import TraceOptions
from casewright.ingest.traced_model_calls import recording_of
from casewright.reports.wording import reasons_of
from casewright.runs.run import run_suite
from casewright.runs.run_log import Progress
from casewright.runs.stale_tools import MISSING_FIELD
from casewright.suites.load import load_suite
from casewright.suites.validate import catalogue_of
from casewright.traces.sampling import TraceFilter
from casewright.traces.sessions import TracedRun


@dataclass(frozen=True)
class Guard:
    """The case that an incident became, and how today's agent does on it."""

    id: str
    added: Added
    #: The tools of the recorded writes that the case forbids.
    wrong_writes: list[str]
    #: Cases that expected what the same run did, and were disabled.
    superseded: list[str]
    notices: list[str]
    trials: list[Trial] = field(default_factory=list)
    #: Why there are no trials.
    not_replayed: str | None = None

    @property
    def verdict(self) -> Literal["red", "green", "unknown"]:
        """`red` if a trial failed, which shows that the case catches the fault."""
        statuses = {trial.status for trial in self.trials}
        if "failed" in statuses:
            return "red"
        return "green" if statuses == {"passed"} else "unknown"

    def to_data(self) -> dict[str, Any]:
        return self.added.to_data() | {
            "id": self.id,
            "verdict": self.verdict,
            "trials": [{"status": t.status, "reasons": reasons_of(t)} for t in self.trials],
            "not_replayed": self.not_replayed,
            "wrong_writes": self.wrong_writes,
            "superseded": self.superseded,
            "notices": self.notices,
        }


def suite_from_incident(
    paths: Paths,
    destination: Destination,
    outcome: RightOutcome,
    options: TraceOptions | None = None,
    select: TraceFilter | None = None,
    *,
    repetitions: int = 5,
    progress: Progress | None = None,
) -> Guard:
    """Add a case that expects `outcome` of the one conversation that `select` chooses.

    The case replaces an earlier one for this incident. It is then replayed `repetitions` times on
    the suite's agent, to see whether it is red.
    """
    options = options or TraceOptions()
    _require_usable(outcome, options, repetitions)
    target = target_suite(destination)
    options = replace(options, suite_tools=target.tools, keep_failed=True)
    paths = paths_for(destination, paths)
    made, runs = _read_incident(paths, outcome, target, options, select or TraceFilter())
    named, _ = masker_at(destination, target).mask_ids(made.case)
    superseded: list[str] = []

    def make_room(suite: Suite) -> Suite:
        suite = suite.replace(cases=[case for case in suite.cases if case.id != named.id])
        superseded[:] = _cases_from(runs[-1], named, suite)
        return change_each(suite, superseded, lambda case: case.replace(disabled=True))

    calls = [call for run in runs for call in run.trace.seen_calls]
    recording, why_not = recording_of(runs, made.case)
    capture = CapturedCase.of(made.case, calls, made.tools)._replace(model_calls=recording)
    capture = capture._replace(replies=replies_in([run.trace for run in runs], made.case))
    added = add_cases([capture], destination, make_room=make_room)
    guard = Guard(named.id, added, made.wrong_writes, superseded, [*made.notices, *why_not])
    if destination.dry_run or not repetitions:
        return guard
    return _replayed(guard, repetitions, progress)


def _require_usable(outcome: RightOutcome, options: TraceOptions, repetitions: int) -> None:
    if outcome.is_empty:
        hint = Advice("give {}, {} or {}", no_effects=True, effect=..., states=...)
        raise CasewrightError("say what should have happened", hint)
    if repetitions < 0:
        raise CasewrightError("`repetitions` cannot be negative")
    expects_recording = options.expect == "path" or options.include_output or options.sets_budgets
    if expects_recording or options.sample or options.per_turn or not options.snapshot:
        message = Advice(
            "a right outcome cannot go with {}, {}, {}, {}, {} or {}",
            expect="path",
            include_output=True,
            budgets=True,
            sample=...,
            per_turn=True,
            snapshot=False,
        )
        raise CasewrightError(message)


def _read_incident(
    paths: Paths, outcome: RightOutcome, target: Suite, options: TraceOptions, select: TraceFilter
) -> tuple[IncidentCase, Sequence[TracedRun]]:
    """Return the chosen conversation's case, and its runs up to the last that is chosen."""
    log, unreadable = ConversionLog(), list[Problem]()
    examples = _writes_in(target)

    def noting_results(runs: Iterable[TracedRun]) -> Iterator[TracedRun]:
        for run in runs:
            examples.update((c.name, c) for c in run.trace.seen_calls if _is_example(c))
            yield run

    # The file has no name, since what waits in it is not masked yet.
    with TemporaryFile() as file:
        converter = Converter(log, options, select, DiskRunBuffer(file))
        read = runs_in(paths, unreadable.append, options.records_model_calls)
        sessions = converter.sessions(noting_results(read))
        found = [(runs, lent) for session, lent in sessions if (runs := _up_to(select, session))]
    if not found:
        raise CasewrightError([*unreadable, *log.reasons(), Problem("no conversation was chosen")])
    if len(found) > 1:
        ids = some([runs[-1].id for runs, _ in found])
        hint = Advice("choose with {}; `casewright traces` lists them", trace="ID")
        raise CasewrightError(f"an outcome is for one conversation, not for {ids}", hint)
    [(runs, lent)] = found
    suite, registry = target.replace(tools=converter.tools), catalogue_of(target)
    return incident_case(runs, outcome, suite, registry, options, lent, examples), runs


def _up_to(select: TraceFilter, session: Sequence[TracedRun]) -> Sequence[TracedRun]:
    ends = (n for n, run in enumerate(session, 1) if not select.objection(run.trace))
    return session[: max(ends, default=0)]


def _is_example(call: Call) -> bool:
    return call.args is not None and call.has_result and took_effect(call)


def _writes_in(suite: Suite) -> dict[str, Call]:
    """Return a successful call of each write that the suite's snapshots have."""
    found: dict[str, Call] = {}
    for case in suite.cases:
        if found.keys() >= set(suite.tools.writes):
            break
        for each in case.snapshot.load().calls if case.snapshot else ():
            call = Call(name=each.tool, args=each.args, result=each.result)
            if each.tool in suite.tools.writes and not each.error and _is_example(call):
                found.setdefault(each.tool, call)
    return found


def _cases_from(run: TracedRun, guard: Case, suite: Suite) -> list[str]:
    """Return the enabled cases that were converted from this run, and their variants."""
    ids = {run.id, guard.id.removeprefix("incident-")}
    converted = {
        case.id
        for case in suite.cases
        if case.source and case.source.kind == "trace" and not case.id.startswith("incident-")
        if ids.intersection([case.source.run_id, *as_list(case.metadata.get("run_ids"))])
        or case.id.removeprefix("trace-") in ids
    }
    return [case.id for case in suite.cases if case.lineage in converted and not case.disabled]


def _replayed(guard: Guard, repetitions: int, progress: Progress | None) -> Guard:
    try:
        suite = load_suite(guard.added.path)
        if suite.agent is None:
            return replace(guard, not_replayed="the suite names no agent")
        report = run_suite(
            suite,
            select=Selection(cases=[guard.id]),
            tools="replay",
            model_calls="live",
            repetitions=repetitions,
            run_history=False,
            progress=progress,
        )
    except CasewrightError as error:  # The case is written, and must be reported all the same.
        return replace(guard, not_replayed=str(error.problems[0]))
    # Other warnings are left out: that the faulty agent never uses the stub is the point.
    notices = [
        f"the trace may be older than the tools, and red for that reason alone: {warning}"
        for warning in report.run.warnings
        if warning.startswith(MISSING_FIELD)
    ]
    return replace(guard, trials=list(report.trials), notices=[*guard.notices, *notices])
