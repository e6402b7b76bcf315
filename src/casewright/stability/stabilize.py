"""Running new cases a few times, and fitting them to what right runs have in common.

Each repair is tried in a new round of trials, since it may let the agent reach the next obstacle.
Facts are learnt last, and must hold in many right runs before they become a check.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Literal

from casewright.cases.edits import change_each
from casewright.checks.grounding.facts import Fact, shared_facts
from casewright.core import Case, Review, Selection, Suite, Trial
from casewright.errors import Advice, CasewrightError, Problem, some
from casewright.files.text import PathLike
from casewright.ingest.add_cases import require_writable_draft
from casewright.runs.agents import AgentOption
from casewright.runs.options import RunOptions
from casewright.runs.run import execute
from casewright.runs.run_log import Progress
from casewright.runs.run_setup import chosen_cases
from casewright.scoring.case_scorer import has_answers, is_runnable
from casewright.stability.arguments import VaryingArgument, free_varying_arguments
from casewright.stability.mismatches import refused_calls, rewordings_in
from casewright.stability.reads import lend_missing_reads
from casewright.stability.result import CaseStability, Stabilized
from casewright.storage.drafts import require_draft, require_ours
from casewright.suites.load import load_suite, open_suite_file
from casewright.suites.masking_policy import policy_for
from casewright.suites.transaction import edit_suite

_MOST_REPAIRS = 4
_FEWEST_REPETITIONS = 2
#: A fact that one right reply in ten leaves out survives this many less than one time in twenty.
_FEWEST_RIGHT_RUNS = 30
_MOST_RUNS_FOR_FACTS = 40


def stabilize_suite(
    path: PathLike,
    select: Selection | None = None,
    *,
    repetitions: int = 5,
    tools: Literal["replay", "extend"] = "replay",
    reads: Collection[str] = (),
    facts: bool = True,
    agent: AgentOption = None,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Stabilized:
    """Replay the cases that await review, or those selected, and write what that teaches.

    It frees the arguments that the agent rewords, lends missing reads from other cases, and adds
    a `states` check for the facts that every right reply gives. Ids, amounts, choices and critical
    checks stay as they are. With `tools="extend"`, missing reads run for real and are kept, as in
    `run_suite`, and `reads` names tools that may run though they do not declare their kind.
    Proving a fact takes 30 trials, which `facts=False` saves.
    """
    path = Path(path)
    _require_usable(path, repetitions, tools, dry_run)
    if reads and tools != "extend":
        raise CasewrightError(Advice("{} needs {}", read=..., tools="extend"))
    suite = load_suite(path)
    ids, bare = _chosen_ids(suite, select)
    options: RunOptions = {"agent": agent, "repetitions": repetitions, "progress": progress}
    learner = _Learner(path, suite, options | {"run_history": False}, dry_run)
    if tools == "extend":
        learner.repair(ids, partial(learner.extend, reads=reads))
        learner.forget_all_but_failures(ids)
    learner.repair(ids, learner.replay)
    if facts:
        learner.add_facts(ids)
    learner.save()
    cases = list(map(learner.stability_of, ids))
    warnings = list(dict.fromkeys(learner.warnings))
    return Stabilized(path, dry_run, learner.diff, cases, learner.arguments, bare, warnings)


def _require_usable(path: Path, repetitions: int, tools: str, dry_run: bool) -> None:
    """Refuse now what would otherwise be refused after the trials have been paid for."""
    if repetitions < _FEWEST_REPETITIONS:
        hint = Advice("give {} or more", repetitions=_FEWEST_REPETITIONS)
        raise CasewrightError("one run of a case cannot show what varies", hint)
    if tools not in ("replay", "extend"):
        raise CasewrightError(f"`tools` must be replay or extend, not {tools!r}")
    if dry_run and tools == "extend":
        message = Advice("{} cannot go with {}, which keeps its reads", dry_run=True, tools=tools)
        raise CasewrightError(message)
    require_draft(path)
    require_ours(open_suite_file(path), can_save=False)
    if not dry_run:
        require_writable_draft(path)


def _chosen_ids(suite: Suite, select: Selection | None) -> tuple[list[str], list[str]]:
    """Return the chosen cases that can replay, and those that cannot."""
    cases = list(filter(is_runnable, chosen_cases(suite, select or Selection())))
    if select is None and not (cases := [c for c in cases if c.review_status == "needs_review"]):
        hint = Advice("choose cases with {} or {}, or take {}", case="ID", tag="TAG", all=True)
        raise CasewrightError("no case awaits review", hint)
    # An agent may rightly meet a fault in many ways, so a few runs cannot say what to expect.
    if not (cases := [case for case in cases if not case.faults]):
        raise CasewrightError("every chosen case has `faults`", "choose their originals")
    bare = [c.id for c in cases if not has_answers(suite, c)]
    if len(bare) == len(cases):
        hint = Advice("`casewright run` with {} makes one, with the real tools", tools="record")
        raise CasewrightError(f"there is no snapshot to replay for {some(bare)}", hint)
    return [case.id for case in cases if case.id not in bare], bare


class _Learner:
    """Holds a suite in memory while it is fitted, with the trials that count for each case."""

    def __init__(self, path: Path, suite: Suite, options: RunOptions, dry_run: bool) -> None:
        self._path, self._options, self._dry_run = path, options, dry_run
        self.suite = self._saved = suite
        self.diff = ""
        self.trials: dict[str, list[Trial]] = {}
        self.arguments: list[VaryingArgument] = []
        self.lent: dict[str, list[str]] = {}
        self.facts: dict[str, list[Fact]] = {}
        self.warnings: list[str] = []

    def repair(self, ids: list[str], play: Callable[[list[str]], None]) -> None:
        """Free arguments and lend reads, until a round of trials teaches nothing more."""
        play(ids)
        for _ in range(_MOST_REPAIRS):
            before = self.suite
            self.suite, freed = free_varying_arguments(self.suite, self.trials)
            self.suite, lent = lend_missing_reads(self.suite, self.trials)
            freed = [each for each in freed if each not in self.arguments]
            self.arguments += freed
            for id, tools in lent.items():
                self.lent.setdefault(id, []).extend(tools)
            if not (repaired := [id for id in ids if id in lent or self._is_helped(id, freed)]):
                return
            for id in repaired:
                self.trials[id] = self._lasting_failures(before, id)
            play(repaired)

    def add_facts(self, ids: list[str]) -> None:
        while unproved := [id for id in ids if self._may_yet_prove_facts(id)]:
            self.replay(ids := unproved)
        self.facts = {id: f for id in self.trials if (f := self._facts_of(id, _FEWEST_RIGHT_RUNS))}
        self.suite = change_each(
            self.suite,
            self.facts,
            lambda c: c.replace(expect=c.expect | {"states": self.facts[c.id]}),
        )

    def replay(self, ids: list[str]) -> None:
        if ids:
            self._play(ids, {"tools": "replay"})

    def extend(self, ids: list[str], reads: Collection[str]) -> None:
        """Play with real reads. That run edits the file, so what is learnt is saved first."""
        self.save()
        self._play(ids, {"tools": "extend", "reads": reads})
        self.suite = self._saved = load_suite(self._path)

    def forget_all_but_failures(self, ids: list[str]) -> None:
        for id in ids:
            self.trials[id] = self._lasting_failures(self.suite, id)

    def save(self) -> None:
        self.diff += _write(self._path, self._saved, self.suite, self._dry_run)
        if not self._dry_run:
            self.suite = self._saved = load_suite(self._path)

    def stability_of(self, id: str) -> CaseStability:
        facts, lent = self.facts.get(id, []), self.lent.get(id, [])
        return CaseStability.of(id, self.trials[id], self.suite.tools.policy, facts, lent)

    def _play(self, ids: list[str], mode: RunOptions) -> None:
        # It learns how the model varies, which no recording shows.
        report = execute(
            self.suite.replace(model_calls="live"),
            self._options | mode | {"select": Selection(cases=ids)},
        )
        self.warnings += report.run.warnings
        for trial in report.trials:
            self.trials.setdefault(trial.case, []).append(trial)

    def _is_helped(self, id: str, freed: list[VaryingArgument]) -> bool:
        tools = {each.tool for each in freed if id in each.cases or not each.cases}
        return any(c.name in tools for trial in self.trials[id] for c in refused_calls(trial))

    def _lasting_failures(self, before: Suite, id: str) -> list[Trial]:
        """Return the failures that no repair explains, so that a lucky round cannot hide them."""
        case, trials, policy = before.case(id), self.trials[id], before.tools.policy
        freed = {(a.tool, a.path) for a in self.arguments if id in a.cases or not a.cases}

        def is_explained(trial: Trial) -> bool:
            found = rewordings_in(trial, case, trials, policy)
            writes = {(each.tool, each.path) for each in found if not each.is_read}
            return bool(writes) and writes <= freed

        return [trial for trial in trials if trial.status == "failed" and not is_explained(trial)]

    def _may_yet_prove_facts(self, id: str) -> bool:
        right = sum(trial.status == "passed" for trial in self.trials[id])
        can_reach = len(self.trials[id]) - right <= _MOST_RUNS_FOR_FACTS - _FEWEST_RIGHT_RUNS
        return right < _FEWEST_RIGHT_RUNS and can_reach and bool(self._facts_of(id, fewest=1))

    def _facts_of(self, id: str, fewest: int) -> list[Fact]:
        case = self.suite.case(id)
        right = [t.trace for t in self.trials[id] if t.status == "passed" and t.trace]
        expectations = [self.suite.expectations(case), *(turn.expect for turn in case.turns)]
        is_decided = "states" in case.without or any("states" in each for each in expectations)
        if is_decided or len(right) < fewest:
            return []
        return shared_facts(case, right, policy_for(suite=self.suite).masker())


def _write(path: Path, before: Suite, learnt: Suite, dry_run: bool) -> str:
    """Apply the difference between two suites to the file as it is now, and return the diff."""
    pairs = zip(before.cases, learnt.cases, strict=True)
    changes = {old.id: (old, _in_review(new)) for old, new in pairs if old != new}

    def change(suite: Suite) -> Suite:
        now = {case.id: case for case in suite.cases}
        is_same = all(now.get(id) == old for id, (old, _) in changes.items())
        if not is_same or (learnt.tools != before.tools and suite != before):
            message = "the suite was edited during the trials, so nothing was written"
            raise CasewrightError(Problem(message, "stabilize it again", str(path), code="stale"))
        suite = change_each(suite, changes, lambda case: changes[case.id][1])
        return suite if learnt.tools == before.tools else suite.replace(tools=learnt.tools)

    diff = edit_suite(path, change, dry_run=True, may_weaken=False).diff
    if diff and not dry_run:
        edit_suite(path, change, may_weaken=False)
    return diff


def _in_review(case: Case) -> Case:
    if case.review_status == "needs_review":
        return case
    return case.replace(
        review=Review(status="needs_review", notes=case.review and case.review.notes)
    )
