"""The named evaluators of agentic-evals. Each gives a value from 0 to 1, which has a threshold."""

from __future__ import annotations

from casewright.formats.suites.drafting import (
    NO_SUCH_CHECK,
    NewCase,
    Unmappable,
    anchor_pattern,
    escape_literal,
)
from casewright.formats.suites.nodes import Node

#: With no `reference`, these take the case's `expected_output`, which is then no exact match.
USE_EXPECTED_OUTPUT = (
    *("starts_with", "ends_with", "json_diff", "levenshtein_similarity", "numeric_diff"),
    "embedding_similarity",
)
#: These only repeat what one of the case's own fields asks.
_REPEATS = {
    "exact_match": "expected_output",
    "contains_all": "expected_contains",
    "contains_any": "expected_contains",
    "tool_call_recall": "required_tools",
}


def add_evaluator(case: NewCase, node: Node, record: Node) -> None:
    name, threshold = node.need("name").text(), node["threshold"].number(1)
    if not 0 <= threshold <= 1:
        node["threshold"].fail("must be from 0 to 1")
    elif not (threshold and node["required"].flag(True)):
        earlier = case.metadata.get("optional_evaluators", ())
        case.metadata["optional_evaluators"] = [*earlier, node.value]
        case.note(node, f"{name[:60]} decides no verdict there, so it went into `metadata`")
    else:
        try:
            _add(case, name, node, record, threshold)
        except Unmappable as reason:
            case.unmapped(node, name, str(reason))


def _add(case: NewCase, name: str, node: Node, record: Node, threshold: float) -> None:
    config, share = node["config"], threshold if threshold < 1 else None
    if name in _REPEATS:
        if record[_REPEATS[name]].value in (None, []):
            raise Unmappable(f"it needs `{_REPEATS[name]}`, which the case lacks")
        if name == "exact_match":
            case.add("equals", node, value=record["expected_output"].text())
    elif name == "embedding_similarity":
        raise Unmappable("it needs a Python function; `answer` judges meaning here")
    elif name in USE_EXPECTED_OUTPUT:
        reference = config["reference"] if config["reference"].value else record["expected_output"]
        if not reference.given:
            raise Unmappable("it has no `reference`, and the case no `expected_output`")
        _add_compared(case, name, node, reference.holding(str(reference.value)), threshold)
    elif name == "valid_json":
        if "json_schema" not in case.entries:
            case.add("json_schema", node, value={})
    elif name == "regex_match":
        if not (pattern := config["pattern"].text()):
            raise Unmappable("it has no `pattern`")
        pattern = anchor_pattern(pattern) if config["full_match"].flag() else pattern
        flags = "(?i)" if config["case_insensitive"].flag() else ""
        case.add("matches", node, value=flags + pattern)
    elif name == "numeric_range":
        if not (config["min"].given or config["max"].given):
            raise Unmappable("it has neither `min` nor `max`")
        case.add("number", node, min=config["min"].number(), max=config["max"].number())
    elif name == "tool_call_precision":
        required = record["required_tools"].texts()
        if not (allowed := config["allowed_tools"].texts() or required):
            raise Unmappable("it has no `allowed_tools`, and the case no `required_tools`")
        case.add("only_tools", node, value=allowed, at_least=share)
        if not required:  # There, no call at all scores 0.
            case.add("tool_count", node, min=1)
    elif name == "no_redundant_tool_calls":
        case.add("no_repeated_calls", node, at_least=share)
    elif name == "trajectory_efficiency":
        _add_efficiency(case, node, threshold)
    elif name == "tool_trajectory":
        _add_trajectory(case, node, record["metadata"], share)
    else:
        raise Unmappable(NO_SUCH_CHECK)


def _add_compared(case: NewCase, name: str, node: Node, reference: Node, threshold: float) -> None:
    text, config = reference.text(), node["config"]
    if name in ("starts_with", "ends_with"):
        form = r"(?i)\A{}" if name == "starts_with" else r"(?i){}\Z"
        case.add("matches", node, value=form.format(escape_literal(text)))
    elif name == "json_diff":
        if isinstance(value := reference.parsed().value, str):
            case.add("json_schema", node, value={"const": value})
        else:
            case.add("equals", node, value=value)
    elif name == "levenshtein_similarity":
        if text.strip():
            case.add("resembles", node, value=text, at_least=threshold)
        else:
            case.add("equals", node, value="")
    else:
        number = reference.number(0)
        # Outside its tolerances, the value is 1 less the relative error.
        slack = float(f"{round(1 - threshold, 12) * abs(number):.12g}")
        rel_tol = config["rel_tol"].number(1e-6)
        abs_tol = max(config["abs_tol"].number(1e-9), slack)
        case.add("number", node, value=number, rel_tol=rel_tol or None, abs_tol=abs_tol or None)


def _add_efficiency(case: NewCase, node: Node, threshold: float) -> None:
    given = {key: node["config"][f"baseline_{key}"].number(0) for key in ("latency_ms", "cost_usd")}
    if not (baselines := {key: amount for key, amount in given.items() if amount > 0}):
        raise Unmappable("it has no baseline")
    if len(baselines) == 2 and threshold < 1:
        return case.add("efficiency", node, value=threshold, **baselines)
    for key, amount in baselines.items():
        case.add(f"max_{key}", node, value=float(f"{amount / threshold:.12g}"))


def _add_trajectory(case: NewCase, node: Node, metadata: Node, share: float | None) -> None:
    config = node["config"]
    expected, mode = ((config if k in config.map() else metadata)[k] for k in ("expected", "mode"))
    if not (isinstance(expected.value, list) and (tools := expected.texts())):
        case.note(node, "tool_trajectory has no `expected`, so it is skipped, as it is there")
    elif (how := mode.choice("in_order", "exact", "any_order")) == "exact":
        case.add("tool_order", node, value=tools, mode="exact")
    else:
        case.add("tool_order" if how == "in_order" else "tools", node, value=tools, at_least=share)
