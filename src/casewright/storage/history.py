"""Run history and baselines. It holds raw traces, so it stays out of version control."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from casewright.core import Trial
from casewright.core.comparison import Comparison
from casewright.core.numbered import NumberedTrials
from casewright.core.report import Report, RunInfo, SuiteInfo
from casewright.core.trial import TRIALS
from casewright.errors import Advice, CasewrightError, suggest_or_list
from casewright.files.atomic import local_folder
from casewright.files.private import keep_folder_private
from casewright.storage.database import connect, transaction

_COMMIT_EVERY_S = 0.02


@dataclass(frozen=True)
class StoredRun:
    """A run in the history, without its trials."""

    suite: SuiteInfo
    run: RunInfo
    #: How many trials have each status, without the extra ones.
    counts: dict[str, int]
    is_baseline: bool

    def to_data(self) -> dict[str, Any]:
        return {
            "suite": self.suite.model_dump(mode="json"),
            "run": self.run.model_dump(mode="json"),
            "counts": self.counts,
            "is_baseline": self.is_baseline,
        }


class RunStore:
    """The history in one SQLite file, by default `.casewright/history.db`.

    Any number of processes can share it. A run is found by its number, or by its name; where
    several have one name, that is the latest.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self._is_default = path is None
        home = Path(os.environ.get("CASEWRIGHT_HOME") or ".casewright")
        self.path = (home / "history.db" if path is None else Path(path)).absolute()

    # Each operation has its own connection, so there is nothing to close; `with` is for habit.
    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def runs(self, suite: str | None = None, limit: int | None = None) -> list[StoredRun]:
        """Return the stored runs, newest first."""
        return self._find("?1 IS NULL OR suite = ?1", (suite,), limit)

    def report(self, run: str | int, suite: str | None = None) -> Report:
        """Return the report of a run, with its trials."""
        found = self.find(run, suite)
        trials = self.trials(found.run.id).in_order()
        with connect(self.path) as database:
            query = "SELECT comparison FROM runs LEFT JOIN comparisons ON run = id WHERE id = ?"
            if (row := database.execute(query, (found.run.id,)).fetchone()) is None:
                raise CasewrightError(f"run {found.run.name!r} has just been pruned")
            comparison = Comparison.model_validate_json(row[0]) if row[0] else None
        return Report(suite=found.suite, run=found.run, trials=trials, comparison=comparison)

    def find(self, run: str | int, suite: str | None = None) -> StoredRun:
        """Find a run by number or name. With `suite`, its runs are searched first."""
        text = str(run)
        if text.isdecimal() and len(text) < 19:
            found = self._find("id = ?", (int(text),), 1)
        else:
            found = self._find("name = ? AND suite = ?", (text, suite), 1)
            found = found or self._find("name = ?", (text,), 1)
        if not found:
            names = [str(stored.run.name) for stored in self.runs(limit=200)]
            raise CasewrightError(f"the history has no run {text!r}", suggest_or_list(text, names))
        return found[0]

    def trials(self, run_id: int | None) -> NumberedTrials:
        """Return a run's trials, in order, by their position in it."""
        query = "SELECT position, CAST(trial AS BLOB) FROM trials WHERE run = ? ORDER BY position"
        trials = NumberedTrials()
        with connect(self.path) as database:
            for position, line in database.execute(query, (run_id,)):
                trials.put(position, TRIALS.decode(line), line)
        return trials

    def is_being_written(self, run_id: int) -> bool:
        """Return whether some process is working on this run."""
        from filelock import FileLock, Timeout

        try:
            if (path := run_lock_path(self, run_id)).exists():
                FileLock(path).acquire(timeout=0).lock.release()
        except Timeout:
            return True
        return False

    def baseline(self, suite: str) -> Report | None:
        """Return the baseline of the suite with this name, if it has one."""
        found = self.baselines(suite)
        return self.report(str(found[0].run.id)) if found else None

    def baselines(self, suite: str | None = None) -> list[StoredRun]:
        return self._find("is_baseline AND (?1 IS NULL OR suite = ?1)", (suite,))

    def set_baseline(self, run: str | int) -> StoredRun:
        """Make a finished run its suite's baseline, in place of any other."""
        found = self.find(run)
        if not found.run.complete:
            hint = Advice("finish it with `casewright run --resume`")
            raise CasewrightError(f"run {found.run.name!r} is unfinished", hint)
        if shard := found.run.shard:
            hint = Advice("join the shards with `casewright merge`, and use that run")
            raise CasewrightError(f"run {found.run.name!r} is only shard {shard}", hint)
        if found.run.rerun_of:
            message = f"run {found.run.name!r} repeats only some cases of {found.run.rerun_of!r}"
            raise CasewrightError(message, "a baseline must be a whole run")
        found.run.require_live_model()
        with connect(self.path) as database:
            # If the run has just been pruned, the present baseline stays.
            statement = "INSERT OR REPLACE INTO baselines SELECT ?, id FROM runs WHERE id = ?"
            database.execute(statement, (found.suite.name, found.run.id))
        return self.find(str(found.run.id))

    def clear_baseline(self, suite: str) -> None:
        if not self.baselines(suite):
            hint = suggest_or_list(suite, (stored.suite.name for stored in self.baselines()))
            raise CasewrightError(f"no suite named {suite!r} has a baseline", hint)
        with connect(self.path) as database:
            database.execute("DELETE FROM baselines WHERE suite = ?", (suite,))

    def _find(
        self, where: str, values: tuple[Any, ...], limit: int | None = None
    ) -> list[StoredRun]:
        if not self.path.exists():
            return []
        if self._is_default:
            keep_folder_private(self.path.parent)
        query = f"""SELECT id, suite_info, run_info, id IN (SELECT run FROM baselines) is_baseline
            FROM runs WHERE {where} ORDER BY id DESC LIMIT {min(limit or -1, 2**62):d}"""
        counting = """SELECT status, count(*) FROM trials
            WHERE run = ?1 AND (?2 IS NULL OR position < ?2) GROUP BY status"""
        with connect(self.path) as database:
            return [
                StoredRun(
                    SuiteInfo.model_validate_json(suite),
                    info := RunInfo.model_validate_json(run),
                    dict(database.execute(counting, (id, info.planned)).fetchall()),
                    bool(is_baseline),
                )
                for id, suite, run, is_baseline in database.execute(query, values).fetchall()
            ]


