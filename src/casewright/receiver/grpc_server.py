"""The receiver's gRPC side."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http import HTTPStatus
from typing import Any

import grpc  # type: ignore[import-untyped]

from casewright.limits import MAX_EXPORT_BYTES
from casewright.receiver.access import NO_TOKEN, is_authorised
from casewright.receiver.otlp import SIGNALS, OtlpSignal, decode_protobuf, response_to
from casewright.receiver.requests import RequestRefused
from casewright.receiver.writer import GroupWriter

#: A call's body is read only when a thread takes it, so further senders wait and use no memory.
_THREADS = 4
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_EXPORT_BYTES),
    # Or else a second receiver could take the same port, and half of the spans.
    ("grpc.so_reuseport", 0),
]


def make_grpc_server(writer: GroupWriter, token: str | None) -> Any:
    """Return a server that has no port yet."""
    threads = ThreadPoolExecutor(_THREADS, "casewright-grpc")
    return grpc.server(threads, [_Services(writer, token)], options=_OPTIONS)


class _Services(grpc.GenericRpcHandler):  # type: ignore[misc]
    def __init__(self, writer: GroupWriter, token: str | None) -> None:
        self._writer, self._token = writer, token

    def service(self, call: Any) -> Any:
        if not is_authorised(dict(call.invocation_metadata).get("authorization", ""), self._token):
            return grpc.stream_unary_rpc_method_handler(self._turn_away)  # It reads no body.
        for signal in SIGNALS.values():
            if call.method == signal.grpc_method:
                return grpc.unary_unary_rpc_method_handler(partial(self._export, signal))
        return None

    def _turn_away(self, _: Any, context: Any) -> None:
        self._writer.tell(f"a request was refused: {NO_TOKEN}")
        context.abort(grpc.StatusCode.UNAUTHENTICATED, NO_TOKEN)

    def _export(self, signal: OtlpSignal, body: bytes, context: Any) -> Any:
        try:
            with self._writer.holding() as hold:
                hold(len(body))
                decoded = self._writer.submit(partial(decode_protobuf, body, signal)).result()
        except RequestRefused as refusal:
            self._writer.tell(f"a request was refused: {refusal}")
            can_retry = refusal.status == HTTPStatus.SERVICE_UNAVAILABLE
            code = grpc.StatusCode.UNAVAILABLE if can_retry else grpc.StatusCode.INVALID_ARGUMENT
            return context.abort(code, str(refusal))
        return response_to(decoded, signal).SerializeToString()
