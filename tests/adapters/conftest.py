import sys

import pytest
from adapters import shop
from adapters.builders import FRAMEWORKS, installed
from model_server import ModelServer

from casewright.adapters import registry
from casewright.runtime import patching
from casewright.runtime.containment import plain_calls
from casewright.runtime.diversion import diverted
from casewright.runtime.intercept import declarations
from casewright.runtime.intercept.declarations import declared_kinds, declared_tools
from casewright.runtime.intercept.decorator import decorated_tools

_KNOWN_OF_TOOLS = [
    ("calls", "served_tools"),
    ("langchain", "needing_approval"),
    ("langchain_models", "plain_functions"),
]


def remove_hooks():
    """Leave the frameworks as they were before anything was instrumented."""
    for owner, name, hook in list(patching.originals):
        if hook.__module__.startswith("casewright.adapters."):
            setattr(owner, name, patching.originals.pop((owner, name, hook)))
    registry._hooked.clear()
    plain_calls.tool_functions.clear()
    while diverted:
        function, code = diverted.popitem()
        function.__code__ = code


@pytest.fixture(autouse=True)
def quiet_frameworks(monkeypatch):
    """Nothing is uploaded, and what one test declares is not known to the next."""
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("PYDANTIC_AI_NO_BANNER", "1")
    monkeypatch.setenv("FASTMCP_CHECK_FOR_UPDATES", "off")
    shop.ORDERS.clear()
    shop.restock()
    declared, decorated = set(declared_tools), dict(decorated_tools)
    decorated_tools.clear()
    kinds = dict(declared_kinds)
    monkeypatch.setattr(declarations, "_has_unknown_tools", False)
    yield
    remove_hooks()
    for module, name in _KNOWN_OF_TOOLS:
        getattr(sys.modules.get(f"casewright.adapters.{module}"), name, set()).clear()
    declared_kinds.clear()
    declared_kinds.update(kinds)
    declared_tools.clear()
    declared_tools.update(declared)
    decorated_tools.clear()
    decorated_tools.update(decorated)


@pytest.fixture(scope="session")
def url():
    with ModelServer(shop.model) as server:
        yield server.openai_url


@pytest.fixture(params=FRAMEWORKS)
def framework(request):
    return installed(request.param)


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch, project):
    """Each new HTTP client would load them all, and the model is on plain loopback."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(project))
