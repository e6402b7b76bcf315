"""Telling that a call with no recording is one that the case has under a tool's old name."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from casewright.runtime.intercept.arguments import differing_names, significant_args
from casewright.runtime.intercept.declarations import declared_tools, has_unknown_tools
from casewright.runtime.intercept.fingerprints import with_real_values
from casewright.runtime.intercept.policy import CallRequest, ToolPolicy
from casewright.runtime.intercept.tool_kinds import kind_by_name


class Rename(NamedTuple):
    old: str
    new: str
    #: The new name of each argument that has one.
    arguments: dict[str, str]
    #: The old tool wrote, and nothing about the new one says that it does not.
    is_write: bool

    def describe(self) -> str:
        flags = "".join(f" --argument {old}={new}" for old, new in self.arguments.items())
        command = f"casewright suite rename-tool SUITE {self.old} {self.new}{flags}"
        found = f"the case has this call for {self.old}, which the agent lacks"
        return f"{found}; for a rename, `{command}`"


def find_rename(
    request: CallRequest, known: Sequence[dict[str, Any]], policy: ToolPolicy
) -> Rename | None:
    """Look in a case's recordings and stubs for the same values, given to a tool that is gone."""
    if request.args is None or request.tool not in declared_tools or has_unknown_tools():
        return None
    if any(call["tool"] == request.tool for call in known):
        return None
    for call in known:
        if (old := call["tool"]) in declared_tools:
            continue
        ignored = (*request.ignore, *policy.ignore.get(old, ()))
        recorded = with_real_values(call.get("args") or {}, request.args)
        before, now = (
            significant_args(args, request.defaults, ignored) for args in (recorded, request.args)
        )
        if (arguments := _renamed_arguments(before, now)) is not None:
            reads = "read" in (request.declared, kind_by_name(request.tool))
            return Rename(old, request.tool, arguments, old in policy.writes and not reads)
    return None


def _renamed_arguments(before: dict[str, Any], now: dict[str, Any]) -> dict[str, str] | None:
    """Pair the names that differ by their values. `None` means that it is another call."""
    differing = differing_names(before, now)
    free, pairs = [name for name in differing if name not in before], {}
    for old in (name for name in differing if name in before):
        same = (new for new in free if not differing_names({old: before[old]}, {old: now[new]}))
        if old in now or (new := next(same, None)) is None:
            return None
        pairs[old] = new
        free.remove(new)
    return None if free else pairs
