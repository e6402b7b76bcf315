"""A case, and its checks, while a reader puts them together."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from casewright.errors import DataPath, suggest
from casewright.files.json_text import as_text
from casewright.files.matching import same
from casewright.formats.suites.nodes import Node

#: For these, two lists with the same options say what one longer list says.
_JOINED = ("contains", "not_contains", "forbidden_tools", "assertions")
#: How the keys for expectations begin, in the formats that let an unknown key through.
_EXPECTS = re.compile(
    "expect|assert|require|forbid|evaluator|max_|min_|must|should|check|rubric|criteri", re.I
)
#: Keys of these formats that decide a verdict without looking as if they did.
_DECIDES = re.compile(
    "threshold|dimension|conv_|eval_m|.*_hooks|final_?r|intermediate|reference|target|output_json"
    "|tool_?uses|invocation_?events",
    re.I,
)
#: The key in `metadata` under which an export keeps what the other format has no place for.
LABELS_KEY = "casewright"
#: What an export asks a judge, in a format that has no check of its own for `answer`.
SAME_CONTENT = "The reply has the same content as the expected answer, in any words."
LABELS = (
    *("title", "description", "tags", "domain", "split", "review", "source"),
    *("recorded", "allow_pii", "lookalikes", "needs_snapshot"),
)
NO_SUCH_CHECK = "no built-in check means the same"
#: Stands for `needs_snapshot` in a format that has no metadata.
NEEDS_SNAPSHOT = "casewright-needs-snapshot"


class Unmappable(Exception):
    """An expectation cannot be carried over. The exception's text says why."""


class CheckEntry(NamedTuple):
    """One use of a check, and what it was made from."""

    options: dict[str, Any]
    node: Node


class Checks:
    """An `expect` map that is being put together."""

    def __init__(self) -> None:
        self.entries: dict[str, list[CheckEntry]] = {}
        self._bare: set[str] = set()

    def add(self, name: str, node: Node, /, **options: Any) -> None:
        """Add a use of a check. An option that is `None` is left out, except `value`."""
        options = {k: v for k, v in options.items() if v is not None or k == "value"}
        entries = self.entries.setdefault(name, [])
        for index, (earlier, place) in enumerate(entries):
            if same(earlier, options):
                return
            if name in _JOINED and "mode" not in options and _alike(earlier, options):
                value = list(dict.fromkeys([*earlier["value"], *options["value"]]))
                entries[index] = CheckEntry(earlier | {"value": value}, place)
                return
        entries.append(CheckEntry(options, node))

    def add_words(self, name: str, node: Node, words: list[str], **options: Any) -> None:
        """Add a check on a list, unless the list is empty."""
        if words:
            self.add(name, node, value=words, **options)

    def add_own(self, name: str, node: Node, given: Any) -> None:
        """Add one of the user's checks, whose first option need not be called `value`."""
        if name in self.entries and not (isinstance(given, dict) and name not in self._bare):
            return node.fail(f"{name} is used twice", "give its parameters by name in both places")
        if not isinstance(given, dict):
            self._bare.add(name)
        entry = CheckEntry(given if isinstance(given, dict) else {"value": given}, node)
        self.entries.setdefault(name, []).append(entry)

    def expect(self) -> dict[str, Any]:
        return {name: _to_expect(entries) for name, entries in self.entries.items()}

    def node_at(self, path: DataPath) -> Node | None:
        """Return what the entry at this path into `expect` was made from."""
        if not (path and (entries := self.entries.get(str(path[0])))):
            return None
        index = path[1] if len(entries) > 1 and path[1:] and isinstance(path[1], int) else 0
        return entries[index].node


def _alike(one: dict[str, Any], other: dict[str, Any]) -> bool:
    return one | {"value": None} == other | {"value": None}


def _to_expect(entries: list[CheckEntry]) -> Any:
    if len(entries) > 1:
        return [entry.options for entry in entries]
    options = entries[0].options
    if options.keys() != {"value"}:
        return options or True
    value = options["value"]
    first = value[0] if isinstance(value, list) and value else value
    # Standing bare, such a value would be read as options.
    return options if isinstance(first, dict) and "value" in first else value


class _NewTurn(NamedTuple):
    input: Any
    params: dict[str, Any]
    checks: Checks

    def data(self) -> dict[str, Any]:
        more = {"expect": self.checks.expect(), "params": self.params}
        return {"input": self.input} | {key: value for key, value in more.items() if value}


class NewFields:
    """The fields of a case or a suite that is being put together, and notes for the user."""

    def __init__(self) -> None:
        super().__init__()
        self.fields: dict[str, Any] = {}
        self.notes: list[tuple[Node, str]] = []
        #: What each field was made from.
        self._places: dict[str, Node] = {}

    def set(self, key: str, node: Node, value: Any = None) -> None:
        """Set a field, by default to the node's own value. An empty one is left out."""
        value = node.value if value is None else value
        if value not in (None, "", [], {}):
            self.fields[key], self._places[key] = value, node

    def note(self, node: Node, message: str) -> None:
        self.notes.append((node, message))


