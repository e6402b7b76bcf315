"""The tools that a suite's agent is known to have, for a person to choose from."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Any

from casewright.core import Suite
from casewright.errors import CasewrightError
from casewright.runner.pools.base import AgentInfo
from casewright.runs.live_agent import LiveAgent, has_own_worker
from casewright.storage.history import RunStore

#: Enough to meet each tool that is in common use, without reading all of a large suite.
_MOST_READ = 200


def declared_by_agent(suite: Suite) -> AgentInfo | None:
    """Import a Python agent in a worker, and return what it declares. It is asked nothing."""
    if not (isinstance(suite.agent, str) and has_own_worker(suite)):
        return None
    with suppress(CasewrightError), closing(LiveAgent(suite)) as agent:
        return agent.info
    return None


def known_tools(
    suite: Suite, history: RunStore, declared: AgentInfo | None
) -> dict[str, dict[str, bool]]:
    """Return each tool's arguments as far as they were seen, and whether each takes text."""
    names = [*suite.tools.reads, *suite.tools.writes, *(declared.tools if declared else ())]
    tools: dict[str, dict[str, bool]] = {name: {} for name in names}
    for tool, args in _calls_seen(suite, history):
        given = {name: isinstance(value, str) for name, value in args.items() if value is not None}
        tools[tool] = given | tools.get(tool, {})
    return dict(sorted(tools.items()))


def _calls_seen(suite: Suite, history: RunStore) -> Iterator[tuple[str, dict[str, Any]]]:
    for snapshot in islice((case.snapshot for case in suite.cases if case.snapshot), _MOST_READ):
        with suppress(CasewrightError):
            yield from ((call.tool, call.args) for call in snapshot.load().calls)
    for stored in history.runs(suite.name, limit=3):
        for trial in islice(history.report(stored.run.id or 0).trials, _MOST_READ):
            yield from (
                ((c.name, c.args or {}) for c in trial.trace.seen_calls) if trial.trace else ()
            )
