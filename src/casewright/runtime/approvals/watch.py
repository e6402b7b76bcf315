"""Setting a trial up for its case's answers, and for the pauses in its snapshot."""

from __future__ import annotations

from casewright.runtime.approvals.ask import ask_for_tool
from casewright.runtime.approvals.inside import ask_as_recorded, askers
from casewright.runtime.events import ApprovalsVisible
from casewright.runtime.intercept.recorder import Recorder


def watch_approvals(recorder: Recorder) -> None:
    """Call this before the agent runs, if the recorder's environment has `approvals`."""
    askers["ask_approval"] = ask_for_tool
    recorder.before_replay = ask_as_recorded
    if recorder.environment.approvals.get("answers"):
        recorder.emit(ApprovalsVisible())
