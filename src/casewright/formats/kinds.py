"""What kind of file this is: a suite, an approved version, a report or something else.

The functions that take a path parse nothing, so they are quick and they recognise a file with
mistakes in it. Those that take `data` look at a file that has been parsed.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from casewright.errors import Advice, CasewrightError, Problem
from casewright.files.text import opened
from casewright.limits import MAX_DOCUMENT_BYTES

#: No other tool's suite has one of these keys.
_OWN_KEYS = ("format", "expect")
#: Files that may be mistaken for a suite: their keys, what they are, and what to do with them.
_OTHER_FILES = (
    ({"suite_name", "summary"}, "a report", Advice(Advice("it is for `casewright gate`"))),
    ({"run", "trials"}, "a report", Advice(Advice("it is for `casewright gate`"))),
    ({"baseline_of"}, "a baseline", Advice("it is for {}", baseline=...)),
    (
        {"suite", "record_hash"},
        "an approved version",
        Advice("name it as NAME@VERSION, with {}", store="DIR"),
    ),
    ({"samples"}, "samples", Advice("it is for `casewright evaluate SUITE FILE`")),
    ({"variant", "trials"}, "samples", Advice("it is for `casewright evaluate SUITE FILE`")),
    ({"case_id", "output"}, "samples", Advice("it is for `casewright evaluate SUITE FILE`")),
    ({"application_name", "spans"}, "a trace", Advice("it is for `casewright suite from-traces`")),
    ({"feedback"}, "feedback", Advice("it is for `casewright suite from-feedback`")),
)
#: The start of a version's record: ours, or one that AgenticLens wrote.
_VERSION_START = re.compile(rb'\n  "(record_hash|content_sha256)": "')

OutputKind = Literal[
    "report", "junit", "html", "markdown", "duplicates", "masking", "calibration", "threshold",
    "export",
]  # fmt: skip

_OURS = rb'\{\s*"format":\s*\d+,\s*'
_SUITE_NAME = rb'"suite_name": ".*",\s*'
_JUDGE = rb'"judge": .*,\s*"labels": \{[^{}]*\},\s*'
#: Each kind of output in words, and how a file of it starts.
OUTPUTS: dict[OutputKind, tuple[str, bytes]] = {
    "report": ("JSON report", _OURS + rb'"suite":\s*\{(?s:.*?)"run":\s*\{'),
    "junit": ("JUnit report", rb'(?:<\?xml[^>]*>\s*)?<testsuites name="casewright"'),
    "html": ("HTML report", rb'\s*<!doctype html>(?s:.*?)content="default-src(?s:.*?)--passed:'),
    "markdown": ("Markdown report", rb"### .*\r?\n\r?\nCases: "),
    "duplicates": ("report of duplicates", _OURS + _SUITE_NAME + rb'"threshold"'),
    "masking": ("report of masking", _OURS + _SUITE_NAME + rb'"strategy"'),
    "calibration": ("calibration", _OURS + rb'(?!\s*"suite")(?s:.*?)"by_check": \{'),
    "threshold": (
        "tuned threshold",
        _OURS + _JUDGE + rb'(?s:(?!.*"by_check").*?)"balanced_accuracy"',
    ),
}

_BLOCK_KEY = re.compile(r"""^( *)["']?(\w[\w-]*)["']?[ \t]*:[ \t]*(\S*)""", re.MULTILINE)
_ANY_KEY = re.compile(r"""(?<![\w-])([A-Za-z][\w-]{2,15})["']?\s*:[ \t]*(\d*)""")
_IS_FLOW = re.compile(r"(?:\s|#[^\n]*+|---)*+[{\[]")
_OPENINGS = {"input", "turns", "simulate"}
#: Words that lie close to ours, and so are no sign of a slip.
_OTHER_WORDS = {"age", "expected", "bases", "phases", "classes"}


def is_own_suite(data: dict[str, Any], cases: Any) -> bool:
    """Return whether a suite, or one of its `cases`, has a key that no other tool's suite has."""
    if not data.keys().isdisjoint(_OWN_KEYS):
        return True
    return isinstance(cases, list) and any(isinstance(c, dict) and "expect" in c for c in cases)


def looks_like_own_suite(path: Path) -> bool:
    """Guess `is_own_suite` from the start of a file."""
    return bool(re.search(rf'(^|[\s{{])"?({"|".join(_OWN_KEYS)})"?:'.encode(), _start_of(path)))


def is_report(data: Any) -> bool:
    """Return whether this is a report of ours."""
    return isinstance(data, dict) and {"run", "trials"} <= data.keys()


def mistaken_for_suite(data: Any) -> Problem | None:
    """Return the problem to report if this is a report, a version or other data, and no suite."""
    record = data[0] if isinstance(data, list) and data else data
    if not isinstance(record, dict):
        return None
    is_suite_or_case = record.keys() & {"name", "input", "turns"} or is_own_suite(record, None)
    # Our reports and versions have a `format` as suites do, and a version has a `name`.
    is_stored = (is_report(record) or "record_hash" in record) and "cases" not in record
    is_stored = is_stored or "baseline_of" in record
    for keys, kind, hint in _OTHER_FILES:
        if keys <= record.keys() and (is_stored or not is_suite_or_case):
            return Problem(f"this file holds {kind}, and not a suite", hint)
    return None


def is_version(path: Path) -> bool:
    """Return whether a file is an approved version. Raises if it cannot be read."""
    if path.exists() and not path.is_file():
        raise CasewrightError(Problem("cannot edit: it is not a regular file", file=str(path)))
    return bool(_VERSION_START.search(_start_of(path, 1024))) and path.suffix == ".json"


def is_output(path: Path, kind: OutputKind) -> bool:
    """Return whether casewright wrote a file as one of the `OUTPUTS`."""
    return bool(re.match(OUTPUTS[kind][1], _start_of(path)))


def _start_of(path: Path, size: int = 65536) -> bytes:
    with opened(path) as file:
        return file.read(size)


def signs_in(path: Path) -> set[str]:
    """Return which of a suite's keys the file has, spelt rightly or nearly so.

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
    if not _words_resembled(anywhere, ("agent", "cases")):
        return set()
    if not (top := _flow_keys(text, anywhere) if _IS_FLOW.match(text) else _block_keys(text)):
        return set()
    signs = _words_resembled(top, ("name", "agent", "cases")) | _words_resembled(
        anywhere, ("expect",)
    )
    if "agent" in top and "evaluators" in anywhere:  # An agentlens suite.
        signs.add("expect")
    if _OPENINGS & anywhere.keys():
        signs.add("input")
    if _words_resembled((key for key, value in top.items() if value.isdecimal()), ("format",)):
        signs.add("format")
    if any(re.fullmatch(r"""["']?[\w./-]+:[A-Za-z_][\w.]*["']?""", top[key]) for key in top):
        signs.add("reference")
    return signs


def is_runnable_suite(signs: set[str]) -> bool:
    """Return whether a file with these signs is meant to run. One key may be wrong."""
    if len(signs & {"format", "agent", "cases", "expect"}) >= 3:
        return True
    return (
        signs >= {"name", "agent", "cases"}
        or signs >= {"agent", "cases", "input"}
        or signs >= {"agent", "expect", "input"}
        or signs >= {"reference", "cases", "expect"}
    )


def is_suite(path: Path) -> bool:
    """Return whether a file is a runnable suite, or a draft with no agent or no cases yet."""
    signs = signs_in(path)
    pairs = ({"cases", "name"}, {"cases", "agent"}, {"format", "agent"})
    return is_runnable_suite(signs) or any(signs >= pair for pair in pairs)


def _words_resembled(keys: Iterable[str], words: Iterable[str]) -> set[str]:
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
