"""What coverage needs to know of a conversation in production, and of a case."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from casewright.cases.normalize import PLACEHOLDER, inputs_of
from casewright.cases.recordings import order_of
from casewright.core import Case, TraceTurn
from casewright.core.base import as_list
from casewright.traces.sampling import rating_of
from casewright.traces.sessions import TracedRun, turns_of

#: Steps in order. The tools of one step were called together, so they have none.
ToolPath = tuple[tuple[str, ...], ...]

# A first message shorter than this is taken for a greeting, and the next is read with it.
_GREETING = 16
_MOST_MESSAGES = 3
_LONGEST_REQUEST = 2000
_PARTICULARS = re.compile(
    rf"{PLACEHOLDER}|(?<![\w.+-])[\w.+-]+@[\w.-]+|https?://\S+|(?<![\w-])[\w-]*\d[\w-]*", re.ASCII
)


class Conversation(NamedTuple):
    #: That of its first run.
    id: str
    #: Empty if no input was recorded.
    request: str
    #: `None` if the recording does not show tool calls.
    tools: frozenset[str] | None
    #: Empty if it called none, or was cut short.
    path: ToolPath
    #: It failed, or its user disliked it.
    went_wrong: bool

    @classmethod
    def of(cls, session: Sequence[TracedRun]) -> Conversation:
        turns = [turn for _, turn in turns_of(session)]
        failed = any(run.trace.error for run in session)
        return cls(
            session[0].id,
            _request_of(turn.input for turn in turns),
            tools_of(turns) if any(turn.tool_calls is not None for turn in turns) else None,
            () if failed else path_of(order_of(turns)),
            failed or any(rating_of(run.trace) == "negative" for run in session),
        )


class ConversationGroup(NamedTuple):
    """Conversations with no case, by their places in the traffic, the most typical first."""

    name: str
    members: list[int]


def tools_of(turns: Sequence[TraceTurn]) -> frozenset[str]:
    """The agent's own. What runs inside a tool does not run in replay."""
    return frozenset(c.name for turn in turns for c in turn.tool_calls or () if not c.nested)


def path_of(order: Iterable[str | list[str]]) -> ToolPath:
    """From the value of a `tool_order`. Three searches in a row are the same path as one."""
    steps = (tuple(sorted(set(as_list(step)))) for step in order)
    return tuple(step for step, _ in groupby(steps))


def opening_of(inputs: Iterable[Any]) -> list[Any]:
    """The messages that say what a user came for."""
    opening: list[Any] = []
    for message in inputs:
        opening.append(message)
        if len(opening) == _MOST_MESSAGES or len(text_of(opening)) >= _GREETING:
            break
    return opening


def text_of(value: Any) -> str:
    """The words in a JSON value, without its keys, which every request has."""
    return " ".join(" ".join(_texts(value)).split())


def _request_of(inputs: Iterable[Any]) -> str:
    """The opening, without the ids, amounts and addresses that differ within a kind."""
    text = text_of(opening_of(inputs))[:_LONGEST_REQUEST]
    return " ".join(_PARTICULARS.sub("0", text).split())


def request_in(case: Case) -> str:
    if case.simulate and not case.has_opening:
        return _request_of([case.simulate.goal])
    return _request_of(inputs_of(case))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value)]
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)
