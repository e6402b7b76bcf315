"""Accepting one case: answer its new writes, replay it, revise its checks, and prove the result."""

from __future__ import annotations

import re
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial

from casewright.checks import CheckRegistry
from casewright.core import Case, Review, Stub, Suite, Trace, Trial
from casewright.core.check_definition import describe_check
from casewright.core.critical import is_critical_failure
from casewright.core.outcome import outcome_of
from casewright.errors import Advice, CasewrightError, count
from casewright.privacy import PIIMasker
from casewright.privacy.disarming import disarmed_checks, mask_without_disarming
from casewright.runs.acceptance.derived_stubs import StubDeriver, carry
from casewright.runs.acceptance.revise import CaseReviser, critical_failure
from casewright.runs.acceptance.writes import WriteReader, has_new_signature
from casewright.runtime.intercept.arguments import show_call, significant_args
from casewright.runtime.intercept.fingerprints import has_fingerprint
from casewright.scoring.case_scorer import CaseScorer, Evidence

#: Each replay gets past one more new write.
_MOST_REPLAYS = 8
_OUR_NOTE = re.compile(r" ?Expects what the agent did in run .*")
_EXTEND = Advice(
    "give that read a stub with `casewright suite stub`, run again, and accept that run; "
    "{} adds a read only where the case then passes",
    tools="extend",
)
_FLAKY = "that is variation and not a change; " + Advice(
    "`casewright suite stabilize` learns what may vary"
)


@dataclass
class AcceptContext:
    """What the cases of one acceptance share."""

    #: Its `tools` gain the rules for new tools as replays show them.
    suite: Suite
    run: str
    registry: CheckRegistry
    masker: PIIMasker
    #: Tools that the user has just declared to be writes.
    writes: Sequence[str]
    known: Sequence[str]
    #: Why no case may be replayed, if none may.
    no_replay: str


