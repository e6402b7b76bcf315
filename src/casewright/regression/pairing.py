"""Which cases of two runs can be compared, and why the others cannot."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

from casewright.core import Trial
from casewright.core.comparison import Unpaired
from casewright.core.critical import CheckId, checks_by_id, has_wrong_write
from casewright.core.report import SUPERSEDED, Report, RunInfo
from casewright.errors import Advice, CasewrightError, Problem
from casewright.regression.faults import UsualFailure, new_critical_failures, usual_failures
from casewright.stats.permutation import tail_chances
from casewright.stats.records import REUSED, UNDECIDED, PairedResults, Result

_RESULTS = {"passed": True, "failed": False}
#: The p-value at which changed cases, taken together, fail too often to be excused as flaky.
_CHANGED_LEVEL = 0.01
_CHECKS_ON_CALLS = {"tool_args", "tool_count", "tool_order", "only_tools", "no_repeated_calls"}


def result_of(trial: Trial) -> bool | None:
    return _RESULTS.get(trial.status)


@dataclass(frozen=True)
class Pair:
    """One case that ran. `old` is empty unless the baseline judged it, with the same hash."""

    old: list[Trial]
    new: list[Trial]
    extra: list[Trial]
    record: PairedResults
    #: In `record`, each of these checks passes if it fails no further than it always did.
    usual: dict[CheckId, UsualFailure]

    @classmethod
    def of(cls, old: list[Trial], new: list[Trial], cluster: str, *, is_new: bool = False) -> Pair:
        judged = [trial for trial in old if result_of(trial) is not None]
        usual, reused = usual_failures(judged), _reused(judged, new)
        record = PairedResults(
            [trial.status == "passed" for trial in judged],
            [REUSED if n in reused else _result(trial) for n, trial in enumerate(new)],
            cluster,
            old_undecided=sum(trial.retryable for trial in old),
            checks=_check_records(judged, new, cluster, usual),
            is_new=is_new,
        )
        for check in record.checks.values():
            check.new = [REUSED if n in reused else result for n, result in enumerate(check.new)]
        pair = cls(old, new, [], record, usual)
        record.exempt = new[0].pass_rule is not None or bool(pair.new_critical_failures(new))
        return pair

    def add_extra(self, trial: Trial) -> None:
        self.extra.append(trial)
        self.record.extra.append(_result(trial))
        self.record.exempt |= bool(self.new_critical_failures([trial]))
        if _may_have_written_wrongly(trial):
            self.record.pass_weight = 0
        for id, check in self.record.checks.items():
            check.extra.append(_check_results(trial, self.usual).get(id, _unjudged(trial)))

    def new_critical_failures(self, trials: Sequence[Trial]) -> set[CheckId]:
        """Return the critical checks that fail in these trials as they never did before."""
        return new_critical_failures(self.old, trials)

    @property
    def quarantined(self) -> bool:
        return self.new[0].quarantine is not None

    @property
    def decided(self) -> list[Trial]:
        """Its planned trials, with extra ones in the place of those that were undecided."""
        undecided = [trial for trial in self.new if trial.retryable]
        if self.old and not undecided:
            return self.new
        others = [t.replace(extra=False) for t in self.new + self.extra if not t.retryable]
        # Each extra trial of a case with no baseline was run for this, so each one counts.
        return (others + undecided)[: max(len(self.new), 0 if self.old else len(others))]


class Pairing:
    def __init__(self, old: Report, new: Report) -> None:
        fresh = ((id, [t for t in own if not t.reuses_model]) for id, own in old.by_case().items())
        self.old = {id: own for id, own in fresh if own and own[0].status != "skipped"}
        self.new = new.by_case()
        #: Every case that ran, whether or not it can be compared.
        self.ran: dict[str, Pair] = {}
        self.unpaired: dict[str, Unpaired] = {}
        parents = {id: own[0].parent for id, own in (self.old | self.new).items()}
        for id, trials in self.new.items():
            before = self.old.get(id)
            if trials[0].status == "skipped":
                if before:
                    self.unpaired[id] = "disabled"
            elif before is None or before[0].case_hash != trials[0].case_hash:
                self.unpaired[id] = "new" if before is None else "changed"
                self.ran[id] = Pair.of([], trials, id, is_new=True)
            elif _is_settled_by_replay(before, trials):
                self.unpaired[id] = "replayed"
                self.ran[id] = Pair.of([], trials, id)
            elif new.run.model_calls == "replay" and not (trials[0].model_calls or _passes(before)):
                self.unpaired[id] = "unrecorded"
            elif all(trial.status == "error" for trial in before):
                self.unpaired[id] = "no_evidence"
                self.ran[id] = Pair.of([], trials, id)
                self.ran[id].record.old_undecided = sum(trial.retryable for trial in before)
            else:
                self.ran[id] = Pair.of(before, trials, _root_of(id, parents))
        if new.run.max_extra_trials:
            self._allow_for_flakiness()
        for trial in new.trials:
            if trial.extra and trial.case in self.ran:
                self.ran[trial.case].add_extra(trial)
        self.pairs = {id: pair for id, pair in self.ran.items() if pair.old}
        for id, before in self.old.items():
            if id not in self.new:
                is_gone = _would_be_selected(before[0], old, new)
                self.unpaired[id] = "removed" if is_gone else "not_selected"

    def _allow_for_flakiness(self) -> None:
        """Let changed cases show by further trials that a failure was chance.

        Not after a wrong write, nor if together they fail far more often than they used to.
        """
        changed = [id for id, why in self.unpaired.items() if why == "changed"]
        before = {id: [r for r in map(result_of, self.old[id]) if r is not None] for id in changed}
        strata = [(before[id], self.ran[id].record.unbiased(0)) for id in changed]
        if tail_chances([(old, new) for old, new in strata if old and new])[0] <= _CHANGED_LEVEL:
            return
        for id in changed:
            if not any(map(_may_have_written_wrongly, self.ran[id].new)):
                # One that was already flaky need not pass more often than it fails.
                self.ran[id].record.pass_weight = len(set(before[id])) or 1

    @property
    def counted(self) -> dict[str, Pair]:
        """The pairs that the tests and the figures are about."""
        return {id: pair for id, pair in self.pairs.items() if not pair.quarantined}


def _passes(trials: Sequence[Trial]) -> int:
    return sum(trial.status == "passed" for trial in trials)


def _is_settled_by_replay(old: list[Trial], new: list[Trial]) -> bool:
    """Whether the model's replies were those of a passing trial, so that chance had no part."""
    if any(trial.replays_model and trial.status == "failed" for trial in new):
        return _passes(old) > 0
    return all(trial.replays_model for trial in new)


