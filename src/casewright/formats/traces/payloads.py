"""What frameworks put in a span's input and output: messages, or a value in some wrapping."""

from __future__ import annotations

from typing import Any

from casewright.formats.traces.conversation import final_reply
from casewright.formats.traces.messages import (
    TextMessage,
    flatten_result,
    flatten_text,
    read_messages,
    role_of,
    unwrap_message,
)
from casewright.formats.traces.reprs import is_object, message_in
from casewright.formats.traces.streams import whole_reply
from casewright.formats.traces.values import (
    arguments,
    as_list,
    as_map,
    decode,
    dig,
    error_text,
    first,
    pick,
)

_SYSTEM = ("system", "instructions", "system_instruction", "systemInstruction")
_LISTS = ("messages", "contents", "choices", "generations", "candidates", "output", "input")
_INPUT_NAMES = (
    *("input", "inputs", "question", "query", "prompt", "task", "message"),
    *("user_input", "user_msg", "user_message", "user_prompt"),
)
_PLUMBING = ("config", "run_config", "callbacks", "run_manager", "stream", "stream_mode")
_OUTPUT_NAMES = ("output", "outputs", "answer", "result", "response")


def messages_in(payload: Any) -> list[TextMessage]:
    """Return the messages in a request, a response or a graph's state, if it has any."""
    payload = whole_reply(decode(payload))
    messages = read_messages(_message_list(payload))
    system = pick(payload, *_SYSTEM) or dig(payload, "config", "system_instruction")
    if not messages and isinstance(dig(payload, "input"), str) and "model" in payload:
        messages = [TextMessage("user", payload["input"])]
    if messages and system and messages[0].role == "user":
        messages.insert(0, TextMessage("system", flatten_text(dig(system, "parts") or system)))
    return messages


def _message_list(value: Any) -> list[Any]:
    value = message_in(value) or value
    if isinstance(value, list):
        return [message for item in value for message in _one_or_more(item)]
    if not isinstance(value, dict):
        return []
    if role_of(value):
        # Langfuse lists the tools on offer as messages.
        return [] if dig(value, "content", "type") == "function" else [value]
    for key in _LISTS:
        inner = value.get(key)
        if key in ("choices", "candidates") and isinstance(inner, list):
            inner = inner[:1]
        if isinstance(inner, list | dict) and (found := _message_list(inner)):
            return found
    inner = pick(value, "message", "new_message", "update", "content", "prompt")
    if "jsonrpc" in value:  # A request from one agent to another.
        inner = value.get("params")
    return _message_list(inner) if isinstance(inner, dict | list) else []


def _one_or_more(item: Any) -> list[Any]:
    if isinstance(item, list) and len(item) == 2 and isinstance(item[0], str):
        item = {"role": item[0], "content": item[1]}
    return _message_list(item)


def _unwrap(value: Any, names: tuple[str, ...]) -> Any:
    """Unwrap a function's only argument, or the only entry of a map if it is in `names`."""
    value = decode(value)
    if isinstance(value, dict) and value.keys() == {"args", "kwargs"}:
        args, named = value["args"], value["kwargs"]
        if not args:
            value = named
        elif len(args) == 1 and not named:
            value = args[0]
    if isinstance(value, dict) and len(value) == 1 and next(iter(value)) in names:
        (value,) = value.values()
        return _unwrap(value, names) if isinstance(value, dict) else value
    return value


def _without_plumbing(payload: Any) -> Any:
    """Drop from a traced call the arguments that are a framework's objects or its `config`."""
    value = decode(payload)
    if not (isinstance(value, dict) and value.keys() == {"args", "kwargs"}):
        return payload
    args = [arg for arg in as_list(value["args"]) if message_in(arg) or not is_object(arg)]
    named = as_map(value["kwargs"])
    named = {k: v for k, v in named.items() if k not in _PLUMBING and not is_object(v)}
    return {"args": args, "kwargs": named}


def _without_objects(payload: Any) -> Any:
    """Reduce a framework's internal call, which has its objects, to the user's message."""
    value = decode(payload)
    if isinstance(value, dict) and any(map(is_object, value.values())):
        given = [name for name in (*_INPUT_NAMES, "messages") if value.get(name)]
        return {given[0]: value[given[0]]} if given and not is_object(value[given[0]]) else None
    return None if is_object(value) and not message_in(value) else payload


