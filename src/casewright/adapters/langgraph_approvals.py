"""LangGraph's interrupts: seeing which calls they hold up, and resuming a run for a case."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from langgraph._internal._constants import CONFIG_KEY_SCRATCHPAD, INTERRUPT
from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.pregel import Pregel
from langgraph.pregel._loop import PregelLoop
from langgraph.types import Command, interrupt

from casewright.adapters.calls import reading_reply
from casewright.runtime.approvals.inside import asked_inside, askers, note_reply, requests_of
from casewright.runtime.approvals.requests import HeldCall, OpenRequest, RequestLog, resume_value
from casewright.runtime.context import setting
from casewright.runtime.events import CallEnded, Event, Notice
from casewright.runtime.intercept.capture import Capture, pause_readers, running_call
from casewright.runtime.intercept.recorder import current
from casewright.runtime.patching import wrap

_NAME_KEYS = ("tool", "tool_name", "name", "action")
_ARGS_KEYS = ("args", "arguments", "tool_args", "input")
_CALL_KEYS = ("action_requests", "action_request", "tool_calls", "tool_call")
#: Begins the id that we give to a stop by `interrupt_before` or `interrupt_after`.
_STATIC = "static:"
_NO_CHECKPOINTER = "the graph cannot be resumed, as it has no checkpointer; compile it with one"
_UNNAMED = "an interrupt was not resumed, as it names no call; put `tool` and `args` in its value"
_MIXED = "one interrupt holds calls that the case answers differently; give them the same answer"
#: Collects the ids of the pauses of the `invoke` that is running here.
_pauses: ContextVar[list[str] | None] = ContextVar("casewright_graph_pauses", default=None)


def hook() -> None:
    wrap(PregelLoop, "tick", _step)
    wrap(PregelLoop, "after_tick", _step)
    wrap(PregelLoop, "put_writes", _put_writes)
    wrap(Pregel, "invoke", _invoke)
    wrap(Pregel, "ainvoke", _ainvoke)
    pause_readers["langgraph"] = _read_pause
    askers["langgraph"] = lambda call, value: interrupt(value)


# Seeing pauses


def _step(step: Any, loop: Any, *args: Any, **kwargs: Any) -> Any:
    if (recorder := current()) is None:
        return step(loop, *args, **kwargs)
    # A task's writes may arrive on a thread that has no context.
    loop._casewright = recorder, _pauses.get()
    try:
        return step(loop, *args, **kwargs)
    except GraphInterrupt:
        _note_pause(loop, f"{_STATIC}{loop.checkpoint['id']}", None)
        raise


def _put_writes(put: Any, loop: Any, task_id: str, writes: Any, **options: Any) -> Any:
    if hasattr(loop, "_casewright"):
        for channel, value in writes:
            if channel == INTERRUPT:
                for each in value if isinstance(value, list | tuple) else [value]:
                    _note_pause(loop, each.id, each.value)
    return put(loop, task_id, writes, **options)


def _note_pause(loop: Any, id: str, value: Any) -> None:
    recorder, pauses = loop._casewright
    with reading_reply(recorder):
        log = RequestLog.of(recorder)
        log.paused(id, list(_calls_in(value)) or log.worth_asking(_unanswered_calls(loop)), value)
        if pauses is not None:
            pauses.append(id)


def _calls_in(value: Any) -> Iterator[HeldCall]:
    """Yield the calls that an interrupt's value names, each with its arguments."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _calls_in(item)
    elif isinstance(value, Mapping):
        name = next((value[key] for key in _NAME_KEYS if isinstance(value.get(key), str)), None)
        args = next((value[key] for key in _ARGS_KEYS if isinstance(value.get(key), dict)), None)
        if name and args is not None:
            yield name, args, value.get("tool_call_id") or value.get("id")
        else:
            yield from _calls_in([value.get(key) for key in _CALL_KEYS])


def _unanswered_calls(loop: Any) -> list[HeldCall]:
    """Return the calls in the model's last message that have no result yet."""
    channel = loop.channels.get("messages")
    messages = channel.get() if channel is not None and channel.is_available() else ()
    answered = set[str]()
    for message in messages[::-1] if isinstance(messages, list) else ():
        if getattr(message, "type", None) != "tool":
            calls = getattr(message, "tool_calls", ())
            return [(c["name"], c["args"], c["id"]) for c in calls if c["id"] not in answered]
        answered.add(message.tool_call_id)
    return []


