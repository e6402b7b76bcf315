"""Which tools an in-process agent has.

A worker holds one agent, so any `@tool` there is that agent's. A notebook or a test process may
hold many, and another agent's tools must not make this one's calls count as visible. So this
follows the names that the agent's code uses.
"""

from __future__ import annotations

from types import FunctionType
from typing import Any

from casewright.runtime.intercept.declarations import TOOL_MARK, declared_tools
from casewright.runtime.intercept.reachable import reachable


def reachable_tools(agent: Any) -> set[str]:
    found = reachable(agent) if declared_tools else ()
    marks = (vars(value).get(TOOL_MARK) for value in found if isinstance(value, FunctionType))
    return set(filter(None, marks))
