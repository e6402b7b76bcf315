"""Where production traces go: a file a day for each process, so that none waits for another."""

from __future__ import annotations

import json
import logging
import os
import threading
import time
from contextlib import suppress
from typing import Any

_warned: set[str] = set()


class _Writer:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        # Containers that share a volume also share process ids.
        self.token = os.urandom(6).hex()


_writer = _Writer()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_writer.reset)


def append(record: dict[str, Any], to: str | os.PathLike[str] | None) -> None:
    """Add one whole line, or raise and add nothing."""
    line = f"{json.dumps(record, ensure_ascii=False, separators=(',', ':'))}\n".encode()
    home = os.environ.get("CASEWRIGHT_HOME") or ".casewright"
    chosen = to or os.environ.get("CASEWRIGHT_TRACES")
    folder = os.fspath(chosen or os.path.join(home, "traces"))
    path = os.path.join(folder, f"{time.strftime('%Y-%m-%d', time.gmtime())}-{_writer.token}.jsonl")
    with _writer.lock:
        if not os.path.isdir(folder):
            for private in [folder] if chosen else [home, folder]:
                _make_private(private)
        # Opened each time, so that files can be moved or deleted under a running server.
        with open(path, "ab", buffering=0, opener=_for_owner_only) as file:
            size = file.tell()
            try:
                while line:
                    line = line[file.write(line) :]
            except OSError:
                file.truncate(size)
                raise


def warn_once(message: str) -> None:
    if message not in _warned:
        _warned.add(message)
        with suppress(Exception):
            logging.getLogger("casewright").warning("casewright.trace: %s", message)


def _make_private(folder: str) -> None:
    with suppress(FileExistsError):
        os.makedirs(folder, mode=0o700)
        with open(os.path.join(folder, ".gitignore"), "w", encoding="utf-8") as file:
            file.write("*\n")


def _for_owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
