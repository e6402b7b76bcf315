"""How files store their records. To add one, write a module and list it here."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Protocol

from casewright.core import Trace
from casewright.formats.traces.envelopes import (
    agenticlens,
    agentlens,
    bedrock,
    chat,
    exchanges,
    jaeger,
    langfuse,
    langsmith,
    mlflow,
    otlp,
    own,
    sharegpt,
    span_rows,
    transcripts,
)
from casewright.formats.traces.spool import Link, TracePart


class Envelope(Protocol):
    def recognise(self, record: dict[str, Any]) -> str | None:
        """The name of the dialect, if the record is in it. This never raises."""

    def read(self, record: dict[str, Any]) -> Iterable[Trace | TracePart | Link]:
        """Whole traces, or parts of ones that other records may add to."""


#: The first to recognise a record reads it.
ENVELOPES: tuple[Envelope, ...] = (
    *(own, otlp, jaeger, mlflow, langfuse, langsmith, agenticlens, agentlens),
    *(bedrock, exchanges, sharegpt, chat, span_rows, transcripts),
)

KNOWN_FORMATS = (
    "OpenTelemetry spans (OTLP JSON, Jaeger, Tempo, Zipkin, Phoenix, ClickHouse, CloudWatch), "
    "Langfuse, LangSmith and MLflow exports, OpenAI (chat and Responses) and Anthropic logs, "
    "Bedrock invocation logs, ShareGPT chats, Claude Code transcripts, "
    "AgenticLens and agentlens traces, and casewright's own"
)
