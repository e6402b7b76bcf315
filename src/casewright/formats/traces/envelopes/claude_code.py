"""The lines of a Claude Code transcript that are not part of its conversation."""

from __future__ import annotations

import re
from typing import Any

from casewright.formats.traces.messages import read_messages

_LOCAL = re.compile(r"\s*(<local-command-|<bash-(input|stdout)>|\[Request interrupted by user)")
_COMMAND = re.compile(r"\s*<command-(name|message)>")
_COMMAND_PART = re.compile(r"<command-(?:name|args)>(.*?)</command-", re.DOTALL)


def conversation_in(lines: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Without the turns that were rewound, and the commands that no model saw."""
    lines = _without_rewound(lines)
    kept = []
    for line, after in zip(lines, [*lines[1:], None], strict=False):
        text = _typed(line) or ""
        if _COMMAND.match(text):
            if after and after["message"].get("role") == "assistant":
                typed = " ".join(_COMMAND_PART.findall(text)).strip()
                kept.append(line | {"message": {"role": "user", "content": typed}})
        elif not _LOCAL.match(text):
            kept.append(line)
    return kept


def _without_rewound(lines: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A message with the same parent as an earlier one replaces it, and all that followed it."""
    kept: list[dict[str, Any]] = []
    places: dict[str, int] = {}
    for line in lines:
        if line["parent"] and _typed(line) is not None:
            place = places.get(line["parent"], len(kept))
            if place < len(kept) and kept[place]["parent"] == line["parent"]:
                del kept[place:]
            places[line["parent"]] = len(kept)
        kept.append(line)
    return kept


def _typed(line: dict[str, Any]) -> str | None:
    """What the user sent, if this line is theirs."""
    said = [m for m in read_messages([line["message"]]) if m.is_input and not m.results]
    return str(said[0].content) if said and not line["nested"] else None
