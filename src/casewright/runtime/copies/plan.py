"""What the runner tells a trial about its data, and what each kind of copy must do."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol, TypedDict

#: The phases of a trial that are not the user's code. Each completes "... timed out".
COPYING, READING, REMOVING = "copying the data", "reading the data", "removing the copy"
IMPORTING = "importing the agent"
#: In a run's folder: the trials' copies, and the reason why no more trials may start.
TRIALS_FOLDER, HALT_FILE = "trials", "halt"
QUERY_TIMEOUT_S = 10

Row = dict[str, Any]


class CopyPlan(TypedDict):
    kind: str
    #: The file, the folder or the template database to copy.
    master: str
    #: The user's own file or folder, which nothing may open in a trial.
    source: str
    env: str | None
    scheme: str | None
    #: The PostgreSQL server's URL. It goes to a worker's private socket, and nowhere else.
    server: str | None
    #: What the case's checks will ask of the end state.
    queries: list[str]


class DataPlan(TypedDict):
    #: The run's own folder, and the start of the name of each of its databases.
    folder: str
    prefix: str
    copies: dict[str, CopyPlan]
    inside: list[str]
    #: The trial is live or is being recorded, so reads that leave the copy run too.
    reads_run: bool
    #: It is live, and has neither a snapshot nor stubs, so tools that cannot be seen may run.
    may_run_unseen: bool


class TableDifference(NamedTuple):
    """The rows of a table that are only in the start, and those that are only in the end."""

    table: str
    #: The columns that identify a row. With none, a changed row is one removed and one added.
    key: list[str]
    gone: list[Row]
    new: list[Row]
    #: The table that each column refers to, where that is declared.
    references: dict[str, str]


class DataError(Exception):
    """A copy could not be made or read. The message is the cause, and holds no URL."""


class DataCopy(Protocol):
    """One trial's copy of one source. Its methods raise `DataError` or `OSError`."""

    #: Its path or URL.
    location: str

    def mark_start(self, may_have_changed: bool) -> None:
        """Take the present content as the start, which differences are measured from."""

    def differences(self) -> list[TableDifference]: ...

    def had(self, text: str) -> bool:
        """Return whether a text was anywhere in the start."""

    def query(self, query: str, most: int) -> list[Row]:
        """Return the first `most` rows of a query that only reads."""

    def remove(self) -> None: ...


def named_cells(columns: list[str], cells: Any) -> Row:
    """Make a row of a query's result, in which two columns may have one name."""
    row: Row = {}
    for position, (column, cell) in enumerate(zip(columns, cells, strict=True), 1):
        row[f"{column} {position}" if column in row else column] = cell
    return row


def quoted(identifier: str) -> str:
    """Quote the name of a table or a column for SQL."""
    return '"' + identifier.replace('"', '""') + '"'