def _read_pause(call: Capture, error: BaseException) -> bool:
    """Note an interrupt that leaves a tool. The tool will be run again from its start."""
    if not isinstance(error, GraphInterrupt):
        return False
    for each in error.args[0] if error.args else ():
        if not hasattr(each, "id"):  # An older snapshot has the interrupt as an error.
            return False
        asked_inside(call, "langgraph", each.value, each.id)
    if _note_replies not in call.recorder.listeners:
        call.recorder.listeners.append(_note_replies)
    return True


def _note_replies(event: Event) -> None:
    """As a tool that had interrupted ends, note what it was resumed with."""
    call = running_call.get()
    if call and isinstance(event, CallEnded) and "paused" not in event.fields:
        with suppress(RuntimeError, KeyError):  # It is called outside a graph.
            replies = get_config()["configurable"][CONFIG_KEY_SCRATCHPAD].resume
            asked = requests_of(call, "langgraph")
            for request, reply in zip(reversed(asked), reversed(replies), strict=False):
                note_reply(call, request, reply)


# Resuming


def _invoke(invoke: Any, graph: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
    if (log := _log_that_resumes()) is None:
        return invoke(graph, input, *args, **kwargs)
    while True:
        with setting(_pauses, pauses := list[str]()):
            result = invoke(graph, input, *args, **kwargs)
        if not (inputs := _resumption(log, graph, pauses)):
            return result
        [input] = inputs


async def _ainvoke(invoke: Any, graph: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
    if (log := _log_that_resumes()) is None:
        return await invoke(graph, input, *args, **kwargs)
    while True:
        with setting(_pauses, pauses := list[str]()):
            result = await invoke(graph, input, *args, **kwargs)
        if not (inputs := _resumption(log, graph, pauses)):
            return result
        [input] = inputs


def _log_that_resumes() -> RequestLog | None:
    """Return the log, if this is the outermost run in a case that resumes runs."""
    recorder = current()
    if recorder is None or not recorder.environment.approvals or _pauses.get() is not None:
        return None
    log = RequestLog.of(recorder)
    return log if any(answer.get("resume") for answer in log.answers) else None


def _resumption(log: RequestLog, graph: Any, ids: list[str]) -> list[Any]:
    """Answer a run's pauses. Return the input that resumes it, in a list, or none."""
    pauses = {id: requests for id in ids if (requests := log.waiting(id))}
    waiting = [request for requests in pauses.values() for request in requests]
    if any(request.tool is None for request in waiting):
        log.recorder.emit(Notice(_UNNAMED))
    if not log.resumes(waiting):
        return []
    if not graph.checkpointer:
        log.recorder.obstruct(_NO_CHECKPOINTER, decisive=True)
        return []
    replies = {id: _reply(log, requests) for id, requests in pauses.items()}
    if None in replies.values():
        log.recorder.obstruct(_MIXED, decisive=True)
        return []
    # A static stop takes no reply: whoever says no does not resume it.
    stops = [pauses[id][0].answer for id in pauses if id.startswith(_STATIC)]
    if "no" in stops:
        return []
    replies = {id: reply for id, reply in replies.items() if not id.startswith(_STATIC)}
    return [Command(resume=replies) if replies else None]


def _reply(log: RequestLog, requests: list[OpenRequest]) -> Any:
    """Return what one interrupt is resumed with, or `None` if no one value says it all."""
    answers = [log.answer(request) or {"answer": "no"} for request in requests]
    decisions = [
        answer.get("resume_with") or {"type": "approve" if answer["answer"] == "yes" else "reject"}
        for answer in answers
    ]
    if isinstance(value := requests[0].value, Mapping):  # As `HumanInTheLoopMiddleware` asks.
        if "action_requests" in value:
            return {"decisions": decisions}
        if value.get("type") == "tool_approval":
            return decisions[0]
    return resume_value(answers[0]) if len({a["answer"] for a in answers}) == 1 else None
