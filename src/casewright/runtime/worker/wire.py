"""Messages between a supervisor and its workers: one line of JSON each."""

import json
from typing import Any

#: A worker prints this between the trials of a batch, so that each keeps only its own output.
OUTPUT_BREAK = b"\0casewright: next trial\0"
#: How the line with a trial's `Done` ends, if the worker goes on to any `next` job.
GOES_ON = b",true]"

_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def encode(message: Any) -> bytes:
    return f"{_encode(message)}\n".encode()
