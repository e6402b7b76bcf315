"""A run for a person at a terminal: what failed and why, then the figures."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from casewright.checks.scoring import NOT_CHECKED
from casewright.errors import count
from casewright.model import Call, CheckResult, Trace, Trial
from casewright.model.report import Report
from casewright.model.summary import Measure
from casewright.report.text import one_line, printable

#: Colours a text for a status.
Paint = Callable[[str, str], str]

_MARKS = {"passed": ".", "failed": "F", "error": "E", "skipped": "s"}
_WORST_FIRST = ("failed", "error", "passed", "skipped")
_MOST_EXPLAINED = 25
_MOST_STRIPS = 50


def _plain(text: str, status: str) -> str:
    return text


def worst_status(trials: list[Trial]) -> str:
    return min((trial.status for trial in trials), key=_WORST_FIRST.index)


def cases_worst_first(report: Report) -> list[tuple[str, list[Trial]]]:
    cases = report.by_case().items()
    return sorted(cases, key=lambda case: _WORST_FIRST.index(worst_status(case[1])))


def reasons_of(trial: Trial) -> list[str]:
    """Why a trial did not pass, a line for each cause."""
    reasons = [trial.reason] if trial.reason else []
    if trial.obstacle and trial.obstacle.reason != trial.reason:
        reasons.append(trial.obstacle.reason)
    return reasons + [
        f"{_label(check)}: {check.reason}"
        for check in trial.checks
        if check.status != "passed"
        and check.reason != NOT_CHECKED
        and not (trial.reason and trial.reason in check.reason)
    ]


def _label(check: CheckResult) -> str:
    return check.name if check.turn is None else f"turn {check.turn}, {check.name}"


def run_lines(report: Report, paint: Paint = _plain, everything: bool = False) -> Iterator[str]:
    cases = cases_worst_first(report)
    troubled = [case for case in cases if worst_status(case[1]) in ("failed", "error")]
    for id, trials in troubled[: None if everything else _MOST_EXPLAINED]:
        status = worst_status(trials)
        yield f"{paint(status.upper(), status)} {one_line(id)}"
        for reason, times in Counter(
            r for t in trials for r in dict.fromkeys(reasons_of(t))
        ).items():
            share = f" ({times} of {len(trials)} trials)" if len(trials) > 1 else ""
            yield f"  {one_line(reason, 1000)}{share}"
    if troubled:
        yield ""
    shown = cases[: None if everything else _MOST_STRIPS]
    width = max((len(one_line(id)) for id, _ in shown), default=0)
    for id, trials in shown:
        strip = "".join(paint(_MARKS[trial.status], trial.status) for trial in trials[:60])
        passed = sum(trial.status == "passed" for trial in trials)
        tally = f"  {passed} of {len(trials)}" if len(trials) > 1 else ""
        yield f"{one_line(id):<{width}}  {strip}{tally}"
    if hidden := Counter(worst_status(trials) for _, trials in cases[len(shown) :]):
        rest = ", ".join(f"{number:,} {status}" for status, number in hidden.items())
        yield f"... and {count(hidden.total(), 'more case')}: {rest}"
    yield ""
    yield from summary_lines(report, paint)


def summary_lines(report: Report, paint: Paint = _plain) -> Iterator[str]:
    summary, run, suite = report.summary, report.run, report.suite
    parts = [
        paint(text, status) if number else text
        for number, text, status in (
            (summary.passed, f"{summary.passed:,} passed", "passed"),
            (summary.failed, f"{summary.failed:,} failed", "failed"),
            (summary.errors, count(summary.errors, "error"), "error"),
        )
    ]
    skipped = f", {summary.skipped:,} skipped" if summary.skipped else ""
    yield (
        f"{', '.join(parts)} of {count(summary.total, 'trial')}{skipped}; "
        f"pass rate {percent(summary.pass_rate)}"
    )
    if len(summary.pass_k) > 1:
        ks = dict.fromkeys([*list(summary.pass_k)[:5], str(len(summary.pass_k))])
        yield "  ".join(f"pass^{k} {summary.pass_k[k]:.3f}" for k in ks)
    figures = []
    if (latency := summary.latency_ms).known:
        figures.append(f"mean latency {latency.mean:,.0f} ms{_coverage(latency)}")
    if (cost := summary.cost_usd).known:
        figures.append(f"cost ${cost.total:,.4f}{_coverage(cost)}")
    if figures:
        yield ", ".join(figures)
    name = f"{suite.name}@{suite.version}" if suite.approved_by else f"{suite.name} (draft)"
    about = [f"suite {name}", f"hash {suite.hash[:12]}"]
    about += [f"approved by {suite.approved_by}"] if suite.approved_by else []
    about += [f"model {run.model}"] if run.model else []
    about += [f"commit {run.git_sha[:8]}{'+edits' * bool(run.git_dirty)}"] if run.git_sha else []
    yield one_line(f"run {run.name}: " * bool(run.name) + ", ".join(about), 300)
    if not report.complete:
        done = f"{len(report.trials):,} of {count(run.planned or 0, 'trial')}"
        yield paint(f"unfinished: {done} ran", "error")


def percent(rate: float) -> str:
    """Never 100.0% unless it is."""
    return "100%" if rate == 1 else f"{min(rate, 0.999):.1%}"


def _coverage(measure: Measure) -> str:
    return f" (known for {measure.known:,})" if measure.unknown else ""


def trial_lines(trial: Trial, paint: Paint = _plain) -> Iterator[str]:
    """One trial in full, down to its trace."""
    status = paint(trial.status, trial.status)
    yield f"{one_line(trial.case)}, trial {trial.repetition + 1}: {status}"
    if trial.reason:
        yield _block("  ", trial.reason)
    if trial.trace:
        yield from _trace_lines(trial.trace)
    for check in trial.checks:
        reason = f": {one_line(check.reason, 1000)}" if check.reason else ""
        yield f"  {paint(f'{check.status:<6}', check.status)} {one_line(_label(check))}{reason}"
    if trial.log:
        yield _block("  log    ", trial.log)


def _trace_lines(trace: Trace) -> Iterator[str]:
    if trace.params:
        yield _block("  params ", trace.params)
    for message in trace.history:
        yield _block(f"  earlier {message.role} ", message.content)
    for turn in trace.turns:
        if turn.new_session:
            yield "  (new session)"
        yield _block("  user   ", turn.input)
        for call in turn.tool_calls or ():
            yield f"  tool   {_call(call)}"
        for step in turn.steps or ():
            tokens = "tokens unknown" if step.tokens is None else count(step.tokens, "token")
            cost = "" if step.cost_usd is None else f", ${step.cost_usd:.6f}"
            yield f"  model  {one_line(step.model or 'unnamed')}, {tokens}{cost}"
        yield _block("  agent  ", turn.output) if turn.answered else "  (no reply)"


def _call(call: Call) -> str:
    args = "?" if call.args is None else one_line(_json(call.args), 200)
    outcome = f"-> {_json(call.result)}" if call.has_result else "(no result)"
    outcome = f"raised {call.error}" if call.error else outcome
    return f"{one_line(call.name)}({args}) {one_line(outcome, 200)}{' [replayed]' * call.replayed}"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _block(label: str, value: Any) -> str:
    text = value if isinstance(value, str) else _json(value)
    if len(text) > 4000:
        text = f"{text[:4000]} ... ({len(text):,} characters; --json has it all)"
    return label + printable(text).replace("\n", "\n" + " " * len(label))
