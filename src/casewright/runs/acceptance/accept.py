"""Taking a run's behaviour as the expected one: choosing the cases, replaying, and writing."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Unpack

from casewright.cases.edits import Chosen, chosen_ids
from casewright.cases.tool_survey import extended
from casewright.core import Case, Selection, Suite, ToolRules, Trial
from casewright.core.agent_label import agent_label
from casewright.core.base import as_list
from casewright.core.outcome import outcome_of
from casewright.core.report import Report
from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.text import PathLike
from casewright.runs.acceptance.new_prose import NewProse
from casewright.runs.acceptance.one_case import AcceptContext, CaseAcceptor
from casewright.runs.acceptance.revise import describe_changes
from casewright.runs.agents import AgentOption
from casewright.runs.models import ModelOptions, models_for
from casewright.runs.options import require_known_options
from casewright.runs.run import run_suite
from casewright.scoring.case_scorer import is_runnable
from casewright.storage.drafts import require_ours
from casewright.storage.find_report import HistoryLike, Run, as_history, as_report
from casewright.storage.history import RunStore
from casewright.storage.outcomes import outcomes_in, real_runs
from casewright.suites.masking_policy import policy_for
from casewright.suites.transaction import Edit, edit_suite, open_drafts

#: Enough to show which wording varies.
_REPLAYS = 3
_RECENT_RUNS = 50
_INCIDENT = "this case guards an incident: see that the fault has not come back"


@dataclass(frozen=True)
class AcceptedCase:
    before: Case
    after: Case
    #: A line for each check that changes.
    changes: list[str]
    #: What a reviewer should know, such as where each new stub's answer came from.
    notes: list[str]
    #: The tools that the agent called, whose new rules the suite must have.
    tools: frozenset[str] = field(repr=False)


@dataclass(frozen=True)
class Acceptance:
    """What accepting a run does to a suite. `edit` has the diff."""

    run: str
    accepted: list[AcceptedCase]
    #: For each case that does not pass and cannot be accepted, the reason.
    refused: dict[str, Problem]
    edit: Edit
    written: bool = False

    def to_data(self) -> dict[str, Any]:
        accepted = [
            {"id": c.after.id, "changes": c.changes, "notes": c.notes} for c in self.accepted
        ]
        refused = [
            {"id": id, "reason": p.message, "hint": p.hint} for id, p in self.refused.items()
        ]
        results = {"run": self.run, "written": self.written, "accepted": accepted}
        return self.edit.to_data() | results | {"refused": refused}


def accept_run(
    path: PathLike,
    run: Run | None = None,
    *,
    ids: Chosen | None = None,
    write: str | Iterable[str] = (),
    known: str | Iterable[str] = (),
    agent: AgentOption = None,
    repetitions: int | None = None,
    mask: bool = True,
    dry_run: bool = False,
    confirm: Callable[[Acceptance], Collection[str]] | None = None,
    replaying: Callable[[int], object] | None = None,
    run_history: HistoryLike = None,
    **models: Unpack[ModelOptions],
) -> Acceptance:
    """Make the failing cases of `run`, by default the suite's last, expect what the agent did.

    Only the checks that every trial contradicts are replaced, and the cases go back to review. A
    case that replays is replayed `repetitions` times, with a stub for each new write, so no write
    runs. `write` declares new tools to be writes, and `known` lists values that the agent's prompt
    gives it. `confirm` sees the result before anything is written, and returns the ids to accept.
    `replaying` is told how many trials each replay has.
    """
    require_known_options(models, ModelOptions)
    path, writes = Path(path), _listed(write)
    with open_drafts(path, lock=False) as (draft,):
        require_ours(draft.file, can_save=False)
    suite, report = draft.suite, _report_of(draft.suite, run, run_history)
    pending, refused = _failing_cases(suite, report, ids, as_history(run_history))
    policy = policy_for(report, suite=suite, mask=mask)
    context = AcceptContext(
        _with_writes(suite, writes),
        str(report.run.name),
        models_for(suite, [case for case, _ in pending], simulating=False, **models).catalogue,
        policy.masker(),
        writes,
        _listed(known),
        _why_no_replay(suite, report),
    )

    def replay(cases: list[Case]) -> dict[str, list[Trial]]:
        times = max(_REPLAYS, suite.repetitions) if repetitions is None else repetitions
        played = context.suite.replace(cases=cases, model_calls="live")
        chosen = agent or _agent_of(suite, report)
        if replaying:
            replaying(times * len(cases))
        options: dict[str, Any] = {"agent": chosen, "model": report.run.model, **models}
        return run_suite(played, repetitions=times, run_history=False, **options).by_case()

    accepted = _accept_each(context, pending, replay, refused)
    problems = {
        case.id: (problem := refused[case.id])._replace(message=policy.mask_text(problem.message))
        for case in suite.cases
        if case.id in refused
    }

    def edit(cases: list[AcceptedCase], dry_run: bool) -> Edit:
        return edit_suite(path, lambda now: _applied(now, suite, context, cases), dry_run=dry_run)

    result = Acceptance(context.run, accepted, problems, edit(accepted, dry_run=True))
    if dry_run or not accepted:
        return result
    if confirm:
        wanted = confirm(result)
        if len(kept := [each for each in accepted if each.after.id in wanted]) < len(accepted):
            result = replace(result, accepted=kept, edit=edit(kept, dry_run=True))
    if not result.accepted:
        return result
    done = replace(edit(result.accepted, dry_run=False), diff=result.edit.diff)
    return replace(result, edit=done, written=True)


def _listed(values: str | Iterable[str]) -> list[str]:
    return as_list(values) if isinstance(values, str) else list(values)


def _report_of(suite: Suite, run: Run | None, run_history: HistoryLike) -> Report:
    if run is None:
        if not (latest := real_runs(as_history(run_history), suite.name, 1)):
            message = f"the history has no run of suite {suite.name!r}"
            raise CasewrightError(message, "run the suite first, or name a report file")
        run = str(latest[0].id)
    report = as_report(run, run_history, suite.name)
    if report.suite.name != suite.name:
        name, other = report.run.name, report.suite.name
        raise CasewrightError(f"run {name!r} is of suite {other!r}, and not of {suite.name!r}")
    return report


def _failing_cases(
    suite: Suite, report: Report, ids: Chosen | None, history: RunStore
) -> tuple[list[tuple[Case, list[Trial]]], dict[str, Problem]]:
    """Return the chosen cases that did not pass, with their trials, and those already refused."""
    chosen = None if ids is None else set(chosen_ids(suite, ids))
    is_by_id = bool(ids.cases) if isinstance(ids, Selection) else not (ids is None or callable(ids))
    wants_incidents = isinstance(ids, Selection) and "incident" in ids.tags
    by_case, pending, refused = report.by_case(extra=True), [], {}
    for case in filter(is_runnable, suite.cases):
        if chosen is not None and case.id not in chosen:
            continue
        trials = [trial for trial in by_case.get(case.id, ()) if trial.status != "skipped"]
        if not trials:
            if is_by_id:
                refused[case.id] = Problem(f"run {report.run.name!r} has no trial of it")
        elif outcome_of(trials) == "passed":
            continue
        elif any(trial.case_hash != suite.case_hash(case) for trial in trials):
            refused[case.id] = Problem("the case has changed since that run", "run it again")
        elif not is_by_id and (why := _known_fault(suite, case, history)):
            refused[case.id] = Problem(why, Advice("to accept it, give {}", case=case.id))
        elif "incident" in case.tags and not (is_by_id or wants_incidents):
            hint = Advice("if it has not, give {} or {}", case=case.id, tag="incident")
            refused[case.id] = Problem("it guards an incident, whose fault may be back", hint)
        else:
            pending.append((case, trials))
    return pending, refused


def _known_fault(suite: Suite, case: Case, history: RunStore) -> str:
    """Say why a failure of this case is likely to be the very fault that it is there to show."""
    if case.quarantine and case.quarantine.in_force:
        return "it is in quarantine"
    if not guards_an_incident(case):
        return ""
    outcomes = outcomes_in(history, real_runs(history, suite.name, _RECENT_RUNS), case.id)
    was_fixed = any(outcome.status == "passed" for outcome in outcomes)
    return "" if was_fixed else "it guards an incident, and has not passed in any recent run here"


def guards_an_incident(case: Case) -> bool:
    return "incident" in case.tags or bool(case.source and case.source.kind == "feedback")


def _with_writes(suite: Suite, writes: Sequence[str]) -> Suite:
    for tool in writes:
        if tool in suite.tools.reads:
            raise CasewrightError(f"the suite lists {tool} under `tools.reads`")
    return suite.replace(tools=extended(suite.tools, ToolRules(writes=list(writes))))


def _why_no_replay(suite: Suite, report: Report) -> str:
    """Say how a replay could run a real write, if it could."""
    rules = suite.tools
    if rules.mode not in (None, "replay"):
        return f"`tools.mode` is {rules.mode}"
    harmless = set(rules.reads)
    for trial in report.trials if rules.live else ():
        calls = trial.trace.seen_calls if trial.trace else []
        harmless.update(call.name for call in calls if call.kind == "read")
        harmless.difference_update(call.name for call in calls if call.kind == "write")
    for case in suite.cases if rules.live else ():
        recorded = case.snapshot.load().calls if case.snapshot else []
        # A sub-agent's own tools still replay.
        harmless.update(a.tool for a, b in pairwise(recorded) if b.nested and not a.nested)
    live = [tool for tool in rules.live if tool not in harmless]
    return f"`tools.live` would run {live[0]}, which is not known to be a read" if live else ""


def _agent_of(suite: Suite, report: Report) -> str | None:
    """Return the agent that the run had, or `None` if that is the suite's."""
    label = report.run.agent
    if label is None or (suite.agent and label == agent_label(suite)):
        return None
    if "://" in label or "<" in label:
        hint = Advice("name it again with {}", agent=...)
        raise CasewrightError(f"the run's agent was {label}, and not the suite's", hint)
    return label


