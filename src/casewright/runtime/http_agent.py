"""An agent behind an HTTP endpoint, as a function that the conversation loop can call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def http_agent(options: dict[str, Any], timeout_s: float) -> Callable[..., Any]:
    """`options` are the fields of `model.HttpAgent`."""
    import httpx

    client = httpx.Client(timeout=timeout_s)

    def agent(input: Any, history: Any, session_id: str, params: Any, model: str | None) -> Any:
        body = {"history": history, "session_id": session_id, "params": params, "model": model}
        response = client.post(options["url"], json={"input": input, **body})
        return response.raise_for_status().json()["output"]

    return agent
