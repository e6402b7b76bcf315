"""One look at an inbox: its state, its store, and its suite with the groups' records."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from casewright.core import Suite
from casewright.errors import Advice, CasewrightError
from casewright.files.atomic import locked
from casewright.storage.drafts import require_draft
from casewright.trace_store.store import TraceStore
from casewright.triage.decisions import GroupRecord, read_records, records_folder, write_record
from casewright.triage.grouping import seed_groups
from casewright.triage.groups import GroupExample, InboxGroup, read_groups

if TYPE_CHECKING:
    from casewright.triage.examples import GroupReader


class InboxView:
    def __init__(
        self, db: sqlite3.Connection, store: TraceStore, suite_file: Path, suite: Suite
    ) -> None:
        self.db, self.store, self.suite_file, self.suite = db, store, suite_file, suite
        self.records = read_records(suite_file)
        seed_groups(db, self.records)

    @cached_property
    def reader(self) -> GroupReader:
        from casewright.triage.examples import GroupReader

        return GroupReader(self.db, self.store, self.suite)

    def find(self, id: str) -> InboxGroup:
        """Return a group without its title and examples, by its id or a former one."""
        alias = self.db.execute("SELECT grp FROM aliases WHERE id = ?", (id,)).fetchone()
        for group in read_groups(self.db, self.suite, self.records, alias[0] if alias else id):
            return group
        hint = Advice("`casewright inbox` lists them")
        raise CasewrightError("there is no group with this id", hint)

    def described(self, group: InboxGroup) -> InboxGroup:
        """Add the title and examples. They are kept until one leaves, or the group has doubled."""
        row = self.db.execute("SELECT examples FROM groups WHERE id = ?", (group.id,)).fetchone()
        kept = json.loads(row[0]) if row and row[0] else None
        query = "SELECT 1 FROM members WHERE conversation = ? AND grp = ?"
        masking = self.suite.masking.to_data()
        if not (
            kept
            and kept["masking"] == masking
            and group.users < 2 * kept["users"] + (not group.users)
            and all(
                self.db.execute(query, (example["conversation"], group.id)).fetchall()
                for example in kept["examples"]
            )
        ):
            kept = self.reader.describe(group.id) | {"users": group.users, "masking": masking}
            with self.db:
                update = "UPDATE groups SET examples = ? WHERE id = ?"
                self.db.execute(update, (json.dumps(kept), group.id))
        title = self.records[group.id].title if group.id in self.records else kept["title"]
        return replace(group, title=title, examples=[GroupExample(**e) for e in kept["examples"]])

    def awaits_review(self, case: str) -> bool:
        return any(c.id == case and c.review_status == "needs_review" for c in self.suite.cases)

    def record_of(self, group: InboxGroup) -> GroupRecord:
        """Return a group's record, or a new one that is not written yet."""
        if group.id in self.records:
            return self.records[group.id]
        [(cause,)] = self.db.execute("SELECT cause FROM groups WHERE id = ?", (group.id,))
        title, profile = self.described(group).title, self.reader.profile(group.id)
        return GroupRecord(id=group.id, title=title, kind=group.kind, cause=cause, profile=profile)

    def decide(self, id: str, change: Callable[[GroupRecord], GroupRecord]) -> InboxGroup:
        """Change a group's record as it is on disk now, and return the group."""
        require_draft(self.suite_file)
        group = self.find(id)
        record = self.record_of(group)
        with locked(records_folder(self.suite_file)):
            self.records = read_records(self.suite_file)
            record = self.records.get(group.id, record)
            if (changed := change(record)) != record:
                write_record(self.suite_file, changed)
                self.records[group.id] = changed
        return self.described(self.find(group.id))
