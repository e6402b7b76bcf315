"""Keeping track of tool calls in the processes that an agent starts.

A child process has no recorder and no snapshot. It inherits the name of a file instead, whose first
byte says whether a replay is under way. It adds the name of each tool that it is asked for, and in
a replay it does not run the tool. A model call that `replay` stopped is added in the same way.
"""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from casewright.runtime.patching import Function, hooked, wrap

_VARIABLE = "CASEWRIGHT_PARENT"
#: Stands for a tool's name where a command was stopped, since its child would not be watched.
UNWATCHABLE = "`sudo` or `env -i`"
#: Is set where a Python agent's model calls are replayed, so that its children make none.
NO_MODEL = "CASEWRIGHT_NO_MODEL"
#: Stands for a tool's name where a child asked for a model.
MODEL_CALL = "a model call"
MODEL_CALL_REFUSED = (
    "a child process asked for a model, which `replay` cannot answer there and never calls; make "
    "the call in the agent's own process, or mark the function that starts the child as a tool"
)
_CLEARS_ENVIRONMENT = r"(^|[\s;&|(/])(sudo|doas|env\s+(-i|-|--ignore-environment))\s"
#: Says the same as `NO_MODEL` of one request, in a server that has others too.
no_model_here: ContextVar[bool] = ContextVar("casewright_no_model", default=False)
_REPLAYING, _LIVE = b"R", b"L"

#: The id of the process that plays trials, and its file.
_owner, _, _path = os.environ.get(_VARIABLE, "").partition(":")
_descriptor = -1
_watchers = 0
_read_up_to = 1
_is_replaying = False
_lock = threading.Lock()
_is_unwatched = False
#: Given a child's environment, returns one in which it reaches no model.
redirect_models: Callable[[Mapping[str, str]], dict[str, str]] | None = None


def is_child() -> bool:
    return bool(_path) and _owner != str(os.getpid())


def may_run(tool: str | None) -> bool:
    """In a child, report a call to the parent, and say whether the real tool may run."""
    try:
        with open(_path, "r+b") as file:
            mode = file.read(1)
        if tool:
            with open(_path, "ab") as file:
                file.write(tool.replace("\n", " ").encode() + b"\n")
    except OSError:  # The run is over, or this is another machine.
        return True
    return mode != _REPLAYING


@contextmanager
def watching(path: str | None = None) -> Iterator[None]:
    """Collect the calls of children that start in the block, in `path` or in a new file."""
    global _owner, _path, _descriptor, _watchers, _read_up_to, _is_replaying
    with _lock:
        if not _watchers:
            _path = path or new_file()
            _owner, _descriptor = str(os.getpid()), os.open(_path, os.O_RDWR)
            _read_up_to, _is_replaying = 1, False
        os.environ[_VARIABLE] = f"{_owner}:{_path}"
        _hook_process_starts()
        _watchers += 1
    try:
        yield
    finally:
        with _lock:
            _watchers -= 1
            if not (_watchers or is_child()):
                os.close(_descriptor)
                remove_file(_path)
                os.environ.pop(_VARIABLE, None)
                _path = ""


def new_file() -> str:
    import tempfile

    descriptor, path = tempfile.mkstemp(prefix="casewright-children-")
    with open(descriptor, "wb") as file:
        file.write(_LIVE)
    return path


def remove_file(path: str) -> None:
    with suppress(OSError):
        os.unlink(path)


def set_replaying(is_replaying: bool) -> None:
    global _is_replaying
    with _lock:
        if _watchers and is_replaying != _is_replaying:
            _is_replaying = is_replaying
            os.lseek(_descriptor, 0, os.SEEK_SET)
            os.write(_descriptor, _REPLAYING if is_replaying else _LIVE)


def take_calls() -> list[str]:
    """Return the tools that children have been asked for since the last call."""
    global _read_up_to
    with _lock:
        if not _watchers or (size := os.fstat(_descriptor).st_size) <= _read_up_to:
            return []
        os.lseek(_descriptor, _read_up_to, os.SEEK_SET)
        lines, _read_up_to = os.read(_descriptor, size - _read_up_to), size
    return lines.decode(errors="replace").splitlines()


@contextmanager
def unwatched() -> Iterator[None]:
    """Let processes that start in the block run real tools. Only for a trial that is alone."""
    global _is_unwatched
    value, _is_unwatched = os.environ.pop(_VARIABLE, None), True
    try:
        yield
    finally:
        _is_unwatched = False
        if value:
            os.environ[_VARIABLE] = value


@functools.cache
def _hook_process_starts() -> None:
    """Pass the file's name on even to a child that is given an environment of its own."""
    import subprocess

    starts: list[tuple[Any, str, int]] = [(subprocess.Popen, "__init__", 11)]
    starts += [(os, name, 2) for name in ("execve", "posix_spawn", "posix_spawnp")]
    for owner, name, position in starts:
        if start := getattr(owner, name, None):
            setattr(owner, name, hook := hooked(start, functools.partial(_add_variable, position)))
            if start in os.supports_fd:
                os.supports_fd.add(hook)
    wrap(os, "system", _system)
    wrap(os, "execv", _execv)


def _model_redirection() -> Callable[[Mapping[str, str]], dict[str, str]] | None:
    return redirect_models if _path and (NO_MODEL in os.environ or no_model_here.get()) else None


def _system(system: Function, command: Any) -> Any:
    """`os.system` takes no environment, so run the command in a way that does."""
    if not _model_redirection():
        return system(command)
    import subprocess

    code = subprocess.call(command, shell=True, close_fds=False)
    return code << 8 if code >= 0 else -code


def _execv(execv: Function, path: Any, args: Any) -> Any:
    return os.execve(path, args, os.environ) if _model_redirection() else execv(path, args)


def _add_variable(position: int, start: Function, /, *args: Any, **kwargs: Any) -> Any:
    """Start a process with the file's name in its `env`, which is the parameter at `position`."""
    if _is_replaying and _path and not _is_unwatched and _clears_environment(args, kwargs):
        may_run(UNWATCHABLE)
        raise PermissionError(f"a command with {UNWATCHABLE} does not run in replay")
    given = args[position] if len(args) > position else kwargs.get("env")
    env = os.environ if given is None else given
    added = {}
    if _path and not (_is_unwatched or _VARIABLE in env or _VARIABLE.encode() in list(env)):
        added[_VARIABLE] = f"{_owner}:{_path}"
    if redirect := _model_redirection():
        env = redirect({os.fsdecode(name): os.fsdecode(value) for name, value in env.items()})
        added[NO_MODEL] = "1"
    if not added:
        return start(*args, **kwargs)
    env = {name: value for name, value in env.items() if os.fsdecode(name) not in added} | added
    if len(args) > position:
        return start(*args[:position], env, *args[position + 1 :], **kwargs)
    return start(*args, **kwargs | {"env": env})


def _clears_environment(args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    import re

    command = args[1] if len(args) > 1 else kwargs.get("args", "")
    words = command if isinstance(command, list | tuple) else [command]
    # Only a shell reads an argument as a command.
    words = words if "-c" in words[:2] else words[:2]
    return re.search(_CLEARS_ENVIRONMENT, " ".join([*map(os.fsdecode, words), ""])) is not None


if _path:  # This is a child, which may start its own.
    _hook_process_starts()
