"""Keeping the model calls of each case's first passing trial as its recording."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from casewright.core import Case, Step, Suite, Trial
from casewright.core.base import parse_time
from casewright.core.report import Report
from casewright.errors import CasewrightError, some
from casewright.privacy.model_steps.masking import Unmaskable
from casewright.runner.pools.attempt import Attempt
from casewright.runs.model_calls.end_state import writes_in
from casewright.runs.model_calls.own_calls import OwnCalls
from casewright.runtime.intercept.fingerprints import texts_of
from casewright.runtime.model_replay.slots import needs_key
from casewright.runtime.model_replay.steps import Exchange, exchanges_in, stored_steps
from casewright.scoring.pricing import priced_step
from casewright.storage.model_recordings import ModelRecording, RecordingFolder
from casewright.suites.load import load_suite
from casewright.suites.masking_policy import policy_for
from casewright.suites.model_recordings import NEEDS_KEY, masked_recording, tidy

#: Runs these cases of the suite from the recordings in a folder.
Replayer = Callable[[list[Case], RecordingFolder], Report]

_UNSEEN = (
    "no model call was seen; they are seen over HTTP in Python, behind the middleware, and "
    "through the gateway"
)
_UNFIT = (
    "a model call failed and was not repeated, or its reply was left unread, or is neither JSON "
    "nor text"
)
_MADE_UP = (
    "the model made up a personal value, and replay would hand a real tool its look-alike; "
    "list it under `masking.allow`"
)


class _Take(NamedTuple):
    """The unmasked recording of one trial."""

    case: Case
    recording: ModelRecording
    #: The arguments of the calls that real tools got.
    real_arguments: str


class RecordingKeeper:
    """Writes each recording as its trial ends, unless the run is yet to change the case."""

    def __init__(
        self, suite: Suite, folder: RecordingFolder, mask: bool, changes_cases: bool
    ) -> None:
        self._suite, self._folder, self._changes_cases = suite, folder, changes_cases
        self._policy = policy_for(suite=suite, mask=mask)
        self._waiting: dict[str, _Take] = {}
        self._settled: set[str] = set()
        self._refusals: dict[str, str] = {}
        self._with_real_tools: list[str] = []
        self._partly_unseen: list[str] = []
        self._needing_key: list[str] = []
        self._saw_calls = False

    def add(self, attempt: Attempt, trial: Trial) -> None:
        case, log = attempt.scorer.case, attempt.model_calls
        self._saw_calls |= bool(log.steps)
        if case.id in self._settled:
            return
        if trial.status != "passed" or trial.obstacle or not trial.trace:
            self._refusals.setdefault(case.id, "no trial passed")
            return
        own = attempt.own_calls
        assert isinstance(own, OwnCalls)
        if log.replayed and not log.live and own.replayed == len(own.exchanges):
            return self._settle(case.id)  # Nothing has changed.
        exchanges = _without_failed_tries(attempt)
        if exchanges is None or (trial.trace.seen_steps and not exchanges):
            self._refusals[case.id] = _UNFIT if exchanges is None else _UNSEEN
            return
        if (trial.trace.steps or 0) > len(exchanges):
            self._partly_unseen.append(case.id)
        started = parse_time(attempt.started_at).astimezone().isoformat()
        # What was replayed is no newer for being written again.
        when = (attempt.job.model_calls or {})["recorded_at"] if log.replayed else started
        recording = ModelRecording(
            case.id,
            "",
            when,
            writes=writes_in(trial.trace, attempt.scorer.plan.context.tools),
            steps=stored_steps(map(_priced, exchanges)),
            own_steps=stored_steps(own.exchanges),
        )
        real = [call.args for call in trial.trace.seen_calls if not call.replayed]
        take = _Take(case, recording, "\n".join(texts_of(real)))
        if self._changes_cases or not exchanges:
            self._waiting[case.id] = take
            self._settle(case.id)
        else:
            self._write(take, self._suite, case, self._folder)
        return None

    def finish(self, replay: Replayer | None) -> Iterator[str]:
        """Write what has waited, and yield warnings. A run that was cut short has no `replay`."""
        suite = self._suite
        if suite.file and not suite.approval and not suite.foreign:
            suite = load_suite(suite.file)  # With its new snapshots, and all of its cases.
        cases = {case.id: case for case in (*self._suite.cases, *suite.cases)}
        if suite is not self._suite:
            tidy(suite.replace(cases=cases.values()), self._folder)
        is_python = self._suite.agent_is_python
        untried = []
        for id, take in self._waiting.items():
            case = cases[id]
            if not (take.recording.steps or self._saw_calls or is_python):
                self._refusals[id] = _UNSEEN
            elif self._changes_cases and case.snapshot and not suite.tools.live:
                untried.append((take._replace(real_arguments=""), case))
            else:
                self._write(take, suite, case, self._folder)
        if untried:
            self._write_if_they_replay(untried, suite, replay)
        yield from self._warnings()
        self._waiting.clear()

    def _write_if_they_replay(
        self, takes: list[tuple[_Take, Case]], suite: Suite, replay: Replayer | None
    ) -> None:
        """Try recordings that were made on live tools with their cases' new snapshots."""
        with TemporaryDirectory() as temporary:
            folder = RecordingFolder(Path(temporary))
            cases = [case for take, case in takes if self._write(take, suite, case, folder)]
            trials = replay(cases, folder).by_case() if replay and cases else {}
            for case in cases:
                trial = trials[case.id][0] if case.id in trials else None
                if trial and trial.status == "passed":
                    self._folder.copy_in(folder.file(case.id), case.id)
                else:
                    what = f"ends in `{trial.status}`" if trial else "could not be tried"
                    self._refusals[case.id] = (
                        f"on its new snapshot the replay {what}; run again with only "
                        "`--model-calls record`"
                    )

    def _write(self, take: _Take, suite: Suite, case: Case, folder: RecordingFolder) -> bool:
        try:
            masked, made_up = masked_recording(take.recording, suite, take.case, case, self._policy)
            if any(value in take.real_arguments for value in made_up):
                raise Unmaskable(_MADE_UP)
            folder.put(masked)
        except (Unmaskable, CasewrightError, ValueError, RecursionError) as error:
            is_ours = isinstance(error, Unmaskable | CasewrightError)
            self._refusals[case.id] = str(error) if is_ours else "JSON cannot hold a request"
            return False
        if needs_key(masked.slots):
            self._needing_key.append(case.id)
        if take.real_arguments and not (case.snapshot or case.data or suite.data):
            self._with_real_tools.append(case.id)
        self._settle(case.id)
        return True

    def _settle(self, id: str) -> None:
        self._settled.add(id)
        self._refusals.pop(id, None)

    def _warnings(self) -> Iterator[str]:
        by_reason: dict[str, list[str]] = {}
        for id, reason in sorted(self._refusals.items()):
            by_reason.setdefault(reason, []).append(id)
        for reason, ids in by_reason.items():
            yield f"no model calls were recorded for {some(ids)}: {reason}"
        if not self._saw_calls and self._waiting.keys() - self._refusals.keys():
            yield _UNSEEN
        if ids := sorted(self._partly_unseen):
            yield f"some model calls of {some(ids)} were not seen, so they cannot be replayed"
        if ids := sorted(self._needing_key):
            yield (
                f"a fork cannot replay {some(ids)}, whose prompts hold a short personal value, "
                f"{NEEDS_KEY}"
            )
        if ids := sorted(self._with_real_tools):
            yield (
                f"with no snapshot, replaying the model calls of {some(ids)} runs the real tools; "
                "add `--tools record` to freeze those too"
            )


def _priced(exchange: Exchange) -> Exchange:
    """Add what the call cost, which is slow to look up and is what a replay of it saves."""
    counts = {name: value for name, value in exchange.used.items() if name != "ms"}
    if not counts or (step := priced_step(Step(**counts))).cost_usd is None:
        return exchange
    used = step.replace(billing=None).to_data() | {"ms": exchange.used.get("ms", 0)}
    return exchange._replace(used=used)


def _without_failed_tries(attempt: Attempt) -> list[Exchange] | None:
    """Return the attempt's calls in order, or `None` if one of them never got a fit reply."""
    numbered = exchanges_in(attempt.model_calls.steps.items())
    exchanges = [numbered[number] for number in sorted(numbered)]
    answered = [exchange for exchange in exchanges if exchange.reply]
    prompts = [exchange.prompt for exchange in answered]
    is_whole = all(exchange.reply or exchange.prompt in prompts for exchange in exchanges)
    return answered if is_whole else None
