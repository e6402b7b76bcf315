"""Run a command in a fork of a process that has imported its libraries already.

Imports are most of a short command's time. A fork is still a process of its own, with its own
folder, environment, pipes and exit code. What it cannot show is start-up itself, so the docs'
examples, and any test that gives `cli` or `start` an option such as `env`, start a new interpreter.
"""

import atexit
import gc
import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

#: Variables that are read as Python or the library starts, so that a fork would not follow them.
READ_AT_START = ("PYTHON", "LC_", "LANG", "TZ", "CASEWRIGHT_NO_MODEL", "CASEWRIGHT_PARENT")
#: These take seconds to import, which only a long session earns back.
OWN_PACKAGES = "audits", "cases", "checks", "cli", "formats", "ingest", "privacy", "reports", "runs"
SLOW_LIBRARIES = (
    "bs4",
    "faker",
    "genai_prices",
    "httpx",
    "jinja2",
    "jsonschema",
    "openai.resources",
    "openpyxl",
    "phonenumbers",
    "pydantic_ai.direct",
    "pydantic_ai.models.openai",
    "pytest",
    "rich.progress",
    "scipy.special",
    "scipy.stats",
    "starlette.applications",
    "uvicorn",
)


class ForkServer:
    """Starts its process on first use."""

    def __init__(self):
        self._environment, self._process, self._lock = dict(os.environ), None, threading.Lock()

    def can_fork(self):
        """Say whether a fork would behave as a new interpreter does, in this environment."""
        is_same = start_up_variables(os.environ) == start_up_variables(self._environment)
        return sys.platform == "linux" and is_same

    def send(self, request, descriptors):
        with self._lock:
            if self._process is None:
                self._start()
            socket.send_fds(self._socket, [json.dumps(request).encode()], descriptors)

    def _start(self):
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            # A fork keeps these streams' Python objects, so they are of the kinds that it gets.
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                cwd=Path(__file__).parent,
                env=self._environment,
            )

    def close(self):
        """End the server, and return what it printed as errors."""
        process, self._process = self._process, None
        if process is None:
            return ""
        self._socket.close()
        process.kill()
        with process:
            os.set_blocking(process.stderr.fileno(), False)
            return (process.stderr.read() or b"").decode()


class Fork(subprocess.Popen):
    """A process that calls `module:function`, with `command` as its `sys.argv`.

    Its output goes to pipes, as text. `path` goes in front of its `sys.path`.
    """

    def __init__(self, server, entry_point, command, *, path=()):
        os.umask(umask := os.umask(0o077))
        self._server = server
        self._request = {"entry_point": entry_point, "command": command, "path": list(path)}
        self._request |= {"folder": str(Path.cwd()), "variables": dict(os.environ), "umask": umask}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        super().__init__(command, stdin=subprocess.DEVNULL, encoding="utf-8", **pipes)

    def finish(self, timeout):
        """Wait for the end, and return what `subprocess.run` would."""
        with self:
            try:
                stdout, stderr = self.communicate(timeout=timeout)
            finally:
                self.kill()
        return subprocess.CompletedProcess(self.args, self.returncode, stdout, stderr)

    # These three replace the parts of `Popen` that start a child of this process and wait for it.

    def _execute_child(self, *arguments):
        pipe_ends = arguments[10:16]
        stdin, _, _, stdout, _, stderr = pipe_ends
        self._news, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._server.send(self._request, [stdin, stdout, stderr, theirs.fileno()])
        self._close_pipe_fds(*pipe_ends)
        pid = self._news.recv(16)
        assert pid, self._server.close()
        self.pid = int(pid)

    def _internal_poll(self, **_):
        with suppress(subprocess.TimeoutExpired):
            return self._wait(0.001)

    def _wait(self, timeout):
        if self.returncode is None:
            self._news.settimeout(timeout if timeout is None else max(timeout, 0.001))
            try:
                self.returncode = int(self._news.recv(16))
            except TimeoutError:
                raise subprocess.TimeoutExpired(self.args, timeout) from None
            self._news.close()
        return self.returncode


def start_up_variables(environment):
    names = {name for name in environment if name.startswith(READ_AT_START)}
    return {name: environment[name] for name in names - {"PYTHONDONTWRITEBYTECODE"}}


def import_libraries():
    import casewright

    gc.disable()
    import_module("casewright.cli.main")
    for name in casewright.__all__:
        getattr(casewright, name)
    if "PYTEST_XDIST_WORKER" in os.environ:
        root = Path(casewright.__file__).parent
        files = sorted(file for part in OWN_PACKAGES for file in (root / part).rglob("[!_]*.py"))
        own = [".".join(file.relative_to(root.parent).with_suffix("").parts) for file in files]
        for name in (*own, *SLOW_LIBRARIES):
            with suppress(ImportError):
                import_module(name)
    gc.freeze()
    gc.enable()


def wait_for_request(connection):
    """Fork for each request. Only a fork returns, with its request and its streams in place."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        message, descriptors, _, _ = socket.recv_fds(connection, 1 << 20, 4)
        if not message:
            sys.exit()
        if os.fork() == 0:
            connection.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            fork_and_report(*descriptors)
            return json.loads(message)
        for descriptor in descriptors:
            os.close(descriptor)


def fork_and_report(stdin, stdout, stderr, news):
    """Return in a fork. This process stays, to tell the test the fork's id and its exit code."""
    child = os.fork()
    for number, pipe in enumerate((stdin, stdout, stderr)):
        if child == 0:
            os.dup2(pipe, number)
        os.close(pipe)
    if child == 0:
        return os.close(news)
    try:
        os.write(news, b"%d" % child)
        os.write(news, b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    finally:
        os._exit(0)


def run_request(request):
    os.chdir(request["folder"])
    os.umask(request["umask"])
    os.environ.clear()
    os.environ.update(request["variables"])
    tempfile.tempdir = None
    sys.argv, sys.path[:0] = request["command"], request["path"]
    sys.dont_write_bytecode = bool(os.environ.get("PYTHONDONTWRITEBYTECODE"))
    try:
        code = pkgutil.resolve_name(request["entry_point"])()
    except SystemExit as ending:
        code = ending.code
    # What the interpreter does as it exits, short of freeing every module.
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush(), sys.stderr.flush()
    os._exit(code or 0)


if __name__ == "__main__":
    import_libraries()
    run_request(wait_for_request(socket.socket(fileno=int(sys.argv[1]))))
