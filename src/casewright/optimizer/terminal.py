"""Showing a search for better texts in a terminal."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from casewright.errors import count, some
from casewright.files.text_diff import unified_diff
from casewright.optimizer.result import Improvement, Outcome, SearchPlan
from casewright.reports.comparison import comparison_lines
from casewright.reports.text import one_line, printable
from casewright.reports.wording import usage_of

_MOST_GROUPS = 8
_VERDICTS: dict[Outcome, tuple[str, str]] = {
    "improved": ("The new texts are better on cases that the search never saw.", "passed"),
    "within_noise": (
        "The gain is within noise: the new texts are not shown to be better.",
        "error",
    ),
    "regressed": ("The new texts are worse on cases that the search never saw.", "failed"),
    "inconclusive": ("There is too little evidence to tell.", "error"),
    "nothing_better": ("No text beat the agent's own on validation, so none was tested.", "error"),
    "nothing_fails": ("No train case fails, so there is nothing to learn from.", ""),
    "unfinished": ("The search did not finish, and nothing has been tested.", "error"),
}


def plan_line(plan: SearchPlan) -> str:
    live = f" {count(plan.live, 'case')} will use live tools." if plan.live else ""
    return (
        f"{plan.train:,} train, {plan.validation:,} validation and {plan.test:,} test cases. "
        f"The budget is {count(plan.budget, 'trial')}, {plan.test_trials:,} of them for the test."
        + live
    )


def improvement_lines(result: Improvement, paint: Callable[[str, str], str]) -> Iterator[str]:
    if result.failures:
        yield "What fails on the train split:"
    for group in result.failures[:_MOST_GROUPS]:
        cases = f"{count(len(group.cases), 'case')} ({some(group.cases, 3)})"
        yield f"  {one_line(cases, 200)}\n    {one_line(f'{group.check}: {group.reason}', 200)}"
    if (more := len(result.failures) - _MOST_GROUPS) > 0:
        yield f"  ... and {count(more, 'smaller group')}"
    for change in result.changes:
        name = one_line(change.name)
        yield ""
        for line in unified_diff(change.old, change.new, name, f"{name} (new)").split("\n")[:-1]:
            yield paint(printable(line), {"+": "passed", "-": "failed"}.get(line[0], ""))
    yield ""
    if result.comparison is not None:
        yield "On the test split:"
        *evidence, _ = comparison_lines(result.comparison, paint, everything=False)
        yield from (*evidence[2:], "")
    if result.validation_old:
        new = f", and {result.validation_new} with the new" if result.validation_new else ""
        yield f"validation: {result.validation_old} passed with the old texts{new}"
    ended = f"; it ended as {one_line(result.ended, 300)}" if result.ended else ""
    yield f"search: {count(result.proposals, 'proposal')}, {count(result.trials, 'trial')}{ended}"
    for role, usage in (("proposer", result.proposer_usage), ("judge", result.judge_usage)):
        if usage:
            yield f"{role}: {usage_of(usage)}"
    if result.folder:
        yield f"kept in {printable(result.folder)}; your code has not been changed"
    yield paint(*_VERDICTS[result.verdict])
