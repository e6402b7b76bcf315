"""Tools that the model's provider runs. Under replay, a request that offers one is not sent."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from casewright.adapters.calls import arguments, refuse
from casewright.runtime.intercept.capture import Capture
from casewright.runtime.intercept.declarations import declare_unknown_tools, declared_tools
from casewright.runtime.intercept.recorder import Recorder
from casewright.runtime.intercept.tool_spec import ToolSpec
from casewright.runtime.values import to_json

_WHY = "the model's provider runs it"
#: The `type` of a tool that the agent's own process runs, or that only steers the model.
_NOT_HOSTED = (
    *("function", "custom", "namespace", "object", "tool_search", "programmatic"),
    *("apply_patch", "bash", "computer", "local_shell", "memory", "text_editor"),
)
_GEMINI_TOOLS = (
    *("code_execution", "file_search", "google_maps", "google_search"),
    *("google_search_retrieval", "retrieval", "url_context"),
)
_READS = ("web_search", "web_fetch", "file_search", "x_search")
#: A request may offer this tool under one of these names, and the reply tell of it under another.
_NAMESAKES = ("code_execution", "code_interpreter", "bash_code_execution")
WELL_KNOWN = (*_READS, *_NAMESAKES, "image_generation", "shell")


class Hosted(NamedTuple):
    """A provider's own tool, or an MCP server that the provider calls."""

    name: str
    is_server: bool = False
    #: The only tools of the server that may be called, if the request says so.
    tools: Collection[str] = ()

    def declare(self) -> None:
        declared_tools.update((self.name, *self.tools))
        if self.is_server and not self.tools:
            declare_unknown_tools()


def find_hosted(tools: Iterable[Any]) -> Iterator[Hosted]:
    """Yield the hosted tools in the list of a request to OpenAI, Anthropic or Gemini."""
    for tool in tools:
        if not isinstance(tool, Mapping):
            continue
        kind = tool.get("type")
        if kind in ("mcp", "mcp_toolset") or (kind == "url" and "name" in tool):
            label = tool.get("server_label") or tool.get("mcp_server_name") or tool.get("name")
            allowed = tool.get("allowed_tools")
            yield Hosted(str(label), True, allowed if isinstance(allowed, list) else ())
        elif kind == "shell":
            if (tool.get("environment") or {}).get("type", "local") != "local":
                yield Hosted(kind)
        elif isinstance(kind, str) and not kind.startswith(_NOT_HOSTED):
            yield Hosted(tool.get("name") or kind.partition("_preview")[0].partition("_20")[0])
        elif kind is None:
            yield from (Hosted(name) for name in _GEMINI_TOOLS if tool.get(name) is not None)


def check_hosted(recorder: Recorder, tools: Iterable[Hosted]) -> None:
    """Declare the hosted tools of a request before it is sent. Raise if one must not run."""
    forbids = recorder.environment.forbids
    for tool in tools:
        tool.declare()
        if forbids(tool.name) and (not tool.tools or any(map(forbids, tool.tools))):
            raise refuse(recorder, tool.name, _WHY)


def mark_unseen(recorder: Recorder, tools: Iterable[Hosted]) -> None:
    """Keep the trial from passing, since the model's replies do not report calls to these."""
    for tool in tools:
        if tool.name not in recorder.environment.policy.live:
            recorder.obstruct(
                f"calls to {tool.name} cannot be seen, because {_WHY} and does not report them; "
                "if no check depends on it, list it under `tools.live`"
            )


def observe_hosted(
    recorder: Recorder, name: str, args: Any, result: Any = None, server: str | None = None
) -> None:
    """Record a call that a model's reply tells of, under the tool's own name."""
    spec = ToolSpec(name)
    spec.kind = "read" if server is None and name in _READS else None
    call = Capture(recorder, spec, arguments(args), observed=True)
    call.begin()
    call.returned(result)
    allowed_by = (name, server or name, *(_NAMESAKES if name in _NAMESAKES else ()))
    if all(map(recorder.environment.forbids, allowed_by)):
        refuse(recorder, name, _WHY)


def observe_item(recorder: Recorder, item: Any) -> None:
    """Record the hosted call in an output item of OpenAI's Responses API."""
    name = getattr(item, "name", None) or item.type.removesuffix("_call")
    result = getattr(item, "output", None) or getattr(item, "results", None)
    observe_hosted(
        recorder, name, item_arguments(item), result, getattr(item, "server_label", None)
    )


def item_arguments(item: Any) -> Any:
    """Return the arguments in an output item of the Responses API, under whatever name."""
    for field in ("arguments", "action", "actions", "operation", "input", "queries", "code"):
        if value := item.get(field) if isinstance(item, dict) else getattr(item, field, None):
            return to_json(value)
    return None
