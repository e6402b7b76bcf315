"""What one studio holds while it runs."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from casewright.background.job import GRACE_S, BackgroundJob
from casewright.core import Case, Suite
from casewright.editing.undo import Reversal
from casewright.editing.wider_undo import MoveReversal
from casewright.storage.case_results import LastResults
from casewright.storage.history import RunStore
from casewright.studio.case_index import CaseIndex
from casewright.suites.versions import SuiteStore
from casewright.suites.workspace import FoundSuite, Workspace

if TYPE_CHECKING:
    from casewright.studio.chat_session import ChatSession
    from casewright.studio.upload import Upload
    from casewright.triage.interactive import GroupChange

T = TypeVar("T")


class RecentItems(Generic[T]):
    """Things that pages come back to. Past `most`, the one unused for longest is closed."""

    def __init__(self, most: int, close: Callable[[T], object] = lambda _: None) -> None:
        self._most, self._close, self._lock = most, close, threading.Lock()
        self._items: dict[str, T] = {}

    def put(self, item: T, id: str | None = None) -> str:
        id = id or secrets.token_hex(6)
        with self._lock:
            self._items[id] = item
            surplus = list(self._items)[: -self._most]
        for old in surplus:
            self.drop(old)
        return id

    def get(self, id: str) -> T | None:
        with self._lock:
            if id in self._items:
                self._items[id] = self._items.pop(id)
            return self._items.get(id)

    def items(self) -> list[tuple[str, T]]:
        with self._lock:
            return list(self._items.items())

    def drop(self, id: str) -> None:
        with self._lock:
            item = self._items.pop(id, None)
        if item is not None:
            self._close(item)

    def clear(self) -> None:
        for id in list(self._items):
            self.drop(id)


class Activity(NamedTuple):
    """A job, and the key of the suite that it is for."""

    job: BackgroundJob
    suite: str


class MaskingNotice(NamedTuple):
    """What an edit masked in a case."""

    text: str
    typed: Case
    #: The values that can be kept after all, with their kinds.
    values: dict[str, str]


@dataclass
class Studio:
    #: Signs reviews, approvals and labels.
    user: str
    versions: SuiteStore
    #: For new suites. It comes from the command line, and never from the browser.
    agent: str | None = None
    workspace: Workspace = field(default_factory=Workspace)
    history: RunStore = field(default_factory=RunStore)
    activities: list[Activity] = field(default_factory=list)
    #: The page that each job leads to when it is done.
    onward: dict[BackgroundJob, str] = field(default_factory=dict)
    chats: RecentItems[ChatSession] = field(
        default_factory=lambda: RecentItems(8, lambda chat: chat.end())
    )
    uploads: RecentItems[Upload] = field(
        default_factory=lambda: RecentItems(4, lambda files: files.close())
    )
    #: How to take back each recent edit, and the page to show then.
    undos: RecentItems[tuple[Reversal | MoveReversal, str]] = field(
        default_factory=lambda: RecentItems(50)
    )
    #: By the number of a job that extends a snapshot: its suite as it was, with that case alone.
    unextended: RecentItems[Suite] = field(default_factory=lambda: RecentItems(20))
    group_changes: RecentItems[GroupChange] = field(default_factory=lambda: RecentItems(50))
    #: For each suite, the monotonic time from which its inbox may score again unasked.
    next_scoring: dict[str, float] = field(default_factory=dict)
    #: By the whole hash of the masked case.
    masked: RecentItems[MaskingNotice] = field(default_factory=lambda: RecentItems(200))
    #: The tools that each agent declares.
    tools: RecentItems[Any] = field(default_factory=lambda: RecentItems(20))
    #: Finished runs never change, so what was worked out from one can be kept.
    reports: RecentItems[Any] = field(default_factory=lambda: RecentItems(2))
    figures: RecentItems[Any] = field(default_factory=lambda: RecentItems(1000))

    def __post_init__(self) -> None:
        self.last_results = LastResults(self.history)
        self.lock = threading.Lock()
        self._indexes: WeakKeyDictionary[FoundSuite, CaseIndex] = WeakKeyDictionary()
        self._latest: dict[Path, CaseIndex] = {}

    def index(self, found: FoundSuite) -> CaseIndex:
        assert found.suite is not None
        if found not in self._indexes:
            index = CaseIndex(found.suite, self._latest.get(found.path))
            self._indexes[found] = self._latest[found.path] = index
        return self._indexes[found]

    def is_busy(self, suite: str) -> bool:
        return any(key == suite and not job.is_over for job, key in self.activities)

    def close(self) -> None:
        for job, _ in self.activities:
            job.cancel()
        self.chats.clear()
        self.uploads.clear()
        for job, _ in self.activities:
            job.wait(GRACE_S + 1)
        self.workspace.close()
