"""Snapshots and data that no case names: finding them, and taking them out of the repository."""

from __future__ import annotations

import mmap
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from casewright.data_files.stored import DATA_FOLDER, stored_files
from casewright.errors import CasewrightError, count
from casewright.files.atomic import local_subfolder, os_errors, os_problem
from casewright.files.documents import DOCUMENT_SUFFIXES
from casewright.files.text import read_text
from casewright.storage.snapshots import SnapshotFolder
from casewright.storage.suite_files import candidate_files, read_suite_file

#: Not the name of its file, which a report of findings may hold.
_HASH = r"[0-9a-f]{64}(?!\.json)"
_CASES_FILE = re.compile(r"""cases["']?\s{0,9}:\s{0,9}["']?([^\s\["'-][^\n"',}#]{0,250})""")


def unused_snapshots(parent: Path) -> set[str]:
    """Return the hashes of `parent`'s snapshots that no suite or version names."""
    files = SnapshotFolder(parent).path.glob("*.json")
    unused = {file.stem for file in files if re.fullmatch(_HASH, file.stem)}
    unused.update(stored_files(parent))
    for _, named in users_of(parent, unused):
        if not (unused := unused - named):
            break
    return unused


def files_of(parent: Path, hashes: Iterable[str]) -> list[Path]:
    """Return the snapshot's file, or the file or folder of data, that each hash names."""
    data, snapshots = stored_files(parent), SnapshotFolder(parent)
    return [data.get(hash) or snapshots.file(hash) for hash in hashes]


def users_of(parent: Path, hashes: set[str]) -> Iterator[tuple[Path, set[str]]]:
    """Yield each file that names some of these snapshots of `parent`, with those that it names."""
    if not hashes:
        return
    for folder in _folders_sharing(parent):
        for file in sorted(folder.iterdir()):
            if file.is_file() and (named := hashes & hashes_in(file)):
                yield file, named


def _folders_sharing(parent: Path) -> Iterator[Path]:
    """Yield `parent`, and then the folders that share its snapshots through a link."""
    yield parent
    real = SnapshotFolder(parent).path.resolve()
    files = (file for root in (Path(), real.parent) for file in candidate_files(root))
    for folder in sorted({file.parent.resolve() for file in files} - {parent.resolve()}):
        if SnapshotFolder(folder).path.resolve() == real:
            yield folder


def delete_unless_used(parent: Path, hashes: set[str]) -> list[str]:
    """Delete these unmasked snapshots, and say which had to stay because a suite names them."""
    warnings = []
    for other, named in users_of(parent, hashes):
        if named := named & hashes:
            hashes = hashes - named
            [example] = files_of(parent, [min(named)])
            kept = f"{count(len(named), 'unmasked snapshot')}, such as {example}"
            warnings.append(f"kept {kept}, which {other} still uses")
    for file in files_of(parent, hashes):
        try:
            if file.is_dir():
                shutil.rmtree(file)
            file.unlink(missing_ok=True)
        except OSError as error:
            warnings.append(str(os_problem("remove this unmasked file", file, error)))
    return warnings


def move_to_trash(parent: Path, hashes: Iterable[str]) -> Path:
    """Move these snapshots to the private folder that is returned."""
    place = _trash_folder()
    for file in files_of(parent, hashes):
        with os_errors("remove this unused snapshot", file):
            place.mkdir(exist_ok=True)
            if file.is_dir():  # Or it would be moved into an earlier one.
                shutil.rmtree(place / file.name, ignore_errors=True)
            shutil.move(file, place / file.name)
    return place


def restore_from_trash(parent: Path, hashes: Iterable[str]) -> None:
    """Put these snapshots back, if they were set aside."""
    place = _trash_folder()
    for old in (old for hash in hashes for old in place.glob(f"{hash}*")):
        is_snapshot = old.suffixes == [".json"]
        file = (SnapshotFolder(parent).path if is_snapshot else parent / DATA_FOLDER) / old.name
        if not file.exists():
            with os_errors("write", file):
                file.parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if old.is_dir() else shutil.copyfile)(old, file)


def _trash_folder() -> Path:
    return local_subfolder("trash") / "snapshots"


def hashes_in(path: Path) -> set[str]:
    """Return the hashes in a suite and its files of cases, even if it has mistakes."""
    if path.suffix.lower() not in DOCUMENT_SUFFIXES:
        return set()
    try:
        text = read_text(path)
    except CasewrightError:
        return _hashes_in_bytes(path)
    found = set(re.findall(_HASH, text))
    if named := _CASES_FILE.findall(text):
        try:
            for document in read_suite_file(path).documents:
                found.update(re.findall(_HASH, document.text))
        except CasewrightError:
            for name in named:
                place = path.parent / name.strip()
                for file in place.glob("*") if os.path.isdir(place) else [place]:  # noqa: PTH112
                    if os.path.isfile(file):  # noqa: PTH113
                        found |= _hashes_in_bytes(file)
    return found


def _hashes_in_bytes(path: Path) -> set[str]:
    with (
        os_errors("see which snapshots this uses", path),
        suppress(ValueError),  # An empty file cannot be mapped.
        path.open("rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        return {found.decode() for found in re.findall(_HASH.encode(), data)}
    return set()
