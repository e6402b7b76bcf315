"""`casewright mcp`. The work is in `casewright.gateway.stdio_bridge`."""

from __future__ import annotations

import click


@click.command()
@click.argument("name")
def mcp(name: str) -> None:
    """Serve the suite's MCP server NAME over stdio.

    An agent starts this in a trial, in place of the real server, with CASEWRIGHT_GATEWAY set.
    """
    from casewright.gateway.stdio_bridge import serve_mcp_stdio

    serve_mcp_stdio(name)
