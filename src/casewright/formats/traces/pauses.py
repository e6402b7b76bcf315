"""Runs that stop to wait for a person or a client, and the runs that carry them on."""

from __future__ import annotations

import re
from typing import Any

from casewright.formats.traces.messages import TextMessage
from casewright.formats.traces.spans import Span, SpanFacts
from casewright.formats.traces.values import decode, dig

#: LangGraph and Pydantic AI pause by raising, so tracers record these as errors.
_PAUSE = re.compile(r"[\w.]*\b(GraphInterrupt|NodeInterrupt|ApprovalRequired|CallDeferred)\b")
_INTERRUPTS = re.compile(r"[(\[]Interrupt\(value=")
_JUMP = re.compile(r"[\w.]*\bParentCommand\b")
_COMMAND_KEYS = {"graph", "update", "resume", "goto", "lg_name", "_tag"}
_COMMAND_REPR = re.compile(r"Command\((.*, )?resume=(?!None)", re.DOTALL)


def is_control_flow(error: str) -> bool:
    """Return whether a framework raised this only to pause or to jump."""
    return bool(_PAUSE.match(error) or _INTERRUPTS.match(error) or _JUMP.match(error))


def is_pause(span: Span, facts: SpanFacts) -> bool:
    raised = [fields.get("exception.type") for name, fields in span.events if name == "exception"]
    status = span.attributes.get("langfuse.observation.status_message")
    texts = [str(text) for text in (span.error, facts.error, status, *raised) if text]
    if any(_PAUSE.match(text) or _INTERRUPTS.match(text) for text in texts):
        return True
    output = facts.output
    if isinstance(output, str) and "__interrupt__" in output:
        output = decode(output)
    return bool(dig(output, "__interrupt__"))


def is_resume(asked: Any) -> bool:
    """Return whether a run's input is LangGraph's `Command(resume=...)`."""
    if isinstance(asked, str):
        return bool(_COMMAND_REPR.match(asked))
    if not isinstance(asked, dict) or asked.get("resume") is None:
        return False
    # With no other key, this may as well be an application's own field, such as a CV.
    return len(asked) > 1 and asked.keys() <= _COMMAND_KEYS


def turn_so_far(prompt: list[TextMessage]) -> list[TextMessage]:
    """Return the requests and results that a prompt shows after the user's last message."""
    last = max((i for i, message in enumerate(prompt) if message.is_input), default=len(prompt))
    done = prompt[last + 1 :]
    return done if any(message.requests for message in done) else []
