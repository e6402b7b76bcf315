"""Tools that ask from inside their own body: recording that, and asking for them in replay."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from casewright.runtime.approvals.answers import has_args, read_reply
from casewright.runtime.approvals.code_hash import asking_code
from casewright.runtime.approvals.outcome import outcome_of
from casewright.runtime.approvals.requests import OpenRequest, RequestLog, storable
from casewright.runtime.copies.lookup import NOTE
from casewright.runtime.events import CallEnded, Event, Notice
from casewright.runtime.intercept.arguments import canonical_json, show_call
from casewright.runtime.intercept.capture import Capture, running_call
from casewright.runtime.intercept.replay import SnapshotMiss
from casewright.runtime.production.tracing import RequestRecorder

#: By the `by` of a `Pause`: given a call and the pause's value, pauses as the tool did, or else
#: returns the reply.
askers: dict[str, Callable[[Capture, Any], Any]] = {}
_RECORD = "record the case again, or list the tool under `tools.live` if it is safe to run"
_RUN_IT = (
    "ask outside the tool, or let it run: under `tools.inside` on a copy of the data, or under "
    "`tools.live` if that is safe"
)
_ONLY_REPLAYED = (
    "asks for approval in its own body, which replay does not run: the request was replayed, as "
    "the code that asks is unchanged since the recording"
)


def asked_inside(call: Capture, by: str, value: Any, id: str | None = None) -> OpenRequest:
    """Note that a running tool asks. `id` is that of the framework's pause."""
    log = RequestLog.of(call.recorder)
    if id and (known := log.waiting(id)):
        return known[0]
    code_hash = asking_code(call.spec.function, call.args).hash
    pause = {"by": by, "value": storable(value), "code_hash": code_hash}
    via = "call" if by == "ask_approval" else "pause"
    return log.add(OpenRequest(call.spec.name, call.args, via, (id,), value, pause))


def requests_of(call: Capture, by: str) -> list[OpenRequest]:
    """Return what this call has asked from inside, in its earlier runs too, and has no reply to."""
    log = call.recorder.notes.get("approvals")
    return [
        request
        for request in (log.requests if log else ())
        if request.inside and request.inside["by"] == by and "reply" not in request.inside
        if (request.tool, request.args) == (call.spec.name, call.args)
    ]


def note_reply(call: Capture, request: OpenRequest, reply: Any) -> None:
    """Note what a tool was resumed with, since its result holds only for that reply."""
    assert request.inside is not None
    request.inside["reply"], request.is_open = storable(reply), False
    RequestLog.of(call.recorder).report(request)
    if read_reply(reply) == "no":
        call.recorder.listeners.append(partial(_mark_declined, call))


def _mark_declined(call: Capture, event: Event) -> None:
    """Mark a call that was told no as no effect, unless its result says that it went ahead."""
    if not (isinstance(event, CallEnded) and running_call.get() is call):
        return
    fields, tool, recorder = event.fields, call.spec.name, call.recorder
    if fields.get("error") or fields.get("paused") or fields.get("fault"):
        return
    outcome = outcome_of(tool, call.args, fields.get("result"))
    if outcome == "went ahead":
        return
    if outcome is None:
        if isinstance(recorder, RequestRecorder):
            return  # In production, no case is made of it.
        reason = (
            f"{tool} got a no, and its result does not show whether it went ahead; if it did "
            "nothing, have it raise, or return a text such as 'not approved'"
        )
        copies = recorder.notes.get(NOTE)
        if not (copies and copies.doubt_unless_unchanged(tool, reason)):
            recorder.obstruct(reason, decisive=True)
    fields["declined"] = True


