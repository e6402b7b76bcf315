"""Serving the studio, on this machine only."""

from __future__ import annotations

import errno
import getpass
import os
import socket
import subprocess
from collections.abc import Callable
from contextlib import chdir, suppress
from pathlib import Path

from casewright.errors import Advice, CasewrightError, Problem, missing_extra

_DEFAULT_PORT = 8765


def serve(
    folder: str | os.PathLike[str] = ".",
    *,
    port: int | None = None,
    store: str | os.PathLike[str] | None = None,
    agent: str | None = None,
    user: str | None = None,
    ready: Callable[[str], object] = print,
) -> None:
    """Serve the project in `folder` until Ctrl-C. `ready` gets the address, with its token.

    It works in `folder`, as a command that was typed there would.
    """
    try:
        import uvicorn

        from casewright.studio.app import create_app
    except ModuleNotFoundError as error:
        if error.name not in ("starlette", "uvicorn"):
            raise
        raise missing_extra("the studio", "studio") from None
    from casewright.runtime.references import split_reference
    from casewright.studio.guards import Access
    from casewright.studio.state import Studio
    from casewright.suites.versions import SuiteStore

    if not Path(folder).is_dir():
        raise CasewrightError(Problem("this is not a folder", "name the project's", str(folder)))
    if agent:
        split_reference(agent)
    versions = SuiteStore(Path(store).absolute() if store else "store")
    with chdir(folder), _listen(port) as listener:
        access = Access(listener.getsockname()[1])
        app = create_app(Studio(user or _default_user(), versions, agent), access)
        config = uvicorn.Config(
            app,
            lifespan="on",
            ws="none",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        with suppress(KeyboardInterrupt):
            ready(access.address)
            uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", _DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(0)
        message = f"cannot listen on port {port}: {os.strerror(error.errno or 0)}"
        raise CasewrightError(message, Advice("choose another with {}", port=...)) from None
    # Headers and body are sent apart, and the second would wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _default_user() -> str:
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        asked = subprocess.run(["git", "config", "user.name"], capture_output=True, timeout=10)
        if name := asked.stdout.decode().strip():
            return name
    with suppress(OSError, KeyError):
        return getpass.getuser()
    return "reviewer"