class RunWriter:
    """Stores one run's trials as they finish, a few milliseconds' worth in each commit."""

    def __init__(self, database: sqlite3.Connection, suite: SuiteInfo, run: RunInfo) -> None:
        self._database = database
        self._rows: list[tuple[Any, ...]] = []
        self._due = 0.0
        self.run = run
        if run.id is None:
            with transaction(database):
                row = suite.name, suite.model_dump_json()
                id = database.execute("INSERT INTO runs VALUES (NULL, '', ?, ?, '')", row).lastrowid
                self.update(run.replace(id=id, name=run.name or f"{suite.name}-{id}"))

    def add(self, position: int, trial: Trial) -> None:
        text = TRIALS.encode(trial).decode()
        self._rows.append((self.run.id, position, trial.case, trial.status, text))
        self.commit(if_due=True)

    def commit(self, *, if_due: bool = False) -> None:
        if self._rows and not (if_due and time.monotonic() < self._due):
            with transaction(self._database):
                statement = "INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?, ?)"
                self._database.executemany(statement, self._rows)
            self._rows, self._due = [], time.monotonic() + _COMMIT_EVERY_S

    def update(self, run: RunInfo, comparison: Comparison | None = None) -> None:
        self.commit()
        if comparison is not None:  # First, so that the run is never complete without it.
            statement = "INSERT OR REPLACE INTO comparisons VALUES (?, ?)"
            self._database.execute(statement, (run.id, comparison.model_dump_json()))
        row = run.name, run.model_dump_json(), run.id
        self._database.execute("UPDATE runs SET name = ?, run_info = ? WHERE id = ?", row)
        self.run = run


def run_lock_path(history: RunStore, run_id: int | None) -> Path:
    return history.path.with_name(f"{history.path.name}.run-{run_id}.lock")


@contextmanager
def writing(history: RunStore, suite: SuiteInfo, run: RunInfo) -> Iterator[RunWriter]:
    """Begin a run, or go on with the one that has `run.id`. One process writes it at a time."""
    from filelock import FileLock, Timeout

    if history._is_default:
        local_folder()
    with connect(history.path) as database:
        writer = RunWriter(database, suite, run)
        lock_path = run_lock_path(history, writer.run.id)
        try:
            # Not at once, as `is_being_written` may hold it for a moment.
            held = FileLock(lock_path).acquire(timeout=0.2)
        except Timeout:
            raise CasewrightError(f"run {run.name!r} is still going, in another process") from None
        with held:
            try:
                yield writer
            finally:
                writer.commit()
        if writer.run.complete:
            lock_path.unlink(missing_ok=True)
