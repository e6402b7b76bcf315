"""What became of each case between two runs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import get_args

from casewright.errors import count
from casewright.model import Trial
from casewright.model.comparison import CaseChange, Counts, Finding, Unpaired
from casewright.model.outcome import binding, outcome_of
from casewright.runner.pairing import Pair, Pairing
from casewright.stats.inquiry import Record

_MOST_EXAMPLES = 50
_WHY_UNPAIRED: dict[Unpaired, str] = {
    "new": "it is not in the baseline",
    "changed": "its input or checks have changed since the baseline",
    "no_evidence": "none of its baseline trials could be judged",
    "removed": "it is in the baseline, and no longer among the cases",
    "disabled": "it ran in the baseline, and is now disabled or rejected",
    "not_selected": "this run's filters leave it out",
}


def case_changes(
    pairing: Pairing,
    regressed: Collection[Record],
    doubtful: Collection[Record],
    *,
    gating: bool,
    allow_removed: bool,
) -> list[CaseChange]:
    """Worst first. Only when `gating` does a case that is not compared count against the run."""
    settled: dict[Record, Finding] = dict.fromkeys(doubtful, "doubtful")
    settled |= dict.fromkeys(regressed, "regressed")
    changes = [
        change
        for id, pair in pairing.pairs.items()
        if (change := _paired(id, pair, settled.get(pair.record), gating))
    ]
    changes += _unpaired(pairing, gating, allow_removed)
    order = get_args(Finding)
    changes.sort(key=lambda change: order.index(change.finding))
    shown = [n for n, c in enumerate(changes) if c.finding in ("regressed", "doubtful")]
    for n in shown[:_MOST_EXAMPLES]:
        pair = pairing.pairs[changes[n].case]
        changes[n] = changes[n].replace(
            old_trial=next(trial for trial in pair.old if trial.status == "passed"),
            new_trial=next(trial for trial in pair.new + pair.extra if trial.status == "failed"),
        )
    return changes


def _counts(trials: Sequence[Trial]) -> Counts:
    statuses: list[str] = [trial.status for trial in trials]
    passed, failed, errors = map(statuses.count, ("passed", "failed", "error"))
    return Counts(passed=passed, failed=failed, errors=errors)


def _has_errors(trials: Sequence[Trial]) -> bool:
    return any(trial.status == "error" for trial in trials)


def _paired(id: str, pair: Pair, finding: Finding | None, gating: bool) -> CaseChange | None:
    record = pair.record
    passes, judged = record.new.count(True), len(record.new) - record.new.count(None)
    lead = passes * len(record.old) - sum(record.old) * judged
    at_stake = [*binding(pair.new), *([] if record.meets_rule else pair.extra)]
    if finding is None:
        if not pair.quarantined and _has_errors(at_stake if gating else at_stake + pair.old):
            finding = "unjudged"
        elif lead > 0:
            finding = "better"
        elif lead < 0:
            finding = "worse"
        elif outcome_of(pair.new) == "failed":
            finding = "still_failing"
        else:
            return None
    old, new, extra = _counts(pair.old), _counts(pair.new), _counts(pair.extra)
    reason = f"passed {old} in the baseline, and {new} now"
    if pair.extra:
        reason += f"; of {count(len(pair.extra), 'extra trial')}, {extra.passed or 'none'} passed"
        reason += f" and {extra.errors} could not be judged" * bool(extra.errors)
    return CaseChange(
        case=id,
        finding=finding,
        reason=reason,
        old=old,
        new=new,
        extra=extra if pair.extra else None,
    )


def _unpaired(pairing: Pairing, gating: bool, allow_removed: bool) -> Iterator[CaseChange]:
    # A case that only has a new id is still tested, and must pass by itself.
    renamed = {pairing.new[id][0].case_hash for id, why in pairing.unpaired.items() if why == "new"}
    for id, why in pairing.unpaired.items():
        old = pairing.old.get(id, [])
        new = [trial for trial in pairing.new.get(id, []) if trial.status != "skipped"]
        finding: Finding = "unpaired"
        reason = _WHY_UNPAIRED[why]
        if new:
            reason += f"; it passed {_counts(new)}"
            held = binding(new)
            if gating and outcome_of(held) == "failed":
                finding = "failed"
            elif _has_errors(held) if gating else held and why == "no_evidence":
                finding = "unjudged"
        elif gating and not allow_removed and why != "not_selected":
            guarded = any(trial.status == "passed" for trial in binding(old))
            finding = "missing" if guarded and old[0].case_hash not in renamed else finding
        yield CaseChange(
            case=id,
            finding=finding,
            unpaired=why,
            reason=reason,
            old=_counts(old) if old else None,
            new=_counts(new) if new else None,
        )
