"""What a trial under `--tools extend` may run for real, and its case's mapping."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from casewright.runtime.intercept.contradictions import RecordedWorld
from casewright.runtime.intercept.policy import CallRequest, ToolPolicy
from casewright.runtime.references import load_callable

#: Names the write of the trial that may have changed a read, given the read's result.
ChangingWrite = Callable[[CallRequest, Any], str | None]


class ExtensionPlan(NamedTuple):
    """What a job needs in order to extend its snapshot."""

    #: The tools that the user has called reads, for this run.
    confirmed: list[str]
    #: The tools whose recordings the job's snapshot lacks, since they are to be made again.
    refresh: list[str]
    #: The case's whole snapshot, then its stubs that have a result.
    calls: list[dict[str, Any]]
    #: The `module:name` of what masks results and reveals arguments. Only a real read loads it.
    mapping_class: str
    #: Its arguments. `None` leaves results unmasked.
    mapping: dict[str, Any] | None
    has_masked_params: bool = False
    #: Why no read of this case may run.
    obstacle: str | None = None


class Extension:
    """The real reads of one trial."""

    def __init__(
        self, plan: ExtensionPlan, policy: ToolPolicy, changing_write: ChangingWrite
    ) -> None:
        self.plan, self.policy, self.changing_write = plan, policy, changing_write
        #: How many real tools are running.
        self.running = 0
        self._refreshed: set[str] = set()
        self.lock = threading.RLock()

    @cached_property
    def world(self) -> RecordedWorld:
        return RecordedWorld(self.plan.calls, self.policy)

    @cached_property
    def _mapping(self) -> Any:
        return load_callable(self.plan.mapping_class, ())(**self.plan.mapping or {})

    def mask(self, value: Any, tool: str) -> Any:
        with self.lock:
            return self._mapping.mask(value, tool) if self.plan.mapping else value

    def reveal(self, value: Any) -> Any:
        with self.lock:
            return self._mapping.reveal(value) if self.plan.mapping else value

    def new_values(self) -> list[Any]:
        with self.lock:
            return list(map(list, self._mapping.new_values())) if self.plan.mapping else []

    def without_real_values(self, args: Any, tool: str) -> Any:
        """Mask the arguments of a call from a thread that a real tool may have started."""
        return self.mask(args, tool) if self.running else args

    def is_sure_read(self, request: CallRequest) -> bool:
        """Return whether a call only reads, by more than the suite's list, which may be a guess."""
        tool, declared = request.tool, request.declared
        kinds = {self.policy.kind_of(tool, declared, args) for args in (None, request.args)}
        return kinds == {"read"} and (declared == "read" or tool in self.plan.confirmed)

    def take_recordings(self, tool: str) -> dict[int, dict[str, Any]]:
        """Return the recordings of a tool that this trial has yet to refresh, by position."""
        with self.lock:
            if tool in self._refreshed or tool not in self.plan.refresh:
                return {}
            self._refreshed.add(tool)
        return self.recordings_of(tool)

    def recordings_of(self, tool: str) -> dict[int, dict[str, Any]]:
        early = self.world.early_reads if tool in self.plan.refresh else {}
        return {n: c for n, c in early.items() if c["tool"] == tool and not c.get("is_stub")}
