"""Answering a request to any API from a recording that was made of a trace."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from casewright.runtime.events import Event, Notice
from casewright.runtime.model_replay.playback import NotRecorded, Playback
from casewright.runtime.model_replay.prompts import Prompt
from casewright.runtime.model_replay.steps import exchanges_in
from casewright.runtime.model_replay.traced.neutral import SAMPLING, TRACED
from casewright.runtime.model_replay.traced.replies import reply_for
from casewright.runtime.model_replay.traced.requests import api_of, neutral_prompt, other_settings

_UNCOMPARED = (
    "model calls that were recorded from a trace cannot show a change to {}; "
    "try such a change with `--model-calls live`"
)
_WORDS = {"model": "the model's name", "system": "the system prompt", "tools": "the tools"}


class TracedPlayback:
    """Compares a request on what the trace holds, and keeps a list of what it does not."""

    def __init__(self, playback: Playback, steps: list[dict[str, Any]]) -> None:
        self._playback = playback
        prompts = [exchange.prompt for exchange in exchanges_in(enumerate(steps, 1)).values()]
        # What one step has, the tracer records. Another step without it had none.
        self._held = {key: value for prompt in prompts for key, value in prompt.settings.items()}
        self._describes_tools = any(any(p.settings.get("tools", {}).values()) for p in prompts)
        #: The length of a prompt and a place in it, where any result will do.
        self._free_results = {
            (len(prompt.messages), place)
            for prompt in prompts
            for place, message in enumerate(prompt.messages)
            if message == {"role": "tool"}
        }
        self._uncompared: set[str] = set()

    @classmethod
    def of(cls, playback: Playback, steps: list[dict[str, Any]]) -> TracedPlayback | None:
        """Return `None` unless the steps came from a trace."""
        return cls(playback, steps) if steps and steps[0]["endpoint"] == TRACED else None

    def play(
        self, endpoint: str, fields: dict[str, Any], emit: Callable[[Event], None]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return a stored reply in the API's own shape, and its usage. Raises `NotRecorded`."""
        if (api := api_of(endpoint, fields)) is None:
            raise NotRecorded(f"the recording is of a trace, which has no call to {endpoint}")
        try:
            sent = neutral_prompt(endpoint, fields)
            uncompared = {f"`{name}`" for name in other_settings(fields)}
        except (AttributeError, LookupError, TypeError):
            raise NotRecorded("its body is not in the shape of its API") from None
        comparable = Prompt(sent.endpoint, self._settings(sent, uncompared), self._messages(sent))
        reply, used = self._playback.play(comparable)
        if not uncompared <= self._uncompared:
            self._uncompared |= uncompared
            emit(Notice(_UNCOMPARED.format(", ".join(sorted(self._uncompared)))))
        number = len(self._playback.played)
        return reply_for(api, endpoint, fields, reply["body"], used, number), used

    def _settings(self, sent: Prompt, uncompared: set[str]) -> dict[str, Any]:
        settings = {key: value for key, value in sent.settings.items() if key in self._held}
        uncompared.update(
            _WORDS.get(key, f"`{key}`") for key in sent.settings.keys() - settings.keys()
        )
        # A framework traces the settings that it was given, and drops those that a model refuses.
        for key in (SAMPLING.keys() & self._held.keys()) - settings.keys():
            settings[key] = self._held[key]
            uncompared.add(f"`{key}`")
        if "tools" in settings and self._describes_tools:
            uncompared.add("the types in the tools' schemas")
        elif "tools" in settings:
            settings["tools"] = {name: {} for name in settings["tools"]}
            uncompared.add("the tools' descriptions and schemas")
        return settings

    def _messages(self, sent: Prompt) -> list[Any]:
        size = len(sent.messages)
        return [
            {"role": "tool"} if m["role"] == "tool" and (size, place) in self._free_results else m
            for place, m in enumerate(sent.messages)
        ]
