"""Removing old runs from the history, and giving their space back."""

from __future__ import annotations

import sqlite3
from collections import Counter
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from casewright.core.report import RunInfo
from casewright.errors import Advice, CasewrightError, suggest_or_list
from casewright.files.atomic import os_errors
from casewright.storage.database import connect, transaction
from casewright.storage.find_report import HistoryLike, as_history
from casewright.storage.history import RunStore, run_lock_path

#: A new run is stored a moment before its process takes its lock.
_STARTING_DAYS = 60 / 86_400
#: Writers wait while the file is rewritten, so a run in progress is held up for no more than this.
_MOST_BYTES_BESIDE_A_RUN = 50_000_000


@dataclass(frozen=True)
class PrunedRuns:
    """What `prune_runs` removed, or in a dry run would remove."""

    dry_run: bool
    #: The runs' numbers, oldest first.
    removed: list[int] = field(default_factory=list)
    #: The runs that are past the limits and stay, each with the reason.
    protected: dict[int, str] = field(default_factory=dict)
    remaining: int = 0
    freed_bytes: int = 0
    #: The file was not shrunk, as that would have held up a run in progress.
    shrink_deferred: bool = False

    def to_data(self) -> dict[str, Any]:
        protected = [{"run": id, "reason": reason} for id, reason in self.protected.items()]
        return asdict(self) | {"protected": protected}


class _RunRow(NamedTuple):
    id: int
    suite: str
    run: RunInfo
    is_baseline: bool

    @property
    def age_days(self) -> float:
        """The time since it ended or else began, and 0 if that is unknown."""
        try:
            then = datetime.fromisoformat(self.run.finished_at or self.run.started_at or "")
        except ValueError:
            return 0
        return max(0, (datetime.now(UTC) - then.astimezone(UTC)).total_seconds() / 86_400)


def prune_runs(
    *,
    keep_days: float | None = None,
    keep_runs: int | None = None,
    suite: str | None = None,
    dry_run: bool = False,
    run_history: HistoryLike = None,
) -> PrunedRuns:
    """Remove old runs from the history, and shrink its file.

    A run stays if it is at most `keep_days` old, or among its suite's latest `keep_runs`. So do
    baselines, runs that are going or can be resumed, and each suite's latest run. `suite` names
    the only suite to prune. The result has the `removed` runs' numbers, which are never used
    again, and `freed_bytes`.
    """
    _require_limits(keep_days, keep_runs)
    history = as_history(run_history)
    rows = _read_rows(history)
    if suite is not None and suite not in (suites := {row.suite for row in rows}):
        hint = suggest_or_list(suite, sorted(suites))
        raise CasewrightError(f"the history has no run of a suite named {suite!r}", hint)
    if not rows:
        return PrunedRuns(dry_run)
    old = {row.id for row in _past_limits(rows, keep_days, keep_runs) if suite in (None, row.suite)}
    protected = _protected(history, rows, old)
    removed = sorted(old - protected.keys())
    if dry_run:
        return PrunedRuns(True, removed, protected, len(rows) - len(removed))
    before = _size(history)
    with connect(history.path) as database:
        removed = [id for id in removed if _remove(database, history, id)]
        is_deferred = not _shrink(database, history)
    freed = max(0, before - _size(history))
    return PrunedRuns(False, removed, protected, len(rows) - len(removed), freed, is_deferred)


def _require_limits(keep_days: float | None, keep_runs: int | None) -> None:
    if keep_days is None and keep_runs is None:
        hint = Advice("give {} or {}", keep_days=..., keep_runs=...)
        raise CasewrightError("say how much of the history to keep", hint)
    if keep_days is not None and not (isinstance(keep_days, int | float) and keep_days >= 0):
        raise CasewrightError(Advice("{} must be a number, 0 or more", keep_days=...))
    if keep_runs is not None and not (isinstance(keep_runs, int) and keep_runs >= 1):
        raise CasewrightError(Advice("{} must be a whole number, 1 or more", keep_runs=...))


def _read_rows(history: RunStore) -> list[_RunRow]:
    """Return every run, newest first."""
    if not history.path.exists():
        return []
    query = """SELECT id, suite, run_info, id IN (SELECT run FROM baselines)
        FROM runs ORDER BY id DESC"""
    with connect(history.path) as database:
        return [
            _RunRow(id, suite, RunInfo.model_validate_json(run), bool(is_baseline))
            for id, suite, run, is_baseline in database.execute(query).fetchall()
        ]


