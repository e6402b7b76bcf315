"""What a user can say about a file that the file does not say itself."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class ImportOptions:
    """How to read a file of cases. Most files need none of these."""

    #: For each of the file's own column names, the column of ours that it is.
    map: Mapping[str, str] = field(default_factory=dict)
    #: Columns to leave out.
    ignore: Sequence[str] = ()
    #: Another tool's, such as `deepeval`, or `table`. By default the content tells.
    format: str | None = None
    #: The check for an expected answer of DeepEval or Inspect. By default `answer`.
    reference: Literal["answer", "equals", "contains"] | None = None
    #: How the expected tools of AgentCore or ADK are matched.
    trajectory: Literal["in_order", "exact", "any_order"] | None = None
    sheet: str | None = None
    encoding: str | None = None
    #: Settles dates like 01/02/2025.
    date_order: Literal["dmy", "mdy"] | None = None
    #: Settles numbers like 1,500.
    decimal: Literal["point", "comma"] | None = None
    #: Set by the reader. The file shows a region where 1.125 may be over a thousand.
    semicolons: bool = False
