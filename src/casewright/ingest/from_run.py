"""A stored trial as a scripted case, so that what happened once can be tested again and again."""

from __future__ import annotations

from typing import Any

from casewright.cases.expectations import reply_check
from casewright.cases.recordings import CapturedCase, snapshot_of
from casewright.cases.script import script_of
from casewright.core import Case, Suite, Trace, Trial
from casewright.core.check_definition import describe_check
from casewright.errors import Advice, CasewrightError, MissingEvidence, count
from casewright.files.text import PathLike
from casewright.ingest.add_cases import Destination
from casewright.ingest.approval_answers import answers_in
from casewright.ingest.case_writer import NO_SNAPSHOT, CaseWriter, Saved
from casewright.runs.record import NOTHING_CAPTURED
from casewright.storage.find_report import HistoryLike, Run, as_report
from casewright.suites.data_rules import with_data_from
from casewright.suites.load import as_suite

_INHERITED_FIELDS = {
    "tags",
    "domain",
    "split",
    "allow_pii",
    "lookalikes",
    "data",
    "stubs",
    "faults",
    "approvals",
}


def suite_from_run(
    run: Run,
    case: str,
    destination: Destination,
    *,
    repetition: int | None = None,
    suite: Suite | PathLike | None = None,
    id: str | None = None,
    answers: bool | None = None,
    snapshot: bool = True,
    run_history: HistoryLike = None,
) -> Saved:
    """Freeze one trial of a report, a report file or a run in the history.

    That is the trial at `repetition` (from 0), else the first that failed, else the first that
    passed. The new case keeps the checks of the original, which is looked for in `suite`, else in
    the destination. It also expects the trial's answers if it passed, or if `answers` says so.
    """
    named = suite or destination.into
    source = as_suite(named) if named else None
    report = as_report(run, run_history, source.name if source else None)
    trial = _choose_trial(report.trials_of(case), repetition)
    trace, agent = _whole_trace(trial), report.run.agent
    like = source
    if like is None and agent and "://" not in agent and "<" not in agent:
        like = Suite(name=report.suite.name, agent=agent, model=report.run.model)
    writer, warnings = CaseWriter(destination, like), list[str]()
    original = source.case(case) if source and suite else _case_in(source, case)
    if original is None:
        warnings.append("the original case's checks were not kept; name its suite with --suite")
    elif source and source.input_hash(original) != trial.input_hash:
        warnings.append("the original case has changed since that run; see that its checks fit")
    if original and (unreached := len(original.script) - len(trace.turns)) > 0:
        warnings.append(f"the trial stopped early, so the case lacks {count(unreached, 'turn')}")
    flaw = _flaw_in(trial, trace)
    pins = bool(answers or (original and _has_equals(original)))
    if answers is None and not (answers := not flaw):
        warnings.append(f"{flaw}, so its answers are not expected; see --answers")

    expects = [
        reply_check(turn.output, writer.judged) if answers and turn.answered else {}
        for turn in trace.turns
    ]
    for expect, turn in zip(expects, original.turns if original else (), strict=False):
        expect |= turn.expect
    data: dict[str, Any] = script_of(trace.turns, expects) | {
        "id": f"{case}-{(trace.id or str(trial.repetition))[:6]}" if id is None else id,
        "params": trace.params,
        "history": trace.history,
        "now": trace.now,
        "source": {
            "kind": "recorded",
            "run_id": report.run.name,
            "trace_id": trace.id,
            "parent_case_id": original.lineage if original else trial.parent or case,
        },
        "review": {"status": "needs_review", "notes": _notes(trial, trace)},
    }
    if not original and (given := answers_in(trace, writer.suite.tools.policy)):
        data["approvals"] = [a for a in given if not (flaw and a.answer == "not_needed")]
    if source and original:
        is_shared = source.stubs == writer.suite.stubs
        inherited = original if is_shared else source.with_shared_stubs(original)
        inherited = with_data_from(source, inherited, writer.suite)
        data |= inherited.model_dump(include=_INHERITED_FIELDS, exclude_defaults=True)
        data["expect"] = data.get("expect", {}) | _checks_of(original, source, writer.suite)
        data["without"] = [name for name in original.without if name in writer.suite.expect]
    if flaw:
        _keep_original_usage(data, original)
    if snapshot:
        try:
            if agent and "://" in agent and all(c.start_ms is None for c in trace.seen_calls):
                raise MissingEvidence(NOTHING_CAPTURED)
            data["snapshot"], data["now"] = snapshot_of(trace.turns), trace.now or trace.started_at
        except MissingEvidence as lack:
            # What ran on a snapshot must not come to run on real tools unasked.
            if original and original.snapshot:
                data["snapshot"] = original.snapshot
                warnings.append(f"the case has the original's snapshot, as {lack}")
            elif not original and (trial.obstacle or any(c.replayed for c in trace.seen_calls)):
                hint = Advice(
                    "name the suite that has its snapshot with {}, or give {}",
                    suite=...,
                    snapshot=False,
                )
                raise CasewrightError(f"this trial makes no snapshot: {lack}", hint) from None
            else:
                warnings.append(f"{NO_SNAPSHOT}: {lack}")
    capture = CapturedCase.of(Case.from_data(data), trace.seen_calls)
    capture = capture._replace(example=None if flaw else trace, pins_replies=pins)
    return writer.add([capture], warnings)