def request_in(payload: Any) -> tuple[Any, list[TextMessage]]:
    """Return what the user last said, and the messages before it."""
    value = _unwrap(_without_objects(_without_plumbing(payload)), _INPUT_NAMES)
    if is_object(value) and not message_in(value):
        return None, []
    messages = messages_in(value)
    for index in reversed(range(len(messages))):
        if messages[index].is_input:
            return messages[index].content, messages[:index]
    return None if messages or value in ("", {}, []) else value, []


def answer_in(payload: Any, asked: Any = None) -> Any:
    value = whole_reply(_unwrap(payload, _OUTPUT_NAMES))
    messages = messages_in(value)
    if not messages:
        return None if value in ({}, []) else value
    # A graph's state repeats the conversation, and its workers may report as users.
    if len(messages) > 1 and messages[-1].is_input and asked not in (None, messages[-1].content):
        return messages[-1].content
    # A state keeps the structured response of an earlier turn until a later one replaces it.
    is_delivered = bool(messages[-1].results) and isinstance(value, dict)
    return value.get("structured_response") if is_delivered else final_reply(messages[-1:])


def reply_in(payload: Any) -> list[TextMessage]:
    """Return what a model gave back."""
    if messages := messages_in(payload):
        return [message for message in messages if message.role == "assistant"]
    return [] if payload in (None, "", {}, []) else [TextMessage("assistant", answer_in(payload))]


def tool_arguments(payload: Any) -> tuple[dict[str, Any] | None, bool]:
    """Return a tool's arguments, and whether they have their real names."""
    value = decode(payload)
    if isinstance(value, list) and len(value) == 1 and dig(value[0], "role") == "tool":
        value = decode(value[0].get("content"))
    if isinstance(value, dict):
        if value.get("type") == "tool_call" and "args" in value:
            value = value["args"]
        elif value.keys() - {"sanitize_inputs_outputs"} == {"args", "kwargs"}:
            args, named = value["args"], value["kwargs"] or {}
            if args:
                return {"input": args[0] if len(args) == 1 else args, **named}, False
            value = named
    return arguments(value), isinstance(value, dict)


def positional_arguments(payload: Any, schema: Any) -> tuple[bool, dict[str, Any] | None]:
    """Return whether arguments were traced by position, and them by name if known."""
    value = as_map(payload)
    if not (
        value.keys() >= {"args", "kwargs"} and isinstance(given := value["args"], list) and given
    ):
        return False, None
    names = list(as_map(as_map(schema).get("properties")))
    if len(names) < len(given):
        return True, None
    return True, dict(zip(names, given, strict=False)) | (value["kwargs"] or {})


def tool_result(payload: Any) -> tuple[Any, str | None]:
    """Unwrap a tool's result from a framework's message, and return any error it flags."""
    payload = message_in(payload) or payload
    if not isinstance(payload, dict):
        return flatten_result(payload), None
    # A LangGraph tool that updates the graph's state puts its message among the updates.
    updates = as_list(dig(payload, "update", "messages")) if "goto" in payload else []
    inner = first(*updates[-1:], payload.get("output") if len(payload) == 1 else None)
    if role_of(inner) == "tool":
        payload = inner
    if role_of(payload) == "tool" and "tool_call_id" in (message := unwrap_message(payload)):
        value, failed = flatten_result(message.get("content")), message.get("status") == "error"
    elif payload.keys() == {"message", "id"} and str(payload["message"]).startswith('[{"'):
        value, failed = flatten_result(decode(payload["message"])), False
    elif payload.keys() >= {"tool_name", "raw_input", "raw_output"}:  # LlamaIndex's ToolOutput.
        value, failed = payload["raw_output"], payload.get("is_error") is True
    elif payload.get("type") == "text" and isinstance(text := flatten_result([payload]), str):
        value, failed = text, False
    else:
        value, failed = payload, payload.get("isError") is True
    return value, error_text(None, flatten_text(dig(value, "content")) or value) if failed else None