class CaseAcceptor:
    """Works out one case's new form. Each step raises `CasewrightError` to refuse the case."""

    def __init__(self, context: AcceptContext, case: Case, trials: Sequence[Trial]) -> None:
        self._context, self._case, self._trials = context, case, list(trials)
        self.notes: list[str] = []

    @property
    def _reader(self) -> WriteReader:
        return WriteReader(self._context.suite, self._case)

    @property
    def _no_replay(self) -> str:
        case, context = self._case, self._context
        is_answered = context.suite.stubs_of(case) or context.suite.data_of(case)
        replays = case.snapshot or (is_answered and not case.live)
        return context.no_replay or ("" if replays else "it has no snapshot")

    def steps(self) -> Generator[Case, list[Trial], Case]:
        """Yield each form of the case to be replayed, take its trials, and return the last."""
        self._require_a_change()
        draft = self._case
        if not self._no_replay:
            draft = yield from self._answer_new_writes()
        context, traces = self._context, self._traces_to_learn_from()
        reviser = CaseReviser(context.suite, draft, traces, context.registry, context.known)
        revised = reviser.revised(has_new_writes=self._has_stubbed_write(traces))
        revised = self._without_replaced_stubs(revised, traces)
        self._require_passes(self._rescored(revised, traces))
        if revised == self._case:
            raise CasewrightError("it passes now, so there is nothing to accept", "run it again")
        masked = self._masked(revised)
        if name := next(disarmed_checks(context.suite, revised, context.suite, masked), None):
            raise CasewrightError(f"once masked, `{name}` would not catch the leak")
        if masked.stimulus() == revised.stimulus():
            self._require_passes(self._rescored(masked, traces), "once masked, ")
        elif self._no_replay:
            hint = Advice("mask the suite and run it again, or give {}", mask=False)
            raise CasewrightError("it holds personal data, and masking would change it", hint)
        else:
            trials = yield masked
            self._require_passes([t for t in trials if not t.retryable] or trials, "once masked, ")
        notes = f"Expects what the agent did in run {context.run}."
        earlier = _OUR_NOTE.sub("", (self._case.review and self._case.review.notes) or "")
        review = Review(status="needs_review", notes=f"{earlier} {notes}" if earlier else notes)
        return masked.replace(review=review)

    # What the run shows

    def _require_a_change(self) -> None:
        trials = self._trials
        if self._case.faults:
            raise CasewrightError(
                "it has `faults`, so its trials do not show what is right",
                "mend the agent, or edit the case; if its original has changed, remove it and run "
                "`casewright suite vary --faults` again",
            )
        self._require_no_fault(trials)
        if any(trial.masked for trial in trials):
            hint = Advice("give the run's name, or save its report with {}", mask=False)
            raise CasewrightError("masking changed its trials in the report", hint)
        if not any(t.status == "failed" or self._awaits_a_stub(t) for t in trials):
            raise self._undecided(trials)
        self._reader.require_agreement(self._traces(trials))
        if passed := sum(trial.status == "passed" for trial in trials):
            raise CasewrightError(f"it passes in {passed} of {count(len(trials), 'trial')}", _FLAKY)

    def _require_no_fault(self, trials: Sequence[Trial]) -> None:
        """Refuse a critical failure or a crash, unless it only followed from a refused call."""
        for trial in trials:
            trace = trial.trace
            is_real = not (trace and self._reader.refused(trace))
            for result in filter(is_critical_failure, trial.checks):
                check = describe_check(result.name)
                if is_real or check.prohibits or check.lists_writes:
                    raise critical_failure(result)
            if trace and trace.error and not any(call.unrecorded for call in trace.seen_calls):
                hint = "if a derived stub did that, write one by hand" if self.notes else ""
                raise CasewrightError(f"the agent crashed: {trace.error}", hint)

    def _awaits_a_stub(self, trial: Trial) -> bool:
        """Whether the trial is undecided only as a write is newly declared, or has changed.

        Its call then gets a stub, and it is the replays that are accepted.
        """
        refused = self._reader.refused(trial.trace) if trial.trace else []
        return bool(refused) and all(
            call.name in self._context.writes or has_new_signature(call) for call in refused
        )

    def _traces(self, trials: Sequence[Trial]) -> list[Trace]:
        """Return the traces that nothing outside the agent has spoilt."""
        return [
            trial.trace
            for trial in trials
            if trial.trace and (not trial.obstacle or self._awaits_a_stub(trial))
        ]

    def _undecided(self, trials: Sequence[Trial]) -> CasewrightError:
        """Explain why no trial shows what the agent would really do."""
        reader = self._reader
        for trace in (trial.trace for trial in reversed(trials) if trial.trace):
            for call in trace.seen_calls:
                if call.stale and (renamed := call.stale.renamed):
                    hint = Advice(
                        "mend it with `casewright suite rename-tool` and {}", argument=renamed
                    )
                    return CasewrightError(f"an argument of {call.name} has a new name", hint)
            if read := reader.blinding_read(trace):
                shown = show_call(read.name, read.args)
                return CasewrightError(f"the agent went on without an answer to {shown}", _EXTEND)
            for call in reader.refused(trace):
                if reader.policy.kind_of(call.name, call.kind) is None:
                    hint = Advice("if it is a write, give {}", write=[call.name])
                    return CasewrightError(f"{call.name} is new, and of no known kind", hint)
                if self._no_replay:
                    message = f"its new write needs a replay, but {self._no_replay}"
                    return CasewrightError(message)
        return CasewrightError(f"it could not be judged: {_reason(trials[-1])}")

    # Replaying

    def _answer_new_writes(self) -> Generator[Case, list[Trial], Case]:
        """Replay with a stub for each refused write, until the agent meets no more of them."""
        draft, latest, idle = self._case, self._trials, 0
        for replays in range(_MOST_REPLAYS):
            traces, reader = self._traces(self._trials), self._reader
            reader.require_agreement(traces)
            deriver = StubDeriver(self._context.suite, self._case, reader)
            found = deriver.stubs_for(self._traces(latest), traces)
            draft = self._without_prose(draft)
            asked = [(stub.tool, stub.args, stub.after) for stub in draft.stubs]
            stubs = [stub for stub in found if (stub.tool, stub.args, stub.after) not in asked]
            idle = 0 if stubs else idle + 1
            is_settled = all(not reader.refused(trace) for trace in self._traces(latest))
            if (
                replays
                and not stubs
                and (idle > 2 or (is_settled and any(map(reader.is_whole, traces))))
            ):
                return draft
            self.notes += (note for note in deriver.notes if note not in self.notes)
            draft = draft.replace(stubs=[*draft.stubs, *stubs])
            latest = yield draft
            self._require_no_fault(latest)
            self._trials = [*self._trials, *latest]
        message = f"it still makes new writes after {_MOST_REPLAYS} replays"
        raise CasewrightError(
            message, "if an argument differs each time, list it in `tools.ignore`"
        )

    def _without_prose(self, draft: Case) -> Case:
        """Take out of the new stubs the arguments that have since turned out to be prose."""
        ignore, known = self._context.suite.tools.ignore, len(self._case.stubs)
        new = [
            stub.replace(args=significant_args(stub.args, {}, ignore.get(stub.tool, ())))
            for stub in draft.stubs[known:]
        ]
        return draft.replace(stubs=[*self._case.stubs, *new])

    def _traces_to_learn_from(self) -> list[Trace]:
        whole = list(filter(self._reader.is_whole, self._traces(self._trials)))
        if not whole:
            raise self._undecided(self._trials)
        return [t for t in whole if not any(call.unrecorded for call in t.seen_calls)] or whole

    def _has_stubbed_write(self, traces: Sequence[Trace]) -> bool:
        return any(call.stub is not None for call in self._reader.made(traces[0]))

    def _without_replaced_stubs(self, case: Case, traces: Sequence[Trace]) -> Case:
        """Drop a write's plain stub that is no longer used, if a new one has taken its place."""
        used = {call.stub for trace in traces for call in trace.seen_calls}
        renewed = {stub.tool for stub in case.stubs[len(self._case.stubs) :] if not stub.after}

        def is_replaced(position: int, stub: Stub) -> bool:
            is_plain = stub.args and not (stub.error or stub.function)
            return bool(is_plain) and stub.tool in renewed and position not in used

        return case.replace(stubs=[s for n, s in enumerate(case.stubs) if not is_replaced(n, s)])

    def _masked(self, case: Case) -> Case:
        """Mask a case. A result that only repeats an argument does not give the agent its value."""
        mask = partial(mask_without_disarming, self._context.masker, self._context.suite)
        new = [n for n, stub in enumerate(case.stubs) if stub not in self._case.stubs]
        stubs = list(case.stubs)
        silent = [s.replace(result=None) if n in new else s for n, s in enumerate(stubs)]
        masked = mask(case.replace(stubs=silent))[0].stubs if new else []
        for n in new:
            own = {k: v for k, v in masked[n].args.items() if has_fingerprint(v)}
            stubs[n] = stubs[n].replace(result=carry(stubs[n].result, stubs[n].args, own))
        return mask(case.replace(stubs=stubs))[0]

    # Proving it

    def _rescored(self, case: Case, traces: Sequence[Trace]) -> list[Trial]:
        scorer = CaseScorer(self._context.suite, case, self._context.registry)
        return [scorer.trial(number, Evidence(trace)) for number, trace in enumerate(traces)]

    def _require_passes(self, trials: Sequence[Trial], when: str = "") -> None:
        wrong = [trial for trial in trials if trial.status != "passed"]
        if not wrong or outcome_of(trials) == "passed":
            return
        self._require_no_fault(wrong)
        share = f"{len(wrong)} of {count(len(trials), 'trial')}"
        hint = _FLAKY if len(wrong) < len(trials) else ""
        raise CasewrightError(f"{when}it would still not pass {share}: {_reason(wrong[0])}", hint)


def _reason(trial: Trial) -> str:
    failures = (c.reason for c in trial.checks if c.status != "passed" and c.reason)
    return trial.reason or next(failures, "no reason was given")
