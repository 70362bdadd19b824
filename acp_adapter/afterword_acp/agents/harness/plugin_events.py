"""Translates the events of `plugin.mjs` that are the same behind the proxy and without it."""

import os
from pathlib import Path

from afterword.session.tool_use import FileAccess, ToolUse, get_line_range
from afterword_acp.agents.base import HookSession
from afterword_acp.jsonrpc import Message, as_object

PLUGIN_PATH = Path(__file__).with_name("plugin.mjs")
ENDPOINT_VARIABLE = "AFTERWORD_PLUGIN_ENDPOINT"


def handle_event(session: HookSession, event: Message) -> str:
    """Returns the text for the model. Text that the plugin is not waiting for would be lost, so none is selected."""
    match event["kind"]:
        case "tool" if event["isAwaited"]:
            return session.handle_tool_use(build_tool_use(event))
        case "compaction":
            session.handle_compaction(event["subagent"])
        case "opening" if event["isAwaited"]:
            return session.recall_opening()
    return ""


def build_tool_use(event: Message) -> ToolUse:
    arguments, directory = as_object(event["arguments"]), event["directory"]
    if event["tool"] in ("bash", "pwsh"):
        directory = os.path.join(directory, arguments.get("workdir") or "")
        return ToolUse(event["call"], directory, command=arguments["command"], subagent=event["subagent"])
    lines = get_line_range(arguments.get("offset"), arguments.get("limit"))
    access = FileAccess(arguments["file_path"], lines, event["tool"] != "read", arguments.get("new_string", ""))
    return ToolUse(event["call"], directory, [access], subagent=event["subagent"])
