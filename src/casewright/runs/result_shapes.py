"""The shapes of what real tools have returned, and how a recording departs from them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from casewright.cases.normalize import PLACEHOLDER
from casewright.core import Call, Snapshot
from casewright.files.json_text import NOT_JSON, as_json
from casewright.limits import MAX_VALUE_DEPTH
from casewright.runtime.intercept.schema_fit import DATA_KEY

#: Stands for the items of a list, and for keys that are data: ids, dates and addresses.
_ITEM, _ANY_KEY = "[]", "*"
#: A field is new only if this many objects all have it.
_ENOUGH = 3
_MOST_FIELDS = 1000
_TYPES = {dict: "an object", list: "a list", str: "text", bool: "true or false"}


class _Shape:
    """All that was seen at one place in a tool's results."""

    def __init__(self) -> None:
        self.types: Counter[str] = Counter()
        #: How many of the objects here had each field.
        self.fields: Counter[str] = Counter()
        self.parts: dict[str, _Shape] = {}

    def learn(self, value: Any, depth: int = 0) -> None:
        if (kind := _type_of(value)) is None:
            return
        self.types[kind] += 1
        parts = list(_parts(value)) if depth < MAX_VALUE_DEPTH else []
        for key, part in parts:
            if key not in self.parts and len(self.parts) < _MOST_FIELDS:
                self.parts[key] = _Shape()
            if key in self.parts:
                self.parts[key].learn(part, depth + 1)
        if isinstance(value, dict):
            self.fields.update({key for key, _ in parts if key in self.parts})

    def changes(self, value: Any, where: str) -> Iterator[str]:
        # A place that production left null, or a list that it left empty, shows no shape.
        if not self.types or (kind := _type_of(value)) is None:
            return
        if kind not in self.types:
            yield f"gives {where} as {' or '.join(sorted(self.types))}, and no longer as {kind}"
            return
        objects = self.types[_TYPES[dict]]
        # Where no key is in most objects, the keys are data.
        is_record = 2 * max(self.fields.values(), default=0) > objects
        keys = set()
        for key, part in _parts(value):
            keys.add(key)
            inner = where + key if key == _ITEM else f"{where}.{key}"
            if key in self.parts:
                yield from self.parts[key].changes(part, inner)
            elif is_record and key not in (_ITEM, _ANY_KEY) and _ANY_KEY not in self.parts:
                yield f"no longer gives {inner}"
        if isinstance(value, dict) and objects >= _ENOUGH:
            for key, seen in self.fields.items():
                if seen == objects and key not in keys and key != _ANY_KEY:
                    yield f"now always gives {where}.{key}"


class Shapes:
    """The shape of each tool's real results."""

    def __init__(self) -> None:
        self._tools: dict[str, _Shape] = {}

    def learn(self, calls: Iterable[Call]) -> None:
        for call in calls:
            shape = self._tools.setdefault(call.name, _Shape())
            if call.has_result and not call.error:
                shape.learn(_parsed(call.result))

    def changes(self, snapshot: Snapshot) -> set[tuple[str, str]]:
        """Return each tool of the snapshot that production shows otherwise, and how."""
        found: set[tuple[str, str]] = set()
        for call in snapshot.calls:
            if call.tool not in self._tools:
                found.add((call.tool, "is never called"))
            elif not call.error:
                found.update((call.tool, c) for c in self.changes_of(call.tool, call.result))
        return found

    def changes_of(self, tool: str, result: Any) -> Iterator[str]:
        """Yield each way in which the tool's real results differ from a recorded one."""
        return self._tools[tool].changes(_parsed(result), "result")


def _parsed(result: Any) -> Any:
    """Parse a result that was logged as JSON text. One that was cut short gives `None`."""
    if (value := as_json(result)) is NOT_JSON:
        return None if result.lstrip().startswith(("{", "[{", '["', "[[")) else result
    return value


def _type_of(value: Any) -> str | None:
    """Name a value's type. Null and placeholders could be of any, and give `None`."""
    if value is None or (isinstance(value, str) and re.fullmatch(PLACEHOLDER, value)):
        return None
    return _TYPES.get(type(value), "a number")


def _parts(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from ((_ANY_KEY if DATA_KEY.search(k) else k, part) for k, part in value.items())
    elif isinstance(value, list):
        yield from ((_ITEM, item) for item in value)
