"""JSON values as form fields, and back.

A field shows a value as a tree of texts, which the form posts under dotted names. A tree that
comes back as it was shown gives the original value, so a save changes only what was typed over.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from casewright.errors import CasewrightError, DataPath, Problem
from casewright.files import json_text

Tree = dict[str, Any]
ABSENT: Any = type("Absent", (), {"__bool__": lambda _: False})()
_DEEPEST = 16
_BETWEEN_NAMES = re.compile("[,;|]")


def tree_of(pairs: Iterable[tuple[str, str]]) -> Tree:
    tree: Tree = {}
    for name, text in pairs:
        *steps, last = name.split(".", _DEEPEST)
        branch = tree
        for step in steps:
            if not isinstance(branch.get(step), dict):
                branch[step] = {}
            branch = branch[step]
        branch[last] = text
    return tree


def branch(tree: Any, name: str | None = None) -> Tree:
    found = tree if name is None else branch(tree).get(name)
    return found if isinstance(found, dict) else {}


def text_in(tree: Any) -> str:
    return tree.replace("\r\n", "\n") if isinstance(tree, str) else ""


def as_posted(tree: Any) -> Any:
    """Return a tree as a browser posts it: no empty values, Unix line ends, no zero bytes."""
    if isinstance(tree, dict):
        return {name: kept for name, item in tree.items() if (kept := as_posted(item))} or None
    return text_in(tree).replace("\r", "\n").replace("\0", "\ufffd") or None


def item_of(items: list[Any], key: str) -> Any:
    """Return what a row showed at first. A row that was added has a key that is not a number."""
    return dict(zip(map(str, range(len(items))), items, strict=True)).get(key, ABSENT)


@dataclass(frozen=True)
class Place:
    """Where a value is in the form, and in the data."""

    name: DataPath = ()
    path: DataPath = ()
    problems: list[Problem] = field(default_factory=list)
    names: dict[DataPath, DataPath] = field(default_factory=dict)

    def at(self, name: DataPath, path: DataPath) -> Place:
        self.names.setdefault((*self.path, *path), (*self.name, *name))
        return Place((*self.name, *name), (*self.path, *path), self.problems, self.names)

    def refuse(self, message: str, hint: str = "") -> Any:
        self.problems.append(Problem(message, hint, path=self.name))
        return ABSENT

    def beside_its_field(self, problem: Problem) -> Problem:
        path = problem.path
        while path and path not in self.names:
            path = path[:-1]
        return problem._replace(path=self.names.get(path, ()))


class Field:
    #: Names the way to draw it, in fields.html.
    kind: ClassVar[str]

    def fits(self, value: Any) -> bool:
        return True

    def fitted(self, value: Any) -> Field:
        """Return this field, or a JSON field if this one cannot show `value` faithfully."""
        return self if value is ABSENT or value is None or self.fits(value) else ValueField()

    def show(self, value: Any) -> Any:
        return "" if value is ABSENT or value is None else str(value)

    def parse(self, tree: Any, was: Any, place: Place) -> Any:
        return text_in(tree).strip() or ABSENT

    def read(self, tree: Any, was: Any, place: Place) -> Any:
        fitted = self.fitted(was)
        unchanged = as_posted(tree) == as_posted(fitted.show(was))
        return was if unchanged else fitted.parse(tree, was, place)


@dataclass(frozen=True)
class Text(Field):
    kind = "text"
    example: str = ""

    def fits(self, value: Any) -> bool:
        return isinstance(value, str)


@dataclass(frozen=True)
class Number(Field):
    """A number. Anything else, such as `+20%`, is passed on as text for its check to judge."""

    kind = "number"
    example: str = ""

    def fits(self, value: Any) -> bool:
        return type(value) in (int, float, str)

    def show(self, value: Any) -> Any:
        return super().show(value).removesuffix(".0")

    def parse(self, tree: Any, was: Any, place: Place) -> Any:
        text = text_in(tree).strip()
        try:
            number = json_text.parse(f"0{text}" if text.startswith(".") else text)
        except CasewrightError:
            return text or ABSENT
        return number if type(number) in (int, float) else text


@dataclass(frozen=True)
class Flag(Field):
    kind = "flag"
    default: bool = False

    def fits(self, value: Any) -> bool:
        return isinstance(value, bool)

    def show(self, value: Any) -> Any:
        return "on" if (self.default if value is ABSENT else value) else ""

    def parse(self, tree: Any, was: Any, place: Place) -> Any:
        return ABSENT if bool(tree) == self.default else bool(tree)


@dataclass(frozen=True)
class Choice(Field):
    kind = "choice"
    options: tuple[str, ...]
    default: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)

    def fits(self, value: Any) -> bool:
        return value in self.options

    def show(self, value: Any) -> Any:
        return value or self.default

    def parse(self, tree: Any, was: Any, place: Place) -> Any:
        return ABSENT if text_in(tree) in ("", self.default) else text_in(tree)


@dataclass(frozen=True)
class Lines(Field):
    """A list of texts. With `groups`, `a + b` is a list within it."""

    kind = "text"
    example: str = "One on each line"
    separator: str = "\n"
    groups: bool = False

    def fits(self, value: Any) -> bool:
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list):
            return False
        texts = (t for i in items for t in (i if self.groups and isinstance(i, list) else [i]))
        return all(isinstance(t, str) for t in texts) and self._split(self.show(items)) == items

    def show(self, value: Any) -> Any:
        items = [value] if isinstance(value, str) else value or ()
        return self.separator.join(" + ".join(i) if isinstance(i, list) else i for i in items)

    def parse(self, tree: Any, was: Any, place: Place) -> Any:
        return self._split(text_in(tree)) or ABSENT

    def _split(self, text: str) -> list[Any]:
        lines = text.replace(self.separator.strip() or "\n", "\n").split("\n")
        return [
            [part.strip() for part in line.split(" + ")] if self.groups and " + " in line else line
            for line in filter(None, map(str.strip, lines))
        ]


@dataclass(frozen=True)
class ToolName(Text):
    """One tool, chosen from the agent's or typed."""

    kind = "tool"

    def fits(self, value: Any) -> bool:
        return isinstance(value, str) and value.isprintable()

    def parse(self, tree: Any, was: Any, place: Place) -> Any:
        if _BETWEEN_NAMES.search(name := text_in(tree).strip()):
            return place.refuse("name one tool here")
        return name or ABSENT


