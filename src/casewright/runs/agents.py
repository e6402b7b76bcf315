"""Getting a suite's agent ready to play: in workers, on a cluster or in this process."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from casewright.core import Case, CommandAgent, HttpAgent, Suite
from casewright.errors import Advice, CasewrightError, count, some, suggest
from casewright.runner.pools.base import AgentInfo, Pool
from casewright.runtime.references import load_callable, split_reference
from casewright.runtime.system import HAS_PROCESS_GROUPS, require_process_groups
from casewright.suites.load import importable_name
from casewright.suites.validate import import_folders

if TYPE_CHECKING:
    import asyncio

AgentOption = str | Callable[..., Any] | dict[str, Any] | None

_ROLES = ("agent", "setup", "teardown")


def with_settings(suite: Suite, agent: AgentOption = None, **settings: Any) -> Suite:
    """Return the suite with other settings, validated as a file's are. `None` changes nothing.

    `agent` is a callable, `module:function`, or an HTTP agent's address.
    """
    given = {name: value for name, value in settings.items() if value is not None}
    checked = Suite(name=suite.name, **given)
    suite = suite.replace(**{name: getattr(checked, name) for name in given})
    if agent is None:
        return suite
    if isinstance(agent, str) and agent.startswith(("http://", "https://")):
        # The suite's headers and field names still apply to another address.
        kept = suite.agent.to_data() if isinstance(suite.agent, HttpAgent) else {}
        if isinstance(suite.agent, CommandAgent) and suite.agent.gateway is not None:
            kept = {"gateway": suite.agent.gateway.to_data()}
        agent = kept | {"url": agent}
    elif isinstance(agent, str):
        split_reference(agent)
    return suite.replace(agent=Suite.from_data({"name": suite.name, "agent": agent}).agent)


def pool_for(
    suite: Suite,
    loop: asyncio.AbstractEventLoop | None = None,
    texts: dict[str, str] | None = None,
    cluster: str | None = None,
) -> Pool:
    """Return the pool that the suite's isolation calls for. `texts` replace tunable ones."""
    make = partial(_pool_for, loop=loop, texts=texts, cluster=cluster, remote={})
    if not (suite.data or any(case.data and not case.disabled for case in suite.cases)):
        return make(suite, None)
    from casewright.runs.data_pools import pool_on_copies

    return pool_on_copies(suite, make, cluster)


def _pool_for(
    suite: Suite,
    data: dict[str, Any] | None,
    *,
    loop: asyncio.AbstractEventLoop | None,
    texts: dict[str, str] | None,
    cluster: str | None,
    remote: dict[str, Any],
) -> Pool:
    """`data` tells a worker how to import an agent whose suite has data.

    A run's first pool leaves in `remote` what it found out about a command or a gateway.
    """
    given = {role: value for role in _ROLES if (value := getattr(suite, role)) is not None}
    default = "inline" if runs_inline(suite) else "worker"
    isolation = suite.isolation or (default if cluster is None else "worker")
    folders = import_folders(suite.folder)
    settings: dict[str, Any] = {
        "model": suite.model,
        "timeout_s": suite.timeout_s,
        "clock": suite.clock,
        "texts": texts,
        "tools": suite.tools.model_dump(exclude={"inside"}),
        "data": data,
        # An endpoint may have the address and the shape of a model's.
        "replays_models": suite.model_calls == "replay" and not isinstance(suite.agent, HttpAgent),
    }
    if suite.clock == "process" and isinstance(suite.agent, HttpAgent):
        hint = "drop it, and read the time with casewright.now() behind the middleware"
        raise CasewrightError("`clock: process` cannot move an HTTP agent's clock", hint)
    if suite.clock == "process" and isinstance(suite.agent, CommandAgent):
        hint = "drop it, and read the time from each turn's `now`"
        raise CasewrightError("`clock: process` cannot move a command's clock", hint)
    if isolation == "inline" and cluster is not None:
        hint = Advice("use {}", isolation="worker")
        raise CasewrightError("an inline agent cannot run on a cluster", hint)
    if _needs_gateway_package(suite.agent):
        from casewright.gateway.options import agent_options

        if not remote:
            remote.update(agent_options(suite, given["agent"], (data or {}).get("plan")))
        given["agent"] = remote
    if isolation == "inline":
        from casewright.runner.pools.inline import InlinePool

        if suite.clock == "process" and suite.concurrency > 1:
            hint = "use `concurrency: 1`, or `isolation: worker`"
            raise CasewrightError("trials that share a process cannot each move its clock", hint)
        functions = {role: _load_function(value, suite, folders) for role, value in given.items()}
        settings["folders"] = folders
        return InlinePool(functions, settings, concurrency=suite.concurrency, loop=loop)
    if cluster in (None, "local"):
        require_process_groups("a worker process", "use `isolation: inline`")
    settings["functions"] = {role: _reference(value, role) for role, value in given.items()}
    sizing: dict[str, Any] = {"concurrency": suite.concurrency, "workers": suite.workers}
    sizing["fresh"] = isolation == "fresh"
    if cluster is not None:
        from casewright.runner.pools.cluster.code import describe_code
        from casewright.runner.pools.cluster.pool import ClusterPool

        named = [value for value in settings["functions"].values() if isinstance(value, str)]
        named += suite.stub_functions()
        modules = [*(split_reference(name)[0] for name in named), *suite.imports]
        command = suite.agent.command if isinstance(suite.agent, CommandAgent) else ()
        code = describe_code(modules, folders, command)
        return ClusterPool(cluster, {"settings": settings, "pool": sizing, "code": code})
    from casewright.runner.pools.workers import WorkerPool

    settings |= {"folders": folders, "path": [str(entry) for entry in sys.path]}
    return WorkerPool(settings, **sizing)


