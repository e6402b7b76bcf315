"""Whether an agent's model calls are live or replayed, and what replaying them saved."""

from __future__ import annotations

from typing import Literal

from casewright.core.base import Model

ModelCallMode = Literal["live", "record", "replay", "reuse"]


def without_recording(mode: ModelCallMode) -> ModelCallMode:
    """Return the mode for a run that only tries something out, and so must write nothing."""
    return "live" if mode == "record" else mode


class ModelCallUse(Model):
    """How the agent's model calls were answered, in one trial or in a whole run."""

    replayed: int = 0
    live: int = 0
    #: What the replayed calls took when they were recorded. `None` if it is unknown for any.
    saved_tokens: int | None = 0
    saved_cost_usd: float | None = 0.0
    saved_ms: float = 0.0
    #: When the oldest of the replayed calls was recorded, in ISO 8601 and UTC.
    recorded_at: str | None = None

    def __add__(self, other: ModelCallUse) -> ModelCallUse:
        totals = {
            name: None
            if None in (mine, theirs := getattr(other, name))
            else round(mine + theirs, 10)
            for name, mine in vars(self).items()
            if name != "recorded_at"
        }
        oldest = min(filter(None, (self.recorded_at, other.recorded_at)), default=None)
        return self.replace(**totals, recorded_at=oldest)
