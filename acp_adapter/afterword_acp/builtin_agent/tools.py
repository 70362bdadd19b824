"""Builds the set of tools that the model is offered in a turn."""

import logging
import sqlite3
import time
from collections.abc import Callable
from dataclasses import replace

from afterword.config import Settings
from afterword.errors import UserError
from afterword.operations import OPERATIONS, Caller, Operation, Result
from afterword.operations.registry import EVERYONE
from afterword_acp.builtin_agent import workspace
from afterword_acp.jsonrpc import Message
from afterword_acp.mcp.tools import TOOLS, Tool, build_schema
from afterword_acp.pipelines import operations as pipelines
from afterword_acp.pipelines.client import PipelineClient

log = logging.getLogger(__name__)

PROBE_TIMEOUT_SECONDS = 3
PROBE_INTERVAL_SECONDS = 60
PIPELINE_START = "pipeline_start"
# The ACP tool kind, which selects the editor's icon. The default is "search".
KINDS = {"read_file": "read", "read": "read", "remember": "other", "update": "other", "forget": "other"}
KINDS |= {"pipeline_runs": "fetch", "pipeline_status": "fetch", PIPELINE_START: "execute"}


class PipelineProbe:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._is_available, self._next_probe_time = settings, False, 0.0

    def is_available(self) -> bool:
        """Whether Harness.io is configured and accepted the API key. Cached for PROBE_INTERVAL_SECONDS."""
        if time.monotonic() >= self._next_probe_time:
            try:
                PipelineClient(self._settings).check_access(PROBE_TIMEOUT_SECONDS)
                self._is_available = True
            except UserError as error:
                self._is_available = False
                if self._settings.pipelines_project:
                    log.warning("The pipeline tools are not offered: %s", error)
            self._next_probe_time = time.monotonic() + PROBE_INTERVAL_SECONDS
        return self._is_available


def build_tools(caller: Caller, probe: PipelineProbe, approve: Callable[[str], bool]) -> dict[str, Tool]:
    """Returns one turn's tools by name. `approve` blocks until the user has answered a permission request."""
    try:
        may_write = (
            caller.project.memory.is_recording and caller.conversation is not None and caller.conversation.is_recording
        )
        tools = [tool for tool in TOOLS.values() if may_write or not tool.writes]
    except UserError, sqlite3.Error:  # Memory cannot be opened.
        tools = [TOOLS["code"]]
    functions: list[Callable[..., Result]] = [workspace.read_file, workspace.list_files]
    if caller.project.workspace.common_dir:
        functions += [workspace.git_status, workspace.git_log, workspace.git_diff, workspace.git_blame]
    tools += [_build_tool(Operation(function.__name__, function, EVERYONE, False)) for function in functions]
    if probe.is_available():
        tools += [
            _build_tool(OPERATIONS["pipeline runs"]),
            _build_tool(OPERATIONS["pipeline status"]),
            _build_start_tool(approve),
        ]
    return {tool.name: tool for tool in tools}


def build_function_definition(tool: Tool) -> Message:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
    return {"type": "function", "function": function}


def _build_tool(operation: Operation) -> Tool:
    schema = build_schema(operation, [parameter.name for parameter in operation.parameters])
    name = operation.name.replace(" ", "_")
    return Tool(name, operation.summary, schema, lambda caller, arguments: operation.run(caller, arguments).text)


def _build_start_tool(approve: Callable[[str], bool]) -> Tool:
    """Wraps `pipeline start`. A permission request replaces its `yes` parameter, which the model must not set."""
    requested_pipelines: set[str] = set()

    def start_pipeline(
        caller: Caller,
        pipeline: pipelines.Pipeline,
        branch: pipelines.Branch = "",
        inputs: pipelines.Inputs = None,
        input_set: pipelines.InputSet = "",
    ) -> Result:
        """Start a CI/CD pipeline on Harness.io. The user is asked to approve it."""

        def require_approval(description: str) -> None:
            if pipeline in requested_pipelines:
                raise UserError("The user was already asked about this pipeline in this turn. Do not try again.")
            requested_pipelines.add(pipeline)
            if not approve(description):
                raise UserError("The user did not approve, so nothing was started.")

        return pipelines.start_with_approval(require_approval, caller, pipeline, branch, inputs, input_set)

    return replace(_build_tool(Operation(PIPELINE_START, start_pipeline, EVERYONE, False)), writes=True)
