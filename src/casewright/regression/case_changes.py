"""What became of each case between two runs."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from casewright.core import Trial
from casewright.core.comparison import CaseChange, Counts, Finding, Unpaired
from casewright.core.critical import CheckId, checks_by_id
from casewright.core.outcome import binding_trials, breaks_pass_rule, outcome_by_rule, outcome_of
from casewright.errors import count, some
from casewright.regression.pairing import Pair, Pairing
from casewright.regression.sequential_test import TestResults
from casewright.storage.baseline_summary import is_rebuilt

_MOST_EXAMPLES = 50
_WHY_UNPAIRED: dict[Unpaired, str] = {
    "new": "it is not in the baseline",
    "changed": "its input or checks have changed since the baseline",
    "no_evidence": "none of its baseline trials could be judged",
    "removed": "it is in the baseline, and no longer among the cases",
    "disabled": "it ran in the baseline, and is now disabled or rejected",
    "not_selected": "this run's filters leave it out",
    "replayed": "the model's replies were replayed from a passing trial",
    "unrecorded": "it did not pass in the baseline, so it has no model calls to replay",
}


@dataclass(frozen=True)
class Allowances:
    """What the user has accepted of the cases that the baseline has and the run does not."""

    removed: bool = False
    filtered_out: bool = False

    def cover(self, why: Unpaired) -> bool:
        return self.removed or why == "unrecorded" or (self.filtered_out and why == "not_selected")


def case_changes(
    pairing: Pairing, found: TestResults, allowed: Allowances, *, gating: bool
) -> list[CaseChange]:
    """List what became of each case, worst first.

    Unless `gating`, a baseline trial that could not be judged leaves a doubt.
    """
    undecided, changes = set(found.undecided), []
    examples = 0
    for id, pair in pairing.pairs.items():
        finding, checks, cause = _finding(pair, found, undecided, gating)
        if finding is None:
            continue
        change = _case_change(id, pair, finding, cause)
        if finding in ("regressed", "doubtful") and examples < _MOST_EXAMPLES:
            examples += 1
            change = _with_examples(change, pair, checks)
        changes.append(change)
    changes += _unpaired(pairing, undecided, allowed, gating)
    order = get_args(Finding)
    return sorted(changes, key=lambda change: order.index(change.finding))


def _counts(trials: Sequence[Trial]) -> Counts:
    statuses: list[str] = [trial.status for trial in trials]
    passed, failed, errors = map(statuses.count, ("passed", "failed", "error"))
    return Counts(passed=passed, failed=failed, errors=errors)


def _has_errors(trials: Sequence[Trial]) -> bool:
    return any(trial.status == "error" for trial in trials)


def _finding(
    pair: Pair, found: TestResults, undecided: Collection[object], gating: bool
) -> tuple[Finding | None, Collection[object], str]:
    """Return the finding, the checks it is about if not the whole case, and its cause in words."""
    record = pair.record
    if critical := pair.new_critical_failures(pair.new + pair.extra):
        names = some(sorted(set(map(str, critical))))
        return "regressed", critical, f"a critical check has a failure that is new: {names}"
    if breaks_pass_rule(pair.decided):
        rule = pair.new[0].pass_rule
        met_before = rule is not None and sum(record.old) * rule.of >= rule.passes * len(record.old)
        return "regressed" if met_before else "failed", (), "it breaks its pass rule"
    finding: Finding = "regressed" if record in found.regressed else "doubtful"
    if shown := found.regressed.get(record) or found.doubtful.get(record):
        checks = [id for id, own in record.checks.items() if own in shown]
        if record in shown:
            return finding, (), ""
        return finding, checks, "; ".join(_describe_check(pair, id) for id in checks)
    if not pair.quarantined and _is_unjudged(pair, record in undecided, gating):
        return "unjudged", (), _why_undecided(pair) if record in undecided else ""
    planned = record.unbiased(0)
    gain = sum(planned) * len(record.old) - sum(record.old) * len(planned)
    if gain:
        return "better" if gain > 0 else "worse", (), ""
    return "still_failing" if outcome_of(pair.decided) == "failed" else None, (), ""


def _describe_check(pair: Pair, id: Hashable) -> str:
    results = pair.record.checks[id]
    name = f"{id}, apart from what it always got wrong," if id in pair.usual else id
    before, after = ("{:,} of {:,}".format(*counts) for counts in (results.before, results.after))
    return f"{name} passed {before} in the baseline, and {after} now"


def _is_unjudged(pair: Pair, is_undecided: bool, gating: bool) -> bool:
    if not gating and _has_errors([trial for trial in pair.old if not trial.retryable]):
        return True
    if pair.new[0].pass_rule:
        return outcome_by_rule(pair.decided) == "error"
    return is_undecided or _has_errors([t for t in pair.new + pair.extra if not t.retryable])


def _why_undecided(pair: Pair) -> str:
    if any(trial.retryable for trial in pair.new + pair.extra):
        return "too many of its trials failed after a read that its snapshot lacks"
    if any(trial.reuses_model for trial in pair.new):
        return "a trial that reused model calls cannot stand for it, and no live one was run"
    return "a check that passed in the baseline could not be judged"


def _describe_extra(pair: Pair) -> str:
    if not pair.extra:
        return ""
    extra = _counts(pair.extra)
    words = f"; of {count(len(pair.extra), 'extra trial')}, {extra.passed or 'none'} passed"
    return f"{words} and {extra.errors} could not be judged" if extra.errors else words


def _case_change(id: str, pair: Pair, finding: Finding, cause: str) -> CaseChange:
    old, new = _counts(pair.old), _counts(pair.new)
    figures = f"passed {old} in the baseline, and {new} now{_describe_extra(pair)}"
    return CaseChange(
        case=id,
        finding=finding,
        reason=f"{cause}; the case {figures}" if cause else figures,
        old=old,
        new=new,
        extra=_counts(pair.extra) if pair.extra else None,
    )


def _with_examples(change: CaseChange, pair: Pair, checks: Collection[object]) -> CaseChange:
    """Add the baseline's best trial and this run's worst, judged by `checks` above all."""

    def merit(trial: Trial) -> tuple[int, bool]:
        failed = (id for id, check in checks_by_id(trial).items() if check.status == "failed")
        return -sum(id in checks for id in failed), trial.status == "passed"

    old, new = (
        [trial for trial in side if trial.status != "error"] or side
        for side in (pair.old, pair.new + pair.extra)
    )
    if is_rebuilt(old[0]) or is_rebuilt(new[0]):
        return change
    return change.replace(old_trial=max(old, key=merit), new_trial=min(new, key=merit))


def _is_no_worse(pair: Pair, old: Sequence[Trial]) -> bool:
    """Whether a case that the baseline left undecided mostly passes, or fails as it did there."""
    record = pair.record
    if record.exempt or not record.was_never_decided:
        return False
    if not record.mostly_fails:
        return True
    failed_before = set.intersection(*map(_not_passed, old))
    failed = [trial for trial in pair.decided if trial.status == "failed"]
    return record.kept_failing_undecided and all(_not_passed(t) <= failed_before for t in failed)


def _not_passed(trial: Trial) -> set[CheckId]:
    return {id for id, check in checks_by_id(trial).items() if check.status != "passed"}


def _unpaired(
    pairing: Pairing, undecided: Collection[object], allowed: Allowances, gating: bool
) -> Iterator[CaseChange]:
    # A case that only has a new id is still tested, and must pass by itself.
    renamed = {pairing.new[id][0].case_hash for id, why in pairing.unpaired.items() if why == "new"}
    for id, why in pairing.unpaired.items():
        old, pair = pairing.old.get(id, []), pairing.ran.get(id)
        finding: Finding = "unpaired"
        reason = _WHY_UNPAIRED[why]
        if pair:
            reason += f"; it passed {_counts(pair.new)}{_describe_extra(pair)}"
            held = binding_trials(pair.decided)
            is_undecided = pair.record in undecided and pair.new[0].pass_rule is None
            if is_flaky := pair.record.is_only_flaky:
                reason += ", so it is taken as flaky"
            if outcome_of(held) == "failed" and not (is_flaky or _is_no_worse(pair, old)):
                finding = "regressed" if why == "replayed" else "failed"
            elif (
                _has_errors(held) or is_undecided or (held and why == "no_evidence" and not gating)
            ):
                finding = "unjudged"
        elif binding_trials(old) and not allowed.cover(why) and old[0].case_hash not in renamed:
            finding = "missing"
        yield CaseChange(
            case=id,
            finding=finding,
            unpaired=why,
            reason=reason,
            old=_counts(old) if old else None,
            new=_counts(pair.new) if pair else None,
            extra=_counts(pair.extra) if pair and pair.extra else None,
        )
