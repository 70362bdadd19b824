"""The supported terminal agents, and the user-level files that hold their hooks and MCP servers."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from afterword.errors import UserError
from afterword.memory.transfer.agents.registry import IMPORTERS
from afterword_acp.agents.hook_registry import TRANSLATORS
from afterword_acp.hooks.process import TIMEOUT_SECONDS
from afterword_acp.setup.editors import Editor, filter_existing, get_xdg_config_home
from afterword_acp.setup.entries import PluginFile, ServerEntry
from afterword_acp.setup.files import SettingsFile
from afterword_acp.setup.hook_entries import CodexMcpServer, CombinedEntry, HookCommands

_AGENT_TIMEOUT_SECONDS = TIMEOUT_SECONDS + 10  # The hook's own timeout comes first, so that it can report it.
_CODEX_EXIT_TIMEOUT_SECONDS = 3  # Codex warns at every start about a longer one.
_MCP_SERVER = ServerEntry(("mcpServers", "afterword"), "mcp")


def _list_claude_code_files(directory: Path) -> list[SettingsFile]:
    is_default = directory == Path.home() / ".claude" and not os.environ.get("CLAUDE_CONFIG_DIR")
    return [
        SettingsFile(directory / "settings.json", HookCommands("claude-code", _AGENT_TIMEOUT_SECONDS)),
        SettingsFile((directory.parent if is_default else directory) / ".claude.json", _MCP_SERVER),
    ]


def _list_codex_files(directory: Path) -> list[SettingsFile]:
    # By default Codex replaces a text of over 2,500 tokens with a preview. `prompt_budget` is the limit instead.
    fields: dict[str, dict[str, object]] = {
        **{event: {"additionalContextLimit": 0} for event in ("SessionStart", "UserPromptSubmit")},
        **{event: {"timeout": _CODEX_EXIT_TIMEOUT_SECONDS} for event in ("Interrupt", "SessionEnd")},
    }
    return [
        SettingsFile(directory / "hooks.json", HookCommands("codex", _AGENT_TIMEOUT_SECONDS, fields_by_event=fields)),
        SettingsFile(directory / "config.toml", CodexMcpServer()),
    ]


def _list_gemini_files(directory: Path) -> list[SettingsFile]:
    hooks = HookCommands("gemini", _AGENT_TIMEOUT_SECONDS * 1000, has_session_start=False)
    return [SettingsFile(directory / "settings.json", CombinedEntry((hooks, _MCP_SERVER)))]


def _list_opencode_files(directory: Path) -> list[SettingsFile]:
    return [SettingsFile(directory / "plugins/afterword.js", PluginFile("afterword_acp.agents.opencode", "plugin.js"))]


def _create_agent(
    name: str,
    command: str,
    list_files: Callable[[Path], list[SettingsFile]],
    next_step: str,
    get_directory: Callable[[], Path] | None = None,
) -> Editor:
    """`list_files` returns the hooks' file first. By default, the settings are in the directory of its transcripts."""
    get_directory = get_directory or IMPORTERS[name].get_default_directory
    return Editor(
        TRANSLATORS[name].title, lambda: filter_existing(get_directory().absolute(), command), list_files, next_step
    )


TERMINAL_AGENTS = {
    "claude-code": _create_agent("claude-code", "claude", _list_claude_code_files, "Start `claude` in any repository."),
    "codex": _create_agent(
        "codex",
        "codex",
        _list_codex_files,
        "Start `codex`, and trust the new hooks in /hooks. It skips them until then.",
    ),
    "gemini": _create_agent(
        "gemini", "gemini", _list_gemini_files, "Start `gemini`. It runs hooks only in a folder that you have trusted."
    ),
    "opencode": _create_agent(
        "opencode",
        "opencode",
        _list_opencode_files,
        "Start `opencode` in any repository.",
        lambda: get_xdg_config_home() / "opencode",
    ),
}


def list_installed_agents() -> list[str]:
    """The agents in whose settings Afterword has a hook."""
    names = []
    for name, agent in TERMINAL_AGENTS.items():
        with suppress(UserError, OSError):
            names += [name] * any(file.get_program() for file in agent.list_files()[:1])
    return names
