"""Finding an inbox's suite and its traces, where the user has not named them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from casewright.errors import Advice, CasewrightError, Problem, some
from casewright.files.documents import read_document
from casewright.files.text import PathLike
from casewright.formats.kinds import looks_like_own_suite, mistaken_for_suite
from casewright.storage.suite_files import candidate_files
from casewright.trace_store.database import default_store, is_store, make_store

_START = 8192


class NoTraces(CasewrightError):
    """The project has no trace store, and nothing to fill one from."""


def only_suite() -> Path:
    """Return the one suite under the working directory."""
    found = sorted(path for path in candidate_files(Path()) if path.is_file() and _is_suite(path))
    if len(found) != 1:
        hint = f"there are {some(list(map(str, found)))}" if found else "there is none here"
        raise CasewrightError("name the suite whose inbox this is", hint)
    return found[0]


def _is_suite(path: Path) -> bool:
    with suppress(CasewrightError, OSError):
        with path.open("rb") as file:  # Most large files are exports, and not worth parsing.
            may_be = b"cases" in file.read(_START) or looks_like_own_suite(path)
        if may_be and isinstance(data := read_document(path).data, dict):
            is_draft = data.keys() >= {"name", "cases"} and "approval" not in data
            return is_draft and not mistaken_for_suite(data)
    return False


def find_sources(traces: PathLike | Iterable[PathLike]) -> tuple[Path, list[Path]]:
    """Return the folder of the trace store, and the files and folders to import into it."""
    paths = [Path(p) for p in ([traces] if isinstance(traces, str | os.PathLike) else traces)]
    if missing := [path for path in paths if not path.exists()]:
        raise CasewrightError(Problem("there is no such file", file=str(p)) for p in missing)
    stores = [path if path.is_dir() else path.parent for path in paths if is_store(path)]
    files = [path for path in paths if not is_store(path)]
    if len(stores) > 1:
        raise CasewrightError("an inbox reads one trace store", "name only one")
    own = Path(os.environ.get("CASEWRIGHT_TRACES") or default_store().with_name("traces"))
    if not paths and own.is_dir():  # Where `casewright.trace` writes.
        files = [own]
    folder = stores[0] if stores else default_store()
    if not (files or is_store(folder)):
        hint = Advice("run `casewright collect` or `casewright pull`, or give {}", traces="PATH")
        raise NoTraces("there are no traces yet", hint)
    if not is_store(folder):
        make_store(folder)
    return folder.absolute(), files
