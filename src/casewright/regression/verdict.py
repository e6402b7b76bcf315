"""The verdict on two runs, with its reasons and what it could not have seen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from casewright import stored_advice
from casewright.core.comparison import CaseChange, Comparison, Conclusion, Difference, RunLabel
from casewright.core.outcome import ALL_QUARANTINED, binding_trials
from casewright.core.report import Report
from casewright.errors import count, some
from casewright.regression.case_changes import Allowances, case_changes
from casewright.regression.differences import Differences
from casewright.regression.pairing import Pairing
from casewright.regression.sequential_test import SequentialTest, TestResults

_LEFT_OUT = {
    "new": "new",
    "changed": "changed",
    "no_evidence": "never judged in the baseline",
    "removed": "removed",
    "disabled": "disabled",
    "not_selected": "filtered out",
    "replayed": "replayed",
    "unrecorded": "never passed, and so not recorded",
}
_SETTINGS = {"simulator": "simulated user", "tools": "tool mode", "timeout_s": "timeout"}


def sequential_test_for(pairing: Pairing, new: Report) -> SequentialTest:
    records = [pair.record for pair in pairing.ran.values() if not pair.quarantined]
    return SequentialTest(
        records, adaptive=bool(new.run.max_extra_trials), rounds=new.run.extra_rounds
    )


def comparison_of(old: Report, new: Report, allowed: Allowances, *, gating: bool) -> Comparison:
    """Compare two runs that `require_comparable` accepts. Every verdict comes from here.

    `gating` holds `new` to `old` as a build is, so that any case that may be broken leaves it
    inconclusive. Otherwise such a case is let go where the other cases show that to be common.
    """
    pairing = Pairing(old, new)
    test = sequential_test_for(pairing, new)
    found = test.findings()
    taken_as_noise = []
    if not gating and found.doubtful and test.noise_explains(found.doubtful):
        taken_as_noise = [id for id, pair in pairing.pairs.items() if pair.record in found.doubtful]
        found = replace(found, doubtful={})
    changes = case_changes(pairing, found, allowed, gating=gating)
    differences = Differences(pairing.counted.values())
    metrics = differences.overall()
    rate = next((metric for metric in metrics if metric.metric == "pass_rate"), None)
    # For the pass rate, `worse` and `better` come from the exact test, not from the interval.
    tested = "better" if found.rose else "unclear"
    if found.dropped:
        tested = "worse"
    metrics = [metric.replace(change=tested) if metric is rate else metric for metric in metrics]
    ids = defaultdict[str, list[str]](list)
    for change in changes:
        ids[change.finding].append(change.case)
    failures = list(_failures(found, ids, rate, pairing))
    doubts = list(_doubts(found, ids, rate, new))
    ran = [pair.record for pair in pairing.ran.values() if not pair.quarantined]
    # A replayed case's record leaves out its baseline trials, which did pass if it has regressed.
    passed_before = any(pairing.unpaired.get(id) == "replayed" for id in ids["regressed"])
    if ran and not (passed_before or any(record.after[0] or any(record.old) for record in ran)):
        doubts.append("No case passed in either run, so nothing shows that the agent works.")
    verdict: Conclusion = "improved" if found.rose else "no_regression"
    if failures or doubts:
        verdict = "regressed" if failures else "inconclusive"
    reasons = failures + doubts
    if found.rose:
        reasons.append(f"The pass rate rose by more than noise explains{_figures(rate)}.")
    drop = test.detectable_drop(new.run.max_extra_trials or 0)
    notes = list(_left_out(pairing, changes))
    notes += _caveats(pairing, found, old, new)
    if rate and rate.interval and rate.change != tested:
        notes.append(
            "The pass rate's interval is a rough range for other cases like these. Whether these "
            "very cases changed is decided by an exact test."
        )
    if taken_as_noise:
        notes.append(
            f"{some(taken_as_noise)} passed before and hardly now. "
            "Noise does that often in this suite, so "
            f"one broken case would go unseen; {stored_advice.RETRY_WITH_BASELINE}"
        )
    if pairing.pairs and not failures:
        notes.append(_sensitivity(drop))
    if not (reasons or pairing.pairs) and "replayed" in pairing.unpaired.values():
        reasons.append("The recorded model calls still lead to a pass.")
    elif not (reasons or pairing.pairs):
        reasons.append("No case is as it was in the baseline, so each was judged by itself.")
    return Comparison(
        verdict=verdict,
        reasons=reasons or [f"Nothing is worse by more than noise explains{_figures(rate)}."],
        notes=notes,
        old=_label(old),
        new=_label(new),
        paired=len(test.records),
        clusters=test.clusters,
        delta=rate and rate.delta,
        interval=rate and rate.interval,
        p_value=found.p_value,
        detectable_drop=drop and round(drop, 3),
        extra_trials=len(new.trials) - len(new.planned_trials),
        regressed_cases=ids["regressed"],
        cases=changes,
        metrics=metrics,
        by_tag=differences.by(lambda trial: trial.tags),
        by_domain=differences.by(lambda trial: [trial.domain] if trial.domain else []),
    )


def _label(report: Report) -> RunLabel:
    fields = report.run.model_dump(include={"id", "name", "model", "git_sha", "started_at"})
    return RunLabel(version=report.suite.version, **fields)


def _figures(rate: Difference | None, p_value: float | None = None) -> str:
    if rate is None:
        return ""
    chance = "" if p_value is None else f", p = {p_value:.2g}"
    return f" ({rate.old:.1%} to {rate.new:.1%} on {count(rate.cases, 'case')}{chance})"


def _failures(
    found: TestResults, ids: dict[str, list[str]], rate: Difference | None, pairing: Pairing
) -> Iterator[str]:
    if cases := ids["regressed"]:
        yield f"{count(len(cases), 'case')} regressed: {some(cases)}."
    if found.dropped:
        yield f"The pass rate fell by more than noise explains{_figures(rate, found.p_value)}."
    if cases := [id for id in ids["failed"] if id in pairing.pairs]:
        yield f"{count(len(cases), 'case')} broke a pass rule: {some(cases)}."
    if cases := [id for id in ids["failed"] if id not in pairing.pairs]:
        yield f"{count(len(cases), 'case')} with no baseline failed: {some(cases)}."


def _doubts(
    found: TestResults, ids: dict[str, list[str]], rate: Difference | None, new: Report
) -> Iterator[str]:
    if cases := ids["doubtful"]:
        yield (
            f"{count(len(cases), 'case')} stopped passing, with too few trials to rule out noise: "
            f"{some(cases)}. {_remedy(new)}"
        )
    if found.may_have_dropped:
        yield f"The pass rate may have fallen{_figures(rate, found.p_value)}. {_remedy(new)}"
    if cases := ids["unjudged"]:
        yield f"Some trials of {count(len(cases), 'case')} could not be judged: {some(cases)}."
    if found.undecided_rose:
        yield (
            "Far more trials than in the baseline failed after a read that their snapshot lacks, "
            "so a drop may be hidden among them. Record those reads to see."
        )
    if cases := ids["missing"]:
        yield (
            f"{count(len(cases), 'case')} of the baseline did not run: {some(cases)}. "
            + stored_advice.REMOVAL_IS_MEANT
        )
    if not any(map(binding_trials, new.by_case().values())):
        yield f"{ALL_QUARANTINED.capitalize()}."


def _remedy(new: Report) -> str:
    budget = new.run.max_extra_trials
    if budget is None:
        what = "samples of each case" if new.run.kind == "evaluate" else "repetitions"
        return f"More {what}, on both sides, would settle it."
    if len(new.trials) - len(new.planned_trials) >= budget:
        return stored_advice.MORE_EXTRA_TRIALS
    return "More repetitions, in the baseline above all, would settle it."


def _left_out(pairing: Pairing, changes: list[CaseChange]) -> Iterator[str]:
    for why, words in _LEFT_OUT.items():
        left_out = (c for c in changes if c.unpaired == why and c.finding != "regressed")
        if cases := [change.case for change in left_out]:
            yield f"Not compared, as {words}: {some(cases)}."
    if {"new", "changed"} & set(pairing.unpaired.values()):
        yield stored_advice.REFRESH_BASELINE
    if cases := [id for id, pair in pairing.pairs.items() if pair.quarantined]:
        yield f"Not compared, as in quarantine: {some(cases)}."


def _caveats(pairing: Pairing, found: TestResults, old: Report, new: Report) -> Iterator[str]:
    pairs = pairing.counted.values()
    if found.taken_as_deterministic:
        yield "No case both passed and failed within a run, so the agent is taken as deterministic."
    elif pairs and all(len(pair.record.old) == 1 for pair in pairs):
        yield (
            "The baseline has one trial of each case, so a steady case cannot be told from a lucky "
            f"one, and one that failed by chance is not guarded. {stored_advice.REPEAT_BASELINE}"
        )
    if errors := sum(len(pair.old) - len(pair.record.old) for pair in pairs):
        yield f"Left out: {count(errors, 'baseline trial')} that could not be judged."
    for field, noun in _SETTINGS.items():
        before, after = getattr(old.run, field), getattr(new.run, field)
        if before != after and old.run.kind == new.run.kind == "run":
            yield f"The {noun} differs: {before or 'default'} before, {after or 'default'} now."


def _sensitivity(drop: float | None) -> str:
    if drop is None:
        return "There are too few trials to see a drop that is spread over the suite."
    return (
        f"The smallest drop across the suite that this would catch, four times in five, is about "
        f"{100 * drop:.{0 if drop >= 0.095 else 1}f} points. "
        "One case that still passes often may go unseen."
    )
