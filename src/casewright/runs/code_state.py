"""Which code a run tests: the git commit, and a hash of the code as it is on disk."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from casewright.core import Suite, digest
from casewright.core.suite import reference_to
from casewright.errors import CasewrightError
from casewright.formats.kinds import is_output
from casewright.reports.files import KINDS
from casewright.runner.pools.cluster.code import source_hashes
from casewright.runtime.references import split_reference
from casewright.storage.model_recordings import FOLDER_NAME
from casewright.suites.validate import import_folders

#: Of the files that git does not track, those that count: code, settings and prompts. The others
#: are likely to be logs and data that a run itself writes.
_IS_CODE = re.compile(
    r"\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|cs|sql|toml|ya?ml|j2|jinja2?|tmpl|prompty?)$"
    r"|(prompt|instruction|system|template|skill).*\.(txt|md|json|xml)$",
    re.IGNORECASE,
)
_NOT_SEARCHED = {"node_modules", "__pycache__", "site-packages"}
#: Bounds the search of a folder that is no project's, such as a home folder.
_MOST_ENTRIES = 5000


class CodeState(NamedTuple):
    git_sha: str | None
    #: Whether tracked files differ from the commit.
    git_dirty: bool | None
    code_hash: str


def code_state(suite: Suite) -> CodeState:
    """Identify the suite's code. Reports are left out, so writing one changes nothing here."""
    folders = import_folders(suite.folder)
    hashes: list[tuple[str, str | None]] = [*source_hashes(_modules(suite), folders)]
    status = next(filter(None, (_git_status(Path(folder)) for folder in folders)), None)
    if status is None:
        for folder in map(Path, folders):
            hashes += (_hash_file(path, folder) for path in _code_in(folder, folder))
        return CodeState(None, None, digest(sorted(hashes, key=str)))
    root = status.root
    changed = [path for path in status.changed if not _is_report(path)]
    for path in changed:
        # A changed folder is a submodule.
        hashes += (_hash_file(p, root) for p in (_code_in(path, root) if path.is_dir() else [path]))
    hashes += (_hash_file(file, root) for path in status.untracked for file in _code_in(path, root))
    return CodeState(status.sha, bool(changed), digest(sorted(hashes, key=str)))


def _modules(suite: Suite) -> list[str]:
    """List the modules that the suite names, which may be installed, or ignored by git."""
    modules = list(suite.imports)
    for function in (suite.agent, suite.setup, suite.teardown, *suite.stub_functions()):
        reference = reference_to(function) if callable(function) else function
        if isinstance(reference, str):
            with suppress(CasewrightError):
                modules.append(split_reference(reference)[0])
    return modules


class _GitStatus(NamedTuple):
    root: Path
    sha: str | None
    changed: list[Path]
    untracked: list[Path]


def _git_status(folder: Path) -> _GitStatus | None:
    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        done = subprocess.run(command, cwd=folder, capture_output=True, timeout=30, check=True)
        return os.fsdecode(done.stdout)

    try:
        root = Path(git("rev-parse", "--show-toplevel").rstrip("\n"))
        entries = git("status", "--porcelain=v2", "--branch", "--no-renames", "-unormal", "-z")
    except (OSError, subprocess.SubprocessError):
        return None
    sha, changed, untracked = None, [], []
    for entry in entries.split("\0"):
        if entry.startswith("# branch.oid") and not entry.endswith("(initial)"):
            sha = entry.split()[-1]
        elif entry.startswith("? "):
            untracked.append(root / entry[2:])
        elif entry.startswith(("1 ", "u ")):
            fields_before_path = 8 if entry[0] == "1" else 10
            changed.append(root / entry.split(" ", fields_before_path)[-1])
    return _GitStatus(root, sha, changed, untracked)


def _code_in(start: Path, root: Path) -> Iterator[Path]:
    """Yield the files at or under `start` that look like code, nearest first."""
    # A listing's entries know their kinds, and a folder of snapshots has thousands.
    waiting: deque[tuple[Path | os.DirEntry[str], str]]
    waiting, seen = deque([(start, start.relative_to(root).as_posix())]), 0
    while waiting and seen < _MOST_ENTRIES:
        (entry, name), seen = waiting.popleft(), seen + 1
        if name != "." and (entry.name.startswith(".") or entry.name in _NOT_SEARCHED):
            continue
        with suppress(OSError):
            if entry.is_file():
                if _IS_CODE.search(name) and not _is_report(Path(entry)):
                    yield Path(entry)
            elif not (entry.is_symlink() or Path(entry, "pyvenv.cfg").exists()):
                inside = sorted(os.scandir(entry), key=lambda each: os.path.normcase(each.name))
                waiting += ((each, f"{name}/{each.name}".removeprefix("./")) for each in inside)


def _is_report(path: Path) -> bool:
    if path.suffix == ".json" and path.parent.parent.name == FOLDER_NAME:
        return True  # A recording of model calls, which a run writes too.
    with suppress(CasewrightError, OSError):
        is_file = path.suffix != ".py" and path.is_file()
        return is_file and any(is_output(path, kind) for kind in KINDS.values())
    return False


def _hash_file(path: Path, root: Path) -> tuple[str, str | None]:
    """Return a file's name and its hash, which is the same for either kind of line end."""
    name, content = ascii(path.relative_to(root).as_posix()), hashlib.sha256()
    try:
        with path.open("rb") as file:
            while lines := file.read(1 << 20) + file.readline(1 << 20):
                content.update(lines.replace(b"\r\n", b"\n"))
    except OSError:
        return name, None
    return name, content.hexdigest()
