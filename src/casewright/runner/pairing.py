"""Which cases of two runs can be compared, and why the others cannot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from casewright.errors import CasewrightError, Problem
from casewright.model import Trial
from casewright.model.comparison import Unpaired
from casewright.model.outcome import outcome_of
from casewright.model.report import Report, RunInfo
from casewright.stats.inquiry import Record

_RESULTS = {"passed": True, "failed": False}


def result_of(trial: Trial) -> bool | None:
    return _RESULTS.get(trial.status)


@dataclass(frozen=True)
class Pair:
    """One case with the same hash in both runs."""

    old: list[Trial]
    new: list[Trial]
    extra: list[Trial]
    record: Record

    @property
    def quarantined(self) -> bool:
        return self.new[0].quarantine is not None


class Pairing:
    def __init__(self, old: Report, new: Report) -> None:
        self.old = {id: own for id, own in old.by_case().items() if own[0].status != "skipped"}
        self.new = new.by_case()
        self.pairs: dict[str, Pair] = {}
        self.unpaired: dict[str, Unpaired] = {}
        everything = new.by_case(extra=True)
        parents = {id: own[0].parent for id, own in (self.old | self.new).items()}
        for id, trials in self.new.items():
            before = self.old.get(id)
            if trials[0].status == "skipped":
                if before:
                    self.unpaired[id] = "disabled"
            elif before is None:
                self.unpaired[id] = "new"
            elif before[0].case_hash != trials[0].case_hash:
                self.unpaired[id] = "changed"
            elif all(trial.status == "error" for trial in before):
                self.unpaired[id] = "no_evidence"
            else:
                extra = [trial for trial in everything[id] if trial.extra]
                record = _record(before, trials, extra, _original(id, parents))
                self.pairs[id] = Pair(before, trials, extra, record)
        for id, before in self.old.items():
            if id not in self.new:
                is_gone = _would_be_selected(before[0], old, new)
                self.unpaired[id] = "removed" if is_gone else "not_selected"

    @property
    def counted(self) -> dict[str, Pair]:
        """The pairs that the tests and the figures are about."""
        return {id: pair for id, pair in self.pairs.items() if not pair.quarantined}


def _record(old: list[Trial], new: list[Trial], extra: list[Trial], cluster: str) -> Record:
    before = [result for result in map(result_of, old) if result is not None]
    rule = new[0].pass_rule
    return Record(
        before,
        list(map(result_of, new)),
        cluster,
        list(map(result_of, extra)),
        met_rule_before=rule is not None and sum(before) * rule.of >= rule.passes * len(before),
        meets_rule=rule is not None and outcome_of(new) == "passed",
    )


def _original(id: str, parents: Mapping[str, str | None]) -> str:
    seen = {id}
    while (parent := parents.get(id)) and parent not in seen:
        seen.add(id := parent)
    return min(seen) if parent else id


def _would_be_selected(trial: Trial, old: Report, new: Report) -> bool:
    """Whether the new run's filters would have let in this case, as the old run knew it."""
    filters, tags = new.run.filters, set(trial.tags)
    return (
        new.suite.filters in ({}, old.suite.filters)
        and filters.get("splits") in (None, old.run.filters.get("splits"))
        and trial.case in filters.get("cases", [trial.case])
        and trial.domain in filters.get("domains", [trial.domain])
        and ("tags" not in filters or not tags.isdisjoint(filters["tags"]))
        and tags.isdisjoint(filters.get("exclude_tags", ()))
    )


def name_of(run: RunInfo) -> str:
    return f"run {run.name!r}" if run.name else "the run"


def partial_run_problem(report: Report) -> Problem | None:
    """Why a report cannot stand for a whole run, if it cannot."""
    if not report.complete:
        hint = "finish it with `casewright run --resume`"
        return Problem(f"{name_of(report.run)} is unfinished", hint)
    if shard := report.run.shard:
        hint = "join the shards with `casewright merge`"
        return Problem(f"{name_of(report.run)} is only shard {shard}", hint)
    if source := report.run.rerun_of:
        message = f"{name_of(report.run)} repeats only the cases that went wrong in {source!r}"
        return Problem(message, "run the whole suite")
    return None


def require_comparable(old: Report, suite: str, run: RunInfo, hashes: Mapping[str, str]) -> None:
    """`hashes` are those of the cases that `run` plays, so this can be asked before it does."""
    name = name_of(old.run)
    if old.suite.name != suite:
        message = f"{name} is of suite {old.suite.name!r}, not {suite!r}"
        raise CasewrightError(message, "only runs of one suite can be compared")
    if problem := partial_run_problem(old):
        raise CasewrightError(problem)
    problems = []
    if old.run.judge and run.judge and old.run.judge != run.judge:
        message = f"{name} was judged by {old.run.judge}, and the new run by {run.judge}"
        hint = "score its answers again with `casewright evaluate SUITE RUN --judge MODEL`"
        problems.append(Problem(f"{message}, so their scores cannot be compared", hint))
    shared = [trial for trial in old.planned_trials if hashes.get(trial.case) == trial.case_hash]
    if not any(trial.status != "skipped" for trial in shared):
        hint = (
            "a case is compared only if its id, input and checks are the same; make a new baseline"
        )
        problems.append(Problem(f"{name} has no case in common with the new run", hint))
    elif all(result_of(trial) is None for trial in shared):
        message = f"{name} has no judged trial of any case that it shares with the new run"
        problems.append(Problem(message, "make a new baseline"))
    if problems:
        raise CasewrightError(problems)


def hashes_in(trials: Sequence[Trial]) -> dict[str, str]:
    return {trial.case: trial.case_hash for trial in trials if trial.status != "skipped"}
