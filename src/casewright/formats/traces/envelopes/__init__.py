"""How files store their records. To add one, write a module and list it here."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Protocol

from casewright.formats.traces.envelopes import agenticlens, chat, own
from casewright.formats.traces.spool import Link, Part
from casewright.model import Trace


class Envelope(Protocol):
    def recognise(self, record: dict[str, Any]) -> str | None:
        """The name of the dialect, if the record is in it. This never raises."""

    def read(self, record: dict[str, Any]) -> Iterable[Trace | Part | Link]:
        """Whole traces, or parts of ones that other records may add to."""


#: The first to recognise a record reads it.
ENVELOPES: tuple[Envelope, ...] = (own, agenticlens, chat)

KNOWN_FORMATS = "OpenAI and Anthropic logs, AgenticLens runs, and casewright's own"
