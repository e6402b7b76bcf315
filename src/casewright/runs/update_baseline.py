"""Making, refreshing and deepening a baseline file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypedDict, Unpack

from casewright.core import Case, Selection, Suite
from casewright.core.report import Report
from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.atomic import locked, os_errors, require_writable, write_text
from casewright.files.text import PathLike
from casewright.files.text_diff import unified_diff
from casewright.formats.kinds import is_output
from casewright.regression import baseline_updates as rules
from casewright.regression.compare import compare_reports
from casewright.regression.pairing import name_of, partial_run_problem
from casewright.runs.agents import AgentOption
from casewright.runs.models import model_options_in, models_for
from casewright.runs.options import require_known_options
from casewright.runs.run import execute
from casewright.runs.run_log import History, Progress, history_of
from casewright.runs.run_setup import chosen_cases, suite_info
from casewright.scoring.case_scorer import is_runnable
from casewright.storage import baseline_files
from casewright.storage.baseline_summary import BaselineSummary, CaseSummary
from casewright.storage.find_report import Run, as_report, load_report
from casewright.suites.load import as_suite


class BaselineRunOptions(TypedDict, total=False):
    """The options of `run_suite` that `update_baseline` passes on."""

    agent: AgentOption
    model: str | None
    judge: str | None
    concurrency: int | None
    requests_per_minute: int | None
    run_history: History
    progress: Progress | None


@dataclass
class BaselineUpdate:
    """What became of a baseline. Each list holds ids of cases."""

    path: Path
    cases: int = 0
    #: How many trials were run for it.
    trials: int = 0
    #: Cases whose results are all new.
    measured: list[str] = field(default_factory=list)
    #: Cases that kept their results, and gained more.
    deepened: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    #: Measured cases that both passed and did not.
    flaky: list[str] = field(default_factory=list)
    #: Measured cases that never passed. Builds will accept that.
    failing: list[str] = field(default_factory=list)
    #: Cases of which no trial could be judged. They are as they were.
    unjudged: list[str] = field(default_factory=list)
    #: The names of the runs that were made, in the history.
    runs: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    diff: str = ""

    @property
    def exit_code(self) -> int:
        return 3 if self.unjudged else 0

    def to_data(self) -> dict[str, Any]:
        return asdict(self) | {"path": str(self.path)}


def update_baseline(
    suite: Suite | PathLike,
    path: PathLike,
    *,
    again: bool | Sequence[str] = False,
    add_runs: Sequence[Run] = (),
    accept_failures: bool = False,
    dry_run: bool = False,
    **options: Unpack[BaselineRunOptions],
) -> BaselineUpdate:
    """Make or refresh the baseline file at `path`. A folder gets a file for each case.

    New and changed cases are run 3 times, or 10 if their results vary. So are the cases in `again`,
    or with `True` all. `add_runs` adds the trials of green runs instead, and calls no agent.
    Nothing is written if nothing passed, nor without `accept_failures` if there is a new critical
    failure, a new wrong write or a regression. A dry run still calls the agent.
    """
    require_known_options(options, BaselineRunOptions)
    if again and add_runs:
        raise CasewrightError(Advice("{} runs no case, so none can run again", add_run=...))
    is_folder = Path(path).is_dir() or str(path).endswith(("/", os.sep))
    updater = _Updater(as_suite(suite), Path(path), is_folder, options)
    if add_runs:
        for run in [add_runs] if isinstance(add_runs, str | int | Path | Report) else add_runs:
            updater.add_run(run)
    else:
        updater.refresh(again)
    updater.require_acceptable(accept_failures)
    updater.write(dry_run)
    return updater.result


class _Updater:
    def __init__(
        self, suite: Suite, path: Path, is_folder: bool, options: BaselineRunOptions
    ) -> None:
        self._suite, self._path, self._is_folder, self._options = suite, path, is_folder, options
        self._filters = suite_info(suite).filters
        self._cases: dict[str, Case] = {
            case.id: case for case in chosen_cases(suite, Selection()) if is_runnable(case)
        }
        self._hashes = {id: suite.case_hash(case) for id, case in self._cases.items()}
        self._texts = self._read_texts()
        self._was_a_report = False
        old = self._read()
        # After a merge there may be two of a case. The first that fits the suite is kept.
        self._entries: dict[str, CaseSummary] = {}
        for case in sorted(old.cases, key=self._is_current, reverse=True):
            self._entries.setdefault(case.id, case)
        self._old = self._heading = old.replace(cases=list(self._entries.values()))
        self._fresh: dict[str, CaseSummary] = {}
        self.result = BaselineUpdate(path)

    def _read_texts(self) -> dict[Path, str]:
        path = self._path
        if path.is_file() or baseline_files.is_baseline(path):
            return baseline_files.baseline_texts(path)
        return {}

    def _read(self) -> BaselineSummary:
        path, name = self._path, self._suite.name
        require_writable(path / "baseline.json" if self._is_folder else path)
        if baseline_files.is_baseline(path):
            old = baseline_files.read_both_sides(path)
        elif path.is_file() and is_output(path, "report"):
            report, self._was_a_report = load_report(path), True
            report.run.require_live_model()
            old = BaselineSummary.of(report, [rules.run_key(report)])
        elif "".join(self._texts.values()).strip() or any(path.glob("[!.]*")):
            message = "this holds something other than a baseline"
            raise CasewrightError(Problem(message, "save it elsewhere", str(path), code="taken"))
        else:
            return BaselineSummary(baseline_of=name)
        if old.baseline_of != name:
            message = f"this is a baseline of another suite, {old.baseline_of!r}"
            hint = "save it elsewhere, or remove it first"
            raise CasewrightError(Problem(message, hint, str(path), code="taken"))
        return old

    def _is_current(self, case: CaseSummary) -> bool:
        return self._hashes.get(case.id) == case.hash

    def refresh(self, again: bool | Sequence[str]) -> None:
        options: Any = self._options
        cases = list(self._cases.values())
        identity = models_for(self._suite, cases, **model_options_in(options)).identity
        old_judge, judge = self._old.judge, identity.get("judge")
        if is_rejudged := bool(old_judge and judge and old_judge != judge):
            self.result.warnings.append(f"the judge was {old_judge}, so every case ran again")
        named = set[str]()
        if again is True or is_rejudged:
            named = set(self._cases)
        elif again:
            named = {case.id for case in chosen_cases(self._suite, Selection(cases=again))}
        if thin := [id for id in self._cases if id in named or self._lacks_trials(id)]:
            report = self._measure(thin, rules.LEAST_TRIALS)
            if varying := [id for id, case in self._fresh.items() if rules.varies(case.trials())]:
                self._measure(varying, rules.TRIALS_IF_VARYING - rules.LEAST_TRIALS)
            self._heading = BaselineSummary(
                baseline_of=self._suite.name,
                judge=judge,
                simulator=identity.get("simulator"),
                tools=report.run.tools,
                timeout_s=report.run.timeout_s,
                export_filters=self._filters,
            )
        self._entries |= self._fresh
        self.result.measured = list(self._fresh)
        self.result.unjudged = [id for id in thin if id not in self._fresh]
        if is_rejudged:  # The other judge's scores must not pass for this one's.
            self._entries = dict(self._fresh)
        for id, case in self._fresh.items():
            statuses = {group.status for group in case.results}
            if statuses != {"passed"}:
                (self.result.flaky if "passed" in statuses else self.result.failing).append(id)

    def _lacks_trials(self, id: str) -> bool:
        if (case := self._entries.get(id)) is None or not self._is_current(case):
            return True
        return len(rules.evidence_in(case.trials())) < rules.LEAST_TRIALS

    def _measure(self, ids: list[str], repetitions: int) -> Report:
        if self._suite.tools.mode not in (None, "replay", "live"):
            message = f"`tools.mode: {self._suite.tools.mode}` changes the cases as they run"
            raise CasewrightError(message, "take the mode out of the suite")
        select = Selection() if len(ids) == len(self._cases) else Selection(cases=ids)
        options: Any = {**self._options, "select": select, "repetitions": repetitions}
        report = execute(self._suite, options | {"model_calls": "live"})
        if problem := partial_run_problem(report):
            raise CasewrightError(problem)
        self.result.trials += report.summary.total
        self.result.runs += [report.run.name] if report.run.id and report.run.name else []
        self.result.warnings += (w for w in report.run.warnings if w not in self.result.warnings)
        key = rules.run_key(report)
        for id, trials in report.by_case().items():
            if evidence := rules.evidence_in(trials):
                self._fresh[id] = rules.with_trials(self._fresh.get(id), evidence, key)
        return report

    def add_run(self, source: Run) -> None:
        if not self._entries:
            hint = Advice("make it first, without {}", add_run=...)
            raise CasewrightError(Problem("there is no baseline here", hint, str(self._path)))
        history = history_of(self._options.get("run_history"))
        report = as_report(source, history, self._suite.name)
        self._require_green(report)
        key, added = rules.run_key(report), 0
        for id, trials in report.by_case().items():
            evidence, case = rules.evidence_in(trials), self._entries.get(id)
            if not evidence or self._hashes.get(id) != evidence[0].case_hash:
                continue
            if case and not self._is_current(case):
                case = None
            if not (case and rules.has_seen(case, key)):
                self._entries[id] = rules.with_trials(case, evidence, key)
                if id not in self.result.measured + self.result.deepened:
                    (self.result.deepened if case else self.result.measured).append(id)
                added += 1
        if not added:
            why = "the baseline has its trials or later ones, or its cases have changed"
            why = "its model calls were replayed" if report.run.reuses_model else why
            self.result.warnings.append(f"{name_of(report.run)} adds nothing: {why}")

    def _require_green(self, report: Report) -> None:
        name, hint = name_of(report.run), "only a green run can deepen a baseline"
        if report.run.kind != "run":
            raise CasewrightError(f"{name} scored recorded answers, and did not call the agent")
        if (report.run.tools or "replay") != (self._old.tools or "replay"):
            raise CasewrightError(f"{name} had another tool mode than the baseline")
        comparison = compare_reports(self._old.report(), report, gating=True, allow_removed=True)
        for each in (comparison, report.comparison):
            if each is not None and each.exit_code:
                raise CasewrightError(f"{name} is not green: {each.reasons[0]}", hint)
        # One wrong write can pass for noise, but must not become the usual.
        known = {case.id: case for case in self._old.cases if self._is_current(case)}
        for id, trials in report.by_case(extra=True).items():
            if rules.has_new_wrong_write(known[id].trials() if id in known else [], trials):
                raise CasewrightError(f"{name} made a wrong write in {id}", hint)

    def _summary(self) -> BaselineSummary:
        cases = [
            rules.labelled_like(entry, self._cases[id])
            for id, entry in self._entries.items()
            if id in self._cases
        ]
        return self._heading.replace(cases=cases)

    def require_acceptable(self, accept_failures: bool) -> None:
        look = "see why with `casewright run`"
        if self.result.runs:
            look = f"see why with `casewright runs {self.result.runs[0]}`"
        cases = [case for case in self._summary().cases if self._is_current(case)]
        if not any(g.status == "passed" for c in cases if not c.quarantined for g in c.results):
            message = "nothing passed, so any agent would do as well, and nothing was written"
            raise CasewrightError(Problem(message, Advice(look), str(self._path)))
        found = list(rules.objections(self._old, self._fresh))
        if self._was_a_report:  # Any run may have been saved there.
            kept = {case.id: case for case in cases if case.id not in self._fresh}
            found += rules.objections(self._old.replace(cases=[]), kept)
        if found and not accept_failures:
            hint = Advice(f"{look}; if builds should accept this, pass {{}}", accept_failures=True)
            last = Problem("nothing was written", hint, str(self._path))
            raise CasewrightError([*map(Problem, found), last])

    def write(self, dry_run: bool) -> None:
        summary, result = self._summary(), self.result
        result.cases = len(summary.cases)
        result.removed = sorted(case.id for case in self._old.cases if case.id not in self._cases)
        old = {file: text.replace("\r\n", "\n") for file, text in self._texts.items()}
        new = baseline_files.texts_for(summary, self._path, self._is_folder)
        changed = [file for file in new | old if old.get(file) != new.get(file)]
        result.diff = "".join(
            unified_diff(old.get(file, ""), new.get(file, ""), str(file), str(file))
            for file in changed
        )
        if dry_run or not changed:
            return
        with locked(self._path):
            if self._read_texts() != self._texts:
                message = "another program changed this meanwhile, so it was left alone"
                raise CasewrightError(Problem(message, "try again", str(self._path), code="stale"))
            for file in changed:
                if file in new:
                    write_text(file, new[file])
                else:
                    with os_errors("remove", file):
                        file.unlink()
