"""The simulated users of a run. Each asks its model on a thread, with the agent's clock stopped."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

from casewright.core import Simulation
from casewright.core.trace import Ending
from casewright.llm import ChatModel, Meter, ModelFailure
from casewright.runner.pools.attempt import Attempt
from casewright.runner.pools.base import Pool
from casewright.runner.simulator import UserTurn, next_move
from casewright.runtime.threads import DaemonThreads
from casewright.runtime.values import describe_error

if TYPE_CHECKING:
    from casewright.core.judging import ModelUsage


class SimulatedUser:
    """The user of one attempt."""

    def __init__(self, attempt: Attempt, profile: Simulation) -> None:
        self._attempt, self._profile = attempt, profile
        self._stop = threading.Event()
        self._meter = Meter(self._stop, attempt.own_calls)
        self._reset()

    def _reset(self) -> None:
        #: An attempt that has to run again gets another builder, and all before that is void.
        self._builder = self._attempt.builder
        #: While the model is being asked, where its move or the reason for none will be put.
        self._answer: list[UserTurn | str] | None = None
        self._reasonings: list[str | None] = []
        self._last: UserTurn | None = None
        self._ended: Ending = "cut_short"

    def act(self, pool: Pool, model: ChatModel | None, threads: DaemonThreads) -> None:
        """Take one step towards the turn that the agent is waiting for, without blocking."""
        attempt = self._attempt
        if attempt.builder is not self._builder:
            self._reset()
        if self._answer:
            (move,), self._answer = self._answer, None
            self._apply_move(move, pool)
        elif self._answer is None:
            turns = self._builder.turns()
            if attempt.is_decided:
                pool.tell(attempt, None)
            elif self._last and self._last.ending:
                self._end_conversation(self._last.ending, pool)
            elif len(turns) >= self._profile.max_turns:
                self._end_conversation("max_turns", pool)
            elif model is None:
                self._apply_move("this run has no model to play it", pool)
            else:
                answer = self._answer = []
                threads.run(lambda: answer.append(self._ask_model(model, turns)))

    def _ask_model(self, model: ChatModel, turns: list[dict[str, Any]]) -> UserTurn | str:
        conversation = [
            (message["role"], message["content"]) for message in self._attempt.job.history
        ]
        for turn in turns:
            conversation += ("user", turn["input"]), ("assistant", turn["output"])
        try:
            return self._choose_move(model, conversation, len(turns))
        except ModelFailure as failure:
            return str(failure)
        except BaseException as error:  # Or the agent would wait for ever.
            return describe_error(error)

    def _choose_move(self, model: ChatModel, said: list[tuple[str, Any]], sent: int) -> UserTurn:
        """Ask what to do after `said`, in which the agent was sent so many messages."""
        return next_move(model, self._profile, said, self._meter)

    def _turn_saying(self, message: str) -> dict[str, Any]:
        return {"input": message}

    def _apply_move(self, move: UserTurn | str, pool: Pool) -> None:
        attempt = self._attempt
        if isinstance(move, UserTurn) and not (move.message or self._builder.turns()):
            move = "it said nothing to open the conversation"
        if isinstance(move, str):
            # Decisive, as half a conversation can fail checks that the whole would pass.
            attempt.obstruct(f"the simulated user failed: {move}", decisive=True)
            return pool.tell(attempt, None)
        self._last = move
        if move.message:
            self._reasonings.append(move.reasoning)
            pool.tell(attempt, self._turn_saying(move.message))
        else:
            self._end_conversation(move.ending or "no_message", pool)

    def _end_conversation(self, why: Ending, pool: Pool) -> None:
        self._ended = why
        pool.tell(self._attempt, None)

    def stop(self) -> None:
        self._stop.set()

    @property
    def usage(self) -> ModelUsage | None:
        return self._meter.usage

    def annotate(self, trace: dict[str, Any]) -> None:
        """Add what only the simulated user knows to the data of the attempt's trace."""
        if self._attempt.builder is not self._builder:
            self._reset()
        self._describe_in(trace)
        self._warn_of_ending()

    def _describe_in(self, trace: dict[str, Any]) -> None:
        simulated = trace["turns"][len(self._attempt.job.turns) :]
        for turn, reasoning in zip(simulated, self._reasonings, strict=False):
            turn["reasoning"] = reasoning
        last = self._last
        trace["simulation"] = self._profile.model_dump(exclude={"max_turns"}) | {
            "ended": self._ended,
            "reasoning": (last.reasoning or None) if last and last.ending else None,
        }

    def _warn_of_ending(self) -> None:
        checks = {bound.check.name for _, bound in self._attempt.scorer.plan.checks}
        if self._ended in ("gave_up", "max_turns") and "goal_met" not in checks:
            how = "gave up" if self._ended == "gave_up" else "ran out of turns"
            self._attempt.notices.append(
                f"the simulated user of {self._attempt.job.case_id!r} {how}, and no check "
                "minds that; add `goal_met: true`"
            )
