"""Inspect AI samples. The scorer is in code, so the file does not say how a target is meant."""

from __future__ import annotations

from string import ascii_uppercase
from typing import Any

from casewright.formats.suites.drafting import NewCase
from casewright.formats.suites.nodes import Node
from casewright.formats.suites.translation import Translation

_ENVIRONMENT = ("sandbox", "files", "setup")
FIELDS = ("id", "input", "target", "choices", "metadata", *_ENVIRONMENT)


def recognise(file: Translation) -> bool:
    return not file.top and {"input", "target"} <= file.keys


def read(file: Translation) -> None:
    for node in file.rows():
        case = file.case(node, id=node["id"])
        case.take_metadata(node["metadata"].parsed())
        question = _question(case, node.need("input"))
        targets = [each.value for each in node["target"].each()]
        if choices := _choices(node["choices"]):
            question = "\n".join([f"{question}\n", *choices.values()])
            case.note(node["choices"], "the choices were lettered, and put after the question")
            if file.options.reference != "equals":
                targets = [choices.get(str(target).strip().upper(), target) for target in targets]
        case.ask(question)
        file.add_reference(case, node["target"], targets)
        for key in _ENVIRONMENT:
            if node[key].value:
                case.unmapped(node[key], key, "no sandbox is made here, and no script is run")
        case.keep_others(node, FIELDS)


def _choices(node: Node) -> dict[str, str]:
    if isinstance(node.value, str) and not node.value.lstrip().startswith("["):
        node = node.holding(node.value.split(",") if "," in node.value else node.value.split())
    given = [str(choice.value).strip() for choice in node.parsed().items()]
    if len(given) > len(ascii_uppercase):
        node.fail(f"there are letters for {len(ascii_uppercase)} choices at most")
    return {letter: f"{letter}) {c}" for letter, c in zip(ascii_uppercase, given, strict=False)}


def _question(case: NewCase, node: Node) -> Any:
    """Return the input. Of a list of messages, all but the last become the history."""
    if not isinstance(node.value, list):
        return node.value
    history = []
    for message in node.items():
        content: Any = _content(case, message.need("content"))
        if calls := message["tool_calls"].value:
            content = {"text": content, "tool_calls": calls}
        history.append({"role": message.need("role").value, "content": content})
    if not history or history[-1]["role"] != "user":
        case.unmapped(node, "input", "it does not end with a message from the user")
        return ""
    case.set("history", node, history[:-1])
    return history[-1]["content"]


def _content(case: NewCase, node: Node) -> str:
    if not isinstance(node.value, list):
        return node.text()
    for part in node.items():
        if (kind := part["type"].text("text")) not in ("text", "reasoning"):
            case.unmapped(part, f"a part of the type {kind}", "only text is sent", original=kind)
    return "\n".join(part["text"].text() for part in node.items() if part["text"].given)
