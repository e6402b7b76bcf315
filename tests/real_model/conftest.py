import runpy
import socket
import subprocess
import time
from pathlib import Path

import httpx
import pytest

SET_UP = Path(__file__).resolve().parents[2] / "scripts" / "set_up_test_model.py"


@pytest.fixture(scope="session")
def real_model(tmp_path_factory):
    """A small chat model on llama.cpp's server, as a suite names it."""
    pytest.importorskip("pydantic_ai")
    places = runpy.run_path(str(SET_UP))
    if not (places["SERVER"].exists() and places["WEIGHTS"].exists()):
        pytest.skip(f"needs the model that scripts/{SET_UP.name} sets up")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [places["SERVER"], "--model", places["WEIGHTS"], "--offline", "--threads", "1"]
    command += ["--host", "127.0.0.1", "--port", str(port), "--ctx-size", "4096", "--parallel", "1"]
    command += ["--seed", "1"]
    log = tmp_path_factory.mktemp("llama") / "server.log"
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + 120
            while not is_up(port):
                assert server.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            address = f"http://127.0.0.1:{port}/v1"
            limits = {"max_tokens": 500, "timeout_s": 280}
            yield {"model": "smollm2", "base_url": address, "temperature": 0} | limits
        finally:
            server.kill()


def is_up(port):
    try:
        return httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False
