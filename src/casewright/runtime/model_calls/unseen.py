"""Stopping the model calls that `replay` cannot answer: a child process's, and those not over HTTP.

A child that imports casewright refuses its own. Any other is given a base URL at which each request
is refused. Either way the trial is told, through the file that tells it of a child's tool calls.
"""

from __future__ import annotations

import functools
import os
import re
import threading
from collections.abc import Mapping
from typing import Any

from casewright.runtime.intercept import children
from casewright.runtime.model_calls.decisions import ModelRefusal
from casewright.runtime.model_calls.keys import URL_VARIABLES

#: The methods of the gRPC services that run a model.
_GRPC_METHOD = re.compile(
    r"/(google\.ai\.generativelanguage\.|xai_api\.|inference\.GRPCInferenceService/Model(Stream)?Infer"
    r"|google\.cloud\.aiplatform\.\w+\.(Prediction|LlmUtility)Service/)"
)
_SOCKET_PATH = re.compile(r"/(v1|openai)/(realtime|responses)/?$|BidiGenerate")
_PATIENCE_S = 5


def is_models_grpc_method(method: bytes | str) -> bool:
    return bool(_GRPC_METHOD.match(os.fsdecode(method)))


def is_models_socket(url: str) -> bool:
    return bool(_SOCKET_PATH.search(url.partition("?")[0])) or is_for_model("GET", url)


def is_for_model(method: str, url: str) -> bool:
    from casewright.runtime.model_calls.endpoints import endpoint_of

    try:
        return endpoint_of(method, url, None) is not None
    except ValueError:  # No provider has such an address.
        return False


def refuse_in_child() -> ModelRefusal:
    """Tell the trial that a child of its process asked for a model, and return the answer."""
    children.may_run(children.MODEL_CALL)
    return ModelRefusal(children.MODEL_CALL_REFUSED)


def stopping_children() -> dict[str, str]:
    """Return the variables under which no child of this process may call a model."""
    children.redirect_models = _redirected
    return {children.NO_MODEL: "1"}


def _redirected(environ: Mapping[Any, Any]) -> dict[str, str]:
    """Return the variables that send a child's SDKs to an address that refuses them."""
    variables = dict.fromkeys(URL_VARIABLES, _refusing_address())
    unproxied = environ.get("no_proxy") or environ.get("NO_PROXY")
    if unproxied != "*":
        unproxied = f"{unproxied},127.0.0.1" if unproxied else "127.0.0.1"
        variables |= {"no_proxy": unproxied, "NO_PROXY": unproxied}
    return variables


@functools.cache
def _refusing_address() -> str:
    """Listen on loopback, for the rest of this process's life."""
    from http.server import BaseHTTPRequestHandler
    from socketserver import TCPServer

    token = os.urandom(16).hex()

    class Refusing(BaseHTTPRequestHandler):
        timeout = _PATIENCE_S

        def do_POST(self) -> None:
            if not self.path.startswith(f"/{token}"):
                return self.send_error(404)
            refusal = refuse_in_child()
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.send_response(refusal.status)
            self.send_header("content-type", refusal.content_type)
            self.end_headers()
            self.wfile.write(refusal.body)
            return None

        do_GET = do_POST

        def log_message(self, *args: Any) -> None:
            pass

    server = TCPServer(("127.0.0.1", 0), Refusing)
    threading.Thread(None, server.serve_forever, "casewright", (None,), daemon=True).start()
    return f"http://127.0.0.1:{server.server_address[1]}/{token}/v1"
