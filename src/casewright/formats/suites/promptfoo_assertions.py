"""promptfoo's assertions as checks."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from casewright.errors import CasewrightError, DataPath
from casewright.files import yaml_text
from casewright.files.json_text import as_text
from casewright.formats.suites.drafting import (
    NO_SUCH_CHECK,
    Checks,
    NewCase,
    Unmappable,
    escape_literal,
)
from casewright.formats.suites.nodes import Node
from casewright.formats.suites.promptfoo_templates import MAX_DEPTH, render, resolve_ref

_CODE = ("javascript", "python", "ruby", "webhook")
_JUDGED = ("llm-rubric", "g-eval", "model-graded-closedqa")
_REFERENCES = ("factuality", "model-graded-factuality", "similar")
_BUDGETS = {"latency": "max_latency_ms", "cost": "max_cost_usd"}
#: In a cell, anything else before a colon is part of the text that is expected.
_TYPE_IN_CELL = re.compile(
    r"(not-)?(i?contains(?:-all|-any)?|(?:is|contains)-(?:json|sql|xml|html)|equals|regex"
    r"|starts-with|levenshtein|latency|cost|similar(?::(?:cosine|dot|euclidean))?|llm-rubric"
    r"|g-eval|(?:model-graded-)?factuality|model-graded-closedqa|javascript|python|ruby|webhook"
    r"|(?:answer|context|conversation)-relevance|context-(?:faithfulness|recall)|classifier"
    r"|moderation|guardrails|is-refusal|is-valid-[a-z-]+-call|finish-reason|[bg]leu|meteor|pi"
    r"|rouge-[nls]|perplexity(?:-score)?|tool-call-f1|skill-used|word-count|search-rubric"
    r"|trace-(?:error-spans|span-count|span-duration)"
    r"|trajectory:(?:tool-used|tool-sequence|tool-args-match|step-count|goal-success))"
    r"(?:\((\d+(?:\.\d+)?)\))?(?::(.*))?",
    re.DOTALL,
)
_TERM = re.compile(r'\s*+(?:"((?:\\.|""|[^"\\])*+)"\s*+|(?!")([^,]*+))(?:,|\Z)', re.DOTALL)
_ALIASES = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}
_KEYS = (
    *("type", "value", "threshold", "weight", "assert", "transform", "contextTransform"),
    *("metric", "provider", "config", "rubricPrompt"),
)


def assertion_in(cell: str) -> dict[str, Any]:
    """Parse a CSV cell into the assertion that YAML would spell out."""
    start, colon, rest = cell.partition(":")
    if colon and start in _ALIASES:
        return {"type": _ALIASES[start], "value": rest.strip()}
    if not (match := _TYPE_IN_CELL.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    value: Any = match[4] and match[4].strip()
    if value and match[2].endswith(("-all", "-any")):
        # Text that cannot be split is reported when its check is made.
        with suppress(Unmappable):
            value = _terms(value)
    return {"type": (match[1] or "") + match[2], "value": value, "threshold": match[3]}


def _terms(text: str) -> list[str]:
    """Split text at commas. A term in double quotes may hold commas and escaped quotes."""
    terms, place = [], 0
    while text[place:].strip():
        if not (match := _TERM.match(text, place)):
            raise Unmappable("a quote in its list is out of place, or is never closed")
        quoted = match[1] and re.sub(r'\\(["\\])|"(")', r"\1\2", match[1])
        terms.append(quoted or (match[2] or "").strip())
        place = match.end()
    return [term for term in terms if term]


def add_assertions(
    case: NewCase, checks: Checks, listed: list[Node], values: dict[str, Any], root: Node
) -> None:
    for node in _flatten_sets(case, listed, root, (), set()):
        kind = node.need("type").text()
        try:
            if kind.removeprefix("not-") in _CODE or node["transform", "contextTransform"].given:
                raise Unmappable("it needs code or a network, and neither is used")
            if kind:
                value = node["value"].holding(render(node["value"].value, values))
                _add(case, checks, kind, node, value)
        except Unmappable as reason:
            case.unmapped(node, kind, str(reason))


def _flatten_sets(
    case: NewCase, listed: list[Node], root: Node, within: tuple[DataPath, ...], seen: set[DataPath]
) -> Iterator[Node]:
    """Flatten sets of assertions. Each is opened once, however many references it has."""
    for node in (resolve_ref(each, root) for each in listed):
        if node["weight"].number() == 0:
            case.note(node, "an assertion with the weight 0 always passes, so it was left out")
            continue
        case.keep_others(node, _KEYS)
        if node["type"].value != "assert-set":
            yield node
        elif node.path in within or len(within) == MAX_DEPTH:
            case.unmapped(node, "assert-set", f"it holds itself, or sets over {MAX_DEPTH} deep")
        elif node.path not in seen:
            seen.add(node.path)
            if node["threshold"].given:
                case.note(node, "there is no weighted score here: every assertion must pass")
            inner = node.need("assert").items()
            yield from _flatten_sets(case, inner, root, (*within, node.path), seen)


def _add(case: NewCase, checks: Checks, full_kind: str, node: Node, value: Node) -> None:
    kind, negated = full_kind.removeprefix("not-"), full_kind.startswith("not-")
    limit = node["threshold"].number()
    if "simulate" in case.fields and (kind == "equals" or kind.startswith(_REFERENCES)):
        raise Unmappable("no one reply can be expected of a simulated conversation")
    if match := re.fullmatch("(i?)contains(-all|-any)?", kind):
        _add_contains(checks, node, value, not match[1], match[2], negated)
    elif kind in ("regex", "starts-with") or (kind == "equals" and negated):
        checks.add("not_matches" if negated else "matches", node, value=_pattern(kind, value))
    elif kind in _JUDGED:
        checks.add("assertions", node, value=_texts(value), negate=negated or None)
        if limit is not None:
            case.note(node, "a judge's verdict decides here, and not a threshold on its score")
    elif kind.startswith("trajectory:") or kind == "tool-call-f1":
        _add_on_tools(checks, kind.removeprefix("trajectory:"), node, value, negated)
    elif negated:
        raise Unmappable(NO_SUCH_CHECK)
    elif kind == "equals":
        wanted = value.value if isinstance(value.value, dict | list) else _texts(value, True)[0]
        checks.add("equals", node, value=wanted, trim=False if isinstance(wanted, str) else None)
    elif kind in ("is-json", "contains-json"):
        parse = "always" if kind == "is-json" else "embedded"
        checks.add("json_schema", node, value=_schema(value), parse=parse)
    elif kind == "levenshtein":
        checks.add(
            "resembles", node, value=_texts(value)[0], max_edits=5 if limit is None else limit
        )
    elif kind in _BUDGETS and limit is not None:
        checks.add(_BUDGETS[kind], node, value=limit)
    elif kind in _BUDGETS:
        raise Unmappable("it has no threshold")
    elif kind.startswith(_REFERENCES):
        checks.add("answer", node, value=_texts(value))
        if kind.startswith("similar"):
            case.note(node, "`similar` became `answer`: a judge decides, and not an embedding")
    else:
        raise Unmappable(NO_SUCH_CHECK)


def _texts(value: Node, may_be_blank: bool = False) -> list[str]:
    texts = [as_text(item.value) for item in value.each()]
    if not (texts and (may_be_blank or all(text.strip() for text in texts))):
        raise Unmappable("it has no value")
    return texts


def _add_contains(
    checks: Checks, node: Node, value: Node, sensitive: bool, many: str | None, negated: bool
) -> None:
    if many and isinstance(value.value, str):
        value = value.holding(_terms(value.value))
    words, options = _texts(value), {"case_sensitive": sensitive or None}
    if not negated:
        checks.add("contains", node, value=words, mode="any" if many == "-any" else None, **options)
    elif many == "-all" and len(words) > 1:
        all_there = "".join(f"(?=.*{escape_literal(word)})" for word in words)
        checks.add("not_matches", node, value=rf"(?s{'' if sensitive else 'i'})\A{all_there}")
    else:
        checks.add("not_contains", node, value=words, **options)


def _pattern(kind: str, value: Node) -> str:
    import regex

    if isinstance(value.value, dict | list):
        raise Unmappable(NO_SUCH_CHECK)
    text = _texts(value, may_be_blank=kind == "equals")[0]
    if kind != "regex":
        return rf"\A{escape_literal(text)}" + (r"\Z" if kind == "equals" else "")
    # In JavaScript, `$` is the very end, `[^]` is anything, and `\w` and `\d` are ASCII.
    javascript = {"$": r"\Z", "[^]": r"[\s\S]"}
    pieces = re.findall(r"\\.|\[\^\]|\[(?:\\.|[^\]\\])*+\]?|.", text, re.DOTALL)
    flags = "(?a)" if re.search(r"\\[wWdDbB]", text) else ""
    pattern = flags + "".join(javascript.get(piece, piece) for piece in pieces)
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError):
        raise Unmappable("its pattern is not one that Python reads") from None
    return pattern


def _schema(value: Node) -> dict[str, Any]:
    try:
        schema = yaml_text.parse(value.value) if isinstance(value.value, str) else value.value
    except CasewrightError:
        raise Unmappable("its schema cannot be read") from None
    return value.holding(schema).map()


def _tool(node: Node) -> str:
    if isinstance(node.value, dict) and (node["pattern"].given or not node["name"].given):
        raise Unmappable("tools are matched by name here, and not by a pattern")
    if name := (node["name"] if isinstance(node.value, dict) else node).text():
        return name
    raise Unmappable("it names no tool")


def _add_on_tools(checks: Checks, kind: str, node: Node, value: Node, negated: bool) -> None:
    is_map = isinstance(value.value, dict)
    if kind == "tool-used" and not is_map:
        names = list(dict.fromkeys(map(_tool, value.each())))
        if not names:
            raise Unmappable("it has no value")
        checks.add("forbidden_tools" if negated else "tools", node, value=names)
    elif negated:
        raise Unmappable(NO_SUCH_CHECK)
    elif kind == "tool-used" or (kind == "step-count" and value["type"].value == "tool"):
        tool = _tool(value) if kind == "tool-used" or value["name", "pattern"].given else None
        most = value["max"].number()
        least = value["min"].number(int(kind == "tool-used" and most != 0))
        checks.add("tool_count", node, min=least or None, max=most, tool=tool)
    elif kind == "tool-sequence":
        exact = is_map and value["mode"].choice("in_order", "exact") == "exact"
        steps = [_tool(step) for step in (value["steps"] if is_map else value).items()]
        checks.add("tool_order", node, value=steps, mode="exact" if exact else None)
    elif kind == "tool-args-match" and value.map().keys() <= {"name", "args", "arguments", "mode"}:
        exact = value["mode"].choice("partial", "exact") == "exact"
        arguments = value.need("args", "arguments").map()
        checks.add("tool_args", node, value={_tool(value): arguments}, exact=exact or None)
    elif kind == "goal-success":
        checks.add("goal_met", node, value=_texts(value["goal"] if is_map else value)[0])
    elif kind == "tool-call-f1" and node["threshold"].number(1) == 1:
        names = [name.strip() for text in _texts(value) for name in text.split(",")]
        checks.add("tools", node, value=list(dict.fromkeys(names)))
        checks.add("only_tools", node, value=list(dict.fromkeys(names)))
    else:
        raise Unmappable(NO_SUCH_CHECK)
