"""Storing a LangGraph `Command` that a tool returned, and making it again for another run.

What belongs to the recorded run is left out: the ids of its call and its messages, and whatever
the tool only passed on from the graph's state. Replay takes those from the new run.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage, message_to_dict, messages_from_dict
from langgraph.types import Command, Send

from casewright.runtime.intercept.refusals import COMMAND_KEY
from casewright.runtime.values import parse_json, to_json

_OWN_CALL = "$call_id"


class UnstorableCommand(Exception):
    """A command holds something that would not come back as it was. The message names it."""


class CommandCodec:
    """Encodes and decodes for one call. `given` is the tool's input, with what was injected."""

    def __init__(self, call_id: str | None, given: Any) -> None:
        self._call_id = call_id
        self._state = _state_in(given)
        self._history = list(self._state.get("messages") or ())
        self._told: list[Any] = []

    def encode(self, result: Any) -> dict[str, Any]:
        """Return the command as data, with what the model is told under `$return`."""
        self._told = []
        stored = {COMMAND_KEY: self._encode(result)}
        return stored | ({"$return": self._told[0]} if self._told else {})

    def decode(self, stored: dict[str, Any]) -> Any:
        self._told = [stored.get("$return")]
        return self._decode(stored[COMMAND_KEY])

    def _encode(self, value: Any) -> Any:
        if isinstance(value, Command):
            goto = list(value.goto) if isinstance(value.goto, tuple) else value.goto
            fields = {"graph": value.graph, "update": value.update, "goto": goto or None}
            fields["resume"] = value.resume
            return {"$steer": self._encode({k: v for k, v in fields.items() if v is not None})}
        if isinstance(value, Send) and getattr(value, "timeout", None) is None:
            return {"$send": value.node, "arg": self._encode(value.arg)}
        if isinstance(value, BaseMessage):
            return self._encode_message(value)
        if type(value) is list:
            return self._encode_list(value)
        if type(value) is tuple:
            return {"$tuple": self._encode_list(list(value))}
        if type(value) is dict and all(isinstance(k, str) and k[:1] != "$" for k in value):
            return self._encode_map(value)
        if value is None or type(value) in (str, int, float, bool):
            return _OWN_CALL if self._call_id and value == self._call_id else value
        raise UnstorableCommand(type(value).__name__)

    def _encode_map(self, value: dict[str, Any]) -> dict[str, Any]:
        # As in `{**state, "agent": "billing"}`. Of fewer keys, an equal value may be chance.
        is_copy = len(self._state) > 1 and self._state.keys() <= value.keys()
        return {
            key: {"$state": key}
            if is_copy and key in self._state and item is self._state[key]
            else self._encode(item)
            for key, item in value.items()
        }

    def _encode_list(self, items: list[Any]) -> list[Any]:
        shared = 0
        while shared < min(len(items), len(self._history)):
            if not _is_same_message(items[shared], self._history[shared]):
                break
            shared += 1
        # The history of another run may be longer, so its end is counted from the back.
        start = [{"$history": shared - len(self._history) or None}] if shared else []
        return [*start, *map(self._encode, items[shared:])]

    def _encode_message(self, message: BaseMessage) -> dict[str, Any]:
        for back, earlier in enumerate(reversed(self._history), 1):
            if _is_same_message(message, earlier):
                return {"$earlier": -back}
            if message.type == "remove" and message.id == getattr(earlier, "id", None):
                return {"$remove": -back}
        data = {k: v for k, v in message_to_dict(message)["data"].items() if v or k == "content"}
        if message.type != "remove":
            data.pop("id", None)
        is_own = isinstance(message, ToolMessage) and message.tool_call_id == self._call_id
        if is_own and not self._told and isinstance(message.content, str):
            self._told.append(_as_data(data.pop("content")))
        return {"$message": self._encode(to_json(data))}

    def _decode(self, value: Any) -> Any:
        match value:
            case {"$steer": fields}:
                return Command(**self._decode(fields))
            case {"$send": node, "arg": arg}:
                return Send(node, self._decode(arg))
            case {"$tuple": items}:
                return tuple(self._decode(items))
            case {"$state": key}:
                return self._state[key]
            case {"$earlier": position}:
                return self._history[position]
            case {"$remove": position}:
                data = {"id": self._history[position].id}
                return messages_from_dict([{"type": "remove", "data": data}])[0]
            case {"$message": fields}:
                data = {"content": _as_text(self._told[0])} | self._decode(fields)
                if data["type"] == "remove":
                    data = {"type": "remove", "id": data["id"]}
                return messages_from_dict([{"type": data["type"], "data": data}])[0]
            case [{"$history": end}, *rest]:
                return [*self._history[:end], *map(self._decode, rest)]
            case list():
                return list(map(self._decode, value))
            case dict():
                return {key: self._decode(item) for key, item in value.items()}
        return self._call_id if value == _OWN_CALL else value


def _as_data(text: str) -> Any:
    """Parse JSON that can be written back the same, so that checks and masking see its fields."""
    parsed = parse_json(text)
    return parsed if isinstance(parsed, dict | list) and _as_text(parsed) == text else text


def _as_text(told: Any) -> str:
    return told if isinstance(told, str) else json.dumps(told)


def _is_same_message(one: Any, other: Any) -> bool:
    return isinstance(one, BaseMessage) and bool(one is other or (one.id and one == other))


def _state_in(given: Any) -> Mapping[str, Any]:
    """Find the graph's state among a tool's injected arguments."""
    for value in given.values() if isinstance(given, dict) else ():
        state = getattr(value, "state", value)  # A `ToolRuntime` holds it.
        state = {"messages": state} if isinstance(state, list) else state
        fields = state if isinstance(state, Mapping) else getattr(state, "__dict__", {})
        messages = fields.get("messages")
        if isinstance(messages, list) and messages and isinstance(messages[0], BaseMessage):
            return fields
    return {}
