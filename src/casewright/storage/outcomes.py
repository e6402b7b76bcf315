"""Statuses across the runs in a history, read without building any trace."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from casewright.core import Status
from casewright.core.report import RunInfo
from casewright.storage.database import connect
from casewright.storage.history import RunStore

_REAL = "coalesce(json_extract(run_info, '$.kind'), 'run') = 'run'"


class StoredOutcome(NamedTuple):
    run: RunInfo
    case: str
    case_hash: str
    status: Status


def suite_names(history: RunStore) -> list[str]:
    """Return the suites that an agent has been run on."""
    if not history.path.exists():
        return []
    with connect(history.path) as database:
        query = f"SELECT DISTINCT suite FROM runs WHERE {_REAL} ORDER BY suite"
        return [name for (name,) in database.execute(query)]


def real_runs(history: RunStore, suite: str, limit: int) -> list[RunInfo]:
    """Return the latest runs that called the agent, oldest first, without re-scorings."""
    if not history.path.exists():
        return []
    query = f"SELECT run_info FROM runs WHERE suite = ? AND {_REAL} ORDER BY id DESC LIMIT ?"
    with connect(history.path) as database:
        rows = database.execute(query, (suite, min(limit, 2**62))).fetchall()
        return [RunInfo.model_validate_json(run) for (run,) in reversed(rows)]


def outcomes_in(
    history: RunStore, runs: Sequence[RunInfo], case: str | None = None
) -> Iterator[StoredOutcome]:
    """Yield each trial's status in order, without skipped, extra and replayed trials and shards."""
    if not runs:
        return
    query = """SELECT case_id, status, json_extract(trial, '$.case_hash', '$.extra') FROM trials
        WHERE run = ?1 AND status != 'skipped' AND (?2 IS NULL OR case_id = ?2)
        AND NOT coalesce(json_extract(trial, '$.model_calls.replayed'), 0) ORDER BY position"""
    with connect(history.path) as database:
        for run in (run for run in runs if not run.shard and run.model_calls != "replay"):
            for id, status, fields in database.execute(query, (run.id, case)).fetchall():
                case_hash, extra = json.loads(fields)
                if not extra:
                    yield StoredOutcome(run, id, case_hash, status)
