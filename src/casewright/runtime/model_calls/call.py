"""One try of a request to a model, watched from its sending to the end of its reply."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from casewright.runtime.context import setting
from casewright.runtime.intercept.batches import note_reply
from casewright.runtime.intercept.recorder import Recorder, current, own_recorder, possible_trials
from casewright.runtime.model_calls import outages
from casewright.runtime.model_calls.decisions import Forwarding, ModelAnswer
from casewright.runtime.model_calls.outage_log import OutageLog
from casewright.runtime.model_calls.reply import ModelReply
from casewright.runtime.model_calls.request import ModelRequest, model_request
from casewright.runtime.model_calls.routing import decision_on
from casewright.runtime.model_calls.step_log import StepLog
from casewright.runtime.values import class_names

#: A client that was given to `wrap_llm` is making the request.
wrapped: ContextVar[bool] = ContextVar("casewright_wrapped", default=False)
#: One HTTP library may send through another.
_sending: ContextVar[bool] = ContextVar("casewright_sending", default=False)
_NEVER_SENT = frozenset(
    {
        *("ConnectError", "ConnectTimeout", "PoolTimeout", "ProxyError", "LocalProtocolError"),
        *("UnsupportedProtocol", "ClientConnectorError", "ConnectionRefusedError"),
        *("EndpointConnectionError", "ConnectTimeoutError", "NewConnectionError"),
    }
)


class WatchedCall:
    """Tells each recorder's logs what became of the request. It never changes the reply."""

    def __init__(
        self,
        request: ModelRequest,
        recorders: list[Recorder],
        trials: list[Recorder],
        answer: ModelAnswer | None = None,
    ):
        self.reply = ModelReply(request)
        #: What the agent is to be given, if the request must not be sent.
        self.answer = answer
        #: Is told the reply, if it may be recorded.
        self.forwarding: Forwarding | None = None
        self._at_once = wrapped.get()
        self._status, self._ended = 0, False
        # A replayed call says nothing of how the provider is doing.
        logs = [] if answer else [OutageLog.of(each, each in trials) for each in recorders]
        self._tries = [(log, log.began(request)) for log in logs]
        self._steps = None
        self._recorders = recorders
        if request.billed and len(recorders) == 1 and _owns_this_call(recorders[0]):
            log = StepLog.of(recorders[0])
            self._steps = log, log.begin(self._abandon)
        elif request.billed:
            for recorder in recorders:
                StepLog.of(recorder).has_unowned_call = True

    @classmethod
    def begin(
        cls, method: Any, url: Any, body: Any, read_body: Callable[[], Any] | None = None
    ) -> WatchedCall | None:
        """Start watching, if this is a model call of a trial, or of a wrapped client in a trace.

        `read_body` gives a body that is not at hand, should it have to be recorded or replayed.
        """
        if _sending.get():
            return None
        trials = possible_trials()
        decision = decision_on(method, url, read_body or (lambda: body), trials)
        answer = decision if isinstance(decision, ModelAnswer) else None
        if answer:  # Parsing the prompt again would tell no more.
            body = {"model": answer.used.get("model", "unknown"), "input": ""}
        call = cls.watching(method, url, body, trials, answer)
        if decision and not call:
            call = cls(ModelRequest(0, billed=False), [], [], answer)
        if call and isinstance(decision, Forwarding):
            call.forwarding = decision
        return call

    @classmethod
    def watching(
        cls,
        method: Any,
        url: Any,
        body: Any,
        trials: list[Recorder],
        answer: ModelAnswer | None = None,
    ) -> WatchedCall | None:
        """Do as `begin` does, for a call of one of `trials` that has been decided on."""
        is_wrapped = wrapped.get()
        request = (trials or is_wrapped) and model_request(method, url, body, wrapped=is_wrapped)
        if not request:
            return None
        recorders = trials
        if is_wrapped:
            recorder = current()
            recorders = [recorder] if recorder else []
        return cls(request, recorders, trials, answer) if recorders else None

    @contextmanager
    def sending(self) -> Iterator[None]:
        try:
            with setting(_sending, True):
                yield
        except BaseException as error:
            self.raised(error)
            raise

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Note an error that is raised while the reply is read."""
        # No `finally`: a dropped stream is closed by the garbage collector, which may strike
        # while this thread is in the middle of sending another event.
        try:
            yield
        except Exception as error:
            self.raised(error)
            raise

    def answered(self, status: int, content_type: str = "") -> None:
        self._status = status
        if self.forwarding:
            self.forwarding.answered(status, content_type)
        if 200 <= status < 300:
            self.reply.expect(content_type)
            return
        kind = outages.outage_in_status(status)
        self._end(kind and f"{kind}: HTTP {status}", served=False)

    def feed(self, piece: bytes) -> None:
        if self.forwarding:
            self.forwarding.feed(piece)
        self.reply.feed(piece)
        if self.reply.over:
            self.close()

    def close(self) -> None:
        """End the call, once the whole reply has come."""
        reply = self.reply
        if self.forwarding:
            self.forwarding.outer_usage = reply.outer_usage
            self.forwarding.end()
        status = self._status
        only_body_tells = status >= 400 and not outages.outage_in_status(status)
        if only_body_tells and (kind := outages.outage_in_status(status, reply.text)):
            for log, sent in self._tries:
                log.failed(sent, f"{kind}: HTTP {status}")
        if self._ended:
            return
        reply.close()
        if reply.error and outages.blames_the_request(reply.error):
            for log, _ in self._tries:
                log.stream_error = f"the model's reply ended in the error {reply.error}"
            self._end(None)
        elif reply.error or reply.ended_early:
            self._end(f"{outages.BROKE_OFF}: {reply.error or 'the stream ended early'}")
        else:
            self._end(None, succeeded=True)

    def raised(self, error: BaseException) -> None:
        """End the call with an error. If it was sent, its tokens are unknown and not zero."""
        if self.forwarding:
            self.forwarding.fail()
        if outages.is_credentials_error(error):
            self._end(f"{outages.BAD_KEY}: {type(error).__name__}", served=False)
            return
        if outages.is_network_error(error):
            kind = outages.BROKE_OFF if self._status else outages.DOWN
            reason: str | None = f"{kind}: {type(error).__name__}"
        else:
            reason = outages.find_outage(error)
        never_sent = any(class_names(link) & _NEVER_SENT for link in outages.error_chain(error))
        self._end(reason, served=not never_sent)

    def tee(self, pieces: Iterator[bytes]) -> Iterator[bytes]:
        """Yield the pieces of a reply, and read each on its way to the agent."""
        with self.reading():
            for piece in pieces:
                self.feed(piece)
                yield piece
        self.close()

    async def tee_async(self, pieces: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        with self.reading():
            async for piece in pieces:
                self.feed(piece)
                yield piece
        self.close()

    def _step(self) -> dict[str, Any]:
        if not (self.answer and self.answer.used):
            return self.reply.step()
        return {name: value for name, value in self.answer.used.items() if name != "ms"}

    def _abandon(self) -> None:
        self._end(None, succeeded=bool(self._status))

    def _end(self, outage: str | None, served: bool = True, *, succeeded: bool = False) -> None:
        if self._ended:
            return
        self._ended = True
        if self._steps:
            note_reply(self._recorders[0], self.reply.tools)
            steps, entry = self._steps
            if served:
                cut_off = not self.reply.final
                steps.end(entry, self._step(), cut_off=cut_off, at_once=self._at_once)
            else:
                steps.discard(entry)
        for log, sent in self._tries:
            if outage:
                log.failed(sent, outage)
            elif succeeded:
                log.succeeded(sent)
            else:
                log.ended(sent)


def _owns_this_call(recorder: Recorder) -> bool:
    return recorder.alone or recorder is own_recorder()
