"""The end state of a trial's copy of the data, as its trace keeps it."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from casewright.core.base import Model
from casewright.core.quoting import quote
from casewright.errors import MissingEvidence


class RowChange(Model):
    """A row that a trial added, changed or removed."""

    table: str
    #: The columns that identify a row of the table.
    key: list[str] = Field(default_factory=list)
    #: `None` for a row that was added.
    before: dict[str, Any] | None = None
    #: `None` for a row that was removed.
    after: dict[str, Any] | None = None
    #: The table that each column refers to, where the schema says so.
    references: dict[str, str] = Field(default_factory=dict)
    #: The columns that hold something like a random id, which was nowhere in the start.
    new_tokens: list[str] = Field(default_factory=list)

    @property
    def kind(self) -> Literal["added", "changed", "removed"]:
        if self.before is None:
            return "added"
        return "removed" if self.after is None else "changed"

    @property
    def identity(self) -> dict[str, Any]:
        """The row's key, or the whole row if its table has none or it is new."""
        if self.before is None:
            return self.after or {}
        return {column: self.before.get(column) for column in self.key} or self.before

    @property
    def new_values(self) -> dict[str, Any]:
        """The columns of a changed row that differ, each with its value at the end."""
        if self.before is None or self.after is None:
            return {}
        old, new = self.before, self.after
        return {c: new.get(c) for c in old | new if not is_same_cell(old.get(c), new.get(c))}

    def describe(self) -> str:
        """Return the change as one line. Its rows are JSON, in which masking sees the columns."""
        said = f"{self.table} {self.kind} {quote(self.identity, 400)}"
        if self.kind != "changed":
            return said
        old = {column: (self.before or {}).get(column) for column in self.new_values}
        return f"{said} from {quote(old, 400)} to {quote(self.new_values, 400)}"


class QueryAnswer(Model):
    """What a check's query gave at the end of the trial."""

    query: str
    rows: list[dict[str, Any]] | None = None
    error: str | None = None


class DataState(Model):
    """How one copy ended."""

    name: str
    #: `None` if they could not be read, and `error` then says why.
    changes: list[RowChange] | None = None
    error: str | None = None
    answers: list[QueryAnswer] = Field(default_factory=list)

    def changed_rows(self, table: str | None = None) -> list[RowChange]:
        """Return the rows that differ from the start, of one table or of all."""
        if self.changes is None:
            raise MissingEvidence(f"the changes to {self.name!r} are not known: {self.error}")
        return [change for change in self.changes if table in (None, change.table)]

    def rows(self, query: str) -> list[dict[str, Any]]:
        """Return the result of a query that a check of the case has named."""
        for answer in self.answers:
            if answer.query == query:
                if answer.rows is None:
                    raise MissingEvidence(f"the query on {self.name!r} failed: {answer.error}")
                return answer.rows
        raise MissingEvidence("that query was not run when the trial ended; run the case again")


def is_same_cell(one: Any, other: Any) -> bool:
    """Compare two JSON values, of which true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(is_same_cell(one[k], other[k]) for k in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(is_same_cell, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)
