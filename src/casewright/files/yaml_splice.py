"""YAML text changed to say something else, with the rest left as it is.

A value that is the same is copied, a list or map that differs is rebuilt from its entries, and
only what is left is written afresh. A comment goes with a case that is removed. Every other
comment stays, on a line of its own if its value has gone.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from casewright.files import yaml_writer
from casewright.files.flow_splice import rejoin, skip
from casewright.files.matching import id_of, match_by_id, match_items, match_keys, same
from casewright.files.yaml_cuts import is_cut_by_comment
from casewright.files.yaml_layout import MERGE, Layout, YamlEntry, YamlNode, merged_from

_BLANK_LINES = re.compile(r"(?:[ \t\r]*+\n)*+")
_COMMENT_LINES = re.compile(r"(?:[ \t\r]*+(?:#.*)?\n)*+")
_LINE_BEGINNING = re.compile(r"^(?=[^\r\n])", re.MULTILINE)


def splice(text: str, new: Any, cases: list[Any] | None, written: Mapping[str, str]) -> str:
    """Edit `text` to hold `new`.

    `cases` is the list in `new` whose items are matched by id. `written` has text for some.
    """
    return _YamlSplicer(Layout(text), cases, written).document(new)


def excerpts(text: str, wanted: Mapping[str, Any], whole: bool) -> dict[str, str]:
    """Cut out cases by id, with their comments, each edited to hold the value in `wanted`.

    With `whole`, comments that belong to no case come too.
    """
    layout = Layout(text)
    node = next((entry.node for entry in layout.root.entries if entry.key == "cases"), layout.root)
    return {
        id: _YamlSplicer(layout, None, {}).excerpt(node, index, wanted[id], whole)
        for index, entry in enumerate(node.entries)
        if (id := id_of(entry.node.value)) in wanted
    }


def comments_in(text: str) -> list[str]:
    return [match[0] for match in Layout(text).comments(0, len(text))]


def _split_gap(gap: str) -> tuple[str, str]:
    """Split the text between two entries from the comments directly above the second."""
    lines = gap.splitlines(keepends=True)
    own = len(lines)
    while own and lines[own - 1].lstrip().startswith("#"):
        own -= 1
    return "".join(lines[:own]), "".join(lines[own:])


def _lines(comments: list[str], column: int) -> str:
    return "".join(f"{' ' * column}{comment}\n" for comment in comments)


def _quoted_like(node: YamlNode, value: Any) -> str | None:
    """Put text in the kind of quotes that `node` has, or return `None`."""
    if not (isinstance(value, str) and value.isprintable() and node.style in ("'", '"')):
        return None
    if node.style == '"':
        return json.dumps(value, ensure_ascii=False)
    return "'" + value.replace("'", "''") + "'"


class _YamlSplicer:
    def __init__(self, layout: Layout, cases: list[Any] | None, written: Mapping[str, str]) -> None:
        self._layout, self._text = layout, layout.text
        self._cases, self._written = cases, written
        # What each anchor stands for in the text written so far.
        self._anchors: dict[str, Any] = {}
        # Comments from between brackets, on their way to the line above.
        self._displaced: list[str] = []

    def document(self, new: Any) -> str:
        text, root = self._text, self._layout.root
        if root.style == "block":
            body = self._block(root, new, 0) + ("" if new else f"{yaml_writer.flow(new)}\n")
            return body + text[self._layout.stop(root.entries[-1]) :]
        if root.entries or not new:
            body = text[: root.start] + self._inline(root, new) + text[root.end :]
            return body + _lines(self._displaced, 0)
        rest = text[: root.start] + _lines(self._comments(root.start, len(text)), 0)
        return rest.rstrip(" ") + "".join(self._new_case(case, 0) for case in new)

    def excerpt(self, node: YamlNode, index: int, new: Any, whole: bool) -> str:
        layout, entry = self._layout, node.entries[index]
        later = node.entries[index + 1 : index + 2]
        if node.style != "block":
            start = layout.line_end(node.entries[index - 1].node.end if index else node.inside)
            end = min(layout.line_end(entry.node.end), later[0].start if later else node.end)
            comments = self._comments(min(start, entry.start), end)
            return _lines(comments, 0) + self._new_entry(None, new, 0)
        start = layout.stop(node.entries[index - 1]) if index else 0
        end = layout.line_start(entry.start)
        if not whole:
            start = end - len(_split_gap(self._text[start:end])[1])
        margin = re.compile(rf"^ {{,{layout.column(entry)}}}", re.MULTILINE)
        item = margin.sub("", self._entry(entry, new))
        below = self._comments(layout.stop(entry), len(self._text)) if whole and not later else []
        return _lines(self._comments(start, end), 0) + item + _lines(below, 0)

    def _plan(self, node: YamlNode, new: Any) -> list[tuple[int | None, str | None, Any]]:
        """Return the entries to write: each one's old index, its key and its value."""
        if isinstance(new, list):
            match = match_by_id if new is self._cases else match_items
            return [(n, None, item) for n, item in zip(match(node.value, new), new, strict=True)]
        keys = [entry.key for entry in node.entries]
        if MERGE in keys:
            sources = self._current_value(node.entries[keys.index(MERGE)].node)
            maps = sources if isinstance(sources, list) else [sources]
            if all(isinstance(source, dict) and source.keys() <= new.keys() for source in maps):
                merged = merged_from(sources)
                new = {MERGE: sources} | {
                    key: value
                    for key, value in new.items()
                    if key in keys or key not in merged or not same(merged[key], value)
                }
        return [(index, key, new[key]) for index, key in match_keys(keys, new)]

    def _current_value(self, node: YamlNode) -> Any:
        if node.style == "alias":
            return self._anchors.get(node.anchor or "")
        if isinstance(node.value, list):
            return [self._current_value(entry.node) for entry in node.entries]
        return node.value

    def _keep_if_same(self, node: YamlNode, new: Any) -> bool:
        """Return whether `node` already holds `new`. If so, it counts as written."""
        if node.style == "alias":
            return node.anchor in self._anchors and same(self._anchors[node.anchor], new)
        if (node.linked and node.entries) or not same(node.value, new):
            return False
        self._note_anchor(node, new)
        return True

    def _note_anchor(self, node: YamlNode, new: Any) -> None:
        if node.anchor:
            self._anchors[node.anchor] = new

    def _comments(self, start: int, end: int) -> list[str]:
        return [match[0] for match in self._layout.comments(start, end)]

    def _block(self, node: YamlNode, new: Any, start: int) -> str:
        """Rewrite the lines from `start` to the end of a block list or map."""
        layout, entries = self._layout, node.entries
        column, are_cases = layout.column(entries[0]), new is self._cases
        stops = [layout.stop(entry) for entry in entries]
        gaps = [
            _split_gap(self._text[after : layout.line_start(entry.start)])
            for after, entry in zip([start, *stops], entries, strict=False)
        ]
        if start == 0 and not gaps[0][0]:
            gaps[0] = gaps[0][1], ""  # The first lines of a file are about the file.
        opening, gaps[0] = gaps[0][0], ("", gaps[0][1])
        spaced = isinstance(new, list) and any(loose.isspace() for loose, _ in gaps[-3:])
        plan = self._plan(node, new)
        kept = {index for index, _, _ in plan}
        # What removed entries leave behind goes above the next entry that stays.
        left, above = "", {}
        for index, (loose, own) in enumerate(gaps):
            if left.endswith("\n\n"):
                loose = loose[skip(_BLANK_LINES, loose, 0) :]
            if index in kept:
                above[index], left = left + loose + own, ""
            elif are_cases:
                left += loose if loose.strip() else ""
            else:
                inner = _lines(self._comments(entries[index].start, stops[index]), column)
                left += loose + own + inner if loose.strip() or own or inner else ""
        parts: list[str] = []
        for old, key, value in plan:
            if old is not None:
                lines = above[old] + self._entry(entries[old], value)
            elif are_cases:
                lines = self._new_case(value, column)
            else:
                lines = self._new_entry(key, value, column)
            if not parts:
                lines = lines[skip(_BLANK_LINES, lines, 0) :]
            elif spaced and old in (None, 0):
                lines = "\n" + lines
            parts.append(lines)
        self._note_anchor(node, new)
        return opening + "".join(parts) + (left.rstrip() + "\n" if left else "")

    def _entry(self, entry: YamlEntry, new: Any) -> str:
        """Rewrite the lines of one entry of a block."""
        layout, text, node = self._layout, self._text, entry.node
        column, stop = layout.column(entry), layout.stop(entry)
        margin = " " * column
        if self._keep_if_same(node, new):
            return margin + text[entry.start : stop]
        if not (node.entries and type(node.value) is type(new)):
            return self._rewrite(entry, new)
        if node.style == "flow":
            lines = text[entry.start : node.start] + self._inline(node, new) + text[node.end : stop]
            above, self._displaced = _lines(self._displaced, column), []
            return above + margin + lines
        first, below = node.entries[0], layout.line_end(entry.mark)
        rest = text[layout.stop(node.entries[-1]) : stop]
        if not new and (node.anchor or new is not self._cases):
            return self._rewrite(entry, new)
        if first.start >= below:
            head = text[entry.start : entry.mark] + ("" if new else " []")
            return margin + head + text[entry.mark : below] + self._block(node, new, below) + rest
        # The first key shares the dash's line.
        lines = self._block(node, new, first.start)
        comments = skip(_COMMENT_LINES, lines, 0)
        above = _lines([line.strip() for line in lines[:comments].split("\n") if line], column)
        head = margin + text[entry.start : first.start]
        return above + head + lines[comments + layout.column(first) :] + rest

    def _rewrite(self, entry: YamlEntry, new: Any) -> str:
        """Write an entry's value afresh, and keep its comments."""
        layout, text, node = self._layout, self._text, entry.node
        column, stop, below = layout.column(entry), layout.stop(entry), layout.line_end(entry.mark)
        head = " " * column + text[entry.start : entry.mark]
        # The writer's own dash or key is cut off again.
        key = None if head.endswith("-") else "k"
        fresh = self._new_entry(key, new, column)[column + (2 if key else 1) :]
        value, _, more = fresh.partition("\n")
        if quoted := _quoted_like(node, new):
            value = f" {quoted}"
        elif (
            isinstance(new, str)
            and not more
            and is_cut_by_comment(new, text[node.end : below].rstrip())
        ):
            value = f" {yaml_writer.quote(new)}"
        if not more and node.start < node.end < below and node.style not in ("|", ">"):
            return head + text[entry.mark : node.start] + value[1:] + text[node.end : stop]
        above, beside = [], ""
        for comment in layout.comments(entry.mark, stop):
            if comment.start() < below:
                line = text[entry.mark : comment.start()]
                beside = line[len(line.rstrip()) :] + comment[0]
            else:
                above.append(comment[0])
        return f"{_lines(above, column)}{head}{value}{beside}\n{more}"

    def _new_entry(self, key: str | None, new: Any, column: int) -> str:
        if key and self._cases and new is self._cases:
            return f"{' ' * column}{key}:\n" + "".join(
                self._new_case(c, column + 2) for c in self._cases
            )
        lines = yaml_writer.block_lines([new] if key is None else {key: new}, column)
        return "".join(f"{line}\n" for line in lines)

    def _new_case(self, case: Any, column: int) -> str:
        if id_of(case) in self._written:
            return _LINE_BEGINNING.sub(" " * column, self._written[id_of(case)])
        return self._new_entry(None, case, column)

    def _inline(self, node: YamlNode, new: Any) -> str:
        """Return the text that takes the place of a value in flow style."""
        text, entries = self._text, node.entries
        if self._keep_if_same(node, new):
            return text[node.start : node.end]
        if not (node.style == "flow" and entries and type(node.value) is type(new)):
            self._displaced += self._comments(node.start, node.end)
            return _quoted_like(node, new) or yaml_writer.flow(new)
        plan = self._plan(node, new)
        parts: list[tuple[int | None, str]] = []
        for index, key, value in plan:
            if index is not None and entries[index].node.start < entries[index].node.end:
                entry = entries[index]
                part = text[entry.start : entry.node.start] + self._inline(entry.node, value)
            elif key is None:
                part = _quoted_like(entries[-1].node, value) or yaml_writer.flow(value)
            else:
                part = yaml_writer.flow({key: value})[1:-1]
            parts.append((index, part))
        edges = [node.inside, *(n for e in entries for n in (e.start, e.node.end)), node.end - 1]
        gaps = [text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)]
        inside, comments = rejoin(gaps, parts)
        if new is not self._cases:
            kept = {index for index, _ in parts}
            gone = (entry for index, entry in enumerate(entries) if index not in kept)
            self._displaced += comments
            self._displaced += (c for e in gone for c in self._comments(e.start, e.node.end))
        self._note_anchor(node, new)
        return text[node.start : node.inside] + inside + text[node.end - 1]
