"""Planning a search: its three splits and its budget."""

from __future__ import annotations

from typing import NamedTuple

from casewright.core import Case, Suite
from casewright.errors import Advice, CasewrightError, Problem, count, some
from casewright.optimizer.result import SearchPlan
from casewright.regression.sequential_test import SequentialTest
from casewright.scoring.case_scorer import is_runnable
from casewright.stats.records import PairedResults

#: The train cases that one proposal is shown, and is first tried on.
BATCH = 4
_DEFAULT_ROUNDS = 10
_SPLIT = "assign them with `casewright suite split SUITE --train 0.5 --validation 0.25 --test 0.25`"


class Splits(NamedTuple):
    train: list[Case]
    validation: list[Case]
    test: list[Case]

    @property
    def round_trials(self) -> int:
        """The most trials for one proposal: a batch before it, again with it, and validation."""
        return 2 * min(BATCH, len(self.train)) + len(self.validation)


def splits_of(suite: Suite) -> Splits:
    cases = [
        c for c in suite.cases if is_runnable(c) and not (c.quarantine and c.quarantine.in_force)
    ]
    splits = Splits(*([case for case in cases if case.split == name] for name in Splits._fields))
    if not any(splits):
        why = "a gain on the cases that a text was written for would prove nothing"
        raise CasewrightError(f"suite {suite.name!r} has no splits, and {why}", _SPLIT)
    if empty := [name for name, members in splits._asdict().items() if not members]:
        raise CasewrightError(
            Problem(f"the {name} split has no case that runs", _SPLIT) for name in empty
        )
    seen = [*splits.train, *splits.validation]
    lineages, inputs = {case.lineage for case in seen}, {case.input_hash() for case in seen}
    if leaked := [c.id for c in splits.test if c.lineage in lineages or c.input_hash() in inputs]:
        raise CasewrightError(
            f"the test split shares inputs or originals with the other splits: {some(leaked)}",
            "run `casewright suite dedupe`, and keep variants in their original's split",
        )
    return splits


def plan_search(suite: Suite, splits: Splits, budget: int | None) -> SearchPlan:
    """Work out the budget, and refuse a search that could conclude nothing."""
    _require_power(suite, splits.test)
    test_trials = 2 * sum(map(suite.repetitions_of, splits.test))
    first_look = len(splits.train) + len(splits.validation)
    least = first_look + splits.round_trials + test_trials
    default = least + (_DEFAULT_ROUNDS - 1) * splits.round_trials
    if budget is not None and (type(budget) is not int or budget < least):
        raise CasewrightError(
            f"a budget of {budget} trials is too small to conclude anything: the first look takes "
            f"{first_look:,}, one proposal {splits.round_trials:,} and the test {test_trials:,}",
            Advice(
                f"give {{}} at least, or {default} for {_DEFAULT_ROUNDS} proposals", budget=least
            ),
        )
    is_live = suite.tools.mode == "live"
    return SearchPlan(
        **{name: len(members) for name, members in splits._asdict().items()},
        repetitions=suite.repetitions,
        budget=budget or default,
        test_trials=test_trials,
        live=sum(
            is_live
            or not (
                case.snapshot or ((suite.stubs_of(case) or suite.data_of(case)) and not case.live)
            )
            for members in splits
            for case in members
        ),
    )


def _require_power(suite: Suite, test: list[Case]) -> None:
    """Refuse a test split so small that even a perfect gain would be within noise."""
    at_best = [
        PairedResults([False] * trials, [True] * trials, case.lineage)
        for case in test
        for trials in [suite.repetitions_of(case)]
    ]
    if not SequentialTest(at_best, adaptive=False).findings().rose:
        raise CasewrightError(
            f"a test split of {count(len(test), 'case')} with "
            f"{count(suite.repetitions, 'repetition')} could not tell any gain from noise",
            Advice("put more cases in it, or raise {}", repetitions=...),
        )
