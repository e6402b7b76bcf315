"""Following the trace store's changes, and scoring each conversation once it is finished."""

from __future__ import annotations

import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice

from casewright.core import CheckResult, digest
from casewright.formats.traces.stored import StoredTrace, read_stored
from casewright.ingest.open_ended import may_go_on
from casewright.suites.masking_policy import policy_for
from casewright.trace_store.store import TraceStore
from casewright.triage.causes import Diagnosis, Symptom
from casewright.triage.conversations import (
    LiveConversation,
    conversation_id,
    masked_conversation,
    read_conversation,
    time_of,
    user_of,
)
from casewright.triage.online_checks import TAGS, OnlineChecks, load_results, tags_in
from casewright.triage.rates import TOPIC
from casewright.triage.state import DAY, get_note, outdate_groups_of, set_note

_BATCH = 500
_LONGEST_TOPIC = 40


class ConversationScorer:
    """Brings the state up to date with a store. Each batch is committed whole or not at all."""

    def __init__(
        self, db: sqlite3.Connection, store: TraceStore, checks: OnlineChecks, now: float
    ) -> None:
        self._db, self._store, self._now = db, store, now
        self.checks, self._policy = checks, policy_for(suite=checks.suite)
        judged = [(bound.check.name, repr(bound.options)) for _, bound in self.checks.judged.checks]
        self._questions = digest(judged)
        self.scored: set[str] = set()

    def follow(self, quiet_s: float, progress: Callable[[int], object]) -> None:
        """Note each changed run under its conversation, with when that will count as finished."""
        db, changes = self._db, self._store.changes(get_note(self._db, "cursor", 0))
        while batch := {change.id: change for change in islice(changes, _BATCH)}:
            alone = []
            for stored in read_stored(self._store, batch):
                if stored.trace is None and stored.problem is None:
                    continue  # Feedback has come before its run.
                change, id = batch[stored.id], conversation_id(stored.id, stored.trace)
                due = _finished_at(stored, change.changed_at, quiet_s)
                self._place(stored, id, change.cursor, due)
                db.execute(
                    """INSERT INTO conversations (id, draw, due) VALUES (?1, ?2, ?3) ON CONFLICT
                    DO UPDATE SET due = (SELECT max(due) FROM runs WHERE conversation = ?1)""",
                    (id, int(id[1:9], 16) / 16**8, due),
                )
                if due <= self._now and not (stored.trace and stored.trace.session_id):
                    alone.append(LiveConversation(id, [stored]))
            self._score(alone)  # Now, so that they are not read twice.
            set_note(db, "cursor", max(change.cursor for change in batch.values()))
            db.commit()
            progress(len(self.scored))

    def score_due(self, progress: Callable[[int], object]) -> None:
        query = "SELECT id FROM conversations WHERE due <= ? LIMIT ?"
        while rows := self._db.execute(query, (self._now, _BATCH)).fetchall():
            self._score([read_conversation(self._db, self._store, id) for (id,) in rows])
            self._db.commit()
            progress(len(self.scored))

    def _place(self, stored: StoredTrace, id: str, cursor: int, due: float) -> None:
        db = self._db
        before = db.execute("SELECT conversation FROM runs WHERE id = ?", (stored.id,)).fetchone()
        if before and before[0] != id:  # The span that names its session came late.
            db.execute("UPDATE conversations SET due = 0 WHERE id = ?", before)
        db.execute(
            """INSERT INTO runs VALUES (?1, ?2, ?3, ?3, ?4)
            ON CONFLICT DO UPDATE SET conversation = ?2, cursor = ?3, due = ?4""",
            (stored.id, id, cursor, due),
        )

    def _score(self, conversations: Sequence[LiveConversation]) -> None:
        db, words, new = self._db, Counter[str](), 0
        for each, results in zip(conversations, self.checks.score(conversations), strict=True):
            query = "SELECT at, marks, content, judged FROM conversations WHERE id = ?"
            [(old_at, old_marks, old_content, judged)] = db.execute(query, (each.id,))
            self._outdate_day(old_at)
            outdate_groups_of(db, each.id)
            if not each.stored:
                db.execute("DELETE FROM members WHERE conversation = ?", (each.id,))
                db.execute("DELETE FROM replies WHERE conversation = ?", (each.id,))
                db.execute("DELETE FROM conversations WHERE id = ?", (each.id,))
                continue
            said = each.trace.model_dump_json(include={"turns", "history", "error"})
            content = digest([said, each.gap, self._questions])[:16]
            judged = judged if content == old_content else None
            results += load_results(judged) if judged else self.checks.judged.unchecked()
            diagnosis = Diagnosis(each, self.checks)
            symptoms = diagnosis.symptoms(results)
            # A session may last for weeks, so it counts when it first went wrong.
            turns = [symptom.turn for symptom in symptoms if symptom.kind != "new"]
            self._outdate_day(at := each.time_at(min(turns)) if turns else time_of(each.trace))
            user = next(filter(None, map(user_of, each.stored)), each.id)
            db.execute(
                """UPDATE conversations SET due = NULL, at = ?, user = ?, marks = ?, content = ?,
                judged = ? WHERE id = ?""",
                (at, user, self._marks(each, diagnosis, results), content, judged, each.id),
            )
            self._put_members(each, user, diagnosis, symptoms)
            if old_marks is None:
                words.update(diagnosis.all_features)
                new += 1
            self.scored.add(each.id)
        db.executemany(
            "INSERT INTO words VALUES (?1, ?2) ON CONFLICT DO UPDATE SET count = count + ?2",
            words.items(),
        )
        set_note(db, "counted", get_note(db, "counted", 0) + new)

    def _outdate_day(self, time: float | None) -> None:
        if time is not None:
            self._db.execute("INSERT OR IGNORE INTO stale_days VALUES (?)", (int(time // DAY),))

    def _put_members(
        self, each: LiveConversation, user: str, diagnosis: Diagnosis, symptoms: list[Symptom]
    ) -> None:
        """Replace a conversation's members. One whose symptom is as it was stays in its group."""
        query = "DELETE FROM members WHERE conversation = ? RETURNING print, grp, fit"
        before = {row[0]: row[1:] for row in self._db.execute(query, (each.id,)) if row[1]}
        for symptom in symptoms:
            features, cause = " ".join(sorted(symptom.features)), symptom.cause
            print = digest([cause, features])[:12]
            place = (None, *before[print]) if print in before else (features, None, None)
            facts = user, diagnosis.last_time_of(symptom), each.disliked_run is not None
            self._db.execute(
                "INSERT INTO members VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (each.id, cause, symptom.kind, print, *place, *facts),
            )

    def _marks(
        self, each: LiveConversation, diagnosis: Diagnosis, results: Sequence[CheckResult]
    ) -> str:
        """Say for each measure whether it went wrong, or `None` if that is not known."""
        trace, is_whole = each.trace, not each.gap
        shows_calls = is_whole and all(turn.tool_calls is not None for turn in trace.turns)
        marks: dict[str, bool | None] = {
            "errors": bool(trace.error) or (False if is_whole else None),
            "tool errors": bool(diagnosis.failed_calls) or (False if shows_calls else None),
            "negative feedback": each.disliked_run is not None,
        }
        statuses: dict[str, set[str]] = {}
        for result in results:
            if result.name != TAGS:
                statuses.setdefault(result.name, set()).add(result.status)
        for name, own in statuses.items():
            marks[name] = "failed" in own or (False if own == {"passed"} else None)
        tags = tags_in(results)
        if self.checks.suite.judge:
            marks["unresolved"] = {"yes": False, "no": True}.get(tags.get("resolved", ""))
            marks["unhappy"] = tags["sentiment"] == "negative" if tags else None
        if tags:
            topic = masked_conversation(each, self._policy, tags=tags).tags["topic"]
            marks[TOPIC + " ".join(topic.lower().split())[:_LONGEST_TOPIC]] = True
        return json.dumps(marks)


def _finished_at(stored: StoredTrace, changed_at: float, quiet_s: float) -> float:
    """Return when a run's conversation may be taken as over, if nothing more comes."""
    trace = stored.trace
    if trace is None or trace.incomplete or (may_go_on(trace) and trace.started_at):
        return changed_at + quiet_s
    if not trace.session_id or (started := time_of(trace)) is None:
        return 0
    return min(started + (trace.latency_ms or 0) / 1000, changed_at) + quiet_s
