"""Whether a case's outcomes differ by chance, or because something changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import groupby

from casewright.core.case_history import HistoryVerdict, RunOutcomes
from casewright.core.hashing import digest
from casewright.core.report import RunInfo

#: A flaky case has settled once chance would give its latest streak less often than this.
_SETTLED = 0.01


def verdict_of(runs: Sequence[RunOutcomes]) -> HistoryVerdict:
    """Classify a case's history from its `runs`, oldest first."""
    trials = [
        (conditions, status == "passed")
        for run, statuses in runs
        for conditions in [_conditions(run)]
        for status in statuses
        if status != "error"
    ]
    streaks = [passed for passed, _ in groupby(passed for _, passed in trials)]
    if not streaks:
        return "unknown"
    if len(streaks) == 1:
        return "passing" if streaks[0] else "failing"
    alike: dict[Hashable, list[bool]] = defaultdict(list)
    for conditions, passed in trials:
        alike[conditions].append(passed)
    if mixed := {conditions for conditions, own in alike.items() if len(set(own)) == 2}:
        last = max(n for n, (conditions, _) in enumerate(trials) if conditions in mixed)
        since = [passed for _, passed in trials[last + 1 :]]
        streak = len(list(next(groupby(reversed(since)))[1])) if since else 0
        before = [passed for conditions in mixed for passed in alike[conditions]]
        if _chance_of_streak(before.count(streaks[-1]), len(before), streak) >= _SETTLED:
            return "flaky"
    elif len(streaks) > 2:
        return "varies"
    return "fixed" if streaks[-1] else "broke"


def _chance_of_streak(hits: int, trials: int, length: int) -> float:
    """Use Laplace's rule of succession, which allows for a rate that few trials leave in doubt."""
    chance = 1.0
    for done in range(length):
        chance *= (hits + done + 1) / (trials + done + 2)
    return chance


def _conditions(run: RunInfo) -> Hashable:
    """Return a key that is equal only for runs known to have had the same code and models."""
    # A commit says nothing of what a server runs, but a `config` can name its release.
    is_remote = "://" in (run.agent or "") and not run.config
    if run.git_sha is None or run.git_dirty or is_remote:
        return run.id
    settings = run.agent, run.model, run.judge, run.simulator, run.tools, run.timeout_s
    return run.git_sha, run.code_hash, digest(run.config), *settings
