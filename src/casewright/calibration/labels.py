"""Reading, splitting and exporting labelled sets."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from casewright.cases.splits import splitter
from casewright.checks import CheckRegistry
from casewright.checks.registry import built_in_checks
from casewright.core import TraceTurn, digest
from casewright.core.labelled import LABELS_FORMAT, LabelledRecord, LabelledSet
from casewright.errors import Advice, CasewrightError, Problem, some
from casewright.files.atomic import locked, require_writable
from casewright.files.documents import (
    JSON_LINES_SUFFIXES,
    YAML_SUFFIXES,
    Document,
    dump_document,
    read_document,
    require_format,
)
from casewright.files.splicing import splice
from casewright.files.text import PathLike, read_bytes, stem_of
from casewright.files.text_diff import unified_diff
from casewright.formats.labels import read_foreign_labels, rows
from casewright.formats.tables.delimited import decode
from casewright.storage.destinations import write_output
from casewright.storage.drafts import is_same_file
from casewright.suites.masking_policy import policy_for

JUDGED_CHECKS = [check.name for check in built_in_checks() if check.judged]
_TABLES = (".csv", ".tsv")


@dataclass(frozen=True)
class LabelsEdit:
    labels: LabelledSet
    #: The file that was written, or would have been.
    path: Path
    #: A unified diff. Only a dry run makes one.
    diff: str = ""


def load_labels(path: PathLike) -> LabelledSet:
    """Read a labelled set: ours, another tool's, or plain rows in CSV or JSON Lines."""
    return _read(Path(path))[0]


def split_labels(
    path: PathLike,
    *,
    train: float = 0.7,
    validation: float = 0.15,
    test: float = 0.15,
    seed: int = 0,
    overwrite: bool = False,
    save: PathLike | None = None,
    dry_run: bool = False,
    force: bool = False,
) -> LabelsEdit:
    """Give each record a split, by a hash of its question, so that its answers stay together.

    A record that has a split keeps it, unless `overwrite`. Another tool's file needs `save`.
    """
    by_hash = splitter(train, validation, test, seed)

    def question(id: str, record: LabelledRecord) -> str:
        asked = record.trace.input if record.trace else record.input
        return digest((record.case or id) if asked is None else asked)

    def change(labels: LabelledSet) -> list[LabelledRecord]:
        keyed = [(question(id, record), record) for id, record in labels.by_id().items()]
        settled = {} if overwrite else {key: r.split for key, r in keyed if r.split}
        return [
            r if r.split and not overwrite else r.replace(split=settled.get(key) or by_hash(key))
            for key, r in keyed
        ]

    return edit_labels(Path(path), change, save=save, dry_run=dry_run, force=force)


def export_labels(
    path: PathLike,
    save: PathLike | None = None,
    *,
    split: str | None = None,
    mask: bool = True,
    force: bool = False,
) -> list[dict[str, Any]]:
    """Return the labelled answers as samples for `evaluate`, and write them to `save`.

    Personal data in them is masked, with a warning, unless `mask=False`.
    """
    # Hashes, so that a wrong address and the right one stay different.
    masker = policy_for(mask=mask).masker("hash")
    samples, lacking, masked = {}, [], []
    for id, record in load_labels(path).in_split(split).items():
        if not ((raw := record.conversation) and raw.turns):
            lacking.append(id)
            continue
        trace = masker.mask_trial(record).conversation
        assert trace
        turns = [_reply(turn) for turn in trace.turns]
        if turns != [_reply(turn) for turn in raw.turns]:
            masked.append(id)
        sample = {"case_id": record.case or id} | (
            turns[0] if len(turns) == 1 else {"turns": turns}
        )
        # Two labels on one answer are not two repetitions.
        samples[digest(sample)] = sample
    if lacking:
        message = f"these records have no answer to export: {some(lacking)}"
        raise CasewrightError(Problem(message, file=str(path)))
    if save is not None:
        if is_same_file(Path(path), Path(save)):
            raise CasewrightError("the samples would overwrite the labels", "save them elsewhere")
        write_output(Path(save), dump_document(list(samples.values()), Path(save)), force=force)
    if masked:
        hint = Advice("to score the very words, give {}", mask=False)
        message = f"personal data was masked in {some(masked)}, which can change a check's result"
        warnings.warn(f"{message}; {hint}", stacklevel=2)
    return list(samples.values())


def _reply(turn: TraceTurn) -> dict[str, Any]:
    reply: dict[str, Any] = {"output": turn.output} if turn.answered else {}
    if turn.tool_calls is not None:
        reply["tool_calls"] = [
            call.model_dump(include={"name", "args", "error"}, exclude_none=True)
            | ({"result": call.result} if call.has_result else {})
            for call in turn.tool_calls
        ]
    if turn.steps is not None:
        kept = {"model", "input_tokens", "output_tokens", "cost_usd"}
        usage = [step.model_dump(include=kept, exclude_none=True) for step in turn.steps]
        reply["usage"] = usage[0] if len(usage) == 1 and turn.steps[0].total else usage
    return reply | ({} if turn.latency_ms is None else {"latency_ms": turn.latency_ms})


