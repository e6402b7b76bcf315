"""A snapshot: the tool calls of one recording, with their results."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from pydantic import Field, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

from casewright.core.base import Model
from casewright.core.environment.approvals import ApprovalRequest
from casewright.core.hashing import digest
from casewright.errors import CasewrightError

_HASH = "^[0-9a-f]{64}$"


class RecordedError(Model):
    """An exception that a tool raised. `type` is a label, and is never imported."""

    type: str
    args: list[Any] = Field(default_factory=list)


class RecordedCall(Model):
    tool: str
    args: dict[str, Any] = Field(default_factory=dict)
    result: Any = None
    error: RecordedError | None = None
    #: It was made inside the last call before it that is not nested, as a sub-agent's are.
    nested: bool = False
    #: A read from another conversation or a later run. It shows the world before any write.
    lent: bool = False
    #: Calls that a model asked for at once share the position of the first of them.
    batch: int | None = None


class Snapshot(Model):
    format: Literal[1, 2] = 1
    calls: list[RecordedCall]
    #: What the tools asked from inside their own bodies, which replay does not run.
    pauses: list[ApprovalRequest] = Field(default_factory=list)

    @property
    def own_calls(self) -> list[RecordedCall]:
        """The calls that the agent itself made in this recording."""
        return [call for call in self.calls if not (call.nested or call.lent)]

    def to_data(self) -> dict[str, Any]:
        """Use format 2 only for `nested`, `lent` or `batch`, so that older hashes still hold."""
        format = 2 if any(c.nested or c.lent or c.batch is not None for c in self.calls) else 1
        data = super().to_data()
        data.pop("format", None)
        return {"format": format, **data}


def _in_memory(snapshot: Snapshot, _hash: str) -> Snapshot:
    return snapshot


class SnapshotRef:
    """A case's link to its snapshot. In a file it is the hash; the calls load on request."""

    __slots__ = ("_load", "hash")

    def __init__(self, hash: str, load: Callable[[str], Snapshot] | None = None) -> None:
        self.hash = hash
        self._load = load

    @classmethod
    def of(cls, snapshot: Snapshot) -> SnapshotRef:
        """Link to a snapshot in memory. Saving the suite writes it."""
        return cls(digest(snapshot.to_data()), partial(_in_memory, snapshot))

    def load(self) -> Snapshot:
        if self._load is None:
            raise CasewrightError(
                f"snapshot {self.hash[:12]} has no folder", "load the suite from its file"
            )
        return self._load(self.hash)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SnapshotRef) and other.hash == self.hash

    def __hash__(self) -> int:
        return hash(self.hash)

    def __repr__(self) -> str:
        return f"SnapshotRef({self.hash!r})"

    @classmethod
    def _validate(cls, value: Any, info: core_schema.ValidationInfo) -> SnapshotRef:
        if isinstance(value, SnapshotRef):
            return value
        if isinstance(value, Snapshot):
            return cls.of(value)
        if isinstance(value, str) and re.fullmatch(_HASH, value):
            return cls(value, (info.context or {}).get("load_snapshot"))
        raise ValueError("must be the hash that names a file in snapshots/")

    @classmethod
    def __get_pydantic_core_schema__(
        cls, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        return core_schema.with_info_plain_validator_function(
            cls._validate,
            serialization=core_schema.plain_serializer_function_ser_schema(lambda ref: ref.hash),
        )

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: core_schema.CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        return {"type": "string", "pattern": _HASH}
