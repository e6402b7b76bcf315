"""A callback that hears of each call to a LangChain model in a trial or a trace."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, manager

from casewright.adapters.calls import ModelCall, note_batch, observe, reading_reply
from casewright.adapters.hosted import check_hosted, find_hosted, observe_hosted
from casewright.runtime.intercept.recorder import Recorder, current
from casewright.runtime.model_calls.provider_usage import billing_of
from casewright.runtime.patching import wrap

#: Tools that a graph offers to its model, and whose function a node calls with nothing between.
plain_functions: set[str] = set()
_PLAIN = "it is a plain function, with neither LangChain's `@tool` nor `@casewright.tool`"
#: What LangChain lists among a provider's calls, though no tool runs.
_STEERING = ("mcp_list_tools", "tool_search")


def hook() -> None:
    wrap(manager, "_configure", _configure)


def find_call_id(name: str, args: Mapping[str, Any]) -> str | None:
    """Return the id of a call to this tool in the model's last reply, by equal arguments first."""
    recorder = current()
    asked = recorder.notes.get("asked", {}).get(name, ()) if recorder else ()
    return next((call["id"] for call in sorted(asked, key=lambda c: c["args"] != args)), None)


def _configure(configure: Any, *args: Any, **kwargs: Any) -> Any:
    callbacks = configure(*args, **kwargs)
    if current():
        callbacks.add_handler(_listener, inherit=False)
    return callbacks


class _Listener(BaseCallbackHandler):
    run_inline = True
    #: So that a request is stopped if it offers a hosted tool that must not run.
    raise_error = True

    def __init__(self) -> None:
        self._models: dict[UUID, tuple[ModelCall, Any]] = {}

    def on_chat_model_start(self, *args: Any, **kwargs: Any) -> None:
        self.on_llm_start(*args, **kwargs)

    def on_llm_start(self, *args: Any, run_id: UUID, metadata: Any = None, **kwargs: Any) -> None:
        if recorder := current():
            request = kwargs.get("invocation_params") or {}
            for key in ("tools", "mcp_servers"):
                check_hosted(recorder, find_hosted(request.get(key) or ()))
            self._models[run_id] = ModelCall(recorder), (metadata or {}).get("ls_model_name")

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        self._models.pop(run_id, None)

    def on_llm_end(self, response: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if run_id in self._models:
            call, model = self._models.pop(run_id)
            with reading_reply(call.recorder):
                _report(call, model, response)


def _report(call: ModelCall, model: Any, response: Any) -> None:
    first = next((reply for replies in response.generations for reply in replies), None)
    message = getattr(first, "message", None)
    usage = getattr(message, "usage_metadata", None) or {}
    about = getattr(message, "response_metadata", {})
    call.ended(model or about.get("model_name"), usage, billing_of(about))
    asked = getattr(message, "tool_calls", ())
    note_batch(call.recorder, [each["id"] for each in asked])
    by_name = call.recorder.notes.setdefault("asked", {})
    for name in {each["name"] for each in asked}:
        by_name[name] = [each for each in asked if each["name"] == name]
    _observe_server_calls(call.recorder, getattr(message, "content_blocks", ()))
    for each in asked:
        if each["name"] in plain_functions:
            observe(each["name"], each["args"], _PLAIN, each["id"])


def _observe_server_calls(recorder: Recorder, blocks: Any) -> None:
    results = {
        block.get("tool_call_id"): block.get("output")
        for block in blocks
        if block["type"] == "server_tool_result"
    }
    for block in blocks:
        if block["type"] == "image" and str(block.get("id")).startswith("ig_"):
            observe_hosted(recorder, "image_generation", None)
        name, extras = block.get("name") or "server_tool", block.get("extras") or {}
        if block["type"].startswith("server_tool_call") and not name.startswith(_STEERING):
            server = extras.get("server_label") or extras.get("server_name")
            name = extras.get("tool_name", name)
            observe_hosted(recorder, name, block.get("args"), results.get(block.get("id")), server)


_listener = _Listener()
