"""promptfoo tests, in YAML or CSV. A test's vars fill a prompt; none is marked as the message."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from casewright.errors import Advice, some, suggest_or_list
from casewright.formats.suites.drafting import NewCase, Unmappable
from casewright.formats.suites.nodes import Node
from casewright.formats.suites.promptfoo_assertions import add_assertions, assertion_in
from casewright.formats.suites.promptfoo_templates import render, resolve_ref
from casewright.formats.suites.translation import Translation
from casewright.limits import MAX_EXPANDED_TESTS

#: What `--map` can make of a var.
FIELDS = ("input",)

_TEST_KEYS = (
    *("description", "vars", "assert", "metadata", "threshold", "options", "provider"),
    *("providers", "prompts", "providerOutput", "assertScoringFunction"),
)
_CODE = ("transform", "postprocess", "transformVars")
_SIMULATED = "promptfoo:simulated-user"
_ELSEWHERE = "this names another file, which is not opened; import that file itself"


@dataclass
class _Test:
    node: Node
    vars: dict[str, Any]
    assertions: list[Node]
    #: The keys of a test in YAML that this one has, each where it was found.
    keys: dict[str, Node] = field(default_factory=dict)

    def __getitem__(self, key: str) -> Node:
        return self.keys.get(key) or self.node.holding(None)


def recognise(file: Translation) -> bool:
    if file.top:
        return "cases" not in file.top and bool(
            file.top.keys() & {"tests", "defaultTest", "prompts"}
        )
    has_own_keys = file.keys & {"vars", "assert"} and "input" not in file.keys
    return bool(has_own_keys) or any(k.startswith("__expected") for r in file.records for k in r)


def spell_header(cells: list[str]) -> list[str] | None:
    names = list(map(_spell_column, cells))
    return names if any(name.startswith("__expected") for name in names) else None


def _spell_column(name: str) -> str:
    """Normalise a column's name. Those of vars and metadata keep their case."""
    head, colon, rest = name.partition(":")
    if head.lower() == "__metadata":
        return head.lower() + colon + rest
    return name.lower().replace("provideroutput", "providerOutput") if name[:2] == "__" else name


def read(file: Translation) -> None:
    root = file.root if file.top else file.root.holding(None)
    file.set("description", root["description"])
    if unused := [key for key in ("prompts", "providers", "targets") if root[key].given]:
        message = f"{' and '.join(unused)} were left out: the suite's agent gets each test's vars"
        file.note(root[unused[0]], message)
    for key in ("scenarios", "redteam"):
        if root[key].given:
            root[key].fail(f"`{key}` cannot be read", "write its tests out under `tests`")
    default = resolve_ref(root["defaultTest"], root)
    base = _test_of(default.holding(None) if isinstance(default.value, str) else default, root)
    tests = list(_tests(file, root))
    _require_vars(file, [base, *tests])
    default_thread = "conversation" if "_conversation" in str(root["prompts"].value) else ""
    threads: dict[Any, NewCase] = {}
    for test in tests:
        for values in _expansions(test, base):
            thread = str(test["metadata"]["conversationId"].value or default_thread)
            if not (case := threads.get(thread)):
                name = test.node.holding(thread) if thread else test["description"]
                case = file.case(test.node, name=name)
                if thread:
                    threads[thread] = case
            _read_test(file, case, test, base, values, in_thread=bool(thread))
    file.block_strays(("defaultTest", "assert"), known=("defaultTest", "assertionTemplates"))
    for case in file.cases:
        if isinstance(default.value, str):
            case.unmapped(default, "defaultTest", "it is in another file, which is not opened")
        if root["extensions"].value:
            case.unmapped(root["extensions"], "extensions", "they are code, which is not run")


def _tests(file: Translation, root: Node) -> Iterator[_Test]:
    is_sheet = any(key.startswith("__") for record in file.records for key in record)
    if file.root.document and file.root.document.path.suffix.lower() in (".csv", ".tsv"):
        is_sheet = True
    for node in (root.need("tests") if file.top else file.root).each():
        node = resolve_ref(node, root)
        if isinstance(node.value, str) or "path" in node.map():
            node.fail(_ELSEWHERE)
        else:
            yield _test_of_row(node) if is_sheet else _test_of(node, root)


def _test_of(node: Node, root: Node) -> _Test:
    given = resolve_ref(node["vars"], root)
    if isinstance(given.value, str | list):
        given.fail(_ELSEWHERE)
    assertions = resolve_ref(node["assert"], root).items()
    return _Test(
        node,
        given.value if isinstance(given.value, dict) else {},
        assertions,
        dict(node.others(())),
    )


def _test_of_row(row: Node) -> _Test:
    test, metadata, options = _Test(row, {}, []), dict[str, Any](), {}
    for column, cell in row.others(()):
        if column.startswith("__expected"):
            assertion = assertion_in(cell.text().strip())
            limit = row[f"__config:{column}:threshold", "__config:__expected:threshold"]
            test.assertions.append(
                cell.holding(assertion | ({"threshold": limit.value} if limit.given else {}))
            )
        elif match := re.fullmatch(r"__metadata:(.+?)(\[\])?", column):
            items = (
                item.strip().replace(r"\,", ",") for item in re.split(r"(?<!\\),", cell.text())
            )
            metadata[match[1]] = list(filter(None, items)) if match[2] else cell.value
        elif column in ("__prefix", "__suffix"):
            options[column[2:]] = cell.value
        elif column in ("__description", "__threshold", "__providerOutput"):
            test.keys[column[2:]] = cell
        elif column.startswith(("_expected", "__")) and not column.startswith(
            ("__config:", "__metric")
        ):
            test.keys[column.lstrip("_") + " (a column)"] = cell
        elif not column.startswith("__"):
            test.vars[column] = cell.value
    test.keys |= {"metadata": row.holding(metadata), "options": row.holding(options)}
    return test


