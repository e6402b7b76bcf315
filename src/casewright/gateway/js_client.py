"""Copying out the JavaScript file through which a Node agent takes part in a trial."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.atomic import write_bytes
from casewright.files.text import PathLike, read_bytes

_NAMES = ("casewright.mjs", "casewright.d.mts")
#: In the first line of each.
_MARK = b"`casewright js-client` wrote this file"


def write_js_client(folder: PathLike = ".", *, force: bool = False) -> list[Path]:
    """Write `casewright.mjs` and its types in `folder`, in place of those of any other release."""
    paths = [Path(folder, name) for name in _NAMES]
    for path in paths:
        if path.exists() and not force and _MARK not in read_bytes(path).partition(b"\n")[0]:
            hint = Advice("choose another folder, or replace it with {}", force=True)
            raise CasewrightError(Problem("another file has this name", hint, str(path)))
    for path in paths:
        write_bytes(path, files("casewright.gateway").joinpath("js", path.name).read_bytes())
    return paths
