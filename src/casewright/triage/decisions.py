"""What has been decided and proved of each group. It is committed with the suite.

Each group has a file of its own in `SUITE.inbox/`, so that branches merge. A machine with no
private state learns from these files which traffic belongs to which id.
"""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from casewright.core import Case, Suite, digest
from casewright.core.base import IsoTime, Model, parse_time
from casewright.errors import CasewrightError, Problem
from casewright.files import json_text
from casewright.files.atomic import os_errors, write_text
from casewright.files.documents import read_document
from casewright.triage.clustering import LIKENESS
from casewright.triage.state import HOUR

GroupKind = Literal["error", "tool_error", "check", "feedback", "new"]
#: Until a deployment is recorded, a fix is taken to be live so long after it was proved.
HOURS_TO_DEPLOY = 24
_FORMAT = 1


class Reproduction(Model):
    """A run in which a case showed its group's fault."""

    failed: int = Field(ge=0)
    trials: int = Field(ge=1)
    #: The checks that caught it. A crash needs none.
    checks: list[str] = Field(default_factory=list)
    #: The hash of what the case asked and of those checks. An edit of either voids the proof.
    seal: str


class Fix(Model):
    """A run in which a case that had reproduced the fault passed every trial."""

    case: str
    reproduction: Reproduction
    passed: int = Field(ge=1)
    at: IsoTime
    deployed_at: IsoTime | None = None

    @property
    def live_from(self) -> float:
        """The time after which production should not show the fault."""
        if self.deployed_at:
            return parse_time(self.deployed_at).timestamp()
        return parse_time(self.at).timestamp() + HOURS_TO_DEPLOY * HOUR


class GroupRecord(Model):
    """One group's file. Its texts are masked."""

    inbox_group: Literal[1] = 1
    id: Annotated[str, StringConstraints(pattern=r"^g[0-9a-f]{9}$")]
    title: str
    kind: GroupKind
    dismissed: bool = False
    note: str | None = None
    #: The latest case that was made for it.
    case: str | None = None
    reproduction: Reproduction | None = None
    fix: Fix | None = None
    #: When production last showed it, if that was after the fix.
    seen_again_at: IsoTime | None = None
    cause: str
    #: Hashed words of its masked examples, by which its conversations are recognised.
    profile: dict[str, Annotated[int, Field(ge=1, le=10**12)]] = Field(default_factory=dict)


def seal_of(suite: Suite, case: Case, checks: Collection[str]) -> str:
    """Hash a case's question and these checks. Its snapshot may gain the reads that a fix needs."""
    expect = suite.expectations(case)
    asked = case.replace(snapshot=None, stubs=[]).stimulus()
    return digest([asked, {name: expect.get(name) for name in checks}])[:16]


def records_folder(suite_file: Path) -> Path:
    return suite_file.with_suffix(".inbox")


def read_records(suite_file: Path) -> dict[str, GroupRecord]:
    records = map(_read, sorted(records_folder(suite_file).glob("*.json")))
    return {record.id: record for record in records}


def _read(path: Path) -> GroupRecord:
    document = read_document(path)
    data = document.data
    if isinstance(data, dict) and type(found := data.get("inbox_group")) is int and found > _FORMAT:
        message = f"this group has format {found}, and this release reads up to {_FORMAT}"
        raise CasewrightError(Problem(message, "upgrade casewright", str(path)))
    try:
        record = GroupRecord.from_data(data)
        if record.id != path.stem:
            raise CasewrightError(Problem("must be the file's name", path=("id",)))
        if any(feature[:1] not in LIKENESS[record.kind].weights for feature in record.profile):
            raise CasewrightError(Problem("was changed; restore the file", path=("profile",)))
    except CasewrightError as error:
        raise document.error(error.problems) from None
    return record


def write_record(suite_file: Path, record: GroupRecord) -> None:
    path = records_folder(suite_file) / f"{record.id}.json"
    with os_errors("write", path):
        path.parent.mkdir(exist_ok=True)
    write_text(path, json_text.dump({"inbox_group": _FORMAT} | record.to_data()))


def remove_record(suite_file: Path, id: str) -> None:
    path = records_folder(suite_file) / f"{id}.json"
    with os_errors("remove", path):
        path.unlink(missing_ok=True)
