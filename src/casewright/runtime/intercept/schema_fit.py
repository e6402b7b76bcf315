"""Finding where a recorded value does not fit a JSON Schema. Only its shape counts.

This is more lenient than validation. A recording may be masked, or be the text that a model was
shown, so a value that may stand for another always fits.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from casewright.runtime.intercept.python_schemas import INFERRED, PLAIN_REPR, Schema
from casewright.runtime.values import BYTES_KEY, parse_if_structured, parse_json, value_at

#: Keys that are data, and must not be shown: ids, dates, addresses and placeholders.
DATA_KEY = re.compile(r"\d\D*\d|^\d|@|^\[")

_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean"}
_SCALARS = (str, int, float, bool)
_TYPE_NAMES = {
    "object": "an object",
    "array": "a list",
    "string": "text",
    "number": "a number",
    "boolean": "true or false",
}
_MASKED = re.compile(r"\[[A-Z][\w:-]*\]")
_NUMBER = re.compile(r"\s*[-+]?(\d[\d_]*\.?\d*(e[-+]?\d+)?|\.\d+|nan|inf)\s*", re.IGNORECASE)
_QUOTED_OR_FIELD = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|(?<!,) (?=\w+=)""")
_QUOTED_OR_OBJECT = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|<[^<>]*>""")
_LONGEST_REPR = 100_000
_DEEPEST = 20


def result_misfits(result: Any, schema: Schema) -> list[str]:
    """Say how a tool with this result schema differs from the one that gave a recording."""
    if not schema:
        return []
    found = [misfits(value, schema, "result") for value in _readings(result, schema)]
    return min(found, key=len, default=[])


def misfits(value: Any, schema: Schema, where: str) -> list[str]:
    """Say how `schema` differs from `value`, in words that follow the name of the tool."""
    return list(dict.fromkeys(_Comparison(schema).misfits(value, schema, where, 0)))


def argument_fits(value: Any, name: str, schema: Schema) -> bool:
    """Return whether a value has the shape of the parameter `name` in a tool's input schema."""
    parameter = schema["properties"][name]
    if type(value) in _SCALARS and _is_plainly(parameter, _type_of(value)):
        return True
    return not any(_Comparison(schema).misfits(value, parameter, name, 0))


def allows_null(name: str, schema: Schema) -> bool:
    """Return whether the parameter `name` in a tool's input schema may be null."""
    return _Comparison(schema).allows_null(schema["properties"].get(name))


def listed_arguments(args: Any, schema: Schema) -> list[str]:
    """Return the paths of the arguments for which a tool's input schema lists the choices."""
    return sorted(set(_Comparison(schema).listed(args, schema, "")))


def data_in(result: Any) -> Any:
    """Return a result without the wrapping of a message, and parsed if it is JSON text."""
    value = parse_if_structured(result)
    if isinstance(value, dict) and "$return" in value:
        return parse_if_structured(value["$return"])
    if isinstance(value, dict) and "structuredContent" in value:
        return value["structuredContent"]
    if isinstance(value, dict) and any(key.startswith("$") for key in value):
        return None
    blocks = value.get("content") if isinstance(value, dict) else value
    if isinstance(blocks, list) and blocks and all(map(_is_content_block, blocks)):
        return parse_if_structured(blocks[0].get("text")) if len(blocks) == 1 else None
    return value


def _is_content_block(block: Any) -> bool:
    return isinstance(block, dict) and (block.get("type") == "text" or list(block) == ["text"])


def _readings(result: Any, schema: Schema) -> Iterator[Any]:
    """Yield each value that the tool may have returned. Text that holds no data gives none."""
    value = data_in(result)
    if isinstance(value, str):
        value = _parse_repr(value, _Comparison(schema).has_plain_repr(schema))
    if value is None or value == {}:
        return
    yield value
    if isinstance(result, dict | list) and result != value:
        yield result  # It may only look like a message.
    # MCP and some frameworks put a result that is not an object under this key.
    if isinstance(value, dict) and list(value) == ["result"]:
        yield parse_if_structured(value["result"])
    if list(schema.get("properties", ())) == ["result"]:
        yield {"result": value}
        yield {"result": [value]}  # The one block of a list's one item.


def _parse_repr(text: str, of_classes: bool) -> Any:
    """Read the structure of Python's text for a value, which some frameworks show to a model."""
    import ast

    def read(node: ast.expr) -> Any:
        if isinstance(node, ast.Constant) and isinstance(node.value, str | int | float):
            return node.value
        if isinstance(node, ast.List):
            return [read(item) for item in node.elts]
        if isinstance(node, ast.Dict):
            pairs = zip(node.keys, node.values, strict=True)
            return {str(read(key)): read(item) for key, item in pairs if key}
        if of_classes and isinstance(node, ast.Call) and not node.args:
            return {str(field.arg): read(field.value) for field in node.keywords} or None
        return None

    if len(text) > _LONGEST_REPR or not re.match(r"[\[{]|\w+(=|\(\w+=)", text):
        return None
    text = _QUOTED_OR_OBJECT.sub(lambda found: found[1] or "None", text)
    if re.match(r"\w+=", text):  # A pydantic model's fields have only spaces between them.
        text = f"Model({_QUOTED_OR_FIELD.sub(lambda found: found[1] or ', ', text)})"
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return read(ast.parse(text, mode="eval").body)
    return None


