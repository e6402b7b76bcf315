"""The inbox of one suite: what went wrong in production, and what has been done about it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from casewright.core import Suite
from casewright.core.base import parse_time
from casewright.errors import Advice, CasewrightError, Problem, count
from casewright.files.atomic import require_writable, write_text
from casewright.files.text import PathLike
from casewright.storage.rewrites import are_cases_unchanged, is_unchanged
from casewright.storage.suite_files import SuiteFile
from casewright.suites.load import open_suite_file, suite_from
from casewright.trace_store.store import TraceStore
from casewright.triage.decisions import GroupRecord, read_records
from casewright.triage.groups import InboxGroup, read_groups
from casewright.triage.importing import import_files
from casewright.triage.rates import Trends, iso_time, online_expectations, read_trends
from casewright.triage.sources import find_sources, only_suite
from casewright.triage.state import open_state, sole_updater, state_path
from casewright.triage.updating import InboxUpdate, ScoringOptions, update_state, with_totals
from casewright.triage.view import InboxView

if TYPE_CHECKING:
    from casewright.ingest.incident_case import RightOutcome
    from casewright.runs.run_log import Progress
    from casewright.triage.conversations import MaskedConversation
    from casewright.triage.proof import GroupTest

_MOST_PERIODS = 2000
NO_CHECKS = (
    "the suite has no check for every case, so only errors and feedback are grouped; "
    "add some under its `expect`, such as `grounded`, `no_pii` and `no_repeated_calls`"
)


@dataclass(frozen=True)
class InboxDrafts:
    """What a scheduled job did."""

    #: Of the cases that it made, and of those that it ran again.
    tests: list[GroupTest]
    markdown: str
    notices: list[str]

    def to_data(self) -> dict[str, Any]:
        return vars(self) | {"tests": [test.to_data() for test in self.tests]}


class Inbox:
    """Production's conversations, scored with a suite's checks and grouped by what went wrong.

    `traces` is a trace store, or files and folders to import into the project's. Without `suite`
    it takes the project's only one. Call `update` first. All that the methods return is masked.
    Threads and processes may share an inbox.
    """

    def __init__(
        self, suite: PathLike | None = None, traces: PathLike | Iterable[PathLike] = ()
    ) -> None:
        self.suite_file = only_suite() if suite is None else Path(suite)
        self._parsed: tuple[SuiteFile, Suite] | None = None
        name = self._suite().name
        self._folder, self._files = find_sources(traces)
        self._state = state_path(self._folder, name)

    def update(
        self,
        *,
        quiet_minutes: float = 10,
        max_spend_usd: float | None = None,
        judge_sample: float = 0.1,
        cluster: str | None = None,
        progress: Callable[[int], object] = lambda scored: None,
    ) -> InboxUpdate:
        """Score and group each conversation that has finished or changed since the last update.

        A session is finished after `quiet_minutes`. With `max_spend_usd`, a cap for each day, the
        suite's judge is asked about the share `judge_sample` of the conversations. With
        `cluster`, a Dask scheduler or `local`, its workers apply the checks that need no judge.
        """
        options = ScoringOptions(quiet_minutes, max_spend_usd, judge_sample, cluster)
        suite, records = self._suite(), read_records(self.suite_file)
        with (
            TraceStore(self._folder) as store,
            open_state(self._state) as db,
            sole_updater(self._state) as is_alone,
            ExitStack() as stack,
        ):
            if not is_alone:
                notice = "another process is scoring, so this may be out of date"
                return with_totals(db, InboxUpdate(notices=[notice]))
            notices = import_files(store, self._files) if self._files else []
            done = update_state(db, self._state, store, suite, records, options, progress, stack)
        if notices := notices + done.notices:
            from casewright.suites.masking_policy import policy_for

            done.notices = list(map(policy_for(suite=suite).mask_text, notices))
        done.notices += [] if online_expectations(suite) else [NO_CHECKS]
        return done

    def groups(self, *, closed: bool = False, limit: int | None = 20) -> list[InboxGroup]:
        """Return what went wrong and then what is new, each by how many users met it.

        `limit` holds for each of the two. With `closed`, guarded and dismissed groups follow.
        """
        if limit is not None and limit < 1:
            raise CasewrightError(Advice("{} must be 1 or more", limit=...))
        with self._open() as view:
            groups = read_groups(view.db, view.suite, view.records)
            parts = (
                [g for g in groups if g.needs_work and g.kind != "new"],
                [g for g in groups if g.needs_work and g.kind == "new"],
                [g for g in groups if closed and not g.needs_work],
            )
            return [view.described(group) for part in parts for group in part[:limit]]

    def group(self, id: str) -> InboxGroup:
        """Return one group. The id of one that was merged gives the group that took it in."""
        with self._open() as view:
            return view.described(view.find(id))

    def conversations(self, group: str, *, limit: int = 50, offset: int = 0) -> list[str]:
        """Return the ids of a group's conversations, newest first."""
        query = """SELECT conversation FROM members WHERE grp = ?
            ORDER BY at DESC, conversation LIMIT ? OFFSET ?"""
        with self._open() as view:
            return [id for (id,) in view.db.execute(query, (view.find(group).id, limit, offset))]

    def conversation(self, id: str) -> MaskedConversation:
        """Return one conversation, with its trace, its feedback and its checks' results."""
        with self._open() as view:
            if not view.db.execute("SELECT 1 FROM runs WHERE conversation = ?", (id,)).fetchone():
                raise CasewrightError("there is no such conversation", "it may have been pruned")
            return view.reader.masked(id)

    def trends(
        self, *, by: Literal["day", "hour"] = "day", periods: int = 7, until: str | None = None
    ) -> Trends:
        """Return each rate over the last `periods`, and an alert for each that has really risen."""
        if by not in ("day", "hour"):
            raise CasewrightError(Advice("give {}", by=("day", "hour")))
        if not 1 <= periods <= _MOST_PERIODS:
            raise CasewrightError(Advice(f"{{}} must be from 1 to {_MOST_PERIODS:,}", periods=...))
        with open_state(self._state) as db:
            return read_trends(db, _seconds("until", until), periods, 24 if by == "day" else 1)

    def test(
        self,
        group: str,
        outcome: RightOutcome | None = None,
        *,
        repetitions: int = 5,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> GroupTest:
        """Give a group a masked case if it needs one, and replay its case on today's agent.

        The group is guarded once a case that has reproduced the fault passes. `outcome` says what
        was right in its first example, for a fault that no check can see.
        """
        from casewright.triage.testing import test_group

        with self._open() as view:
            return test_group(view, view.find(group), outcome, repetitions, dry_run, progress)

    def dismiss(self, group: str, note: str | None = None) -> InboxGroup:
        """Take a group off the list, however often it comes again."""
        from casewright.suites.masking_policy import policy_for

        with self._open() as view:
            note = note and policy_for(suite=view.suite).mask_text(note)
            return view.decide(group, lambda record: record.replace(dismissed=True, note=note))

    def reopen(self, group: str) -> InboxGroup:
        """Undo a dismissal, or else drop the proof of a guarded group's fix."""

        def reopened(record: GroupRecord) -> GroupRecord:
            if record.dismissed:
                return record.replace(dismissed=False, note=None)
            return record.replace(fix=None, seen_again_at=None)

        with self._open() as view:
            return view.decide(group, reopened)

    def deployed(self, *groups: str, at: str | None = None) -> list[InboxGroup]:
        """Record when fixes went live: those of `groups`, or all that have no such time yet.

        Only a conversation after that time reopens a group.
        """
        when = _seconds("at", at)

        def with_time(record: GroupRecord) -> GroupRecord:
            if record.fix is None:
                hint = Advice("`casewright inbox test` proves one")
                raise CasewrightError(f"{record.id} has no proved fix to deploy", hint)
            return record.replace(fix=record.fix.replace(deployed_at=iso_time(when)))

        with self._open() as view:
            waiting = (
                id
                for id, record in view.records.items()
                if record.fix and not record.fix.deployed_at
                if parse_time(record.fix.at).timestamp() <= when
            )
            return [view.decide(id, with_time) for id in groups or list(waiting)]

    def drafts(
        self,
        *,
        markdown: PathLike | None = None,
        limit: int = 5,
        min_users: int = 2,
        repetitions: int = 5,
        progress: Progress | None = None,
    ) -> InboxDrafts:
        """Do a scheduled job's work: draft cases, prove fixes, and summarise for a pull request.

        At most `limit` drafts wait for review at a time, so doing it again changes nothing.
        """
        from casewright.triage.summary import inbox_markdown
        from casewright.triage.testing import draft_cases

        if markdown:
            _require_markdown(Path(markdown))
        with self._open() as view:
            tests, notices = draft_cases(view, limit, min_users, repetitions, progress)
            groups = read_groups(view.db, view.suite, view.records)
            drafted = [view.find(id) for id, r in view.records.items() if r.kind == "new"]
            groups += [g for g in drafted if g.case and view.awaits_review(g.case)]
            shown = [
                view.described(group)
                for group in groups
                if group.users >= min_users or group.detail
            ]
            waiting = with_totals(view.db, InboxUpdate()).waiting
            text = inbox_markdown(view.suite.name, shown, self.trends().alerts)
        if waiting:
            notices.append(f"{count(waiting, 'unfinished conversation')} left for the next job")
        if markdown:
            write_text(Path(markdown), text)
        return InboxDrafts(tests, text, notices)

    def _suite(self) -> Suite:
        """Return the suite as it is now. It is parsed again only if its files have changed."""
        with suppress(CasewrightError):
            if (
                (kept := self._parsed)
                and is_unchanged(kept[0].main)
                and are_cases_unchanged(kept[0])
            ):
                return kept[1]
        file = open_suite_file(self.suite_file)
        self._parsed = file, (suite := suite_from(file))
        return suite

    @contextmanager
    def _open(self) -> Iterator[InboxView]:
        with TraceStore(self._folder) as store, open_state(self._state) as db:
            yield InboxView(db, store, self.suite_file, self._suite())


def _seconds(name: str, text: str | None) -> float:
    try:
        return time.time() if text is None else parse_time(text).timestamp()
    except (ValueError, OverflowError):
        message = Advice("{} is not a date or time", **{name: ...})
        raise CasewrightError(message, "write it like 2025-06-01T09:30:00Z") from None


def _require_markdown(path: Path) -> None:
    require_writable(path)
    if path.suffix.lower() in (".yaml", ".yml", ".json", ".jsonl", ".db"):
        raise CasewrightError(Problem("this is no name for a Markdown file", file=str(path)))
