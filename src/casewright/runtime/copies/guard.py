"""Stops Python code that opens the source data, or another trial's copy, before it does so.

It uses an audit hook, which is added when a process first has data and cannot be taken out.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urlsplit

#: Is given a real path, whether it is to be written, and whether it is a SQLite database.
OnOpen = Callable[[str, bool, bool], None]

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
#: For each event that changes files, how many of its first arguments are paths.
_CHANGES = {"os.remove": 1, "os.rename": 2, "os.truncate": 1, "os.mkdir": 1, "shutil.rmtree": 1}
_WATCHED = frozenset(("open", "sqlite3.connect", "subprocess.Popen", *_CHANGES))


def is_within(path: str, parent: str) -> bool:
    return path == parent or path.startswith(parent + os.sep)


@functools.cache
def install(find_watcher: Callable[[], Any]) -> None:
    """From now on, tell the watcher that a thread has of each file that it opens."""

    def hook(event: str, args: tuple[Any, ...]) -> None:
        if event not in _WATCHED or (watcher := find_watcher()) is None:
            return
        if event == "subprocess.Popen":
            watcher.on_process()
        elif event == "open":
            _report(watcher.on_open, args[0], bool(args[2] & _WRITING))
        elif event == "sqlite3.connect":
            _report_database(watcher.on_open, os.fsdecode(args[0]))
        elif args[-1] in (None, -1) or event == "os.truncate":  # Else it is relative to a `dir_fd`.
            for path in args[: _CHANGES[event]]:
                if not (event == "os.mkdir" and os.path.isdir(path)):
                    _report(watcher.on_open, path, True)

    sys.addaudithook(hook)


def _report(on_open: OnOpen, path: Any, writes: bool) -> None:
    if not isinstance(path, int):
        name = os.fsdecode(path)
        if "__pycache__" not in name and (writes or not name.endswith(".py")):
            on_open(os.path.realpath(name), writes, False)


def _report_database(on_open: OnOpen, name: str) -> None:
    options = ""
    if name.startswith("file:"):
        name, options = unquote(urlsplit(name).path), urlsplit(name).query
    if name not in ("", ":memory:") and "mode=memory" not in options:
        on_open(os.path.realpath(name), not ("mode=ro" in options or "immutable" in options), True)
