"""A run as Markdown, for a pull request or a job summary.

Users' text goes only into code spans, never at the start of a line. There it cannot become a
link, an image, a mention, a reference to an issue or one of GitLab's quick actions.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from casewright.core import Trial
from casewright.core.comparison import Comparison
from casewright.core.report import Report
from casewright.errors import count
from casewright.reports.overview import about, change_of, figures, name_of, notices
from casewright.reports.run_view import CaseView, RunView, describe_marks, view_run
from casewright.reports.text import one_line
from casewright.reports.wording import as_text, course_of, path_of

#: GitHub refuses a comment over 65,536 characters. The rest is left for the user's own lines.
_MOST_BYTES = 60_000

_SIGNS = {"passed": "✅", "failed": "❌", "error": "⚠️", "tolerated": "⚪"}
_MOST_OPEN = 10
_MOST_CASES = 100
_MOST_LINES = 8
_PROSE = re.compile(
    r"(?:[A-Za-z]|\d+ )(?:[A-Za-z0-9 ,;'%()=-]|[.:](?= |$)|\.(?=\d)|(?<=[a-z])_(?=[a-z]))*"
)


def markdown(report: Report) -> str:
    view = view_run(report)
    head = "\n".join(_head(report, view)) + "\n"
    facts = about(report)
    named = ("Hash", "Approved by", "Run", "Commit", "Model", "Judge")
    foot = " · ".join(
        f"{name} {code_span(facts[name][:12] if name == 'Hash' else facts[name])}"
        for name in named
        if name in facts
    )
    listed = list(filter(_is_listed, view.cases))
    room = _MOST_BYTES - len((head + foot).encode()) - 500
    entries: list[str] = []
    for case in listed[:_MOST_CASES]:
        entry = "\n".join(_entry(case)) + "\n"
        if (room := room - len(entry.encode())) < 0:
            break
        entries.append(entry)
    in_view = min(_MOST_OPEN, len(entries), sum(case.blocks for case in listed))
    blocks = [head, "".join(entries[:in_view])]
    if folded := listed[in_view : len(entries)]:
        title = (
            f"{count(len(folded), 'more case' if in_view else 'case')}: {describe_marks(folded)}"
        )
        inside = "".join(entries[in_view:])
        blocks.append(f"<details><summary>{title}</summary>\n\n{inside}\n</details>\n")
    if rest := listed[len(entries) :]:
        blocks.append(f"No room for {count(len(rest), 'more case')}: {describe_marks(rest)}.\n")
    return "\n".join(block for block in [*blocks, f"<sub>{foot}</sub>\n"] if block)


def _is_listed(case: CaseView) -> bool:
    has_remarks = case.refused_reads or (case.notes and case.reasons)
    return case.mark not in ("passed", "skipped") or bool(has_remarks)


def _head(report: Report, view: RunView) -> Iterator[str]:
    verdict = view.headline
    yield f"### {_SIGNS[verdict.status]} {code_span(about(report)['Suite'])}: {verdict.text}\n"
    yield f"Cases: {describe_marks(view.marks) or 'none'}.\n"
    notes = report.comparison.notes if report.comparison is not None else []
    if remarks := [*verdict.details, *notices(report), *notes]:
        yield "".join(f"- {_remark(remark)}\n" for remark in remarks[:_MOST_LINES])
        if len(remarks) > _MOST_LINES:
            yield f"And {count(len(remarks) - _MOST_LINES, 'more note')}.\n"
    if shown := list(figures(report)):
        yield _row(*(figure.name for figure in shown))
        yield _row(*("---" for _ in shown))
        yield _row(*(f"**{f.value}** ({f.note})" if f.note else f"**{f.value}**" for f in shown))
    if report.comparison is not None and report.comparison.metrics:
        yield from _differences(report.comparison)


def _differences(comparison: Comparison) -> Iterator[str]:
    paired = count(comparison.paired, "paired case")
    yield f"\nAgainst {code_span(name_of(comparison.old) or 'the baseline')}, over {paired}:\n"
    yield _row("", "Baseline", "This run", "Change", "95% interval")
    yield _row("---", *["--:"] * 4)
    told = [d for d in comparison.metrics if d.delta or not d.metric.startswith("score.")]
    for row in map(change_of, told[:20]):
        delta = row.delta if row.change == "unclear" else f"**{row.delta}** ({row.change})"
        yield _row(_remark(row.name.replace("|", "¦"), 60), row.old, row.new, delta, row.interval)


def _entry(case: CaseView) -> Iterator[str]:
    after = ", ".join([*case.labels, f"{case.tally} passed"] if case.tally else case.labels)
    yield f"- {_SIGNS[case.mark]} **{code_span(case.id, 200)}**{f' ({after})' if after else ''}"
    yield from (f"  - {_remark(note)}" for note in case.notes)
    reasons = case.reasons
    yield from (f"  - {code_span(reason, 400)}" for reason in reasons[:3])
    if len(reasons) > 3:
        yield f"  - and {count(len(reasons) - 3, 'more reason')}"
    old, new = (case.change.old_trial, case.change.new_trial) if case.change else (None, None)
    if old and new:
        yield f"  - Before: {_describe_trial(old)}"
        yield f"  - Now: {_describe_trial(new)}"
    elif reasons and (trial := case.examples[0]).trace and trial.trace.turns:
        yield f"  - Asked {code_span(as_text(trial.trace.input), 200)}, {_describe_trial(trial)}"
    if reasons:
        yield from (f"  - {fact.capitalize()}" for fact in course_of(case.examples[0]))


def _describe_trial(trial: Trial) -> str:
    path, turns = path_of(trial), trial.trace.turns if trial.trace else []
    answer = "gave no reply"
    if trial.output is not None or (turns and turns[-1].answered):
        answer = f"answered {code_span(as_text(trial.output), 300)}"
    if len(turns) > 1:
        answer += f" in turn {len(turns)}"
    return f"called {code_span(path, 300)}, {answer}" if path else answer


def _remark(text: str, width: int = 400) -> str:
    """Show a sentence of ours as prose, or as code if a name in it could be markup."""
    text = one_line(text, width)
    is_plain = _PROSE.fullmatch(text)
    is_reference = re.search(r"(?i)\b(?:www\.|gh-\d|[0-9a-f]{7,}\b)", text)
    return text if is_plain and not is_reference else code_span(text, width)


def code_span(text: str, width: int = 100) -> str:
    # Renderers stop matching runs of backticks somewhere above 32.
    text = re.sub("`{16}(?=`)", r"\g<0> ", one_line(text, width))
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text or ' '}`"


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"
