"""agentlens suites. An evaluator's first parameter can stand bare, or come from `expected`."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from casewright.core import Suite
from casewright.errors import CasewrightError, suggest, suggest_or_list
from casewright.files.documents import dump_document
from casewright.files.json_text import as_text
from casewright.formats.suites.drafting import (
    NEEDS_SNAPSHOT,
    SAME_CONTENT,
    NewCase,
    anchor_pattern,
    with_reference,
)
from casewright.formats.suites.nodes import Node
from casewright.formats.suites.translation import Translation
from casewright.formats.suites.writing import (
    Expectation,
    ExportedCase,
    is_flat,
    is_plain_pattern,
    without_empty,
)

SUFFIXES = (".yaml", ".yml")
HOLDS_TURNS = False

_SETTINGS = ("name", "description", "agent", "model", "repetitions", "concurrency", "timeout_s")
_CASE_KEYS = ("id", "input", "expected", "evaluators", "tags")
_JUDGING = ("include_expected", "template", "model", "cache", "retries", "max_tokens")
_PARAMETERS = {
    "no_error": ("include_spans",),
    "exact_match": ("value", "case_sensitive", "strip", "normalise_whitespace", "path"),
    "contains": ("text", "mode", "case_sensitive", "normalise_whitespace", "path"),
    "regex": ("pattern", "mode", "ignore_case", "multiline", "dotall", "path"),
    "json_schema": ("schema", "parse_json", "max_errors", "path"),
    "tool_sequence": ("tools", "mode", "allow_extra", "forbidden"),
    "max_steps": ("value",),
    "cost_budget": ("max_usd", "on_unknown"),
    "latency_budget": ("max_ms",),
    "llm_rubric": ("criteria", "min_score", *_JUDGING),
    "llm_pass_fail": ("criteria", *_JUDGING),
}
_BUDGETS = {
    "max_steps": "max_steps",
    "cost_budget": "max_cost_usd",
    "latency_budget": "max_latency_ms",
}
_REGEX_FLAGS = {"ignore_case": "i", "multiline": "m", "dotall": "s"}


class _Evaluator(NamedTuple):
    name: str
    node: Node
    params: Node


def recognise(file: Translation) -> bool:
    if file.top:
        has_own_keys = "defaults" in file.top or "evaluators" in file.keys
        return "cases" in file.top and (
            has_own_keys or ("expected" in file.keys and "agent" in file.top)
        )
    # A file of cases alone. Those of agentic-evals have evaluators too, each with its `name`.
    lists = (record.get("evaluators") for record in file.records)
    entries = [entry for each in lists if isinstance(each, list) for entry in each]
    is_short = any(not isinstance(e, dict) or "name" not in e or "params" in e for e in entries)
    return is_short and file.keys <= {*_CASE_KEYS}


def read(file: Translation) -> None:
    root = file.root if file.top else file.root.holding(None)
    root.only((*_SETTINGS, "imports", "metadata", "defaults", "cases"))
    file.fields["concurrency"] = 1
    for key in (*_SETTINGS, "metadata"):
        file.set(key, root[key])
    read_cases(file, root)


def read_cases(file: Translation, root: Node) -> None:
    own = _import(file, root["imports"])
    # Without `imports`, a suite has no evaluators but the built-in ones.
    is_closed = bool(file.top) and not root["imports"].value
    root["defaults"].only(("evaluators", "tags"))
    defaults = list(_evaluators(root["defaults"]["evaluators"], own if is_closed else None))
    shared = NewCase(root, file.format)
    for evaluator in defaults:
        _add(file, shared, evaluator, root.holding(None), own)
    file.shared = shared
    for node in file.listed.items():
        node.only(_CASE_KEYS)
        case = file.case(node, id=node.need("id"))
        case.ask(node["input"].value if "input" in node.map() else node.need("input").value)
        tags = [*root["defaults"]["tags"].texts(), *node["tags"].texts()]
        case.set("tags", node["tags"], [t for t in dict.fromkeys(tags) if t != NEEDS_SNAPSHOT])
        if NEEDS_SNAPSHOT in tags:
            case.set("needs_snapshot", node["tags"], True)
        mine = list(_evaluators(node["evaluators"], own if is_closed else None))
        names = {evaluator.name for evaluator in mine}
        evaluators = [*(each for each in defaults if each.name not in names), *mine]
        used_expected = [_add(file, case, each, node["expected"], own) for each in evaluators]
        if not any(used_expected):
            case.keep(node["expected"])


def _import(file: Translation, imports: Node) -> Collection[str]:
    known, working = {*file.own_checks(None)}, []
    for module in imports.items():
        try:
            known.update(file.own_checks(module.text()))
            working.append(module.text())
        except CasewrightError as error:
            file.note(module, f"left out, with any evaluators in it: {error.problems[0].message}")
    file.set("imports", imports, working)
    return known


def _evaluators(listed: Node, own: Collection[str] | None) -> Iterator[_Evaluator]:
    """Parse a list of evaluators. `own` names all the user's, if those are known."""
    for node in listed.items():
        match node.value:
            case str(name):
                params = node.holding(None)
            case {"name": str(name), **rest} if rest.keys() <= {"params"}:
                params = node["params"]
            case dict() if len(node.value) == 1:
                params = node[name := next(iter(node.value))]
            case _:
                node.fail("expected an evaluator", "write its name, or {name: parameters}")
                continue
        if name in _PARAMETERS:
            if not isinstance(params.value, dict | None):
                params = params.holding({_PARAMETERS[name][0]: params.value})
            params.only(_PARAMETERS[name])
        elif own is not None and name not in own:
            node.fail(
                f"unknown evaluator {name[:60]!r}", suggest_or_list(name, [*_PARAMETERS, *own])
            )
            continue
        yield _Evaluator(name, node, params)


