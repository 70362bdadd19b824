"""`afterword mcp`: the tools on stdio, for any agent, through the official SDK. It also answers its hooks."""

import argparse
from contextlib import closing
from pathlib import Path
from typing import Any

import anyio
import mcp_types as types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from afterword import config
from afterword.errors import UserError
from afterword.operations import Caller
from afterword.project import ProjectRegistry
from afterword.storage.background import run_in_background
from afterword.workspace.roots import is_inside_repository
from afterword_acp.hooks.server import HookServer
from afterword_acp.mcp import tools
from afterword_acp.mcp.roots import list_roots, select_directory


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument(
        "--folder", type=Path, help="the workspace; by default the client's root, or the current directory"
    )
    chosen_directory = parser.parse_args(argv).folder
    default_directory, reported_notices = (chosen_directory or Path()).resolve(), set[str]()
    with closing(ProjectRegistry(config.load_settings())) as projects, closing(HookServer(projects)) as hooks:
        # Another directory is probably the host's own, which must not be indexed.
        if chosen_directory or is_inside_repository(default_directory):
            run_in_background(lambda: projects.open_project(default_directory).memory)

        async def list_tools(*_: Any) -> types.ListToolsResult:
            return types.ListToolsResult(
                tools=[types.Tool.model_validate(tool.definition) for tool in tools.TOOLS.values()]
            )

        async def call_tool(
            context: Any, params: types.CallToolRequestParams
        ) -> types.CallToolResult | types.InputRequiredResult:
            try:
                roots = [] if chosen_directory else await list_roots(context.session, params)
            except UserError as error:
                return _create_result([str(error)], is_error=True)
            if isinstance(roots, types.InputRequiredResult):
                return roots
            notices: list[str] = []

            def create_caller() -> Caller:
                project = projects.open_project(directory := select_directory(roots, default_directory))
                notices.extend(notice for notice in project.find_notices() if notice not in reported_notices)
                reported_notices.update(notices)
                return Caller(project, directory, "agent", hooks.find_unrecorded_conversation(project, directory))

            arguments = params.arguments or {}
            text, failed = await anyio.to_thread.run_sync(tools.call_tool, params.name, create_caller, arguments)
            return _create_result([text, *(f"Tell the user: {notice}" for notice in notices)], is_error=failed)

        server = Server("afterword", instructions=tools.INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool)

        async def serve() -> None:
            async with stdio_server() as (read, write):
                await server.run(read, write, server.create_initialization_options())

        anyio.run(serve)
    return 0


def _create_result(texts: list[str], *, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text) for text in texts], is_error=is_error
    )
