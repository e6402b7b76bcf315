"""K2view AI Fusion suites: one CSV row a case. No real file was at hand, only its documentation."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from casewright.core import Suite
from casewright.files.json_text import as_text
from casewright.formats.suites.drafting import NEEDS_SNAPSHOT, SAME_CONTENT, NewCase
from casewright.formats.suites.nodes import Node
from casewright.formats.suites.translation import Translation
from casewright.formats.suites.writing import ExportedCase, without_empty
from casewright.formats.tables import delimited
from casewright.formats.tables.columns import fold_name

SUFFIXES = (".csv",)
HOLDS_TURNS = True

_HOOKS = ("before_hooks", "after_hooks")
_COLUMNS = (
    *("id", "sessionid", "caseId", "initParams", "description", "disabled", "threshold"),
    *("dimension", "transcript", "transcript_edited", "saved_with_snap", "eval_mode"),
    *("conv_criteria", *_HOOKS),
)
_MARK = f"[{NEEDS_SNAPSHOT}]"
#: What ties a row to the server that it came from. An export gives these back.
_SERVER = ("id", "sessionid", "transcript_edited", "saved_with_snap")
_DEFAULT = "defaultThreshold"
_BUDGETS = {"Tokens": "max_tokens", "ConversationTime": "max_latency_ms"}
_QUALITY = {"MIN": "min", "AVERAGE": "average"}
_PER = {"MAX": "turn", "AVERAGE": None}
#: There, an expected answer counts only through a dimension. This one stands for `answer` alone.
_ANSWER = ("Answer", SAME_CONTENT)


def recognise(file: Translation) -> bool:
    return {"caseId", "transcript"} <= file.keys


def spell_header(cells: list[str]) -> list[str] | None:
    columns = {fold_name(name): name for name in _COLUMNS}
    names = [columns.get(fold_name(cell), cell) for cell in cells]
    return names if {"caseId", "transcript"} <= {*names} else None


def read(file: Translation) -> None:
    for row in file.listed.items():
        case = file.case(row, id=row.need("caseId"))
        description = row["description"].text()
        case.set("description", row["description"], description.replace(_MARK, "").strip())
        if _MARK in description:
            case.set("needs_snapshot", row["description"], True)
        params = dict(row["initParams"].parsed().map())
        case.set("now", row["initParams"], params.pop("now", None) or "")
        case.set("params", row["initParams"], params)
        if (disabled := row["disabled"].text().strip()) == "1":
            case.set("disabled", row["disabled"], True)
        elif disabled.lower() not in ("", "0", "false"):
            case.note(row["disabled"], "only 1 disables a case, so this one runs")
        mode = row["eval_mode"].holding(row["eval_mode"].text("step").strip().lower())
        levels = mode.choice("step", "conversation", "both")
        _read_transcript(case, row.need("transcript").parsed(), levels != "conversation")
        if levels != "conversation":
            _read_thresholds(case, row["threshold"].parsed(), row["dimension"].parsed())
        _read_criteria(case, row["conv_criteria"].parsed(), levels != "step")
        _read_server_side(case, row)
        case.keep_others(row, _COLUMNS)


def _read_transcript(case: NewCase, transcript: Node, is_judged: bool) -> None:
    history = []
    answers: list[list[str]] = []
    for message in transcript.items():
        role, content = message.need("role").text().lower(), message["content"].value
        if role == "user":
            case.ask(message.need("content").value)
            answers.append([])
        elif not answers and role in ("assistant", "system"):
            history.append({"role": role, "content": content})
        elif role != "assistant":
            message["role"].fail("expected the role user or assistant")
        elif content is not None and as_text(content).strip():
            answers[-1].append(as_text(content))
    if transcript.given and not answers:
        transcript.fail("the transcript has no message from the user")
    case.set("history", transcript, history)
    expected = ["\n\n".join(parts) for parts in answers]
    for turn, answer in zip(case.turns, expected, strict=True):
        if answer and is_judged:
            turn.checks.add("answer", transcript, value=answer)
    if any(expected) and not is_judged:
        case.metadata["recorded_answers"] = expected


def _read_thresholds(case: NewCase, thresholds: Node, dimensions: Node) -> None:
    limits: dict[str, dict[str, float]] = {}
    for name, direction, node in _thresholds(thresholds):
        number = node.number(0)
        if direction not in (_PER if name in _BUDGETS else _QUALITY):
            case.unmapped(node, f"{name} {direction}", "that direction has no documented meaning")
        elif name in _BUDGETS:
            percent = f"{number:+.6f}".rstrip("0").removesuffix(".")
            case.add(_BUDGETS[name], node, value=f"{percent}%", per=_PER[direction])
            case.note(
                thresholds,
                f"{name} is measured against a session that is not in the file, so "
                f"`{_BUDGETS[name]}` gives `error` until the case has `recorded` figures",
            )
        else:
            limits.setdefault(name, {})[_QUALITY[direction]] = number
    default = limits.pop(_DEFAULT, {})
    value = {}
    for name in dimensions.map() | limits:
        description, own = dimensions[name].text().strip(), limits.get(name, default)
        if name in _BUDGETS or (
            (name, description) == _ANSWER and any(t.checks.entries for t in case.turns)
        ):
            continue
        binding = {option: number for option, number in own.items() if number > 1}
        if binding != own:
            case.note(thresholds, "a threshold of 1 or less was left out, as no score is lower")
        if binding or not own:
            value[name] = {"description": description or name} | binding
    if value:
        case.add("dimensions", thresholds if thresholds.given else dimensions, value=value)


def _thresholds(listed: Node) -> Iterator[tuple[str, str, Node]]:
    for entry in listed.each():
        for name in entry.map():
            for direction in entry[name].map():
                yield name, direction.upper(), entry[name].need(direction)


def _read_criteria(case: NewCase, criteria: Node, is_judged: bool) -> None:
    if is_judged and not criteria.texts():
        case.unmapped(criteria, "conv_criteria", "it is empty, and `eval_mode` needs one criterion")
    elif is_judged:
        case.add("assertions", criteria, value=criteria.texts())
    else:
        case.keep(criteria)


def _read_server_side(case: NewCase, row: Node) -> None:
    for key in _HOOKS:
        if (hooks := row[key].parsed()).texts():
            reason = "its flows run on the server; a suite's `setup` and `teardown` take Python"
            case.unmapped(hooks, key, reason)
    if row["saved_with_snap"].text().strip() == "1":
        case.note(row["saved_with_snap"], "the data snapshot is on the server, so tools run live")
    known = {key: row[key].text() for key in _SERVER if row[key].text("0") != "0"}
    if known.get("id") == row["caseId"].text():
        del known["id"]
    if known:
        case.metadata["k2view"] = known


def write(suite: Suite, cases: list[ExportedCase], path: Path) -> str:
    rows = [row for each in cases if (row := _row(each))]
    cells = [[as_text(row.get(column, "")) for column in _COLUMNS] for row in rows]
    return delimited.dump([list(_COLUMNS), *cells], ",").decode("utf-8-sig")


def _row(exported: ExportedCase) -> dict[str, Any] | None:
    case, answers, criteria = exported.case, exported.answers(), exported.assertions()
    if case.simulate or not all(isinstance(turn.input, str) for turn in case.script):
        return None
    transcript = []
    for index, turn in enumerate(case.script):
        transcript.append({"role": "user", "content": turn.input})
        if index in answers:
            transcript.append({"role": "assistant", "content": answers[index]})
    thresholds, dimensions, hooks = _step_level(exported)
    if answers and {"accuracy", "correctness"}.isdisjoint(map(str.casefold, dimensions)):
        thresholds.append({_ANSWER[0]: {"MIN": "4.0"}})
        dimensions[_ANSWER[0]] = _ANSWER[1]
    if not (thresholds or criteria):
        return None
    server = case.metadata.get("k2view")
    mode_with_criteria = "both" if thresholds else "conversation"
    return {
        "id": case.id,
        "transcript_edited": "0",
        "saved_with_snap": "0",
        **{key: server[key] for key in _SERVER if isinstance(server, dict) and key in server},
        "caseId": case.id,
        "initParams": case.params | without_empty({"now": case.now}),
        "description": f"{case.description or ''} {_MARK if case.needs_snapshot else ''}".strip(),
        "disabled": "0" if exported.runs else "1",
        "threshold": thresholds,
        "dimension": dimensions,
        "transcript": transcript,
        "eval_mode": mode_with_criteria if criteria else "step",
        **without_empty({"conv_criteria": criteria, **hooks}),
    }


def _step_level(exported: ExportedCase) -> tuple[list[Any], dict[str, str], dict[str, Any]]:
    """Return the thresholds, the dimensions, and any hooks that came from K2view."""
    thresholds: list[Any] = []
    dimensions, hooks = {}, {}
    budgets = {ours: theirs for theirs, ours in _BUDGETS.items()}
    for name, options, turn in exported.expectations:
        value = options.get("value")
        if turn is not None and not exported.only_input:
            continue
        if name == "dimensions" and isinstance(value, dict):
            for label, dimension in value.items():
                dimensions[label] = dimension["description"]
                thresholds += (
                    {label: {direction: str(float(dimension[option]))}}
                    for direction, option in _QUALITY.items()
                    if dimension[option]
                )
        elif name in budgets and isinstance(value, str):
            direction = "MAX" if options.get("per") == "turn" else "AVERAGE"
            thresholds.append({budgets[name]: {direction: value.strip("+%")}})
        elif name == "unmapped" and options.get("tool") == "k2view" and value in _HOOKS:
            hooks[value] = options.get("original")
    return thresholds, dimensions, hooks


def remarks(text: str) -> Iterator[str]:
    yield "K2view may want a baseline session for each row; this export has not been tried on it"
