"""Bringing the inbox's state up to date. With nothing new, it imports no scoring code."""

from __future__ import annotations

import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from casewright.core import Suite, digest
from casewright.errors import Advice, CasewrightError
from casewright.trace_store.store import TraceStore
from casewright.triage.clustering import vector_of
from casewright.triage.decisions import GroupRecord
from casewright.triage.features import REQUEST, text_features
from casewright.triage.grouping import assign_groups, rarity_in
from casewright.triage.rates import count_stale_days, online_expectations
from casewright.triage.state import DAY, get_note, outdate_groups_of, set_note

#: Add one when conversations would be scored or grouped otherwise, and all are scored again.
_RULES = 2
#: The cosine from which a case covers a kind of request.
_COVERS = 0.35
_NO_STATE_KEPT = (
    "no judge was asked, as this job cannot know what earlier ones have spent today; "
    "keep the trace store's folder between jobs, and the next one will ask"
)


@dataclass(frozen=True)
class ScoringOptions:
    """When a conversation counts as finished, how many are judged, and where they are scored."""

    quiet_minutes: float = 10
    #: For each day in UTC, over all runs. Without it, no judge is asked.
    max_spend_usd: float | None = None
    judge_sample: float = 0.1
    #: A Dask scheduler, or `local`, to apply the checks that need no judge.
    cluster: str | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            most = 1 if name == "judge_sample" else 1_000_000
            if name != "cluster" and value is not None and not 0 <= value <= most:
                raise CasewrightError(Advice(f"{{}} must be from 0 to {most:,}", **{name: ...}))


@dataclass
class InboxUpdate:
    """What one update did, and what the inbox now holds."""

    scored: int = 0
    conversations: int = 0
    #: Those that may yet go on, and are scored once they are quiet.
    waiting: int = 0
    judge_spent_today_usd: float = 0.0
    notices: list[str] = field(default_factory=list)

    def to_data(self) -> dict[str, Any]:
        return asdict(self)


def update_state(
    db: sqlite3.Connection,
    state: Path,
    store: TraceStore,
    suite: Suite,
    records: dict[str, GroupRecord],
    options: ScoringOptions,
    progress: Callable[[int], object],
    stack: ExitStack,
) -> InboxUpdate:
    now, done, cursor = time.time(), InboxUpdate(), store.cursor
    if options.max_spend_usd and os.environ.get("CI") and not get_note(db, "settings"):
        # If no job keeps its state, each would spend the day's cap, and on the same conversations.
        options = replace(options, max_spend_usd=None)
        done.notices.append(_NO_STATE_KEPT)
    if set_note(db, "settings", _settings_hash(suite)):
        db.execute("UPDATE conversations SET due = coalesce(due, 0)")
        db.execute("UPDATE groups SET examples = NULL")
    if get_note(db, "quiet_minutes", 0) > options.quiet_minutes:  # Those that wait need not.
        sooner = (get_note(db, "quiet_minutes") - options.quiet_minutes) * 60
        db.execute("UPDATE conversations SET due = due - ? WHERE due > 0", (sooner,))
        db.execute("UPDATE runs SET due = due - ? WHERE due > ?", (sooner, now))
    set_note(db, "quiet_minutes", options.quiet_minutes)
    db.commit()
    is_due = db.execute("SELECT 1 FROM conversations WHERE due <= ?", (now,)).fetchone()
    scorer = None
    if is_due or options.max_spend_usd is not None or cursor > get_note(db, "followed", 0):
        from casewright.triage.online_checks import ClusterChecks, OnlineChecks
        from casewright.triage.scorer import ConversationScorer

        cluster = options.cluster
        checks = OnlineChecks(suite) if cluster is None else ClusterChecks(suite, cluster, stack)
        scorer = ConversationScorer(db, store, checks, now)
        scorer.follow(options.quiet_minutes * 60, progress)
        set_note(db, "followed", cursor)
    _forget_pruned(db, store)
    if scorer:
        scorer.score_due(progress)
        if options.max_spend_usd is not None:
            from casewright.triage.judging import judge_sample

            sample, cap = options.judge_sample, options.max_spend_usd
            done.notices += judge_sample(db, state, store, scorer.checks, sample, cap)
            scorer.score_due(progress)
        done.scored = len(scorer.scored)
    assign_groups(db, records)
    count_stale_days(db)
    find_covered(db, suite)
    return with_totals(db, done)


