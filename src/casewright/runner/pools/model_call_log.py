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
