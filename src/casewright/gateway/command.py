"""One trial's process of a command agent, and the lines of JSON that it is spoken to in.

Turns go to its stdin. Replies come back through a named pipe, so nothing that it prints can be
taken for one, and wrappers such as `npx` that close unknown descriptors do no harm.
"""

from __future__ import annotations

import json
import os
import selectors
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from casewright.gateway.process import SupervisedProcess
from casewright.limits import MAX_PRINTED_BYTES, MAX_TRACE_BYTES, MB
from casewright.runtime.events import BackingOff
from casewright.runtime.http.reply import BadReply
from casewright.runtime.intercept.recorder import Recorder, Undecided
from casewright.runtime.values import parse_json

PROTOCOL = 1
#: How long the process has to exit, once its input has ended.
EXIT_GRACE_S = 3.0
_CHECK_EVERY_S = 0.01
_CHUNK = 1 << 16
_HOW_TO_REPLY = "a reply is one line of JSON, appended to the file that CASEWRIGHT_REPLIES names"


class AgentProcess:
    def __init__(
        self,
        command: Sequence[str],
        folder: str,
        environment: Mapping[str, str],
        recorder: Recorder,
        log: Callable[[str], None],
    ) -> None:
        self._recorder = recorder
        self._turns = 0
        self._received = bytearray()
        self._pipe = Path(tempfile.mkdtemp(prefix="casewright-agent-"), "replies")
        os.mkfifo(self._pipe, 0o600)
        # Open for writing too, so that the agent may close it after each reply.
        self._replies = os.open(self._pipe, os.O_RDWR | os.O_NONBLOCK)
        environment = {**environment, "CASEWRIGHT_REPLIES": str(self._pipe)}
        try:
            self._process = SupervisedProcess(
                command, folder, environment, log, temporary=self._pipe
            )
        except OSError as error:
            self._remove_pipe()
            raise Undecided(f"cannot start {command[0]}: {error.strerror}") from None
        os.set_blocking(self._process.input.fileno(), False)

    def ask(self, turn: dict[str, Any]) -> dict[str, Any]:
        """Send a turn, and return its reply."""
        self._turns += 1
        line = json.dumps({"protocol": PROTOCOL, "id": self._turns, **turn}) + "\n"
        reply = parse_json(self._exchange(line.encode()))
        if not isinstance(reply, dict):
            raise BadReply(f"the agent's reply is not a JSON object; {_HOW_TO_REPLY}")
        if reply.get("id") != self._turns:
            raise BadReply(f"the agent's reply must have its turn's `id`, which is {self._turns}")
        return reply

    def _exchange(self, line: bytes) -> bytes:
        process, unsent = self._process, memoryview(line)
        began, waited_s = time.perf_counter(), self._recorder.waited_s
        is_starting = self._turns == 1
        with selectors.DefaultSelector() as selector:
            selector.register(self._replies, selectors.EVENT_READ)
            selector.register(process.input, selectors.EVENT_WRITE)
            while True:
                has_exited = process.child.poll() is not None  # First, or a last reply is missed.
                if (reply := self._take_line()) is not None:
                    return reply
                self._require_running(has_exited)
                if unsent and not (unsent := self._send(unsent)):
                    selector.unregister(process.input)
                if is_starting := is_starting and bool(unsent or self._unread_bytes()):
                    # Loading its code is no part of the latency, just as for a Python agent.
                    self._recorder.waited_s = waited_s + time.perf_counter() - began
                selector.select(_CHECK_EVERY_S)

    def _send(self, unsent: memoryview) -> memoryview:
        try:
            return unsent[os.write(self._process.input.fileno(), unsent) :]
        except BlockingIOError:
            return unsent
        except BrokenPipeError:  # It is exiting, which is reported with its exit code.
            return unsent[:0]

    def _unread_bytes(self) -> int:
        import fcntl  # Not every system has these.
        import termios

        count = fcntl.ioctl(self._process.input, termios.FIONREAD, bytes(4))
        return int.from_bytes(count, sys.byteorder)

    def _take_line(self) -> bytes | None:
        received, searched = self._received, 0
        while True:
            if (end := received.find(b"\n", searched)) >= 0:
                line, searched = bytes(received[:end]), 0
                del received[: end + 1]
                if line.strip():
                    return line
                continue
            if (searched := len(received)) > MAX_TRACE_BYTES:
                raise BadReply(f"the reply is larger than {MAX_TRACE_BYTES // MB} MB")
            try:
                received += os.read(self._replies, _CHUNK)
            except BlockingIOError:
                return None

    def _require_running(self, has_exited: bool) -> None:
        if self._recorder.abandoned:
            raise BadReply("the trial has timed out")
        if self._process.has_flooded:
            raise BadReply(f"the agent printed more than the limit of {MAX_PRINTED_BYTES // MB} MB")
        if has_exited:
            ended = f"the agent {self._process.how_it_ended()}"
            if self._process.child.returncode == 0:
                ended += f", with no reply to turn {self._turns}; {_HOW_TO_REPLY}"
            raise BadReply(ended)

    def finish(self) -> bool:
        """End its input, and return whether it and its children exit. Their calls still count."""
        process, deadline = self._process, time.monotonic() + EXIT_GRACE_S
        self._recorder.emit(BackingOff(EXIT_GRACE_S))
        process.input.close()
        if not process.exits_within(EXIT_GRACE_S):
            return False
        if process.child.returncode:
            self._recorder.obstruct(f"after its last reply, the agent {process.how_it_ended()}")
        return not process.has_descendants(max(deadline - time.monotonic(), _CHECK_EVERY_S))

    def stop(self) -> None:
        self._process.stop()
        self._process.input.close()
        self._remove_pipe()

    def _remove_pipe(self) -> None:
        os.close(self._replies)
        shutil.rmtree(self._pipe.parent, ignore_errors=True)
