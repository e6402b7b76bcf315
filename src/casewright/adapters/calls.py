"""What every adapter does with a tool call or a model call."""

from __future__ import annotations

import inspect
import json
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, get_type_hints

from casewright.adapters.registry import declare_agents_in, hook_frameworks_in_use
from casewright.files.json_text import as_text
from casewright.runtime.containment.plain_calls import note_function
from casewright.runtime.events import ModelCalled
from casewright.runtime.intercept.capture import Capture, enclosing
from casewright.runtime.intercept.declarations import TOOL_MARK, declared_kinds, declared_tools
from casewright.runtime.intercept.decorator import adapted_call, decorated_tools
from casewright.runtime.intercept.policy import Kind
from casewright.runtime.intercept.python_schemas import result_schema
from casewright.runtime.intercept.rebuild import rebuild_value
from casewright.runtime.intercept.recorder import OutsideTrial, Recorder, current
from casewright.runtime.intercept.replay import SnapshotMiss
from casewright.runtime.intercept.tool_spec import ToolSpec
from casewright.runtime.model_calls.provider_usage import step_from
from casewright.runtime.model_calls.step_log import StepLog
from casewright.runtime.values import describe_error, parse_json, to_json

#: A result that no JSON can stand in for is stored as a map with this key, which says what it was.
LIVE_KEY = "$live"
#: The names by which MCP servers know their tools. A framework may put a prefix before one.
served_tools: set[str] = set()


class ToolError(Exception):
    """A failure that a tool reported as its result. The message is what the model was told."""


class FrameworkTool(ToolSpec):
    """A framework's tool. It stores whatever will show the model the same text again."""

    #: The exceptions that mean something to the framework.
    signals: tuple[type[Exception], ...] = ()
    #: The schema of the result, for a tool with no Python function, such as an MCP server's.
    declared_output: dict[str, Any] | None = None

    def __init__(
        self, name: str, schema: Any = None, function: Any = None, kind: Kind | None = None
    ) -> None:
        """Declare the tool. The `kind` from its framework gives way to `@casewright.tool`'s."""
        super().__init__(name)
        self._schema, self.function = schema or {}, function
        self.names = {self.name, getattr(function, TOOL_MARK, self.name)}
        self._decorated = decorated_tools.get(getattr(function, TOOL_MARK, self.name))
        self.ignore = self._decorated.ignore if self._decorated else ()
        self.kind = (self._decorated and self._decorated.kind) or kind
        declared_tools.add(self.name)
        declare_agents_in(function)
        if self.kind:
            declared_kinds[self.name] = self.kind
        note_function(function, self.name, self.kind)

    def shown(self, result: Any) -> Any:
        """Return what the framework sends to the model for this result."""
        return result

    def parameters(self) -> Any:
        """Return the JSON Schema of each parameter."""
        return self._schema.get("properties", {})

    def input_schema(self) -> dict[str, Any]:
        # A strict schema requires every parameter, even one that has a default.
        required = [n for n in self._schema.get("required") or () if n not in self.defaults]
        return {**self._schema, "required": required} if self._schema else {}

    def output_schema(self) -> dict[str, Any]:
        if self.declared_output:
            return self.declared_output
        if self._decorated and hasattr(self.function, TOOL_MARK):
            return self._decorated.output_schema()
        return result_schema(self.function) if self.function else {}

    @property
    def defaults(self) -> Mapping[str, Any]:
        fields = self.parameters().items()
        stated = {k: v["default"] for k, v in fields if isinstance(v, dict) and "default" in v}
        return {**(self._decorated.defaults if self._decorated else {}), **to_json(stated)}

    def encode(self, result: Any) -> Any:
        # Data is preferred to text, because checks and masking can read its field names.
        shown = self.shown(result)
        for is_parsed in (True, False):
            with suppress(Exception):
                stored = to_json(json.loads(shown) if is_parsed else result)
                is_data = isinstance(stored, dict | list) or stored == result
                if is_data and self.shown(ToolSpec.decode(self, stored)) == shown:
                    return stored
        return to_json(shown)

    def decode(self, recorded: Any) -> Any:
        if isinstance(recorded, dict) and LIVE_KEY in recorded:
            raise NotReplayable(f"it returned {recorded[LIVE_KEY]}")
        return super().decode(recorded)

    def as_returned(self, recorded: Any) -> Any:
        """Rebuild a recording as the function's return type, for code that uses the result."""
        if self._decorated:
            return self._decorated.decode(recorded)
        returns = None
        with suppress(Exception):
            returns = get_type_hints(self.function).get("return")
        return as_text(recorded) if returns is str else rebuild_value(recorded, returns)

    def exceptions(self) -> Iterable[Any]:
        module = getattr(inspect.unwrap(self.function), "__globals__", {})
        listed = self._decorated.exceptions() if self._decorated else ()
        derived = (kind for signal in self.signals for kind in signal.__subclasses__())
        return ToolError, *listed, *module.values(), *self.signals, *derived

    def replay_warning(self, stored: Any, result: Any) -> str | None:
        if isinstance(stored, dict) and LIVE_KEY in stored:
            return _cannot_replay(self.name, f"it returned {stored[LIVE_KEY]}")
        return None


