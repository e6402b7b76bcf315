"""Strands' interrupts and `HumanInTheLoop`: seeing them, and answering them for a case."""

from __future__ import annotations

from typing import Any

from strands.interrupt import InterruptException
from strands.types.interrupt import _Interruptible
from strands.types.tools import ToolContext
from strands.vended_interventions.hitl.hitl import HumanInTheLoop

from casewright.adapters.calls import arguments
from casewright.runtime.approvals.ask import prompted_for
from casewright.runtime.approvals.inside import asked_inside, askers, note_reply, requests_of
from casewright.runtime.approvals.requests import HeldCall, RequestLog, resume_value
from casewright.runtime.intercept.capture import Capture, pause_readers, running_call
from casewright.runtime.intercept.recorder import current
from casewright.runtime.patching import wrap


def hook() -> None:
    wrap(_Interruptible, "interrupt", _interrupt)
    wrap(HumanInTheLoop, "_requires_approval", _requires_approval)
    pause_readers["strands"] = lambda call, error: isinstance(error, InterruptException)
    askers["strands"] = _ask_for_tool


def _held(use: Any) -> HeldCall:
    return use["name"], arguments(use.get("input")), use.get("toolUseId")


def _interrupt(interrupt: Any, source: Any, *args: Any, **kwargs: Any) -> Any:
    """A hook's event or a tool's context interrupts here, and comes here again for the reply."""
    if (recorder := current()) is None:
        return interrupt(source, *args, **kwargs)
    log = RequestLog.of(recorder)
    call = running_call.get() if isinstance(source, ToolContext) else None
    try:
        reply = interrupt(source, *args, **kwargs)
    except InterruptException as error:
        pause = error.interrupt
        if call:
            value = {"name": pause.name, "reason": pause.reason}
            asked = [asked_inside(call, "strands", value, pause.id)]
        else:
            asked = log.paused(pause.id, _calls_held_by(source, log), pause.reason)
        if not log.resumes(asked):
            raise
        answers = [log.answer(request) or {"answer": "no"} for request in asked]
        # One reply is for all of its calls, so a no decides.
        reply = pause.response = resume_value(min(answers, key=lambda a: a["answer"] == "yes"))
    for request in requests_of(call, "strands")[-1:] if call else ():
        assert call is not None
        note_reply(call, request, reply)
    return reply


def _calls_held_by(event: Any, log: RequestLog) -> list[HeldCall]:
    if use := getattr(event, "tool_use", None):
        return [_held(use)]
    blocks = (getattr(event, "message", None) or {}).get("content", ())
    return log.worth_asking(_held(block["toolUse"]) for block in blocks if "toolUse" in block)


async def _requires_approval(requires: Any, handler: Any, event: Any) -> Any:
    """Note a request that goes to the handler's `ask`, and so makes no interrupt."""
    found = await requires(handler, event)
    if found.requires_human_in_the_loop and handler._ask and (recorder := current()):
        RequestLog.of(recorder).paused(id := event.tool_use["toolUseId"], [_held(event.tool_use)])
        prompted_for.set(id)
    return found


def _ask_for_tool(call: Capture, value: Any) -> Any:
    given = call.context
    context = ToolContext(given.tool_use, given.agent, given.invocation_state)
    return context.interrupt(value["name"], value.get("reason"))
