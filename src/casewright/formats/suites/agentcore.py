"""Amazon Bedrock AgentCore datasets. Its samples spell several keys otherwise than its SDK."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from casewright.core import Suite
from casewright.errors import Advice
from casewright.files.documents import JSON_LINES_SUFFIXES, dump_document
from casewright.formats.suites.drafting import LABELS, NewCase
from casewright.formats.suites.nodes import Node
from casewright.formats.suites.translation import Translation
from casewright.formats.suites.writing import ExportedCase, is_flat, without_empty

SUFFIXES = (".json", ".jsonl")
HOLDS_TURNS = True

_ID = ("scenario_id", "scenarioId", "example_id", "exampleId")
_DESCRIPTION = ("scenario_description", "scenarioDescription")
_TRAJECTORY = ("expected_trajectory", "expectedTrajectory")
_RESPONSE = ("expected_response", "expectedResponse")
_ACTOR = ("actor_profile", "actorProfile")
_MOST_TURNS = ("max_turns", "maxTurns")
_EITHER_KIND = (
    *_ID,
    *_DESCRIPTION,
    *_TRAJECTORY,
    "assertions",
    "metadata",
    "schema_type",
    "schemaType",
)
#: The format has no check of the goal, so an export asks for it in an assertion.
_GOAL_MET = "The user's goal is met: "


def recognise(file: Translation) -> bool:
    keys = file.top.keys() or file.keys
    return "scenarios" in file.top or bool(keys & {*_ACTOR} or ("turns" in keys and keys & {*_ID}))


def read(file: Translation) -> None:
    for node in (file.root["scenarios"] if "scenarios" in file.top else file.root).each():
        case = file.case(node, id=node.need(*_ID))
        case.set("description", node[_DESCRIPTION])
        case.take_metadata(node["metadata"])
        goal = ""
        if "turns" in node.map():
            _read_turns(case, node)
        else:
            goal = _read_simulated(case, node)
        _read_trajectory(case, node[_TRAJECTORY], file.options.trajectory)
        for each in node["assertions"].each():
            if goal and _text(each) == _GOAL_MET + goal:
                case.add("goal_met", each)
            elif sentence := _text(each):
                case.add("assertions", each, value=[sentence])
        case.check_the_goal_if_nothing_else()
    if "scenarios" in file.top:
        file.block_strays(("assertions", *_TRAJECTORY, *_RESPONSE))


def _text(node: Node) -> str:
    return (node.need("text") if isinstance(node.value, dict) else node).text()


def _read_turns(case: NewCase, node: Node) -> None:
    for turn in node["turns"].items():
        checks = case.ask(turn.need("input").value)
        if (response := _text(turn[_RESPONSE])).strip():
            checks.add("answer", turn[_RESPONSE], value=response)
        case.keep_others(turn, ("input", *_RESPONSE))
    if not case.turns:
        node["turns"].fail("a scenario needs at least one turn")
    case.keep_others(node, (*_EITHER_KIND, "turns"))


def _read_simulated(case: NewCase, node: Node) -> str:
    """Read a scenario that has a simulated user, and return that user's goal."""
    if not (actor := node[_ACTOR]).given:
        node.fail("a scenario needs `turns`, or `actor_profile` with `input`")
        return ""
    case.ask(node.need("input").value)
    goal = actor.need("goal").text().strip()
    simulation = {"persona": actor.need("context").text(), "goal": goal}
    more = {"traits": actor["traits"].map(), "max_turns": node[_MOST_TURNS].number()}
    case.set("simulate", actor, simulation | without_empty(more))
    case.keep_others(actor, ("context", "goal", "traits"))
    case.keep_others(node, (*_EITHER_KIND, *_ACTOR, *_MOST_TURNS, "input"))
    return goal


def _read_trajectory(case: NewCase, node: Node, mode: str | None) -> None:
    listed = (
        node.need("toolNames", "tool_names")
        if node.value and isinstance(node.value, dict)
        else node
    )
    if not (listed.value and (tools := listed.texts())):
        return
    if mode is None:
        others = Advice("`suite import {}` has other readings", trajectory=...)
        case.note(node, f"the tools are expected in order, with others allowed between; {others}")
    if mode == "exact" and "simulate" not in case.fields:
        case.add("tool_order", node, value=tools, mode="exact")
    else:
        case.add("tools" if mode == "any_order" else "tool_order", node, value=tools)


def write(suite: Suite, cases: list[ExportedCase], path: Path) -> str:
    scenarios = [scenario for each in cases if (scenario := _scenario(each))]
    is_lines = path.suffix.lower() in JSON_LINES_SUFFIXES
    return dump_document(scenarios if is_lines else {"scenarios": scenarios}, path)


def _scenario(exported: ExportedCase) -> dict[str, Any] | None:
    case, assertions = exported.case, exported.assertions()
    inputs = [turn.input for turn in case.script]
    if not (exported.runs and all(isinstance(input, str | dict) for input in inputs)):
        return None
    body: dict[str, Any]
    if actor := case.simulate:
        if len(inputs) > 1:
            return None
        if ("goal_met", {}, None) in exported.expectations:
            assertions.append(_GOAL_MET + actor.goal)
        profile = without_empty(
            {"context": actor.persona, "goal": actor.goal, "traits": actor.traits}
        )
        body = {"input": inputs[0], "actor_profile": profile, "max_turns": actor.max_turns}
    else:
        answers = exported.answers()
        turns = [
            {"input": input} | without_empty({"expected_response": answers.get(index)})
            for index, input in enumerate(inputs)
        ]
        body = {"turns": turns} | without_empty({"expected_trajectory": _trajectory(exported)})
    metadata = exported.metadata(label for label in LABELS if label != "description")
    rest = {
        "scenario_description": case.description,
        "assertions": assertions,
        "metadata": metadata,
    }
    return {"scenario_id": case.id} | body | without_empty(rest)


def _trajectory(exported: ExportedCase) -> list[str]:
    orders: list[list[str]] = [
        options["value"]
        for name, options, turn in exported.expectations
        if (turn is None or exported.only_input) and options.keys() == {"value"}
        if (name == "tool_order" and is_flat(options["value"]))
        or (name == "tools" and len(set(options["value"])) == 1)
    ]
    return max(orders, key=len, default=[])