class NotReplayable(SnapshotMiss):
    """A recording cannot stand in for its call. The message says why."""


class ModelCall:
    """A framework's call to a model, made as it begins. It counts once, if the network saw it."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._log = StepLog.of(recorder)
        self._since = self._log.position

    def ended(self, model: Any, usage: dict[str, Any], billing: Any = None) -> None:
        """Report its token counts, under the names of `record_usage` or of any provider."""
        step = step_from(usage, model, billing) | {"cost_usd": None}
        if not (step["input_tokens"] or step["output_tokens"]):
            # Frameworks say zero where the provider said nothing.
            step = {"model": step["model"], "cost_usd": None}
        self._log.report(step, "adapter", self._since)


def marked_kind(annotations: Any = None, *, needs_approval: bool = False) -> Kind | None:
    """Return the kind that a tool's MCP annotations, or its need for approval, show."""
    fields = annotations if isinstance(annotations, Mapping) else to_json(annotations) or {}
    hints = {
        str(name).replace("_", "").lower().removesuffix("hint"): fields[name] for name in fields
    }
    if needs_approval or hints.get("readonly") is False:
        return "write"
    if hints.get("readonly") is True:  # MCP says to ignore `destructiveHint` then.
        return "read"
    return "write" if hints.get("destructive") is True else None


def begin_run() -> Recorder | None:
    """Note that a run begins. Return its recorder, if it is in a trial or a trace."""
    if recorder := current(for_tool=True):
        hook_frameworks_in_use()
        recorder.mark_calls_visible()
        recorder.notes["has_framework"] = True
    return recorder


def mark_usage_unknown(recorder: Recorder) -> None:
    """Mark the trial's steps, tokens and cost as unknown, as they are in a realtime session."""
    recorder.emit(ModelCalled({"total": True}))


def note_batch(recorder: Recorder, call_ids: Sequence[str | None]) -> None:
    """Note the calls in one reply of a model. The order in which they then start is chance."""
    batch = next(recorder.call_numbers) if len(call_ids) > 1 else None
    # Some servers use an id again in a later reply, so a lone call is noted too.
    recorder.notes.setdefault("batches", {}).update(dict.fromkeys(filter(None, call_ids), batch))


def batch_of(recorder: Recorder, call_id: str | None) -> int | None:
    batches: dict[str | None, int | None] = recorder.notes.get("batches", {})
    return batches.get(call_id)


