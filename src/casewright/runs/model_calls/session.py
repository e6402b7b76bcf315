"""All that a run does about its model calls, if they are not simply live."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from casewright.core import Case, Suite, Trial
from casewright.core.report import Report
from casewright.runner.pools.attempt import Attempt
from casewright.runs.agents import runs_inline
from casewright.runs.model_calls.replaying import RecordedRun
from casewright.runs.models import model_options_in
from casewright.runs.options import RunOptions
from casewright.runtime.context import setting
from casewright.runtime.model_calls import http_hooks
from casewright.runtime.model_calls.keys import placeholder_keys, replaced_keys, using_variables
from casewright.runtime.model_calls.routing import replaying
from casewright.runtime.model_calls.unseen import stopping_children
from casewright.storage.model_recordings import RecordingFolder


class ModelCallSession:
    def __init__(
        self,
        suite: Suite,
        cases: Sequence[Case],
        options: RunOptions,
        folder: RecordingFolder | None = None,
    ) -> None:
        """Raise if a recording is damaged. `folder` takes the place of the suite's own."""
        self._suite, self._options = suite, options
        keeps = suite.model_calls == "record" or options.get("update_recordings", False)
        folder = folder or RecordingFolder.of(suite)
        self._recorded = RecordedRun(suite, cases, keeps, folder)
        self._keeper = None
        if keeps and not options.get("dry_run"):
            from casewright.runs.model_calls.keeping import RecordingKeeper

            changes_cases = suite.tools.mode == "record" or options.get("tools") == "extend"
            self._keeper = RecordingKeeper(suite, folder, options.get("mask", True), changes_cases)

    @contextmanager
    def surroundings(self) -> Iterator[None]:
        """Under `replay`, give an inline agent no key that works, and let it call no model."""
        if self._suite.model_calls != "replay":
            yield
            return
        http_hooks.install()
        is_python, variables = self._suite.agent_is_python, placeholder_keys(os.environ)
        if is_python and runs_inline(self._suite):  # A worker or a command gets its own.
            variables = replaced_keys(os.environ) | stopping_children()
        with using_variables(variables), setting(replaying, is_python):
            yield

    def why_not_run(self, case: Case) -> str | None:
        return self._recorded.why_not_replay(case)

    def prepare(self, attempt: Attempt, is_extra: bool) -> None:
        self._recorded.prepare(attempt, is_extra)

    def add(self, attempt: Attempt, trial: Trial) -> Trial:
        """Keep a finished trial's calls if that is wanted, and return it with their counts."""
        if self._keeper:
            self._keeper.add(attempt, trial)
        return self._recorded.counted(attempt, trial)

    def finish(self, execute: Callable[..., Report] | None) -> Iterator[str]:
        """Yield the run's warnings. `execute` tries new recordings, if the run finished."""

        def replay(cases: list[Case], folder: RecordingFolder) -> Report:
            assert execute is not None
            options = {"tools": "replay", "model_calls": "replay", "repetitions": 1}
            given = {"cluster": self._options.get("cluster"), **model_options_in(self._options)}
            suite = self._suite.replace(cases=cases)
            return execute(suite, {**given, **options, "run_history": False}, recordings=folder)

        yield from self._recorded.warnings()
        if self._keeper:
            yield from self._keeper.finish(replay if execute else None)
