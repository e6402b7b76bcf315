"""agentic-evals and AgenticLens suites: alone, in a pack, or in a stored version."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from casewright.core import Source, Suite
from casewright.core.case import Split
from casewright.errors import Advice, CasewrightError
from casewright.files import json_text
from casewright.files.documents import dump_document
from casewright.formats.suites.agentic_evaluators import USE_EXPECTED_OUTPUT, add_evaluator
from casewright.formats.suites.drafting import NewCase
from casewright.formats.suites.nodes import Node
from casewright.formats.suites.translation import Translation
from casewright.formats.suites.writing import (
    Expectation,
    ExportedCase,
    is_flat,
    is_plain_pattern,
    without_empty,
)
from casewright.limits import MAX_VALUE_DEPTH

SUFFIXES = (".yaml", ".yml", ".json")
HOLDS_TURNS = False

_BUDGETS = ("max_latency_ms", "max_cost_usd", "max_turns")
_EXPECTATIONS = (
    *("expected_output", "expected_contains", "output_json_schema", "required_output_fields"),
    *("required_tools", "forbidden_tools", "required_tool_arguments", "expected_tool_arguments"),
    *("required_tool_order", *_BUDGETS, "evaluators"),
)
_SUITE_KEYS = ("name", "version", "description", "metadata")
_NOT_THEIRS = {"defaults", *Suite.model_fields} - {*_SUITE_KEYS, "cases"}
_DRAFT = "https://json-schema.org/draft/2020-12/schema"
_MAX_INDEX_DIGITS = 3


def recognise(file: Translation) -> bool:
    if isinstance(file.top.get("suite"), dict):
        return "cases" not in file.top
    is_named = all("name" in record for record in file.records)
    is_labelled = "version" in file.top or ("name" in file.top and is_named)
    # With one of these, it is a suite of ours or of agentlens that has a wrong key.
    is_other = file.keys & {"turns", "simulate", "equals", "contains", "tools"} or (
        file.top.keys() & {"agent", "defaults"} and not is_named
    )
    return is_labelled and not is_other and not file.keys.isdisjoint(_EXPECTATIONS)


def read(file: Translation) -> None:
    root = file.root["suite"] if "suite" in file.top else file.root
    if not file.top:
        root = root.holding({"cases": root.value})
    for key in _SUITE_KEYS:
        file.set(key, root[key])
    for key, node in root.others((*_SUITE_KEYS, "cases")):
        if key in _NOT_THEIRS:
            hint = Advice("convert the file with `casewright suite import`, and then add the key")
            node.fail(f"an agentic-evals suite has no key {key!r}", hint, "unknown-key")
        else:
            file.note(node, f"agentic-evals has no key {key[:60]!r}, so it was left out")
    for node in (root.need("cases") if "suite" in file.top else file.listed).items():
        case = file.case(node, id=node.need("id"))
        case.ask(node["input"].value)
        if node["name"].text() != node["id"].text():
            case.set("title", node["name"])
        case.set("tags", node["tags"], node["tags"].texts())
        labels, rest = labels_in(node["metadata"].map())
        for key, value in labels.items():
            case.set(key, node["metadata"], value)
        case.take_metadata(node["metadata"].holding(rest))
        add_expectations(case, node)
        case.keep_others(node, ("id", "name", "input", "tags", "metadata", *_EXPECTATIONS))


def labels_in(metadata: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the fields of a case that AgenticLens keeps in its metadata, and the rest of that."""
    labels, rest = {}, dict(metadata)
    if isinstance(rest.get("domain"), str):
        labels["domain"] = rest.pop("domain")
    if rest.get("split") in get_args(Split):
        labels["split"] = rest.pop("split")
    status, by, notes = (
        rest.pop(k, None) for k in ("review_status", "reviewed_by", "review_notes")
    )
    if status or by or notes:
        status = status or "accepted"
        status = status if status in ("accepted", "rejected") else "needs_review"
        labels["review"] = without_empty({"status": status, "by": by, "notes": notes})
    if rest.get("source") == {"kind": "authored"}:
        del rest["source"]
    elif "source" in rest:
        try:
            labels["source"] = Source.from_data(rest["source"]).to_data()
            del rest["source"]
        except CasewrightError:
            pass  # It is the user's own key, which stays in the metadata.
    return {key: value for key, value in labels.items() if value}, rest


