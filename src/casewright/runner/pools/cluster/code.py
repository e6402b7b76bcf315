"""Finds a suite's code on another machine, and checks that it is the same code."""

from __future__ import annotations

import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from casewright import __version__
from casewright.errors import CasewrightError, some
from casewright.formats.kinds import is_suite

_PROMPT_SUFFIXES = (".txt", ".md", ".yaml", ".yml", ".json", ".toml", ".j2", ".jinja", ".prompt")
_SOURCE_SUFFIXES = (
    *(".py", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"),
    *(".go", ".rs", ".rb", ".java", ".kt", ".cs", ".php", ".sh"),
)
_QUOTED = re.compile(rb"""["']([\w./{}-]{2,200})["']""")


def describe_code(
    modules: Sequence[str], folders: Sequence[str], command: Sequence[str] = ()
) -> dict[str, Any]:
    """Describe the client's code by its hashes. `folders` starts with the working directory.

    With an agent's `command`, that includes the files that it names, and other languages.
    """
    home = Path(folders[0])
    names = _project_files(home, _SOURCE_SUFFIXES if command else (".py",))
    relative = (word for word in command if not Path(word).is_absolute())
    names += (os.path.relpath(Path(folder, word), home) for word in relative for folder in folders)
    return {
        "version": __version__,
        "folders": list(folders),
        "modules": list(modules),
        "hashes": dict(source_hashes(modules, folders)),
        "project": dict(_hash_files((name, home / name) for name in names)),
    }


def settings_here(code: dict[str, Any]) -> dict[str, Any]:
    """Check that this machine has the described code, and return where its workers find it."""
    if code["version"] != __version__:
        message = f"it has casewright {__version__}, and the client has {code['version']}"
        raise CasewrightError(message, "install the same release on both")
    theirs = code["folders"][0]
    home = theirs if Path(theirs).is_dir() else str(Path.cwd())
    moved = (Path(home, os.path.relpath(folder, theirs)).resolve() for folder in code["folders"])
    folders = [str(folder) for folder in moved if folder.is_dir()]
    hashes = source_hashes(code["modules"], folders)
    changed = [name for name, hash in hashes if code["hashes"].get(name, hash) != hash]
    project = _hash_files((name, Path(home, name)) for name in code["project"])
    if changed := changed or [name for name, hash in project if code["project"][name] != hash]:
        message = f"its copy of {some(changed)} differs from the client's"
        raise CasewrightError(message, "give every worker the code that is being tested")
    return {"cwd": home, "folders": folders, "path": list(map(str, sys.path))}


def source_hashes(modules: Sequence[str], folders: Sequence[str]) -> Iterator[tuple[str, str]]:
    return _hash_files(source for module in modules for source in _sources(module, folders))


def _hash_files(files: Iterable[tuple[str, Path]]) -> Iterator[tuple[str, str]]:
    for name, path in files:
        try:
            text = path.read_bytes().replace(b"\r\n", b"\n")
        except OSError:  # If it is needed, importing it will say so.
            continue
        yield name, hashlib.sha256(text).hexdigest()


def _project_files(home: Path, suffixes: Sequence[str]) -> list[str]:
    """List the code that git tracks, and the tracked texts that it names by file or folder."""
    try:
        listed = subprocess.run(
            ["git", "ls-files", "-z"], cwd=home, capture_output=True, timeout=30, check=True
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    files = [Path(name) for name in listed.decode(errors="replace").split("\0") if name]
    files = [file for file in files if not {"tests", "snapshots"} & set(file.parts)]
    code = [file for file in files if file.suffix in suffixes and (home / file).is_file()]
    quoted = (text for file in code for text in _QUOTED.findall((home / file).read_bytes()))
    named = {part for text in quoted for part in text.decode().split("/") if part}
    texts = [
        file
        for file in files
        if file.suffix in _PROMPT_SUFFIXES and {file.name, file.parent.name} & named
        if not is_suite(home / file)  # The client sends what a trial needs of a suite.
    ]
    return [file.as_posix() for file in (*code, *texts)]


def _sources(module: str, folders: Sequence[str]) -> list[tuple[str, Path]]:
    """List a module's top package, or else the files beside it. Nothing is imported."""
    if module.endswith(".py"):
        file = next(filter(Path.is_file, (Path(folder, module) for folder in folders)), None)
    elif spec := PathFinder.find_spec(module.partition(".")[0], [*folders, *sys.path]):
        if roots := list(spec.submodule_search_locations or ()):
            root = Path(roots[0])
            return [(path.relative_to(root.parent).as_posix(), path) for path in root.rglob("*.py")]
        file = Path(spec.origin or "")
        if str(file.parent) not in folders:  # Its neighbours are other people's modules.
            return [(file.name, file)]
    else:
        file = None
    return [(path.name, path) for path in file.parent.glob("*.py")] if file else []
