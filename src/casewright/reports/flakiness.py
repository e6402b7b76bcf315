"""Each case's results over the history, for a person at a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from casewright.core.case_history import CaseHistory
from casewright.errors import count
from casewright.reports.terminal import TRIAL_LETTERS
from casewright.reports.text import table
from casewright.reports.wording import percent

_RECENT = 30


def history_lines(histories: Sequence[CaseHistory], everything: bool = False) -> Iterator[str]:
    """Show a row for each case. Unless `everything`, those with nothing amiss are only counted."""
    shown = [one for one in histories if everything or _is_notable(one)]
    skip = 0 if len({one.suite for one in histories}) > 1 else 1
    if shown:
        header = ("suite", "case", "verdict", "passed", "rate", "95% interval", "latest last", "")
        yield table(header[skip:], (_row(one)[skip:] for one in shown))
        yield ""
    verdicts = Counter(one.verdict for one in histories)
    tally = ", ".join(f"{number:,} {verdict}" for verdict, number in verdicts.items())
    rest = "; --all lists every one" if len(shown) < len(histories) else ""
    yield f"{count(len(histories), 'case')}: {tally}{rest}"


def _is_notable(one: CaseHistory) -> bool:
    return bool(one.failed or one.errors or one.quarantine or one.pass_rule)


def _row(one: CaseHistory) -> tuple[str, ...]:
    marks = "".join(TRIAL_LETTERS[status] for run in one.runs for status in run.statuses)
    notes = [count(one.errors, "error")] if one.errors else []
    if rule := one.pass_rule:
        notes.append(f"needs {rule.passes} of {rule.of}")
    if held := one.quarantine:
        notes.append(str(held) if held.in_force else f"quarantine ended {held.until}")
    return (
        one.suite,
        one.case,
        one.verdict,
        f"{one.passed:,} of {one.passed + one.failed:,}",
        "" if one.pass_rate is None else percent(one.pass_rate),
        " to ".join(map(percent, one.interval or ())),
        marks[-_RECENT:],
        "; ".join(notes),
    )
