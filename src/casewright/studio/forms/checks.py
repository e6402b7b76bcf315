"""A form for any check, made from the JSON Schema of its options."""

from __future__ import annotations

import inspect
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from casewright.checks import CheckRegistry
from casewright.core import Suite
from casewright.core.check_definition import Check
from casewright.errors import CasewrightError
from casewright.judges.prompts import DIMENSIONS
from casewright.studio.forms import fields
from casewright.studio.forms.fields import ABSENT, Field, Place, Tree, as_posted, branch
from casewright.studio.forms.tools import offering_tools
from casewright.suites.validate import catalogue_of

_OPTION_LABELS = {
    "min": "At least",
    "max": "At most",
    "rel_tol": "May be off by this share",
    "abs_tol": "May be off by this much",
    "average": "On average, at least",
    "description": "What a 5 looks like",
    "case_sensitive": "Capital letters matter",
    "negate": "Each must be false instead",
    "threshold": "Lowest score, from 0 to 1",
    "every": "In every call",
    "tools": "A tool's error counts too",
    "critical": "Critical: a failure is never put down to noise",
    "in_order": "In this order",
    "at_most": "Some may be left unmade",
    "count_raised": "A call that ended in an error counts",
    "at_least": "Share of them that is enough, from 0 to 1",
    "known": "What else it may state",
}
_GROUPS = {
    "output": "What it says",
    "judged": "Judged by a model",
    "tool": "What it does",
    "budget": "Limits",
    "limit": "Limits",
    "other": "More",
}
_MOST_LEVELS = 3


def _field_for(schema: dict[str, Any], definitions: dict[str, Any], level: int = 0) -> Field:
    """Choose the field for a schema. Whatever has no better one is edited as text or JSON."""
    default = schema.get("default")
    arms = [
        definitions.get(arm.get("$ref", "").rpartition("/")[2], arm)
        for arm in schema.get("anyOf", [schema])
        if arm.get("type") != "null"
    ]
    arm, kinds = arms[0] if arms else {}, {str(each.get("type")) for each in arms}
    inner = arm.get("additionalProperties")
    if level > _MOST_LEVELS:
        return fields.ValueField()
    if properties := arm.get("properties"):
        return fields.RecordField(
            {
                name: (_label(name), _field_for(each, definitions, level + 1))
                for name, each in properties.items()
            }
        )
    if arm.get("type") == "object":
        names = (name for a in arms for name in a.get("enum", ()) if isinstance(name, str))
        values = _field_for(inner if isinstance(inner, dict) else {}, definitions, level + 1)
        return fields.Table(values, "entry", tuple(names))
    if (options := arm.get("enum")) and len(arms) == 1 and arm.get("type") == "string":
        return fields.Choice(tuple(options if default else ["", *options]), default or "")
    if kinds == {"boolean"} and isinstance(default, bool):
        return fields.Flag(default)
    if arm.get("type") in ("integer", "number"):
        example = "A number, or +20% of the recording" if "string" in kinds else ""
        return fields.Number(example if default is None else str(default))
    if "string" in kinds and kinds <= {"string", "boolean"}:
        return fields.Text(default if isinstance(default, str) else "")
    if arm.get("type") == "array":
        items = arm.get("items", {})
        item_kinds = {each.get("type") for each in items.get("anyOf", [items])}
        if item_kinds == {"string", "array"}:
            return fields.Lines("One on each line; a + b for either order", groups=True)
        if item_kinds == {"string"}:
            return fields.Lines()
    return fields.ValueField()


def _with_row_names(field: Field, nouns: tuple[str, ...]) -> Field:
    if not (nouns and isinstance(field, fields.Table)):
        return field
    return replace(field, noun=nouns[0], values=_with_row_names(field.values, nouns[1:]))


def _label(name: str) -> str:
    return _OPTION_LABELS.get(name) or name.replace("_", " ").capitalize()


