"""Groups as they are shown: their counts, their state and their rank."""

from __future__ import annotations

import json
import sqlite3
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from casewright.core import Case, Suite
from casewright.core.base import parse_time
from casewright.errors import count
from casewright.triage.decisions import (
    HOURS_TO_DEPLOY,
    GroupKind,
    GroupRecord,
    Reproduction,
    seal_of,
)
from casewright.triage.rates import iso_time

GroupState = Literal["open", "reopened", "guarded", "dismissed"]
#: A kind of request is worth a case from so many users.
FEWEST_NEW = 3


@dataclass(frozen=True)
class GroupExample:
    """A typical conversation of a group, masked and cut short."""

    conversation: str
    at: str | None
    asked: str
    replied: str
    fault: str
    comment: str


@dataclass(frozen=True)
class InboxGroup:
    """Conversations with one fault, or with one kind of request that has no case."""

    id: str
    kind: GroupKind
    state: GroupState
    #: A conversation that names no user counts as one.
    users: int
    conversations: int
    #: Those with negative feedback.
    disliked: int
    first_at: str | None
    last_at: str | None
    #: What has been proved, or what is left to do.
    detail: str = ""
    case: str | None = None
    title: str = ""
    examples: list[GroupExample] = field(default_factory=list)

    @property
    def needs_work(self) -> bool:
        return self.state in ("open", "reopened")

    @property
    def rank(self) -> tuple[bool, bool, int, int, str]:
        return not self.needs_work, self.kind == "new", -self.users, -self.conversations, self.id

    def to_data(self) -> dict[str, Any]:
        return asdict(self)


def count_outdated(db: sqlite3.Connection) -> None:
    query = """SELECT count(DISTINCT user), count(*), coalesce(sum(disliked), 0), min(at), max(at)
        FROM members WHERE grp = ?"""
    for (id,) in db.execute("SELECT id FROM groups WHERE summary IS NULL").fetchall():
        summary = json.dumps(db.execute(query, (id,)).fetchone())
        db.execute("UPDATE groups SET summary = ? WHERE id = ?", (summary, id))
    db.commit()


def read_groups(
    db: sqlite3.Connection, suite: Suite, records: dict[str, GroupRecord], only: str | None = None
) -> list[InboxGroup]:
    """Return the groups by rank, without titles and examples. With `only`, return just that one."""
    count_outdated(db)
    cases = {case.id: case for case in suite.cases} if records else {}
    query = "SELECT id, kind, summary, covered, last_pruned FROM groups WHERE coalesce(id = ?, 1)"
    groups = []
    for id, kind, summary, covered, last_pruned in db.execute(query, (only,)).fetchall():
        users, total, disliked, first, last = json.loads(summary or "[0, 0, 0, null, null]")
        record = records.get(id)
        case = cases.get(record.case or "") if record else None
        if kind == "new" and (covered or case or users < FEWEST_NEW) and not only:
            continue
        if not (total or record or only):
            continue
        times = [last, last_pruned]
        if record and record.seen_again_at:
            times.append(parse_time(record.seen_again_at).timestamp())
        last = max(filter(None, times), default=None)
        state, detail = _state_of(db, suite, cases, record, last) if record else ("open", "")
        span = (None if time is None else iso_time(time) for time in (first, last))
        first_at, last_at = span
        own = case.id if case else None
        groups.append(
            InboxGroup(id, kind, state, users, total, disliked, first_at, last_at, detail, own)
        )
    return sorted(groups, key=lambda group: group.rank)


def _state_of(
    db: sqlite3.Connection,
    suite: Suite,
    cases: dict[str, Case],
    record: GroupRecord,
    last: float | None,
) -> tuple[GroupState, str]:
    if record.dismissed:
        return "dismissed", record.note or ""
    fix, progress = record.fix, _progress(suite, cases, record)
    if fix is None:
        return "open", progress
    is_retried = record.case != fix.case
    if last is not None and last > fix.live_from:
        since = "deployed" if fix.deployed_at else f"{HOURS_TO_DEPLOY} hours old"
        return "reopened", progress if is_retried else f"seen again after the fix was {since}"
    if flaw := flaw_in(suite, cases.get(fix.case), fix.reproduction):
        return "open", progress if is_retried else f"its case {flaw}"
    if is_retried and record.reproduction and record.reproduction.failed:
        return "open", progress
    query = """SELECT coalesce(sum(at > ?), 0), coalesce(sum(at IS NULL), 0) FROM members
        WHERE grp = ?"""
    [(since_fix, undated)] = db.execute(query, (parse_time(fix.at).timestamp(), record.id))
    detail = f"{reproduces(fix.reproduction, 'reproduced')}, then passed {fix.passed} in a row"
    if since_fix:
        when = "before its deployment" if fix.deployed_at else "which may not be deployed yet"
        detail += f"; {since_fix:,} since the fix, {when}"
    if undated:
        detail += f"; {count(undated, 'conversation')} with no date, which cannot reopen it"
    return "guarded", detail


def _progress(suite: Suite, cases: dict[str, Case], record: GroupRecord) -> str:
    if record.case is None:
        return ""
    if flaw := flaw_in(suite, cases.get(record.case), record.reproduction):
        return f"its case {flaw}"
    if record.kind == "new":
        return "it has a case"
    return reproduces(record.reproduction) if record.reproduction else "its case is not proved yet"


def flaw_in(suite: Suite, case: Case | None, proof: Reproduction | None) -> str | None:
    """Say why a case does not guard what it was shown to catch."""
    if case is None:
        return "is not in the suite"
    if case.disabled:
        return "is disabled"
    if case.review_status == "rejected":
        return "was rejected"
    if case.quarantine and case.quarantine.in_force:
        return "is in quarantine"
    if proof and proof.seal != seal_of(suite, case, proof.checks):
        return "has changed since it was tried"
    return None


def reproduces(proof: Reproduction, verb: str = "reproduces") -> str:
    return f"{verb} {proof.failed} {'time' if proof.failed == 1 else 'times'} in {proof.trials}"