def _add(
    file: Translation, case: NewCase, evaluator: _Evaluator, expected: Node, own: Collection[str]
) -> bool:
    """Add an evaluator as checks, and return whether it used `expected`."""
    name, node, params = evaluator
    if name not in _PARAMETERS:
        if name not in own:
            hint = suggest(name, _PARAMETERS) or "write it with @casewright.check"
            case.unmapped(node, name, f"it is not a built-in evaluator; {hint}")
        else:
            case.add_own(name, node, True if params.value is None else params.value)
    elif name == "no_error":
        options = {} if params["include_spans"].flag(True) else {"tools": False}
        case.add("no_error", node, **options)
    elif name in _BUDGETS:
        case.add(_BUDGETS[name], node, value=params.need(_PARAMETERS[name][0]).number())
        if params["on_unknown"].choice("fail", "pass") == "pass":
            case.note(node, "an unknown cost gives `error` here, and never passes")
    elif name == "regex":
        case.add("matches", node, value=_pattern(params), path=params["path"].value)
    elif name.startswith("llm_"):
        return _add_judged(file, case, evaluator, expected)
    else:
        return _add_compared(case, evaluator, expected)
    return False


def _pattern(params: Node) -> str:
    pattern = params.need("pattern").text()
    if (mode := params["mode"].choice("search", "match", "fullmatch")) != "search":
        pattern = anchor_pattern(pattern, end=mode == "fullmatch")
    flags = "".join(flag for key, flag in _REGEX_FLAGS.items() if params[key].flag())
    return f"(?{flags}){pattern}" if flags else pattern


def _add_compared(case: NewCase, evaluator: _Evaluator, expected: Node) -> bool:
    name, node, params = evaluator
    key = _PARAMETERS[name][0]
    wanted = params[key]
    if is_borrowed := not wanted.given and (name != "exact_match" or key not in params.map()):
        in_map = expected if isinstance(expected.value, dict) else expected.holding(None)
        wanted = in_map[key] if key in ("schema", "tools") else expected
    if name == "tool_sequence":
        case.add_words("forbidden_tools", node, params["forbidden"].texts())
    if is_borrowed and not wanted.given:
        if not params["forbidden"].value:
            case.unmapped(node, name, f"it has no `{key}`, and `expected` does not give one")
        return False
    if name == "contains" and is_borrowed and not isinstance(wanted.value, str | int | list):
        case.unmapped(node, name, "it has no `text`, and `expected` is not text")
        return False
    path, spaces = params["path"].value, params["normalise_whitespace"].flag() or None
    sensitive = params["case_sensitive"].flag(True)
    if name == "exact_match":
        off = {"case_sensitive": sensitive, "trim": params["strip"].flag(True)}
        options = {option: False for option, is_on in off.items() if not is_on}
        case.add("equals", node, value=wanted.value, **options, collapse_spaces=spaces, path=path)
    elif name == "contains":
        mode = "any" if params["mode"].choice("all", "any") == "any" else None
        how = {"case_sensitive": sensitive or None, "collapse_spaces": spaces, "path": path}
        case.add_words("contains", node, wanted.texts(), mode=mode, **how)
    elif name == "json_schema":
        parse = "fenced" if params["parse_json"].flag(True) else "never"
        case.add("json_schema", node, value=wanted.value, parse=parse, path=path)
    else:
        _add_sequence(case, node, params, wanted.texts())
    return is_borrowed


def _add_sequence(case: NewCase, node: Node, params: Node, tools: list[str]) -> None:
    mode = params["mode"].choice("ordered", "strict", "subset")
    allows_extra = params["allow_extra"].flag(True)
    if mode == "strict" or not (tools or allows_extra):
        return case.add("tool_order", node, value=tools, mode="exact")
    case.add_words("tool_order" if mode == "ordered" else "tools", node, tools)
    if not allows_extra:
        case.add("only_tools", node, value=list(dict.fromkeys(tools)))


