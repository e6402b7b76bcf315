"""Calling the user's agent and hooks with just the arguments that they name."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from casewright.errors import CasewrightError, suggest
from casewright.runtime.signatures import signature_of

AGENT_ARGUMENTS = ("history", "session_id", "params", "model")
_HOOK_ARGUMENTS = ("case_id", "repetition", "session_id", "params")


class Callee:
    """A function whose signature has been checked before the first trial."""

    def __init__(self, function: Callable[..., Any], role: str) -> None:
        self.function = function
        is_agent = role == "agent"
        offered = AGENT_ARGUMENTS if is_agent else _HOOK_ARGUMENTS
        try:
            parameters = list(signature_of(function).parameters.values())
        except ValueError:  # Some built-in functions have none.
            self.names, self._optional = set[str](), set[str]()
            return
        if is_agent:
            if not parameters or parameters[0].kind in _KEYWORD_KINDS:
                raise CasewrightError("the agent must take the input as its first parameter")
            parameters = parameters[1:]
        self.names = {p.name for p in parameters if p.name in offered}
        self._optional = {p.name for p in parameters if p.default is not p.empty}
        for parameter in parameters:
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            if parameter.name not in self.names | self._optional:
                hint = suggest(parameter.name, offered) or f"it can name {', '.join(offered)}"
                message = f"the {role} needs {parameter.name!r}, which it would not be given"
                raise CasewrightError(message, hint)

    def arguments(self, available: Mapping[str, Any]) -> dict[str, Any]:
        """Pick the arguments that the function names. A `None` gives way to its own default."""
        return {
            name: available[name]
            for name in self.names
            if available[name] is not None or name not in self._optional
        }


_KEYWORD_KINDS = (inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.VAR_KEYWORD)
