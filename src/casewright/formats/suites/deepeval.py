"""DeepEval goldens, in JSON, JSON Lines or CSV. Its metrics are in code, and not in the file."""

from __future__ import annotations

from casewright.formats.suites.drafting import NewCase, spellings
from casewright.formats.suites.nodes import Node
from casewright.formats.suites.translation import Translation

_OUTPUT = spellings("expected_output")
_TOOLS = spellings("expected_tools")
_OUTCOME = spellings("expected_outcome")
_USER = spellings("user_description")
_METADATA = spellings("additional_metadata")
_CONTEXTS = ("context", "retrieval_context")
#: Observations and notes, which no check uses.
_KEPT = [
    spellings(key)
    for key in (
        *(*_CONTEXTS, "actual_output", "tools_called", "source_file", "custom_column_key_values"),
        *("token_cost", "input_token_count", "output_token_count"),
    )
]
_COMMON = ("input", "name", "comments", "turns", "persona", "expectations", "context", _OUTPUT[0])
FIELDS = {
    *(*_COMMON, "scenario", *_OUTPUT, *_TOOLS, *_OUTCOME, *_USER, *_METADATA, "multimodal"),
    *(key for keys in _KEPT for key in keys),
}
_ANYONE = "A user of this assistant."


def recognise(file: Translation) -> bool:
    """Detect goldens. `input` and `expected_output` alone are a table of ours."""
    if file.top or file.keys.isdisjoint(("input", "scenario")):
        return False
    if "input" not in file.keys:
        return (
            not file.keys.isdisjoint((*_OUTCOME, *_USER, "turns", "persona")) or file.keys <= FIELDS
        )
    distinctive = FIELDS - {*_COMMON, "scenario"} | {"context"}
    return not file.keys.isdisjoint(distinctive) and file.keys <= FIELDS | {"id"}


def read(file: Translation) -> None:
    for node in file.rows():
        case = file.case(node, name=node["id", "name"])
        case.set("description", node["comments"])
        case.take_metadata(node[_METADATA].parsed())
        if node["scenario"].given:
            _read_conversation(case, node)
        else:
            case.ask(node.need("input").value)
            file.add_reference(case, node[_OUTPUT], [node[_OUTPUT].value])
        case.add_words("assertions", node[_OUTCOME], node[_OUTCOME].texts())
        _read_tools(case, node[_TOOLS].parsed())
        expectations = node["expectations"].parsed()
        case.add_words("assertions", expectations, expectations["must"].texts())
        case.add_words(
            "assertions", expectations, expectations["must_not", "mustNot"].texts(), negate=True
        )
        case.keep_others(expectations, ("must", "must_not", "mustNot"))
        case.check_the_goal_if_nothing_else()
        for keys in _KEPT:
            kept = node[keys]
            is_joined = keys[0] in _CONTEXTS and isinstance(kept.value, str)
            case.keep(kept.holding(kept.value.split("|")) if is_joined and kept.value else kept)
        case.keep_others(node, FIELDS | {"id"})


def _read_conversation(case: NewCase, node: Node) -> None:
    turns = node["turns"].parsed()
    history = [
        {"role": turn.need("role").value, "content": turn.need("content").value}
        for turn in turns.items()
    ]
    if history and history[-1]["role"] == "user":
        case.ask(history.pop()["content"])
    case.set("history", turns, history)
    persona = node["persona"]
    persona = persona.parsed() if str(persona.value).startswith("{") else persona
    described = persona["characteristics"] if isinstance(persona.value, dict) else persona
    who = described.text() or node[_USER].text() or _ANYONE
    case.set("simulate", node["scenario"], {"persona": who, "goal": node["scenario"].text()})
    if node[_OUTPUT].value not in (None, ""):
        reason = "no one reply can be expected of a simulated conversation"
        case.unmapped(node[_OUTPUT], _OUTPUT[0], reason)


def _read_tools(case: NewCase, listed: Node) -> None:
    calls = listed.items()
    names = [(call.need("name") if isinstance(call.value, dict) else call).text() for call in calls]
    if names:
        case.add("tools", listed, value=names)
    elif listed.given:
        case.add("tool_count", listed, value=0)
    details = ("input_parameters", "inputParameters", "output")
    if any(isinstance(call.value, dict) and call[details].given for call in calls):
        case.keep(listed)
        case.note(listed, "tools are compared by name, as DeepEval does unless told otherwise")
