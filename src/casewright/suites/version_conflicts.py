"""Keeping both of two versions that were approved under one number, on two branches."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from casewright.core.version import Version
from casewright.errors import CasewrightError, Problem, VersionError
from casewright.files.atomic import write_text
from casewright.files.conflicts import conflict_line, sides_of
from casewright.files.text import PathLike, read_text
from casewright.storage.versions import Reference, VersionFiles

Side = Literal["ours", "theirs"]


@dataclass(frozen=True)
class Renumbering:
    #: The version that keeps the number.
    kept: Version
    #: The other one, under its new number. Its content and content hash are as they were.
    moved: Version
    #: Versions that name that number as their parent, and may have meant the one that moved.
    children: list[str]


def resolve_versions(
    store: PathLike, *, keep: Side | None = None, dry_run: bool = False
) -> list[Renumbering]:
    """Settle each version file in which git left a conflict, and lose neither version.

    The side that was approved first keeps its numbers, unless `keep` names a side as git does.
    The other side's versions get the next free ones.
    """
    if keep not in (None, "ours", "theirs"):
        raise CasewrightError(f"`keep` is 'ours' or 'theirs', not {keep!r}")
    if not Path(store).is_dir():
        raise VersionError(f"there is no store at {store}")
    files = VersionFiles(Path(store))
    plans = [plan for name in files.names() for plan in _plan(files, name, keep)]
    if not dry_run:
        # Until its conflict is overwritten, a version that moves is in both places.
        for renumbering, _ in plans:
            moved = renumbering.moved
            if not files.write(moved) and _read(files, moved.name, moved.version) != moved:
                raise VersionError(f"{moved.reference} was approved meanwhile", "try again")
        for renumbering, text in plans:
            write_text(files.path(renumbering.kept.name, renumbering.kept.version), text)
    return [renumbering for renumbering, _ in plans]


def _plan(files: VersionFiles, name: str, keep: Side | None) -> list[tuple[Renumbering, str]]:
    """Return what becomes of each conflict in one suite, and the text that settles its file."""
    texts = {number: read_text(files.path(name, number)) for number in files.versions(name)}
    conflicts = {number: sides_of(text) for number, text in texts.items() if conflict_line(text)}
    if not conflicts:
        return []
    sides = {
        number: [_parse(files, Reference(name, number), text) for text in both]
        for number, both in conflicts.items()
    }
    others = [_read(files, name, number) for number in texts if number not in conflicts]
    ours, theirs = next(iter(sides.values()))
    if keep is None:
        keep = "ours" if ours.approved_at < theirs.approved_at else "theirs"
    stays = int(keep == "theirs")
    plans, new_numbers, free = [], dict[str | None, str](), int(files.next_number(name))
    for number, both in sides.items():
        leaving = both[1 - stays]
        # An earlier attempt may have been cut short.
        moved = next((each for each in others if _approval_of(each) == _approval_of(leaving)), None)
        if moved is None:
            moved = leaving.replace(
                version=str(free),
                parent_version=new_numbers.get(leaving.parent_version, leaving.parent_version),
                suite=leaving.suite | {"version": str(free)},
            )
            free += 1
        new_numbers[number] = moved.version
        children = [other.reference for other in others if other.parent_version == number]
        renumbering = Renumbering(both[stays], files.sealed(moved), children)
        plans.append((renumbering, conflicts[number][stays]))
    return plans


def _approval_of(version: Version) -> tuple[str, ...]:
    return version.hash, version.approved_by, version.approved_at, version.notes


def _read(files: VersionFiles, name: str, number: str) -> Version:
    return files.read(Reference(name, number))


def _parse(files: VersionFiles, reference: Reference, text: str) -> Version:
    try:
        return files.read(reference, text)
    except VersionError as error:
        first = error.problems[0]
        hint = "bring the conflict back as it was, with `git checkout --merge` and this file"
        message = f"one side of the conflict is not intact: {first.message}"
        raise VersionError(Problem(message, hint, first.file)) from None
