"""The loop of a run: keep the pool full, score what it returns, and hand on each trial."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from casewright import stored_advice
from casewright.core import Trace, Trial
from casewright.runner.pools.attempt import Attempt
from casewright.runner.pools.base import Pool
from casewright.runtime.threads import DaemonThreads
from casewright.scoring.case_scorer import Evidence
from casewright.scoring.queue import ScoringQueue

if TYPE_CHECKING:
    from casewright.llm import ChatModel
    from casewright.llm.pacing import RateLimiter
    from casewright.runner.simulated_users import SimulatedUser

_TICK_S = 0.01
#: The pool cannot wake the loop for a trial that a thread has scored, so the loop looks oftener.
_SCORING_TICK_S = 0.0005
_UNSEEN_BY_STUBS = (
    "this case has stubs, but no tool can be intercepted; mark them with @casewright.tool"
)
_UNSEEN_IN_REPLAY = (
    "this case replays a snapshot, but none of the agent's tools can be intercepted; "
    + stored_advice.MARK_TOOLS
)


def play_all(
    pool: Pool,
    attempts: Iterator[Attempt],
    concurrency: int,
    labels: dict[str, Any],
    on_tick: Callable[[Collection[Attempt]], None],
    stop: threading.Event | None = None,
    simulator: ChatModel | None = None,
    pace: RateLimiter | None = None,
) -> Iterator[tuple[Attempt, Trial]]:
    """Play the attempts, and yield each with its trial as it ends. `labels` go in every trace.

    `on_tick` is called every few milliseconds, with the attempts that are under way.
    """
    scoring = ScoringQueue[Attempt]()
    playing: dict[int, Attempt] = {}
    users: dict[int, SimulatedUser] = {}
    threads = DaemonThreads()
    may_look_ahead = True
    with scoring, ExitStack() as cleanup:
        cleanup.callback(_stop_users, users, threads)
        while not (stop and stop.is_set()):
            capacity = concurrency if scoring.pending <= concurrency else 0
            lookahead = pool.lookahead
            while len(playing) < capacity + (lookahead if may_look_ahead else 0):
                if (attempt := next(attempts, None)) is None:
                    break
                playing[attempt.number] = attempt
                if profile := attempt.scorer.case.simulate:
                    from casewright.runner.simulated_users import SimulatedUser

                    users[attempt.number] = SimulatedUser(attempt, profile)
                elif attempt.job.open:
                    from casewright.runner.script_follower import ScriptFollower

                    users[attempt.number] = ScriptFollower(attempt)
                if pace:
                    attempt.job.paced = True
                may_look_ahead = may_look_ahead and _can_wait_in_a_batch(attempt)
                pool.submit(attempt)
            if not (playing or scoring.pending):
                return
            for attempt in pool.wait(_SCORING_TICK_S if scoring.pending else _TICK_S):
                del playing[attempt.number]
                evidence = _evidence_of(attempt, labels, users.pop(attempt.number, None))
                scoring.submit(attempt, attempt.scorer, attempt.job.repetition, evidence)
            for number, user in users.items():
                if playing[number].awaits_turn:
                    user.act(pool, simulator, threads)
            if pace:
                _release_paced(pool, playing.values(), pace)
            yield from scoring.take()
            on_tick(playing.values())


def _can_wait_in_a_batch(attempt: Attempt) -> bool:
    """Whether it needs nothing of earlier trials, and neither a model nor a thread of ours."""
    job = attempt.job
    return not (job.pauses or job.extension or job.model_calls or attempt.scorer.is_slow)


def _release_paced(pool: Pool, playing: Collection[Attempt], pace: RateLimiter) -> None:
    """Let waiting attempts call the agent, oldest first, as far as the rate limit allows."""
    for attempt in playing:
        if attempt.awaits_rate_limit:
            if not pace.take(time.monotonic()):
                return
            pool.tell(attempt, {})


def _stop_users(users: dict[int, SimulatedUser], threads: DaemonThreads) -> None:
    for user in users.values():
        user.stop()
    threads.close()


def _evidence_of(attempt: Attempt, labels: dict[str, Any], user: SimulatedUser | None) -> Evidence:
    job, turns = attempt.job, attempt.builder.turns()
    if user:
        user.stop()
    usage = user.usage if user else None
    if not (attempt.failure or (turns and turns[0]["answered"])):  # The agent never ran.
        return Evidence(None, attempt.obstacle, attempt.log, usage)
    if (job.snapshot or job.stubs) and not attempt.builder.visible:
        attempt.obstruct(_UNSEEN_BY_STUBS if job.stubs else _UNSEEN_IN_REPLAY)
    if reason := attempt.model_calls.went_round(job.model_calls, attempt.failure):
        attempt.obstruct(reason, decisive=True)
    trace: dict[str, Any] = {
        "id": job.session_id,
        "session_id": job.session_id,
        "started_at": attempt.started_at,
        "now": job.now,
        "params": job.params,
        "history": job.history,
        "turns": turns,
        "error": attempt.failure,
        "metadata": labels | {"case_id": job.case_id, "repetition": job.repetition},
    }
    if attempt.data_states:
        trace["data"] = attempt.data_states
    if attempt.tunables:
        trace["metadata"]["tunable"] = list(map(list, attempt.tunables))
    if user:
        user.annotate(trace)
    return Evidence(
        Trace.model_validate(trace), attempt.final_obstacle, attempt.log, usage, attempt.own_calls
    )
