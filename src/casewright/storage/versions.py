"""The version store: `<store>/<name>/<version>.json`, written once and checked on every read.

The hashes catch accidents. Anyone who can write to the store can also compute them, so CI
should pin the hash that it expects.
"""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from casewright.copies.sources import resolve_source
from casewright.core import digest
from casewright.core.environment.data import DataSource
from casewright.core.suite import content_hash_of
from casewright.core.version import Version
from casewright.errors import Advice, CasewrightError, Problem, VersionError, suggest_or_list
from casewright.files import json_text
from casewright.files.atomic import write_once
from casewright.files.documents import parse_document, read_stored_document, require_format
from casewright.formats.versions import is_foreign_version, read_foreign_version
from casewright.storage.snapshots import FOLDER_NAME, SnapshotFolder

_SEGMENT = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
_NAME = r"[^\W_](?:[\w.-]|[^\x00-\x7f\s\w]){0,99}"
_MOST_NAME_BYTES = 200
_REFERENCE = re.compile(rf"({_NAME})@({_SEGMENT})(?:#(.*))?")
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


class Reference(NamedTuple):
    """`name@version`, or `name@version#hash` to pin the content."""

    name: str
    version: str
    hash: str = ""

    @classmethod
    def parse(cls, text: str) -> Reference:
        if not (match := _REFERENCE.fullmatch(text)):
            raise CasewrightError(f"{text!r} does not name a version", "write name@version")
        if match[3] is not None and not re.fullmatch("[0-9a-fA-F]{12,64}", match[3]):
            raise CasewrightError("a pinned hash is the first 12 to 64 hex digits of the hash")
        return cls(match[1], match[2], (match[3] or "").lower())

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"


def is_reference(text: str) -> bool:
    return _REFERENCE.fullmatch(text) is not None


def natural_order(version: str) -> list[tuple[int, str]]:
    return [(int(p), "") if p.isdigit() else (-1, p) for p in re.findall(r"\d+|\D+", version)]


class VersionFiles:
    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, name: str, version: str) -> Path:
        return self.root / name / f"{version}.json"

    def snapshots(self, name: str) -> SnapshotFolder:
        return SnapshotFolder(self.root / name, VersionError)

    def names(self) -> list[str]:
        # Drafts may share the store's folder, and keep their snapshots in it.
        found = {path.parent.name for path in self.root.glob("*/*.json")} - {FOLDER_NAME}
        return sorted(name for name in found if not name.startswith("."))

    def versions(self, name: str) -> list[str]:
        """Return a suite's versions, oldest first. Digits are compared as numbers."""
        return sorted((path.stem for path in (self.root / name).glob("*.json")), key=natural_order)

    def read(self, reference: Reference, text: str | None = None) -> Version:
        """Read and check a version. `text` stands in for that of its file."""
        path = self.path(reference.name, reference.version)
        if not path.is_file():
            known = (f"{name}@{v}" for name in self.names() for v in self.versions(name))
            hint = suggest_or_list(str(reference), known)
            raise VersionError(f"the store {self.root} has no version {reference}", hint)
        try:
            document = read_stored_document(path) if text is None else parse_document(text, path)
            require_format(document, 1)
            is_ours = not is_foreign_version(document.data)
            version = document.parse_as(Version) if is_ours else read_foreign_version(document)
        except VersionError:
            raise
        except CasewrightError as error:
            first = error.problems[0]
            if first.code == "conflict":
                message = f"{reference} was approved on two branches, and git left a conflict here"
                hint = Advice(
                    f"keep both with `casewright suite versions --store {self.root} --resolve`"
                )
                raise VersionError(first._replace(message=message, hint=hint)) from None
            message = f"{reference} cannot be read: {first.message}"
            raise VersionError(first._replace(message=message)) from None
        record = {key: value for key, value in document.data.items() if key != "record_hash"}
        if is_ours and content_hash_of(version.suite) != version.hash:
            fault = "has changed since it was approved: its cases or settings were edited"
        elif is_ours and digest(record) != version.record_hash:
            fault = "has changed since it was approved: its record was edited"
        elif version.reference != str(reference):
            fault = f"was moved or renamed: it was approved as {version.reference}"
        elif (parent := version.parent_version) and not self.path(version.name, parent).is_file():
            fault = f"has lost its parent: {version.name}@{parent} is missing"
        elif not version.hash.startswith(reference.hash):
            fault = f"has the hash {version.hash}, not the pinned {reference.hash}"
        else:
            return version
        raise VersionError(Problem(f"{reference} {fault}", file=str(path)))

    def require_data(self, version: Version) -> None:
        """Raise if any of a version's data is missing, or has changed."""
        owners = [version.suite, *version.suite["cases"]] if "format" in version.suite else []
        for name, entry in (item for owner in owners for item in owner.get("data", {}).items()):
            source = DataSource.from_data(entry)
            try:
                resolve_source(name, source, self.root / version.name)
            except CasewrightError:
                message = f"the data {name!r} of {version.reference} is missing or has changed"
                file = str(self.root / version.name / source.path)
                raise VersionError(Problem(message, "restore it", file)) from None

    def next_number(self, name: str) -> str:
        majors = (version.lstrip("vV").partition(".")[0] for version in self.versions(name))
        return str(max((int(major) for major in majors if major.isdecimal()), default=0) + 1)

    @staticmethod
    def sealed(version: Version) -> Version:
        record = version.model_dump(mode="json", exclude={"record_hash"})
        return version.replace(record_hash=digest(record))

    def write(self, version: Version) -> Version | None:
        """Seal and publish a version. `None` if that name and version exist already."""
        sealed = self.sealed(version)
        text = json_text.dump(sealed.model_dump(mode="json"))
        return sealed if write_once(self.path(version.name, version.version), text) else None

    def require_usable(self, name: str, version: str) -> None:
        """Refuse names that would not work as paths on every system."""
        _require_segment("suite name", name, self.names(), _is_name(name))
        is_version = bool(re.fullmatch(_SEGMENT, version))
        _require_segment("version", version, self.versions(name), is_version)
        if name.lower() == FOLDER_NAME:
            raise CasewrightError(f"the suite name {name!r} is reserved")


def _is_name(text: str) -> bool:
    """Whether a name has only letters, marks and digits of any script, besides `._-`."""
    return (
        bool(re.fullmatch(_NAME, text))
        and all(each in "._-" or unicodedata.category(each)[0] in "LMN" for each in text)
        # Some file systems take both spellings of `ü` for one name.
        and unicodedata.is_normalized("NFC", text)
        and len(text.encode()) <= _MOST_NAME_BYTES
    )


def _require_segment(noun: str, text: str, existing: list[str], is_valid: bool) -> None:
    if not is_valid or text.endswith("."):
        hint = "use letters, digits, '.', '_' and '-', and begin with a letter or digit"
        raise CasewrightError(f"the {noun} {text!r} cannot be stored", hint)
    if _WINDOWS_DEVICE.fullmatch(text):
        raise CasewrightError(f"the {noun} {text!r} cannot be a file name on Windows")
    for other in existing:
        if other != text and other.casefold() == text.casefold():
            message = f"the {noun} {text!r} differs from the stored {other!r} only in letter case"
            raise VersionError(message, "they would be one file on Windows and macOS")