def _reused(old: list[Trial], new: list[Trial]) -> set[int]:
    """Return the positions of the trials that say less than a live one, and so do not count.

    Those that share a recording are one observation. It comes from a passing trial, so it would
    flatter a case that sometimes failed.
    """
    shared = [n for n, trial in enumerate(new) if trial.reuses_model]
    if all(trial.replays_model for trial in new):
        return set()  # Nothing has changed that a live trial would show.
    return set(shared if _passes(old) < len(old) else shared[1:])


def _may_have_written_wrongly(trial: Trial) -> bool:
    """Whether it made a wrong write, or failed a check on its calls that were not all reads."""
    if any(map(has_wrong_write, trial.checks)):
        return True
    calls = trial.trace.seen_calls if trial.trace else []
    failed = {check.name for check in trial.checks if check.status == "failed"}
    return bool(failed & _CHECKS_ON_CALLS) and any(call.kind != "read" for call in calls)


def _unjudged(trial: Trial) -> Result:
    return UNDECIDED if trial.retryable else None


def _result(trial: Trial) -> Result:
    return _RESULTS.get(trial.status, _unjudged(trial))


def _check_results(trial: Trial, usual: Mapping[CheckId, UsualFailure]) -> dict[Hashable, Result]:
    """Return each check's result, if the trial was judged. One that a crash cut off has failed."""
    if result_of(trial) is None:
        return {}
    otherwise = False if trial.trace and trial.trace.error else None
    return {
        id: usual[id].covers(check)
        if id in usual and check.status == "failed"
        else _RESULTS.get(check.status, otherwise)
        for id, check in checks_by_id(trial).items()
    }


