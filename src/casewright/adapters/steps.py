"""Reporting a framework's call to a model."""

from __future__ import annotations

from typing import Any

from casewright.runtime.intercept.recorder import Recorder
from casewright.runtime.model_calls.record_usage import step_data
from casewright.runtime.model_calls.step_log import StepLog


class ModelCall:
    """Made as the call begins. It is counted once, though it may be seen on the network too."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self._log = StepLog.of(recorder)
        self._since = self._log.position

    def ended(self, model: Any, **tokens: Any) -> None:
        """Takes the token counts of `record_usage`, and a step's `billing`."""
        if not (tokens.get("input_tokens") or tokens.get("output_tokens")):
            tokens = {}  # Frameworks say zero where the provider said nothing.
        self._log.report(step_data(model, None, **tokens), "adapter", self._since)
