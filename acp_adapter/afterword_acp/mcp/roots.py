"""Selects the workspace from the MCP client's `roots`, for a host that starts the server in another directory."""

from pathlib import Path
from typing import Any

import anyio
import mcp_types as types
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from afterword.errors import UserError
from afterword.workspace.identity import find_workspace
from afterword_acp.content import parse_file_uri

TIMEOUT_SECONDS = 5
_REQUEST_KEY = "roots"


async def list_roots(session: Any, params: types.CallToolRequestParams) -> list[Path] | types.InputRequiredResult:
    """Requested at each tool call, so a change needs no notification. Empty if the client has no roots.

    From protocol 2026-07-28 a server sends no requests: it returns InputRequiredResult, and the client calls again.
    """
    if not session.client_capabilities or session.client_capabilities.roots is None:
        return []
    if session.protocol_version in MODERN_PROTOCOL_VERSIONS:
        result = (params.input_responses or {}).get(_REQUEST_KEY)
        if not isinstance(result, types.ListRootsResult):
            return types.InputRequiredResult(input_requests={_REQUEST_KEY: types.ListRootsRequest()})
    else:
        try:
            with anyio.fail_after(TIMEOUT_SECONDS):
                result = await session.send_request(types.ListRootsRequest(), types.ListRootsResult)
        except (MCPError, ValueError, TimeoutError) as error:
            if isinstance(error, MCPError) and error.code == types.METHOD_NOT_FOUND:
                return []
            raise UserError(
                f"The client did not list its roots ({error!r}). Configure `afterword mcp --folder DIRECTORY`."
            ) from error
    paths = filter(None, (parse_file_uri(str(root.uri))[0] for root in result.roots))
    return list(dict.fromkeys((path.parent if path.is_file() else path).resolve() for path in paths))


def select_directory(roots: list[Path], working_directory: Path) -> Path:
    """The working directory if it is within a root or there is none, else the only project among `roots`."""
    if not roots or any(map(working_directory.is_relative_to, roots)):
        return working_directory
    if len({find_workspace(root).root for root in roots}) == 1:
        return roots[0]
    raise UserError(
        f"The client names several projects ({', '.join(map(str, roots))}), and each has its own memory."
        " Start one server for each, as `afterword mcp --folder DIRECTORY`."
    )
