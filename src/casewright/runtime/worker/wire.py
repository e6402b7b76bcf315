"""Messages between a supervisor and its workers: one line of JSON each."""

import json
from typing import Any

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def encode(message: Any) -> bytes:
    return f"{_encode(message)}\n".encode()
