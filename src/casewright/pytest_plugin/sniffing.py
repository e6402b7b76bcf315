"""Telling a suite from other YAML and JSON, even a suite that no longer parses."""

from __future__ import annotations

import json
import re
from pathlib import Path

from casewright.limits import MAX_DOCUMENT_BYTES

_BLOCK_KEY = re.compile(r"""^( *)["']?(\w[\w-]*)["']?[ \t]*:[ \t]*(\S*)""", re.MULTILINE)
_ANY_KEY = re.compile(r"""(?<![\w-])(format|agent|cases|expect|evaluators)["']?\s*:\s*(\w*)""")
_IS_FLOW = re.compile(r"(?:\s|#[^\n]*+|---)*+[{\[]")


def signs_in(path: Path) -> set[str]:
    """Which it has of a top-level `format` number, `agent` and `cases`, and `expect` anywhere."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_DOCUMENT_BYTES)
    except OSError:
        return set()
    text = content.decode(json.detect_encoding(content), errors="replace")
    anywhere = dict(reversed(_ANY_KEY.findall(text)))
    if not anywhere:
        return set()
    top = _flow_keys(text, anywhere) if _IS_FLOW.match(text) else _block_keys(text)
    signs = {"agent", "cases"} & top.keys() | {"expect"} & anywhere.keys()
    if "agent" in top and "evaluators" in anywhere:  # An agentlens suite.
        signs.add("expect")
    return signs | {"format"} if top.get("format", "").isdecimal() else signs


def _block_keys(text: str) -> dict[str, str]:
    if re.search(r"^-[ \r\n]", text, re.MULTILINE) and not re.search(r"^[\w'\"]", text, re.M):
        return {}  # A list.
    keys = _BLOCK_KEY.findall("\n".join(text.splitlines()))
    return {key: value for indent, key, value in keys if indent == keys[0][0]}


def _flow_keys(text: str, anywhere: dict[str, str]) -> dict[str, str]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return anywhere
    if not isinstance(data, dict):
        return {}
    return {key: str(value) if type(value) is int else "" for key, value in data.items()}
