"""Writing a version or a draft out as a file: in our format, as a table, or for another tool."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from casewright.core import Case, Selection, Suite
from casewright.errors import Advice, CasewrightError, Problem, suggest_or_list
from casewright.files.text import PathLike
from casewright.formats.suites import WRITABLE_FORMATS
from casewright.storage.destinations import write_output, write_suite_file
from casewright.storage.drafts import is_same_file, require_draft
from casewright.suites.export_table import TABLE_FORMATS, export_table
from casewright.suites.load import (
    load_suite,
    located,
    open_suite_file,
    require_storable,
    without_stale_approval,
)
from casewright.suites.versions import SuiteStore

_FORMATS = ("casewright", *TABLE_FORMATS, *WRITABLE_FORMATS)


class Export(NamedTuple):
    #: With the cases that were written.
    suite: Suite
    #: What the format could not hold.
    notes: list[str]
    #: Where a case tests something else than it did. Empty without `allow_loss`.
    lost: Sequence[Problem] = ()


def export_suite(
    source: PathLike,
    path: PathLike,
    *,
    store: PathLike | None = None,
    format: str | None = None,
    select: Selection | None = None,
    allow_loss: bool = False,
    force: bool = False,
) -> Export:
    """Write a suite file, or `name@version` from `store`, in `format` or else by the suffix.

    If another tool's format cannot hold a check, a case or what a case gives the agent, this
    raises `CasewrightError` with each of them, unless `allow_loss`. Another file at `path` is
    replaced only with `force`.
    """
    path, select = Path(path), select or Selection()
    if format is not None and format not in _FORMATS:
        raise CasewrightError(f"there is no format {format!r}", suggest_or_list(format, _FORMATS))
    whole = load_suite(source, store=store)
    if path.exists():
        _require_replaceable(path, whole)
    cases = list(select.apply(whole.cases))
    if format in WRITABLE_FORMATS:
        return _for_another_tool(format, whole, cases, path, allow_loss, force)
    suite = whole.replace(cases=cases)
    if (format := format or path.suffix.lower().removeprefix(".")) in TABLE_FORMATS:
        _require_no_loss(lost := _lost_recordings("a table", suite), allow_loss)
        return Export(suite, export_table(suite, path, format, force=force), lost)
    if store is not None and suite.file is None:
        return Export(SuiteStore(store).export(str(source), path, select=select, force=force), [])
    require_storable(suite)
    write_suite_file(without_stale_approval(suite), path, force=force, with_all_data=True)
    return Export(suite, whole.foreign.warnings if whole.foreign else [])


def _require_replaceable(path: Path, suite: Suite) -> None:
    if path.is_file():
        require_draft(path)
    if suite.file:
        file = open_suite_file(suite.file)
        if any(is_same_file(each.path, path) for each in file.documents):
            raise CasewrightError(Problem("the export would overwrite its source", file=str(path)))


def _for_another_tool(
    format: str, suite: Suite, cases: list[Case], path: Path, allow_loss: bool, force: bool
) -> Export:
    from casewright.suites.export_foreign import written_as

    written = written_as(format, suite, cases, path)
    lost = located(written.lost, suite)
    if not written.cases:
        raise CasewrightError([*lost, Problem(f"{format} can hold no case of this suite")])
    _require_no_loss(lost := [*lost, *_lost_recordings(format, suite)], allow_loss)
    write_output(path, written.text, force=force)
    return Export(suite.replace(cases=written.cases), written.notes, lost)


def _lost_recordings(format: str, suite: Suite) -> list[Problem]:
    if suite.model_calls not in ("replay", "reuse"):
        return []
    message = f"{format} cannot hold recorded model calls, so these cases would call the model"
    return list(located([Problem(message, path=("model_calls",), code="lost")], suite))


def _require_no_loss(lost: Sequence[Problem], allow_loss: bool) -> None:
    if lost and not allow_loss:
        hint = Advice("to export the rest all the same, add {}", allow_loss=True)
        raise CasewrightError([*lost, Problem("nothing was written", hint)])
