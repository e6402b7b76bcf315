"""The OpenAI Agents SDK's interruptions: seeing them, and resuming a run for a case."""

from __future__ import annotations

from typing import Any

from agents.run import AgentRunner
from agents.run_internal import tool_execution, tool_planning

from casewright.adapters.calls import arguments, is_part_of_a_tool, reading_reply
from casewright.runtime.approvals.requests import OpenRequest, RequestLog
from casewright.runtime.intercept.capture import running_call
from casewright.runtime.intercept.recorder import current
from casewright.runtime.patching import wrap


def hook() -> None:
    for module in (tool_execution, tool_planning):
        wrap(module, "_issued_approval", _issue)
    wrap(AgentRunner, "run", _run)


def _requests_for(log: RequestLog, item: Any) -> list[OpenRequest]:
    call = str(item.qualified_name), arguments(item.arguments), item.call_id
    return log.paused(item.call_id, [call])


def _issue(issue: Any, context: Any, item: Any) -> Any:
    if recorder := current():
        with reading_reply(recorder):
            _requests_for(RequestLog.of(recorder), item)
        # An agent that runs as a tool returns at once, and is called again on resume.
        if (call := running_call.get()) and getattr(call.spec, "is_agent", False):
            call.withdraw()
    return issue(context, item)


async def _run(run: Any, runner: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
    result = await run(runner, starting_agent, input, **options)
    # An agent that runs as a tool hands its interruptions to the run around it.
    while result.interruptions and (recorder := current()) and not is_part_of_a_tool():
        log = RequestLog.of(recorder)
        asked = [_requests_for(log, item)[0] for item in result.interruptions]
        if not log.resumes(asked):
            break
        state = result.to_state()
        for item, request in zip(result.interruptions, asked, strict=True):
            log.answer(request)
            (state.approve if request.answer == "yes" else state.reject)(item)
        # The state has the run's context, with the decisions in it.
        result = await run(runner, starting_agent, state, **options | {"context": None})
    return result
