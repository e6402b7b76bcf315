"""The rows of a Parquet file, as the JSON that the same export would otherwise hold."""

from __future__ import annotations

import math
from base64 import b64encode
from collections.abc import Iterator
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

from casewright.errors import CasewrightError, Problem, missing_extra
from casewright.files.json_lines import JsonRecord
from casewright.files.json_text import parse_structured
from casewright.files.text import too_large
from casewright.formats.traces.values import iso_time
from casewright.limits import MAX_DOCUMENT_BYTES

SIGNATURE = b"PAR1"

_ROWS_AT_ONCE = 64
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}
#: Lists and maps of no fixed shape, which writers store as JSON text.
_STRUCTURED = {
    *("messages", "conversations", "conversation", "history", "traj", "tools", "params"),
    *("spans", "observations", "child_runs", "inputs", "outputs", "extra", "scores", "trace"),
    *("info", "data", "context", "status", "resource", "resourceSpans", "resource_spans"),
}


def read_rows(file: Any, path: Path) -> Iterator[JsonRecord]:
    """Yield each row without its empty columns. Its number is its line."""
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise missing_extra("reading Parquet", "parquet") from None
    numbers = count(1)
    try:
        table = parquet.ParquetFile(file)
        for index in range(table.num_row_groups):
            group = table.metadata.row_group(index)
            if group.total_byte_size > MAX_DOCUMENT_BYTES * max(group.num_rows / _ROWS_AT_ONCE, 1):
                raise CasewrightError(too_large(path, limit=MAX_DOCUMENT_BYTES))
        for batch in table.iter_batches(_ROWS_AT_ONCE, use_threads=False):
            rows = batch.to_struct_array()
            kind, converter = rows.type, _Converter(pyarrow)
            if (numeric := converter.with_numbers_for_times(kind)) != kind:
                rows = rows.cast(numeric)
            for row in rows.to_pylist():
                fields = converter.plain(row, kind)
                fields |= {key: parse_structured(fields[key]) for key in _STRUCTURED & {*fields}}
                yield JsonRecord(next(numbers), "", fields)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
        problem = Problem("this Parquet file is cut short or damaged", "export it again", str(path))
        raise CasewrightError(problem) from None


class _Converter:
    """Turns Arrow's values into JSON's, by their types."""

    def __init__(self, arrow: Any) -> None:
        self._arrow, self._types = arrow, arrow.types

    def with_numbers_for_times(self, kind: Any) -> Any:
        """Return `kind` with integers for its times, since Python's have no nanoseconds."""
        arrow, types, inner = self._arrow, self._types, self.with_numbers_for_times
        if types.is_timestamp(kind) or types.is_duration(kind):
            return arrow.int64()
        if types.is_struct(kind):
            return arrow.struct([field.with_type(inner(field.type)) for field in kind])
        if types.is_list(kind) or types.is_large_list(kind):
            make = arrow.list_ if types.is_list(kind) else arrow.large_list
            return make(kind.value_field.with_type(inner(kind.value_type)))
        return kind

    def plain(self, value: Any, kind: Any, name: str = "") -> Any:
        types = self._types
        if value is None or isinstance(value, str | bool):
            return value
        if types.is_struct(kind):
            # A column has every field that any of its rows has, so a null says nothing.
            fields = ((f.name, self.plain(value[f.name], f.type, f.name)) for f in kind)
            return {key: field for key, field in fields if field is not None}
        if types.is_map(kind):
            return {str(key): self.plain(item, kind.item_type) for key, item in value}
        if isinstance(value, list):
            return [self.plain(item, kind.value_type) for item in value]
        if isinstance(value, int) and types.is_timestamp(kind):
            return _iso(value * _NANOSECONDS[kind.unit])
        if isinstance(value, int):
            return value * _NANOSECONDS[kind.unit] if types.is_duration(kind) else value
        if isinstance(value, float | Decimal):
            # A data frame writes NaN for a missing value.
            return float(value) if math.isfinite(value) else None
        return _text(value, name) if isinstance(value, bytes) else str(value)


def _iso(time_ns: int) -> str:
    seconds, rest = divmod(time_ns, 10**9)
    return f"{str(iso_time(seconds * 10**9)).removesuffix('+00:00')}.{rest:09}Z"


def _text(data: bytes, name: str) -> str:
    if len(data) in (8, 16) and name.lower().endswith("id") and not _is_printable(data):
        return data.hex()
    try:
        return data.decode()
    except UnicodeDecodeError:
        return b64encode(data).decode()


def _is_printable(data: bytes) -> bool:
    return data.isascii() and data.decode().isalnum()