def _past_limits(rows: list[_RunRow], days: float | None, runs: int | None) -> list[_RunRow]:
    seen: Counter[str] = Counter()
    old = []
    for row in rows:
        seen[row.suite] += 1
        if seen[row.suite] > (runs or 0) and (days is None or row.age_days > days):
            old.append(row)
    return old


def _protected(history: RunStore, rows: list[_RunRow], old: set[int]) -> dict[int, str]:
    """Return those of the `old` runs that must stay, each with the reason."""
    reasons: dict[int, str] = {}
    latest: dict[str, int] = {}
    latest_whole: dict[str, int] = {}
    for row in rows:
        run = row.run
        latest.setdefault(row.suite, row.id)
        if run.complete and run.kind == "run" and not (run.is_partial or run.filters):
            latest_whole.setdefault(row.suite, row.id)
        if row.is_baseline:
            reasons[row.id] = "it is a baseline"
        elif _is_going(history, row):
            reasons[row.id] = "it is still going"
        elif not run.complete and run.kind == "run" and run.planned is not None:
            reasons[row.id] = "it can be resumed"
        elif row.id == latest[row.suite]:
            reasons[row.id] = "it is its suite's latest run"
        elif row.id == latest_whole.get(row.suite):
            reasons[row.id] = "it is its suite's latest whole run"

    def staying() -> list[_RunRow]:
        return [row for row in rows if row.id in reasons or row.id not in old]

    for row in staying():
        if (baseline := row.run.baseline or "").isdecimal():
            reasons.setdefault(int(baseline), f"it is the baseline of run {row.id}")
    # Otherwise `gate NAME` or `--baseline NAME` would quietly find an older run.
    namesakes = {(r.suite, r.run.name, r.run.complete): r for r in reversed(rows)}
    oldest = {row.run.name: row.id for row in staying()}
    for row in namesakes.values():
        if row.id > oldest.get(row.run.name, row.id):
            reasons.setdefault(row.id, "its name would otherwise find an older run")
    return {id: reasons[id] for id in sorted(old & reasons.keys())}


def _is_going(history: RunStore, row: _RunRow) -> bool:
    is_starting = not row.run.complete and row.age_days < _STARTING_DAYS
    return is_starting or history.is_being_written(row.id)


def _remove(database: sqlite3.Connection, history: RunStore, id: int) -> bool:
    """Remove a run, unless it has just become a baseline. Other writers get a turn after each."""
    with transaction(database):
        if database.execute("SELECT 1 FROM baselines WHERE run = ?", (id,)).fetchone():
            return False
        database.execute("DELETE FROM trials WHERE run = ?", (id,))
        database.execute("DELETE FROM comparisons WHERE run = ?", (id,))
        database.execute("DELETE FROM runs WHERE id = ?", (id,))
    leftovers = [run_lock_path(history, id)]
    if history.path.name == "history.db":  # A log's name does not say which history it is of.
        leftovers.append(history.path.with_name(f"run-{id}.log"))
    for path in leftovers:
        with os_errors("remove", path):
            path.unlink(missing_ok=True)
    return True


def _shrink(database: sqlite3.Connection, history: RunStore) -> bool:
    """Give the file's free pages back, and return False if that has to wait."""
    free, used = database.execute(
        """SELECT freelist_count, (page_count - freelist_count) * page_size
        FROM pragma_freelist_count, pragma_page_count, pragma_page_size"""
    ).fetchone()
    if not free:
        return True
    is_large = used > _MOST_BYTES_BESIDE_A_RUN
    if is_large and any(_is_going(history, row) for row in _read_rows(history)):
        return False
    database.execute("VACUUM")
    # This keeps writers out while it waits for readers. If it gives up, the last to close does it.
    database.execute("PRAGMA busy_timeout = 500")
    database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return True


def _size(history: RunStore) -> int:
    total = 0
    for path in history.path, Path(f"{history.path}-wal"):
        try:
            total += path.stat().st_size
        except FileNotFoundError:
            continue
    return total
