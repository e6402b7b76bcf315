"""Editing JSON and JSON Lines text, with whatever has not changed left as it is."""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from casewright.files.flow_splice import rejoin, skip
from casewright.files.matching import match_by_id, match_items, match_keys, same

_SEPARATORS = re.compile(r"[\s,:\ufeff]*")
_INDENT = re.compile(r"[ \t]*")
_decode = json.JSONDecoder().raw_decode


class _Entry(NamedTuple):
    start: int
    value_start: int
    end: int


def splice(text: str, old: Any, new: Any, cases: list[Any] | None = None) -> str:
    """Edit `text` from `old` to `new`. `cases` is the list whose items are matched by id."""
    start, end = skip(_SEPARATORS, text, 0), len(text.rstrip())
    indent = re.search(r"\n([ \t]+)\S", text)
    splicer = _JsonSplicer(text, indent[1] if indent else "  ", cases)
    return text[:start] + splicer.value(start, end, old, new, "\n" in text.strip()) + text[end:]


def splice_lines(text: str, old: list[Any], new: list[Any]) -> str:
    """Edit JSON Lines from `old` to `new`. Each record keeps the blank lines above it."""
    lines, blank = [], ""
    for line in re.findall(r"[^\r\n]*(?:\r\n?|\n)", text):
        if line.strip():
            lines.append(blank + line)
        blank = "" if line.strip() else blank + line
    parts = [
        _dump(item, None, text) + "\n" if index is None else splice(lines[index], old[index], item)
        for index, item in zip(match_by_id(old, new), new, strict=True)
    ]
    return "".join(parts) + blank


def _dump(value: Any, indent: str | None, like: str) -> str:
    separators = (",", ":") if indent is None and _is_compact(like) else None
    return json.dumps(value, indent=indent, separators=separators, ensure_ascii=False)


def _is_compact(text: str) -> bool:
    colon = text.find('":')
    return colon >= 0 and text[colon + 2 : colon + 3] != " "


class _JsonSplicer:
    def __init__(self, text: str, indent: str, cases: list[Any] | None) -> None:
        self._text, self._indent, self._cases = text, indent, cases

    def value(self, start: int, end: int, old: Any, new: Any, spread: bool) -> str:
        """Return the text that replaces `old`. With `spread`, it may span lines."""
        if same(old, new):
            return self._text[start:end]
        if not (old and isinstance(old, dict | list) and type(old) is type(new)):
            return self._fresh(new, start, spread)
        return self._container(start, end, old, new)

    def _container(self, start: int, end: int, old: Any, new: Any) -> str:
        text = self._text
        entries = self._entries(start, old)
        edges = [start + 1, *(edge for e in entries for edge in (e.start, e.end)), end - 1]
        gaps = [text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)]
        spread = "\n" in gaps[0]
        pairs: list[tuple[int | None, Any]]
        if isinstance(new, dict):
            pairs = match_keys(list(old), new)
            values = list(old.values())
        else:
            match = match_by_id if new is self._cases else match_items
            pairs, values = list(zip(match(old, new), range(len(new)), strict=True)), old
        last = entries[-1]
        # A list with one item to a line gets one more such line.
        spread_new = spread and (isinstance(new, dict) or "\n" in text[last.start : last.end])
        parts: list[tuple[int | None, str]] = []
        for index, key in pairs:
            if index is None:
                head = _dump(key, None, "") + (":" if _is_compact(text) else ": ")
                value = self._fresh(new[key], last.start, spread_new)
                parts.append((None, head + value if isinstance(new, dict) else value))
            else:
                entry = entries[index]
                value = self.value(entry.value_start, entry.end, values[index], new[key], spread)
                parts.append((index, text[entry.start : entry.value_start] + value))
        return text[start] + rejoin(gaps, parts)[0] + text[end - 1]

    def _entries(self, start: int, container: Any) -> list[_Entry]:
        entries, end = [], start + 1
        for _ in container:
            value_start = start = skip(_SEPARATORS, self._text, end)
            if isinstance(container, dict):
                value_start = skip(_SEPARATORS, self._text, _decode(self._text, start)[1])
            end = _decode(self._text, value_start)[1]
            entries.append(_Entry(start, value_start, end))
        return entries

    def _fresh(self, value: Any, position: int, spread: bool) -> str:
        if not spread:
            return _dump(value, None, self._text)
        line = self._text.rfind("\n", 0, position) + 1
        margin = self._text[line : skip(_INDENT, self._text, line)]
        return _dump(value, self._indent, "").replace("\n", "\n" + margin)
