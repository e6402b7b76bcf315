"""A run for a person at a terminal: what failed and why, then the figures."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from casewright.core import Call, Trace, Trial
from casewright.core.comparison import Comparison
from casewright.core.environment.approvals import ApprovalRequest
from casewright.core.report import Report
from casewright.core.summary import Measure, Summary
from casewright.errors import count
from casewright.reports.overview import (
    change_of,
    commit_of,
    coverage,
    mean_score,
    name_of,
    replay_notices,
    suite_label,
)
from casewright.reports.run_view import CaseView, describe_marks, view_run
from casewright.reports.text import cells_in, one_line, pad, printable, table
from casewright.reports.wording import (
    as_text,
    course_of,
    critical_mark,
    dollars,
    label_of,
    path_of,
    percent,
    refusal_of,
    reuse_of,
    usage_of,
)
from casewright.runtime.intercept.environment import remedy_in

#: Colours a text for a status.
Paint = Callable[[str, str], str]

TRIAL_LETTERS = {"passed": ".", "failed": "F", "error": "E", "skipped": "s"}
_MOST_EXPLAINED = 25
_MOST_REASONS = 12
_MOST_REFUSALS = 5
_MOST_ROWS = 20
_MOST_STRIPS = 50
_LONGEST_STRIP = 60


def _plain(text: str, status: str) -> str:
    return text


def run_lines(
    report: Report,
    paint: Paint = _plain,
    everything: bool = False,
    mask: Callable[[Trial], Trial] | None = None,
) -> Iterator[str]:
    """Show a run. `mask` is applied only to the trials that are quoted, which are few."""
    shown, marks, verdict = view_run(report, None if everything else _MOST_STRIPS)
    troubled = [case for case in shown if case.mark not in ("passed", "skipped")]
    for case in troubled[: None if everything else _MOST_EXPLAINED]:
        yield from _case_lines(case.map_trials(mask) if mask else case, paint, everything)
    refused = [case for case in shown if case.mark == "passed" and case.refused_reads]
    for case in refused[: None if everything else _MOST_REFUSALS]:
        yield f"{paint('PASSED', 'passed')} {one_line(case.id)}"
        case = case.map_trials(mask) if mask else case
        yield _indented(refusal_of(case.refused_reads))
        traces = (trial.trace for trial in case.trials if trial.trace)
        misses = (call.error for trace in traces for call in trace.seen_calls if call.unrecorded)
        # Such a trial has no reason, which elsewhere says how to answer the call.
        if remedy := remedy_in(next(misses, None) or ""):
            yield _indented(remedy)
    if troubled or refused:
        yield ""
    width = max((cells_in(one_line(case.id)) for case in shown), default=0)
    for case in shown:
        strip = "".join(
            paint(TRIAL_LETTERS[trial.status], _colour(case, trial))
            for trial in case.planned[:_LONGEST_STRIP]
        )
        labels = f"({', '.join(case.labels)})" if case.labels else ""
        yield "  ".join(filter(None, (pad(one_line(case.id), width), strip, case.tally, labels)))
    if hidden := marks - Counter(case.mark for case in shown):
        yield f"... and {count(hidden.total(), 'more case')}: {describe_marks(hidden)}"
    yield ""
    yield from _summary_lines(report, paint)
    if report.comparison is not None:
        yield from _baseline_lines(report.comparison)
    yield from (one_line(detail, 1000) for detail in verdict.details)
    yield paint(verdict.text, verdict.status)


def _colour(case: CaseView, trial: Trial) -> str:
    return trial.status if case.blocks or trial.status == "passed" else "tolerated"


def _case_lines(case: CaseView, paint: Paint, everything: bool) -> Iterator[str]:
    word = case.mark.replace("tolerated", "not blocking")
    if case.quarantined:
        word = "quarantined"
    elif case.change and case.change.finding != "failed":
        word = case.finding or word
    yield f"{paint(word.upper(), case.mark)} {one_line(case.id)}"
    reasons = case.reasons
    told = reasons[: None if everything else _MOST_REASONS]
    yield from (_indented(line) for line in (*case.notes, *told))
    if len(reasons) > len(told):
        yield f"  ... and {count(len(reasons) - len(told), 'more reason')}"
    if reasons:
        yield from map(_indented, course_of(case.examples[0]))
    if case.change and case.change.old_trial and case.change.new_trial:
        for name, trial in (("before", case.change.old_trial), ("now   ", case.change.new_trial)):
            if path := path_of(trial):
                yield f"  {name} called {one_line(path, 200)}"
            yield f"  {' ' * 6 if path else name} answered {one_line(_json(trial.output), 200)}"


def _indented(text: str) -> str:
    return f"  {one_line(text, 1000)}"


def _baseline_lines(comparison: Comparison) -> Iterator[str]:
    yield ""
    yield one_line(f"against {name_of(comparison.old) or 'the baseline'}", 300)
    told = [d for d in comparison.metrics if d.metric == "pass_rate" or d.change != "unclear"]
    if told:
        yield table(
            ("", "baseline", "this run", "change", "95% interval", ""), map(change_of, told)
        )
    yield from (one_line(note, 1000) for note in comparison.notes)


def _summary_lines(report: Report, paint: Paint) -> Iterator[str]:
    summary, run, suite = report.summary, report.run, report.suite
    # A count is coloured only as the exit code is.
    code = report.exit_code
    parts = [
        paint(text, status) if number else text
        for number, text, status in (
            (summary.passed and not code, f"{summary.passed:,} passed", "passed"),
            (summary.failed and code == 1, f"{summary.failed:,} failed", "failed"),
            (summary.errors and code, count(summary.errors, "error"), "error"),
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
    yield from _spending_lines(summary)
    yield from replay_notices(report)
    about = [f"suite {suite_label(suite)}", f"hash {suite.hash[:12]}"]
    about += [f"approved by {suite.approved_by}"] if suite.approved_by else []
    about += [f"model {run.model}"] if run.model else []
    about += [f"judge {run.judge}"] if run.judge else []
    about += [f"commit {commit_of(report)}"] if run.git_sha else []
    prefix = f"run {run.name}: " if run.name else ""
    yield one_line(prefix + ", ".join(about), 400)


def _spending_lines(summary: Summary) -> Iterator[str]:
    scored = {name: tally for name, tally in summary.dimensions.items() if tally.scored}
    if scores := ", ".join(f"{name} {mean_score(tally)}" for name, tally in scored.items()):
        yield one_line(f"mean scores, from 0 to 1: {scores}", 400)
    figures = []
    if (latency := summary.latency_ms).known:
        figures.append(f"mean latency {latency.mean:,.0f} ms{_coverage(latency)}")
    if (cost := summary.cost_usd).known:
        at_least = "at least " if cost.unknown else ""
        figures.append(f"cost {at_least}${cost.total:,.4f}{_coverage(cost)}")
    if figures:
        yield ", ".join(figures)
    if summary.model_calls:
        yield f"model calls: {reuse_of(summary.model_calls)}"
    for name, usage in (("judge", summary.judge_usage), ("simulator", summary.simulator_usage)):
        if usage:
            yield f"{name}, apart from the agent: {usage_of(usage)}"
    if summary.extra_trials:
        price = f", for {dollars(summary.extra_cost_usd)}" if summary.extra_cost_usd else ""
        yield f"not in these figures: {count(summary.extra_trials, 'extra trial')}{price}"


def _coverage(measure: Measure) -> str:
    return f" ({coverage(measure)})" if measure.unknown else ""


def explanation_of(case: CaseView) -> str:
    """Explain a case that did not pass: its reasons, then its worst trial in full."""
    lines = [one_line(line, 1000) for line in (*case.reasons, *case.notes)]
    return "\n".join([*lines, "", *trial_lines(case.examples[0])])


def trial_lines(trial: Trial, paint: Paint = _plain) -> Iterator[str]:
    """Show one trial in full, down to its trace."""
    status = paint(trial.status, trial.status)
    kind = "extra trial" if trial.extra else "trial"
    yield f"{one_line(trial.case)}, {kind} {trial.repetition + 1}: {status}"
    if trial.reason:
        yield _block("  ", trial.reason)
    if trial.trace:
        yield from _trace_lines(trial.trace)
    yield from map(_indented, course_of(trial))
    if trial.refused_reads:
        yield _indented(refusal_of(trial.refused_reads))
    for check in trial.checks:
        reason = f": {one_line(check.reason, 1000)}" if check.reason else ""
        reason += critical_mark(check)
        yield f"  {paint(f'{check.status:<6}', check.status)} {one_line(label_of(check))}{reason}"
    for name, usage in (("judge", trial.judge_usage), ("simulator", trial.simulator_usage)):
        if usage:
            yield f"  {name:<6} {usage_of(usage)}"
    if trial.log:
        yield _block("  log    ", trial.log)


def _trace_lines(trace: Trace) -> Iterator[str]:
    if trace.params:
        yield _block("  params ", trace.params)
    if trace.simulation:
        yield _block("  plays  ", trace.simulation.persona)
        yield _block("  goal   ", trace.simulation.goal)
    for message in trace.history:
        if message.tool:
            call = Call(name=message.tool, args=message.args or {}, result=message.content)
            yield f"  earlier tool {_call(call)}"
        else:
            yield _block(f"  earlier {one_line(message.role)} ", message.content)
    for turn in trace.turns:
        if turn.new_session:
            yield "  (new session)"
        if turn.params:
            yield _block("  params ", turn.params)
        if turn.reasoning:
            yield _block("  thinks ", turn.reasoning)
        yield _block("  user   ", turn.input)
        requests = sorted(turn.approvals or (), key=lambda request: request.at_ms)
        for call in turn.tool_calls or ():
            while requests and requests[0].at_ms <= (call.start_ms or 0):
                yield _request(requests.pop(0))
            yield f"  tool   {_call(call)}"
        yield from map(_request, requests)
        for step in turn.steps or ():
            tokens = "tokens unknown" if step.tokens is None else count(step.tokens, "token")
            cost = "" if step.cost_usd is None else f", ${step.cost_usd:.6f}"
            yield f"  model  {one_line(step.model or 'unnamed')}, {tokens}{cost}"
        yield _block("  agent  ", turn.output) if turn.answered else "  (no reply)"
    if trace.simulation and trace.simulation.reasoning:
        yield _block("  thinks ", trace.simulation.reasoning)
    for state in trace.data or ():
        told = [change.describe() for change in (state.changes or ())[:_MOST_ROWS]]
        if more := len(state.changes or ()) - len(told):
            told.append(f"... and {count(more, 'more row')}")
        for line in told or [state.error or "no change"]:
            yield f"  data   {one_line(state.name)}: {one_line(line, 1000)}"


def _request(request: ApprovalRequest) -> str:
    args = "?" if request.args is None else one_line(_json(request.args), 200)
    inside = " [asked by the tool]" if request.inside else ""
    return f"  asks   to approve {one_line(request.tool)}({args}) -> {request.outcome}{inside}"


def _call(call: Call) -> str:
    args = "?" if call.args is None else one_line(_json(call.args), 200)
    outcome = f"-> {_json(call.result)}" if call.has_result else "(no result)"
    outcome = f"raised {call.error}" if call.error else outcome
    line = f"{one_line(call.name)}({args}) {one_line(outcome, 200)}"
    if call.fault:
        return f"{line} [fault: {call.fault}]"
    if call.repeat:
        return f"{line} [same idempotency key]"
    if call.stub is not None:
        return f"{line} [stub]"
    return f"{line} [replayed]" if call.replayed else line


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _block(label: str, value: Any) -> str:
    return label + printable(as_text(value)).replace("\n", "\n" + " " * len(label))
