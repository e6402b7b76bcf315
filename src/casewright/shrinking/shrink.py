"""Shrinking a failing case: measure it, search, confirm on fresh trials, and save."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

from casewright.cases.edits import add_case, free_id
from casewright.core import Case, Review, Source, Suite, Trial
from casewright.errors import Advice, CasewrightError, Problem, some
from casewright.files.text import PathLike
from casewright.ingest.add_cases import require_writable_draft
from casewright.runs.agents import AgentOption
from casewright.shrinking.causes import causes_of, commonest_failure
from casewright.shrinking.fairness import Fairness, effect_turns, fault_turns
from casewright.shrinking.parts import Original, Part, Parts, positions
from casewright.shrinking.result import FailureRate, Shrunk
from casewright.shrinking.search import extensions, reductions
from casewright.shrinking.trials import BudgetSpent, Player, Spent
from casewright.storage.drafts import require_draft, require_ours
from casewright.suites.load import load_suite, open_suite_file
from casewright.suites.masking_policy import policy_for
from casewright.suites.transaction import edit_suite

_FIRST_TRIALS = 5
#: A shorter case is taken once it has failed in the same way this often.
_HITS = 2
#: How often the search may pass over a case that fails as often as the long one.
_OVERSIGHT = 0.05
_MOST_MISSES = 8
_NO_REQUEST = Advice(
    "no turn was left out: the agent passes no part of the conversation, so nothing shows which "
    "turns ask for what is missing; name an agent that passes the case with {}",
    right_agent="MODULE:FUNCTION",
)


def shrink_case(
    path: PathLike,
    id: str,
    *,
    new_id: str | None = None,
    budget: int = 1000,
    repetitions: int = 10,
    agent: AgentOption = None,
    right_agent: AgentOption = None,
    live: bool = False,
    dry_run: bool = False,
    progress: Spent | None = None,
) -> Shrunk:
    """Add a shorter copy of the failing case `id`, which fails the same checks for the same cause.

    It sends agents at most `budget` messages, and confirms the result on `repetitions` fresh
    trials. `right_agent`, such as the last release, must pass each shorter case. Without `live`,
    a case that has no tool data is not given the real tools. `progress` gets the calls made and
    the budget.
    """
    path = Path(path)
    suite = load_suite(_editable(path, dry_run))
    case = suite.case(id)
    new_id = new_id or free_id(f"{case.id}--shrunk", {each.id for each in suite.cases})
    add_case(suite, {"id": new_id})  # Refuses a bad id before any trial is paid for.
    player = Player(suite, case, budget, live, progress)
    _require_shrinkable(case, player, repetitions, bool(right_agent))
    shrinker = _Shrinker(suite, case, player, repetitions, agent, right_agent)
    found = shrinker.confirmed(shrinker.search())
    result = Shrunk(
        path,
        dry_run,
        case,
        shrinker.rate,
        _reasons(policy_for(suite=suite).mask_trial(shrinker.failing[0])),
        player.calls,
        budget,
        notes=shrinker.notes,
        warnings=player.warnings,
    )
    if found is None:
        return result
    kept, rate = found
    short = _labelled(shrinker.original.cut_to(kept), new_id, rate)

    def add(now: Suite) -> Suite:
        return add_case(now, short.replace(id=free_id(short.id, {c.id for c in now.cases})))

    edit = edit_suite(path, add, dry_run=dry_run)
    has_passed = kept in shrinker.passed
    return replace(
        result, case=edit.after.cases[-1], rate=rate, has_passed=has_passed, diff=edit.diff
    )


def _editable(path: Path, dry_run: bool) -> Path:
    require_draft(path)
    require_ours(open_suite_file(path), can_save=False)
    if not dry_run:
        require_writable_draft(path)
    return path


def _require_shrinkable(case: Case, player: Player, repetitions: int, has_right: bool) -> None:
    if case.simulate:
        hint = "freeze a failing trial with `casewright suite from-run`, and shrink that"
        raise CasewrightError(f"{case.id} has a simulated user, and so no fixed turns", hint)
    if len(Original(case).whole) < 2:
        raise CasewrightError(f"{case.id} is one message, so there is nothing to leave out")
    if repetitions < 1:
        raise CasewrightError(Advice("{} must be 1 or more", repetitions=...))
    least = player.cost(case) * (2 * _FIRST_TRIALS + _HITS * (1 + has_right)) + repetitions
    if player.budget < least:
        message = f"{player.budget:,} agent calls may not even show how {case.id} fails"
        raise CasewrightError(message, Advice("give {} or more", budget=least))


def _reasons(trial: Trial) -> list[str]:
    failed = (f"{c.name}: {c.reason}" for c in trial.checks if c.status == "failed")
    return [*filter(None, [trial.reason]), *failed]


def _labelled(case: Case, id: str, rate: FailureRate) -> Case:
    # The kind stays, since a case from a trace runs under rules of its own.
    source = case.source or Source(kind="synthetic")
    return case.replace(
        id=id,
        title=case.title and f"{case.title} (shrunk)",
        source=source.replace(parent_case_id=case.lineage, variation="shrunk"),
        review=Review(status="needs_review", notes=f"Shrunk: failed the same way in {rate}."),
    )


class _Shrinker:
    """Measures how the long case fails as it is made, and can then search and confirm."""

    def __init__(
        self,
        suite: Suite,
        case: Case,
        player: Player,
        repetitions: int,
        agent: AgentOption,
        right_agent: AgentOption,
    ) -> None:
        self._suite, self._player, self._repetitions = suite, player, repetitions
        self._agent, self._right_agent = agent, right_agent
        self.original = Original(case)
        self._best = whole = self.original.whole
        self.notes: list[str] = []
        #: The cuts that some trial has passed.
        self.passed: set[Parts] = set()
        trials = self._first_trials(case)
        failed = [trial for trial in trials if trial.status == "failed"]
        # A read that replay refused adds failures that are the recording's, not the agent's.
        failed = [trial for trial in failed if not trial.refused_reads] or failed
        self._failure = commonest_failure([causes_of(t, self.original, whole) for t in failed])
        self.failing = [trial for trial in trials if self._shows_failure(trial, whole)]
        self.rate = FailureRate(len(self.failing), len(trials))
        chance = len(self.failing) / (len(trials) + 1)
        self._misses = min(_MOST_MISSES, math.ceil(math.log(_OVERSIGHT) / math.log(1 - chance)))
        traces = [trial.trace for trial in self.failing if trial.trace]
        faults = {
            position: turns
            for position, turns in fault_turns(traces).items()
            if not player.guards(case.faults[position].tool)
        }
        self.original = Original(case, effect_turns(suite, self.original, traces), faults)
        self._fairness = Fairness(suite, self.original, self._failure, traces)
        if right_agent and not self._passes(whole, right_agent, _HITS):
            hint = Advice("name another with {}, or none", right_agent=...)
            raise CasewrightError(f"the right agent does not pass {case.id} either", hint)

    def search(self) -> list[Parts]:
        """Return ever shorter cuts that fail in the same way."""
        found = []
        try:
            for kept in self._reductions():
                self._best = kept
                found.append(kept)
        except BudgetSpent:
            self.notes.append(Advice("the search ran out of calls; raise {}", budget=...))
        return found

    def confirmed(self, found: list[Parts]) -> tuple[Parts, FailureRate] | None:
        """Return the shortest cut that fails at least half as often as the long case does."""
        needed = max(1, math.floor(self._repetitions * self.rate.failed / self.rate.trials / 2))
        for kept in reversed(found):
            try:
                trials = self._play(kept, self._repetitions, self._agent, reserve=0)
            except BudgetSpent:
                self.notes.append(Advice("no calls were left to confirm; raise {}", budget=...))
                break
            rate = FailureRate(sum(self._shows_failure(t, kept) for t in trials), len(trials))
            if rate.failed >= needed:
                return kept, rate
            self.notes.append(f"a shorter case was set aside, as it failed so in only {rate}")
        return None

    def _first_trials(self, case: Case) -> list[Trial]:
        trials: list[Trial] = []
        for _ in range(2):
            trials += self._play(self._best, _FIRST_TRIALS, self._agent, reserve=0)
            self._require_answers(case, trials)
            if sum(trial.status == "failed" for trial in trials) >= _HITS:
                break
        if any(trial.status == "failed" for trial in trials):
            return trials
        message = f"{case.id} failed in none of {len(trials)} trials, so there is nothing to shrink"
        errors = sum(trial.status == "error" for trial in trials)
        hint = f"{errors} could not be judged, and `casewright run` says why" if errors else ""
        raise CasewrightError(Problem(message, hint))

    def _require_answers(self, case: Case, trials: list[Trial]) -> None:
        calls = (call for trial in trials if trial.trace for call in trial.trace.seen_calls)
        refused = sorted({call.name for call in calls if call.unrecorded})
        if refused and self._player.lacks_answers(case):
            hint = Advice(
                "record a snapshot with `casewright run --tools record`, or let every trial call "
                "the real tools with {}",
                live=True,
            )
            raise CasewrightError(f"{case.id} has nothing to answer {some(refused)} with", hint)

    def _reductions(self) -> Iterator[Parts]:
        is_fair = self._fairness_test()
        removable = self.original.conversation if is_fair else []
        if not self._right_agent:
            removable = [part for part in removable if part not in self._fairness.pinned]

        def holds(kept: Parts) -> bool:
            if not positions(kept, "turns") or (is_fair and not is_fair(kept)):
                return False
            if not self._fails(kept):
                return False
            return not self._right_agent or self._passes(kept, self._right_agent, _HITS)

        # A fault may be why a write is wrong, so only a right agent can show that it is idle.
        faults = enumerate(self.original.case.faults if self._right_agent else ())
        spare = [Part("faults", n) for n, fault in faults if not self._player.guards(fault.tool)]
        yield from reductions(self._best, spare, holds)
        yield from reductions(self._best, removable, holds)
        yield from reductions(self._best, self._spare_stubs(), holds)

    def _fairness_test(self) -> Callable[[Parts], bool] | None:
        """Return what a cut must meet before it is tried, or `None` if none is known to be fair."""
        rules = self._fairness
        if self._right_agent:
            return lambda kept: True
        request = self._request() if rules.lacks_something else frozenset()
        if request is None and rules.lacks_a_request:
            self.notes.append(_NO_REQUEST)
            return None
        return lambda kept: rules.allows(kept) and (request or frozenset()) <= kept

    def _request(self) -> Parts | None:
        """Return a least cut that the agent passes. It holds all that asks for what is expected."""
        rules, whole = self._fairness, self.original.whole
        spare = [part for part in self.original.conversation if part not in rules.pinned]
        # A flaky agent may fail a cut that is whole, and so needs more tries.
        tries = 1 if self.rate.failed == self.rate.trials else _FIRST_TRIALS
        # Where the other rules can do without it, it may take a third of the calls.
        stop_at = 0 if rules.lacks_a_request else self._player.left * 2 // 3

        def passes(kept: Parts) -> bool:
            is_possible = positions(kept, "turns") and rules.allows(kept)
            if not is_possible or self._player.left <= stop_at:
                return False
            return self._passes(kept, self._agent, tries)

        least = [whole, *reductions(whole, spare, rules.allows)][-1]
        spare_now = [part for part in spare if part not in least]
        known = [whole] if whole in self.passed else []
        request = next(chain(filter(passes, extensions(least, spare_now)), known), None)
        if request is None:
            return None
        request = [request, *reductions(request, spare, passes)][-1]
        return request.intersection(self.original.conversation)

    def _spare_stubs(self) -> list[Part]:
        case = self.original.case
        stubs = [Part("stubs", n) for n in range(len(case.stubs))]
        if not self._right_agent:
            stubs = list(self._fairness.idle_stubs(self._best))
        stubs = [part for part in stubs if not self._player.guards(case.stubs[part.position].tool)]
        # With no stub left, the saved case would run on the real tools.
        is_bare = self._player.lacks_answers(self.original.cut_to(self._best.difference(stubs)))
        return stubs[1:] if is_bare else stubs

    def _fails(self, kept: Parts) -> bool:
        hits = misses = 0
        while hits < _HITS and misses < self._misses * (1 + hits):
            for trial in self._play(kept, _HITS - hits, self._agent):
                shows = self._shows_failure(trial, kept)
                hits, misses = hits + shows, misses + (not shows)
        return hits >= _HITS

    def _passes(self, kept: Parts, agent: AgentOption, tries: int) -> bool:
        return any(self._play(kept, 1, agent)[0].status == "passed" for _ in range(tries))

    def _shows_failure(self, trial: Trial, kept: Parts) -> bool:
        return self._failure.is_shown_by(causes_of(trial, self.original, kept))

    def _play(
        self, kept: Parts, times: int, agent: AgentOption, reserve: int | None = None
    ) -> list[Trial]:
        """Play a cut. By default, enough calls are kept back to confirm the best one so far."""
        if reserve is None:
            best = kept if self._best == self.original.whole else self._best
            is_whole = best == self.original.whole
            reserve = 0 if is_whole else self._player.cost(self.original.cut_to(best))
            reserve *= self._repetitions
        trials = self._player.play(self.original.cut_to(kept), times, agent, reserve)
        if any(trial.status == "passed" for trial in trials):
            self.passed.add(kept)
        return trials
