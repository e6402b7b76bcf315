"""Labelled answers as plain rows: a list of maps, or CSV."""

from __future__ import annotations

from collections import Counter
from itertools import islice
from typing import Any

from casewright.core.labelled import LabelledRecord
from casewright.core.validation import kind_of
from casewright.errors import CasewrightError, Problem, count
from casewright.files import json_text
from casewright.formats.tables.delimited import (
    HOW_TO_QUOTE,
    normalise_newlines,
    rows_of,
    separators_of,
)
from casewright.formats.tables.lists import names_in

_NAMES = {
    "input": ("input", "question"),
    "output": ("output", "answer", "response"),
    "reference": ("reference", "references", "expected", "expected_output"),
    "passed": ("passed", "human_verdict", "label", "verdict", "correct"),
}
#: Rows such as a title, which a spreadsheet may have above its columns' names.
_MOST_ABOVE_HEADER = 10
_VERDICTS = {
    **dict.fromkeys(("true", "yes", "y", "1", "pass", "passed", "correct", "right"), True),
    **dict.fromkeys(("false", "no", "n", "0", "fail", "failed", "incorrect", "wrong"), False),
}


def verdict_in(value: Any) -> bool | None:
    return _VERDICTS.get(str(value).strip().casefold())


def record_from(row: Any) -> LabelledRecord:
    """Convert a row to a record. Unknown keys become its metadata."""
    if not isinstance(row, dict):
        raise CasewrightError(f"expected a map, found {kind_of(row)}")
    rest = {_name(key): value for key, value in row.items()}
    fields = {
        field: rest.pop(name)
        for field, names in _NAMES.items()
        if (name := next((name for name in names if name in rest), None))
    }
    if "passed" not in fields:
        raise CasewrightError("there is no label", f"name it one of {', '.join(_NAMES['passed'])}")
    if (given := fields.pop("passed")) not in (None, ""):
        if (passed := verdict_in(given)) is None:
            raise CasewrightError("the label must be true or false, yes or no, or 1 or 0")
        fields["passed"] = passed
    fields |= {name: rest.pop(name) for name in LabelledRecord.model_fields if name in rest}
    record = LabelledRecord.from_data(fields)
    return record.replace(metadata=rest | record.metadata)


def rows_in(text: str, suffix: str) -> dict[int, dict[str, Any]]:
    """Return a table's rows by line. An empty cell is left out, unless a label or an answer."""
    text = normalise_newlines(text)

    def known(separator: str) -> list[int]:
        """Count our columns in each row that could be the header."""
        top = islice(rows_of(text, separator, padded=True), _MOST_ABOVE_HEADER + 1)
        named = (set(map(_name, row.cells)) for row in top)
        return [sum(bool(row.intersection(names)) for names in _NAMES.values()) for row in named]

    separator = max(separators_of(text, suffix), key=lambda each: max(known(each), default=0))
    if not (counts := known(separator)):
        return {}
    rows = list(rows_of(text, separator, padded=True))[counts.index(max(counts)) :]
    titles = [_name(cell) for cell in rows[0].cells]
    if not set(titles).intersection(_NAMES["passed"]):
        hint = f"name it one of {', '.join(_NAMES['passed'])}"
        raise CasewrightError(Problem("no column holds the labels", hint, line=rows[0].line))
    problems = [
        Problem(f"the column {title!r} is here twice", line=rows[0].line)
        for title, times in Counter(titles).items()
        if title and times > 1
    ]
    found = {}
    for line, cells, fault in rows[1:]:
        is_short = not set(titles[len(cells) :]).isdisjoint(_NAMES["output"])
        if fault or is_short or any(cell.strip() for cell in cells[len(titles) :]):
            wide = f"this row has {count(len(cells), 'cell')}, under {count(len(titles), 'column')}"
            problems.append(Problem(fault or wide, HOW_TO_QUOTE, line=line))
        cells += [""] * len(titles)
        found[line] = {
            title: _value(title, cell.strip())
            for title, cell in zip(titles, cells, strict=False)
            if title and (cell.strip() or title in (*_NAMES["passed"], *_NAMES["output"]))
        }
    if problems:
        raise CasewrightError(problems)
    return found


def _name(title: str) -> str:
    return "_".join(title.casefold().split())


def _value(title: str, cell: str) -> Any:
    if title == "tags":
        return names_in(cell)
    if title in _NAMES["reference"] and cell.startswith('["'):
        return json_text.parse_if_json(cell)
    return cell
