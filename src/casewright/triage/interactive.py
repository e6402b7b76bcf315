"""An inbox for a front end in which time passes between showing a group and acting on it.

Each action names the state that was shown, is refused if that has changed, and can be undone.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple

from casewright.core import Case, Suite, canonical, digest
from casewright.editing.undo import Reversal
from casewright.errors import CasewrightError, Problem
from casewright.files.atomic import locked
from casewright.ingest.incident_case import RightOutcome
from casewright.privacy.disarming import PLACEHOLDER
from casewright.suites.masked_edit import whole_hash
from casewright.suites.transaction import Edit, edit_suite, open_cached
from casewright.trace_store.store import TraceStore
from casewright.triage.conversations import MaskedConversation
from casewright.triage.decisions import (
    GroupRecord,
    read_records,
    records_folder,
    remove_record,
    write_record,
)
from casewright.triage.groups import InboxGroup, flaw_in, read_groups
from casewright.triage.importing import is_imported
from casewright.triage.inbox import Inbox
from casewright.triage.proof import GroupTest
from casewright.triage.rates import iso_time
from casewright.triage.state import open_state
from casewright.triage.testing import needs_a_case, test_group
from casewright.triage.updating import InboxUpdate, find_covered, is_up_to_date, with_totals
from casewright.triage.view import InboxView

#: The checks that find faults in any conversation, with no options.
USUAL_CHECKS = ("grounded", "no_pii", "no_repeated_calls")
_acting = threading.Lock()

Stage = Literal[
    "no_case",
    "not_guarding",
    "untried",
    "unproved",
    "reproduces",
    "guarded",
    "covered",
    "dismissed",
]


class InboxStatus(NamedTuple):
    """What an inbox holds, as of its last update."""

    totals: InboxUpdate
    #: An update would have something to do.
    is_behind: bool
    #: When its newest conversation began.
    latest_at: str | None


class GroupProgress(NamedTuple):
    """How far a group has come on its way to being guarded."""

    group: InboxGroup
    stage: Stage
    case: Case | None
    #: Its case has proved no fix, so a new one would take its place.
    is_replaceable: bool
    is_deployed: bool
    #: What an action must be given, to show that it was asked for in this state.
    seen: str


class DatedConversation(NamedTuple):
    """A masked conversation, and when it joined its group."""

    at: str | None
    shown: MaskedConversation


@dataclass(frozen=True)
class GroupChange:
    """What one action did to a group's record, and to the suite."""

    suite_file: Path
    before: GroupRecord | None
    after: GroupRecord
    edit: Reversal | None = None

    def undo(self) -> None:
        """Put both back. If either has changed since, write nothing. Trying a case is no change."""
        with _acting, locked(records_folder(self.suite_file)):
            now = read_records(self.suite_file).get(self.after.id)
            if now and self.edit:
                now = now.replace(reproduction=self.after.reproduction)
            if now is None or now.to_data() != self.after.to_data():
                raise _stale("this was changed again since, so it cannot be undone")
            if self.edit:
                self.edit.apply()
            if self.before:
                write_record(self.suite_file, self.before)
            else:
                remove_record(self.suite_file, self.after.id)


