"""A live chat with an agent, which can be put right and saved as a case."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Self

from casewright.core import Case, Suite
from casewright.core.environment.approvals import ApprovalAnswer
from casewright.errors import CasewrightError
from casewright.extraction.extract import CustomerRows, extract_rows
from casewright.files.atomic import local_subfolder
from casewright.files.text import PathLike
from casewright.ingest.add_cases import Destination
from casewright.ingest.case_writer import CaseWriter, Saved
from casewright.ingest.transcript import ChatTurn as ChatTurn
from casewright.ingest.transcript import Transcript
from casewright.runs.agents import AgentOption
from casewright.runs.live_agent import LiveAgent, suite_to_talk_to

_UNCHANGED: Any = object()


def _answers(approve: Sequence[str], deny: Sequence[str]) -> list[ApprovalAnswer]:
    yes, no = ([tools] if isinstance(tools, str) else tools for tools in (approve, deny))
    if both := sorted({*yes} & {*no}):
        raise CasewrightError(f"{both[0]} cannot be both approved and denied", "give it as one")
    return [ApprovalAnswer(tool=t, answer="yes" if t in yes else "no") for t in (*yes, *no)]


class Chat:
    """A conversation with a suite's agent, or with `agent`, on its real tools.

    The agent runs in a worker, unless it is given as a Python object. Close the chat, or use it in
    a `with` block. Turns are numbered from 1. A request for approval gets a yes if its tool is in
    `approve`, and a no if it is in `deny`. With `customer`, the tools work on a copy of those rows
    of a live database, and a saved case has them as its data.
    """

    def __init__(
        self,
        suite: Suite | PathLike | None = None,
        *,
        agent: AgentOption = None,
        params: Mapping[str, Any] | None = None,
        model: str | None = None,
        timeout_s: float | None = None,
        approve: Sequence[str] = (),
        deny: Sequence[str] = (),
        customer: CustomerRows | None = None,
    ) -> None:
        self.suite = suite_to_talk_to(suite, agent, model)
        wanted = customer and customer.with_params(params or {})
        self._extract = wanted and extract_rows(wanted, self.suite.data)
        playing = self._extract.for_suite(self.suite) if self._extract else self.suite
        self._transcript = Transcript(playing, params or {}, _answers(approve, deny))
        self._lock = threading.Lock()
        self._agent = LiveAgent(playing, timeout_s)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def params(self) -> dict[str, Any]:
        return dict(self._transcript.params)

    @property
    def turns(self) -> list[ChatTurn]:
        return list(self._transcript.turns)

    @property
    def warnings(self) -> list[str]:
        unused = self._agent.unused(params=self.params, model=self.suite.model)
        notes = self._extract.notes if self._extract else []
        return list(dict.fromkeys([*unused, *notes, *self._agent.notices]))

    def send(self, input: Any) -> ChatTurn:
        """Wait for the agent's reply, for at most `timeout_s`. The chat outlives an `error`."""
        with self._lock:
            return self._transcript.send(self._agent, input)

    def correct(self, number: int, *, answer: Any = _UNCHANGED, input: Any = _UNCHANGED) -> None:
        """Change what the case will expect at a turn, or what it will say. The agent is not run."""
        with self._lock:
            if answer is not _UNCHANGED:
                self._transcript.expect(number, answer)
            if input is not _UNCHANGED:
                self._transcript.reword(number, input)

    def drop(self, number: int) -> None:
        """Take a turn out of the case and of `history`. What the agent did is not undone."""
        with self._lock:
            self._transcript.drop(number, remembered="session_id" in self._agent.info.takes)

    def put_back(self, turn: ChatTurn) -> None:
        """Return a dropped turn to its place."""
        with self._lock:
            self._transcript.put_back(turn)

    def draft(self) -> Case:
        """Return the case that `save` would write, before masking."""
        with self._lock:
            return self._transcript.capture({}, judged=False, snapshot=True)[0].case

    def save(
        self,
        destination: Destination,
        *,
        id: str | None = None,
        title: str | None = None,
        description: str | None = None,
        tags: Sequence[str] = (),
        domain: str | None = None,
        snapshot: bool = True,
    ) -> Saved:
        """Write the chat as a case that expects its answers. A new suite gets this one's settings.

        Without an `id`, the case is named after its first message.
        """
        labels = {"title": title, "description": description, "tags": list(tags), "domain": domain}
        return self._save(CaseWriter(destination, self.suite), id, labels, snapshot)

    def require_savable(
        self,
        destination: Destination,
        *,
        id: str | None = None,
        snapshot: bool = True,
        **labels: Any,
    ) -> None:
        """Raise now what `save` would raise about these arguments, before any talk is wasted."""
        writer = CaseWriter(destination, self.suite)
        case = Case.from_data({"id": "chat" if id is None else id, **labels})
        if id is not None and writer.free_id(case.id) != case.id:
            raise CasewrightError(f"the suite already has a case {id!r}", "choose another id")

    def put_aside(self, meant_for: Destination) -> Saved:
        """Save the chat as a suite of its own in `.casewright/chats/`, masked as it would be."""
        name = f"{datetime.now():%Y%m%d-%H%M%S}-{os.urandom(2).hex()}.yaml"
        path = local_subfolder("chats") / name
        aside = replace(meant_for, save=path, into=None, name=None, version=None, dry_run=False)
        # Checks of the user's own may not be found from there.
        return self._save(
            CaseWriter(aside, self.suite.replace(imports=[], expect={})), None, {}, True
        )

    def close(self) -> None:
        """Stop the agent, even while another thread waits for it. The chat can still be saved."""
        self._agent.closing.set()
        with self._lock:
            self._agent.close()

    def _save(
        self, writer: CaseWriter, id: str | None, labels: dict[str, Any], snapshot: bool
    ) -> Saved:
        with self._lock:
            capture, warnings = self._transcript.capture(
                labels, judged=writer.judged, snapshot=snapshot
            )
        if self._extract:
            capture = capture._replace(case=self._extract.for_case(capture.case))
        id = writer.free_id(writer.name_of(capture)) if id is None else id
        named = capture.case.replace(id=Case(id=id).id)
        return writer.add([capture._replace(case=named)], warnings)
