"""Filling a case's missing reads from the snapshots of the suite's other cases.

The rules for lending are those of conversion, in `ingest.shared_reads`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from casewright.core import Call, Case, RecordedCall, SnapshotRef, Suite, Trace, TraceTurn, Trial
from casewright.files.json_text import as_text
from casewright.ingest.incident_case import INCIDENT_TAG
from casewright.ingest.shared_reads import SharedReads
from casewright.runtime.intercept.arguments import differing_names, significant_args
from casewright.runtime.intercept.policy import ToolPolicy
from casewright.stability.mismatches import is_read, recordings_of, refused_calls
from casewright.suites.masking_policy import policy_for
from casewright.traces.sessions import TracedRun


def lend_missing_reads(
    suite: Suite, trials: Mapping[str, Sequence[Trial]]
) -> tuple[Suite, dict[str, list[str]]]:
    """Return the suite with the reads that can be lent, and their tools for each case."""
    policy = suite.tools.policy
    lenders = [case for case in suite.cases if _starts_before_any_write(case, policy)]
    # Another case may have been recorded after an incident, and show its wrong write.
    refused = {
        case.id: [c for t in trials[case.id] for c in refused_calls(t) if is_read(c, policy)]
        for case in lenders
        if case.id in trials and INCIDENT_TAG not in case.tags
    }
    if not any(refused.values()):
        return suite, {}
    shared = SharedReads(policy, lambda place: _as_session(lenders[place]))
    for place, lender in enumerate(lenders):
        if not shared.is_full:
            shared.add(place, _as_session(lender))
    masker = policy_for(suite=suite).masker()
    lookalikes = list(dict.fromkeys(value for lender in lenders for value in lender.lookalikes))
    cases, lent = [], dict[str, list[str]]()
    for case in suite.cases:
        offers = shared.reads_for(_as_session(case)) if refused.get(case.id) else []
        for offer in (each for each in offers if _is_wanted(each, case, refused[case.id], policy)):
            new = _with_read(case, offer, lookalikes)
            # A lender may hold personal data that this case must not.
            if len(masker.scan_case(new)) <= len(masker.scan_case(case)):
                case = new
                lent.setdefault(case.id, []).append(offer.name)
        cases.append(case)
    return suite.replace(cases=cases), lent


def _starts_before_any_write(case: Case, policy: ToolPolicy) -> bool:
    earlier = (message.tool for message in case.history if message.tool)
    is_usable = case.snapshot is not None and case.review_status != "rejected"
    return is_usable and all(policy.kind_of(tool) == "read" for tool in earlier)


def _as_session(case: Case) -> list[TracedRun]:
    """Return a case as the conversation that it was recorded from."""
    calls = [
        Call(name=c.tool, args=c.args, result=c.result, error=c.error and c.error.type)
        for c in (case.snapshot.load().calls if case.snapshot else ())
        if not c.lent
    ]
    turn = TraceTurn(input=[turn.input for turn in case.script], tool_calls=calls)
    return [TracedRun(Trace(params=case.params, turns=[turn]), case.id)]


def _is_wanted(offer: Call, case: Case, refused: Sequence[Call], policy: ToolPolicy) -> bool:
    offered = significant_args(offer.args or {}, {}, policy.ignore.get(offer.name, ()))

    def fits(args: Mapping[str, object]) -> bool:
        return not differing_names(offered, {name: args.get(name) for name in offered})

    # A recording that the case has already was refused for being out of date.
    is_new = not any(fits(call.args) for call in recordings_of(offer.name, case))
    return is_new and any(call.name == offer.name and fits(call.args or {}) for call in refused)


def _with_read(case: Case, read: Call, lookalikes: Sequence[str]) -> Case:
    if case.snapshot is None:
        return case
    call = RecordedCall(tool=read.name, args=read.args or {}, result=read.result, lent=True)
    snapshot, text = case.snapshot.load(), as_text([call.args, call.result]).casefold()
    brought = [v for v in lookalikes if v.casefold() in text and v not in case.lookalikes]
    return case.replace(
        snapshot=SnapshotRef.of(snapshot.replace(calls=[*snapshot.calls, call])),
        lookalikes=[*case.lookalikes, *brought],
    )
