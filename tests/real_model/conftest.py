import runpy
from pathlib import Path

import pytest

SET_UP = Path(__file__).resolve().parents[2] / "scripts" / "set_up_test_model.py"


def served(name, folders):
    script = runpy.run_path(str(SET_UP))
    if not (script["SERVER"].exists() and script[name].weights.exists()):
        pytest.skip(f"needs the models that scripts/{SET_UP.name} sets up")
    return script["serving"](script[name], folders.mktemp("llama") / "server.log")


@pytest.fixture(scope="session")
def real_model(tmp_path_factory):
    """A small chat model on llama.cpp's server, as a suite names it."""
    pytest.importorskip("pydantic_ai")
    with served("CHAT", tmp_path_factory) as address:
        limits = {"max_tokens": 500, "timeout_s": 280}
        yield {"model": "smollm2", "base_url": address, "temperature": 0} | limits


@pytest.fixture
def tool_calling_model(tmp_path_factory):
    """The address of a small model that really calls tools."""
    with served("TOOL_CALLING", tmp_path_factory) as address:
        yield address
