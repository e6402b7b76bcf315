"""Choosing how to run an agent whose suite has data, so that it cannot miss its copy."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from casewright.core import HttpAgent, Suite
from casewright.core.agents.command import CommandAgent
from casewright.errors import Advice, CasewrightError
from casewright.runner.pools.base import Pool
from casewright.runner.pools.copying import CopyingPool
from casewright.runtime.system import HAS_PROCESS_GROUPS


def pool_on_copies(
    suite: Suite, make: Callable[[Suite, dict[str, Any]], Pool], cluster: str | None
) -> Pool:
    """Wrap the pool that `make` gives, or refuse an agent that a copy cannot reach."""
    if isinstance(suite.agent, HttpAgent):
        hint = Advice("give {}, the function behind the endpoint", agent="module:function")
        raise CasewrightError("an HTTP agent cannot reach a trial's copy of `data`", hint)
    if cluster is not None:
        hint = Advice("the copies stay on this machine; to spread the run, use {}", shard="1/4")
        raise CasewrightError("a suite with `data` cannot run on a cluster", hint)
    sources = (*suite.data.values(), *(s for case in suite.cases for s in case.data.values()))
    if isinstance(suite.agent, CommandAgent) and not all(source.env for source in sources):
        how = "name one for each entry, as in `shop: {path: shop.db, env: SHOP_DB}`"
        raise CasewrightError("a command finds its `data` through an environment variable", how)
    if variable := next((source.env for source in sources if source.env), None):
        # A module may read the variable as it is imported, and a process has one value for it.
        if suite.isolation == "inline" or not HAS_PROCESS_GROUPS:
            hint = Advice("use {}, or drop `env` and call casewright.data", isolation="fresh")
            raise CasewrightError(f"an inline agent cannot get a {variable} of its own", hint)
        suite = suite.replace(isolation="fresh")
    return CopyingPool(suite, partial(make, suite), imports_late=suite.isolation == "fresh")
