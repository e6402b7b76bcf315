"""Writing a version or a draft out as a file, in our format or as a table."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from casewright.errors import CasewrightError, Problem
from casewright.model import Selection, Suite
from casewright.project.loading import PathLike, load_suite, save_suite
from casewright.project.table_export import TABLE_FORMATS, export_table
from casewright.project.versions import SuiteStore
from casewright.storage.drafts import is_same_file


class Export(NamedTuple):
    suite: Suite
    #: What the format could not hold.
    notes: list[str]


def export_suite(
    source: PathLike,
    path: PathLike,
    *,
    store: PathLike | None = None,
    format: str | None = None,
    select: Selection | None = None,
) -> Export:
    """Write a suite file, or `name@version` from `store`, in `format` or else by the suffix."""
    path, select = Path(path), select or Selection()
    suite = load_suite(source, store=store)
    if suite.file and is_same_file(suite.file, path):
        raise CasewrightError(Problem("the export would overwrite its source", file=str(path)))
    suite = suite.replace(cases=select.apply(suite.cases))
    if (format := format or path.suffix.lower().removeprefix(".")) in TABLE_FORMATS:
        return Export(suite, export_table(suite, path, format))
    if store is not None and suite.file is None:
        return Export(SuiteStore(store).export(str(source), path, select=select), [])
    save_suite(suite, path)
    return Export(suite, [])
