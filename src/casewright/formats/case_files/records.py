"""The records of a JSON, JSON Lines or YAML file, as cases. Their keys are a table's columns."""

from __future__ import annotations

from functools import partial
from typing import Any

from casewright.core import Case, Suite
from casewright.core.base import as_list
from casewright.core.validation import kind_of
from casewright.errors import DataPath, Problem, suggest_or_list
from casewright.files.documents import Document
from casewright.formats.case_files.agenticlens import translate
from casewright.formats.case_files.contents import TableContents
from casewright.formats.tables import cells
from casewright.formats.tables.columns import (
    EMPTY_MEANS_NONE,
    METADATA_FIELDS,
    Column,
    ColumnNames,
    column_named,
    set_value,
    unknown_column,
)
from casewright.formats.tables.drafts import RowDraft
from casewright.formats.tables.options import ImportOptions

#: A record with one of these is in our own shape, so its metadata is only metadata.
_ONLY_OURS = frozenset(("expect", "turns", "title", "source", "review", *METADATA_FIELDS))
#: The settings of a suite that decide what its cases catch.
_RULES = ("repetitions", "timeout_s", "tools", "masking")
_IN_CASES = ("cases", "format", "expect", "stubs", "lookalikes")


class Records:
    def __init__(self, document: Document, names: ColumnNames, options: ImportOptions) -> None:
        self._document, self._names, self._options = document, names, options
        self._contents = TableContents()
        #: Each key in the file, with its column. An unknown one is reported once.
        self._columns: dict[str, Column | None] = {}

    def read(self) -> TableContents:
        data, shared = self._document.data, {}
        found: list[tuple[DataPath, Any]] = [((), data)] if data else []
        if isinstance(data, list):
            found = [((index,), record) for index, record in enumerate(data)]
        elif isinstance(data, dict) and "cases" in data:
            if not isinstance(data["cases"], list):
                message = f"expected a list of cases, found {kind_of(data['cases'])}"
                raise self._document.error([Problem(message, path=("cases",))])
            found = [(("cases", index), record) for index, record in enumerate(data["cases"])]
            shared = self._shared_checks(data)
        for row, (at, record) in enumerate(found, 1):
            if isinstance(record, dict):
                self._add(row, at, record, shared)
            else:
                self._report(Problem(f"expected a case, found {kind_of(record)}", path=at))
        self._contents.problems += self._names.unused(self._columns)
        return self._contents

    def _report(self, problem: Problem) -> None:
        self._contents.problems.append(self._document.locate(problem))

    def _shared_checks(self, suite: dict[str, Any]) -> dict[str, Any]:
        for key in suite.keys() - Suite.model_fields.keys() - {"$schema"}:
            hint = suggest_or_list(key, ("cases", "expect"))
            self._report(
                Problem(f"unknown key {key[:60]!r}", hint, path=(key,), code="unknown-key")
            )
        self._contents.rules = {key: suite[key] for key in _RULES if key in suite}
        if settings := [key for key in suite if key not in (*_IN_CASES, *_RULES)]:
            self._contents.notes.append(f"took the cases, and not the file's {', '.join(settings)}")
        shared = suite.get("expect", {})
        if isinstance(shared, dict):
            return shared
        self._report(Problem(f"expected a map, found {kind_of(shared)}", path=("expect",)))
        return {}

    def _add(self, row: int, at: DataPath, record: dict[str, Any], shared: dict[str, Any]) -> None:
        case: dict[str, Any] = {}
        problems: list[Problem] = []
        whole = True
        for key, value in record.items():
            column = self._column(key, at)
            whole = whole and (column is not None or self._names.knows(key))
            try:
                if column and column.name == "metadata" and _ONLY_OURS.isdisjoint(record):
                    value = _lift_metadata_fields(case, value)
                if column:
                    self._place(case, column, key, value)
            except ValueError as error:
                problems.append(self._document.locate(Problem(str(error), path=(*at, key))))
        if record.get("snapshot") and "snapshot" not in case:
            case["needs_snapshot"] = True
        locate = partial(self._locate, at, record)
        problems += map(locate, translate(case))
        if shared and isinstance(without := case.get("without", []), list):
            kept = {name: value for name, value in shared.items() if name not in without}
            case["expect"] = kept | case.get("expect", {})
            case["without"] = [name for name in without if name not in list(shared)]
        for key in ("stubs", "lookalikes") if at[:1] == ("cases",) else ():
            own, inherited = case.get(key, []), self._document.data.get(key)
            if inherited and isinstance(own, list):
                case[key] = [*own, *as_list(inherited)]
        self._contents.problems += problems
        self._contents.drafts.append(RowDraft(row, case, locate, whole and not problems))

    def _column(self, key: str, at: DataPath) -> Column | None:
        if key not in self._columns:
            self._columns[key] = self._names.column(key)
            if not self._names.knows(key):
                if key in Case.model_fields:
                    kind = cells.TEXT if key == "snapshot" else cells.JSON
                    self._columns[key] = Column(key, (key,), kind)
                else:
                    self._report(unknown_column(key, "key").under(*at, key))
        return self._columns[key]

    def _place(self, case: dict[str, Any], column: Column, key: str, value: Any) -> None:
        # Anywhere else, these only say that there is nothing to say.
        can_be_empty = column.kind is cells.INPUT or key == "equals" or "." in column.name
        if column.kind not in (cells.INPUT, cells.TEXT) and isinstance(value, str):
            value = column.kind.read(value, self._options) if value.strip() else None
        elif column.kind is cells.FLAG and value is False and len(column.path) == 1:
            return
        is_meant = column.name in ("equals", *EMPTY_MEANS_NONE)
        is_empty = value is None or (value in ([], {}) and not is_meant)
        if is_empty and not can_be_empty and (value != {} or column.name != "json_schema"):
            return
        if column.name == "equals" != key and isinstance(value, dict | list):
            value = {"value": value}  # Or a map with the key `value` would be read as options.
        set_value(case, column.path, value)

    def _locate(self, at: DataPath, record: dict[str, Any], problem: Problem) -> Problem:
        for key in record:
            column = self._columns[key]
            if column and column.path and problem.path[: len(column.path)] == column.path:
                problem = problem._replace(path=(key, *problem.path[len(column.path) :]))
                break
        return self._document.locate(problem.under(*at))


def _lift_metadata_fields(case: dict[str, Any], metadata: Any) -> Any:
    """Move what AgenticLens keeps in metadata to the case's fields, and return the rest."""
    if not isinstance(metadata, dict):
        return metadata
    rest = dict(metadata)
    for key in METADATA_FIELDS:
        if (value := rest.pop(key, None)) and (column := column_named(key)):
            set_value(case, column.path, value)
    if isinstance(source := rest.get("source"), dict) and "kind" in source:
        del rest["source"]
        if source["kind"] != "authored":
            case["source"] = source
    return rest
