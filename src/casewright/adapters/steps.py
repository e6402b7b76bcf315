"""Counting each model call once, though a wrapped client may report it too."""

from __future__ import annotations

from typing import Any

from casewright.runtime.events import Event, ModelCalled
from casewright.runtime.recorder import Recorder
from casewright.runtime.usage import step_data


def same_usage(a: dict[str, Any], b: dict[str, Any]) -> bool:
    """Whether two steps could be reports of one model call."""
    pairs = [(a.get(name), b.get(name)) for name in ("input_tokens", "output_tokens")]
    return all(None in pair or pair[0] == pair[1] for pair in pairs)


class ModelCall:
    """Made as a framework's call to a model begins."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        fresh: list[dict[str, Any]] = []
        #: The steps that have been reported by anything but an adapter, and not yet matched.
        self._unmatched: list[dict[str, Any]] = recorder.notes.setdefault("unmatched_steps", fresh)
        if self._unmatched is fresh:
            recorder.listeners.append(lambda event: _keep_foreign_step(event, fresh))
        self._earlier = {id(step): step for step in self._unmatched}

    def ended(self, model: Any, **tokens: Any) -> None:
        """Takes the token counts of `record_usage`."""
        if not (tokens.get("input_tokens") or tokens.get("output_tokens")):
            tokens = {}  # Frameworks say zero where the provider said nothing.
        step = _Own(step_data(model, None, **tokens))
        for index, other in enumerate(self._unmatched):
            if id(other) not in self._earlier and same_usage(step, other):
                del self._unmatched[index]
                return
        self.recorder.emit(ModelCalled(step))


class _Own(dict[str, Any]):
    """A step that an adapter reported."""


def _keep_foreign_step(event: Event, steps: list[dict[str, Any]]) -> None:
    if isinstance(event, ModelCalled) and not isinstance(event.step, _Own):
        steps.append(event.step)
