"""A program in a process group of its own, which cannot outlive this process. POSIX only."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from casewright.errors import CasewrightError
from casewright.limits import MAX_PRINTED_BYTES

#: Leads the group. Its input closes when this process ends, even by `kill -9`.
_KEEPER = """
import os, signal, sys
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(number, signal.SIG_IGN)
os.read(0, 1)
try:
    for path in sys.argv[1:]:
        os.unlink(path)
        os.rmdir(os.path.dirname(path))
finally:
    os.killpg(0, signal.SIGKILL)
"""
_CHUNK = 1 << 16
_LAST_OUTPUT_S = 0.5


def folder_for(command: Sequence[str], folders: Sequence[str]) -> str:
    """Return where to run a command: the first of `folders` with a file that it names."""
    named = [word for word in command if not Path(word).is_absolute()]
    for folder in folders:
        with suppress(OSError):  # A word may be too long for a file's name.
            if any(Path(folder, word).is_file() for word in named):
                return folder
    return folders[0]


def require_program(command: Sequence[str], folder: str) -> None:
    program = command[0]
    if not shutil.which(Path(folder, program) if os.sep in program else program):
        hint = "install it or make it executable; each argument is an item of its own in `command`"
        raise CasewrightError(f"there is no program {program!r}", hint)


class SupervisedProcess:
    def __init__(
        self,
        command: Sequence[str],
        folder: str,
        environment: Mapping[str, str],
        log: Callable[[str], None],
        *,
        keeps_output: bool = False,
        temporary: Path | None = None,
    ) -> None:
        """Start it, or raise `OSError`. `log` gets what it prints, in whole lines.

        With `keeps_output`, that is only its stderr, and its stdout is the caller's to read.
        The file `temporary` and its folder are removed if this process is killed.
        """
        #: It has printed more than the limit, and the rest is dropped.
        self.has_flooded = False
        self._keeper = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _KEEPER, *([temporary] if temporary else [])],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        try:
            self.child = subprocess.Popen(
                command,
                bufsize=0,
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE if keeps_output else subprocess.STDOUT,
                process_group=self._keeper.pid,
            )
        except BaseException:
            self._end_group()
            raise
        assert self.child.stdin and self.child.stdout
        self.input, self.output = self.child.stdin, self.child.stdout
        printed = self.child.stderr or self.output
        self._reader = threading.Thread(None, self._read, "casewright", (printed, log), daemon=True)
        self._reader.start()

    def _read(self, printed: IO[bytes], log: Callable[[str], None]) -> None:
        partial, size = b"", 0
        with printed:
            while chunk := printed.read(_CHUNK):
                size += len(chunk)
                if size > MAX_PRINTED_BYTES:
                    self.has_flooded = True
                    continue
                lines, _, partial = (partial + chunk).rpartition(b"\n")
                if lines:
                    log(lines.decode(errors="replace"))
        if partial:
            log(partial.decode(errors="replace"))

    def exits_within(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.child.wait(seconds)
        return self.child.returncode is not None

    def has_descendants(self, wait_s: float) -> bool:
        """Return whether, `wait_s` after it has exited, some process still holds its output."""
        self._reader.join(wait_s)
        return self._reader.is_alive()

    def how_it_ended(self) -> str:
        """Return words that complete "the agent ...", once it has exited."""
        if (code := self.child.returncode) >= 0:
            return f"ended its process with exit code {code}"
        return f"crashed its process: {signal.strsignal(-code) or f'signal {-code}'}"

    def stop(self) -> None:
        """Kill it and all that it started, and log the last of what it printed."""
        self._end_group()
        self.child.kill()  # It may have left the group.
        self.child.wait()
        self._reader.join(_LAST_OUTPUT_S)

    def _end_group(self) -> None:
        if self._keeper.returncode is None:  # Until it is waited for, no other group has its id.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._keeper.pid, signal.SIGKILL)
            self._keeper.communicate()
