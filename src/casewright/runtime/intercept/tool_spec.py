"""What matching and replay need to know about a tool."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from casewright.runtime.intercept.policy import Kind
from casewright.runtime.intercept.rebuild import rebuild_value
from casewright.runtime.values import clean_text, to_json


class ToolSpec:
    """A tool of which only the name is known. Subclasses know its schemas and its results."""

    ignore: Collection[str] = ()
    #: The tool only steers its framework, as a handoff does, so it runs even in replay.
    steers = False
    #: What the tool or its framework says that it is. Never a guess.
    kind: Kind | None = None
    #: The user's own function, if there is one.
    function: Any = None

    def __init__(self, name: str) -> None:
        self.name = clean_text(name)

    @property
    def defaults(self) -> Mapping[str, Any]:
        return {}

    def input_schema(self) -> dict[str, Any]:
        """Return the JSON Schema of the arguments, or an empty one if that is not known."""
        return {}

    def output_schema(self) -> dict[str, Any]:
        """Return the JSON Schema of the result, or an empty one if that is not known."""
        return {}

    def encode(self, result: Any) -> Any:
        return to_json(result)

    def decode(self, recorded: Any) -> Any:
        return rebuild_value(recorded, None)

    def exceptions(self) -> Iterable[Any]:
        """Return the values among which to look for the class of a recorded exception."""
        return ()

    def as_failure(self, error: Exception, *, timed_out: bool) -> Exception:
        """Return what the caller would get if the tool failed with `error`, as a fault has it."""
        return error

    def replay_warning(self, stored: Any, result: Any) -> str | None:
        """Return a warning for whoever is recording, if `stored` will not replay as `result`."""
        if _replays_alike(self, stored, result):
            return None
        return (
            f"{self.name} returned a {type(result).__name__} that will not replay as it "
            "was; give the tool a return annotation, or a `codec`"
        )


def _replays_alike(spec: ToolSpec, stored: Any, result: Any) -> bool:
    try:
        rebuilt = spec.decode(stored)
        if type(rebuilt) is not type(result):
            return False
        return type(result).__eq__ is object.__eq__ or bool(rebuilt == result)  # type: ignore[comparison-overlap]
    except Exception:
        return False