@dataclass
class CheckForm:
    check: Check

    @cached_property
    def record(self) -> fields.RecordField:
        schema = self.check.options.model_json_schema()
        made = _field_for(schema, schema.get("$defs", {}))
        members = dict(made.fields) if isinstance(made, fields.RecordField) else {}
        if "value" in members:
            label, field = members["value"]
            members["value"] = label, _with_row_names(field, self.check.row_names)
        for name, shape in self.check.tool_names.items():
            label, field = members[name]
            members[name] = label, offering_tools(field, shape)
        if self._takes_critical:
            members["critical"] = _label("critical"), fields.Flag()
        return fields.RecordField(members)

    @cached_property
    def _takes_critical(self) -> bool:
        """Whether the case chooses if it is critical. A user's check may have such an option."""
        return not (self.check.always_critical or "critical" in self.check.parameters)

    @cached_property
    def shown_first(self) -> list[str]:
        """The options that are not folded away."""
        main = self.record.fields.get(self.check.main or "")
        is_plain = main and self.check.main == "value" and not isinstance(main[1], fields.Flag)
        return self.check.required or (["value"] if is_plain else [])

    @cached_property
    def folded(self) -> list[str]:
        main = self.record.fields.get("value")
        # `value: true` only switches the check on.
        hidden = ["value"] if main and isinstance(main[1], fields.Flag) and main[1].default else []
        return [name for name in self.record.fields if name not in (*self.shown_first, *hidden)]

    @property
    def help(self) -> str:
        if self.check.built_in and self.check.label:
            return ""
        return (inspect.getdoc(self.check.function) or "").partition("\n")[0].replace("`", "")

    def entries(self, given: Any) -> list[dict[str, Any]]:
        """Return each use in an `expect` entry, with those options that are not defaults."""
        defaults = {name: option.default for name, option in self.check.parameters.items()}
        return [
            {
                name: self._plain(name, value)
                for name, value in bound.options.items()
                if type(value) is not type(defaults[name]) or value != defaults[name]
            }
            | ({"critical": True} if bound.critical and self._takes_critical else {})
            for bound in self.check.bind(given)
        ]

    def _plain(self, name: str, value: Any) -> Any:
        value = to_jsonable_python(_dump_models(value), exclude_none=True, fallback=str)
        if self.check.value_shape == "criteria" and name == "value":
            # A built-in description is filled in on reading, and is not the case's own.
            for dimension, entry in value.items():
                if entry.get("description") == DIMENSIONS.get(dimension.casefold()):
                    del entry["description"]
        return value

    def entry_for(self, uses: list[dict[str, Any]]) -> Any:
        """Return the shortest `expect` entry. A faulty use stays long, so its field is named."""
        if len(uses) == 1 and uses[0]:
            try:
                self.check.bind(uses[0])
            except CasewrightError:
                return uses[0]
        return self.check.shorten(uses)


class CheckForms:
    """The forms for the checks of one suite."""

    def __init__(self, suite: Suite, settings_page: str = "") -> None:
        #: Where a person chooses a judge.
        self.settings_page = settings_page
        self.has_judge = suite.judge is not None
        self._registry: CheckRegistry = catalogue_of(suite)
        self._forms: dict[str, CheckForm] = {}

    def form(self, name: str) -> CheckForm:
        return self._forms.setdefault(name, CheckForm(self._registry.named(name)))

    def offered(self) -> dict[str, list[str]]:
        """Return the names of the checks that the suite can add, by group."""
        # The registry also holds other suites' own checks, which this one does not import.
        checks = [c for c in self._registry.all() if c.built_in or c.name in self._registry.own]
        groups: dict[str, list[str]] = {}
        for kind, group in _GROUPS.items():
            for check in checks:
                if check.kind == kind and check.offered:
                    groups.setdefault(group, []).append(check.name)
        return groups

    def rows(self, expect: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
        return [(n, each) for n, given in expect.items() for each in self.form(n).entries(given)]

    def read(self, tree: Tree, was: dict[str, Any], place: Place) -> dict[str, Any]:
        """Read the posted rows into an `expect` map. An untouched check keeps its spelling."""
        shown = self.rows(was)
        by_name: dict[str, list[tuple[str, Any]]] = {}
        for key, row in tree.items():
            by_name.setdefault(fields.text_in(branch(row).get("name")), []).append((key, row))
        expect = {}
        for name, rows in by_name.items():
            form = self.form(name)
            posted = [as_posted(branch(row, "options")) for _, row in rows]
            for number, (key, _) in enumerate(rows):
                place.at((key,), (name, number) if len(rows) > 1 else (name,))
            if posted == [as_posted(form.record.show(old)) for n, old in shown if n == name]:
                expect[name] = was[name]
                continue
            uses = []
            for number, (key, row) in enumerate(rows):
                old_name, old = fields.item_of(shown, key) or (name, ABSENT)
                at = place.at((key,), (name, number) if len(rows) > 1 else (name,))
                old = old if old_name == name else ABSENT
                options = form.record.read(branch(row, "options"), old, at.at(("options",), ()))
                if form.check.value_shape == "calls":
                    options = {"value": []} | (options or {})
                if not options and form.check.required:
                    at.refuse("fill this in, or remove the check")
                uses.append(options or {})
            expect[name] = form.entry_for(uses)
        return expect


def _dump_models(value: Any) -> Any:
    """Dump the models in a value. Before 2.14, pydantic cannot infer one with a deferred build."""
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json", by_alias=True, exclude_none=True, fallback=str)
    if isinstance(value, dict):
        return {key: _dump_models(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_dump_models(item) for item in value]
    return value
