"""Turning files of traces or feedback into cases in a suite."""

from __future__ import annotations

import os
import pickle
from array import array
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, TypeVar

from casewright.cases.recordings import CapturedCase
from casewright.core import Trace
from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.text import PathLike
from casewright.formats.feedback import Feedback, feedback_in, read_feedback
from casewright.formats.traces import ReadTrace, Unreadable, read_traces
from casewright.formats.traces.reading import find_store
from casewright.formats.traces.stored import read_stored
from casewright.ingest.add_cases import Added, Destination, add_cases, target_suite
from casewright.ingest.conversion_log import ConversionLog, Skipped
from casewright.ingest.forking import forked_map
from casewright.ingest.from_feedback import convert_feedback, flag_if_rejected_passes
from casewright.ingest.from_traces import Converter
from casewright.ingest.open_ended import MADE_AGAIN, OUTGROWN, OpenCases, sealed
from casewright.ingest.trace_case import TraceOptions
from casewright.trace_store.database import is_store
from casewright.trace_store.store import TraceStore
from casewright.traces.sampling import TraceFilter
from casewright.traces.sessions import RunBuffer, TracedRun

T = TypeVar("T")
Paths = PathLike | Iterable[PathLike]


@dataclass(frozen=True)
class Converted:
    added: Added
    ledger: ConversionLog
    #: Broken records in the traces that feedback refers to.
    unreadable_traces: list[Problem] = field(default_factory=list)

    def to_data(self) -> dict[str, Any]:
        return self.added.to_data() | self.ledger.to_data()


def suite_from_traces(
    paths: Paths,
    destination: Destination,
    options: TraceOptions | None = None,
    select: TraceFilter | None = None,
) -> Converted:
    """Convert the traces in files and folders. A broken record is skipped, and the rest go on."""
    paths = paths_for(destination, paths)
    log, target = ConversionLog(), target_suite(destination)
    options = options or TraceOptions()
    judged = options.judged or target.judge is not None
    options = replace(options, suite_tools=target.tools, judged=judged)

    def skip(problem: Problem) -> None:
        reason = str(problem._replace(file=None, line=None, column=None))
        log.skipped.append(Skipped(None, reason, problem.file, problem.line))

    def cases(then: Callable[[CapturedCase], T], may_fork: bool) -> Generator[T, None, None]:
        # The runs are not masked yet, so they wait in a file that no other process can open.
        with TemporaryFile() as file:
            converter = Converter(log, options, select or TraceFilter(), DiskRunBuffer(file))
            runs = runs_in(paths, skip, options.records_model_calls)
            yield from converter.convert_and(then, open_cases.watch(runs), may_fork=may_fork)
        log.require_a_case()

    if not (open_cases := OpenCases(target)):
        added = add_cases(lambda by: cases(by.prepare, by.may_fork), destination, finish=sealed)
        return _converted(added, log)
    made = list(cases(lambda capture: capture, may_fork=True))
    added = add_cases(
        lambda by: forked_map(by.prepare, made, by.may_fork),
        destination,
        finish=sealed,
        make_room=partial(open_cases.without_superseded, new=[each.case for each in made]),
    )
    converted = _converted(added, log)
    for id in open_cases.outgrown:
        log.notice(MADE_AGAIN if id in open_cases.removed else OUTGROWN, id)
    return converted


def suite_from_feedback(
    source: PathLike, destination: Destination, *, traces: Paths = (), keep_negative: bool = False
) -> Converted:
    """Convert the feedback in a file or a trace store.

    A record with no input takes that of its run, in the store or in `traces`.
    """
    source, *traces = paths_for(destination, [source, *_listed(traces)])
    unreadable: list[Problem] = []
    runs = (found.trace for found in traces_in(traces, unreadable.append))
    log = ConversionLog()
    records, own_runs = _feedback_with_runs(source, unreadable)
    judged = target_suite(destination).judge is not None
    made = list(convert_feedback(records, chain(own_runs, runs), keep_negative, log, judged))
    try:
        log.require_a_case()
    except CasewrightError as error:
        raise CasewrightError([*unreadable, *error.problems]) from None
    # Masking can make a correction and the answer that it corrects read the same.
    added = add_cases(made, destination, finish=lambda case: flag_if_rejected_passes(case, log))
    return _converted(added, log, unreadable)


def paths_for(destination: Destination, paths: Paths) -> list[Path]:
    """Return the paths as a list. Refuse a trace store if its data would be saved unmasked."""
    listed = _listed(paths)
    if not destination.mask and (store := find_store(listed)):
        hint = Advice("drop {}; the suite's `masking.allow` keeps chosen values", mask=False)
        raise CasewrightError(Problem("nothing leaves a trace store unmasked", hint, str(store)))
    return listed


def _listed(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]


def _feedback_with_runs(
    source: Path, unreadable: list[Problem]
) -> tuple[list[Feedback], list[Trace]]:
    """Read feedback and, from a trace store, only the runs that it is about."""
    if not is_store(source):
        return read_feedback(source), []
    with TraceStore(source) as store:
        rated = (score.trace_id for score in store.scores() if feedback_in([score]))
        found = list(read_stored(store, dict.fromkeys(rated)))
    unreadable += (stored.problem for stored in found if stored.problem)
    records = [record for stored in found for record in stored.feedback]
    return records, [stored.trace for stored in found if stored.trace is not None]


def _converted(added: Added, log: ConversionLog, unreadable: Iterable[Problem] = ()) -> Converted:
    # A case that was there already may have been put right since.
    new = set(added.added)
    notices = {text: [id for id in ids if id in new] for text, ids in log.notices.items()}
    log.notices = {text: ids for text, ids in notices.items() if ids}
    return Converted(added, log, list(unreadable))


def traces_in(
    paths: Paths, report: Callable[[Problem], None], model_calls: bool = False
) -> Iterator[ReadTrace]:
    """Yield the traces in files and folders, and pass each broken record to `report`."""
    listed = _listed(paths)
    for found in read_traces(listed, model_calls=model_calls) if listed else ():
        if isinstance(found, Unreadable):
            report(found.problem)
        else:
            yield found


def runs_in(
    paths: Paths, report: Callable[[Problem], None], model_calls: bool = False
) -> Iterator[TracedRun]:
    for found in traces_in(paths, report, model_calls):
        yield TracedRun.of(found.trace, str(found.file), found.line)


class DiskRunBuffer(RunBuffer):
    """Holds runs in a file with no name, which nothing else may write to."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets = array("Q", [0])

    def put(self, run: TracedRun) -> int:
        self._file.seek(self._offsets[-1])
        self._offsets.append(self._offsets[-1] + self._file.write(pickle.dumps(run)))
        self._file.flush()
        return len(self._offsets) - 2

    def get(self, place: int) -> TracedRun:
        start, end = self._offsets[place : place + 2]
        if hasattr(os, "pread"):  # Forked processes share the file's position.
            record = os.pread(self._file.fileno(), end - start, start)
        else:
            self._file.seek(start)
            record = self._file.read(end - start)
        run: TracedRun = pickle.loads(record)
        return run
