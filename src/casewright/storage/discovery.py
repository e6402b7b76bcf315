"""Finding suites among other YAML and JSON, even a suite with mistakes in it."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from pathlib import Path

from casewright.limits import MAX_DOCUMENT_BYTES

_SUFFIXES = (".yaml", ".yml", ".json")
_PASSED_OVER = {"node_modules", "site-packages", "__pycache__", "snapshots"}
_BLOCK_KEY = re.compile(r"""^( *)["']?(\w[\w-]*)["']?[ \t]*:[ \t]*(\S*)""", re.MULTILINE)
_ANY_KEY = re.compile(r"""(?<![\w-])([A-Za-z][\w-]{2,15})["']?\s*:[ \t]*(\d*)""")
_IS_FLOW = re.compile(r"(?:\s|#[^\n]*+|---)*+[{\[]")
_OPENINGS = {"input", "turns", "simulate"}
#: Words that lie close to ours, and so are no sign of a slip.
_OTHER_WORDS = {"age", "expected", "bases", "phases", "classes"}


def candidate_files(root: Path) -> Iterator[Path]:
    """The YAML and JSON files under `root`, apart from hidden ones and installed packages."""
    for folder, folders, files in os.walk(root):
        if "pyvenv.cfg" in files and Path(folder) != root:
            folders.clear()
            continue
        folders[:] = (f for f in folders if f[0] != "." and f not in _PASSED_OVER)
        for name in files:
            if name[0] != "." and name.lower().endswith(_SUFFIXES):
                yield Path(folder, name)


def signs_in(path: Path) -> set[str]:
    """Which of a suite's keys the file has, spelt rightly or nearly so.

    They are a `format` number, `name`, `agent` and `cases` at the top, and `expect` and `input`
    (or another opening) anywhere. `reference` says that some key's value names an agent.
    """
    try:
        with path.open("rb") as file:
            content = file.read(MAX_DOCUMENT_BYTES)
    except OSError:
        return set()
    text = content.decode(json.detect_encoding(content), errors="replace")
    anywhere = dict(reversed(_ANY_KEY.findall(text[:1_000_000])))
    if not _resembled(anywhere, ("agent", "cases")):
        return set()
    if not (top := _flow_keys(text, anywhere) if _IS_FLOW.match(text) else _block_keys(text)):
        return set()
    signs = _resembled(top, ("name", "agent", "cases")) | _resembled(anywhere, ("expect",))
    if "agent" in top and "evaluators" in anywhere:  # An agentlens suite.
        signs.add("expect")
    if _OPENINGS & anywhere.keys():
        signs.add("input")
    if _resembled((key for key, value in top.items() if value.isdecimal()), ("format",)):
        signs.add("format")
    if any(re.fullmatch(r"""["']?[\w./-]+:[A-Za-z_][\w.]*["']?""", top[key]) for key in top):
        signs.add("reference")
    return signs


def is_runnable_suite(signs: set[str]) -> bool:
    """Whether a file with these signs is meant to run. Any one key may be wrong or missing."""
    if len(signs & {"format", "agent", "cases", "expect"}) >= 3:
        return True
    return (
        signs >= {"name", "agent", "cases"}
        or signs >= {"agent", "cases", "input"}
        or signs >= {"agent", "expect", "input"}
        or signs >= {"reference", "cases", "expect"}
    )


def is_suite(signs: set[str]) -> bool:
    """`is_runnable_suite`, or a draft that has no agent or no cases yet."""
    pairs = ({"cases", "name"}, {"cases", "agent"}, {"format", "agent"})
    return is_runnable_suite(signs) or any(signs >= pair for pair in pairs)


def _resembled(keys: Iterable[str], words: Iterable[str]) -> set[str]:
    folded = {key.lower() for key in keys} - _OTHER_WORDS
    return {word for word in words if get_close_matches(word, folded, n=1, cutoff=0.75)}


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
    return {key: str(value) if type(value) in (int, str) else "" for key, value in data.items()}
