"""Splitting a run's cases into shards, and merging the shards' reports into one run."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, zip_longest
from typing import Any, TypeVar

from casewright import stored_advice
from casewright.core import Case, Suite, Trial, digest
from casewright.core.outcome import ALL_QUARANTINED
from casewright.core.packed import collect_items, group_by_case, without
from casewright.core.report import SUPERSEDED, Report, RunInfo, Shard
from casewright.core.trial import TRIALS
from casewright.errors import Advice, CasewrightError, Problem, count, some
from casewright.files.text import PathLike
from casewright.reports.files import Outputs
from casewright.runs.resume import SETTINGS, has_same_code
from casewright.runs.run_log import History, history_of, require_run_name
from casewright.runs.stale_reports import outputs_for, superseding
from casewright.scoring.case_scorer import is_runnable
from casewright.storage.find_report import Run, as_report
from casewright.storage.history import writing
from casewright.suites.load import as_suite

T = TypeVar("T")

_MUST_MATCH = SETTINGS | {"kind": "command", "config": "--config", "casewright_version": "release"}


def select_shard(
    cases: Sequence[Case],
    trials_of: Callable[[Case], int],
    wanted: str | None,
    has_baseline: bool,
) -> tuple[Sequence[Case], dict[str, Any]]:
    """Return the cases of the shard `I/N`, if one is wanted, and fields for the run's record.

    Cases go to the shards in turn, each with all of its trials.
    """
    if wanted is None:
        return cases, {}
    if has_baseline:
        hint = "merge the shards, and then use `casewright gate REPORT --baseline`"
        raise CasewrightError(Advice("{} cannot go with {}", shard=..., baseline=...), hint)
    found = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", str(wanted))
    if not (found and 1 <= int(found[1]) <= int(found[2])):
        hint = "write it as I/N, where I runs from 1 to N, such as 2/4"
        raise CasewrightError(f"{wanted!r} does not name a shard", hint)
    index, of, batches = int(found[1]), int(found[2]), 0
    plan, ids = list[tuple[str, int]](), set[str]()
    for batch in _batches(cases, is_runnable):
        plan += ((case.id, trials_of(case)) for case in batch)
        if batches % of == index - 1:
            ids.update(case.id for case in batch)
        batches += 1
    if of > batches:
        message = f"{count(batches, 'case')} cannot fill {of:,} shards"
        raise CasewrightError(message, "use fewer shards")
    shard = Shard(index=index, of=of, plan=digest(plan))
    own = without(cases, lambda case: case.id not in ids)
    return own, {"shard": shard, "warnings": [_shard_warning(shard)]}


def _shard_warning(shard: Shard) -> str:
    return f"this is only shard {shard}; {stored_advice.MERGE_SHARDS}"


def _batches(items: Iterable[T], counts: Callable[[T], bool]) -> Iterator[list[T]]:
    """Group each item that counts with its neighbours that do not, so no shard is all skips."""
    batch, is_full = list[T](), False
    for item in items:
        if counts(item):
            if is_full:
                yield batch
                batch = []
            is_full = True
        batch.append(item)
    yield batch


def merge(
    shards: Sequence[Run],
    *,
    name: str | None = None,
    suite: Suite | PathLike | None = None,
    run_history: History = None,
    save: PathLike | None = None,
    junit: PathLike | None = None,
    html: PathLike | None = None,
    markdown: PathLike | None = None,
    mask: bool = True,
) -> Report:
    """Join every shard of one run, and keep the whole in the history.

    Each is a report, its file, or a run in the history. A shard that is missing, repeated,
    unfinished or from another run is refused. `suite` has further masking rules.
    """
    if isinstance(shards, str) or not isinstance(shards, Sequence) or not shards:
        raise CasewrightError("there are no shards to merge", "give a list of their reports")
    history, outputs = history_of(run_history), Outputs(save, mask, junit, html, markdown)
    with superseding(outputs, *shards, name=name, history=history):
        rules = None if suite is None else as_suite(suite)
        outputs.require_usable(*shards, rules and rules.file)
        parts = []
        for source in shards:
            report = as_report(source, history)
            parts.append((f"run {report.run.name!r}" if report is source else str(source), report))
        if problems := list(_mismatched_shards(parts)) or list(_missing_or_repeated(parts)):
            raise CasewrightError(problems)
        reports = sorted((report for _, report in parts), key=lambda report: _shard(report).index)
        outputs.require_same_suite(reports[0].suite.name)
        trials = collect_items(_interleave(reports), TRIALS)
        run = _whole_run(reports, trials).replace(name=require_run_name(name))
        if history:
            with writing(history, reports[0].suite, run.replace(complete=False)) as writer:
                for position, trial in enumerate(trials):
                    writer.add(position, trial)
                writer.update(run := writer.run.replace(complete=True))
        merged = Report(suite=reports[0].suite, run=run, trials=trials)
        outputs_for(outputs, merged).write(merged, rules, history)
        return merged


def _shard(report: Report) -> Shard:
    assert report.run.shard is not None
    return report.run.shard


def _mismatched_shards(parts: list[tuple[str, Report]]) -> Iterator[Problem]:
    shards = [(label, report) for label, report in parts if report.run.shard]
    for label, report in parts:
        if not report.run.shard:
            yield Problem(f"{label} is not a shard", Advice("make each one with {}", shard="I/N"))
            continue
        if report.run.superseded:
            yield Problem(f"{label} {SUPERSEDED}", "run the shard again")
        elif not report.complete:
            done = f"{len(report.trials):,} of {count(report.run.planned or 0, 'trial')}"
            message = f"{label}, shard {report.run.shard}, is unfinished, with {done}"
            yield Problem(message, "resume it, or run it again")
        first, other = shards[0]
        if report is not other and (difference := next(_differences(report, other), None)):
            yield Problem(f"{label} is not of the same run as {first}: {difference}")


def _differences(one: Report, other: Report) -> Iterator[str]:
    if one.suite.name != other.suite.name:
        yield f"its suite is {one.suite.name!r}, not {other.suite.name!r}"
    if one.suite != other.suite:
        yield "the suite was changed between them"
    for field, noun in _MUST_MATCH.items():
        if (mine := getattr(one.run, field)) != (theirs := getattr(other.run, field)):
            yield f"its {noun} is {mine!r}, not {theirs!r}"
    if not has_same_code(one.run, other.run):
        yield "the code was changed between them"
    if _shard(one).of != _shard(other).of:
        yield f"it is one of {_shard(one).of:,} shards, not of {_shard(other).of:,}"
    if _shard(one).plan != _shard(other).plan:
        yield "they were dealt from different trials"


def _missing_or_repeated(parts: list[tuple[str, Report]]) -> Iterator[Problem]:
    of, given = _shard(parts[0][1]).of, dict[int, list[str]]()
    for label, report in parts:
        given.setdefault(_shard(report).index, []).append(label)
    for index, labels in given.items():
        if len(labels) > 1:
            yield Problem(f"shard {index}/{of} is given more than once: {some(labels)}")
    if missing := [f"{n}/{of}" for n in range(1, min(of, 10**6) + 1) if n not in given]:
        verb = "is" if len(missing) == 1 else "are"
        yield Problem(f"{count(len(missing), 'shard')} {verb} missing: {some(missing)}")


def _interleave(reports: list[Report]) -> Iterator[Trial]:
    """Yield the shards' trials in the suite's order, and check them against the shards' plan."""
    batches = (
        _batches(group_by_case(report.trials, TRIALS.name), lambda own: own[0].status != "skipped")
        for report in reports
    )
    plan, is_in_order = [], True
    in_turn = chain.from_iterable(zip_longest(*batches, fillvalue=()))
    for own in chain.from_iterable(in_turn):
        plan.append((own[0].case, len(own)))
        is_in_order &= all(trial.repetition == n for n, trial in enumerate(own))
        yield from own
    if not is_in_order or digest(plan) != _shard(reports[0]).plan:
        message = "the shards do not hold the trials that were dealt to them"
        raise CasewrightError(message, "a report has been edited; run its shard again")


def _whole_run(reports: list[Report], trials: Sequence[Trial]) -> RunInfo:
    from casewright.privacy.policy import combined

    parts = [report.run for report in reports]
    stale = {_shard_warning(_shard(report)) for report in reports}
    if any(trial.status != "skipped" and not trial.quarantine for trial in trials):
        stale.add(ALL_QUARANTINED)
    rules = [run.masking for run in parts]
    fields: dict[str, Any] = {
        "id": None,
        "shard": None,
        "planned": len(trials),
        "masking": None if None in rules else combined(*rules),
        "git_dirty": any(run.git_dirty for run in parts) or parts[0].git_dirty,
        "rerun_of": next(filter(None, (run.rerun_of for run in parts)), None),
        "started_at": min(run.started_at or "" for run in parts),
        "finished_at": max(run.finished_at or "" for run in parts),
        "warnings": list({w: None for run in parts for w in run.warnings if w not in stale}),
    }
    return parts[0].replace(**fields)
