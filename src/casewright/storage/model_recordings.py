"""Recordings of model calls on disk: `model_calls/SUITE/CASE.json`, beside the suite.

No suite names them and no hash covers them, so renewing one needs no approval and no baseline.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from casewright.core import Model, Step, Suite
from casewright.core.base import IsoTime
from casewright.errors import Advice, CasewrightError, Problem
from casewright.files import json_text
from casewright.files.atomic import os_errors, write_text
from casewright.files.documents import Document, read_stored_document, require_format
from casewright.storage.file_names import file_stem

FOLDER_NAME = "model_calls"
MODEL_RECORDING_FORMAT = 1
_LINES = "$lines"
_LIKE_LINES = re.compile(r"\$+lines")
_INPUT_HASH = re.compile(rb'"input_hash": "(\w+)"')
_HEAD_BYTES = 4096
_MEND = Advice("restore it, or record the case again with {}", model_calls="record")


@dataclass(frozen=True)
class ModelRecording:
    """The model calls of one trial. `casewright.runtime.model_replay` describes steps and slots."""

    case: str
    #: Finds the recording again if its case is given another id.
    input_hash: str
    #: In ISO 8601, in the zone of the machine that made it.
    recorded_at: str
    #: Tells which masking key the slots were named with.
    key_id: str | None = None
    #: The name of each write that the trial made.
    writes: list[str] = field(default_factory=list)
    #: What stands for the personal values that the model made up.
    lookalikes: list[str] = field(default_factory=list)
    slots: dict[str, dict[str, Any]] = field(default_factory=dict)
    steps: list[dict[str, Any]] = field(default_factory=list)
    #: The calls of the judge and the simulated user.
    own_steps: list[dict[str, Any]] = field(default_factory=list)


class _SlotShape(Model):
    length: int = Field(ge=1)
    fingerprint: str | None = None
    part_of: (
        tuple[str, int, int, Literal["same", "lower", "upper", "title", "escaped", "digits"]] | None
    ) = None
    generated: bool = False
    number: bool = False
    in_case: bool = False
    #: It has a fingerprint only for as long as its case holds the value.
    case_shows: bool = False


class _ReplyShape(Model):
    status: int = Field(200, ge=200, lt=500)
    type: str = Field("", pattern=r"^[\w.+/-]*$")
    body: Any = None
    events: list[tuple[str, Any]] | None = None


class _UsageShape(Step):
    ms: float = Field(0, ge=0)


class _StepShape(Model):
    endpoint: str
    extends: int = Field(0, ge=1)
    keeps: int = Field(0, ge=0)
    unset: list[str] = Field(default_factory=list)
    settings: dict[str, Any] = Field(default_factory=dict)
    messages: list[Any] = Field(default_factory=list)
    reply: _ReplyShape
    used: _UsageShape


class _RecordingShape(Model):
    format: Literal[1]
    case: str
    input_hash: str
    recorded_at: IsoTime
    key_id: str | None = None
    writes: list[str] = Field(default_factory=list)
    lookalikes: list[str] = Field(default_factory=list)
    slots: dict[str, _SlotShape] = Field(default_factory=dict)
    steps: list[_StepShape] = Field(default_factory=list)
    own_steps: list[_StepShape] = Field(default_factory=list)
    checksum: str


def read_recording(path: Path, *, verify: bool = True) -> ModelRecording:
    """Read a recording, or raise if it is damaged. Without `verify`, an edited one is read."""
    try:
        document = read_stored_document(path)
        require_format(document, MODEL_RECORDING_FORMAT)
        document.data = _joined(document.data)
        _require_sound(document, document.parse_as(_RecordingShape))
        data = {key: value for key, value in document.data.items() if key != "checksum"}
        if verify and _checksum(data) != document.data["checksum"]:
            message = "this recording has been changed since it was made"
            raise document.error([Problem(message, path=("checksum",))])
    except CasewrightError as error:
        is_newer = error.problems[0].path == ("format",)
        problems = (p if is_newer and p.hint else p._replace(hint=_MEND) for p in error.problems)
        raise CasewrightError(problems) from None
    del data["format"]
    return ModelRecording(**data)


def write_recording(path: Path, recording: ModelRecording) -> None:
    kept = {key: value for key, value in vars(recording).items() if value}
    data = {"format": MODEL_RECORDING_FORMAT, **kept}
    with os_errors("write", path):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, json_text.dump(_split(data | {"checksum": _checksum(data)})))


class RecordingFolder:
    """The recordings of one suite, which its versions and exports share."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def of(cls, suite: Suite, parent: Path | None = None) -> RecordingFolder:
        """A suite that was built in Python has its recordings in the working directory."""
        parent = parent or suite.folder or Path()
        return cls(parent.absolute() / FOLDER_NAME / file_stem(suite.name))

    def file(self, case: str) -> Path:
        return self.path / f"{file_stem(case)}.json"

    def files(self) -> list[Path]:
        return sorted(self.path.glob("*.json"))

    def find(self, case: str, input_hash: str) -> Path | None:
        """Return a case's file, or else that of a case which gives the agent just the same."""
        file = self.file(case)
        return file if file.exists() else self._by_input.get(input_hash)

    @cached_property
    def _by_input(self) -> dict[str, Path]:
        return {input_hash: file for file, input_hash in self._inputs() if input_hash}

    def _inputs(self) -> Iterator[tuple[Path, str | None]]:
        for file in self.files():
            with os_errors("read", file), file.open("rb") as opened:
                found = _INPUT_HASH.search(opened.read(_HEAD_BYTES))
            yield file, found and found[1].decode()

    def put(self, recording: ModelRecording) -> None:
        write_recording(self.file(recording.case), recording)

    def copy_in(self, source: Path, case: str) -> None:
        """Make `source` the recording of `case`. One that is damaged stays so, and as it is."""
        try:
            self.put(replace(read_recording(source), case=case))
        except CasewrightError:
            with os_errors("write", self.file(case)):
                self.path.mkdir(parents=True, exist_ok=True)
                self.file(case).write_bytes(source.read_bytes())

    def copy_from(self, other: RecordingFolder, suite: Suite, *, renew: bool) -> None:
        """Copy in the recordings of a suite's cases. Only with `renew` is any replaced."""
        if other.path.is_dir() and other.path.resolve() != self.path.resolve():
            for case in suite.cases:
                if other.file(case.id).exists() and (renew or not self.file(case.id).exists()):
                    self.copy_in(other.file(case.id), case.id)


def _require_sound(document: Document, shape: _RecordingShape) -> None:
    for key in ("steps", "own_steps"):
        for index, step in enumerate(getattr(shape, key)):
            if step.extends > index or (step.reply.body is None) == (step.reply.events is None):
                message = "a step needs one reply, and can extend only a step before it"
                raise document.error([Problem(message, path=(key, index))])


def _checksum(data: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]


def _split(value: Any) -> Any:
    """Give each line of a text a line of the file, so that a diff shows which one changed."""
    if isinstance(value, str):
        return {_LINES: value.split("\n")} if "\n" in value.strip() else value
    if isinstance(value, dict):
        return {f"${k}" if _LIKE_LINES.fullmatch(k) else k: _split(v) for k, v in value.items()}
    return list(map(_split, value)) if isinstance(value, list) else value


def _joined(value: Any) -> Any:
    if isinstance(value, dict):
        if len(value) == 1 and isinstance(lines := value.get(_LINES), list):
            return "\n".join(map(str, lines))
        return {k[1:] if _LIKE_LINES.fullmatch(k) else k: _joined(v) for k, v in value.items()}
    return list(map(_joined, value)) if isinstance(value, list) else value
