"""What the runner hears of one attempt's model calls, where they are recorded or replayed."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from casewright.runtime.events import ModelCallSeen, ModelStepKept


@dataclass
class ModelCallLog:
    live: int = 0
    #: What each replayed call used when it was live.
    replayed: list[dict[str, Any]] = field(default_factory=list)
    #: By the number of their calls.
    steps: dict[int, dict[str, Any]] = field(default_factory=dict)

    def add(self, event: ModelCallSeen | ModelStepKept) -> None:
        if isinstance(event, ModelStepKept):
            self.steps[event.number] = event.step
        elif event.replayed is None:
            self.live += 1
        else:
            self.replayed.append(event.replayed)

    def went_round(self, plan: dict[str, Any] | None, failure: str | None) -> str | None:
        """Say why a replay cannot count, if it saw no model call where its recording has some."""
        if not (plan and plan["mode"] == "replay" and plan.get("steps")) or self.replayed:
            return None
        found = f"replay saw no model call, and the recording has {len(plan['steps'])}"
        if failure:
            return f"{found}; {failure}"
        return (
            f"{found}, so the agent may have reached its model in a way that casewright cannot "
            "see; if it needs none now, record the case again with `run --model-calls record`"
        )
