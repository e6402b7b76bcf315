"""Giving each new member its group, and keeping the groups' ids."""

from __future__ import annotations

import json
import math
import sqlite3
from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache, partial

from casewright.core import digest
from casewright.core.base import parse_time
from casewright.triage.clustering import MOST_OPEN, Clustering, Rarity, WordCluster, commonest
from casewright.triage.decisions import GroupRecord
from casewright.triage.features import TOOLS, WRITE
from casewright.triage.state import get_note, set_note

_FEATURES_KEPT = 80
_BATCH = 20_000
_PUT = """INSERT INTO groups (id, cause, kind, size, profile) VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET size = excluded.size, profile = excluded.profile,
    summary = NULL, covered = NULL"""


def rarity_in(db: sqlite3.Connection) -> Rarity:
    """Return the weight of a feature, which is less the more conversations have it."""
    total = get_note(db, "counted", 0)

    @cache
    def rarity(feature: str) -> float:
        if feature[0] == TOOLS:  # A rare look-up is most often only an extra one.
            return 2 if feature.startswith(WRITE) else 1
        row = db.execute("SELECT count FROM words WHERE word = ?", (feature,)).fetchone()
        # The floor keeps a name or a typo from outweighing all other words.
        return math.log(1 + (total + 1) / ((row[0] if row else 0) + 1 + total / 50))

    return rarity


def seed_groups(db: sqlite3.Connection, records: Mapping[str, GroupRecord]) -> None:
    """Add the groups that only the suite's records know, as on a new machine or after a merge."""
    for record in records.values():
        if not db.execute("SELECT 1 FROM groups WHERE id = ?", (record.id,)).fetchone():
            size, profile = max(record.profile.values(), default=0), json.dumps(record.profile)
            db.execute(_PUT, (record.id, record.cause, record.kind, size, profile))
            db.execute("DELETE FROM aliases WHERE id = ?", (record.id,))
            set_note(db, "seeded", get_note(db, "seeded", {}) | {record.cause: record.kind})
    db.commit()


def assign_groups(db: sqlite3.Connection, records: Mapping[str, GroupRecord]) -> None:
    """Put each member that has no group in one. The suite's `records` give theirs their ids."""
    seed_groups(db, records)
    causes = dict(db.execute("SELECT DISTINCT cause, kind FROM members WHERE grp IS NULL"))
    causes |= get_note(db, "seeded", {})
    rarity = rarity_in(db)
    for cause, kind in causes.items():
        while _assign_batch(db, cause, kind, rarity, records):
            db.commit()
    set_note(db, "seeded", {})
    db.commit()


def _assign_batch(
    db: sqlite3.Connection, cause: str, kind: str, rarity: Rarity, pinned: Mapping[str, GroupRecord]
) -> bool:
    """Assign some members of one cause, and return whether more may be waiting."""
    query = """SELECT conversation, features, at FROM members INDEXED BY members_of
        WHERE grp IS NULL AND cause = ? ORDER BY at, conversation LIMIT ?"""
    members = db.execute(query, (cause, _BATCH)).fetchall()
    clustering = Clustering(kind, _clusters_of(db, cause, pinned), rarity, pinned)
    places: dict[str, tuple[str, float]] = {}
    fixes, latest = _fix_times(cause, pinned), {features: at for _, features, at in members}
    for features, times in Counter(features for _, features, _ in members).most_common():
        if features:
            new_id = partial(_free_id, db, cause, features)
            fixed = [id for id, at in fixes.items() if at < (latest[features] or 0)]
            places[features] = clustering.add(features.split(), times, new_id, fixed), 0.0
        else:  # The cause says it all, so its one group has the same id on any machine.
            places[features] = group_id(cause), 1.0
            db.execute(_PUT, (group_id(cause), cause, kind, 0, "{}"))
    clustering.merge()
    # The first members were placed when the clusters were still vague.
    for features, (id, _) in places.items():
        if features:
            nearest, fit = clustering.nearest(features.split())
            places[features] = nearest.id if nearest else clustering.survivor_of(id), fit
    for each in clustering.changed.values():
        profile = json.dumps(commonest(each.counts, _FEATURES_KEPT))
        db.execute(_PUT, (each.id, cause, kind, each.size, profile))
    for gone in clustering.merged:
        _redirect(db, gone, clustering.survivor_of(gone))
    db.executemany(
        "UPDATE members SET grp = ?, fit = ?, features = NULL WHERE conversation = ? AND cause = ?",
        [(*places[features], conversation, cause) for conversation, features, _ in members],
    )
    outdated = {(id,) for id, _ in places.values()}
    db.executemany("UPDATE groups SET summary = NULL WHERE id = ?", outdated)
    return len(members) == _BATCH


def _fix_times(cause: str, records: Mapping[str, GroupRecord]) -> dict[str, float]:
    """Return when each group of a cause was fixed. A thumbs-down has no cause but its words."""
    return {
        record.id: parse_time(record.fix.at).timestamp()
        for record in records.values()
        if record.cause == cause and record.fix and not record.dismissed
        if record.kind not in ("feedback", "new")
    }


def _clusters_of(db: sqlite3.Connection, cause: str, pinned: Collection[str]) -> list[WordCluster]:
    query = """SELECT id, size, profile, (SELECT count(*) FROM members WHERE grp = groups.id)
        FROM groups WHERE cause = ? AND profile != '{}' ORDER BY size DESC, rowid DESC"""
    return [
        WordCluster(id, size, Counter(json.loads(profile)), earlier_size=members)
        for place, (id, size, profile, members) in enumerate(db.execute(query, (cause,)))
        if place < MOST_OPEN or id in pinned
    ]


def group_id(*parts: object) -> str:
    return "g" + digest(parts)[:9]


def _free_id(db: sqlite3.Connection, cause: str, features: str) -> str:
    query = "SELECT 1 FROM groups WHERE id = ?1 UNION SELECT 1 FROM aliases WHERE id = ?1"
    id = group_id(cause, features)
    while db.execute(query, (id,)).fetchone():
        id = group_id(id)
    return id


def _redirect(db: sqlite3.Connection, gone: str, kept: str) -> None:
    """Move a merged group's members. Its id goes on working, for the group that took it in."""
    db.execute("UPDATE members SET grp = ? WHERE grp = ?", (kept, gone))
    if db.execute("DELETE FROM groups WHERE id = ?", (gone,)).rowcount:
        db.execute("UPDATE aliases SET grp = ? WHERE grp = ?", (kept, gone))
        db.execute("INSERT OR REPLACE INTO aliases VALUES (?, ?)", (gone, kept))