class NewCase(NewFields, Checks):
    def __init__(self, node: Node, tool: str) -> None:
        super().__init__()
        self.node, self.tool = node, tool
        self.metadata: dict[str, Any] = {}
        self.turns: list[_NewTurn] = []

    def ask(self, input: Any, params: dict[str, Any] | None = None) -> Checks:
        """Add a turn, and return the checks on it."""
        self.turns.append(_NewTurn(input, params or {}, Checks()))
        return self.turns[-1].checks

    def unmapped(self, node: Node, what: str, reason: str, original: Any = None) -> None:
        """Keep the case from passing, for an expectation that cannot be carried over."""
        original = node.value if original is None else original
        name = what.strip()[:200] or "an unnamed key"
        self.add("unmapped", node, value=name, reason=reason, tool=self.tool, original=original)

    def not_carried_over(self) -> Iterator[tuple[Node, str]]:
        for options, node in self.entries.get("unmapped", ()):
            yield node, f"{options['value']} was not carried over ({options['reason']})"

    def check_the_goal_if_nothing_else(self) -> None:
        if "simulate" in self.fields and not self.entries:
            self.add("goal_met", self.node)
            self.note(self.node, "the file expects nothing, so `goal_met` was added")

    def keep(self, node: Node) -> None:
        """Keep something that no check uses, in the case's metadata."""
        if node.value not in (None, "", [], {}):
            self.metadata.setdefault(str(node.path[-1]), node.value)

    def keep_others(self, node: Node, known: Collection[str]) -> None:
        """Keep unknown keys in metadata, or block the case if one looks like a check."""
        for key, other in node.others(known):
            if other.value in (None, "", [], {}):
                continue
            binding = (each for each in known if _EXPECTS.match(each) or _DECIDES.match(each))
            if (close := suggest(key, binding)) or _EXPECTS.match(key):
                reason = f"{self.tool} has no such key" + (f"; {close}" if close else "")
                self.unmapped(other, key, reason)
            else:
                self.keep(other)
                self.note(other, f"{self.tool} has no key {key[:60]!r}, so it went into `metadata`")

    def take_metadata(self, node: Node) -> None:
        """Take a case's metadata, and restore the labels that our export put in it."""
        if not isinstance(node.value, dict):
            return self.keep(node)
        self.metadata |= node.value
        if isinstance(kept := self.metadata.get(LABELS_KEY), dict) and kept.keys() <= {*LABELS}:
            for key in self.metadata.pop(LABELS_KEY):
                self.set(key, node[LABELS_KEY][key])

    def data(self) -> dict[str, Any]:
        data = dict(self.fields)
        turns, expect = [turn.data() for turn in self.turns], self.expect()
        on_first = turns[0].get("expect", {}) if turns else {}
        if len(turns) == 1 and not (on_first and ("simulate" in data or expect.keys() & on_first)):
            data["input"], expect = turns[0]["input"], on_first | expect
        elif turns:
            data["turns"] = turns
        return data | {k: v for k, v in (("expect", expect), ("metadata", self.metadata)) if v}

    def place_of(self, path: DataPath) -> Node:
        """Return what the value at this path into the case's data was made from."""
        return next(filter(None, self._places_of(path)), self.node)

    def _places_of(self, path: DataPath) -> Iterator[Node | None]:
        match path:
            case ("expect", *rest):
                yield self.node_at(tuple(rest))
                yield from (turn.checks.node_at(tuple(rest)) for turn in self.turns[:1])
            case ("turns", int(index), "expect", *rest):
                yield self.turns[index].checks.node_at(tuple(rest))
            case (str(key), *_):
                yield self._places.get(key)


def escape_literal(text: str) -> str:
    """Escape text for a pattern. `re.escape` would also put a backslash before each space."""
    return re.sub(r"[][\\.^$*+?{}()|]", r"\\\g<0>", text)


def anchor_pattern(pattern: str, end: bool = True) -> str:
    """Anchor a pattern to the start of the text, and with `end` to its end."""
    flags = match[0] if (match := re.match(r"(\(\?[aimsu]+\))+", pattern)) else ""
    return rf"{flags}\A(?:{pattern[len(flags) :]})" + (r"\Z" if end else "")


def with_reference(criteria: str, reference: Any) -> str:
    """Append the expected answer to a judge's criteria, as the other tool would."""
    return f"{criteria}\n\nA reference answer: {as_text(reference)}"


def spellings(*keys: str) -> tuple[str, ...]:
    """Return each key in snake case, and then in camel case."""
    camel = (re.sub("_(.)", lambda match: match[1].upper(), key) for key in keys)
    return (*keys, *camel)