@contextmanager
def capturing(
    tool: FrameworkTool, args: Mapping[str, Any], call_id: str | None = None
) -> Iterator[Capture | None]:
    """Capture a call. Yield `None` outside a trial or trace, or if another adapter has it."""
    recorder = current(for_tool=True)
    if recorder is None or tool.name in adapted_call.get():
        yield None
        return
    _check_prefix(recorder, tool.name)
    if (requests := recorder.notes.get("approvals")) and "has_framework" in recorder.notes:
        requests.note_framework_call(tool.name, args)
    before = adapted_call.get()
    with Capture(recorder, tool, {k: v for k, v in args.items() if k not in tool.ignore}) as call:
        call.batch = batch_of(recorder, call_id)
        adapted_call.set(tool.names)
        try:
            yield call
        except NotReplayable as why:
            recorder.obstruct(_cannot_replay(tool.name, str(why)), decisive=True)
            raise
        finally:
            adapted_call.set(before)


def _check_prefix(recorder: Recorder, name: str) -> None:
    """Keep the trial from passing if it forbids an MCP tool that the agent knows with a prefix."""
    forbidden = recorder.notes.get("forbidden", ())
    if name not in served_tools and name not in forbidden:
        for own in served_tools.intersection(forbidden):
            if name.endswith(own):
                recorder.obstruct(
                    f"`forbidden_tools` names {own!r}, which the agent calls {name!r}, so that "
                    "check could never fail"
                )


def run_or_replay(
    call: Capture | None, run: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Answer the call that `capturing` gave: from the snapshot, or else by running the tool."""
    return call.answer(run, *args, **kwargs) if call else run(*args, **kwargs)


async def arun_or_replay(
    call: Capture | None, run: Callable[..., Awaitable[Any]], /, *args: Any, **kwargs: Any
) -> Any:
    return await (call.aanswer(run, *args, **kwargs) if call else run(*args, **kwargs))


@contextmanager
def reading_reply(recorder: Recorder) -> Iterator[None]:
    """Turn an error in reading a reply into a gap in the evidence, so that the agent goes on."""
    try:
        yield
    except (SnapshotMiss, OutsideTrial):
        raise
    except Exception as error:
        recorder.obstruct(f"what the agent did could not be read ({describe_error(error)})")


def refuse(recorder: Recorder, name: str, why: str) -> SnapshotMiss:
    """Make the trial an `error`, and return the exception that keeps the tool from running."""
    recorder.obstruct(_cannot_replay(name, why), decisive=True)
    return SnapshotMiss(f"{name} was not run, because this case replays a snapshot")


def observe(name: str, args: Any, why: str, call_id: str | None = None) -> None:
    """Record a call that is about to run, and that no snapshot can answer. Raises under replay."""
    if recorder := current(for_tool=True):
        call = Capture(recorder, FrameworkTool(name), arguments(args), observed=True)
        call.batch = batch_of(recorder, call_id)
        call.begin()
        if call.replays:
            raise refuse(recorder, name, why)
        call.returned(None)


def is_part_of_a_tool() -> bool:
    """Return whether this code runs inside a tool that is already recorded, or runs live."""
    return bool(adapted_call.get() or enclosing.get())


def observe_remote(name: str, message: Any) -> None:
    """Record a message to an agent on another server, whose own tools are beyond our reach."""
    if not is_part_of_a_tool():
        observe(name, {"input": message}, "it is an agent on another server")


def arguments(given: Any) -> Mapping[str, Any]:
    """Return a call's arguments by name, from a map or from the JSON that the model wrote."""
    if isinstance(given, str) and isinstance(parsed := parse_json(given or "{}"), dict):
        return parsed
    if isinstance(given, Mapping):
        return given
    return {} if given is None else {"input": given}


def _cannot_replay(name: str, why: str) -> str:
    said = f"{name} cannot be replayed, because {why}"
    if declared_kinds.get(name) == "write":
        return said
    return f"{said}; if it is safe to run for real, list it under `tools.live`"