def add_expectations(case: NewCase, node: Node) -> None:
    evaluators = node["evaluators"].items()
    is_graded = any(
        each["name"].text() in USE_EXPECTED_OUTPUT and not each["config"]["reference"].value
        for each in evaluators
    )
    if (output := node["expected_output"]).given and not is_graded:
        case.add("equals", output, value=output.text())
    case.add_words("contains", node["expected_contains"], node["expected_contains"].texts())
    if (schema := node["output_json_schema"]).given:
        parse = "always" if schema["type"].value == "string" else None
        case.add("json_schema", schema, value=schema.map(), parse=parse)
    if schemas := [_schema_with(path) for path in node["required_output_fields"].each()]:
        joined = schemas[0] if len(schemas) == 1 else {"allOf": schemas}
        case.add("json_schema", node["required_output_fields"], value=joined)
    for key, check in (("required_tools", "tools"), ("forbidden_tools", "forbidden_tools")):
        case.add_words(check, node[key], list(dict.fromkeys(node[key].texts())))
    names, values = node["required_tool_arguments"], node["expected_tool_arguments"]
    wanted = {tool: names[tool].texts() for tool in names.map()}
    # Where the values are asked for too, the names add nothing.
    if any(not (values[t].given and {*of} <= values[t].map().keys()) for t, of in wanted.items()):
        case.add("tool_arg_names", names, value=wanted)
    if values.map():
        case.add("tool_args", values, value=values.value)
    _add_order(case, node["required_tool_order"])
    for key in _BUDGETS:
        if node[key].given:
            case.add(key, node[key], value=node[key].number())
    for evaluator in evaluators:
        add_evaluator(case, evaluator, node)


def _add_order(case: NewCase, node: Node) -> None:
    names = node.texts()
    order = [name for n, name in enumerate(names) if names[n - 1 : n] != [name]]
    if len(set(order)) < len(order):
        case.note(node, "a tool is listed again later, so the list was read as a subsequence")
        case.add("tool_order", node, value=order)
    else:
        case.add_words("tool_order", node, order, mode="first_calls" if order[1:] else None)


def _schema_with(path: Node) -> dict[str, Any]:
    """Return a schema for the JSON that has this dotted path."""
    steps = path.text().split(".")
    if len(steps) > MAX_VALUE_DEPTH // 4:
        path.fail(f"a path has at most {MAX_VALUE_DEPTH // 4} steps")
        return {}
    schema: dict[str, Any] = {}
    for step in reversed(steps):
        inner, schema = schema, {"type": "object", "required": [step]}
        if inner:
            schema["properties"] = {step: inner}
        if step.isdecimal() and len(step) <= _MAX_INDEX_DIGITS:
            items = [*[True] * int(step), inner]
            schema |= {"type": ["object", "array"], "minItems": len(items), "prefixItems": items}
    return schema


def write(suite: Suite, cases: list[ExportedCase], path: Path) -> str:
    written = [
        {"id": each.case.id, "name": each.case.title or each.case.id, "input": input}
        | expectations
        | without_empty({"tags": each.case.tags, "metadata": _metadata(each)})
        for each in cases
        if not each.case.disabled
        for input in each.only_input
        if (expectations := _expectations(each))
    ]
    about = without_empty({"description": suite.description, "metadata": suite.metadata})
    head = {"name": suite.name, "version": suite.version or "1"}
    return dump_document(head | about | {"cases": written}, path)


