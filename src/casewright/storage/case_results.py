"""The history of each case, followed through renames of its suite and moves to another."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from typing import NamedTuple

from casewright.core import Status, Trial
from casewright.core.outcome import outcome_of
from casewright.core.report import RunInfo
from casewright.files.atomic import local_folder
from casewright.storage.database import connect, transaction
from casewright.storage.history import RunStore
from casewright.storage.renames import CaseMove, Renames, read_renames, record_move, record_rename

_NO_LIMIT = 2**62


class CaseRun(NamedTuple):
    """One case in one run, under the suite name and the id that it had there."""

    run: RunInfo
    suite: str
    case: str
    trials: list[Trial]

    @property
    def status(self) -> Status:
        return outcome_of(self.trials)


class LastResult(NamedTuple):
    run: int
    #: The id that the case had in that run.
    case: str
    case_hash: str
    status: Status


def rename_runs(history: RunStore, old: str, new: str) -> None:
    """File a suite's runs and its baseline under another name."""
    if old == new:
        return
    local_folder()
    if history.path.exists():
        with connect(history.path) as database, transaction(database):
            info = "suite_info = json_set(suite_info, '$.name', ?2)"
            database.execute(f"UPDATE runs SET suite = ?2, {info} WHERE suite = ?1", (old, new))
            query = "UPDATE OR REPLACE baselines SET suite = ?2 WHERE suite = ?1"
            database.execute(query, (old, new))
    record_rename(history.path, old, new)


def follow_move(history: RunStore, source: str, target: str, ids: dict[str, str]) -> None:
    """Record that cases have moved, so that their new suite finds their past results."""
    if source != target and (newest := history.runs(limit=1)):
        move = CaseMove(from_suite=source, to_suite=target, ids=ids, last_run=newest[0].run.id or 0)
        record_move(history.path, move)


def runs_of_case(history: RunStore, suite: str, case: str, limit: int) -> list[CaseRun]:
    """Return the latest runs in which the case was played, newest first."""
    if not history.path.exists():
        return []
    query = """SELECT id, run_info FROM runs WHERE suite = ? AND id > ? AND id <= ? AND EXISTS (
        SELECT 1 FROM trials WHERE run = id AND case_id = ? AND status != 'skipped')
        ORDER BY id DESC LIMIT ?"""
    found: list[CaseRun] = []
    for name, id, after, until in _past_names(read_renames(history.path), suite, case):
        with connect(history.path) as database:
            rows = database.execute(query, (name, after, until, id, limit - len(found))).fetchall()
            for number, run in rows:
                trials = trials_of_case(history, number, id)
                found.append(CaseRun(RunInfo.model_validate_json(run), name, id, trials))
    return found


def trials_of_case(history: RunStore, run: int, case: str) -> list[Trial]:
    query = "SELECT trial FROM trials WHERE run = ? AND case_id = ? ORDER BY +position"
    with connect(history.path) as database:
        return [Trial.model_validate_json(text) for (text,) in database.execute(query, (run, case))]


def current_name(history: RunStore, suite: str, case: str, run: int) -> tuple[str, str]:
    """Return the present suite and id of the case that a run knew as `case`."""
    for move in read_renames(history.path).moves:
        if run <= move.last_run and move.from_suite == suite and case in move.ids:
            suite, case = move.to_suite, move.ids[case]
    return suite, case


def _past_names(renames: Renames, suite: str, case: str) -> Iterator[tuple[str, str, int, int]]:
    """Yield each suite and id that a case has had, latest first, with their range of runs."""
    until = _NO_LIMIT
    for move in reversed(renames.moves):
        if move.to_suite == suite and case in move.earlier_ids:
            yield suite, case, move.last_run, until
            suite, case, until = move.from_suite, move.earlier_ids[case], move.last_run
        elif move.from_suite == suite and case in move.ids:
            # Before that, the id was another case's.
            yield suite, case, move.last_run, until
            return
    yield suite, case, 0, until


class LastResults:
    """A cache of each case's latest result. Later calls read only the new trials."""

    def __init__(self, history: RunStore) -> None:
        self._history, self._lock = history, threading.Lock()
        self._epoch: object = None
        self._known: dict[str, tuple[int, dict[str, LastResult]]] = {}

    def of(self, suite: str) -> dict[str, LastResult]:
        if not self._history.path.exists():
            return {}
        renames = read_renames(self._history.path)
        with self._lock, connect(self._history.path) as database:
            newest = database.execute("SELECT max(rowid) FROM trials").fetchone()[0] or 0
            first = database.execute("SELECT run_info FROM runs ORDER BY id LIMIT 1")
            # Pruning takes results away, and may renumber the trials' rows.
            pruned = database.execute("SELECT max(id) - count(*) FROM runs").fetchone()
            if (epoch := (renames, first.fetchone(), pruned)) != self._epoch:
                self._epoch, self._known = epoch, {}
            read, results = self._known.get(suite, (0, {}))
            if newest != read:
                results = results | self._read(suite, read)
                if not read:
                    results = self._with_moves(results, suite, renames)
                self._known[suite] = newest, results
            return results

    def _read(self, suite: str, after_row: int, until: int = _NO_LIMIT) -> dict[str, LastResult]:
        query = """SELECT run, json_remove(trial, '$.trace', '$.checks', '$.output') FROM trials
            WHERE (run, case_id) IN (
                SELECT max(run), case_id FROM trials JOIN runs ON run = id
                WHERE suite = ?1 AND run <= ?3 AND status != 'skipped' AND run >= (
                    SELECT min(run) FROM trials WHERE rowid > ?2)
                GROUP BY case_id)"""
        grouped: dict[tuple[int, str], list[Trial]] = {}
        with connect(self._history.path) as database:
            for run, text in database.execute(query, (suite, after_row, until)):
                trial = Trial.model_validate_json(text)
                grouped.setdefault((run, trial.case), []).append(trial)
            return {
                case: LastResult(run, case, trials[0].case_hash, outcome_of(trials))
                for (run, case), trials in grouped.items()
            }

    def _with_moves(
        self, results: dict[str, LastResult], suite: str, renames: Renames
    ) -> dict[str, LastResult]:
        earlier = {(suite, _NO_LIMIT): dict(results)}
        moved = {id for m in renames.moves if m.to_suite == suite for id in m.ids.values()}
        for case in moved | {id for m in renames.moves if m.from_suite == suite for id in m.ids}:
            results.pop(case, None)
            for name, id, after, until in _past_names(renames, suite, case):
                if (name, until) not in earlier:
                    earlier[name, until] = self._read(name, 0, until)
                if (result := earlier[name, until].get(id)) and result.run > after:
                    results[case] = result
                    break
        return results