def ask_as_recorded(call: Capture) -> None:
    """Ask as the tool's body did in the recording. A framework's pause leaves as its exception."""
    recorder, tool = call.recorder, call.spec.name
    log = RequestLog.of(recorder)
    asked = recorder.environment.approvals.get("pauses", ())
    if other := next(
        (p["tool"] for p in asked if p.get("within") == tool and log.answers_for(p["tool"])), None
    ):
        log.add(OpenRequest(other, None, "unseen", within=tool, is_open=False))
        reason = f"approval of {other} is asked for inside {tool}, which replay does not run"
        recorder.obstruct(f"{reason}; {_RUN_IT}", decisive=True)
    recorded = [p for p in asked if p["tool"] == tool and p.get("inside")]
    is_checked = log.answers_for(tool)
    if not (recorded or is_checked):
        return
    fits = partial(has_args, tool=tool, args=call.args, policy=recorder.environment.policy)
    pauses = _next_pauses(call, [each for each in recorded if fits(each.get("args") or {})])
    code_hash, setting = asking_code(call.spec.function, call.args)
    if pauses and pauses[0].get("code_hash") and not code_hash:
        return  # It no longer asks, so the call goes ahead unasked.
    if is_checked and (code_hash or pauses):
        if setting:
            log.add(OpenRequest(tool, call.args, "unseen", is_open=False))
            reason = f"whether {tool} waits for approval depends on `{setting}`"
            recorder.obstruct(f"{reason}, which replay cannot see; {_RUN_IT}", decisive=True)
        elif code_hash and pauses and pauses[0].get("code_hash") == code_hash:
            recorder.emit(Notice(f"{tool} {_ONLY_REPLAYED}"))
        else:
            log.add(OpenRequest(tool, call.args, "unseen", is_open=False))
            recorder.obstruct(_describe_unseen(call, pauses, code_hash), decisive=True)
    for pause in pauses:
        if pause["by"] not in askers:
            _refuse(call, f"it asks through {pause['by']}; give the agent to casewright.instrument")
        reply = storable(askers[pause["by"]](call, pause.get("value")))
        _require_recorded_reply(call, log, pause, reply)
    recorder.notes.setdefault("replayed_pauses", []).extend(pauses)


def _next_pauses(call: Capture, requests: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the pauses of one recorded call: the first that has not been replayed, or the last."""
    calls: list[list[dict[str, Any]]] = []
    for pause in (request["inside"] for request in requests):
        # A call asks each question once, so a question that comes again is another call's.
        if not calls or any(pause.get("value") == asked.get("value") for asked in calls[-1]):
            calls.append([])
        calls[-1].append(pause)
    done = call.recorder.notes.get("replayed_pauses", ())
    fresh = (pauses for pauses in calls if not any(pauses[0] is each for each in done))
    return next(fresh, calls[-1] if calls else [])


def _describe_unseen(call: Capture, pauses: list[dict[str, Any]], code_hash: str | None) -> str:
    if not pauses:
        why = f"the snapshot has no such request for {show_call(call.spec.name, call.args)}"
    elif code_hash:
        why = "that code has changed, or a setting that it reads has, since the recording"
    else:
        return (
            f"{call.spec.name} asks for approval from code that could not be found, so replay "
            "cannot show that it still does; ask in the tool's own function, or list the tool "
            "under `tools.live` if it is safe to run"
        )
    return (
        f"{call.spec.name} asks for approval in its own body, which replay does not run, and "
        f"{why}; {_RECORD}"
    )


def _require_recorded_reply(
    call: Capture, log: RequestLog, pause: dict[str, Any], reply: Any
) -> None:
    was = pause.get("reply")
    if pause["by"] == "pydantic_ai" or canonical_json(reply) == canonical_json(was):
        return  # There, a tool runs again only on a yes.
    if not call.is_from_snapshot:
        return
    own = [r for r in log.requests if (r.tool, r.args) == (call.spec.name, call.args)]
    if own and own[-1].answer == "no" and read_reply(reply) == "yes":
        call.refuse("the agent resumed it with a yes, though the answer was no")
    _refuse(call, f"it was recorded with another reply to its request; {_RECORD}")


def _refuse(call: Capture, why: str) -> None:
    call.withdraw()
    call.recorder.obstruct(f"{call.spec.name} cannot be replayed, because {why}", decisive=True)
    raise SnapshotMiss(f"{call.spec.name} is not available, and did nothing")
