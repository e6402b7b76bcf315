"""The folders in which searches for better texts are kept, one for each."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path

from casewright.files import json_text
from casewright.files.atomic import local_folder, local_subfolder, os_problem, write_text
from casewright.files.documents import read_document, require_format
from casewright.optimizer.result import IMPROVEMENT_FORMAT, Improvement

FILE_NAME = "improvement.json"


def new_folder() -> Path:
    parent = local_subfolder("improve")
    for number in itertools.count(1):
        try:
            (folder := parent / str(number)).mkdir(parents=True)
            break
        except FileExistsError as error:
            if not parent.is_dir():
                raise os_problem("write", parent, error) from None
    return folder


def write_improvement(improvement: Improvement, folder: Path) -> None:
    write_text(folder / FILE_NAME, json_text.dump(improvement.to_data()))


def improvements_of(suite: str) -> Iterator[Improvement]:
    """Yield the searches that were kept for this suite, latest first."""
    files = (local_folder() / "improve").glob(f"*/{FILE_NAME}")
    for path in sorted(files, key=lambda p: (len(p.parent.name), p.parent.name), reverse=True):
        document = read_document(path)
        require_format(document, IMPROVEMENT_FORMAT)
        if (improvement := document.parse_as(Improvement)).suite.name == suite:
            yield improvement
