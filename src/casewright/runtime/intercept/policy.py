"""A tool call as responders see it, and which tools read or write."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from casewright.runtime.intercept.statements import kind_of_statement

Kind = Literal["read", "write"]


@dataclass(frozen=True)
class ToolPolicy:
    """A suite's `tools`, without the model library that `ToolRules` needs."""

    mode: str | None = None
    reads: Collection[str] = ()
    writes: Collection[str] = ()
    ignore: Mapping[str, Collection[str]] = field(default_factory=dict)
    by_order: Collection[str] = ()
    live: Collection[str] = ()

    def kind_of(
        self, tool: str, declared: Kind | None = None, args: Mapping[str, Any] | None = None
    ) -> Kind | None:
        """Return a tool's kind. Where the suite and its `declared` kind disagree, it is a write.

        Given a call's `args`, a statement among them decides for a tool of any known kind.
        """
        if args and (own := self.kind_of(tool, declared)):
            ignored = self.ignore.get(tool, ())
            return kind_of_statement({k: args[k] for k in args if k not in ignored}) or own
        if declared == "write" or tool in self.writes:
            return "write"
        return "read" if tool in self.reads else declared

    def stays_live(self, request: CallRequest) -> bool:
        """Return whether the real tool answers a call in replay."""
        return request.tool in self.live

    def is_inside(self, tool: str) -> bool:
        """Return whether a tool runs on the trial's copy of the data. Without one, none does."""
        return False

    def hint_for_refusal(self, tool: str) -> str:
        """Return what else would answer a call that replay refused, to go before the remedy."""
        return ""


class CallRequest(NamedTuple):
    """A tool call, as responders see it."""

    tool: str
    #: `None` if they are too large to store.
    args: dict[str, Any] | None
    defaults: Mapping[str, Any] = {}
    #: Arguments that the tool itself leaves out of a match.
    ignore: Collection[str] = ()
    declared: Kind | None = None
    #: Shared with the calls that the model asked for in the same reply.
    batch: int | None = None


class Responder(Protocol):
    def takes(self, request: CallRequest) -> bool:
        """Return whether it answers this call in place of the real tool. This changes nothing."""

    def answer(self, request: CallRequest) -> list[dict[str, Any]]:
        """Return the data of a `RecordedCall`, then that of any calls made inside it."""

    def note_live_call(self, request: CallRequest) -> None:
        """Take note of a call that the real tool is answering."""

    def progress(self) -> Any:
        """Return what it remembers of the trial so far, as JSON."""

    def resume(self, progress: Any) -> None:
        """Go on from the `progress` of its counterpart in another process."""
