"""`--tools extend` in a trial: running for real a read that replay had to refuse.

The real tool gets real values. The agent gets the masked result, just as replay will give it later.
"""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from casewright.runtime.context import setting
from casewright.runtime.events import Event, Obstructed, ReadExtended
from casewright.runtime.intercept.arguments import canonical_json, leaves, show_call
from casewright.runtime.intercept.contradictions import is_failure
from casewright.runtime.intercept.extension import Extension
from casewright.runtime.intercept.policy import CallRequest, Responder
from casewright.runtime.intercept.reachable import reachable_by_name
from casewright.runtime.intercept.renames import find_rename
from casewright.runtime.intercept.replay import Replay, SnapshotMiss
from casewright.runtime.intercept.stubs import BrokenStub
from casewright.runtime.intercept.tool_kinds import is_named_as_write
from casewright.runtime.signatures import signature_of
from casewright.runtime.values import describe_error, parse_if_structured, to_json

_Find = Callable[[], list[dict[str, Any]]]
_Arguments = tuple[tuple[Any, ...], dict[str, Any]]
_LONGEST_SHOWN = 300
_STUB = "give it a stub"

#: The read whose real tool is running here.
running_read: ContextVar[RealRead | None] = ContextVar("casewright_real_read", default=None)


class _Refused(Exception):
    """A real read is of no use. With `is_fault`, the real system or the tool is to blame."""

    def __init__(self, reason: str, is_fault: bool = False) -> None:
        self.reason, self.is_fault = reason, is_fault


class _Request(NamedTuple):
    """One call of the real tool."""

    real: _Arguments
    #: As they are recorded.
    args: dict[str, Any]
    #: The position of the recording that it refreshes.
    replaces: int | None
    #: The agent waits for this one. Any other only refreshes a recording.
    is_asked: bool


class RealRead:
    """One call of a trial, answered by `find` if it can be, and else by the real tool.

    Run the tool for each of `requests`, inside `running`. Then this has the call's `answer`.
    """

    def __init__(
        self,
        extension: Extension,
        emit: Callable[[Event], None],
        encode: Callable[[Any], Any],
        request: CallRequest,
        find: _Find,
        body: Any,
    ) -> None:
        """`body` is the user's own function of the tool, if that is known."""
        self._body = body
        self._extension, self._emit = extension, emit
        self._encode, self._request = encode, request
        self._found: list[dict[str, Any]] = []
        self._miss: SnapshotMiss | None = None
        self._stopped: str | None = None
        try:
            self._found = find()
        except SnapshotMiss as miss:
            self._miss = miss

    def answer(self) -> list[dict[str, Any]]:
        if self._miss:
            raise self._miss
        return self._found

    def requests(self, function: Any, given: _Arguments) -> Iterator[_Request]:
        """Yield the calls to make for real: the agent's, then any that refresh recordings."""
        request, extension = self._request, self._extension
        kind = extension.policy.kind_of(request.tool, request.declared, request.args)
        is_missing = self._miss and not isinstance(self._miss, BrokenStub)
        if not is_missing or kind == "write" or request.args is None:
            return
        try:
            real = self._real_arguments(given)
        except _Refused as refusal:
            self._refuse(refusal)
            return
        asked = canonical_json({**request.defaults, **request.args})
        same = (
            position
            for position, call in extension.recordings_of(request.tool).items()
            if canonical_json({**request.defaults, **call.get("args", {})}) == asked
        )
        yield _Request(real, request.args, own := next(same, None), is_asked=True)
        others = {} if self._miss else extension.take_recordings(request.tool)
        for position, call in others.items():
            if position != own:
                args = call.get("args", {})
                try:
                    real = extension.reveal(_rebound(function, given, request.args, args))
                except (LookupError, TypeError, ValueError):
                    continue
                yield _Request(real, args, position, is_asked=False)

    @contextmanager
    def running(self, request: _Request) -> Iterator[list[Any]]:
        """Wrap the real tool's call, whose result goes into the list. No exception gets out."""
        extension, returned, self._stopped = self._extension, list[Any](), None
        error: str | None = None
        with extension.lock:
            extension.running += 1
        try:
            with setting(running_read, self):
                yield returned
        except Exception as raised:
            error = describe_error(raised)
        finally:
            with extension.lock:
                extension.running -= 1
        try:
            call = self._recording(request, returned, error)
        except _Refused as refusal:
            if request.is_asked:
                self._refuse(refusal)
            return
        self._emit(ReadExtended(call, request.replaces, extension.new_values()))
        if request.is_asked:
            self._found, self._miss = [call | {"is_real": True}], None

    def responder_inside(self, request: CallRequest, steers: bool) -> Responder | None:
        """Return what stops a call that the real tool makes, unless that surely reads too."""
        policy = self._extension.policy
        kind = policy.kind_of(request.tool, request.declared, request.args)
        is_live = request.tool in policy.live and kind != "write"
        if steers or is_live or self._extension.is_sure_read(request):
            return None
        self._stopped = f"it calls {request.tool}, " + (
            "a write, which was stopped" if kind == "write" else _unconfirmed(request.tool)
        )
        return _Stop([], policy)

    def _real_arguments(self, given: _Arguments) -> _Arguments:
        request, extension = self._request, self._extension
        if extension.policy.kind_of(request.tool, request.declared) == "write":
            raise _Refused(f"it can write; {_STUB}")
        rename = find_rename(request, extension.plan.calls, extension.policy)
        if rename and rename.is_write:
            why = f"it seems to be the write {rename.old} under a new name"
            raise _Refused(f'{why}; if it only reads, give it kind="read"')
        if not extension.is_sure_read(request):
            raise _Refused(f"it is a tool {_unconfirmed(request.tool)}")
        if extension.plan.obstacle:
            raise _Refused(extension.plan.obstacle)
        self._require_unchanged(None)
        try:
            real: _Arguments = extension.reveal(given)
        except LookupError:
            why = "it was given a made-up value whose real one is not known"
            raise _Refused(f"{why}; {_STUB}") from None
        if real is given and not request.args and extension.plan.has_masked_params:
            raise _Refused(f"it takes no argument, so it may use the masked `params`; {_STUB}")
        if self._reaches_a_lookalike(real):
            raise _Refused(f"its code takes a made-up value from beyond its arguments; {_STUB}")
        return real

    def _reaches_a_lookalike(self, real: _Arguments) -> bool:
        """Return whether a global, a closure or an object that the tool uses holds a look-alike."""
        reached = reachable_by_name([inspect.unwrap(self._body), self._body, *real[0], real[1]])
        texts = [value for value in reached if isinstance(value, str)]
        try:
            return self._extension.reveal(texts) is not texts
        except LookupError:
            return True

    def _require_unchanged(self, result: Any) -> None:
        if write := self._extension.changing_write(self._request, result):
            raise _Refused(f"the real system has not seen the {write} before it; {_STUB}")

    def _recording(
        self, request: _Request, returned: list[Any], error: str | None
    ) -> dict[str, Any]:
        """Return the masked data of a `RecordedCall`, if the case can use what came back."""
        extension, tool = self._extension, self._request.tool
        if self._stopped:
            raise _Refused(self._stopped, is_fault=True)
        if error:
            raise _Refused(f"the real tool raised {extension.mask(error, tool)}", is_fault=True)
        try:
            if inspect.iscoroutine(returned[0]):
                returned[0].close()
                raise TypeError
            stored = self._encode(returned[0])
        except Exception:
            raise _Refused("its result cannot be stored", is_fault=True) from None
        result = extension.mask(stored, tool)
        if is_failure(tool, request.args, result):
            raise _Refused(f"the real tool gave the error {show_result(result)}", is_fault=True)
        if request.is_asked:
            self._require_unchanged(result)
        call = {"tool": tool, "args": request.args, "result": result}
        old = None if request.replaces is None else extension.plan.calls[request.replaces]
        while found := extension.world.contradiction(call, tool in extension.plan.refresh):
            is_data = isinstance(result, dict | list)
            if not (old and is_data and found.field and _put_back(*found.field, old.get("result"))):
                raise _Refused(f"{found.reason}; {_STUB}")
        return call

    def _refuse(self, refusal: _Refused) -> None:
        request = self._request
        why = refusal.reason.removesuffix(f"; {_STUB}")  # The trial goes on to print that stub.
        explanation = f"{show_call(request.tool, request.args)} was not added: {why}"
        self._miss = SnapshotMiss(str(self._miss), explanation)
        refused = {"tool": request.tool, "reason": refusal.reason, "is_fault": refusal.is_fault}
        self._emit(ReadExtended(None, None, self._extension.new_values(), refused))
        if refusal.is_fault:
            self._emit(Obstructed(explanation))