class InteractiveInbox(Inbox):
    """An `Inbox` for a process that stays open. Nothing here scores traffic or runs the agent."""

    def status(self) -> InboxStatus:
        with TraceStore(self._folder) as store, open_state(self._state) as db:
            is_current = is_up_to_date(db, store, self._suite()) and is_imported(store, self._files)
            [(latest,)] = db.execute("SELECT max(at) FROM conversations")
            totals = with_totals(db, InboxUpdate())
        return InboxStatus(totals, not is_current, None if latest is None else iso_time(latest))

    def ranked(self) -> list[InboxGroup]:
        """Return all groups, without the titles and examples that `described` adds."""
        with self._open() as view:
            find_covered(view.db, view.suite)
            return read_groups(view.db, view.suite, view.records)

    def described(self, groups: Sequence[InboxGroup]) -> list[InboxGroup]:
        with self._open() as view:
            return list(map(view.described, groups))

    def progress(self, group: str) -> GroupProgress:
        with self._open() as view:
            return _progress_of(view, view.described(view.find(group)))

    def groups_of(self, conversation: str) -> list[GroupProgress]:
        query = "SELECT DISTINCT grp FROM members WHERE conversation = ? AND grp IS NOT NULL"
        with self._open() as view:
            ids = view.db.execute(query, (conversation,)).fetchall()
            return [_progress_of(view, view.described(view.find(id))) for (id,) in ids]

    def members(self, group: str, limit: int, offset: int) -> list[DatedConversation]:
        """Return a group's conversations, newest first."""
        query = """SELECT at, conversation FROM members WHERE grp = ?
            ORDER BY at DESC, conversation LIMIT ? OFFSET ?"""
        with self._open() as view:
            rows = view.db.execute(query, (view.find(group).id, limit, offset)).fetchall()
            return [
                DatedConversation(at and iso_time(at), view.reader.masked(id)) for at, id in rows
            ]

    def to_ask_about(self, group: str, conversation: str | None = None) -> MaskedConversation:
        """Return the conversation that a case would be made of, up to the turn that went wrong."""
        with self._open() as view:
            found = view.find(group)
            fix = view.record_of(found).fix
            after = fix.live_from if fix and found.state == "reopened" else None
            occurrence = view.reader.one_of(found.id, conversation, after)
            shown = view.reader.masked(occurrence.conversation.id)
        turns = shown.trace.turns[: occurrence.symptom.turn + 1]
        return replace(shown, trace=shown.trace.replace(turns=turns))

    def add_case(
        self, group: str, seen: str, conversation: str | None, outcome: RightOutcome | None
    ) -> tuple[GroupTest, GroupChange]:
        """Give a group a case, of `conversation` or else of a typical one, and do not run it."""
        if outcome is not None:
            _require_usable(outcome)
        with self._as_seen(group, seen) as (view, found):
            record, suite = view.records.get(found.id), view.suite
            made = test_group(view, found, outcome, 0, False, None, conversation=conversation)
            if not made.is_new:
                raise _stale("this has a test already")
            edit = Reversal.of(Edit(suite, self._suite(), self.suite_file))
            # Another edit may have come in between.
            own = replace(
                edit,
                cases={id: pair for id, pair in edit.cases.items() if id == made.case},
                places={},
                settings={key: pair for key, pair in edit.settings.items() if key == "tools"},
            )
            return made, GroupChange(self.suite_file, record, view.records[found.id], own)

    def decide(self, group: str, seen: str, decision: Callable[[str], object]) -> GroupChange:
        """Call `dismiss`, `reopen` or `deployed` with the group's id."""
        with self._as_seen(group, seen) as (view, found):
            before = view.records.get(found.id)
            decision(found.id)
            after = read_records(self.suite_file).get(found.id)
        if after is None or after == before:
            raise _stale("this has been done already")
        return GroupChange(self.suite_file, before, after)

    def require_case(self, group: str) -> str:
        """Return the group's id, if `test` would only run its case, and make none."""
        progress = self.progress(group)
        if progress.stage in ("no_case", "dismissed"):
            raise _stale()
        return progress.group.id

    @contextmanager
    def _as_seen(self, group: str, seen: str) -> Iterator[tuple[InboxView, InboxGroup]]:
        with _acting, self._open() as view:
            found = view.find(group)
            if _progress_of(view, found).seen != seen:
                raise _stale()
            yield view, found

    def _suite(self) -> Suite:
        return open_cached(self.suite_file).suite


def add_usual_checks(suite_file: Path) -> Edit:
    """Hold every case of a suite, and so every conversation, to `USUAL_CHECKS`."""
    checks = dict.fromkeys(USUAL_CHECKS, True)
    return edit_suite(suite_file, lambda suite: suite.replace(expect=checks | suite.expect))


def _progress_of(view: InboxView, group: InboxGroup) -> GroupProgress:
    record = view.records.get(group.id)
    case = view.suite.case(group.case) if group.case else None
    fix = record.fix if record else None
    seen = digest([group.id, group.state, record and record.to_data(), case and whole_hash(case)])
    is_replaceable = case is not None and not (fix and fix.case == case.id)
    stage = _stage_of(view.suite, group, record, case)
    return GroupProgress(
        group, stage, case, is_replaceable, bool(fix and fix.deployed_at), seen[:16]
    )


def _stage_of(
    suite: Suite, group: InboxGroup, record: GroupRecord | None, case: Case | None
) -> Stage:
    if group.state in ("dismissed", "guarded"):
        return "dismissed" if group.state == "dismissed" else "guarded"
    if record is None or needs_a_case(group, record):
        return "no_case"
    if flaw_in(suite, case, None):
        return "not_guarding"
    if group.kind == "new":
        return "covered"
    proof = record.reproduction
    if proof is None or flaw_in(suite, case, proof):
        return "untried"
    return "reproduces" if proof.failed else "unproved"


def _require_usable(outcome: RightOutcome) -> None:
    if outcome.is_empty:
        raise CasewrightError("say at least one thing that would have been right")
    problems = [
        Problem(
            f"{found[0]} only stands for something that was masked",
            "leave it out, or use the words around it",
            path=(name,),
        )
        for name, given in {**outcome.expect, "effects": outcome.effects}.items()
        if (found := PLACEHOLDER.search(canonical(given)))
    ]
    if problems:
        raise CasewrightError(problems)


def _stale(message: str = "this has changed since the page was opened") -> CasewrightError:
    return CasewrightError(Problem(message, code="stale"))
