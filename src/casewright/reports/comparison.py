"""A comparison for a person at a terminal: the cases, the figures, then the verdict."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from rich.cells import cell_len, chop_cells, set_cell_size

from casewright.core import Call, Trial
from casewright.core.comparison import CaseChange, Comparison, Difference
from casewright.errors import count
from casewright.reports.overview import change_of, name_of
from casewright.reports.run_view import STATUS_OF_EXIT, VERDICTS, mark_of_change, name_of_change
from casewright.reports.terminal import Paint
from casewright.reports.text import one_line, pad, table
from casewright.reports.wording import as_text, reasons_of

_MOST_CASES = 25
_MOST_EXAMPLES = 5
_MOST_GROUPS = 20
_MOST_CALLS = 15
_COLUMN = 46
_HEADER = ("old", "new", "change", "95% interval", "", "cases")
#: `compare` lists small changes too, so it names their direction.
_DIRECTIONS = {"worse": "lower", "better": "higher"}


def comparison_lines(comparison: Comparison, paint: Paint, everything: bool) -> Iterator[str]:
    yield one_line(f"old: {name_of(comparison.old)}", 300)
    yield one_line(f"new: {name_of(comparison.new)}", 300)
    if comparison.clusters < comparison.paired:
        originals = count(comparison.clusters, "original")
        yield f"{count(comparison.paired, 'case')} compared, which are variants of {originals}"
    yield ""
    shown = comparison.cases[: None if everything else _MOST_CASES]
    for number, change in enumerate(shown):
        word = paint(_word(change).upper(), mark_of_change(change, comparison) or "")
        yield f"{word} {one_line(change.case)}: {one_line(change.reason, 300)}"
        if change.old_trial and change.new_trial and (everything or number < _MOST_EXAMPLES):
            yield from _side_by_side(change.old_trial, change.new_trial)
    if hidden := Counter(map(_word, comparison.cases[len(shown) :])):
        rest = ", ".join(f"{number:,} {word}" for word, number in hidden.items())
        yield f"... and {rest}; --all shows them"
    if shown:
        yield ""
    if comparison.metrics:
        yield table(("", *_HEADER), map(_cells, comparison.metrics))
        yield ""
    for noun, groups in (("tag", comparison.by_tag), ("domain", comparison.by_domain)):
        yield from _group_lines(noun, groups, everything)
    yield from (one_line(line, 1000) for line in (*comparison.notes, *comparison.reasons))
    yield paint(VERDICTS[comparison.verdict], STATUS_OF_EXIT[comparison.exit_code])


def _word(change: CaseChange) -> str:
    return _DIRECTIONS.get(change.finding) or name_of_change(change)


def _cells(difference: Difference) -> tuple[str, ...]:
    gaps = f" (gaps in {difference.unknown:,})" if difference.unknown else ""
    return *change_of(difference), f"{difference.cases:,}{gaps}"


def _group_lines(noun: str, groups: dict[str, list[Difference]], everything: bool) -> Iterator[str]:
    """Show the pass rates and whatever else has changed, the largest fall first."""
    names = sorted(groups, key=lambda name: groups[name][0].delta if groups[name] else 0)
    rows = [
        (name, *_cells(difference))
        for name in names[: None if everything else _MOST_GROUPS]
        for difference in groups[name]
        if everything or difference.metric == "pass_rate" or difference.change != "unclear"
    ]
    if rows:
        yield table((noun, "", *_HEADER), rows)
        if not everything and len(names) > _MOST_GROUPS:
            yield f"... and {count(len(names) - _MOST_GROUPS, f'more {noun}')}"
        yield ""


def _side_by_side(old: Trial, new: Trial) -> Iterator[str]:
    yield _row("", f"old, {old.status}", f"new, {new.status}")
    label = "tools"
    for before, after in zip_longest(_path(old), _path(new), fillvalue=""):
        yield _row(label, before, after, "|" if before == after else "*")
        label = ""
    label = "answer"
    for before, after in zip_longest(_answer(old), _answer(new), fillvalue=""):
        yield _row(label, before, after)
        label = ""
    for label, reason in zip(("why", "", ""), reasons_of(new), strict=False):
        yield f"  {label:<7}{one_line(reason, 300)}"
    yield ""


def _row(label: str, old: str, new: str, rule: str = "|") -> str:
    return f"  {label:<7}{pad(old, _COLUMN)} {rule} {new}".rstrip()


def _answer(trial: Trial) -> list[str]:
    lines = textwrap.wrap(one_line(as_text(trial.output), 300), _COLUMN)
    return [part for line in lines for part in chop_cells(line, _COLUMN)]


def _path(trial: Trial) -> list[str]:
    if not trial.trace or all(turn.tool_calls is None for turn in trial.trace.turns):
        return []
    calls = trial.trace.seen_calls
    lines = [_call(call) for call in calls[:_MOST_CALLS]]
    if len(calls) > _MOST_CALLS:
        lines.append(f"... and {len(calls) - _MOST_CALLS:,} more")
    return lines or ["(none)"]


def _call(call: Call) -> str:
    args = ", ".join(f"{name}={as_text(value, 100)}" for name, value in (call.args or {}).items())
    line = one_line(f"{call.name}({args}){' raised' if call.error else ''}", _COLUMN)
    return line if cell_len(line) <= _COLUMN else set_cell_size(line, _COLUMN - 3) + "..."
