"""The stdio MCP servers that the editor names for a conversation, as tools for the model."""

import hashlib
import json
import re
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from afterword.errors import UserError
from afterword.operations import Caller
from afterword.storage.background import run_in_background
from afterword.text.redaction import redact
from afterword_acp.builtin_agent.history import estimate_tokens
from afterword_acp.builtin_agent.peer import Peer
from afterword_acp.builtin_agent.tools import build_function_definition
from afterword_acp.jsonrpc import Message, as_object, as_objects
from afterword_acp.mcp.tools import Tool
from afterword_acp.supervisor import build_supervised_command

if TYPE_CHECKING:
    from anyio.from_thread import BlockingPortal
    from mcp import Client

REQUEST_TIMEOUT_SECONDS = 30
CALL_TIMEOUT_SECONDS = 300
TOOL_PREFIX = "mcp__"
MAX_TOOL_NAME_LENGTH = 64  # The chat completions API's limit.

Approve = Callable[[str], bool]


class McpServers:
    def __init__(self, configs: list[Message], directory: Path) -> None:
        """`configs` is ACP's `mcpServers`. No process starts before the first `list_tools`."""
        self._connections = [_Connection(config, directory) for config in configs]
        self._lock = threading.Lock()  # A cancelled turn may still be connecting when the next one starts.

    def list_tools(self, peer: Peer, approve: Approve, token_budget: int) -> dict[str, Tool]:
        """The tools for one turn. A server that fails or exceeds `token_budget` is reported once, and dropped."""
        tools: dict[str, Tool] = {}
        with self._lock:
            for connection, listing in [(server, run_in_background(server.list_tools)) for server in self._connections]:
                try:
                    added = [_build_tool(connection, definition, peer, approve) for definition in listing.result()]
                    if (token_count := estimate_tokens(list(map(build_function_definition, added)))) > token_budget:
                        raise UserError(
                            f"its tool definitions take about {token_count:,} tokens, and {token_budget:,} are free. "
                            "Raise `model_context` if the model's context window is larger."
                        )
                except Exception as error:
                    peer.report_failure(redact(f"MCP server {connection.name} is not used: {_describe_error(error)}"))
                    self._connections.remove(connection)
                    run_in_background(connection.close)
                else:
                    token_budget -= token_count
                    tools |= {tool.name: tool for tool in added}
        return tools

    def close(self) -> None:
        with self._lock:
            while self._connections:
                self._connections.pop().close()


class _Connection:
    """One server process. Its client runs on an event loop of its own, since a turn's loop ends with the turn."""

    def __init__(self, config: Message, directory: Path) -> None:
        self.name, self._config, self._directory = str(config.get("name")), config, directory
        self._resources = ExitStack()
        self._session: tuple[BlockingPortal, Client] | None = None

    def list_tools(self) -> list[Message]:
        """Starts the server, or restarts it if it has stopped responding."""
        if self._session:
            with suppress(Exception):
                return self._fetch_tools()
            self.close()
        self._connect()
        return self._fetch_tools()

    def call_tool(self, name: str, arguments: Message, cancelled: Future[Any]) -> str:
        assert self._session
        portal, client = self._session
        response = portal.start_task_soon(client.call_tool, name, arguments, CALL_TIMEOUT_SECONDS)
        wait([response, cancelled], return_when=FIRST_COMPLETED)
        if response.cancel():  # The SDK notifies the server.
            raise UserError("The call was cancelled.")
        if error := response.exception():
            raise UserError(f"MCP server {self.name} failed: {_describe_error(error)}")
        result = response.result().model_dump(mode="json", by_alias=True, exclude_none=True)
        text = "\n".join(map(_format_content, as_objects(result.get("content"))))
        if not text and "structuredContent" in result:
            text = json.dumps(result["structuredContent"], ensure_ascii=False)
        if result.get("isError"):
            raise UserError(text or "The tool failed without a message.")
        return text or "The tool returned no content."

    def close(self) -> None:
        self._session = None
        with suppress(Exception):  # Leaving the client's context re-raises the errors of a server that has died.
            self._resources.close()

    def _connect(self) -> None:
        from anyio.from_thread import start_blocking_portal
        from mcp import Client, StdioServerParameters

        if (transport := self._config.get("type", "stdio")) != "stdio":
            raise UserError(f"the built-in agent supports the stdio transport, not {transport}.")
        environment = {variable["name"]: variable["value"] for variable in as_objects(self._config.get("env"))}
        if not (program := shutil.which(self._config["command"], path=environment.get("PATH"))):
            raise UserError(f"its command `{self._config['command']}` was not found.")
        argv, supervisor_environment = build_supervised_command([program, *self._config.get("args", [])])
        environment |= supervisor_environment
        parameters = StdioServerParameters(command=argv[0], args=argv[1:], env=environment, cwd=self._directory)
        portal = self._resources.enter_context(start_blocking_portal())
        client = Client(parameters, read_timeout_seconds=REQUEST_TIMEOUT_SECONDS)
        self._session = portal, self._resources.enter_context(portal.wrap_async_context_manager(client))

    def _fetch_tools(self) -> list[Message]:
        assert self._session
        portal, client = self._session
        if client.server_capabilities.tools is None:
            return []
        definitions: list[Message] = []
        cursor: str | None = None
        while True:
            page = portal.call(partial(client.list_tools, cursor=cursor, cache_mode="refresh"))
            definitions += [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in page.tools]
            if not (cursor := page.next_cursor):
                return definitions


def _build_tool(connection: _Connection, definition: Message, peer: Peer, approve: Approve) -> Tool:
    def run_tool(_: Caller, arguments: Message) -> str:
        # `readOnlyHint` is ignored: it is the server's own claim, and a read-only tool can still leak data.
        if not approve(f"Run {definition['name']} on MCP server {connection.name}"):
            raise UserError("The user did not approve, so the tool was not run.")
        return connection.call_tool(definition["name"], arguments, peer.cancelled)

    name = _build_tool_name(connection.name, definition["name"])
    return Tool(name, definition.get("description", ""), definition["inputSchema"], run_tool, writes=True)


def _build_tool_name(server_name: str, tool_name: str) -> str:
    """A valid function name. One that had to be altered gets a hash suffix, which keeps it unique."""
    name = f"{TOOL_PREFIX}{server_name}__{tool_name}"
    if (valid_name := re.sub(r"[^A-Za-z0-9_-]", "_", name)[:MAX_TOOL_NAME_LENGTH]) == name:
        return name
    return f"{valid_name[: MAX_TOOL_NAME_LENGTH - 9]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _format_content(part: Message) -> str:
    text = part.get("text", as_object(part.get("resource")).get("text", part.get("uri")))
    return f"[{part.get('type')} content omitted: the model takes only text]" if text is None else str(text)


def _describe_error(error: BaseException) -> str:
    """The SDK's task groups wrap the cause in nested exception groups."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__
