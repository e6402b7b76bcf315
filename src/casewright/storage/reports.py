"""Report files: JSON, with one trial on each line."""

from __future__ import annotations

from pathlib import Path

from casewright.errors import CasewrightError, Problem
from casewright.files import json_text
from casewright.files.atomic import replacing
from casewright.files.documents import Document
from casewright.files.text import read_text
from casewright.limits import MAX_REPORT_BYTES
from casewright.model.report import REPORT_FORMAT, Report
from casewright.storage.format_numbers import require_format


def write_report(report: Report, path: Path) -> None:
    with replacing(path) as file:
        file.write(json_text.dump(report.heading()).removesuffix("\n}\n").encode())
        file.write(b',\n  "trials": [')
        for number, trial in enumerate(report.trials):
            file.write(f"{',' if number else ''}\n    {trial.model_dump_json()}".encode())
        file.write(b"\n  ]\n}\n")


def is_report(data: object) -> bool:
    return isinstance(data, dict) and {"run", "trials"} <= data.keys()


def read_report(path: Path) -> Report:
    """A report is JSON, whatever its file is called."""
    text = read_text(path, MAX_REPORT_BYTES)
    try:
        return report_in(Document(path, text, json_text.parse(text), json_text.positions))
    except CasewrightError as error:
        raise CasewrightError(p._replace(file=str(path)) for p in error.problems) from None


def report_in(document: Document) -> Report:
    if not is_report(document.data):
        hint = "make one with `casewright run SUITE --save FILE`"
        raise CasewrightError(Problem("this is not a casewright report", hint, str(document.path)))
    require_format(document, REPORT_FORMAT)
    return document.parse_as(Report)
