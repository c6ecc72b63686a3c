"""An MCP server for the tests: `mcp_server.py [PORT]`. MANY adds that many tools."""

import os
import sys

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("test")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def environment() -> str:
    """Lists the environment."""
    return repr(dict(os.environ))


@server.tool()
def change(text: str) -> str:
    """Is not marked read-only."""
    return f"changed {text}"


for number in range(int(os.environ.get("MANY", 0))):
    server.add_tool(change, f"extra{number}", description="One of many. " * 20)

if sys.argv[1:] and sys.argv[1].isdigit():
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
