"""Giving each trial of a run its recording, and counting what that saved."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from casewright.core import Case, Step, Suite, Trial
from casewright.core.agents.model_calls import ModelCallUse
from casewright.core.base import parse_time
from casewright.errors import Advice, CasewrightError, Problem, some
from casewright.limits import MB
from casewright.runner.pools.attempt import Attempt
from casewright.runs.model_calls.end_state import with_end_state
from casewright.runs.model_calls.own_calls import OwnCalls
from casewright.scoring.case_scorer import is_runnable
from casewright.scoring.pricing import priced_step
from casewright.storage.model_recordings import ModelRecording, RecordingFolder, read_recording
from casewright.suites.model_recordings import playback_plan, why_unverifiable

_MOST_PROBLEMS = 20
_KEPT_BYTES = 64 * MB
_RECORD = "`run --model-calls record`"
_TOO_OLD = "its recording is older than the suite's `max_recording_age_days`"
_NO_RECORDING = f"it has no recording of its model calls; make one with {_RECORD}"
#: With one of these, the provider holds a conversation that replay cannot take back.
_STATE_KEYS = ("conversation", "previous_interaction_id", "sessionId")
_STATE_ENDPOINTS = ("conversations", "agents/")


class RecordedRun:
    """The recordings of a run under `record`, `replay` or `reuse`."""

    def __init__(
        self, suite: Suite, cases: Sequence[Case], keeps: bool, folder: RecordingFolder
    ) -> None:
        """Raise if a recording is damaged, before any trial is paid for."""
        self._suite, self._mode, self._keeps = suite, suite.model_calls, keeps
        self._folder = folder
        self._files: dict[str, Path] = {}
        #: Why each case's recording cannot be used, if it cannot.
        self._unusable: dict[str, str] = {}
        self._made_live: dict[str, dict[str, None]] = {}
        #: The recordings that fit in memory. The rest are read again when their turn comes.
        self._loaded: dict[Path, ModelRecording] = {}
        room = _KEPT_BYTES
        problems: list[Problem] = []
        for case in filter(is_runnable, cases if self._mode != "record" else ()):
            if file := self._folder.find(case.id, suite.input_hash(case)):
                self._files[case.id] = file
                try:
                    recording = read_recording(file)
                    if (room := room - file.stat().st_size) > 0:
                        self._loaded[file] = recording
                    age = datetime.now(UTC) - parse_time(recording.recorded_at)
                    if age.total_seconds() > 86_400 * suite.max_recording_age_days:
                        self._unusable[case.id] = _TOO_OLD
                    elif reason := why_unverifiable(recording):
                        self._unusable[case.id] = reason
                except CasewrightError as error:
                    problems += error.problems
        if problems:
            raise CasewrightError(problems[:_MOST_PROBLEMS])
        if self._mode == "replay" and not self._files and not self._folder.files():
            hint = Advice("make them with {}, and commit that folder", model_calls="record")
            message = "there are no recordings of model calls to replay"
            raise CasewrightError(Problem(message, hint, str(self._folder.path)))

    def why_not_replay(self, case: Case) -> str | None:
        """Say why a case cannot run under `replay`, if it cannot."""
        if self._mode != "replay":
            return None
        if reason := self._unusable.get(case.id):
            mend = f"; raise that, or renew it with {_RECORD}" if reason == _TOO_OLD else ""
            return reason + mend
        return None if case.id in self._files else _NO_RECORDING

    def prepare(self, attempt: Attempt, is_extra: bool) -> None:
        """Give a trial its recording. Under `reuse`, one that is to settle a doubt is live."""
        case = attempt.scorer.case
        plan: dict[str, Any] = {"mode": self._mode, "keep": self._keeps}
        agents, own = plan, plan
        if case.id in self._unusable:
            self._made_live.setdefault(self._unusable[case.id], {})[case.id] = None
        elif (file := self._files.get(case.id)) and not (is_extra and self._mode == "reuse"):
            recording = self._loaded.get(file) or read_recording(file)
            plan |= playback_plan(recording, self._suite, case)
            if reason := self._mode == "reuse" and _why_not_reuse(attempt, recording):
                self._made_live.setdefault(reason, {})[case.id] = None
            else:
                agents = plan | {"steps": recording.steps, "writes": recording.writes}
            own = plan | {"steps": recording.own_steps}
        attempt.job.model_calls, attempt.own_calls = agents, OwnCalls(own)

    def counted(self, attempt: Attempt, trial: Trial) -> Trial:
        """Return the trial with how its model calls were answered."""
        log, plan = attempt.model_calls, attempt.job.model_calls or {}
        use = sum(map(_saved_by, log.replayed), ModelCallUse(live=log.live))
        if log.replayed:
            moment = parse_time(plan["recorded_at"]).astimezone(UTC)
            use = use.replace(recorded_at=f"{moment:%Y-%m-%dT%H:%M:%SZ}")
        return with_end_state(trial, attempt.scorer, plan.get("writes", [])).replace(
            model_calls=use
        )

    def warnings(self) -> Iterator[str]:
        for reason, ids in self._made_live.items():
            yield f"no model call of {some(list(ids))} was reused, as {reason}"


def _why_not_reuse(attempt: Attempt, recording: ModelRecording) -> str | None:
    if any(bound.check.name == "max_latency_ms" for _, bound in attempt.scorer.plan.checks):
        return "`max_latency_ms` needs the model's real time"
    for step in recording.steps:
        has_state = any(key in step.get("settings", ()) for key in _STATE_KEYS)
        if has_state or step["endpoint"].startswith(_STATE_ENDPOINTS):
            return "the provider holds the conversation, which cannot go on from a recording"
    return None


def _saved_by(used: dict[str, Any]) -> ModelCallUse:
    use = ModelCallUse(replayed=1, saved_ms=used.get("ms", 0))
    if not (counts := {name: value for name, value in used.items() if name != "ms"}):
        return use  # It was free, as counting tokens is.
    step = Step(**counts)
    step = priced_step(step) if step.cost_usd is None else step
    return use.replace(saved_tokens=step.tokens, saved_cost_usd=step.cost_usd)
