"""A baseline on disk: one JSON file, or a folder with a file for each case.

Git cannot merge two insertions at one place. So in the single file, a hash of each id puts its case
between two of a fixed set of numbered lines, which never change.
"""

from __future__ import annotations

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from casewright.errors import Advice, CasewrightError, Problem, some
from casewright.files.conflicts import conflict_line, sides_of
from casewright.files.documents import Document, parse_document, require_format
from casewright.files.text import read_text
from casewright.limits import MAX_REPORT_BYTES
from casewright.storage.baseline_summary import BASELINE_FORMAT, BaselineSummary, CaseSummary
from casewright.storage.file_names import file_stem

_DIVIDERS = 128
_HEADING_FILE = "baseline.json"
_CASE_FILES = "case-*.json"
_MARK = re.compile(rb'\s*\{[^\[]{0,2000}?"baseline_of"\s*:')


def is_baseline(path: Path) -> bool:
    """Whether this is a baseline file or folder, even one with mistakes in it."""
    try:
        with (path / _HEADING_FILE if path.is_dir() else path).open("rb") as file:
            return bool(_MARK.match(file.read(4096).removeprefix(b"\xef\xbb\xbf")))
    except (OSError, ValueError):
        return False


def baseline_texts(path: Path) -> dict[Path, str]:
    """Read each file of the baseline at `path`."""
    files = [path / _HEADING_FILE, *sorted(path.glob(_CASE_FILES))] if path.is_dir() else [path]
    return {file: read_text(file, MAX_REPORT_BYTES) for file in files}


def read_baseline(path: Path) -> BaselineSummary:
    texts = baseline_texts(path)
    hint = Advice(f"mend it with `casewright baseline SUITE --save {path}`")
    for file, text in texts.items():
        if line := conflict_line(text):
            raise CasewrightError(Problem("git left a conflict here", hint, str(file), line))
    summary = _parse(texts)
    if twice := [id for id, n in Counter(case.id for case in summary.cases).items() if n > 1]:
        raise CasewrightError(Problem(f"it has {some(twice)} twice", hint, str(path)))
    return summary


def read_both_sides(path: Path) -> BaselineSummary:
    """Read a baseline that may hold conflicts. A case may then be in it more than once."""
    sides = {file: sides_of(text) for file, text in baseline_texts(path).items()}
    ours = _parse({file: texts[0] for file, texts in sides.items()})
    if all(one == other for one, other in sides.values()):
        return ours
    theirs = _parse({file: texts[1] for file, texts in sides.items()})
    return ours.replace(cases=ours.cases + theirs.cases)


def _parse(texts: dict[Path, str]) -> BaselineSummary:
    main, *others = (parse_document(text, file, ".json") for file, text in texts.items())
    require_format(main, BASELINE_FORMAT)
    if not (isinstance(main.data, dict) and isinstance(items := main.data.get("cases", []), list)):
        return main.parse_as(BaselineSummary)
    try:
        heading = BaselineSummary.from_data(main.data | {"cases": []})
    except CasewrightError as error:
        raise main.error(error.problems) from None
    cases = [_case_at(main, index) for index, item in enumerate(items) if type(item) is not int]
    return heading.replace(cases=cases + [other.parse_as(CaseSummary) for other in others])


def _case_at(document: Document, index: int) -> CaseSummary:
    try:
        return CaseSummary.from_data(document.data["cases"][index])
    except CasewrightError as error:
        raise document.error(p.under("cases", index) for p in error.problems) from None


def texts_for(summary: BaselineSummary, path: Path, as_folder: bool) -> dict[Path, str]:
    """Return the text of each file that holds `summary` at `path`."""
    heading = {"format": BASELINE_FORMAT} | summary.replace(cases=[]).to_data()
    lines = [f"  {_json(key)}: {_json(value)}" for key, value in heading.items()]
    if not as_folder:
        lines.append(f'  "cases": [\n{_between_dividers(summary.cases)}\n  ]')
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    if not as_folder:
        return {path: text}
    cases = {path / f"case-{file_stem(c.id)}.json": _case_text(c, "") + "\n" for c in summary.cases}
    return {path / _HEADING_FILE: text} | cases


def _between_dividers(cases: Sequence[CaseSummary]) -> str:
    slots = defaultdict[int, list[str]](list)
    for case in sorted(cases, key=lambda case: case.id):
        slots[sha256(case.id.encode()).digest()[0] % _DIVIDERS].append(_case_text(case, "    "))
    return ",\n".join(item for n in range(_DIVIDERS) for item in (*slots[n], f"    {n + 1}"))


def _case_text(case: CaseSummary, pad: str) -> str:
    # The first line and the last never change, so neighbours can be edited on two branches.
    data = case.to_data()
    del data["id"]
    groups = ",\n".join(f"{pad}    {_json(group)}" for group in data["results"])
    fields = (
        f'{pad}  "results": [\n{groups}\n{pad}  ]'
        if key == "results"
        else f"{pad}  {_json(key)}: {_json(value)}"
        for key, value in data.items()
    )
    return f'{pad}{{"id": {_json(case.id)},\n' + ",\n".join(fields) + f"\n{pad}}}"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
