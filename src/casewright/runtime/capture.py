"""One tool call in a trial: recording it, or answering it from the snapshot.

`@tool`, `record_call` and the framework adapters all come through here.
"""

from __future__ import annotations

from collections.abc import Awaitable, Collection, Iterable, Mapping
from contextlib import ExitStack
from contextvars import ContextVar
from types import TracebackType
from typing import Any, Literal, Self, TypeVar

from casewright.runtime.rebuilding import rebuild_error, rebuild_value
from casewright.runtime.recorder import Recorder, current
from casewright.runtime.replay import SnapshotMiss
from casewright.runtime.values import Unstorable, clean_text, describe_error, to_json

T = TypeVar("T")

#: The call whose tool is running here.
enclosing: ContextVar[Capture | None] = ContextVar("casewright_call", default=None)


class ToolSpec:
    """What matching and replay need to know about a tool. This one knows only its name."""

    ignore: Collection[str] = ()
    #: The tool only steers its framework, as a handoff does, so it runs even in replay.
    steers = False
    #: What the tool or its framework says that it is. Never a guess.
    kind: Literal["read", "write"] | None = None

    def __init__(self, name: str) -> None:
        self.name = clean_text(name)

    @property
    def defaults(self) -> Mapping[str, Any]:
        return {}

    def encode(self, result: Any) -> Any:
        return to_json(result)

    def decode(self, recorded: Any) -> Any:
        return rebuild_value(recorded, None)

    def exceptions(self) -> Iterable[Any]:
        """Where to look for the class of a recorded exception."""
        return ()

    def replay_warning(self, stored: Any, result: Any) -> str | None:
        """What to tell someone who is recording, if `stored` will not stand in for `result`."""
        if _replays_alike(self, stored, result):
            return None
        return (
            f"{self.name} returned a {type(result).__name__} that will not replay as it "
            "was; give the tool a return annotation, or a `codec`"
        )


class Capture:
    """Wraps the running of a tool:

    with Capture(recorder, spec, args) as call:
        return call.replay() if call.replays else call.returned(function())
    """

    def __init__(self, recorder: Recorder, spec: ToolSpec, args: Mapping[str, Any]) -> None:
        self.recorder, self.spec = recorder, spec
        self._stays_live = spec.steers or spec.name in recorder.live_tools
        #: The real tool must not run.
        self.replays = recorder.replay is not None and not self._stays_live
        #: Shared with the calls that the model asked for in the same reply.
        self.batch: int | None = None
        self._replayed = False
        self._number = next(recorder.call_numbers)
        try:
            self._args: dict[str, Any] | None = to_json(args)
        except Unstorable:
            self._args = None

    def begin(self) -> None:
        """In place of `with`, for a call that is only heard of as it starts and as it ends."""
        self._outer = enclosing.get()
        nested = self._outer is not None and self._outer.recorder is self.recorder
        start_ms = self.recorder.elapsed_ms()
        self.recorder.emit("call", self._number, self.spec.name, self._args, start_ms, nested)

    def __enter__(self) -> Self:
        self.begin()
        self._enclose()
        return self

    def _enclose(self) -> None:
        if not self._stays_live:  # Or the calls inside it will need recordings of their own.
            enclosing.set(self)

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        enclosing.set(self._outer)
        # A cancelled call neither returned nor raised, and a miss is not the tool's doing.
        if isinstance(error, Exception) and not isinstance(error, SnapshotMiss):
            self.raised(error)

    def replay(self) -> Any:
        """The recorded result, or the recorded exception raised again."""
        assert self.recorder.replay is not None
        spec = self.spec
        try:
            if self._args is None:
                raise SnapshotMiss(f"the arguments of {spec.name} are too large to look up")
            recorded = self.recorder.replay.take(spec.name, self._args, spec.defaults, spec.ignore)
        except SnapshotMiss as miss:
            self.recorder.obstacle(str(miss), decisive=True)
            raise
        self._replayed = True
        if recorded.get("error"):
            raise rebuild_error(recorded["error"], spec.exceptions())
        self._end(result=recorded.get("result"))
        return spec.decode(recorded.get("result"))

    def returned(self, result: T) -> T:
        try:
            stored = self.spec.encode(result)
        except Exception:  # The agent gets its result all the same.
            self._end(has_result=False)
            return result
        self._end(result=stored)
        if self.recorder.recording and (warning := self.spec.replay_warning(stored, result)):
            self.recorder.emit("notice", warning)
        return result

    async def awaited(self, pending: Awaitable[T]) -> T:
        """`returned`, for a tool whose work goes on after the `with` block."""
        self._outer = enclosing.get()
        self._enclose()
        with ExitStack() as stack:
            stack.push(self)
            return self.returned(await pending)

    def raised(self, error: BaseException) -> None:
        try:
            args = to_json(error.args)
        except Unstorable:
            args = []
        cause = {"type": type(error).__name__, "args": args}
        self._end(has_result=False, error=describe_error(error), cause=cause)

    def _end(self, **fields: Any) -> None:
        fields |= {"end_ms": self.recorder.elapsed_ms(), "replayed": self._replayed}
        if self.batch is not None:
            fields["batch"] = self.batch
        self.recorder.emit("result", self._number, fields)


def _replays_alike(spec: ToolSpec, stored: Any, result: Any) -> bool:
    try:
        rebuilt = spec.decode(stored)
        if type(rebuilt) is not type(result):
            return False
        return type(result).__eq__ is object.__eq__ or bool(rebuilt == result)  # type: ignore[comparison-overlap]
    except Exception:
        return False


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
    if (recorder := current()) is None:
        return
    if not isinstance(args, Mapping):
        args = {} if args is None else {"input": args}
    with Capture(recorder, ToolSpec(str(name)), args) as call:
        recorder.emit("reported", call.spec.name)
        if call.replays:
            recorder.obstacle(
                f"{call.spec.name} ran for real, though this case replays a snapshot; mark it "
                "with @casewright.tool, list it under `tools.live`, or run with --tools live"
            )
        if error is None:
            call.returned(result)
        else:
            call.raised(error if isinstance(error, BaseException) else RuntimeError(error))
