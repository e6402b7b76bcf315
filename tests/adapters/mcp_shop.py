"""An MCP server on standard input and output. It notes each call that reaches it in `calls`."""

from pathlib import Path

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("shop", log_level="CRITICAL")
CALLS = Path("calls")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def stock(item: str, store: str = "main") -> dict[str, int]:
    """Count an item."""
    with CALLS.open("a") as calls:
        calls.write("x")
    if item == "unicorn":
        raise ToolError("we do not sell those")
    return {item: len(CALLS.read_text())}


if __name__ == "__main__":
    server.run()
