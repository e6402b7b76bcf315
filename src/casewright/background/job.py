"""A run, an audit or the generating of cases, in a process that can be watched and cancelled.

The process reads its task from a pipe, and stops as on Ctrl-C when that pipe closes. So it ends
with its parent, however that ends, unless it has said that it is `detached`.
"""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Any, Literal

from casewright.errors import Problem
from casewright.runtime.system import require_process_groups

#: How long a cancelled task has to store what it has finished.
GRACE_S = 5
_KEPT_OUTPUT = 2000

Task = Literal["run", "accept", "generate", "audit", "score", "prove", "detached"]
State = Literal["running", "cancelling", "done", "cancelled", "failed"]


class BackgroundJob:
    """Calls the function `task` of `background.tasks` with `arguments`, in a new process."""

    def __init__(self, task: Task, **arguments: Any) -> None:
        require_process_groups("work in the background", "use the command line")
        self.task, self.arguments = task, arguments
        self.state: State = "running"
        self.done = self.total = 0
        #: How many trials have each status so far, and how many are `repeated` or `extra`.
        self.counts = Counter[str]()
        self.result: Any = None
        self.problems: list[Problem] = []
        self._lock = threading.Lock()
        events, theirs = os.pipe()
        self._printed = TemporaryFile()  # noqa: SIM115 (the watching thread closes it)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "casewright.background.tasks", str(theirs)],
                stdin=subprocess.PIPE,
                stdout=self._printed,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs],
                start_new_session=True,
            )
        finally:
            os.close(theirs)
        self._watcher = threading.Thread(target=self._watch, args=(events,), daemon=True)
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps([task, arguments]).encode() + b"\n")
            self._process.stdin.flush()
        self._watcher.start()

    @property
    def is_over(self) -> bool:
        return self.state not in ("running", "cancelling")

    def cancel(self) -> None:
        """Ask the task to stop, and return at once. It is killed after `GRACE_S`."""
        with self._lock:
            if self.state != "running":
                return
            self.state = "cancelling"
        self._close_pipe()
        timer = threading.Timer(GRACE_S, self._process.kill)
        timer.daemon = True
        timer.start()

    def wait(self, timeout_s: float | None = None) -> None:
        self._watcher.join(timeout_s)

    def _close_pipe(self) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def _watch(self, events: int) -> None:
        ending: State | None = None
        with os.fdopen(events, "rb") as lines, suppress(ValueError):
            for kind, value in map(json.loads, lines):
                if kind == "progress":
                    self.done, self.total, counts = value
                    self.counts = Counter(counts)
                elif kind == "detached":  # From here on it needs no parent.
                    self._printed.close()
                    self.result, self.state = value, "done"
                    return self._close_pipe()
                elif kind == "failed":
                    ending = kind
                    self.problems = list(map(Problem.from_wire, value))
                else:
                    ending, self.result = kind, value
        # Whatever a suite's own checks started goes too.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._close_pipe()
        with self._printed as printed, self._lock:
            if ending is None and self.state != "cancelling":
                printed.seek(max(0, printed.seek(0, os.SEEK_END) - _KEPT_OUTPUT))
                last_output = printed.read().decode(errors="replace").strip()
                self.problems = [Problem(f"the {self.task} process ended early", last_output)]
                ending = "failed"
            self.state = ending or "cancelled"