def _metadata(exported: ExportedCase) -> dict[str, Any]:
    case, review = exported.case, exported.case.review
    labels = {
        "source": case.source and case.source.to_data(),
        "domain": case.domain,
        "split": case.split,
        "review_status": review and review.status,
        "reviewed_by": review and review.by,
        "review_notes": review and review.notes,
    }
    kept = exported.metadata(
        ("description", "recorded", "allow_pii", "lookalikes", "needs_snapshot")
    )
    return kept | without_empty(labels)


def _expectations(exported: ExportedCase) -> dict[str, Any]:
    written: dict[str, Any] = {}
    for expectation in exported.expectations:
        for key, value in _to_fields(expectation):
            if key in ("evaluators", "expected_contains", "required_tools", "forbidden_tools"):
                written.setdefault(key, []).extend(value)
            elif key.endswith("_arguments"):
                written[key] = value | written.get(key, {})
            else:
                written.setdefault(key, value)
    return {key: written[key] for key in _EXPECTATIONS if key in written}


def _to_fields(expectation: Expectation) -> Iterator[tuple[str, Any]]:
    name, given = expectation.name, dict(expectation.options)
    value, share = given.pop("value", None), given.pop("at_least", None)

    def evaluator(name: str, **config: Any) -> tuple[str, Any]:
        return "evaluators", [
            without_empty({"name": name, "threshold": share, "config": without_empty(config)})
        ]

    match name:
        case "equals" if not given and isinstance(value, str):
            yield "expected_output", value
        case "equals" if not given:
            yield evaluator("json_diff", reference=json_text.dump(value, indent=None).strip())
        case "contains" if not given:
            yield "expected_contains", value
        case "matches" if not given and is_plain_pattern(value):
            yield evaluator("regex_match", pattern=value)
        case "json_schema" if given in ({}, {"parse": "always"}):
            if value.get("$schema", _DRAFT) == _DRAFT:
                yield "output_json_schema", value
        case "resembles" if not given:
            yield evaluator("levenshtein_similarity", reference=value)
        case "number":
            if value is not None:
                tolerances = {key: given.get(key, 0) for key in ("rel_tol", "abs_tol")}
                yield evaluator("numeric_diff", reference=repr(value), **tolerances)
            if given.keys() & {"min", "max"}:
                yield evaluator("numeric_range", min=given.get("min"), max=given.get("max"))
        case "tools" if not (given or share) and len(set(value)) == len(value):
            yield "required_tools", value
        case "tools" if not given:
            yield evaluator("tool_trajectory", expected=value, mode="any_order")
        case "tool_order" if value and is_flat(value) and "count_raised" not in given:
            mode = given.get("mode", "in_order")
            if not share and (mode == "first_calls" or (len(value) == 1 and not given)):
                yield "required_tool_order", value
            elif mode != "first_calls":
                yield evaluator("tool_trajectory", expected=value, mode=mode)
        case "forbidden_tools":
            yield name, value
        case "tool_args" if not given:
            yield "expected_tool_arguments", value
        case "tool_arg_names":
            yield "required_tool_arguments", value
        case "only_tools":
            yield evaluator("tool_call_precision", allowed_tools=value)
        case "no_repeated_calls":
            yield evaluator("no_redundant_tool_calls")
        case "efficiency":
            share = value
            yield evaluator("trajectory_efficiency", **{f"baseline_{k}": given[k] for k in given})
        case _ if name in _BUDGETS and not isinstance(value, str):
            if value or name == "max_cost_usd":
                yield name, value
        case "unmapped" if given.get("tool") == "agentic-evals":
            if isinstance(original := given.get("original"), dict) and "name" in original:
                yield "evaluators", [original]


def remarks(text: str) -> Iterator[str]:
    if "tool_trajectory" in text:
        yield "`tool_trajectory` is an evaluator of AgenticLens, which agentic-evals alone lacks"