def is_up_to_date(db: sqlite3.Connection, store: TraceStore, suite: Suite) -> bool:
    """Return whether an update would have nothing to score, to group or to count."""
    query = """SELECT 1 FROM conversations WHERE due <= ?
        UNION ALL SELECT 1 FROM members WHERE grp IS NULL UNION ALL SELECT 1 FROM stale_days"""
    return not store.cursor or (
        store.cursor <= get_note(db, "followed", 0)
        and get_note(db, "settings") == _settings_hash(suite)
        and not db.execute(query, (time.time(),)).fetchone()
    )


def _settings_hash(suite: Suite) -> str:
    settings = [_RULES, online_expectations(suite), suite.masking.to_data(), suite.imports]
    return digest([settings, bool(suite.judge)])


def with_totals(db: sqlite3.Connection, done: InboxUpdate) -> InboxUpdate:
    query = """SELECT (SELECT count(*) FROM conversations) - coalesce(sum(marks IS NULL), 0),
        count(*), (SELECT total(usd) FROM spending WHERE day = ?)
        FROM conversations WHERE due IS NOT NULL"""
    totals = db.execute(query, (int(time.time() // DAY),)).fetchone()
    done.conversations, done.waiting, done.judge_spent_today_usd = totals
    return done


def _forget_pruned(db: sqlite3.Connection, store: TraceStore) -> None:
    """Drop what the store has pruned, which is what changed longest ago. The rates stay."""
    oldest = next((change.cursor for change in store.changes()), store.cursor + 1)
    rows = db.execute("SELECT id, conversation FROM runs WHERE cursor < ?", (oldest,)).fetchall()
    for run, id in rows:
        if store.last_change(run):  # It has changed just now.
            continue
        db.execute("DELETE FROM runs WHERE id = ?", (run,))
        if db.execute("SELECT 1 FROM runs WHERE conversation = ?", (id,)).fetchone():
            continue
        outdate_groups_of(db, id)
        db.execute(
            """UPDATE groups SET last_pruned = max(coalesce(last_pruned, at), at) FROM members
            WHERE conversation = ? AND grp = groups.id AND at IS NOT NULL""",
            (id,),
        )
        db.execute(
            """UPDATE groups SET examples = NULL WHERE instr(examples, ?1)
            AND id IN (SELECT grp FROM members WHERE conversation = ?1)""",
            (id,),
        )
        db.execute("DELETE FROM members WHERE conversation = ?", (id,))
        db.execute("DELETE FROM replies WHERE conversation = ?", (id,))
        db.execute("DELETE FROM conversations WHERE id = ?", (id,))
    db.commit()


def find_covered(db: sqlite3.Connection, suite: Suite) -> None:
    """Mark each kind of request that some case is like."""
    cases = [c for c in suite.cases if not c.disabled and c.review_status != "rejected"]
    asked = [[[turn.input for turn in c.script], c.simulate and c.simulate.goal] for c in cases]
    if set_note(db, "cases", digest(asked)):
        db.execute("UPDATE groups SET covered = NULL")
    query = "SELECT id, profile FROM groups WHERE kind = 'new' AND covered IS NULL"
    if rows := db.execute(query).fetchall():
        from casewright.audits.coverage.traffic import request_in

        rarity, index = rarity_in(db), defaultdict(list)
        for place, request in enumerate(set(map(request_in, cases))):
            features = dict.fromkeys(text_features(REQUEST, request), 1)
            for feature, value in vector_of(features, rarity).items():
                index[feature].append((place, value))
        for id, profile in rows:
            cosines: defaultdict[int, float] = defaultdict(float)
            for feature, value in vector_of(json.loads(profile), rarity).items():
                for place, theirs in index.get(feature, ()):
                    cosines[place] += value * theirs
            is_covered = max(cosines.values(), default=0) >= _COVERS
            db.execute("UPDATE groups SET covered = ? WHERE id = ?", (is_covered, id))
    db.commit()
