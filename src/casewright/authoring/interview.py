"""Putting one question to the real agent, and staying until it has been answered."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

from casewright import stored_advice
from casewright.cases.question_detection import asks_back, invented_ids, may_ask_back, only_asks
from casewright.cases.recordings import CapturedCase
from casewright.core import Review, Simulated, Simulation, Suite
from casewright.extraction.extract import Extract
from casewright.ingest.transcript import Transcript
from casewright.llm import ChatModel, Meter, ModelFailure
from casewright.runner.simulator import UserTurn, next_move
from casewright.runs.live_agent import LiveAgent, has_own_worker

_GRACE_S = 2
_PLAIN_USER = "Someone with one question, who answers what the agent asks and asks nothing more"


class QuestionSkipped(Exception):
    """A question makes no case, for this reason."""


class GenerationTask(NamedTuple):
    """What one case is to be about."""

    question: str
    domain: str | None
    ids: dict[str, Any]
    persona: str | None
    #: Ends the case's id, so that asking the same again adds nothing.
    mark: str = ""
    #: The customer's rows, on a copy of which the agent is asked.
    extract: Extract | None = None


#: A case that is not yet named or masked, with warnings, or why there is none.
Outcome = tuple[CapturedCase, list[str]] | QuestionSkipped


@dataclass(frozen=True)
class Interviewer:
    suite: Suite
    model: ChatModel | None
    meter: Meter
    max_turns: int
    snapshot: bool

    def interview_all(
        self, work: list[tuple[GenerationTask, bool]], first: LiveAgent
    ) -> Generator[tuple[int, Outcome], None, None]:
        """Yield each task's index and outcome as it ends. `work` says which suites have a judge."""
        waiting, suite = deque(enumerate(work)), self.suite
        done: SimpleQueue[tuple[int, Outcome] | BaseException] = SimpleQueue()

        def serve(is_first: bool) -> None:
            try:
                with closing(first if is_first else first.another()) as agent:
                    while not first.closing.is_set() and (item := _next_of(waiting)):
                        try:
                            done.put((item[0], self._interview_on_data(agent, *item[1])))
                        except QuestionSkipped as lack:
                            done.put((item[0], lack))
            except BaseException as error:
                done.put(error)

        # An agent in this process would not know which conversation a thread's call is from.
        most = min(suite.concurrency, suite.workers) if has_own_worker(suite) else 1
        threads = [
            Thread(target=serve, args=(n == 0,), daemon=True) for n in range(min(most, len(work)))
        ]
        try:
            for thread in threads:
                thread.start()
            for _ in work:
                if isinstance(outcome := done.get(), BaseException):
                    raise outcome
                yield outcome
        finally:
            first.closing.set()
            self.meter.stop.set()
            for thread in threads:
                thread.join(_GRACE_S)

    def _interview_on_data(self, agent: LiveAgent, task: GenerationTask, judged: bool) -> Outcome:
        if not task.extract:
            return self._interview(agent, task, judged)
        with closing(agent.another(task.extract.for_suite(self.suite).data)) as own:
            return self._interview(own, task, judged)

    def _interview(self, agent: LiveAgent, task: GenerationTask, judged: bool) -> Outcome:
        transcript = Transcript(self.suite, task.ids)
        user = Simulation(
            persona=task.persona or _PLAIN_USER,
            goal=f"Get a full answer to: {task.question}",
            traits={"knows these ids": task.ids} if task.ids else {},
        )
        try:
            move = self._converse(task, user, transcript, agent)
        finally:
            agent.hang_up()
        replies = [turn.output for turn in transcript.turns]
        ended = (move.ending or "stop") if move else "max_turns"
        ending = Simulated(persona=user.persona, goal=user.goal, ended=ended)
        if ending.unmet and not task.persona:
            raise QuestionSkipped(f"the agent asked for more, and {ending.unmet}")
        # With no persona, each turn but the last exists only because the agent asked something.
        unchecked = {
            n for n, reply in enumerate(replies[:-1]) if not task.persona or asks_back(reply)
        }
        # A model that read the last reply and was content knows better than a guess.
        was_read = move and move.stop and not (move.message or move.gave_up)
        if (only_asks if was_read else asks_back)(replies[-1]):
            unchecked.add(len(replies) - 1)
        if len(unchecked) == len(replies):
            hint = "" if self.model else f"; {stored_advice.GIVE_SIMULATOR}"
            raise QuestionSkipped(f"the agent only asked a question back{hint}")
        labels = {
            "domain": task.domain,
            "source": {"kind": "generated"},
            "metadata": {"persona": task.persona} if task.persona else {},
        }
        capture, warnings = transcript.capture(
            labels, judged=judged, snapshot=self.snapshot, unchecked=unchecked
        )
        doubts = [ending.unmet] if ending.unmet else []
        if len(replies) - 1 not in unchecked and asks_back(replies[-1]):
            doubts.append("the last reply may be a question back, and no answer")
        if doubts:
            review = {"status": "needs_review", "notes": f"{'; '.join(doubts).capitalize()}."}
            capture = capture._replace(case=capture.case.replace(review=Review.from_data(review)))
        return capture, warnings + doubts

    def _converse(
        self, task: GenerationTask, user: Simulation, transcript: Transcript, agent: LiveAgent
    ) -> UserTurn | None:
        """Talk until the user stops. Return their last move, or `None` if the turns ran out."""
        move = UserTurn(message=task.question)
        while move.message:
            turn = transcript.send(agent, move.message)
            if turn.error:
                raise QuestionSkipped(turn.error)
            if turn.output is None or (isinstance(turn.output, str) and not turn.output.strip()):
                raise QuestionSkipped("the agent's reply was empty")
            if move.ending or not self.model or not (task.persona or may_ask_back(turn.output)):
                break
            if len(transcript.turns) >= self.max_turns:
                return None if task.persona or asks_back(turn.output) else move
            move = self._next_user_turn(self.model, user, transcript)
        return move

    def _next_user_turn(
        self, model: ChatModel, user: Simulation, transcript: Transcript
    ) -> UserTurn:
        known = [user.to_data(), *(content for _, content in transcript.said)]
        for _ in range(2):
            try:
                move = next_move(model, user, transcript.said, self.meter)
            except ModelFailure as failure:
                raise QuestionSkipped(f"the simulated user failed: {failure}") from None
            if not (invented := invented_ids(move.message or "", known)):
                return move
            reminder = {"does not have, and must not make up": invented}
            user = user.replace(traits=user.traits | reminder)
        hint = stored_advice.GIVE_IDS
        raise QuestionSkipped(
            f"the simulated user kept making up an id, which was not sent; {hint}"
        )


def _next_of(waiting: deque[tuple[int, Any]]) -> tuple[int, Any] | None:
    with suppress(IndexError):
        return waiting.popleft()
    return None