def _has_equals(case: Case) -> bool:
    return "equals" in case.expect or any("equals" in turn.expect for turn in case.turns)


def _choose_trial(trials: list[Trial], repetition: int | None) -> Trial:
    if repetition is None:
        order = ("failed", "passed", "error", "skipped")
        return min(trials, key=lambda trial: (trial.trace is None, order.index(trial.status)))
    for trial in trials:
        if trial.repetition == repetition:
            return trial
    hint = f"the case has {len(trials):,} in this run"
    raise CasewrightError("there is no such repetition", hint)


def _whole_trace(trial: Trial) -> Trace:
    trace = trial.trace
    if trial.masked:
        hint = Advice("give the run's name in the history, or save the report with {}", mask=False)
        raise CasewrightError("masking changed this trial in the report", hint)
    if not (trace and trace.turns):
        raise CasewrightError("this trial has no conversation to freeze", trial.reason or "")
    if trace.summarised and len(trace.turns) > 1:
        raise CasewrightError("only the last reply of this trial was kept")
    return trace


def _flaw_in(trial: Trial, trace: Trace) -> str | None:
    """Say why the trial is no example to learn from, if it is not."""
    if trial.status != "passed":
        return "the trial did not pass"
    gave_up = trace.simulation and trace.simulation.ended == "gave_up"
    return "the trial's simulated user gave up" if gave_up else None


def _keep_original_usage(data: dict[str, Any], original: Case | None) -> None:
    """Keep the original's `recorded`, or a trial that broke a relative budget would meet it."""
    data["recorded"] = original and original.recorded
    before = [turn.recorded for turn in original.turns] if original else []
    for index, turn in enumerate(data.get("turns", ())):
        turn["recorded"] = before[index] if index < len(before) else None
    if "turns" not in data and before and before[0]:
        data["recorded"] = before[0]


def _case_in(suite: Suite | None, id: str) -> Case | None:
    return next((case for case in suite.cases if case.id == id), None) if suite else None


def _checks_of(original: Case, source: Suite, target: Suite) -> dict[str, Any]:
    """Return the original's checks that the new case would not get from its own suite."""
    checks = dict(source.expectations(original))
    if original.simulate and "goal_met" in checks:
        checks["goal_met"] = _with_goal(checks["goal_met"], original.simulate.goal)
    return {
        name: given for name, given in checks.items() if (name, given) not in target.expect.items()
    }


def _with_goal(entry: Any, goal: str) -> Any:
    """Return a `goal_met` entry with `goal` wherever it names none."""
    check = describe_check("goal_met")
    uses = check.expand(entry)
    return check.shorten([u | {"value": goal} if u.get("value", True) is True else u for u in uses])


def _notes(trial: Trial, trace: Trace) -> str:
    outcome = "could not be judged" if trial.status == "error" else trial.status
    ending = f", in which {trace.simulation.ending}" if trace.simulation else ""
    return f"Frozen from a trial that {outcome}{ending}."
