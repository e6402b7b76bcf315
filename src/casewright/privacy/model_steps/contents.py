"""The parts of a step that can hold a personal value, apart from the provider's own fields."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, Literal

from casewright.runtime.model_replay.prompts import DATA_KEYS, ID_KEYS

#: `prompt` is what the agent's author wrote, and `messages` the rest of a request.
StepPart = Literal["prompt", "messages", "reply"]
#: Is given a text or a tool's data, and returns what takes its place.
Rewriter = Callable[[Any, StepPart], Any]

_OPAQUE_KEYS = ID_KEYS | {
    *("type", "role", "object", "model", "modelVersion", "system_fingerprint"),
    *("item_id", "responseId", "previous_response_id", "embedding", "b64_json"),
    *("signature", "thoughtSignature", "encrypted_content", "redactedContent", "data"),
}
_OPAQUE = re.compile(r"[\w+/=.:-]*")
_FILE = re.compile(r"sha256:[0-9a-f]{64}")
_PROMPT_KEYS = ("system", "instructions", "systemInstruction", "tools", "toolConfig")


def rewritten(step: dict[str, Any], rewrite: Rewriter) -> dict[str, Any]:
    """Return the step with each text and each tool's data rewritten, the request's first."""
    new = dict(step)
    if "settings" in step:
        new["settings"] = {
            key: _walk(value, key, "prompt" if key in _PROMPT_KEYS else "messages", rewrite)
            for key, value in step["settings"].items()
        }
    if "messages" in step:
        new["messages"] = [_walk(each, "", _part_of(each), rewrite) for each in step["messages"]]
    reply = step["reply"]
    if "events" in reply:
        events = [[name, _walk(data, "", "reply", rewrite)] for name, data in reply["events"]]
        return new | {"reply": reply | {"events": events}}
    return new | {"reply": reply | {"body": _walk(reply["body"], "", "reply", rewrite)}}


def contents_of(steps: list[dict[str, Any]]) -> list[tuple[Any, StepPart]]:
    found: list[tuple[Any, StepPart]] = []
    for step in steps:
        rewritten(step, lambda content, part: found.append((content, part)))
    return found


def without_tokens(value: Any) -> Any:
    """Drop the lists that spell a reply out token by token, where no value would be found."""
    if isinstance(value, list):
        return list(map(without_tokens, value))
    if not isinstance(value, dict):
        return value
    return {key: _without_tokens_under(key, item) for key, item in value.items()}


def _without_tokens_under(key: str, item: Any) -> Any:
    is_ids = isinstance(item, list) and all(type(each) is int for each in item)
    if key in ("logprobs", "logprobsResult") or (is_ids and key in ("context", "token_ids")):
        return [] if isinstance(item, list) else None
    return item if _is_data(item, key) else without_tokens(item)


def _part_of(message: Any) -> StepPart:
    is_prompt = isinstance(message, dict) and message.get("role") in ("system", "developer")
    return "prompt" if is_prompt else "messages"


def _is_data(value: Any, key: str) -> bool:
    return key in DATA_KEYS and isinstance(value, dict) and value.get("object") != "response"


def _walk(value: Any, key: str, part: StepPart, rewrite: Rewriter) -> Any:
    if isinstance(value, str):
        is_opaque = (key in _OPAQUE_KEYS and _OPAQUE.fullmatch(value)) or _FILE.fullmatch(value)
        return value if is_opaque or not value else rewrite(value, part)
    if isinstance(value, list):
        return [_walk(item, key, part, rewrite) for item in value]
    if not isinstance(value, dict):
        return value
    # In a schema, a key such as `phone` says what a tool takes, and holds nobody's.
    if _is_data(value, key) and part != "prompt":
        return rewrite(value, part)
    return {name: _walk(item, name, part, rewrite) for name, item in value.items()}
