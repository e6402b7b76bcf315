"""Messages between a supervisor and its workers: one line of JSON each."""

import json
from typing import Any

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_decode = json.JSONDecoder().raw_decode


def encode(message: Any) -> bytes:
    return f"{_encode(message)}\n".encode()


def decode(line: bytes) -> Any:
    """`json.loads`, without its search for an encoding and for spaces. Raises `ValueError`."""
    message, end = _decode(line.decode())
    if line[end:].strip():
        raise ValueError("there is more than one message on the line")
    return message
