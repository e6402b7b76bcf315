"""Google ADK eval sets and test files, with the criteria in the `test_config.json` beside them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from casewright.core import RecordedCall, Snapshot
from casewright.files.documents import read_document
from casewright.formats.suites.drafting import NO_SUCH_CHECK, Checks, NewCase, spellings
from casewright.formats.suites.nodes import Node
from casewright.formats.suites.translation import Translation

_CONFIG = "test_config.json"
_TRAJECTORY = "tool_trajectory_avg_score"
_RESPONSE = ("response_match_score", "final_response_match_v2")
_MODES = ("exact", "in_order", "any_order")
_HAND_OFF = "transfer_to_agent"
_PRESETS = {
    "NOVICE": "New to this, and vague; leaves it to the agent to ask for the details.",
    "EXPERT": "Knows exactly what they want, and gives the details at once.",
}
_CASE_KEYS = spellings(
    *("eval_id", "conversation", "conversation_scenario", "session_input", "rubrics"),
    *("final_session_state", "creation_timestamp"),
)
_TURN_KEYS = spellings(
    *("invocation_id", "user_content", "final_response", "intermediate_data", "rubrics"),
    *("creation_timestamp", "app_details"),
)
_DATA_KEYS = spellings("tool_uses", "tool_responses", "intermediate_responses", "invocation_events")
_OLD_TURN_KEYS = (
    "query",
    "reference",
    "expected_tool_use",
    "expected_intermediate_agent_responses",
)


class _Criteria(NamedTuple):
    #: How tool calls are matched. `None` if they are not.
    mode: str | None
    with_arguments: bool
    with_response: bool
    #: Those that need more than is in the files.
    others: list[Node]
    rubrics: list[Node]


class _Call(NamedTuple):
    name: str
    args: dict[str, Any]
    response: Node


def recognise(file: Translation) -> bool:
    if file.top:
        return not file.top.keys().isdisjoint(spellings("eval_cases"))
    if file.keys >= {"name", "data"}:
        return file.keys <= {"name", "data", "initial_session", "initial_state"}
    return "query" in file.keys and len(file.keys) > 1 and file.keys <= {*_OLD_TURN_KEYS}


def read(file: Translation) -> None:
    root, criteria = file.root, _criteria(file)
    if file.top:
        file.set("name", root[("name", *spellings("eval_set_id"))])
        file.set("description", root["description"])
        for node in root.need(*spellings("eval_cases")).items():
            _read_case(file.case(node, id=node.need(*spellings("eval_id"))), node, criteria)
    elif "data" in file.keys:
        for node in root.items():
            case = file.case(node, name=node["name"])
            session = node["initial_session", "initial_state"]
            state = (session["session"] if session["session"].given else session)["state"]
            case.set("params", state)
            _read_old_turns(case, node.need("data"), criteria)
    else:
        _read_old_turns(file.case(root, id=root.holding(file.fields["name"])), root, criteria)
    for case in file.cases:
        for node in criteria.rubrics:
            _add_rubrics(case, node)
        case.check_the_goal_if_nothing_else()
        for node in criteria.others:
            case.unmapped(node, str(node.path[-1]), NO_SUCH_CHECK)
    file.block_strays(("criteria", "rubrics"))


def _criteria(file: Translation) -> _Criteria:
    document = file.root.document
    if not (document and (path := document.path.with_name(_CONFIG)).is_file()):
        return _Criteria(file.options.trajectory or "exact", True, True, [], [])
    config = read_document(path)
    given = Node(config.data, file.root.faults, config).need("criteria")
    file.note(given, "these criteria were used, and every turn must meet them in full")
    options = {
        k: given[k] if isinstance(v, dict) else given.holding(None) for k, v in given.map().items()
    }
    mode, with_arguments = None, True
    if trajectory := options.get(_TRAJECTORY):
        match = trajectory[spellings("match_type")]
        name = match.text("exact").lower().replace("-", "_").replace(" ", "_")
        name = dict(zip("012", _MODES, strict=True)).get(name, name)
        mode = file.options.trajectory or match.holding(name).choice(*_MODES)
        with_arguments = not trajectory[spellings("ignore_args")].flag()
    rubrics = {k: node["rubrics"] for k, node in options.items() if k.startswith("rubric_based_")}
    others = [node for _, node in given.others((_TRAJECTORY, *_RESPONSE, *rubrics))]
    with_response = not options.keys().isdisjoint(_RESPONSE)
    return _Criteria(mode, with_arguments, with_response, others, list(rubrics.values()))


def _read_case(case: NewCase, node: Node, criteria: _Criteria) -> None:
    case.set("params", node[spellings("session_input")]["state"])
    calls: list[_Call] = []
    for turn in node["conversation"].items():
        checks = case.ask(_text(case, turn.need(*spellings("user_content")), is_sent=True))
        response = turn[spellings("final_response")]
        _add_answer(checks, response.holding(_text(case, response)), criteria)
        if (data := turn[spellings("intermediate_data")]).given:
            calls += _add_calls(case, checks, data, list(_calls(data)), criteria)
            case.keep_others(data, _DATA_KEYS)
        _add_rubrics(checks, turn["rubrics"])
        case.keep_others(turn, _TURN_KEYS)
    _add_snapshot(case, calls)
    if (scenario := node[spellings("conversation_scenario")]).given:
        case.ask(scenario.need(*spellings("starting_prompt")).text())
        goal = scenario.need(*spellings("conversation_plan")).text()
        case.set(
            "simulate", scenario, _persona(scenario[spellings("user_persona")]) | {"goal": goal}
        )
    elif not case.turns:
        node.fail("a case needs `conversation` or `conversation_scenario`")
    _add_rubrics(case, node["rubrics"])
    if (state := node[spellings("final_session_state")]).value:
        case.unmapped(state, "final_session_state", "a trace does not hold the session's state")
    case.keep_others(node, _CASE_KEYS)


def _read_old_turns(case: NewCase, turns: Node, criteria: _Criteria) -> None:
    calls: list[_Call] = []
    for turn in turns.items():
        checks = case.ask(turn.need("query").text())
        _add_answer(checks, turn["reference"], criteria)
        if (uses := turn["expected_tool_use"]).given:
            made = [
                _Call(
                    use.need("tool_name").text(), use["tool_input"].map(), use["mock_tool_output"]
                )
                for use in uses.items()
            ]
            calls += _add_calls(case, checks, uses, made, criteria)
        case.keep_others(turn, _OLD_TURN_KEYS)
    _add_snapshot(case, calls)


def _text(case: NewCase, content: Node, is_sent: bool = False) -> str:
    parts = [part for part in content["parts"].items() if not part["thought"].value]
    for part in parts if is_sent else ():
        for kind in ("inline_data", "file_data", "function_response"):
            if part[spellings(kind)].given:
                case.unmapped(part, f"a part with {kind}", "only text is sent", original=kind)
    return "\n".join(part["text"].text() for part in parts if part["text"].given)


def _persona(node: Node) -> dict[str, Any]:
    if not isinstance(node.value, dict):
        return {
            "persona": _PRESETS.get(node.text().upper(), node.text() or "A user of this agent.")
        }
    traits = {"traits": {"behaviors": node["behaviors"].value}} if node["behaviors"].value else {}
    return {"persona": node.need("description", "id").text(), **traits}


def _calls(data: Node) -> Iterator[_Call]:
    """Pair each call with the response that has its id, or else the next of its name."""
    events = data[spellings("invocation_events")].items()
    parts = [part for event in events for part in event["content"]["parts"].items()]

    def listed(key: str, in_part: str) -> list[Node]:
        found = (part[spellings(in_part)] for part in parts)
        return [*data[spellings(key)].items(), *(node for node in found if node.given)]

    waiting = listed("tool_responses", "function_response")
    for call in listed("tool_uses", "function_call"):
        name, id = call.need("name").text(), call["id"].value
        fitting = (
            n
            for n, each in enumerate(waiting)
            if (each["id"].value == id if id and each["id"].value else each["name"].text() == name)
        )
        index = next(fitting, None)
        response = call.holding(None) if index is None else waiting.pop(index)["response"]
        yield _Call(name, call["args"].map(), response)


def _add_answer(checks: Checks, response: Node, criteria: _Criteria) -> None:
    if criteria.with_response and response.text().strip():
        checks.add("answer", response, value=response.text())


def _add_calls(
    case: NewCase, checks: Checks, node: Node, made: list[_Call], criteria: _Criteria
) -> list[_Call]:
    calls = [call for call in made if call.name != _HAND_OFF]
    if len(calls) < len(made):
        case.note(
            node, f"{_HAND_OFF} is a hand-off between agents, so it is not expected as a tool"
        )
    names = [call.name for call in calls]
    if criteria.mode == "exact":
        checks.add("tool_order", node, value=names, mode="exact")
    elif criteria.mode:
        checks.add_words("tool_order" if criteria.mode == "in_order" else "tools", node, names)
    earlier = Counter[str]()
    for name, args, _ in calls if criteria.mode and criteria.with_arguments else ():
        which = earlier[name] if criteria.mode == "exact" and names.count(name) > 1 else None
        checks.add("tool_args", node, value={name: args}, exact=True, call=which)
        earlier[name] += 1
    return calls


def _add_snapshot(case: NewCase, calls: list[_Call]) -> None:
    answered = [call for call in calls if call.response.given]
    if len(answered) == len(calls) > 0:
        recorded = [RecordedCall(tool=c.name, args=c.args, result=c.response.value) for c in calls]
        case.set("snapshot", case.node, Snapshot(calls=recorded))
    elif answered:
        case.note(case.node, "not every call has a recorded response, so tools run live")


def _add_rubrics(checks: Checks, listed: Node) -> None:
    for rubric in listed.items():
        text = rubric.need(*spellings("rubric_content")).need(*spellings("text_property"))
        checks.add_words("assertions", rubric, text.texts())
