"""Keeping raw data, such as the history and the masking key, from other users and from git."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_EVERYTHING = b"*"
#: What casewright keeps in its own folder.
_FILES = (
    "history.db",
    "history.db-wal",
    "history.db-shm",
    "history.db.run-*.lock",
    "history.renames.json",
    "lookalikes.jsonl",
    "mask.key",
    "run-[0-9]*.log",
    "stale-results.json",
)
_FOLDERS = ("chats", "improve", "replies-1", "traces", "trash")


def restrict_to_owner(path: Path) -> None:
    """Remove other users' permissions on `path`, if we are allowed to."""
    with suppress(OSError):
        if (mode := path.stat().st_mode) & 0o077:
            path.chmod(mode & 0o7700)


def keep_folder_private(folder: Path) -> None:
    """Keep the project's local folder private: all of it, unless the user had made it."""
    if folder.name == ".casewright" or _ignored_in(folder) == [_EVERYTHING]:
        restrict_to_owner(folder)
    keep_private(folder, [*_FILES, *(name for name in _FOLDERS if (folder / name).is_dir())])


def keep_private(folder: Path, patterns: Sequence[str]) -> None:
    """Restrict what matches these globs in a user's folder, and list them in its `.gitignore`."""
    for pattern in patterns:
        for path in folder.glob(pattern):
            restrict_to_owner(path)
    known = _ignored_in(folder)
    lines = [os.fsencode(f"/{pattern}") for pattern in patterns]
    if _EVERYTHING in known or not (lines := [line for line in lines if line not in known]):
        return
    # In a project's root, the file will come to hold lines that the user wants to commit.
    is_root = (folder / ".git").exists() or Path.cwd().is_relative_to(folder.resolve())
    if not (known or is_root):
        lines.append(b"/.gitignore")
    with suppress(OSError), (folder / ".gitignore").open("ab") as file:
        gap = b"\n" if file.tell() else b""
        file.write(gap + b"# casewright's raw data\n" + b"\n".join(lines) + b"\n")


def escape_pattern(name: str) -> str:
    """Escape a file's name as a pattern for `keep_private`."""
    return re.sub(r"[\\\r\n]", "?", glob.escape(name))


def _ignored_in(folder: Path) -> list[bytes]:
    try:
        return (folder / ".gitignore").read_bytes().splitlines()
    except OSError:
        return []
