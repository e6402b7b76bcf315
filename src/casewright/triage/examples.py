"""A group's typical conversations, and what may be shown or committed of them."""

from __future__ import annotations

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from casewright.audits.coverage.traffic import text_of
from casewright.core import CheckResult, Suite
from casewright.errors import CasewrightError
from casewright.reports.text import one_line
from casewright.suites.masking_policy import policy_for
from casewright.trace_store.store import TraceStore
from casewright.triage.causes import Diagnosis, Symptom
from casewright.triage.clustering import commonest
from casewright.triage.conversations import (
    LiveConversation,
    MaskedConversation,
    masked_conversation,
    read_conversation,
)
from casewright.triage.features import COMMENT, EVIDENCE, REQUEST, TOOLS, text_features
from casewright.triage.online_checks import TAGS, OnlineChecks, load_results, tags_in
from casewright.triage.rates import iso_time

_EXAMPLES = 3
_IN_A_PROFILE = 25
_MOST_TRIED = 60
_LONGEST_TITLE = 110
_LONGEST_TEXT = 300


class Occurrence(NamedTuple):
    """One conversation of a group. Nothing in it is masked."""

    conversation: LiveConversation
    symptom: Symptom
    results: list[CheckResult]


class GroupReader:
    """Reads the conversations behind groups from the store."""

    def __init__(self, db: sqlite3.Connection, store: TraceStore, suite: Suite) -> None:
        self._db, self._store = db, store
        self.checks, self._policy = OnlineChecks(suite), policy_for(suite=suite)

    def typical(self, group: str, after: float | None = None) -> Iterator[Occurrence]:
        """Yield a group's conversations, each of another user, the most typical first."""
        query = """SELECT conversation, cause, max(fit) FROM members
            WHERE grp = ?1 AND (?2 IS NULL OR at > ?2)
            GROUP BY user ORDER BY max(fit) DESC, min(at), conversation LIMIT ?3"""
        for id, cause, _ in self._db.execute(query, (group, after, _MOST_TRIED)).fetchall():
            conversation, results, symptoms = self._read(id)
            yield from (Occurrence(conversation, s, results) for s in symptoms if s.cause == cause)

    def one_of(self, group: str, id: str | None, after: float | None = None) -> Occurrence:
        """Return the group's conversation with this id, or else its most typical."""
        found = self.typical(group, after)
        query = "SELECT cause FROM members WHERE grp = ? AND conversation = ?"
        if id is not None:
            causes = {cause for (cause,) in self._db.execute(query, (group, id))}
            conversation, results, symptoms = self._read(id)
            found = (Occurrence(conversation, s, results) for s in symptoms if s.cause in causes)
        if (occurrence := next(found, None)) is None:
            raise CasewrightError("the group has no such conversation", "it may have been pruned")
        return occurrence

    def sound_conversations(self, most: int) -> list[LiveConversation]:
        """Return recent conversations in which nothing went wrong, of as many kinds as can be."""
        query = """SELECT conversation FROM (SELECT conversation, row_number() OVER (
            PARTITION BY grp ORDER BY at DESC, conversation) AS place FROM members
            WHERE kind = 'new') ORDER BY place, conversation LIMIT ?"""
        ids = [id for (id,) in self._db.execute(query, (most,))]
        found = (read_conversation(self._db, self._store, id) for id in ids)
        return [conversation for conversation in found if conversation.runs]

    def masked(self, id: str) -> MaskedConversation:
        conversation, results, symptoms = self._read(id)
        faults = [symptom.title for symptom in symptoms if symptom.kind != "new"]
        checks = [result for result in results if result.name != TAGS]
        return masked_conversation(conversation, self._policy, checks, faults, tags_in(results))

    def describe(self, group: str) -> dict[str, Any]:
        """Return a group's masked title and examples."""
        examples: list[dict[str, Any]] = []
        for (conversation, symptom, _), _ in zip(
            self.typical(group), range(_EXAMPLES), strict=False
        ):
            shown = masked_conversation(conversation, self._policy, faults=[symptom.title])
            turns = shown.trace.turns[: symptom.turn + 1]
            texts = {
                "asked": text_of([turn.input for turn in turns[:1]]),
                "replied": text_of([turn.output for turn in turns[-1:]]),
                "fault": shown.faults[0],
                "comment": next((f["comment"] for f in shown.feedback if f["comment"]), ""),
            }
            at = conversation.time_at(symptom.turn)
            example = {"conversation": conversation.id, "at": at and iso_time(at)}
            examples.append(example | {k: one_line(v, _LONGEST_TEXT) for k, v in texts.items()})
        title = one_line(examples[0]["fault"], _LONGEST_TITLE) if examples else ""
        return {"title": title, "examples": examples}

    def profile(self, group: str, after: float | None = None) -> dict[str, int]:
        """Return the features of a group that masking leaves, as a name's hash could be guessed."""
        [(text,)] = self._db.execute("SELECT profile FROM groups WHERE id = ?", (group,))
        if not (counts := Counter(json.loads(text))):
            return {}
        safe: set[str] = set()
        for conversation, symptom, _ in self.typical(group, after):
            shown = masked_conversation(conversation, self._policy, faults=[symptom.title])
            said = [value for turn in shown.trace.turns for value in (turn.input, turn.output)]
            for each in (*said, *shown.faults, *(f["comment"] for f in shown.feedback)):
                for part in (EVIDENCE, REQUEST, COMMENT):
                    safe |= text_features(part, text_of(each))
        kept = {f: times for f, times in counts.items() if f in safe or f[0] == TOOLS}
        return commonest(kept, _IN_A_PROFILE)

    def _read(self, id: str) -> tuple[LiveConversation, list[CheckResult], list[Symptom]]:
        conversation = read_conversation(self._db, self._store, id)
        row = self._db.execute("SELECT judged FROM conversations WHERE id = ?", (id,)).fetchone()
        [results] = self.checks.score([conversation])
        results += load_results(row[0]) if row and row[0] else self.checks.judged.unchecked()
        return conversation, results, Diagnosis(conversation, self.checks).symptoms(results)
