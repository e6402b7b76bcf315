"""A chat with the agent that outlives the request that began it."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Sequence
from typing import Any

from casewright.authoring.chat import Chat, ChatTurn
from casewright.core import Suite, digest
from casewright.errors import CasewrightError, Problem
from casewright.ingest.add_cases import Destination

#: A quick reply comes with the request's answer. The page asks again for a slower one.
_WAIT_S = 0.3


class ChatSession:
    """A chat whose waiting is done on a thread of its own, so that no page waits with it."""

    def __init__(
        self,
        key: str,
        suite: Suite,
        params: dict[str, Any],
        approve: Sequence[str] = (),
        deny: Sequence[str] = (),
    ) -> None:
        self.key, self.suite, self.params = key, suite, params
        self._approve, self._deny = approve, deny
        #: The values that are not to be masked.
        self.kept: set[str] = set()
        self._dropped: dict[str, ChatTurn] = {}
        self.chat: Chat | None = None
        self.pending: str | None = None
        self.failed: ChatTurn | None = None
        self.problems: list[Problem] = []
        self.closed = self.saved = False
        self._lock = threading.Lock()
        self._thread = threading.Thread()
        self._in_background(self._connect)

    @property
    def busy(self) -> bool:
        return self._thread.is_alive()

    def idle_chat(self) -> Chat:
        if self.busy:
            raise CasewrightError("the agent is still working", "wait for it, or stop the chat")
        if self.chat is None:
            raise CasewrightError(self.problems or "the chat is closed")
        return self.chat

    def send(self, message: str) -> None:
        with self._lock:
            chat = self.idle_chat()

            def exchange() -> None:
                turn = chat.send(message)
                self.failed = turn if turn.error else None

            self.pending, self.failed = message, None
            self._in_background(exchange)

    @staticmethod
    def state_of(turns: Sequence[ChatTurn]) -> str:
        """Return a mark that changes whenever a page would show these turns differently."""
        return digest([[turn.key, turn.expected] for turn in turns])[:16]

    def correct(self, key: str, answer: Any, seen: str) -> None:
        with self._lock:
            number, turn = self._find(key)
            if seen != self.state_of([turn]):
                message = "this answer has been changed in another tab"
                raise CasewrightError(Problem(message, code="stale"))
            self.idle_chat().correct(number, answer=answer)

    def drop(self, key: str) -> None:
        with self._lock:
            number, turn = self._find(key)
            self.idle_chat().drop(number)
            self._dropped[key] = turn

    def put_back(self, key: str) -> None:
        with self._lock:
            if key in self._dropped:
                self.idle_chat().put_back(self._dropped.pop(key))

    def _find(self, key: str) -> tuple[int, ChatTurn]:
        for number, turn in enumerate(self.idle_chat().turns, 1):
            if turn.key == key:
                return number, turn
        raise CasewrightError(Problem("this turn has been removed already", code="stale"))

    def close(self) -> None:
        self.closed = True
        if self.chat:
            self.chat.close()
            self._thread.join(_WAIT_S)

    def end(self) -> None:
        """Close it for good. What was said and not saved goes to `.casewright/chats/`."""
        self.close()
        if self.chat and self.chat.turns and not self.saved:
            try:
                self.chat.put_aside(Destination())
            except CasewrightError as error:
                logging.getLogger("casewright").warning("an unsaved chat is lost: %s", error)

    def _connect(self) -> None:
        self.chat = Chat(self.suite, params=self.params, approve=self._approve, deny=self._deny)
        if self.closed:
            self.chat.close()

    def _in_background(self, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except CasewrightError as error:
                self.problems = [] if self.closed else error.problems
            finally:
                self.pending = None

        self.problems, self._thread = [], threading.Thread(target=guarded, daemon=True)
        self._thread.start()
        self._thread.join(_WAIT_S)
