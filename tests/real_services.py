"""Real Phoenix and MLflow servers, each from an environment of its own, on loopback only."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

# Phoenix gives its gRPC port to every interface, whatever `--host` says.
_PHOENIX_ON_LOOPBACK = """
import grpc.aio._server as aio

add_port = aio.Server.add_insecure_port

def add_loopback_port(server, address):
    return add_port(server, "127.0.0.1:" + address.rpartition(":")[2])

aio.Server.add_insecure_port = add_loopback_port

import phoenix.server.main

phoenix.server.main.main()
"""
PHOENIX_OFFLINE = {
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
}
MLFLOW_OFFLINE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}


def phoenix_server(environment, folder):
    """Return a context manager for the server's address and its process."""
    port, script = _free_port(), Path(folder, "phoenix_loopback.py")
    script.write_text(_PHOENIX_ON_LOOPBACK)
    command = [Path(environment, "bin/python"), script, "serve", "--grpc-port", _free_port()]
    variables = PHOENIX_OFFLINE | {"PHOENIX_WORKING_DIR": str(folder)}
    return _serving(command, port, "/v1/projects", variables, folder)


def mlflow_server(environment, folder):
    command = [Path(environment, "bin/mlflow"), "server", "--workers", 1]
    command += ["--backend-store-uri", "sqlite:///mlflow.db"]
    return _serving(command, _free_port(), "/health", MLFLOW_OFFLINE, folder)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _serving(command, port, probe, variables, folder):
    url, log = f"http://127.0.0.1:{port}", Path(folder, "server.log")
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("PHOENIX_", "MLFLOW_"))}
    with log.open("wb") as output:
        process = subprocess.Popen(
            [*map(str, command), "--host", "127.0.0.1", "--port", str(port)],
            cwd=folder,
            env=inherited | variables,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + 600
        while not _answers(url + probe):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the server did not start:\n{log.read_text()[-3000:]}")
            time.sleep(0.5)
        yield url, process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False
