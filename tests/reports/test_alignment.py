"""Columns line up on a terminal, whatever characters they hold."""

import unicodedata

import pytest

from casewright.core.comparison import CaseChange, Comparison, RunLabel
from casewright.reports.comparison import comparison_lines
from casewright.reports.terminal import run_lines
from casewright.reports.text import table

NAMES = ["plain", "返金の確認", "Cafe\u0301", "ok 🙂", "ＦＵＬＬ"]


def column_of(text, line):
    before = line[: line.rindex(text)]
    widths = (2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in before)
    return sum(widths) - sum(map(bool, map(unicodedata.combining, before)))


def test_a_table_lines_up_wide_and_combining_characters():
    lines = table(("name", "|"), [(name, "|") for name in NAMES]).split("\n")
    assert {column_of("|", line) for line in lines} == {12}


def test_a_table_keeps_text_as_it_is_in_a_narrow_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    text = "[bold red]a[/] :smile: https://example.test/ 1.5 True \\[b]"
    assert table(("x", "y"), [(text, None), ("b", text)]).split("\n") == [
        f"{'x':{len(text)}}  y",
        text,
        f"{'b':{len(text)}}  {text}",
    ]


def test_a_runs_cases_line_up(trials, report_of):
    lines = list(run_lines(report_of(*(trials(name, "..") for name in NAMES))))
    assert {column_of("..", line) for line in lines[: len(NAMES)]} == {12}


@pytest.mark.parametrize("text", [*NAMES, "返金" * 60])
def test_two_trials_side_by_side_keep_their_rule(trials, text):
    (old,), (new,) = trials("a", ".", text=text), trials("a", "F", text=text)
    change = CaseChange(case="a", finding="regressed", reason="", old_trial=old, new_trial=new)
    comparison = Comparison(
        old=RunLabel(),
        new=RunLabel(),
        cases=[change],
        verdict="regressed",
        reasons=[],
        clusters=1,
        paired=1,
    )
    lines = comparison_lines(comparison, lambda text, status: text, everything=True)
    ruled = [line for line in lines if " | " in line]
    assert len(ruled) >= 3 and {column_of(" | ", line) for line in ruled} == {55}
