"""`suite mask --verify`: replaying masked cases, to see whether they still pass."""

from __future__ import annotations

from casewright.core import Selection, Suite
from casewright.runs.run import run_suite


def replay_masked(before: Suite, after: Suite) -> dict[str, str | None]:
    """Map the id of each masked case to why it no longer passes, or to `None` if it does."""
    changed, masked_earlier = [], []
    pairs = zip(before.cases, after.cases, strict=True)
    before = before.replace(cases=[old.replace(id=new.id) for old, new in pairs])
    for old, new in zip(before.cases, after.cases, strict=True):
        has_answers = after.data_of(new) or after.stubs_of(new)
        if (new.snapshot or (has_answers and not new.live)) and not new.disabled:
            if before.case_hash(old) != after.case_hash(new):
                changed.append(new.id)
            elif new.lookalikes:
                masked_earlier.append(new.id)
    was, now = _faults(before, changed), _faults(after, changed + masked_earlier)
    outcomes: dict[str, str | None] = dict.fromkeys(changed + masked_earlier)
    for case, fault in now.items():
        if case in masked_earlier:
            outcomes[case] = f"was masked earlier, and {fault}"
        elif case in was:
            outcomes[case] = f"cannot be verified: it did not pass before masking, and now {fault}"
        else:
            outcomes[case] = f"passed before masking, and now {fault}"
    return outcomes


def _faults(suite: Suite, ids: list[str]) -> dict[str, str]:
    """Replay the cases, and say how each ends that does not pass, without quoting any value."""
    if not ids:
        return {}
    # The recordings are of the masked cases by now, so those from before need the model.
    suite = suite.replace(
        model_calls="live" if suite.model_calls in ("live", "record") else "reuse"
    )
    report = run_suite(suite, select=Selection(cases=ids), tools="replay", run_history=False)
    faults = dict.fromkeys(set(ids) - {trial.case for trial in report.trials}, "did not run")
    for trial in report.trials:
        if trial.status == "failed":
            failed = [check.name for check in trial.checks if check.status == "failed"]
            faults[trial.case] = f"fails {', '.join(failed)}".strip()
        elif trial.status != "passed":
            faults[trial.case] = f"ends in `{trial.status}`"
    return faults