def _accept_each(
    context: AcceptContext,
    pending: list[tuple[Case, list[Trial]]],
    replay: Callable[[list[Case]], dict[str, list[Trial]]],
    refused: dict[str, Problem],
) -> list[AcceptedCase]:
    """Take the cases through their steps together, so that each round of replays is one run."""
    prose = NewProse(context.suite)
    acceptors = {case.id: CaseAcceptor(context, case, trials) for case, trials in pending}
    steps = {id: acceptor.steps() for id, acceptor in acceptors.items()}
    played, is_first = {case.id: trials for case, trials in pending}, True
    done: dict[str, Case] = {}
    while played:
        context.suite = prose.learn(played)
        waiting = []
        for id, trials in played.items():
            try:
                waiting.append(next(steps[id]) if is_first else steps[id].send(trials))
            except StopIteration as end:
                done[id] = end.value
            except CasewrightError as error:
                refused[id] = error.problems[0]
        played, is_first = replay(waiting) if waiting else {}, False
    return [
        AcceptedCase(
            case,
            done[case.id],
            list(describe_changes(context.suite, case, done[case.id])),
            acceptors[case.id].notes + ([_INCIDENT] if guards_an_incident(case) else []),
            frozenset(prose.called[case.id]),
        )
        for case, _ in pending
        if case.id in done
    ]


def _applied(now: Suite, seen: Suite, context: AcceptContext, cases: list[AcceptedCase]) -> Suite:
    """Put the accepted cases into the suite as it is `now`, unless it has changed under them."""
    present = {case.id: case for case in now.cases}
    is_same = (now.tools, now.expect, now.stubs) == (seen.tools, seen.expect, seen.stubs)
    for each in cases:
        if not is_same or present.get(each.before.id) != each.before:
            message = f"case {each.before.id!r} or its suite was edited meanwhile"
            raise CasewrightError(Problem(message, "nothing was written", code="stale"))
        present[each.before.id] = each.after
    called, rules = {tool for each in cases for tool in each.tools}, context.suite.tools
    needed = ToolRules(
        writes=[tool for tool in rules.writes if tool in called],
        ignore={tool: paths for tool, paths in rules.ignore.items() if tool in called},
    )
    return now.replace(tools=extended(now.tools, needed), cases=list(present.values()))
