"""The supervisor's end of one worker process. No call here waits on the worker. POSIX only."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from typing import Any

from casewright.errors import CasewrightError
from casewright.runner.pools.attempt import Attempt
from casewright.runtime.intercept import children
from casewright.runtime.worker.wire import GOES_ON, OUTPUT_BREAK, encode

_CHUNK = 1 << 16
_KEPT_OUTPUT = 6000
_LARGEST_BATCH_BYTES = 1 << 17


class WorkerProcess:
    def __init__(self, settings: dict[str, Any], capacity: int) -> None:
        #: How many trials it may run at once.
        self.capacity = capacity
        #: Whether its trials replay. It never plays both kinds, as work may outlive a trial.
        self.replays: bool | None = None
        #: A trial that called a tool has ended in it, so a task that serves them all would show.
        self.is_proven = False
        self.attempts: dict[int, Attempt] = {}
        #: The rest of its batch: jobs that it has been sent, and has not said that it begins.
        self.backlog: deque[Attempt] = deque()
        #: How many jobs to send it at once.
        self.batch_size = 1
        #: What it has said, and the pool has yet to act on.
        self.lines: deque[bytes] = deque()
        self.born = time.monotonic()
        self.ready = False
        #: It takes no new job, and is ended when its last one does.
        self.retiring = False
        #: When it was asked whether it is alive, if it has not yet answered.
        self.pinged_at: float | None = None
        self.printed_bytes = 0
        #: The socket was full at the last flush.
        self.blocked = False
        self._unsent = bytearray()
        self._printed = b""
        self._partial: list[bytes] = []
        self._children = children.new_file()
        try:
            self._spawn(settings.get("cwd"))
        except OSError as error:
            children.remove_file(self._children)
            message = f"cannot start a worker process: {error.strerror}"
            raise CasewrightError(message, "lower `workers` in the suite") from None
        self.post({**settings, "alone": capacity == 1, "children": self._children})

    def _spawn(self, cwd: str | None) -> None:
        self.channel, theirs = socket.socketpair()
        their_lifeline, self._lifeline = os.pipe()
        descriptors = theirs.fileno(), their_lifeline
        # A new interpreter and never a fork, which would copy the host's threads and locks.
        # `-P` keeps a user's `json.py` from standing in for the real one during start-up.
        command = [sys.executable, "-P", "-u", "-m", "casewright.runtime.worker.process"]
        try:
            self._process = subprocess.Popen(
                [*command, *map(str, descriptors)],
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=descriptors,
                start_new_session=True,
                env=os.environ | {"PYTHONIOENCODING": "utf-8:backslashreplace"},
            )
        finally:
            theirs.close()
            os.close(their_lifeline)
        assert self._process.stdout is not None
        self.output = self._process.stdout
        self.channel.setblocking(False)
        os.set_blocking(self.output.fileno(), False)

    def begin(self, attempt: Attempt) -> None:
        if not self.attempts:
            self.printed_bytes, self._printed = 0, b""
        self._start(attempt)
        self.post(["job", attempt.number, attempt.job.to_wire()])

    @property
    def has_room_in_batch(self) -> bool:
        return len(self.backlog) + 1 < self.batch_size and len(self._unsent) < _LARGEST_BATCH_BYTES

    def add_to_batch(self, attempt: Attempt) -> None:
        self.backlog.append(attempt)
        self.post(["next", attempt.number, attempt.job.to_wire()])

    def go_on(self) -> None:
        """Start the clock of the next job of its batch."""
        self._start(self.backlog.popleft())

    def _start(self, attempt: Attempt) -> None:
        self.attempts[attempt.number] = attempt
        attempt.start()

    def post(self, message: Any) -> None:
        self._unsent += encode(message)

    def flush(self) -> None:
        try:
            if self._unsent:
                del self._unsent[: self.channel.send(self._unsent)]
        except BlockingIOError:
            pass
        except OSError:  # It has died, which reading will show.
            self._unsent.clear()
        self.blocked = bool(self._unsent)

    def has_unread(self) -> bool:
        try:
            return bool(self.channel.recv(1, socket.MSG_PEEK))
        except OSError:
            return False

    def read_lines(self) -> bool:
        """Add the whole lines that have arrived to `lines`. Return false once it has hung up."""
        try:
            chunk = self.channel.recv(_CHUNK)
        except BlockingIOError:
            return True
        except OSError:
            return False
        self._partial.append(chunk)
        if b"\n" in chunk:
            self.lines += b"".join(self._partial).split(b"\n")
            self._partial = [self.lines.pop()]
        return bool(chunk)

    def read_output(self) -> bool:
        """Keep the end of what the worker printed. Return false once its output is closed."""
        try:
            chunk = os.read(self.output.fileno(), _CHUNK)
        except BlockingIOError:
            return True
        _, is_another_trials, printed = (self._printed + chunk).rpartition(OUTPUT_BREAK)
        self.printed_bytes = len(printed) if is_another_trials else self.printed_bytes + len(chunk)
        self._printed = printed[-_KEPT_OUTPUT:]
        return bool(chunk)

    def printed(self) -> str:
        self.read_output()
        text = self._printed.decode("utf-8", "replace")
        return text if self.printed_bytes <= _KEPT_OUTPUT else text.partition("\n")[2]

    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def how_it_ended(self) -> str:
        """Return words that complete "the agent ...", waiting briefly for the process to exit."""
        with suppress(subprocess.TimeoutExpired):
            code = self._process.wait(0.5)
            if code >= 0:
                return f"ended its process with exit code {code}"
            return f"crashed its process: {signal.strsignal(-code) or f'signal {-code}'}"
        return "closed its connection to the runner"

    def halt_batch(self) -> int:
        """Kill it, and return how many jobs of its backlog it may have begun by then."""
        self._kill()
        while self.has_unread():
            self.read_lines()
        return sum(line.endswith(GOES_ON) for line in self.lines)

    def stop(self, grace_s: float = 0) -> None:
        """End it and all that it started, after `grace_s` in which it may exit by itself."""
        self.channel.close()
        if grace_s > 0:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(grace_s)
        self._kill()
        self.output.close()
        os.close(self._lifeline)
        children.remove_file(self._children)

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()
