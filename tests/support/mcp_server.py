"""A stdio MCP server built on the real SDK. It records its calls as files in its working directory."""

import os
from pathlib import Path

import anyio
from mcp.server.mcpserver import MCPServer

server = MCPServer("tickets")


@server.tool(name="ticket.close")
def close_ticket(number: int) -> str:
    """Close a ticket."""
    Path(f"closed-{number}").touch()
    return f"Closed {os.environ['TICKET_PREFIX']}-{number} in process {os.getpid()}"


@server.tool()
async def wait_forever() -> str:
    """Never returns."""
    Path("waiting").touch()
    try:
        await anyio.sleep_forever()
    finally:
        Path("cancelled").touch()


for index in range(int(os.environ.get("EXTRA_TOOL_COUNT", "0"))):
    server.add_tool(close_ticket, name=f"extra_{index}")
server.run()
