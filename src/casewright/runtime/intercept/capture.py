"""One tool call in a trial: recording it, or answering it from the snapshot.

`@tool`, `record_call` and the framework adapters all come through here.
"""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack
from contextvars import ContextVar
from types import TracebackType
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeVar

from casewright.runtime.events import CallBegan, CallEnded, CallReported, Notice
from casewright.runtime.intercept.arguments import is_prose, leaves
from casewright.runtime.intercept.batches import take_batch
from casewright.runtime.intercept.declarations import declare_unknown_tools, declared_kinds
from casewright.runtime.intercept.policy import CallRequest
from casewright.runtime.intercept.rebuild import rebuild_error
from casewright.runtime.intercept.recorder import Recorder, current, own_recorder
from casewright.runtime.intercept.replay import SnapshotMiss
from casewright.runtime.intercept.schema_fit import listed_arguments
from casewright.runtime.intercept.stale import all_fit, changed_arguments, stale_result
from casewright.runtime.intercept.stub_fit import stub_misfit
from casewright.runtime.intercept.stubs import BrokenStub
from casewright.runtime.intercept.tool_spec import ToolSpec
from casewright.runtime.values import Unstorable, describe_error, to_json

if TYPE_CHECKING:
    from casewright.runtime.intercept.faults.injection import Injection
    from casewright.runtime.intercept.real_read import RealRead

T = TypeVar("T")

_MISDECLARED = (
    "returned what its annotation or output schema does not allow, so replay will call the "
    "recording stale; correct the one that is wrong"
)

#: The call whose tool is running here.
enclosing: ContextVar[Capture | None] = ContextVar("casewright_call", default=None)
#: The same, even for a tool that stays live.
running_call: ContextVar[Capture | None] = ContextVar("casewright_running", default=None)
#: By framework: given a call and its exception, notes a pause for a person and says if it is one.
pause_readers: dict[str, Callable[[Capture, BaseException], bool]] = {}


