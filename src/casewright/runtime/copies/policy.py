"""Which tools really run in a trial that has data."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from casewright.runtime.intercept.declarations import (
    declared_inside,
    declared_kinds,
    declared_tools,
)
from casewright.runtime.intercept.policy import CallRequest, ToolPolicy


class CopyPolicy(ToolPolicy):
    """The tools that stay inside the copy run. Of the others, only a read ever does."""

    def __init__(self, policy: ToolPolicy, inside: Collection[str], reads_run: bool) -> None:
        rules: dict[str, Any] = {**vars(policy), "live": _LiveTools(self)}
        super().__init__(**rules)
        self._inside, self._reads_run, self._listed = inside, reads_run, policy.live

    def is_inside(self, tool: str) -> bool:
        return tool in self._inside or tool in declared_inside

    def stays_live(self, request: CallRequest) -> bool:
        if self.is_inside(request.tool):
            return True
        # A statement can show that a read writes, but not that a write only reads.
        kinds = {self.kind_of(request.tool, request.declared, a) for a in (None, request.args)}
        return kinds == {"read"} and (self._reads_run or request.tool in self._listed)

    def hint_for_refusal(self, tool: str) -> str:
        hint = f"if {tool} uses only the case's data, list it under `tools.inside`; otherwise, "
        gone = [name for name in self._inside if declared_tools and name not in declared_tools]
        if len(gone) != 1:
            return hint
        rename = f"casewright suite rename-tool SUITE {gone[0]} {tool}"
        return f"if it is {gone[0]} under a new name, run `{rename}`; {hint}"

    def none_inside(self) -> str | None:
        """Say what to add, if no tool at all is said to stay inside the copy."""
        if self._inside or declared_inside:
            return None
        tools = sorted(declared_tools or {*self.reads, *self.writes})
        advice = (
            f"no tool runs on the copy of `data`; add `inside: [{', '.join(tools) or 'TOOL'}]` "
            "under `tools`, less any tool that does more than use that data, such as sending "
            "mail, since these run for real"
        )
        if unlisted := [t for t in tools if not self.kind_of(t, declared_kinds.get(t))]:
            advice += f"; and list {', '.join(unlisted)} under `tools.reads` or `tools.writes`"
        return advice

    def without_inside(self, calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Drop the recordings of tools that stay inside, on which no other recording depends."""
        kept, is_parent_kept = [], True
        for call in calls:
            is_kept = not self.is_inside(call["tool"])
            if not call.get("nested"):
                is_parent_kept = is_kept
            if is_kept:
                kept.append(call if is_parent_kept else call | {"nested": False})
        return kept


class _LiveTools(Collection[str]):
    """`ToolPolicy.live` for such a trial. A tool may be declared while the trial runs."""

    def __init__(self, policy: CopyPolicy) -> None:
        self._policy = policy

    def __contains__(self, tool: object) -> bool:
        kind = declared_kinds.get(str(tool))
        return self._policy.stays_live(CallRequest(str(tool), None, declared=kind))

    def __iter__(self) -> Iterator[str]:
        policy = self._policy
        known = {*policy._inside, *declared_inside, *policy.reads, *declared_kinds}
        return iter(sorted(tool for tool in known if tool in self))

    def __len__(self) -> int:
        return sum(1 for _ in self)
