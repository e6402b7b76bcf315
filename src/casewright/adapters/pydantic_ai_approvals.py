"""pydantic-ai's deferred requests for approval: seeing them, and answering them for a case."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pydantic_ai import ApprovalRequired, toolsets
from pydantic_ai.tool_manager import ToolManager

from casewright.adapters.calls import arguments
from casewright.runtime.approvals.inside import asked_inside, askers, note_reply, requests_of
from casewright.runtime.approvals.requests import RequestLog
from casewright.runtime.intercept.capture import Capture, pause_readers
from casewright.runtime.intercept.recorder import current
from casewright.runtime.patching import wrap


def hook() -> None:
    wrap(ToolManager, "resolve_deferred_tool_calls", _resolve)
    pause_readers["pydantic_ai"] = _read_pause
    askers["pydantic_ai"] = _ask_for_tool


def pause_if_required(toolset: Any, args: dict[str, Any], context: Any, tool: Any) -> None:
    """Raise as `approval_required()` would on the way to the tool, which replay skips."""
    definition = tool.tool_def
    while not context.tool_call_approved:
        if isinstance(toolset, toolsets.ApprovalRequiredToolset):
            if toolset.approval_required_func(context, definition, args):
                raise ApprovalRequired
        elif isinstance(toolset, toolsets.PrefixedToolset | toolsets.RenamedToolset):
            if isinstance(toolset, toolsets.PrefixedToolset):
                name = definition.name.removeprefix(f"{toolset.prefix}_")
            else:
                name = toolset.name_map.get(definition.name, definition.name)
            context, definition = replace(context, tool_name=name), replace(definition, name=name)
        if isinstance(toolset, toolsets.WrapperToolset):
            toolset = toolset.wrapped
        elif hasattr(tool, "source_toolset"):
            toolset, tool = tool.source_toolset, tool.source_tool
        else:
            return


def note_run(call: Capture, context: Any) -> None:
    """Give a call its run context, and note it if the call had asked and is now approved."""
    call.context = context
    if context.tool_call_approved:
        for request in requests_of(call, "pydantic_ai"):
            note_reply(call, request, True)


async def _resolve(resolve: Any, manager: Any, deferred: Any, **options: Any) -> Any:
    """Every request passes here, before a handler answers it or the run ends on it."""
    if (recorder := current()) is None or not deferred.approvals:
        return await resolve(manager, deferred, **options)
    log, asked = RequestLog.of(recorder), {}
    for part in deferred.approvals:
        id = part.tool_call_id
        asked[id] = log.paused(id, [(part.tool_name, arguments(part.args), id)])[0]
    results = await resolve(manager, deferred, **options)
    if results is None and log.resumes(list(asked.values())):
        for request in asked.values():
            log.answer(request)
        return deferred.build_results(approvals={id: asked[id].answer == "yes" for id in asked})
    return results


def _read_pause(call: Capture, error: BaseException) -> bool:
    """Note an `ApprovalRequired`. The tool will be run again from its start."""
    if not isinstance(error, ApprovalRequired):
        return False
    if hasattr(call.context, "tool_call_id"):
        asked_inside(call, "pydantic_ai", error.metadata, call.context.tool_call_id)
    return True


def _ask_for_tool(call: Capture, metadata: Any) -> bool:
    if not getattr(call.context, "tool_call_approved", False):
        raise ApprovalRequired(metadata)
    return True
