"""How a run's record names its agent."""

from __future__ import annotations

import shlex

from casewright.core import CommandAgent, HttpAgent, Suite
from casewright.core.suite import reference_to
from casewright.errors import Advice, CasewrightError


def agent_label(suite: Suite) -> str:
    """Name the suite's agent for a run's record. An address loses its credentials and query."""
    if suite.agent is None:
        hint = Advice("add `agent: module:function` to it, or pass {}", agent=...)
        raise CasewrightError(f"suite {suite.name!r} names no agent", hint)
    if isinstance(suite.agent, CommandAgent):
        # As in `<lambda>`, the brackets mark a name that `--agent` cannot take.
        return f"<{shlex.join(suite.agent.command)}>"
    if isinstance(suite.agent, HttpAgent):
        scheme, _, rest = suite.agent.url.partition("?")[0].partition("://")
        host, slash, path = rest.partition("/")
        return f"{scheme}://{host.rpartition('@')[2]}{slash}{path}"
    return suite.agent if isinstance(suite.agent, str) else reference_to(suite.agent)
