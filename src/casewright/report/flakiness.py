"""Cases over the history, and one case that did not pass, for a person at a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from casewright.errors import count
from casewright.model import Trial
from casewright.model.case_history import CaseHistory
from casewright.model.outcome import allowance_of, outcome_of
from casewright.report.terminal import percent, reasons_of, trial_lines
from casewright.report.text import one_line, table

_MARKS = {"passed": ".", "failed": "F", "error": "E"}
_RECENT = 30


def history_lines(histories: Sequence[CaseHistory], everything: bool = False) -> Iterator[str]:
    """Unless `everything`, a case with nothing to look into is only counted."""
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
    marks = "".join(_MARKS[status] for run in one.runs for status in run.statuses)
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


def explanation_of(trials: Sequence[Trial]) -> str:
    """Each reason with how often it came up, then in full one trial that decided the outcome."""
    reasons = Counter(reason for trial in trials for reason in dict.fromkeys(reasons_of(trial)))
    lines = [
        one_line(reason, 1000) + (f" ({times} of {len(trials)} trials)" if len(trials) > 1 else "")
        for reason, times in reasons.items()
    ]
    if allowance := allowance_of(trials):
        lines.append(one_line(allowance, 1000))
    outcome = outcome_of(trials)
    example = next((trial for trial in trials if trial.status == outcome), trials[0])
    return "\n".join([*lines, "", *trial_lines(example)])
