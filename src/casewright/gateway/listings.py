"""Each MCP server's list of tools: asked for once a run, and kept for when the server is away.

A listing is part of the agent, as a Python tool's signature is. So the real one is used whenever
the server answers, and the kept one is looked for where the agent's code is.
"""

from __future__ import annotations

import asyncio
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal

from mcp.types import Tool
from pydantic import ValidationError, field_validator

from casewright.core import Model, Suite
from casewright.core.agents.gateway import McpServer
from casewright.core.base import JsonMap
from casewright.errors import CasewrightError, Problem, format_path, some
from casewright.files import json_text
from casewright.files.atomic import write_text
from casewright.files.documents import read_document, require_format
from casewright.gateway.mcp_client import connect, read_listing, why_unreachable
from casewright.gateway.trial import environment_secrets
from casewright.runtime.http.secrets import Secrets
from casewright.runtime.intercept.recorder import unrecorded
from casewright.suites.masking_policy import policy_for
from casewright.suites.validate import import_folders

FOLDER_NAME = "mcp-tools"
_TIMEOUT_S = 30
_LONGEST_QUOTE = 300


class ToolListing(Model):
    format: Literal[1] = 1
    instructions: str | None = None
    tools: list[JsonMap]

    @field_validator("tools")
    @classmethod
    def _require_tools(cls, tools: list[dict[str, Any]]) -> list[dict[str, Any]]:
        for number, tool in enumerate(tools):
            try:
                Tool.model_validate(tool, by_name=False)
            except ValidationError:
                raise ValueError(f"item {number} is not an MCP tool") from None
        return tools


def listings_for(
    suite: Suite, servers: dict[str, McpServer], variables: dict[str, str]
) -> tuple[dict[str, Any], list[str]]:
    """Return each server's listing, and what the user should know. A command gets `variables`."""
    folders = import_folders(suite.folder)
    described = {name: server.model_dump(mode="json") for name, server in servers.items()}

    async def ask_all() -> list[dict[str, Any] | str]:
        with unrecorded():
            asking = (_ask(server, folders, variables) for server in described.values())
            return await asyncio.gather(*asking)

    with ThreadPoolExecutor(1) as thread:  # This one may have an event loop running.
        answers = thread.submit(asyncio.run, ask_all()).result()
    listings, notices = {}, list[str]()
    for name, answer in zip(servers, answers, strict=True):
        places = [Path(folder, FOLDER_NAME, f"{name}.json") for folder in reversed(folders)]
        path = next(filter(Path.is_file, places), places[0])
        if isinstance(answer, dict):
            listings[name] = answer
            notices += _keep(answer, path, suite)
        elif path.is_file():
            listings[name] = _read(path)
            notices.append(
                f"the MCP server {name!r} did not answer ({answer}), so its tools are those kept "
                f"in {_shown(path)}"
            )
        else:
            hint = f"start it, or check `gateway.mcp`; one run keeps its tools in {_shown(path)}"
            raise CasewrightError(f"the MCP server {name!r} did not list its tools: {answer}", hint)
    _require_distinct_tools(listings)
    return listings, notices


async def _ask(
    server: dict[str, Any], folders: list[str], variables: dict[str, str]
) -> dict[str, Any] | str:
    """Return a server's listing, or why there is none."""
    printed: deque[str] = deque(maxlen=20)
    secrets = environment_secrets()
    try:
        async with (
            asyncio.timeout(_TIMEOUT_S),
            connect(server, folders, variables, printed.append) as mcp,
        ):
            listing = secrets.hide(await read_listing(mcp))
        return dict(Secrets(server["url"] or "", server["headers"]).hide(listing))
    except TimeoutError:
        why = f"it took more than {_TIMEOUT_S} s"
    except Exception as error:
        why = why_unreachable(error, server)
    lines = secrets.hide("\n".join(printed)).strip().splitlines()
    telling = next((line for line in lines if "error" in line.lower()), lines[-1] if lines else "")
    return f"{why}, after printing: {telling.strip()[:_LONGEST_QUOTE]}" if telling else why


def _keep(listing: dict[str, Any], path: Path, suite: Suite) -> list[str]:
    """Store a listing that is new or has changed, and return what to tell the user."""
    is_new = not path.is_file()
    try:
        if not is_new and _read(path) == listing:
            return []
    except CasewrightError:  # It is damaged, and this mends it.
        pass
    unkept = f"{_shown(path)} was not written, so replay needs the real server"
    # Masking it would change what the model is told.
    if found := policy_for(suite=suite).masker().scan_value(listing):
        places = some([f"{each.kind} at {format_path(each.path)}" for each in found])
        hint = "if those are only examples, list them under `masking.allow`"
        return [f"{unkept}: the listing has personal data ({places}); {hint}"]
    try:
        write_text(path, json_text.dump({"format": 1, **listing}))
    except CasewrightError as error:
        return [f"{unkept}: {error.problems[0].message}"]
    what = "are kept in" if is_new else "have changed, and so has"
    return [
        f"the MCP server's tools {what} {_shown(path)}; commit it, to replay without the server"
    ]


def _read(path: Path) -> dict[str, Any]:
    document = read_document(path)
    require_format(document, 1)
    return document.parse_as(ToolListing).model_dump(mode="json", exclude={"format"})


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _require_distinct_tools(listings: dict[str, Any]) -> None:
    owners: dict[str, str] = {}
    for name, listing in listings.items():
        for tool in listing["tools"]:
            if (other := owners.setdefault(tool["name"], name)) != name:
                message = f"the MCP servers {other!r} and {name!r} both have {tool['name']!r}"
                hint = "checks and recordings know a tool by its name, so rename one of them"
                raise CasewrightError(Problem(message, hint))
