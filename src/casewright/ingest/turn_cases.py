"""A long conversation as a case for each turn that matters, with what came before as history."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from casewright.cases.outcome_checks import informing_tools
from casewright.checks.effects import took_effect
from casewright.core import Call, Case, Message, TraceTurn
from casewright.runtime.intercept.arguments import canonical_json, significant_args
from casewright.runtime.intercept.policy import ToolPolicy
from casewright.runtime.intercept.staleness import Footprint, may_change
from casewright.traces.sessions import TracedRun, turns_of

NO_TURN_MATTERS = "no turn made a change, or answered from a new look-up"


class SingleTurn(NamedTuple):
    """One turn of a conversation, as a run of its own."""

    #: Counted from 1.
    number: int
    run: TracedRun
    #: Reads from elsewhere in the conversation that show the world as this turn began.
    lent: list[Call]

    def placed(self, case: Case, conversation: str) -> Case:
        """Name the case that was made from this turn, and give it the conversation's lineage."""
        return case.replace(
            id=f"{conversation}-turn-{self.number}",
            title=case.title and f"{case.title}, turn {self.number}",
            source=case.source and case.source.replace(parent_case_id=conversation),
        )


def turns_that_matter(
    runs: Sequence[TracedRun], policy: ToolPolicy, lent: Sequence[Call] = ()
) -> Iterator[SingleTurn]:
    """Yield each turn that made a write, answered from a new look-up, or is where the run failed.

    `lent` are other conversations' reads, from before any of this one's writes.
    """
    turns, world = turns_of(runs), _World(policy)
    history, known = list(runs[0].trace.history), set[str]()
    calls = [turn.tool_calls or [] for _, turn in turns]
    for index, (trace, turn) in enumerate(turns):
        if turn.new_session:
            history, known = [], set()
        error = trace.error if index == len(turns) - 1 else None
        # An agent may well answer from its history what the recording looked up again.
        new = [call for call in calls[index] if _asked_and_told(call) not in known]
        is_informed = turn.answered and informing_tools(new)
        if error or is_informed or any(map(world.is_effect, calls[index])):
            alone = turn.replace(new_session=False)
            run = next((run for run in runs if run.trace is trace), runs[0])
            own = trace.replace(history=list(history), turns=[alone], error=error)
            before = [*lent, *(call for each in calls[:index] for call in each)]
            after = [call for each in calls[index + 1 :] for call in each]
            reads = world.reads_between(before, calls[index], after)
            yield SingleTurn(index + 1, run._replace(trace=own), reads)
        history += messages_of(turn)
        known.update(_asked_and_told(call) for call in calls[index] if not call.nested)


def messages_of(turn: TraceTurn) -> list[Message]:
    """Return a turn as history: what was asked, the agent's own calls, and its reply."""
    messages = [Message(role="user", content=turn.input)]
    for call in turn.tool_calls or ():
        if not call.nested and call.args is not None and (call.has_result or call.error):
            content = f"Error: {call.error}" if call.error else call.result
            messages.append(Message(role="tool", tool=call.name, args=call.args, content=content))
    if turn.answered and turn.output not in (None, ""):
        messages.append(Message(role="assistant", content=turn.output))
    return messages


def _asked_and_told(call: Call) -> str:
    return canonical_json([call.name, call.args, call.result, call.error])


class _World:
    """Tells which of a conversation's reads still hold, or hold already, as one turn begins."""

    def __init__(self, policy: ToolPolicy) -> None:
        self._policy = policy

    def is_effect(self, call: Call) -> bool:
        return not self._is_read(call) and took_effect(call)

    def reads_between(self, before: list[Call], own: list[Call], after: list[Call]) -> list[Call]:
        """Return the reads around a turn that no write separates from its start, and it lacks."""
        later = list(self._unchanged([*own, *after]))
        own_ids = set(map(id, own))
        found = {self._key(call): call for call in later if id(call) in own_ids}
        for call in (*self._unchanged(before[::-1]), *later):  # The nearest of equal reads wins.
            found.setdefault(self._key(call), call)
        return [call for call in found.values() if id(call) not in own_ids]

    def _unchanged(self, calls: list[Call]) -> Iterator[Call]:
        """Yield the whole reads that none of the writes before them in `calls` may change."""
        writes: list[Footprint] = []
        for call in calls:
            is_whole = call.args is not None and (call.has_result or call.error)
            if self.is_effect(call):
                writes.append(self._footprint(call))
            elif is_whole and self._is_read(call) and call.name not in self._policy.by_order:
                read = self._footprint(call)
                if not (call.nested or any(may_change(write, read) for write in writes)):
                    yield call

    def _is_read(self, call: Call) -> bool:
        return self._policy.kind_of(call.name, call.kind, call.args) == "read"

    def _footprint(self, call: Call) -> Footprint:
        args = significant_args(call.args or {}, {}, self._policy.ignore.get(call.name, ()))
        return Footprint(call.name, args, call.error or call.result, bool(call.args))

    @staticmethod
    def _key(call: Call) -> str:
        return canonical_json([call.name, call.args])