class _Stop(Replay):
    def answer(self, request: CallRequest) -> list[dict[str, Any]]:
        raise SnapshotMiss(f"{request.tool} may not run inside a read, and did nothing")


def unsupported(tool: str) -> Event:
    """Return the event for a missing read whose adapter cannot give a tool other arguments."""
    reason = f"extending cannot run it through this framework; {_STUB}"
    return ReadExtended(None, None, [], {"tool": tool, "reason": reason, "is_fault": False})


def show_result(result: Any) -> str:
    text = json.dumps(result, ensure_ascii=False)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}..."


def _unconfirmed(tool: str) -> str:
    if is_named_as_write(tool):
        return "that is not declared a read, and is named like a write"
    return f"that is not declared a read; if it only reads, give --read {tool}"


def _put_back(fields: dict[str, Any], key: str, recorded: Any) -> bool:
    """Give a field that shows the case's own write its recorded value, if it has just one."""
    found = leaves(parse_if_structured(recorded))
    values = [value for path, value in found if path.rpartition(".")[2] == key]
    if key not in fields or len(values) != 1 or values[0] == fields[key]:
        return False
    fields[key] = values[0]
    return True


def _rebound(
    function: Any, given: _Arguments, asked: dict[str, Any], args: dict[str, Any]
) -> _Arguments:
    """Return a call's Python arguments, with a recording's `args` in place of those `asked`."""
    bound = signature_of(function).bind(*given[0], **given[1])
    parameters = bound.signature.parameters
    rest = next((p.name for p in parameters.values() if p.kind is p.VAR_KEYWORD), None)
    others = dict(bound.arguments.get(rest or "", {}))
    for name in asked.keys() | args.keys():
        holder = bound.arguments if name in parameters else others
        if name not in parameters and (rest is None or (name in asked and name not in others)):
            raise TypeError("the function does not take it by name")
        if name not in args:
            holder.pop(name, None)
        elif name not in holder or canonical_json(asked.get(name)) != canonical_json(args[name]):
            if to_json(holder.get(name)) != holder.get(name):
                raise TypeError("its JSON cannot stand in for it")
            holder[name] = args[name]
    if rest:
        bound.arguments[rest] = others
    return bound.args, bound.kwargs
