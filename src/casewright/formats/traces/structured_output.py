"""The made-up tools through which frameworks get a typed reply. They are replies, not calls."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from casewright.core import Call

#: Pydantic AI, smolagents, any-agent, Google ADK, LiteLLM and the Claude Agent SDK.
_NAME = re.compile(
    r"final_result(_\w+)?|final_answer|final_output|set_model_response|json_tool_call"
    r"|StructuredOutput"
)
#: Where the tool is named after the user's type, the framework's answer to it gives it away.
_RECEIPT = re.compile(
    r"Returning structured response: |Final result processed\.$|Output tool (not used|processed)"
    r"|Successfully validated \S+ structured output$"
)


def output_tools(calls: Iterable[Call]) -> set[str]:
    """Return the names of the tools, among those called, that only deliver a reply."""
    return {call.name for call in calls if _NAME.fullmatch(call.name) or is_receipt(call.result)}


def is_receipt(result: Any) -> bool:
    """Return whether a tool's result is a framework's word that it has taken the reply."""
    return isinstance(result, str) and bool(_RECEIPT.match(result))


def delivered_reply(calls: list[Call], names: set[str]) -> Any:
    """Return the reply that the last request delivered through one of `names`, if any."""
    own = [call for call in calls if not call.nested]
    if not own:
        return None
    closing = [c for c in own if c.batch is not None and c.batch == own[-1].batch] or own[-1:]
    args = next((c.args for c in closing if c.name in names and not c.error), None)
    return args["input"] if args and args.keys() == {"input"} else args