def _require_vars(file: Translation, tests: list[_Test]) -> None:
    names = {name for test in tests for name in test.vars}
    for name in (*file.options.map, *file.options.ignore):
        if name not in names:
            file.root.fail(f"no test has the var {name!r}", suggest_or_list(name, names))
    if len(file.options.map) > 1 or {*file.options.map.values()} - {"input"}:
        file.root.fail(
            "one var can be mapped, and only to `input`", Advice("write {}", map={"VAR": "input"})
        )


def _expansions(test: _Test, base: _Test) -> Iterator[dict[str, Any]]:
    """Yield each combination of vars, since a list of texts makes a test of each."""
    given = base.vars | test.vars
    expands = not any(each["options"]["disableVarExpansion"].flag() for each in (test, base))
    choices = [
        value
        if expands and isinstance(value, list) and value and isinstance(value[0], str)
        else [value]
        for value in given.values()
    ]
    if math.prod(map(len, choices)) > MAX_EXPANDED_TESTS:
        return test.node.fail(
            f"the lists in these vars make more than {MAX_EXPANDED_TESTS:,} tests"
        )
    yield from (dict(zip(given, values, strict=True)) for values in product(*choices))


def _read_test(
    file: Translation,
    case: NewCase,
    test: _Test,
    base: _Test,
    given: dict[str, Any],
    in_thread: bool,
) -> None:
    values = dict(given)
    for name, value in given.items():
        try:
            values[name] = render(value, given)
        except Unmappable as reason:
            node = test["vars"] if test["vars"].given else test.node
            case.unmapped(node, f"the var {name}", str(reason), value)
    case.take_metadata(test.node.holding(base["metadata"].map() | test["metadata"].map()))
    provider = test["provider"] if test["provider"].given else base["provider"]
    checks: Any = case
    is_map = isinstance(provider.value, dict)
    if (provider["id"] if is_map else provider).value == _SIMULATED:
        _simulate(case, provider if is_map else provider.holding(None), values)
    else:
        input, params = _input_of(file, case, test, values)
        turn = case.ask(
            input, params if case.turns and params != case.fields.get("params", {}) else {}
        )
        checks = turn if in_thread else case
        if len(case.turns) == 1:
            case.set("params", test.node, params)
    inherits = not test["options"]["disableDefaultAsserts"].flag()
    assertions = [*(base.assertions if inherits else ()), *test.assertions]
    add_assertions(case, checks, assertions, values, file.root)
    for each in (base, test):
        _account_for_the_rest(case, each)


def _input_of(
    file: Translation, case: NewCase, test: _Test, values: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Return the message, and the other vars."""
    rest = {name: value for name, value in values.items() if name not in file.options.ignore}
    names = [*file.options.map] or [name for name in test.vars if name in rest] or [*rest]
    if len(names) == 1:
        return rest.pop(names[0], ""), rest
    if names:
        choose = Advice("to send one of them, import the file with {}", map={"VAR": "input"})
        case.note(test.node, f"the input is a map of the vars {some(list(rest))}; {choose}")
    return rest, {}


def _simulate(case: NewCase, provider: Node, values: dict[str, Any]) -> None:
    config, instructions = provider["config"], ""
    try:
        instructions = render(config["instructions"].text("{{instructions}}"), values)
    except Unmappable as reason:
        case.unmapped(provider, "the simulated user's instructions", str(reason), "")
    simulation = {
        "persona": "The user whom the goal describes.",
        "goal": instructions or "Unknown.",
    }
    case.set("simulate", provider, simulation | {"max_turns": config["maxTurns"].number(10)})
    params = {name: value for name, value in values.items() if name != "instructions"}
    opening = params.pop("initialMessages", None) or config["initialMessages"].value
    if isinstance(opening, list):
        case.set("history", config, opening)
    elif opening:
        case.unmapped(config, "initialMessages", "they are not a list in this file", opening)
    case.set("params", case.node, params)
    case.note(provider, "with a simulated user, a check on text reads the agent's last reply")


def _account_for_the_rest(case: NewCase, test: _Test) -> None:
    options = test["options"]
    for node in (*(options[key] for key in _CODE), test["assertScoringFunction"]):
        if node.given:
            case.unmapped(node, str(node.path[-1]), "it is code, which is not run")
    if test["threshold"].given:
        case.note(test["threshold"], "there is no weighted score here: every assertion must pass")
    if test["providerOutput"].given:
        case.keep(test["providerOutput"])
        case.note(test["providerOutput"], "the agent is called; the canned answer is in `metadata`")
    used = (*_CODE, "disableVarExpansion", "disableDefaultAsserts")
    for key, node in options.others(used):
        case.note(node, f"the option {key[:60]} was left out")
    others = {key: node.value for key, node in test.keys.items()}
    case.keep_others(test.node.holding(others), _TEST_KEYS)
