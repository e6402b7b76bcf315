"""What `run` and `evaluate` both do before their first trial, and after their last."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, Literal

from casewright import __version__
from casewright.cases.overrides import dropped_prohibitions
from casewright.core import Case, MaskingRules, Selection, Suite, digest
from casewright.core.outcome import quarantine_warnings
from casewright.core.report import RunInfo, SuiteInfo
from casewright.core.suite import export_hash_of
from casewright.errors import Advice, CasewrightError, Interrupted
from casewright.files.text import PathLike
from casewright.lazy import lookups
from casewright.reports.files import KINDS, Outputs
from casewright.runs.agents import with_settings
from casewright.runs.code_state import code_state
from casewright.runs.models import model_options_in, models_for
from casewright.runs.only_failed import rerun_selection
from casewright.runs.options import EvaluateOptions, RunOptions, require_known_options
from casewright.runs.resume import edits_in, require_same, resumed_options, unfinished_run
from casewright.runs.run_log import NameAndConfig, RunLog, history_of, require_run_name, timestamp
from casewright.runs.shards import select_shard
from casewright.runs.stale_reports import outputs_for, superseding
from casewright.scoring.case_scorer import is_runnable
from casewright.storage.history import RunStore, StoredRun, writing
from casewright.suites.load import as_suite, foreign_warnings, located
from casewright.suites.validate import require_valid

if TYPE_CHECKING:
    from casewright.regression.compare import Baseline

RunKind = Literal["run", "evaluate"]

#: The options that take the place of the suite's setting of the same name.
_SUITE_SETTINGS = (
    "agent",
    "model",
    "repetitions",
    "concurrency",
    "timeout_s",
    "isolation",
    "model_calls",
)


@contextmanager
def setting_up(
    kind: RunKind, suite: Suite | PathLike, options: RunOptions, samples: object = None
) -> Iterator[RunSetup]:
    """Wrap a whole run, so that no earlier report still passes if any step of it fails."""
    require_known_options(options, RunOptions if kind == "run" else EvaluateOptions)
    files: dict[str, Any] = {name: options.get(name) for name in KINDS}
    outputs = Outputs(**files, mask=options.get("mask", True))
    history, name = history_of(options.get("run_history")), options.get("name")
    with superseding(outputs, samples, options.get("baseline"), name=name, history=history):
        yield RunSetup(kind, as_suite(suite), options, outputs, history, samples)


class RunSetup:
    """A run's suite, cases and models. Call `plan`, and then add trials inside `logging`."""

    def __init__(
        self,
        kind: RunKind,
        written: Suite,
        options: RunOptions,
        outputs: Outputs,
        history: RunStore | None,
        samples: object,
    ) -> None:
        self._kind, self._outputs, self.history = kind, outputs, history
        self._info = suite_info(written)
        # An approved version cannot be mended, and means what it meant when it was approved.
        if not self._info.approved_by and (problems := list(dropped_prohibitions(written))):
            raise CasewrightError(located(problems, written))
        _require_compatible(options)
        self._resumed: StoredRun | None = None
        if options.get("resume"):
            name, shard = options.get("name"), options.get("shard")
            self._resumed = unfinished_run(history, written.name, name, shard)
            options = resumed_options(self._resumed.run, written, options)
        #: With what a resumed run takes up.
        self.options = options
        #: The run replays, and adds the reads that its snapshots lack.
        self.extends = options.get("tools") == "extend"
        outputs.require_usable(written.file, samples, options.get("baseline"))
        outputs.require_same_suite(written.name)
        self.model_was_set = bool(options.get("model") or written.model)
        self.suite = self._with_overrides(written)
        if options.get("update_recordings") and self.suite.model_calls != "reuse":
            raise CasewrightError(
                Advice("{} needs {}", update_recordings=True, model_calls="reuse")
            )
        self._select, self._rerun_of = options.get("select") or Selection(), None
        if self._resumed:
            self._rerun_of = self._resumed.run.rerun_of
        elif rerun := options.get("rerun"):
            self._select, self._rerun_of = rerun_selection(self.suite, history, rerun, self._select)
        self.cases = chosen_cases(self.suite, self._select)
        self.models = models_for(
            self.suite,
            self.cases,
            simulating=kind == "run",
            replayed=kind == "run" and self.suite.model_calls == "replay",
            **model_options_in(options),
        )
        self.baseline: Baseline | None = None

    def _with_overrides(self, suite: Suite) -> Suite:
        given: dict[str, Any] = {name: self.options.get(name) for name in _SUITE_SETTINGS}
        if (mode := self.options.get("tools")) is not None:
            given["tools"] = suite.tools.model_dump() | {"mode": "replay" if self.extends else mode}
        if self._kind == "run":
            model = given["model"] or suite.model or os.environ.get("CASEWRIGHT_MODEL")
            given["model"] = model or (self._resumed and self._resumed.run.model)
        return with_settings(suite, **given)

    def plan(self, trials_of: Callable[[Case], int], **fields: Any) -> RunInfo:
        """Narrow `cases` to the shard, find the baseline, and return the run's record.

        `trials_of` counts a case's trials, and `fields` go into the record.
        """
        suite, options = self.suite, self.options
        self.cases, shard = select_shard(
            self.cases, trials_of, options.get("shard"), _has_baseline(options)
        )
        name = require_run_name(options.get("name"))
        file = str(suite.file and suite.file.absolute())
        run = RunInfo(
            kind=self._kind,
            name=name,
            config=NameAndConfig(name=name, config=options.get("config") or {}).config,
            complete=False,
            planned=sum(map(trials_of, self.cases)),
            edits=edits_in(options),
            filters=self._select.to_data(),
            rerun_of=self._rerun_of,
            requests_per_minute=options.get("requests_per_minute"),
            masking=suite.masking or MaskingRules(),
            suite_file=file if suite.file and file.isprintable() else None,
            started_at=timestamp(),
            casewright_version=__version__,
            **code_state(suite)._asdict(),
            **shard,
            **self.models.identity,
        ).replace(**fields)
        run = self._with_baseline(run)
        return self._continued(self._resumed, run) if self._resumed else run

    def _with_baseline(self, run: RunInfo) -> RunInfo:
        source, budget = self.options.get("baseline"), self.options.get("max_extra_trials")
        allow_removed = self.options.get("allow_removed", False)
        if source is not None and source is not False:
            from casewright.regression.compare import Baseline

            self.baseline = Baseline.find(source, self.history, self.suite.name, allow_removed)
            return self.baseline.run_against(self.suite, self.cases, run, budget)
        if allow_removed and self._kind == "evaluate":
            raise CasewrightError(Advice("{} needs {}", allow_removed=True, baseline=...))
        if allow_removed or budget is not None:
            message = Advice(
                "{} and {} need {}", max_extra_trials=..., allow_removed=True, baseline=...
            )
            raise CasewrightError(message)
        return run

    def _continued(self, stored: StoredRun, run: RunInfo) -> RunInfo:
        """Return the stored run's record, with the settings that may change on resuming."""
        require_same(stored, self._info, run)
        budget = self.options.get("max_extra_trials")
        return stored.run.replace(
            allow_removed=stored.run.allow_removed or run.allow_removed,
            edits=run.edits,
            requests_per_minute=run.requests_per_minute,
            max_extra_trials=stored.run.max_extra_trials if budget is None else budget,
        )

    @contextmanager
    def logging(self, run: RunInfo) -> Iterator[RunLog]:
        """Open the run's log. However the block ends, the history and the reports say how."""
        history = self.history
        with writing(history, self._info, run) if history else nullcontext() as writer:
            log = RunLog(self._info, run, writer, self.options.get("progress"))
            log.warn(foreign_warnings(self.suite))
            if history and run.id is not None:
                log.trials = history.trials(run.id)
            self._write_reports(log)
            try:
                try:
                    if started := self.options.get("started"):
                        started(log.run)
                    log.warn(quarantine_warnings(filter(is_runnable, self.cases)))
                    yield log
                finally:
                    log.close()
                    self._write_reports(log)
            except KeyboardInterrupt:
                raise Interrupted(log.report()) from None

    def _write_reports(self, log: RunLog) -> None:
        outputs_for(self._outputs, log.report()).write(log.report(), self.suite, self.history)


