"""The body of the request to an HTTP agent."""

from __future__ import annotations

import json
from copy import deepcopy
from typing import Any

from casewright.runtime.intercept.recorder import Undecided


def request_paths(options: dict[str, Any]) -> dict[str, str]:
    """Return the path in the body of each value that is sent."""
    if options["request"]:
        return {name: path for name, path in options["request"].items() if path}
    if options["format"] == "openai":
        return {"messages": "messages", "model": "model"}
    return {name: name for name in ("input", "history", "session_id", "params", "model")}


def request_body(options: dict[str, Any], values: dict[str, Any]) -> bytes:
    """Put a turn's values over the constant fields. A run with no model keeps a constant one."""
    body = deepcopy(options["body"])
    paths = request_paths(options)
    if "messages" in paths:
        messages = [*values["history"], {"role": "user", "content": values["input"]}]
        is_chat = options["format"] == "openai"
        values["messages"] = list(map(_as_chat_message, messages)) if is_chat else messages
    if paths.get("params") == ".":
        del paths["params"]
        if taken := values["params"].keys() & set(paths.values()):
            raise Undecided(f"the param {min(taken)!r} has the place of a value in `request`")
        body |= values["params"]
    for name, path in paths.items():
        if path == ".":
            return json.dumps(values[name]).encode()
        *outer, last = path.split(".")
        holder = body
        for key in outer:
            holder = holder.setdefault(key, {})
            if not isinstance(holder, dict):
                raise Undecided(f"`request.{name}` leads through {key!r}, which is not a map")
        if name != "model" or values[name] is not None:
            holder[last] = values[name]
        elif options["format"] != "openai" and not options["request"]:
            holder.setdefault(last, None)
    return json.dumps(body).encode()


def _as_chat_message(message: dict[str, Any]) -> dict[str, Any]:
    """Write a message's content as JSON, unless it is text or a list of typed parts."""
    content = message["content"]
    is_parts = isinstance(content, list) and all(
        isinstance(p, dict) and "type" in p for p in content
    )
    if isinstance(content, str) or (content and is_parts):
        return message
    return message | {"content": json.dumps(content, ensure_ascii=False)}
