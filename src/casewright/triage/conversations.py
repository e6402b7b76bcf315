"""Reading one conversation from the trace store, and masking it for display."""

from __future__ import annotations

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from casewright.core import CheckResult, Trace, TraceTurn, Trial, digest
from casewright.core.base import parse_time
from casewright.formats.feedback import Feedback
from casewright.formats.traces.stored import StoredTrace, read_stored
from casewright.formats.traces.users import USER_KEY
from casewright.privacy.policy import MaskingPolicy
from casewright.trace_store.store import TraceStore
from casewright.traces.sampling import rating_of
from casewright.traces.sessions import TracedRun, first_gap, turns_of

_USER_KEYS = (
    USER_KEY,
    "user_id",
    "userId",
    "user.id",
    "enduser.id",
    "user",
    "customer_id",
    "customerId",
)


def conversation_id(stored_id: str, trace: Trace | None) -> str:
    """Return the id of a run's conversation. It is a hash, as a session's id may name its user."""
    session = trace and trace.session_id
    return "c" + digest(["session", session] if session else ["run", stored_id])[:15]


def time_of(trace: Trace) -> float | None:
    return parse_time(trace.started_at).timestamp() if trace.started_at else None


def user_of(stored: StoredTrace) -> str | None:
    """Return a hash of the user whom a run names, if it names one."""
    if stored.trace is None:
        return None
    places = (stored.trace.metadata, stored.trace.params)
    named = (place.get(key) for key in _USER_KEYS for place in places)
    user = next((each for each in named if type(each) in (str, int) and each != ""), None)
    return None if user is None else digest(str(user))[:16]


@dataclass
class LiveConversation:
    """The runs of one session, in order. Nothing in it is masked."""

    id: str
    stored: Sequence[StoredTrace]

    @cached_property
    def runs(self) -> list[TracedRun]:
        runs = [TracedRun.of(each.trace) for each in self.stored if each.trace]
        if all(run.trace.started_at for run in runs):
            runs.sort(key=lambda run: time_of(run.trace) or 0)
        return runs

    @cached_property
    def turns(self) -> list[tuple[Trace, TraceTurn]]:
        return turns_of(self.runs)

    @cached_property
    def trace(self) -> Trace:
        """All its turns as one trace, with the first error."""
        if len(self.runs) < 2:
            return self.runs[0].trace if self.runs else Trace()
        error = next((run.trace.error for run in self.runs if run.trace.error), None)
        return self.runs[0].trace.replace(turns=[turn for _, turn in self.turns], error=error)

    @cached_property
    def gap(self) -> str | None:
        """Why the recording is not whole."""
        if len(self.runs) < len(self.stored):
            return "a trace could not be read"
        gap = first_gap(self.runs)
        return gap.reason if gap else None

    @property
    def feedback(self) -> list[Feedback]:
        return [record for each in self.stored for record in each.feedback]

    @cached_property
    def disliked_run(self) -> Trace | None:
        """The first run that a user rated down or corrected."""
        corrected = {
            id(each.trace)
            for each in self.stored
            if any(not record.positive and _has_verdict(record) for record in each.feedback)
        }
        traces = (run.trace for run in self.runs)
        return next((t for t in traces if id(t) in corrected or rating_of(t) == "negative"), None)

    def last_turn_of(self, trace: Trace) -> int:
        """Return the index of the last turn that a run had part in."""
        upto = next(n for n, run in enumerate(self.runs, 1) if run.trace is trace)
        return max(len(turns_of(self.runs[:upto])) - 1, 0)

    def time_at(self, turn: int) -> float | None:
        return time_of(self.turns[turn][0] if turn < len(self.turns) else self.trace)

    def runs_until(self, turn: int) -> list[TracedRun]:
        """Return the runs up to and with a turn, the last one cut there if it goes on."""
        counts = (len(turns_of(self.runs[:n])) for n in range(1, len(self.runs) + 1))
        runs = self.runs[: sum(total <= turn + 1 for total in counts)]
        if len(turns_of(runs)) > turn or len(runs) == len(self.runs):
            return runs
        last = self.runs[len(runs)]
        beyond = len(turns_of([*runs, last])) - turn - 1
        cut = last.trace.replace(turns=last.trace.turns[:-beyond], error=None)
        return [*runs, last._replace(trace=cut)]


def _has_verdict(record: Feedback) -> bool:
    return bool(record.rating) or record.score is not None or record.corrected_output is not None


def read_conversation(db: sqlite3.Connection, store: TraceStore, id: str) -> LiveConversation:
    rows = db.execute("SELECT id FROM runs WHERE conversation = ? ORDER BY position", (id,))
    return LiveConversation(id, list(read_stored(store, [run for (run,) in rows])))


@dataclass(frozen=True)
class MaskedConversation:
    """One conversation, as it may be shown."""

    id: str
    trace: Trace
    #: Each has `rating`, `comment` and `corrected_output`.
    feedback: list[dict[str, Any]]
    #: One with the status `error` is unchecked.
    checks: list[CheckResult]
    #: What went wrong in it.
    faults: list[str]
    #: What the judge made of it: `topic`, `sentiment` and `resolved`.
    tags: dict[str, str]

    def to_data(self) -> dict[str, Any]:
        checks = [check.to_data() for check in self.checks]
        return vars(self) | {"trace": self.trace.to_data(), "checks": checks}


def masked_conversation(
    conversation: LiveConversation,
    policy: MaskingPolicy,
    checks: Sequence[CheckResult] = (),
    faults: Sequence[str] = (),
    tags: dict[str, str] | None = None,
) -> MaskedConversation:
    """Mask all parts together, so that a name in a tool's result is hidden in a comment too."""
    fields = {"rating", "comment", "corrected_output"}
    feedback = [record.model_dump(include=fields) for record in conversation.feedback]
    raw = conversation.trace
    extras = {"feedback": feedback, "tags": tags or {}, "own": raw.metadata}
    scores = {name: value for run in conversation.runs for name, value in run.trace.scores.items()}
    params = {key: value for key, value in raw.params.items() if key not in _USER_KEYS}
    trace = raw.replace(metadata=extras, session_id=None, scores=scores, params=params)
    # As reasons, from which masking also drops a value that a quotation has cut short.
    reasons = [*checks, *(CheckResult(name="", status="failed", reason=text) for text in faults)]
    trial = Trial(case="", case_hash="", status="error", trace=trace, checks=reasons)
    trial = policy.mask_trial(trial)
    assert trial.trace
    shown = trial.trace.metadata
    trace, results = trial.trace.replace(metadata={}), trial.checks[: len(checks)]
    results = [result.replace(faults=[]) for result in results]
    faults = [result.reason for result in trial.checks[len(checks) :]]
    return MaskedConversation(
        conversation.id, trace, shown["feedback"], results, faults, shown["tags"]
    )