def runs_inline(suite: Suite) -> bool:
    """Whether the suite's trials are played in this process, unless it is given a cluster."""
    if suite.isolation:
        return suite.isolation == "inline"
    given = [value for role in _ROLES if (value := getattr(suite, role)) is not None]
    if _needs_gateway_package(suite.agent) and len(given) == 1 and not suite.stub_functions():
        return True  # None of the user's code runs here, so one gateway can serve the run.
    return any(map(callable, given)) or not HAS_PROCESS_GROUPS


def _needs_gateway_package(agent: Any) -> bool:
    is_http = isinstance(agent, HttpAgent)
    return agent.gateway is not None if is_http else isinstance(agent, CommandAgent)


def _load_function(value: Any, suite: Suite, folders: list[str]) -> Callable[..., Any]:
    if isinstance(value, dict):
        from casewright.gateway.agents import build_agent

        return build_agent(value, {"folders": folders, "timeout_s": suite.timeout_s})
    if isinstance(value, HttpAgent):
        from casewright.runtime.http.agent import http_agent

        return http_agent(value.model_dump(mode="json"), suite.timeout_s)
    return load_callable(value, folders) if isinstance(value, str) else value


def _reference(value: Any, role: str) -> Any:
    if isinstance(value, HttpAgent):
        return value.model_dump(mode="json")
    if isinstance(value, str | dict) or (value := importable_name(value)):
        return value
    hint = "define it at the top level of a module, or use `isolation: inline`"
    raise CasewrightError(f"a worker cannot import this {role}", hint)


def mismatches(
    suite: Suite, cases: Sequence[Case], agent: AgentInfo, model_was_set: bool
) -> Iterator[str]:
    """Yield a warning for each thing in the suite that the agent will never see or do."""
    if model_was_set and "model" not in agent.takes:
        yield f"the model {suite.model!r} is not used, as the agent has no `model` parameter"
    given = {"history": 0, "params": 0}
    for case in cases:
        if case.history:
            given["history"] += 1
        if case.params or any(turn.params for turn in case.turns):
            given["params"] += 1
    for name, number in given.items():
        if number and name not in agent.takes:
            yield f"`{name}` is set on {count(number, 'case')}, but the agent has no such parameter"
    if agent.is_remote or not agent.tools:
        return
    rules = suite.tools
    for tool in sorted(
        {*rules.ignore, *rules.by_order, *rules.live, *rules.inside}.difference(agent.tools)
    ):
        message = f"`tools` names {tool!r}, which the agent is not known to have"
        yield "; ".join(filter(None, (message, suggest(tool, agent.tools))))
    unlisted = [
        tool for tool in agent.tools if not rules.policy.kind_of(tool, agent.kinds.get(tool))
    ]
    if unlisted and (rules.reads or rules.writes) and rules.mode in (None, "replay"):
        yield f"list {some(unlisted)} under `tools.reads` or `tools.writes`, or a call is an error"