def edit_labels(
    path: Path,
    change: Callable[[LabelledSet], list[LabelledRecord]],
    *,
    save: PathLike | None = None,
    dry_run: bool = False,
    force: bool = False,
    new: LabelledSet | None = None,
) -> LabelsEdit:
    """Change the records under the file's lock, keeping comments. `new` stands in for no file."""
    target = path if save is None else Path(save)
    in_place = target == path or is_same_file(path, target)
    require_writable(target)
    with locked(path) if in_place and not dry_run else nullcontext():
        before, document = (new, None) if new and not path.exists() else _read(path)
        if in_place and path.exists() and not document:
            hint = Advice("write it as a labelled set of ours with {}", save="FILE.yaml")
            raise CasewrightError(Problem("this format is only read", hint, str(path)))
        if not (in_place and document) and target.suffix.lower() not in (".json", *YAML_SUFFIXES):
            raise CasewrightError(Problem("a labelled set is .yaml or .json", file=str(target)))
        after = before.replace(records=change(before))
        if in_place and document:
            old, text = document.text, splice(document, _as_written(document, before, after))
        else:
            old, text = "", dump_document(after.to_data(), target)
        if dry_run:
            return LabelsEdit(after, target, unified_diff(old, text, str(path), str(target)))
        write_output(target, text, force=force or in_place)
    return LabelsEdit(after, target)


def _as_written(document: Document, before: LabelledSet, after: LabelledSet) -> dict[str, Any]:
    """Return `after` as data, in which all that did not change keeps the file's spelling."""
    records = []
    for n, record in enumerate(after.records):
        new = record.to_data()
        if n < len(before.records):
            old, written = before.records[n].to_data(), document.data["records"][n]
            same = {key for key in written if old.get(key) == new.get(key)}
            kept = {k: v if k in same else new[k] for k, v in written.items() if k in same | {*new}}
            new = kept | {key: value for key, value in new.items() if key not in kept}
        records.append(new)
    return {**document.data, "records": records}


def _read(path: Path) -> tuple[LabelledSet, Document | None]:
    """Read a labelled set, and return its document too if the file is in our own format."""
    if path.suffix.lower() in _TABLES:
        return _from_table(path), None
    document = read_document(path)
    require_format(document, LABELS_FORMAT)
    data = document.data
    try:
        if isinstance(data, list) or path.suffix.lower() in JSON_LINES_SUFFIXES:
            return _from_rows(data, stem_of(path)), None
        if not isinstance(data, dict) or not data.keys() & {"records", "labels"}:
            hint = "it needs a `name` and `records`; to judge a report, give REPORT and then LABELS"
            raise CasewrightError("this is not a labelled set", hint)
        foreign = read_foreign_labels(data)
        return _checked(foreign or LabelledSet.from_data(data)), None if foreign else document
    except CasewrightError as error:
        raise document.error(error.problems) from None


def _from_table(path: Path) -> LabelledSet:
    by_line: dict[int, dict[str, Any]] = {}
    try:
        text, notes = decode(read_bytes(path), None)
        for note in notes:
            warnings.warn(f"{path}: {note}", stacklevel=4)
        by_line = rows.rows_in(text, path.suffix.lower())
        return _from_rows(by_line.values(), stem_of(path))
    except CasewrightError as error:
        lines = list(by_line)
        raise CasewrightError(
            p._replace(file=str(path), line=lines[int(p.path[0])], path=p.path[1:])
            if p.path
            else p._replace(file=str(path))
            for p in error.problems
        ) from None


def _from_rows(given: Iterable[Any], name: str) -> LabelledSet:
    records, problems = [], list[Problem]()
    for index, row in enumerate(given):
        try:
            records.append(rows.record_from(row))
        except CasewrightError as error:
            problems += (problem.under(index) for problem in error.problems)
    if problems or not records:
        raise CasewrightError(problems or "there are no labelled answers here")
    try:
        return _checked(LabelledSet(name=name.strip() or "labels", records=records))
    except CasewrightError as error:
        raise CasewrightError(p._replace(path=p.path[1:]) for p in error.problems) from None


def _checked(labels: LabelledSet) -> LabelledSet:
    problems, catalogue = labels.problems(), CheckRegistry()
    for index, record in enumerate(labels.records):
        at = ("records", index, "expect")
        if other := record.expect.keys() - {*JUDGED_CHECKS}:
            hint = f"choose from {', '.join(JUDGED_CHECKS)}"
            problems.append(Problem(f"no judge decides {min(other)!r}", hint, path=at))
            continue
        try:
            catalogue.bind(record.expect, at)
        except CasewrightError as error:
            problems += error.problems
    if problems:
        raise CasewrightError(problems)
    return labels