def _has_baseline(options: RunOptions) -> bool:
    baseline = options.get("baseline")
    return baseline is not None and baseline is not False


def _require_compatible(options: RunOptions) -> None:
    for name in ("reads", "refresh", "dry_run"):
        if options.get(name) and options.get("tools") != "extend":
            raise CasewrightError(Advice("{} needs {}", **{name: ...}, tools="extend"))
    if not options.get("rerun"):
        return
    if options.get("shard") is not None:
        hint = "each shard's history could choose other cases"
        raise CasewrightError("--failed and --errors cannot go with --shard", hint)
    if options.get("resume") or _has_baseline(options):
        other = "--resume" if options.get("resume") else "--baseline"
        hint = "they choose cases by their results, and start a new, partial run"
        raise CasewrightError(f"--failed and --errors cannot go with {other}", hint)


def suite_info(suite: Suite) -> SuiteInfo:
    """Validate the suite, and return its name, version and hash."""
    content_hash, approval = require_valid(suite), suite.approval
    if approval is None or approval.export_hash != export_hash_of(suite.settings(), content_hash):
        version = None if approval else suite.version
        return SuiteInfo(name=suite.name, version=version, hash=_with_data(content_hash, suite))
    return SuiteInfo(
        name=suite.name,
        version=suite.version,
        hash=approval.hash,
        approved_by=approval.approved_by,
        approved_at=approval.approved_at,
        filters=approval.filters,
    )


def _with_data(content_hash: str, suite: Suite) -> str:
    """Cover the content of a draft's data too, so that no run is resumed or merged across it."""
    own = (source for case in suite.cases for source in case.data.values())
    if not (sources := dict.fromkeys([*suite.data.values(), *own])):
        return content_hash
    return digest([content_hash, *(lookups["data"](source, suite.folder) for source in sources)])


def chosen_cases(suite: Suite, select: Selection) -> Sequence[Case]:
    """Return the selected cases, or raise if none of them would run."""
    cases = select.apply(suite.cases)
    if not any(map(is_runnable, cases)):
        why = "every case is disabled or rejected" if cases else "the suite has no cases"
        raise CasewrightError(f"nothing would be evaluated: {why}")
    return cases
