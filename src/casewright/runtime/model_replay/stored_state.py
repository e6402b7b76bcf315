"""Going live in a conversation whose earlier turns OpenAI is meant to have stored.

A replayed response may have expired, or be another account's. So the request that names it as its
`previous_response_id` is sent with the conversation spelled out instead.
"""

from __future__ import annotations

from typing import Any

from casewright.runtime.model_replay.replies import values_in

_PREVIOUS = "previous_response_id"


def note_response(
    stored: dict[str, list[Any]], fields: dict[str, Any], reply: dict[str, Any]
) -> None:
    """Add a replayed response to `stored`, which has the conversation up to each, by its id."""
    for value in reversed(values_in(reply)):
        response = value.get("response", value) if isinstance(value, dict) else None
        if isinstance(response, dict) and "id" in response and "output" in response:
            # Reasoning is known only by an id, and the items that follow it depend on that.
            output = [
                {key: part for key, part in item.items() if key != "id"}
                for item in response["output"]
                if item.get("type") != "reasoning"
            ]
            stored[response["id"]] = [*_conversation(stored, fields), *output]
            return


def spelled_out(stored: dict[str, list[Any]], fields: dict[str, Any]) -> dict[str, Any] | None:
    """Return the request to send instead, if this one follows a replayed response."""
    if str(fields.get(_PREVIOUS)) not in stored:
        return None
    kept = {key: value for key, value in fields.items() if key != _PREVIOUS}
    return kept | {"input": _conversation(stored, fields)}


def _conversation(stored: dict[str, list[Any]], fields: dict[str, Any]) -> list[Any]:
    given = fields.get("input") or []
    added = given if isinstance(given, list) else [{"role": "user", "content": given}]
    return [*stored.get(str(fields.get(_PREVIOUS)), ()), *added]