def _check_records(
    old: list[Trial], new: list[Trial], cluster: str, usual: Mapping[CheckId, UsualFailure]
) -> dict[Hashable, PairedResults]:
    """Build a record for each check, if some check did better than its case in the baseline."""
    passes = sum(trial.status == "passed" for trial in old)
    if passes == len(old):
        return {}
    before = defaultdict[Hashable, list[bool]](list)
    for trial in old:
        for id, result in _check_results(trial, usual).items():
            if isinstance(result, bool):
                before[id].append(result)
    if not any(sum(results) > passes for results in before.values()):
        return {}
    now = [(_check_results(trial, usual), _unjudged(trial)) for trial in new]
    return {
        id: PairedResults(results, [found.get(id, otherwise) for found, otherwise in now], cluster)
        for id, results in before.items()
    }


def _root_of(id: str, parents: Mapping[str, str | None]) -> str:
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
    """Say why a report cannot stand for a whole run, if it cannot."""
    if report.run.superseded:
        return Problem(f"{name_of(report.run)} {SUPERSEDED}", "run the suite again")
    if not report.complete:
        hint = Advice("finish it with `casewright run --resume`")
        return Problem(f"{name_of(report.run)} is unfinished", hint)
    if shard := report.run.shard:
        hint = Advice("join the shards with `casewright merge`")
        return Problem(f"{name_of(report.run)} is only shard {shard}", hint)
    if source := report.run.rerun_of:
        message = f"{name_of(report.run)} repeats only the cases that went wrong in {source!r}"
        return Problem(message, "run the whole suite")
    return None


def require_comparable(old: Report, suite: str, run: RunInfo, ids: Collection[str]) -> None:
    """Refuse runs that cannot be compared. `ids` are those of the new run's cases."""
    name = name_of(old.run)
    if old.suite.name != suite:
        message = f"{name} is of suite {old.suite.name!r}, not {suite!r}"
        raise CasewrightError(message, "only runs of one suite can be compared")
    if problem := partial_run_problem(old):
        raise CasewrightError(problem)
    problems = []
    if old.run.judge and run.judge and old.run.judge != run.judge:
        message = f"{name} was judged by {old.run.judge}, and the new run by {run.judge}"
        hint: str = Advice(
            "score its answers again with `casewright evaluate SUITE RUN --judge MODEL`"
        )
        problems.append(Problem(f"{message}, so their scores cannot be compared", hint))
    shared = [trial for trial in old.planned_trials if trial.case in ids]
    if not any(trial.status != "skipped" for trial in shared):
        hint = Advice("make a new baseline with `casewright baseline SUITE --save FILE`")
        problems.append(Problem(f"{name} has no case in common with the new run", hint))
    elif all(result_of(trial) is None for trial in shared):
        message = f"{name} has no judged trial of any case that it shares with the new run"
        problems.append(Problem(message, "make a new baseline"))
    if problems:
        raise CasewrightError(problems)


def require_a_pass(baseline: Report) -> None:
    """Refuse a baseline in which nothing passed, since any agent would do as well."""
    baseline.run.require_live_model()
    if not any(trial.status == "passed" and not trial.quarantine for trial in baseline.trials):
        message = f"nothing passed in {name_of(baseline.run)}, so it cannot be a baseline"
        hint = Advice("mend the agent, then `casewright baseline SUITE --save FILE`")
        raise CasewrightError(message, hint)


def hashes_in(trials: Sequence[Trial]) -> dict[str, str]:
    return {trial.case: trial.case_hash for trial in trials if trial.status != "skipped"}
