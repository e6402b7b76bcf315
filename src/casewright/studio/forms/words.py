"""A case's parts and problems in the words of its form."""

from __future__ import annotations

from typing import Any

from casewright.cases.diff import FieldChange
from casewright.core import Case
from casewright.editing.tool_kinds import effects_in
from casewright.errors import DataPath, Problem
from casewright.files.json_text import as_text
from casewright.studio.forms.case import DETAILS
from casewright.studio.forms.fields import RecordField
from casewright.studio.forms.tools import ANSWERS, FAULT_KINDS
from casewright.studio.wording import label_of, options_of, plain

_LABELS = {
    "input": "What the user says",
    "answer": "Expected answer",
    "new_session": "In a new session",
    "without": "The suite's checks that are switched off",
    "history": "Earlier messages",
    "disabled": "Disabled",
    "allow_pii": "Its personal data is made up",
    "lookalikes": "Masked values",
}
_MATCHES = {"equals": "word for word", "answer": "in any words"}
#: The rules that span fields, by a part of the message that a suite file would get.
_REWORDED = {
    "a stub needs exactly one": "give either what it answers or an error",
    "a delay needs": "say how many seconds the delay lasts",
    "`not_needed` needs": "say under Options which calls need not ask",
    "has `resume_with`": "tick “Carry on the paused run”, or clear “Carry it on with”",
    "is a read, so it has no effect": "this tool only looks things up, so it makes no change",
    "cannot be known for a simulated": "a simulated conversation has no fixed answer or order",
    "scripted turns are more than": "this must be at least the number of turns that you wrote",
    "whole number from 1, or `always`": "write a whole number from 1, or the word always",
}


def in_form_words(problem: Problem) -> Problem:
    for part, message in _REWORDED.items():
        if part in problem.message:
            return problem._replace(message=message, hint="")
    if problem.code == "missing-key":
        key = problem.message.split("'")[1]
        path = problem.path if problem.path[-1:] == (key,) else (*problem.path, key)
        return Problem("fill this in", path=path)
    return problem


def field_label(path: DataPath) -> str:
    """Name a place in a case's conversation, as `merge_cases` gives it."""
    match path:
        case ("turns", int(number), *rest):
            return f"Turn {number + 1}" + (f": {field_label(tuple(rest))}" if rest else "")
        case ("expect", str(check), *_):
            return label_of(check)
        case ("answer", "check"):
            return "How the answer must match"
        case ("params", name, *_):
            return f"Parameter {name}"
        case (str(key), *rest) if key in DETAILS.fields and key not in _LABELS:
            label, field = DETAILS.fields[key]
            inner = isinstance(field, RecordField) and rest and field.fields.get(str(rest[0]))
            return f"{label}: {inner[0]}" if inner else label
        case (str(key), *_):
            return _LABELS.get(key) or key.replace("_", " ").capitalize()
    return ""


def change_in_words(change: FieldChange) -> tuple[str, str, str]:
    """Return the label of a change, and its value before and after."""
    old = "" if change.kind == "added" else _value_in_words(change.path, change.old)
    new = "" if change.kind == "removed" else _value_in_words(change.path, change.new)
    is_turn = change.path[0] == "turns" and len(change.path) == 2
    return field_label(change.path) + (f", {change.kind}" if is_turn else ""), old, new


def changed_value(value: Any, path: DataPath) -> str:
    """Word one side of a difference between two suites, which may be a whole turn."""
    match path:
        case ("turns", int()):
            said = [f"{_LABELS['input']}: {as_text(value.get('input'))}"]
            for name, given in value.get("expect", {}).items():
                said.append(": ".join([label_of(name), ", ".join(check_in_words(name, given))]))
            rest = {key: v for key, v in value.items() if key not in ("input", "expect")}
            return "\n".join([*said, *options_of(rest)])
    return plain(value)


def _value_in_words(path: DataPath, value: Any) -> str:
    match path:
        case ("turns", _):
            parts = ((field_label((k,)), _value_in_words((k,), v)) for k, v in value.items())
            return "\n".join(f"{label}: {text}" for label, text in parts)
        case (*_, "answer"):
            return plain(value["value"] if isinstance(value, dict) and "check" in value else value)
        case (*_, "answer", "check"):
            return _MATCHES[value]
        case (*_, "expect", str(check)):
            return "\n".join(check_in_words(check, value)) or "On"
        case ("stubs" | "faults" | "approvals" as key,):
            return "\n".join(surroundings_in_words(Case.from_data({"id": "any", key: value})))
        case ("snapshot",):
            return "A recording"
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return "\n".join(options_of(value)) if isinstance(value, dict) else plain(value)


def call_in_words(tool: str, args: dict[str, Any] | None) -> str:
    """Word a call, as in `Issue refund (order id: A117, amount: 20)`."""
    name = tool.replace("_", " ").strip()
    given = ", ".join(f"{k.replace('_', ' ')}: {as_text(v)}" for k, v in (args or {}).items())
    return name[:1].upper() + name[1:] + (f" ({given})" if given else "")


def check_in_words(name: str, given: Any) -> list[str]:
    if name != "effects":
        return options_of(given)
    effects = effects_in({name: given}) or []
    return [call_in_words(each["tool"], each.get("args")) for each in effects] or ["None"]


def surroundings_in_words(case: Case) -> list[str]:
    """Return a line for each of the case's stubs, faults and approvals."""
    lines = []
    for stub in case.stubs:
        answer = (
            f"gives the error {stub.error}" if stub.error else f"answers {as_text(stub.result)}"
        )
        answer = "is answered by an engineer's code" if stub.function else answer
        lines.append(f"Stub: {call_in_words(stub.tool, stub.args)} {answer}")
    lines += (f"Fault: {call_in_words(f.tool, f.args)}. {FAULT_KINDS[f.kind]}" for f in case.faults)
    lines += (
        f"Approval: {call_in_words(each.tool, each.args)}. {ANSWERS[each.answer]}"
        for each in case.approvals
    )
    return lines