class Capture:
    """Wraps the running of a tool:

    with Capture(recorder, spec, args) as call:
        return call.replay() if call.replays else call.returned(function())
    """

    #: What the tool's framework would give it to ask a person with.
    context: Any = None

    def __init__(
        self, recorder: Recorder, spec: ToolSpec, args: Mapping[str, Any], *, observed: bool = False
    ) -> None:
        """An `observed` call is only watched, so no fault can reach it."""
        self.recorder, self.spec = recorder, spec
        environment = recorder.environment
        self._stays_live = spec.steers or spec.name in environment.policy.live
        #: Shared with the calls that the model asked for in the same reply.
        self.batch = take_batch(recorder, spec.name)
        self._replayed = False
        self._stub: int | None = None
        #: The data of a `Staleness`, if the tool no longer fits its recordings.
        self._stale: dict[str, Any] | None = None
        self._number = next(recorder.call_numbers)
        try:
            stored: dict[str, Any] | None = to_json(args)
        except Unstorable:
            stored = None
        # A handoff changes nothing in the world.
        declared = spec.kind or ("read" if spec.steers else None)
        if declared:
            declared_kinds[spec.name] = declared
        #: The real read that this call is part of. It has real values, so it is not recorded.
        self._part_of: RealRead | None = None
        if environment.extension:
            from casewright.runtime.intercept.real_read import running_read

            self._part_of = running_read.get()
            if not self._part_of and own_recorder() is None:
                stored = environment.extension.without_real_values(stored, spec.name)
        self._real_read: RealRead | None = None
        self._request = CallRequest(spec.name, stored, spec.defaults, spec.ignore, declared)
        self._kind = environment.policy.kind_of(spec.name, declared, stored)
        self._responder = None if spec.steers else environment.responder_for(self._request)
        if self._part_of:
            self._responder = self._part_of.responder_inside(self._request, spec.steers)
        #: The real tool must not run, except through `answer`.
        self.replays = self._responder is not None
        self._fault: Injection | None = None
        faults = environment.faults
        if faults and spec.name in faults.tools and not (observed or spec.steers or self._part_of):
            from casewright.runtime.intercept.faults.injection import Injection

            self._fault = Injection(faults, recorder, spec, self._request, is_live=not self.replays)
            self.replays |= self._fault.preempts

    @property
    def args(self) -> dict[str, Any] | None:
        return self._request.args

    @property
    def is_from_snapshot(self) -> bool:
        """Whether a recording is to answer it, and not a stub."""
        return bool(self.recorder.environment.recordings_for(self._request))

    def begin(self) -> None:
        """Record the start of the call. `with` does this too."""
        self._outer = enclosing.get()
        if self._part_of:
            return
        nested = self._outer is not None and self._outer.recorder is self.recorder
        name, args, defaults, _, declared, _ = self._request
        # Only `effects` needs the defaults, and it does not look at reads.
        kept = dict(defaults) if defaults and self._kind != "read" else None
        start_ms = self.recorder.elapsed_ms()
        self.recorder.emit(CallBegan(self._number, name, args, start_ms, nested, declared, kept))
        if not (self.replays or (self._fault and self._fault.is_repeat)):
            self.recorder.environment.note_live_call(self._request)

    def __enter__(self) -> Self:
        self.begin()
        self._enclose()
        return self

    def _enclose(self) -> None:
        self._outer_running = running_call.get()
        running_call.set(self)
        if not self._stays_live:  # Or the calls inside it will need recordings of their own.
            enclosing.set(self)

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        enclosing.set(self._outer)
        # A cancelled call neither returned nor raised, and a miss is not the tool's doing.
        if isinstance(error, Exception) and not isinstance(error, SnapshotMiss):
            self.raised(error)
        running_call.set(self._outer_running)
        for seconds in self._fault.pauses() if self._fault and error is None else ():
            time.sleep(seconds)

    async def delayed(self, result: T) -> T:
        """Return `result` after a fault's delay, which `with` would wait out by blocking."""
        for seconds in self._fault.pauses() if self._fault else ():
            import asyncio

            await asyncio.sleep(seconds)
        return result

    def answer(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Replay the call, or run the tool's `function` where that is allowed.

        It must get all of the call's values as arguments, for they may have to be unmasked.
        """
        if not self.replays:
            return self.returned(function(*args, **kwargs))
        for read, request in self._real_requests(function, args, kwargs):
            with read.running(request) as returned:
                returned.append(function(*request.real[0], **request.real[1]))
        return self.replay()

    async def aanswer(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if not self.replays:
            return await self.delayed(self.returned(await function(*args, **kwargs)))
        for read, request in self._real_requests(function, args, kwargs):
            with read.running(request) as returned:
                returned.append(await function(*request.real[0], **request.real[1]))
        return await self.delayed(self.replay())

    def _real_requests(
        self, function: Any, args: Any, kwargs: Any
    ) -> Iterator[tuple[RealRead, Any]]:
        """Under `--tools extend`, look the call up, and after a miss yield the calls to make."""
        recorder = self.recorder
        if (extension := recorder.environment.extension) is None or self._part_of:
            return
        if self._fault and self._fault.preempts:
            return
        from casewright.runtime.intercept.real_read import RealRead

        began_ms, waited_s = recorder.elapsed_ms(), recorder.waited_s
        own = self._request._replace(batch=self.batch)
        spec = self.spec
        read = RealRead(extension, recorder.emit, spec.encode, own, self._look_up, spec.function)
        self._real_read = read
        if self._stale and self._stale["part"] == "result":  # Only `--refresh` replaces that.
            return
        for request in read.requests(function, (args, kwargs)):
            yield read, request
        # Replay will not take this time, so it must not break a budget. Overlaps count once.
        recorder.waited_s = max(
            recorder.waited_s, waited_s + (recorder.elapsed_ms() - began_ms) / 1000
        )

    def _look_up(self) -> list[dict[str, Any]]:
        assert self._responder is not None
        if self._part_of:
            return self._responder.answer(self._request)
        recordings = self.recorder.environment.recordings_for(
            self._request._replace(batch=self.batch)
        )
        request = self._request._replace(args=self._args_to_look_up(recordings), batch=self.batch)
        found = self._responder.answer(request)
        if recordings:
            self._check_result(found[0])
            self._check_ignored(found[0])
        elif "stub" in found[0]:
            self._check_stub(found[0])
        return found

    def replay(self) -> Any:
        """Return the recorded result, or raise the recorded exception."""
        spec = self.spec
        if self.recorder.before_replay and not self._part_of:
            self.recorder.before_replay(self)
        if self._fault and self._fault.preempts:
            self._replayed = True
            return spec.decode(self._answered(self._fault.answer))
        try:
            recorded, *inside = self._real_read.answer() if self._real_read else self._look_up()
        except SnapshotMiss as miss:
            if self._part_of:
                raise
            environment = self.recorder.environment
            if environment.extension and not self._real_read and self._kind != "write":
                from casewright.runtime.intercept.real_read import unsupported

                self.recorder.emit(unsupported(spec.name))
            if not (self._stale or isinstance(miss, BrokenStub)):
                request = self._request._replace(batch=self.batch)
                miss.explanation += f"; {environment.remedy_for(request)}"
            choices = listed_arguments(self._request.args, spec.input_schema()) or None
            self._end(has_result=False, error=miss.explanation, unrecorded=True, choices=choices)
            if self._kind is None or isinstance(miss, BrokenStub):
                self.recorder.obstruct(miss.explanation, decisive=True)
            raise
        self._replayed, self._stub = True, recorded.get("stub")
        if recorded.get("is_real"):
            self._replayed, self._stale = False, None
        for inner in inside:
            self._report_inner(inner)
        if "raised" in recorded:
            raise recorded["raised"]
        if recorded.get("error"):
            raise rebuild_error(recorded["error"], spec.exceptions())
        return spec.decode(self._answered(recorded.get("result")))

    def _answered(self, stored: Any, **fields: Any) -> Any:
        """End the call, and return what a fault leaves of its answer. A fault may raise instead."""
        fault = self._fault
        if not (self._part_of or (fault and (fault.preempts or fault.is_repeat))):
            self.recorder.environment.note_result(self._request._replace(batch=self.batch), stored)
        given = fault.apply(stored) if fault else stored
        self._end(result=given, **fields)
        return given

    def _args_to_look_up(self, recordings: list[dict[str, Any]]) -> dict[str, Any] | None:
        """Return the call's arguments, or if the tool has changed, those of the same call before.

        So the trial goes on as it would have, and whatever else the agent does wrong still shows.
        """
        request, policy = self._request, self.recorder.environment.policy
        fitting = self.recorder.notes.setdefault("fitting_tools", set())
        if not recordings or request.tool in fitting:
            return request.args
        if all_fit(request, schema := self.spec.input_schema(), recordings, policy):
            fitting.add(request.tool)
            return request.args
        taken = self.recorder.notes.setdefault("stale_recordings", set())
        change = changed_arguments(request, schema, recordings, policy, taken)
        if change is None or (change.differing and self._kind == "read"):
            return request.args
        self._stale = change.to_staleness()
        # A read of something else would mislead the agent. A write's answer is only a receipt.
        if change.is_same_call or not (change.differing or self._kind == "read"):
            taken.add(change.position)
            return change.recorded
        return request.args

    def _check_result(self, recorded: dict[str, Any]) -> None:
        """Note a result that the tool could no longer give, and keep such a read from the agent."""
        if found := stale_result(recorded, self.spec.output_schema()):
            self._stale = self._stale or found
            if self._kind == "read":
                raise SnapshotMiss(f"{self.spec.name} is not available, as its recording is stale")

    def _check_ignored(self, recorded: dict[str, Any]) -> None:
        """Keep a write from passing with another choice, if that was taken for free wording."""
        name, args = self.spec.name, self._request.args
        ignored = self.recorder.environment.policy.ignore.get(name, ())
        if self._kind != "write" or not ignored:
            return
        others = set(leaves(args)) - set(leaves(recorded.get("args")))
        if not (changed := [(path, value) for path, value in others if path in ignored]):
            return
        listed = listed_arguments(args, self.spec.input_schema())
        for path in {path for path, value in changed if path in listed and is_prose(value)}:
            self.recorder.obstruct(
                f"{name} got another `{path}` than was recorded. That is a choice from a "
                "list, and not free wording, so take it out of `tools.ignore`"
            )

    def _check_stub(self, answer: dict[str, Any]) -> None:
        """Refuse a read's stub that the tool could never give. A write's is only a receipt."""
        name, args = self.spec.name, self._request.args
        call = {"tool": name, "args": args, **answer}
        if "result" in answer and (misfit := stub_misfit(call, self.spec.output_schema())):
            if self._kind == "read":
                raise BrokenStub(f"{name} is not available, and did nothing", misfit)
            self.recorder.emit(Notice(misfit))

    def _report_inner(self, recorded: dict[str, Any]) -> None:
        """Show a call that was made inside the replayed one, as a live run's trace would."""
        recorder, name = self.recorder, recorded["tool"]
        number, now_ms = next(recorder.call_numbers), recorder.elapsed_ms()
        args, kind = recorded.get("args", {}), declared_kinds.get(name)
        recorder.emit(CallBegan(number, name, args, now_ms, nested=True, kind=kind))
        ended = {"result": recorded.get("result"), "end_ms": now_ms, "replayed": True}
        if error := recorded.get("error"):
            ended |= {"has_result": False, "error": describe_error(rebuild_error(error, ()))}
        recorder.emit(CallEnded(number, ended))

    def returned(self, result: T) -> T:
        """Record what the real tool returned, and pass it on."""
        try:
            stored = self.spec.encode(result)
        except Exception:  # The agent gets its result all the same.
            self._answered(None, has_result=False)
            return result
        if (given := self._answered(stored)) is not stored:
            spoilt: T = self.spec.decode(given)
            return spoilt
        if self.recorder.environment.records:
            if warning := self.spec.replay_warning(stored, result):
                self.recorder.emit(Notice(warning))
            name = self.spec.name
            if stale_result({"tool": name, "result": stored}, self.spec.output_schema()):
                self.recorder.emit(Notice(f"{name} {_MISDECLARED}"))
        return result

    async def awaited(self, pending: Awaitable[T]) -> T:
        """Await and record the result of a tool whose work goes on after the `with` block."""
        self._outer = enclosing.get()
        self._enclose()
        with ExitStack() as stack:
            stack.push(self)
            return await self.delayed(self.returned(await pending))

    def withdraw(self) -> None:
        """Take the call out of the trace, as it stopped to ask before it could do its work."""
        if self._fault:
            self._fault.withdraw()
        ended = {"end_ms": self.recorder.elapsed_ms(), "paused": True}
        self.recorder.emit(CallEnded(self._number, ended))

    def refuse(self, why: str) -> NoReturn:
        """End the call as one that replay has no answer for."""
        self._end(has_result=False, error=f"{self.spec.name} did not run: {why}", unrecorded=True)
        raise SnapshotMiss(f"{self.spec.name} is not available, and did nothing")

    def raised(self, error: BaseException) -> None:
        if not self._part_of and any(reads(self, error) for reads in list(pause_readers.values())):
            self.withdraw()
            return
        try:
            args = to_json(error.args)
        except Unstorable:
            args = []
        cause = {"type": type(error).__name__, "args": args}
        self._end(has_result=False, error=describe_error(error), cause=cause)

    def _end(self, **fields: Any) -> None:
        if self._part_of:
            return
        fields |= {"end_ms": self.recorder.elapsed_ms(), "replayed": self._replayed}
        if self.batch is not None:
            fields["batch"] = self.batch
        if self._stub is not None:
            fields["stub"] = self._stub
        if self._stale:
            fields["stale"] = self._stale
        if self._fault:
            fields |= self._fault.end()
        self.recorder.emit(CallEnded(self._number, fields))


def record_call(
    name: str,
    args: Mapping[str, Any] | None = None,
    result: Any = None,
    *,
    error: BaseException | str | None = None,
) -> None:
    """Record a tool call that was made without `@tool`. Outside a trial, this does nothing.

    The call has already happened, so it cannot be replayed: under replay the trial is an `error`,
    unless the suite lists the tool under `tools.live`.
    """
    declare_unknown_tools()
    if (recorder := current()) is None:
        return
    if not isinstance(args, Mapping):
        args = {} if args is None else {"input": args}
    with Capture(recorder, ToolSpec(str(name)), args, observed=True) as call:
        recorder.emit(CallReported(call.spec.name))
        if call.replays:
            recorder.obstruct(
                f"{call.spec.name} ran for real, though this case replays a snapshot; mark it "
                "with @casewright.tool, so that it is replayed"
            )
        if error is None:
            call.returned(result)
        else:
            call.raised(error if isinstance(error, BaseException) else RuntimeError(error))
