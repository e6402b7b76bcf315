"""Files of traces, feedback or table rows as cases that a person can look through and choose."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from casewright.cases.edits import free_id, remove_cases
from casewright.cases.identity import fingerprint, is_same_case
from casewright.cases.recordings import CapturedCase
from casewright.core import Case, Suite, Trace
from casewright.errors import CasewrightError, Problem
from casewright.formats.case_files.reading import unknown_names
from casewright.formats.feedback import read_feedback
from casewright.formats.tables.options import ImportOptions
from casewright.ingest import from_feedback
from casewright.ingest.add_cases import (
    Added,
    Destination,
    add_cases,
    masker_at,
    target_suite,
)
from casewright.ingest.conversion_log import ConversionLog
from casewright.ingest.convert_files import runs_in
from casewright.ingest.from_traces import Converter
from casewright.ingest.import_file import read_good_rows
from casewright.ingest.preparing import masked_capture
from casewright.ingest.trace_case import TraceOptions
from casewright.traces.sampling import TraceFilter, rating_of
from casewright.traces.sessions import TracedRun, turns_of

TABLES = (".csv", ".tsv", ".xlsx")
RECORDS = (".json", ".jsonl", ".ndjson")
_FEEDBACK = re.compile(rb'"feedback_id"\s*:')
_ORDER = {"negative": 0, None: 1, "positive": 2}
#: What becomes of a candidate whose id another case has.
Settlement = Literal["both", "replace", "skip"]


class Candidate(NamedTuple):
    """A case that is not yet masked, and not yet in a suite."""

    capture: CapturedCase
    rating: str | None
    #: The conversation that it was made from.
    trace: Trace | None
    notices: list[str]

    @property
    def case(self) -> Case:
        return self.capture.case


@dataclass
class Candidates:
    paths: list[Path]
    traces: TraceOptions
    tables: Mapping[Path, ImportOptions]
    #: Negative feedback first.
    candidates: list[Candidate] = field(default_factory=list)
    #: Why each other record gave no case, and how the files were read.
    notes: list[Problem] = field(default_factory=list)
    #: Files that could not be read at all.
    problems: list[Problem] = field(default_factory=list)
    #: Facts in the traces' metadata, which could become `params`.
    trace_keys: list[str] = field(default_factory=list)
    #: The rows of tables that were left out, since they cannot be read.
    bad_rows: list[Problem] = field(default_factory=list)
    #: For each table, the columns that someone has explained or has yet to, and its sheets.
    columns: dict[Path, list[str]] = field(default_factory=dict)
    sheets: dict[Path, list[str]] = field(default_factory=dict)

    def clashes(self, chosen: Collection[int], destination: Destination) -> dict[int, Case]:
        """For each chosen candidate whose id is another case's in the suite, return that case."""
        suite = target_suite(destination)
        present = {case.id: case for case in suite.cases}
        masker = masker_at(replace(destination, dry_run=True), suite)
        return {
            number: old
            for number, capture in self._picked(chosen, suite).items()
            if (old := present.get(capture.case.id))
            and not is_same_case(old, capture.case)
            and not is_same_case(old, masked_capture(capture, masker, suite)[0])
        }

    def save(
        self,
        chosen: Collection[int],
        destination: Destination,
        like: Suite | None = None,
        settled: Mapping[int, Settlement] | None = None,
    ) -> Added:
        """Mask and add the candidates with these indexes. A new suite has `like`'s settings.

        `settled` says what becomes of each of their `clashes`. Two candidates with one id are
        both kept, unless they are the same.
        """
        target, settled = like or target_suite(destination), settled or {}
        picked = self._picked([n for n in chosen if settled.get(n) != "skip"], target)
        if not picked:
            raise CasewrightError("no conversation was chosen", "tick at least one")
        taken = {case.id for case in target.cases} | {each.case.id for each in picked.values()}
        replaced, first = set(), dict[str, Case]()
        for number, capture in picked.items():
            case = capture.case
            is_twin = fingerprint(first.setdefault(case.id, case)) != fingerprint(case)
            if is_twin or settled.get(number) == "both":
                taken.add(id := free_id(case.id, taken))
                picked[number] = capture._replace(case=case.replace(id=id))
            elif settled.get(number) == "replace":
                replaced.add(case.id)
        return add_cases(
            picked.values(),
            destination,
            # Masking can make a correction and the answer that it corrects read the same.
            finish=from_feedback.flag_if_rejected_passes,
            settings=like.settings() if like else {},
            make_room=partial(remove_cases, ids=sorted(replaced)) if replaced else None,
        )

    def _picked(self, chosen: Collection[int], target: Suite) -> dict[int, CapturedCase]:
        candidates = self.candidates
        # A judge or rules for tools change the checks, so the files are converted again.
        if target.judge or target.tools.to_data():
            options = replace(self.traces, judged=bool(target.judge), suite_tools=target.tools)
            candidates = read_inbox(self.paths, options, self.tables).candidates
            if [c.case.id for c in candidates] != [c.case.id for c in self.candidates]:
                candidates = self.candidates
        return {number: candidates[number].capture for number in sorted(chosen)}


