"""promptfoo's `{{name}}` and `$ref`, as far as they are plain substitution within one file."""

from __future__ import annotations

import re
from typing import Any

from casewright.files.json_text import as_text
from casewright.formats.suites.drafting import Unmappable
from casewright.formats.suites.nodes import Node
from casewright.limits import MAX_VALUE_BYTES, MB

#: How far vars, references and sets of assertions may each lead to others.
MAX_DEPTH = 16
_TEMPLATE = re.compile(
    r"\{%\s*raw\s*%\}(?P<raw>.*?)\{%\s*endraw\s*%\}|\{\{\s*(?P<name>[\w.]+)\s*\}\}|\{[{%#]",
    re.DOTALL,
)


def render(value: Any, values: dict[str, Any]) -> Any:
    """Fill in each `{{name}}` in a value."""
    return _Renderer(values).value(value)


class _Renderer:
    def __init__(self, values: dict[str, Any]) -> None:
        self._values = values
        self._texts: dict[str, str] = {}
        self._depth = self._size = 0

    def value(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, dict):
            return {key: self.value(item) for key, item in value.items()}
        if isinstance(value, str) and value.startswith(("file://", "package:")):
            raise Unmappable("it names another file, which is not opened")
        return _TEMPLATE.sub(self._fill, value) if isinstance(value, str) else value

    def _fill(self, match: re.Match[str]) -> str:
        if match["raw"] is not None:
            return match["raw"]
        if (name := match["name"] or "") not in self._texts:
            self._texts[name] = self._text_of(name)
        self._size += len(self._texts[name])
        if self._size > MAX_VALUE_BYTES:
            raise Unmappable(f"its template fills in more than {MAX_VALUE_BYTES // MB} MB")
        return self._texts[name]

    def _text_of(self, name: str) -> str:
        found: Any = self._values
        for step in name.split("."):
            if not (isinstance(found, dict) and step in found):
                raise Unmappable("its template is more than the name of a var")
            found = found[step]
        if isinstance(found, str) and _TEMPLATE.search(found):
            if self._depth == MAX_DEPTH:
                raise Unmappable(f"its vars hold themselves, or each other over {MAX_DEPTH} deep")
            self._depth += 1
            found = self.value(found)
            self._depth -= 1
        return as_text(found)


def resolve_ref(node: Node, root: Node) -> Node:
    """Resolve a `$ref` within the file, through any others on the way."""
    for _ in range(MAX_DEPTH):
        if not (isinstance(node.value, dict) and isinstance(ref := node.value.get("$ref"), str)):
            return node
        found = root if ref.startswith("#/") else root.holding(None)
        for step in ref.split("/")[1:]:
            found = _inside(found, step.replace("~1", "/").replace("~0", "~"))
        if not found.given:
            node["$ref"].fail("this points to nothing in the file", "another file is never opened")
        node = found
    node.fail(f"this `$ref` leads in a circle, or through {MAX_DEPTH} others")
    return node.holding(None)


def _inside(node: Node, step: str) -> Node:
    if not isinstance(node.value, list):
        return node[step]
    if not (re.fullmatch("[0-9]{1,9}", step) and (index := int(step)) < len(node.value)):
        return node.holding(None)
    return Node(node.value[index], node.faults, node.document, (*node.path, index))
