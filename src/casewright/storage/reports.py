"""Report files: JSON, with one trial on each line."""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from casewright.core.packed import collect_items
from casewright.core.report import REPORT_FORMAT, Report
from casewright.core.trial import TRIALS, Trial
from casewright.errors import CasewrightError, Problem
from casewright.files import json_text
from casewright.files.atomic import replacing
from casewright.files.documents import Document, parse_document, require_format
from casewright.files.json_lines import Line, is_long, locate_in_record, parse_record, read_lines
from casewright.files.memory import DOCUMENT
from casewright.files.text import read_text
from casewright.formats.kinds import is_report
from casewright.limits import MAX_REPORT_BYTES, MB

_TRIALS_BEGIN = '  "trials": ['
_LONGEST_HEADING = 32 * MB
_REFORMATTED = DOCUMENT._replace(remedy="use it as `--save` wrote it, with a trial on each line")


def write_report(report: Report, path: Path) -> None:
    with replacing(path) as file:
        file.write(_opening(report.heading()))
        for number, trial in enumerate(report.trials):
            file.write(f"{',' if number else ''}\n    {trial.model_dump_json()}".encode())
        file.write(b"\n  ]\n}\n")


def holds_finished_run(path: Path) -> bool:
    """Return whether this is the report of a finished run, and so may be a baseline."""
    with suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as file:
        run = _heading_data(file)[0]["run"]
        return bool(run["complete"] or run["superseded"])
    return False


def suite_of_report(path: Path) -> str | None:
    """Return the name of the suite that this is a report of, if it is one."""
    with suppress(OSError, ValueError, LookupError, TypeError), path.open("rb") as file:
        return str(_heading_data(file)[0]["suite"]["name"])
    return None


def mark_superseded(path: Path) -> None:
    """Make a finished run's report fail any gate. All else in it stays, for use as a baseline."""
    with suppress(ValueError, LookupError, TypeError), path.open("rb") as file:
        data, trials_follow = _heading_data(file)
        if not data["run"]["complete"]:
            return
        data["run"] |= {"complete": False, "superseded": True}
        with replacing(path) as marked:
            if trials_follow:
                marked.write(_opening(data))
                marked.write(b"\n")
                shutil.copyfileobj(file, marked)
            else:
                marked.write(json_text.dump(data).encode())
            file.close()  # Windows replaces no file that is open.


def _heading_data(file: BinaryIO) -> tuple[Any, bool]:
    """Parse a report up to its trials, and return whether those are still to be read.

    A report that has been reformatted is parsed whole.
    """
    lines: list[bytes] = []
    for line in file:
        if line.rstrip() == _TRIALS_BEGIN.encode():
            return json.loads(b"".join(lines).rstrip().removesuffix(b",") + b"}"), True
        lines.append(line)
    return json.loads(b"".join(lines)), False


def _opening(heading: dict[str, Any]) -> bytes:
    return (json_text.dump(heading).removesuffix("\n}\n") + f",\n{_TRIALS_BEGIN}").encode()


def read_report(path: Path) -> Report:
    """Read a report as JSON, whatever its file is called."""
    if (report := read_long_report(path)) is not None:
        return report
    return report_in(parse_document(read_text(path, MAX_REPORT_BYTES, _REFORMATTED), path, ".json"))


class _Reformatted(Exception):
    """The file is not, or no longer, as `write_report` lays it out."""


def read_long_report(path: Path) -> Report | None:
    """Read a large report a trial at a time. Return `None` for a file to be parsed whole."""
    if not is_long(path):
        return None
    with closing(read_lines(path)) as lines, suppress(_Reformatted):
        heading = _heading(path, lines)
        return heading.replace(trials=collect_items(_trials(path, lines), TRIALS))
    return None


def _heading(path: Path, lines: Iterator[Line]) -> Report:
    before: list[str] = []
    size = 0
    for number, line in lines:
        if number != len(before) + 1 or (number == 1 and line != "{"):
            break
        if (size := size + len(line)) > _LONGEST_HEADING:
            break
        before.append(line)
        if line == _TRIALS_BEGIN:
            with suppress(CasewrightError):
                return report_in(parse_document("\n".join([*before, "]}"]), path, ".json"))
            break
    raise _Reformatted


def _trials(path: Path, lines: Iterator[Line]) -> Iterator[Trial]:
    for index, (number, line) in enumerate(lines):
        record = parse_record(line.removesuffix(","), number, path, costs=None)
        if record.problem:
            if any(lines) or record.text.endswith("]}"):
                raise _Reformatted
            break
        try:
            yield Trial.from_data(record.value)
        except CasewrightError as error:
            raise CasewrightError(
                locate_in_record(p.under("trials", index), path, record, p.path)
                for p in error.problems
            ) from None
        if not line.endswith(","):
            if [last.strip() for _, last in islice(lines, 3)] != ["]", "}"]:
                raise _Reformatted
            return
    hint = "it was cut short; write it again with `casewright report`"
    raise CasewrightError(Problem("the report ends in the middle of its trials", hint, str(path)))


def report_in(document: Document) -> Report:
    from casewright.formats.reports import is_foreign_report, read_foreign_report

    if is_foreign_report(document.data):
        return read_foreign_report(document)
    if not is_report(document.data):
        hint = "make one with `casewright run SUITE --save FILE`"
        raise CasewrightError(Problem("this is not a casewright report", hint, str(document.path)))
    require_format(document, REPORT_FORMAT)
    return document.parse_as(Report)