@dataclass(frozen=True)
class ToolNames(Lines):
    """Tools, chosen from the agent's or typed. A comma parts two names, as a new line does."""

    kind = "tools"

    def _split(self, text: str) -> list[Any]:
        return super()._split(_BETWEEN_NAMES.sub("\n", text))


@dataclass(frozen=True)
class ValueField(Field):
    """Text, or any other JSON value."""

    kind = "value"
    example: str = ""
    #: It is a tool's argument or result, so what is typed as a number or as JSON is taken so.
    guesses_type: bool = False

    def show(self, value: Any) -> Any:
        if value is ABSENT or isinstance(value, str):
            return {"text": value or "", "kind": ""}
        return {"text": json.dumps(value, ensure_ascii=False, indent=2), "kind": "json"}

    def parse(self, tree: Any, was: Any, place: Place) -> Any:
        text = text_in(branch(tree).get("text")).strip()
        if not (text and branch(tree).get("kind")):
            return text or ABSENT
        try:
            return json_text.parse(text)
        except CasewrightError as error:
            return place.refuse(f"this is not a number or JSON: {error.problems[0].message}")


@dataclass(frozen=True)
class Table(Field):
    """A map, as rows that can be added and removed."""

    kind = "table"
    values: Field
    noun: str = "entry"
    suggestions: tuple[str, ...] = ()
    #: Its keys are the names of `tools`, or of a tool's `arguments`.
    names: str = ""

    def fits(self, value: Any) -> bool:
        return isinstance(value, dict) and all(key.isprintable() for key in value)

    def show(self, value: Any) -> Any:
        return {
            str(number): {"key": key, "value": self.values.fitted(item).show(item)}
            for number, (key, item) in enumerate((value or {}).items())
        }

    def parse(self, tree: Any, was: Any, place: Place) -> Any:
        result: dict[str, Any] = {}
        shown = list((was or {}).items())
        for row, cells in branch(tree).items():
            old_key, old = item_of(shown, row) or (None, ABSENT)
            key = text_in(branch(cells).get("key"))
            key = key if key == old_key else key.strip()
            at = place.at((row,), (key,))
            value = self.values.read(branch(cells).get("value"), old, at.at(("value",), ()))
            if key in result:
                at.refuse(f"there is already a {self.noun} named {key!r}")
            elif key and value is ABSENT and isinstance(self.values, RecordField | Table):
                result[key] = {}
            elif key:
                result[key] = "" if value is ABSENT else value
            elif value is not ABSENT:
                at.refuse(f"this {self.noun} needs a name")
        return result or ABSENT


@dataclass(frozen=True)
class RecordField(Field):
    """A map with known keys. Keys that have no field are kept."""

    kind = "record"
    #: For each key, its label and its field.
    fields: Mapping[str, tuple[str, Field]]
    #: The keys that are seldom needed.
    folded: tuple[str, ...] = ()
    #: Keys that apply only while the key `kind` has one of these values.
    for_kinds: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def fits(self, value: Any) -> bool:
        return isinstance(value, dict)

    def show(self, value: Any) -> Any:
        values = {key: (value or {}).get(key, ABSENT) for key in self.fields}
        return {key: self.fields[key][1].fitted(item).show(item) for key, item in values.items()}

    def parse(self, tree: Any, was: Any, place: Place) -> Any:
        result = dict(was or {})
        for key, (_, each) in self.fields.items():
            at = place.at((key,), (key,))
            result[key] = each.read(branch(tree).get(key), result.get(key, ABSENT), at)
        for key, kinds in self.for_kinds.items():
            if result["kind"] not in kinds:
                result[key] = ABSENT
        return {key: value for key, value in result.items() if value is not ABSENT} or ABSENT


@dataclass(frozen=True)
class Rows(Field):
    """A list of records, as cards that can be added and removed."""

    kind = "rows"
    record: RecordField
    noun: str
    #: What an empty list means, if it means something.
    when_empty: str = ""

    def fits(self, value: Any) -> bool:
        return isinstance(value, list) and all(isinstance(item, dict) for item in value)

    def show(self, value: Any) -> Any:
        # With `row`, a card that was left blank is posted too, and can be refused.
        return {
            str(n): self.record.show(item) | {"row": "on"} for n, item in enumerate(value or ())
        }

    def parse(self, tree: Any, was: Any, place: Place) -> Any:
        items: list[Any] = []
        for row, cells in branch(tree).items():
            at = place.at((row,), (len(items),))
            own = {key: cell for key, cell in branch(cells).items() if key != "row"}
            items.append(self.record.read(own, item_of(was or [], row), at) or {})
        return items
