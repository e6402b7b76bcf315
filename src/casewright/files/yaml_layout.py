"""The offsets of the values and comments in a YAML text, from libyaml's events."""

from __future__ import annotations

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml
from yaml.events import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
)

from casewright.files.flow_splice import skip
from casewright.files.yaml_text import plain_value

#: The key of a `<<` entry. No YAML file holds this character.
MERGE = "\0<<"

_ENDS = (MappingEndEvent, SequenceEndEvent)
_FILLER = re.compile(r"(?:\s|#.*)*+")
_FILLER_AND_COMMA = re.compile(r"(?:[\s,]|#.*)*+")
_COLON = re.compile(r"(?:\s|#.*)*+:")
_PROPERTIES = re.compile(r"(?:[&!]\S*+(?:\s|#.*)*+)*+")
_COMMENT = re.compile(r"#[^\r\n]*")


@dataclass(slots=True)
class YamlNode:
    start: int
    end: int
    #: `block`, `flow`, `alias`, a scalar's quote or indicator, or nothing.
    style: str
    value: Any = None
    #: The anchor that it sets, or that an alias names.
    anchor: str | None = None
    #: There is an anchor or an alias somewhere in it.
    linked: bool = False
    #: Just inside the opening bracket, in flow style.
    inside: int = 0
    entries: list[YamlEntry] = field(default_factory=list)


class YamlEntry(NamedTuple):
    """A list's item, or a map's key with its value."""

    key: str
    start: int
    #: Just after the dash or colon.
    mark: int
    node: YamlNode


def merged_from(value: Any) -> dict[str, Any]:
    """Return what a `<<` key with this value brings in."""
    sources = value if isinstance(value, list) else [value]
    return {key: item for source in reversed(sources) for key, item in source.items()}


class Layout:
    """The layout of a YAML text that is already known to be valid."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._next: Any = yaml.CSafeLoader(text).get_event
        self._anchors: dict[str, Any] = {}
        # Where a `#` is text.
        self._scalars: list[tuple[int, int]] = []
        self._next()
        self._next()
        self.root = self._node(self._next())

    def comments(self, start: int, end: int) -> list[re.Match[str]]:
        found: list[re.Match[str]] = []
        index = bisect_left(self._scalars, (start, start))
        while index < len(self._scalars) and self._scalars[index][0] < end:
            found += _COMMENT.finditer(self.text, start, self._scalars[index][0])
            start, index = self._scalars[index][1], index + 1
        return [*found, *_COMMENT.finditer(self.text, start, end)]

    def line_start(self, position: int) -> int:
        return self.text.rfind("\n", 0, position) + 1

    def line_end(self, position: int) -> int:
        """Return the offset just after the line break."""
        return self.text.find("\n", position) + 1 or len(self.text)

    def column(self, entry: YamlEntry) -> int:
        return entry.start - self.line_start(entry.start)

    def stop(self, entry: YamlEntry) -> int:
        """Return where an entry ends, with the further indented comments below it."""
        deeper = re.compile(rf"(?:(?:[ \t\r]*+\n)*+[ \t]{{{self.column(entry) + 1},}}+#.*\n)*+")
        return skip(deeper, self.text, self.line_end(entry.node.end))

    def _node(self, event: Any) -> YamlNode:
        start, end = event.start_mark.index, event.end_mark.index
        if type(event) is AliasEvent:
            return YamlNode(
                start, end, "alias", self._anchors[str(event.anchor)], event.anchor, True
            )
        node = self._scalar(event) if type(event) is ScalarEvent else self._collection(event)
        if event.anchor:
            node.anchor, node.linked = event.anchor, True
            self._anchors[event.anchor] = node.value
        return node

    def _scalar(self, event: Any) -> YamlNode:
        start, end = event.start_mark.index, event.end_mark.index
        body = min(skip(_PROPERTIES, self.text, start), end) if event.anchor or event.tag else start
        if event.style in ("|", ">"):
            # Its header may have a comment, and libyaml counts the blank lines below it.
            body, last = self.line_end(body), event.value.removesuffix("\n")
            end = end - 1 if last[-1:].isspace() else start + len(self.text[start:end].rstrip())
        if body < end:
            self._scalars.append((body, end))
        value = event.value if event.style or event.tag else plain_value(event.value)
        return YamlNode(start, end, event.style or "", value)

    def _collection(self, event: Any) -> YamlNode:
        text, is_map, flow = self.text, type(event) is MappingStartEvent, event.flow_style
        end = event.end_mark.index
        node = YamlNode(event.start_mark.index, end, "flow" if flow else "block", inside=end)
        if flow and is_map and text[end - 1] != "{":
            node.style = ""  # `[a: 1]` holds a map with no braces, which is replaced whole.
        elif not (flow or is_map or text[end] == "-"):
            end -= 1  # A list that is not indented begins after its first dash.
        while type(event := self._next()) not in _ENDS:
            start = skip(_FILLER_AND_COMMA if flow else _FILLER, text, end)
            key, mark = "", start if flow else start + 1
            if is_map:
                key = MERGE if event.value == "<<" and not event.style else event.value
                mark = skip(_COLON, text, self._scalar(event).end)
                event = self._next()
            child = self._node(event)
            if child.start == child.end:
                child.start = child.end = mark
            node.entries.append(YamlEntry(key, start, mark, child))
            node.linked |= child.linked
            end = child.end
        node.end = event.end_mark.index if node.style == "flow" else end
        if is_map:
            own = {entry.key: entry.node.value for entry in node.entries}
            node.value = merged_from(own.pop(MERGE, [])) | own
        else:
            node.value = [entry.node.value for entry in node.entries]
        return node