def _add_judged(file: Translation, case: NewCase, evaluator: _Evaluator, expected: Node) -> bool:
    name, node, params = evaluator
    criteria = params.need("criteria").text().strip()
    if params["template"].given:
        case.unmapped(node, name, "a judge here takes no prompt template")
        return False
    file.judge_with(params["model"])
    if uses_expected := expected.given and params["include_expected"].flag(True):
        if (name, criteria) == ("llm_pass_fail", SAME_CONTENT):
            case.add("answer", node, value=as_text(expected.value))
            return True
        criteria = with_reference(criteria, expected.value)
    if name == "llm_pass_fail":
        case.add("assertions", node, value=[criteria])
    elif (lowest := params["min_score"].number(4)) > 1:
        number = len(case.entries.get("dimensions", ())) + 1
        rubric = {"description": criteria, "min": lowest}
        case.add("dimensions", node, value={f"rubric {number}" if number > 1 else "rubric": rubric})
    else:
        case.note(node, "left out, as no score is below its `min_score`")
    return uses_expected


def write(suite: Suite, cases: list[ExportedCase], path: Path) -> str:
    written = [
        {"id": each.case.id, "input": input}
        | without_empty(
            {"expected": each.answers().get(0), "evaluators": found, "tags": _tags(each)}
        )
        for each in cases
        if each.runs
        for input in each.only_input
        # With no evaluator, the case would pass there.
        if (found := _evaluators_of(each))
    ]
    settings = suite.settings() | {"concurrency": suite.concurrency}
    kept = {k: settings[k] for k in (*_SETTINGS, "metadata") if k in settings}
    if not isinstance(kept.get("agent"), str):
        kept.pop("agent", None)
    return dump_document(kept | {"cases": written}, path)


def _tags(exported: ExportedCase) -> list[str]:
    case = exported.case
    return [*case.tags, NEEDS_SNAPSHOT] if case.needs_snapshot else case.tags


def _evaluators_of(exported: ExportedCase) -> list[Any]:
    answered = bool(exported.answers())
    judging = {"include_expected": False} if answered else {}
    found = [each for one in exported.expectations for each in _to_evaluators(one, judging)]
    return [*found, {"llm_pass_fail": {"criteria": SAME_CONTENT}}] if answered else found


def _to_evaluators(expectation: Expectation, judging: dict[str, Any]) -> Iterator[Any]:
    name, given = expectation.name, dict(expectation.options)
    value = given.pop("value", None)
    theirs = {"trim": "strip", "collapse_spaces": "normalise_whitespace"}
    text = {theirs.get(key, key): option for key, option in given.items()}
    match name:
        case "no_error":
            yield {name: {"include_spans": False}} if given else name
        case "equals":
            yield {"exact_match": {"value": value, **text}}
        case "contains":
            yield {"contains": {"text": value, "case_sensitive": False, **text}}
        case "matches" if is_plain_pattern(value):
            yield {"regex": {"pattern": value, **text}}
        case "json_schema" if given.get("parse") != "embedded":
            parse = text.pop("parse", "never" if value.get("type") == "string" else "fenced")
            yield {name: {"schema": value, "parse_json": parse != "never", **text}}
        case "tools" if not given:
            yield {"tool_sequence": {"tools": value, "mode": "subset"}}
        case "tool_order" if given in ({}, {"mode": "exact"}) and is_flat(value):
            yield {"tool_sequence": {"tools": value, "mode": "strict" if given else "ordered"}}
        case "only_tools" if not given:
            yield {"tool_sequence": {"tools": value, "mode": "subset", "allow_extra": False}}
        case "forbidden_tools":
            yield {"tool_sequence": {"tools": [], "forbidden": value}}
        case "max_steps" | "max_cost_usd" | "max_latency_ms" if not isinstance(value, str):
            yield {next(key for key, ours in _BUDGETS.items() if ours == name): value}
        case "assertions" if not given:
            yield from ({"llm_pass_fail": {"criteria": sentence, **judging}} for sentence in value)
        case "dimensions":
            for each in value.values():
                lowest = math.ceil(max(each["min"] or 0, each["average"] or 0))
                rubric = {"criteria": each["description"], "min_score": lowest}
                yield {"llm_rubric": rubric | judging}


def remarks(text: str) -> Iterator[str]:
    if "\nagent: " not in text:
        yield "agentlens needs `agent: module:function`, so add that to the file"
    if "parse_json: true" in text:
        yield "agentlens's `json_schema` also accepts JSON inside a code fence"
