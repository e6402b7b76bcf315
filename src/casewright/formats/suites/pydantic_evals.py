"""pydantic-evals datasets. An evaluator's first argument can stand bare, unless it is a map."""

from __future__ import annotations

from datetime import timedelta

from pydantic import TypeAdapter, ValidationError

from casewright.files.json_text import as_text
from casewright.formats.suites.drafting import NO_SUCH_CHECK, NewCase, with_reference
from casewright.formats.suites.nodes import Node
from casewright.formats.suites.translation import Translation

_ARGUMENTS = {
    "Equals": ("value",),
    "EqualsExpected": (),
    "Contains": ("value", "case_sensitive", "as_strings"),
    "IsInstance": ("type_name",),
    "MaxDuration": ("seconds",),
    "MaxModelRequests": ("max_requests",),
    "MaxToolCalls": ("max_calls", "include_failed"),
    "ToolCorrectness": ("expected_tools", "allow_extra", "include_failed"),
    "TrajectoryMatch": ("expected_trajectory", "order", "include_failed"),
    "ArgumentCorrectness": (
        *("tool_name", "expected_arguments", "match_mode", "occurrence", "include_failed"),
    ),
    "LLMJudge": (
        *("rubric", "model", "include_input", "include_expected_output", "model_settings"),
        *("score", "assertion"),
    ),
}
_JSON_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
    "NoneType": "null",
}


def recognise(file: Translation) -> bool:
    return "cases" in file.top and "inputs" in file.keys and "input" not in file.keys


def read(file: Translation) -> None:
    root = file.root
    root.only(("name", "cases", "evaluators", "report_evaluators", "$schema"))
    file.set("name", root["name"])
    if root["report_evaluators"].value:
        file.note(root["report_evaluators"], "left out: these describe a report, and judge no case")
    file.shared = shared = NewCase(root, file.format)
    for evaluator in root["evaluators"].items():
        _add(file, shared, evaluator, root.holding(None))
    for node in file.listed.items():
        node.only(("name", "inputs", "expected_output", "metadata", "evaluators"))
        case = file.case(node, name=node["name"])
        case.ask(node["inputs"].value if "inputs" in node.map() else node.need("inputs").value)
        case.take_metadata(node["metadata"])
        evaluators = (*root["evaluators"].items(), *node["evaluators"].items())
        used_expected = [_add(file, case, each, node["expected_output"]) for each in evaluators]
        if not any(used_expected):
            case.keep(node["expected_output"])


def _add(file: Translation, case: NewCase, node: Node, expected: Node) -> bool:
    """Add an evaluator as checks, and return whether it used the expected output."""
    if isinstance(node.value, str):
        name, given = node.value, node.holding(None)
    elif isinstance(node.value, dict) and len(node.value) == 1:
        given = node[name := next(iter(node.value))]
    else:
        node.fail("expected an evaluator", "write its name, or {Name: arguments}")
        return False
    if name not in _ARGUMENTS:
        case.unmapped(node, name, NO_SUCH_CHECK)
        return False
    if not isinstance(given.value, dict):
        given = given.holding(dict.fromkeys(_ARGUMENTS[name][:1], given.value))
    given.only((*_ARGUMENTS[name], "evaluation_name"))
    if name == "LLMJudge":
        return _add_judge(file, case, node, given, expected)
    if name == "EqualsExpected" and not expected.given:
        case.note(node, "EqualsExpected is skipped without `expected_output`, as it is there")
    elif name in ("Equals", "EqualsExpected"):
        value = (given["value"] if name == "Equals" else expected).value
        case.add("equals", node, value=value, trim=False if isinstance(value, str) else None)
    elif "include_failed" in _ARGUMENTS[name]:
        _add_on_tools(case, name, node, given)
    else:
        _add_plain(case, name, node, given)
    return name == "EqualsExpected"


def _add_plain(case: NewCase, name: str, node: Node, given: Node) -> None:
    first = given.need(_ARGUMENTS[name][0])
    if name == "MaxModelRequests":
        case.add("max_steps", node, value=first.number())
    elif name == "MaxDuration":
        try:
            limit = TypeAdapter(timedelta).validate_python(first.value)
            case.add("max_latency_ms", node, value=limit / timedelta(milliseconds=1))
        except ValidationError:
            first.fail("expected a number of seconds")
    elif name == "IsInstance" and first.text() in _JSON_TYPES:
        case.add("json_schema", node, value={"type": _JSON_TYPES[first.text()]}, parse="never")
    elif name == "IsInstance":
        case.unmapped(
            node, name, "a reply is JSON here, with no class; `json_schema` tests a shape"
        )
    elif isinstance(first.value, str) or given["as_strings"].flag():
        sensitive = given["case_sensitive"].flag(True) or None
        case.add("contains", node, value=[as_text(first.value)], case_sensitive=sensitive)
    elif isinstance(first.value, dict):
        for key, value in first.value.items():
            case.add("equals", node, value=value, path=[key])
    else:
        schema = {"type": "array", "contains": {"const": first.value}}
        case.add("json_schema", node, value=schema, parse="never")


def _add_on_tools(case: NewCase, name: str, node: Node, given: Node) -> None:
    first = given.need(_ARGUMENTS[name][0])
    raised = {} if given["include_failed"].flag(name == "MaxToolCalls") else {"count_raised": False}
    if name == "MaxToolCalls":
        case.add("tool_count", node, max=first.number(), **raised)
    elif name == "ArgumentCorrectness":
        which = given["occurrence"]
        call = {None: 0, "first": 0, "last": -1}.get(which.text() or None)
        case.add(
            "tool_args",
            node,
            value={first.text(): given.need("expected_arguments").map()},
            call=which.number() if call is None else call,
            exact=given["match_mode"].choice("subset", "exact") == "exact" or None,
            **raised,
        )
    elif given["allow_extra"].flag():
        case.add_words("tools", node, first.texts(), **raised)
    else:
        order = given["order"].choice("in_order", "exact", "any_order")
        tools, in_order = first.texts(), name == "TrajectoryMatch" and order != "any_order"
        value = tools if in_order or len(tools) < 2 else [tools]
        case.add("tool_order", node, value=value, mode="exact", **raised)
        if name == "TrajectoryMatch":
            case.note(node, "TrajectoryMatch gives only a score there; here it must be perfect")


def _add_judge(file: Translation, case: NewCase, node: Node, given: Node, expected: Node) -> bool:
    rubric = given.need("rubric").text()
    if given["assertion"].value is False:
        case.unmapped(node, "LLMJudge", "it gives a score with no threshold; see `dimensions`")
        return False
    file.judge_with(given["model"])
    uses_expected = expected.given and given["include_expected_output"].flag()
    case.add(
        "assertions",
        node,
        value=[with_reference(rubric, expected.value) if uses_expected else rubric],
    )
    return uses_expected
