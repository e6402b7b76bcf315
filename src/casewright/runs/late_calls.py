"""Taking back the pass of a trial whose agent called a tool after that trial had ended."""

from __future__ import annotations

from casewright.core import Obstacle
from casewright.runs.run_log import RunLog


class LateCalls:
    def __init__(self) -> None:
        self._reasons: dict[int, str] = {}

    def note(self, position: int, reason: str) -> None:
        """Any thread may call this, even before the trial has been scored."""
        self._reasons[position] = reason

    def amend(self, log: RunLog) -> None:
        for position in [each for each in list(self._reasons) if each in log.trials]:
            reason, trial = self._reasons.pop(position), log.trials[position]
            if trial.status == "passed":
                obstacle = Obstacle(reason=reason)
                log.put(position, trial.replace(status="error", reason=reason, obstacle=obstacle))
