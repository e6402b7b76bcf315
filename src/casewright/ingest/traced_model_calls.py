"""The model calls of a conversation's traces, as the recording of its case."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from casewright.core import Call, Case, Suite
from casewright.files.atomic import os_errors
from casewright.formats.traces.model_calls import MODEL_CALLS
from casewright.privacy.mapping_store import MappingReader
from casewright.privacy.model_steps.masking import Unmaskable
from casewright.privacy.policy import MaskingPolicy
from casewright.runtime.model_replay.steps import Exchange, exchanges_in, stored_steps
from casewright.storage.model_recordings import ModelRecording, RecordingFolder
from casewright.suites.model_recordings import masked_recording
from casewright.traces.sessions import TracedRun

NOT_RECORDED = "its model calls were not recorded"


def recording_of(runs: Sequence[TracedRun], case: Case) -> tuple[ModelRecording | None, list[str]]:
    """Return the unmasked recording of a case that plays `runs`, or else why there is none.

    A format that holds no prompts gives neither.
    """
    found = [run.trace.metadata.get(MODEL_CALLS) for run in runs]
    if not (any(found) and case.snapshot) or any(run.trace.incomplete for run in runs):
        return None, []
    exchanges: list[Exchange] = []
    for steps in found:
        if not (steps and isinstance(steps, list)):
            return None, [f"{NOT_RECORDED}, as {steps or 'one of its traces has none'}"]
        exchanges += exchanges_in(enumerate(steps, 1)).values()
    kept = [(call.tool, call.args) for call in case.snapshot.load().calls if not call.lent]
    dropped = [c for run in runs for c in run.trace.seen_calls if not _take(kept, c)]
    steps = stored_steps(_without_results(exchange, dropped) for exchange in exchanges)
    when = runs[0].trace.started_at or datetime.now(UTC).isoformat()
    return ModelRecording(case.id, "", when, steps=steps), []


def _take(kept: list[tuple[str, Any]], call: Call) -> bool:
    if is_kept := (call.name, call.args) in kept:
        kept.remove((call.name, call.args))
    return is_kept


def _without_results(exchange: Exchange, dropped: list[Call]) -> Exchange:
    """Let any result do for a call that the snapshot leaves out, such as a wrong write."""
    messages, waiting = [], list[dict[str, Any]]()
    for message in exchange.prompt.messages:
        if message["role"] != "tool":
            waiting = list(message.get("calls", ()))
        elif waiting and _is_among(waiting.pop(0), dropped):
            message = {"role": "tool"}
        messages.append(message)
    return exchange._replace(prompt=exchange.prompt._replace(messages=messages))


def _is_among(asked: dict[str, Any], calls: list[Call]) -> bool:
    # A tool's span may add the arguments that have defaults.
    named = (call.args or {} for call in calls if call.name == asked["name"])
    return any(all(args.get(k) == v for k, v in asked["args"].items()) for args in named)


class StagedRecordings:
    """Masks the recordings of new cases, and holds them until their suite is written."""

    def __init__(self, staging: Path, suite: Suite, policy: MaskingPolicy) -> None:
        self._folder = RecordingFolder(staging / "model_calls")
        self._suite, self._policy, self._mappings = suite, policy, MappingReader()
        self.cases: list[str] = []
        #: The cases that get no recording, by the reason.
        self.refused: dict[str, list[str]] = {}

    def add(self, recording: ModelRecording, raw: Case, case: Case, was_masked: bool) -> None:
        try:
            if was_masked and not case.lookalikes:
                raise Unmaskable("its case has placeholders, which the model never saw")
            gained = self._mappings.added_for(case)
            masked, _ = masked_recording(recording, self._suite, raw, case, self._policy, gained)
        except Unmaskable as error:
            self.refused.setdefault(f"{NOT_RECORDED}: {error}", []).append(case.id)
        else:
            self._folder.put(masked)
            self.cases.append(case.id)

    def move_beside(self, suite_file: Path) -> None:
        target = RecordingFolder.of(self._suite, suite_file.parent)
        for id in self.cases:
            with os_errors("write", target.file(id)):
                target.path.mkdir(parents=True, exist_ok=True)
                self._folder.file(id).replace(target.file(id))