def read_inbox(
    paths: Sequence[Path], traces: TraceOptions, tables: Mapping[Path, ImportOptions]
) -> Candidates:
    """Read files of any supported kind as candidates. No file can name code or another file."""
    inbox, log = Candidates(list(paths), traces, tables), ConversionLog()
    runs: list[TracedRun] = []
    records = []
    made: list[CapturedCase] = []
    for path in paths:
        try:
            if path.suffix.lower() in TABLES:
                made += (CapturedCase(case, []) for case in _read_table(path, inbox))
            elif _is_feedback(path):
                records += read_feedback(path)
            else:
                runs += _read_runs(path, inbox)
        except CasewrightError as error:
            inbox.problems += error.problems
    made += from_feedback.convert_feedback(
        records, (run.trace for run in runs), True, log, traces.judged
    )
    try:
        made += Converter(log, traces, TraceFilter()).convert(runs)
    except CasewrightError as error:
        inbox.problems += error.problems
    notices: dict[str, list[str]] = {}
    for text, ids in log.notices.items():
        for id in ids:
            notices.setdefault(id, []).append(text)
    by_id = {run.id: run for run in reversed(runs)}
    ratings = {record.feedback_id: record.positive for record in records}
    found = (_candidate(each, by_id, ratings, notices.get(each.case.id, [])) for each in made)
    inbox.candidates = sorted(found, key=lambda candidate: _ORDER[candidate.rating])
    inbox.notes += log.reasons()
    inbox.trace_keys = sorted({key for run in runs for key in run.trace.metadata})
    return inbox


def _read_table(path: Path, inbox: Candidates) -> list[Case]:
    options = inbox.tables.get(path) or ImportOptions()
    with suppress(CasewrightError):
        inbox.columns[path], inbox.sheets[path] = unknown_names(path, options)
    imported, bad_rows = read_good_rows(path, options)
    # Another tool's table has titles of its own, which need no explaining.
    explained = {*options.map, *options.ignore}
    inbox.columns[path] = [name for name in inbox.columns.get(path, ()) if name in explained]
    inbox.bad_rows += bad_rows
    inbox.notes += imported.remarks
    return imported.cases


def _is_feedback(path: Path) -> bool:
    with path.open("rb") as file:
        # Without the zero bytes of UTF-16.
        return bool(_FEEDBACK.search(file.read(20_000).replace(b"\0", b"")))


def _read_runs(path: Path, inbox: Candidates) -> list[TracedRun]:
    faults: list[Problem] = []
    runs = list(runs_in(path, faults.append))
    (inbox.notes if runs else inbox.problems).extend(faults)
    return runs


def _candidate(
    capture: CapturedCase,
    runs: dict[str, TracedRun],
    is_positive: dict[str, bool],
    notices: list[str],
) -> Candidate:
    case, source = capture.case, capture.case.source
    if source and source.kind == "feedback" and source.feedback_id in is_positive:
        rating = "positive" if is_positive[source.feedback_id] else "negative"
        return Candidate(capture, rating, None, notices)
    ids = case.metadata.get("run_ids") or [case.id.removeprefix("trace-")]
    if not (source and source.kind == "trace" and all(str(id) in runs for id in ids)):
        return Candidate(capture, None, None, notices)
    session = [runs[id] for id in ids]
    ratings = {rating_of(run.trace) for run in session}
    trace = session[0].trace.replace(turns=[turn for _, turn in turns_of(session)])
    worst = next((r for r in ("negative", "positive") if r in ratings), None)
    return Candidate(capture, worst, trace, notices)
