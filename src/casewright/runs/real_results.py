"""Comparing what real tools return in a run with their recordings, and remembering the outcome.

For a tool that declares no shape, this is the only evidence that a recording is stale. What is
kept holds the hashes of recordings and the names of fields, and no value.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from casewright.core import Call, Case, digest
from casewright.errors import CasewrightError
from casewright.files.atomic import write_text
from casewright.runs.result_shapes import Shapes
from casewright.runtime.intercept.refusals import is_refusal
from casewright.runtime.intercept.schema_fit import data_in
from casewright.runtime.intercept.stale import SEEN_TO_DIFFER
from casewright.runtime.values import parse_json

FILE_NAME = "stale-results.json"

#: With fewer different results on either side, an optional field can pass for a change.
_ENOUGH = 3
_MOST_RESULTS = 200


class ShapeChange(NamedTuple):
    """How a tool's real results differ from every one of its recordings."""

    tool: str
    changes: list[str]
    is_certain: bool
    recordings: set[str]


class RealResults:
    """The results of the real tools in one run, and what earlier runs found. `path` keeps that."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._stale = _read(path) if path else {}
        self._seen: defaultdict[str, dict[str, Any]] = defaultdict(dict)

    def mark(self, recordings: Iterable[dict[str, Any]]) -> None:
        """Mark those of a job's recordings that an earlier run found to be stale."""
        for call in recordings if self._stale else ():
            if changes := self._stale.get(digest([call["tool"], call.get("result")])):
                call[SEEN_TO_DIFFER] = changes

    def learn(self, calls: Iterable[Call]) -> None:
        for call in calls:
            is_real = call.has_result and not (call.replayed or call.error or call.fault)
            is_wanted = is_real and len(self._seen[call.name]) < _MOST_RESULTS
            if is_wanted and (data := _data_of(call.name, call.args, call.result)):
                self._seen[call.name][digest(data)] = data

    def compare(self, cases: Iterable[Case]) -> list[ShapeChange]:
        """Compare the results with the cases' recordings, and keep what is found for later runs."""
        if not any(self._seen.values()):
            return []
        before, found = dict(self._stale), []
        for tool, recorded in recordings_in(cases).items():
            if not (real := self._seen.get(tool)):
                continue
            shapes = Shapes()
            shapes.learn(Call(name=tool, result=data) for data in real.values())
            changes = {key: set(shapes.changes_of(tool, data)) for key, data in recorded.items()}
            for key in recorded:
                if not changes[key]:
                    self._stale.pop(key, None)
            # What only some recordings show may be an optional field.
            if common := sorted(set.intersection(*changes.values())):
                is_certain = min(len(real), len(recorded)) >= _ENOUGH
                found.append(ShapeChange(tool, common, is_certain, set(recorded)))
                self._stale |= dict.fromkeys(recorded if is_certain else (), common)
        if self._path and self._stale != before:
            with suppress(CasewrightError):  # The run's warning says it all the same.
                write_text(self._path, json.dumps({"format": 1, "recordings": self._stale}))
        return found


def recordings_in(cases: Iterable[Case]) -> dict[str, dict[str, Any]]:
    """Return each tool's recorded data, by the hash of the recording."""
    found: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for snapshot in {case.snapshot for case in cases if case.snapshot}:
        with suppress(CasewrightError):  # A run on real tools does not need its snapshots.
            for call in snapshot.load().calls:
                if data := _data_of(call.tool, call.args, call.result):
                    found[call.tool][digest([call.tool, call.result])] = data
    return found


def _data_of(tool: str, args: dict[str, Any] | None, result: Any) -> Any:
    """Return a result as an object or a list. A text or a refusal shows no shape."""
    data = data_in(result)
    return data if isinstance(data, dict | list) and not is_refusal(tool, args, data) else None


def _read(path: Path) -> dict[str, list[str]]:
    """Read what earlier runs found. A file that cannot be read has nothing to say."""
    with suppress(OSError, AttributeError, LookupError, TypeError):
        if (stored := parse_json(path.read_bytes()))["format"] == 1:
            return {key: list(map(str, found)) for key, found in stored["recordings"].items()}
    return {}
