"""Protobuf's framing, to take a batch apart before its spans are parsed.

The library parses all of a message or none, so one span with broken text would cost its batch.
"""

from __future__ import annotations

from collections.abc import Iterator

_VARINT, _DELIMITED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


def delimited_fields(message: memoryview, number: int) -> Iterator[memoryview]:
    """Yield each value of a field of messages or bytes. Raises `ValueError` at broken framing."""
    place = 0
    while place < len(message):
        tag, place = _read_varint(message, place)
        kind = tag & 7
        if kind == _VARINT:
            size, place = 0, _read_varint(message, place)[1]
        elif kind == _DELIMITED:
            size, place = _read_varint(message, place)
        else:
            size = _FIXED_SIZES.get(kind, len(message))
        if tag < 8 or place + size > len(message):
            raise ValueError("broken field")
        if tag == number << 3 | _DELIMITED:
            yield message[place : place + size]
        place += size


def _read_varint(message: memoryview, place: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(message[place : place + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, place + index + 1
    raise ValueError("broken number")
