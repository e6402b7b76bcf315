"""Turning an edit into new text for a suite's files, and writing that text."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from casewright.errors import CasewrightError, Problem
from casewright.files import yaml_splice, yaml_text
from casewright.files.atomic import os_errors, remove_temporaries, replacing
from casewright.files.documents import YAML_SUFFIXES, Document, dump_document
from casewright.files.matching import id_of, match_by_id, match_items, same
from casewright.files.memory import require_room_to_reopen
from casewright.files.splicing import is_yaml, splice, with_line_feeds
from casewright.files.text import read_bytes, read_text
from casewright.files.text_diff import unified_diff, whole_file_diff
from casewright.files.yaml_items import document_as_item
from casewright.storage.suite_files import SuiteFile


@dataclass(frozen=True)
class Rewrite:
    """The text for `path`, made from `source`."""

    source: Document
    path: Path
    text: str
    #: What the text says.
    data: Any
    #: `path` does not exist yet, and `source` is empty.
    creates: bool = False
    deletes: bool = False

    def __post_init__(self) -> None:
        if self.text != self.source.text:
            require_room_to_reopen(self.text.encode(errors="replace"), self.path)

    @classmethod
    def creation(cls, path: Path, text: str, data: Any) -> Rewrite:
        return cls(Document(path, "", None, yaml_text.positions), path, text, data, creates=True)

    @classmethod
    def deletion(cls, source: Document) -> Rewrite:
        return cls(source, source.path, "", None, deletes=True)

    def diff(self) -> str:
        if self.creates or self.deletes:
            return whole_file_diff(self.text or self.source.text, str(self.path), self.creates)
        return unified_diff(self.source.text, self.text, str(self.source.path), str(self.path))

    def content(self) -> bytes:
        rewrites_in_place = self.path == self.source.path and not self.creates
        return self.text.encode(
            json.detect_encoding(read_bytes(self.path)) if rewrites_in_place else "utf-8"
        )

    def write(self) -> None:
        """Replace the file, unless another program has changed it. The caller holds its lock."""
        if self.deletes:
            self.require_unchanged()
            with os_errors("remove", self.path):
                self.path.unlink()
        remove_temporaries(self.path)
        if self.deletes:
            return
        with replacing(self.path) as file:
            file.write(self.content())
            if self.path == self.source.path:
                # The slow part comes first, to leave a text editor the least time to slip in.
                file.flush()
                os.fsync(file.fileno())
                self.require_unchanged()

    def require_unchanged(self) -> None:
        if os.path.lexists(self.path) if self.creates else not is_unchanged(self.source):
            message = "another program changed this file during the edit, so it was left alone"
            raise CasewrightError(Problem(message, "try again", str(self.path), code="stale"))


def is_unchanged(document: Document) -> bool:
    return read_text(document.path) == document.text


def are_cases_unchanged(file: SuiteFile) -> bool:
    """Whether the file or folder that `cases` names, if any, is still as it was read."""
    if file.folder:
        return file.folder.is_unchanged()
    return file.cases is None or is_unchanged(file.cases)


def as_written(written: dict[str, Any], old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Return a suite's `new` data, spelt like `written` wherever it agrees with `old`.

    `old` is what `written` means. So a default that was written out stays, and `id: 7` does not
    become `id: "7"`. A case that has not changed is the very object that `written` holds.
    """
    data: dict[str, Any] = keep_spelling(*(data | {"cases": None} for data in (written, old, new)))
    cases = [
        case if n is None else keep_spelling(written["cases"][n], old["cases"][n], case)
        for n, case in zip(match_by_id(old["cases"], new["cases"]), new["cases"], strict=True)
    ]
    data["cases"] = cases
    if not cases and "cases" not in written:
        del data["cases"]
    return data


def keep_spelling(written: Any, old: Any, new: Any) -> Any:
    """Apply `as_written` to any one value."""
    if same(old, new):
        return written
    if type(written) is type(old) is type(new) is list and len(written) == len(old):
        return [
            item if index is None else keep_spelling(written[index], old[index], item)
            for index, item in zip(match_items(old, new), new, strict=True)
        ]
    if not type(written) is type(old) is type(new) is dict:
        return new
    result = {}
    for key, value in new.items():
        if key in written and key in old:
            result[key] = keep_spelling(written[key], old[key], value)
        elif key not in old or not same(old[key], value):
            result[key] = value
    return result | {k: v for k, v in written.items() if k not in old and k not in new}


def rewrites_in_place(
    file: SuiteFile, data: dict[str, Any], written: Mapping[str, str]
) -> list[Rewrite]:
    """Return the rewrites that make a suite's files hold `data`, without those that do already."""
    wanted = [(file.main, data)]
    if file.cases:
        cases = {"cases": data["cases"]} if file.cases_path else data["cases"]
        wanted = [(file.cases, cases), (file.main, data | {"cases": file.main.data["cases"]})]
    rewrites = (
        Rewrite(source, source.path, splice(source, new, written), new) for source, new in wanted
    )
    return [rewrite for rewrite in rewrites if rewrite.text != rewrite.source.text]


def rewrite_to(file: SuiteFile, data: dict[str, Any], path: Path) -> Rewrite:
    """Return the rewrite that saves `data`, cases and all, as one file at `path`."""
    if is_yaml(file.main) != (path.suffix.lower() in YAML_SUFFIXES):
        return Rewrite(file.main, path, dump_document(data, path), data)
    cases = {id_of(case): case for case in data["cases"]} if file.cases or file.folder else {}
    text = splice(file.main, data, excerpts(file, cases, whole=True))
    return Rewrite(file.main, path, text, data)


def after_rewrites(file: SuiteFile, rewrites: Iterable[Rewrite]) -> SuiteFile:
    """Return `file` as it would be read again after these rewrites in place."""
    new = {r.path: replace(r.source, text=r.text, data=r.data) for r in rewrites}
    cases = file.cases and new.get(file.cases.path, file.cases)
    return replace(file, main=new.get(file.main.path, file.main), cases=cases)


def excerpts(file: SuiteFile, cases: Mapping[str, Any], whole: bool = False) -> dict[str, str]:
    """Return the YAML of cases by id, each edited to hold the value given. JSON has none."""
    if file.folder:
        return {
            id: document_as_item(with_line_feeds(splice(document, cases[id]))[0], cases[id])
            for document in file.folder.cases
            if (id := id_of(document.data)) in cases and is_yaml(document)
        }
    document = file.cases or file.main
    if not (cases and is_yaml(document)):
        return {}
    return yaml_splice.excerpts(with_line_feeds(document.text)[0], cases, whole)


def comments_left_out(excerpts: Iterable[str], rewrites: Iterable[Rewrite]) -> list[str]:
    """Return the comments that cases lost on entering JSON or a list in brackets."""
    kept = {
        c for r in rewrites if r.data and is_yaml(r.source) for c in yaml_splice.comments_in(r.text)
    }
    return [c for text in excerpts for c in yaml_splice.comments_in(text) if c not in kept]