class _Comparison:
    def __init__(self, root: Schema) -> None:
        self._root = root

    def misfits(self, value: Any, schema: Any, where: str, depth: int) -> Iterator[str]:
        if not schema or schema is True or depth > _DEEPEST or _may_be_anything(value):
            return
        choices = [choice for choice in self._choices(schema) if choice.get("type") != "null"]
        alike = [choice for choice in choices if _has_type(value, choice.get("type"))]
        if choices and not alike:
            types = " or ".join(sorted({_TYPE_NAMES[_type_in(c["type"])] for c in choices}))
            yield f"gives {where} as {types}, and no longer as {_TYPE_NAMES[_type_of(value)]}"
            return
        # A literal that has no field in common is another branch, or the body of a stand-in.
        related = [c for c in alike if INFERRED not in c or _shares_a_field(value, c)]
        found = [list(self._part_misfits(value, choice, where, depth + 1)) for choice in related]
        yield from min(found, key=len, default=[])

    def allows_null(self, schema: Any) -> bool:
        return any(choice.get("type") == "null" for choice in self._choices(schema))

    def has_plain_repr(self, schema: Any) -> bool:
        choices = self._choices(schema)
        inside = [inner for c in choices if "items" in c for inner in self._choices(c["items"])]
        records = [choice for choice in (*choices, *inside) if "properties" in choice]
        return bool(records) and all(record.get(PLAIN_REPR) for record in records)

    def _part_misfits(self, value: Any, schema: Schema, where: str, depth: int) -> Iterator[str]:
        if isinstance(value, list):
            for item in value:
                yield from self.misfits(item, schema.get("items"), f"{where}[]", depth)
        if not isinstance(value, dict):
            return
        properties, others = schema.get("properties") or {}, schema.get("additionalProperties")
        # A schema with a title was made from a class, so it lists every field.
        is_closed = others is False or (others is None and properties and "title" in schema)
        for key, part in value.items() if properties or is_closed or others else ():
            if key in properties:
                yield from self.misfits(part, properties[key], f"{where}.{key}", depth)
            elif not is_closed:
                yield from self.misfits(part, others, f"{where}.*", depth)
            else:
                yield f"no longer gives {where}.{'*' if DATA_KEY.search(key) else key}"
        for key in schema.get("required") or ():
            # A log may leave out the fields that are null.
            if key not in value and not self.allows_null(properties.get(key)):
                yield f"now always gives {where}.{key}"

    def listed(self, value: Any, schema: Any, path: str) -> Iterator[str]:
        for choice in self._choices(schema):
            if "enum" in choice or "const" in choice:
                yield path
            for item in value if isinstance(value, list) else ():
                yield from self.listed(item, choice.get("items"), path)
            for key, inner in (choice.get("properties") or {}).items():
                if isinstance(value, dict):
                    yield from self.listed(value.get(key), inner, f"{path}.{key}".lstrip("."))

    def _choices(self, schema: Any, depth: int = 0) -> list[Schema]:
        """Return the alternatives that a schema allows, each with at most one type."""
        if not isinstance(schema, dict) or depth > _DEEPEST:
            return [{}]
        if isinstance(ref := schema.get("$ref"), str):
            inner = [value_at(self._root, ref.removeprefix("#").replace("/", "."))]
        elif isinstance(schema.get("type"), list):
            inner = [schema | {"type": each} for each in schema["type"]]
        elif not (inner := schema.get("anyOf") or schema.get("oneOf") or []):
            return [schema]
        return [choice for each in inner for choice in self._choices(each, depth + 1)]


def _is_plainly(schema: Any, kind: str) -> bool:
    """Return whether a schema gives this type, with no reference and no alternatives."""
    is_plain = isinstance(schema, dict) and schema.keys().isdisjoint(("$ref", "anyOf", "oneOf"))
    return is_plain and _type_in(schema.get("type")) == kind


def _may_be_anything(value: Any) -> bool:
    if isinstance(value, str):
        return not value or _MASKED.fullmatch(value) is not None
    return value is None or (isinstance(value, dict) and list(value) == [BYTES_KEY])


def _shares_a_field(value: Any, schema: Schema) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint(schema["properties"])


def _type_of(value: Any) -> str:
    return _JSON_TYPES.get(type(value), "number")


def _type_in(name: Any) -> str:
    return "number" if name == "integer" else str(name)


def _has_type(value: Any, name: Any) -> bool:
    """Return whether a value has a JSON type, or is what a framework would turn into one."""
    wanted = _type_in(name)
    if wanted not in _TYPE_NAMES or wanted == _type_of(value):
        return True
    if isinstance(value, str) and wanted == "number":
        return _NUMBER.fullmatch(value) is not None
    if isinstance(value, str):
        parsed = parse_json(value.lower())
        return parsed is not None and _type_of(parsed) == wanted
    # An id may be a number or its text, and a flag may be 0 or 1.
    return type(value) is int and (wanted == "string" or (wanted == "boolean" and value in (0, 1)))
