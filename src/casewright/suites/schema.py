"""The JSON Schema of suite files, for editors. It helps typing; `check` has the last word."""

from __future__ import annotations

import inspect
from typing import Any

from casewright.checks.registry import built_in_checks
from casewright.core import Suite
from casewright.core.check_definition import Check
from casewright.files.text import PathLike
from casewright.suites.load import load_suite
from casewright.suites.validate import catalogue_of


def suite_schema(source: PathLike | None = None) -> dict[str, Any]:
    """Return the schema. With `source`, it also covers the checks which that suite imports."""
    checks = built_in_checks() if source is None else catalogue_of(load_suite(source)).all()
    schema = Suite.model_json_schema()
    definitions = schema["$defs"]
    definitions["Expect"] = {
        "type": "object",
        "properties": {check.name: _entry(check, definitions) for check in checks},
        # Without a suite to look at, an unknown name may be one of the user's own checks.
        "additionalProperties": source is None,
    }
    for owner in (schema, definitions["Case"], definitions["Turn"]):
        described = owner["properties"]["expect"]["description"]
        owner["properties"]["expect"] = {"$ref": "#/$defs/Expect", "description": described}
    schema["properties"]["cases"] = {
        "description": "The cases, or the path of a JSONL, JSON or YAML file that holds them.",
        "anyOf": [schema["properties"]["cases"], {"type": "string"}],
    }
    for key in ("id", "version"):
        for owner in (schema["properties"], definitions["Case"]["properties"]):
            if key in owner:
                described = owner[key]["description"]
                owner[key] = {"type": ["string", "integer"], "description": described}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _entry(check: Check, definitions: dict[str, Any]) -> dict[str, Any]:
    options = check.options.model_json_schema()
    definitions.update(options.pop("$defs", {}))
    critical = {"type": "boolean", "description": "A new failure is never put down to noise."}
    options.setdefault("properties", {}).setdefault("critical", critical)
    spellings: list[Any] = []
    if check.main is not None:
        main = options["properties"][check.main]
        if main.get("type") == "array":  # One item may stand without its brackets.
            main = options["properties"][check.main] = {"anyOf": [main, main.get("items", {})]}
        spellings += [main, {"type": "array", "items": main}]
    if not check.required:
        spellings.append({"enum": [True, None]})
    return {
        "description": inspect.getdoc(check.function) or "",
        "anyOf": [*spellings, options, {"type": "array", "items": options}],
    }
