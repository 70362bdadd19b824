"""Afterword's entries in the settings of terminal agents."""

import os
import re
import shlex
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from afterword.errors import UserError
from afterword_acp.agents.hook_events import TOOL
from afterword_acp.agents.hook_registry import TRANSLATORS
from afterword_acp.setup import jsonc
from afterword_acp.setup.files import Entry

# Codex passes an MCP server only the variables that its entry names.
_FORWARDED_VARIABLES = ("AFTERWORD_HOME", "AFTERWORD_RECORD", "AFTERWORD_TEAM_URL", "XDG_DATA_HOME", "HF_HOME")


@dataclass(frozen=True)
class HookCommands(Entry):
    """One command hook for each event, after the user's own. Codex identifies a trusted hook by its index."""

    agent: str
    timeout: int  # In the agent's unit.
    has_session_start: bool = True  # Whether that event reports compactions and forks.
    fields_by_event: dict[str, dict[str, object]] = field(default_factory=dict)

    def add(self, text: str, program: str) -> str:
        command = self._format_command(program)
        for event, matcher in self._get_matchers().items():
            if existing := list(self._iterate_hooks(text, event)):  # Keeps the user's changes to other fields.
                for keys, _ in existing:
                    text = jsonc.set_value(text, (*keys, "command"), command)
                continue
            hook = {"type": "command", "command": command, "timeout": self.timeout} | self.fields_by_event.get(
                event, {}
            )
            group = ({"matcher": matcher} if matcher else {}) | {"hooks": [hook]}
            if groups := _get_list(text, ("hooks", event)):
                text = jsonc.set_value(text, ("hooks", event, len(groups)), group)
            else:
                text = jsonc.set_value(text, ("hooks", event), [group])
        return text

    def remove(self, text: str) -> str:
        for event in self._get_matchers():
            for keys, _ in reversed(list(self._iterate_hooks(text, event))):
                text = jsonc.remove_key(text, keys)
                # Removes each container that this has emptied: the group, the event's list and `hooks`.
                for container, removed in ((keys[:4], keys[:3]), (keys[:2], keys[:2]), (keys[:1], keys[:1])):
                    if jsonc.get_value(text, container):
                        break
                    text = jsonc.remove_key(text, removed)
        return text

    def get_program(self, text: str) -> str | None:
        return next(
            (program for event in self._get_matchers() for _, program in self._iterate_hooks(text, event)), None
        )

    def _get_matchers(self) -> dict[str, str]:
        translator = TRANSLATORS[self.agent]
        tools = "|".join((*translator.file_tools, *translator.shell_tools))
        matchers = {event: f"^({tools})$" * (kind == TOOL) for event, kind in translator.event_kinds.items()}
        return ({"SessionStart": "compact|fork"} if self.has_session_start else {}) | matchers

    def _format_command(self, program: str) -> str:
        if os.name == "nt":  # Forward slashes work in Git Bash, PowerShell and cmd alike.
            return f"{shlex.quote(program.replace(os.sep, '/'))} hook {self.agent}"
        return f"exec {shlex.quote(program)} hook {self.agent}"  # `exec` makes the agent the hook's parent process.

    def _iterate_hooks(self, text: str, event: str) -> Iterator[tuple[tuple[str | int, ...], str]]:
        """Yields the keys and the program of each of our hooks for `event`."""
        for group_index, group in enumerate(_get_list(text, ("hooks", event))):
            hooks = group.get("hooks") if isinstance(group, dict) else None
            for index, hook in enumerate(hooks if isinstance(hooks, list) else ()):
                if isinstance(hook, dict) and (program := self._parse_program(str(hook.get("command")))):
                    yield ("hooks", event, group_index, "hooks", index), program

    def _parse_program(self, command: str) -> str | None:
        try:
            argv = shlex.split(command.removeprefix("exec "))
        except ValueError:
            return None
        is_ours = argv[1:] == ["hook", self.agent] and re.search(r"afterword(\.exe)?$", argv[0])
        return argv[0] if is_ours else None


class CodexMcpServer(Entry):
    """The table `mcp_servers.afterword` of Codex's `config.toml`. Keys that the user added stay."""

    def add(self, text: str, program: str) -> str:
        document = _parse_toml(text)
        servers = document.get("mcp_servers", {})
        server: dict[str, object] = {"command": program, "args": ["mcp"], "env_vars": list(_FORWARDED_VARIABLES)}
        server["startup_timeout_sec"] = 60  # On a busy machine, Codex's default ends the server while it starts.
        if isinstance(servers, InlineTable):
            servers.setdefault("afterword", server)
        if "afterword" not in servers:
            # Appended as text: next to dotted keys, tomlkit would put the header above other top-level keys.
            table = tomlkit.dumps({"mcp_servers": {"afterword": server}})
            return _validate_edit(text, f"{text.rstrip()}\n\n{table}".lstrip())
        if servers["afterword"].get("command") != program:
            servers["afterword"]["command"] = program
        return _validate_edit(text, tomlkit.dumps(document))

    def remove(self, text: str) -> str:
        document = _parse_toml(text)
        del document["mcp_servers"]["afterword"]
        return _validate_edit(text, tomlkit.dumps(document))

    def get_program(self, text: str) -> str | None:
        server = _parse_toml(text).get("mcp_servers", {}).get("afterword")
        return None if server is None else str(server.get("command", ""))


@dataclass(frozen=True)
class CombinedEntry(Entry):
    """Several entries in one file."""

    entries: Sequence[Entry]

    def add(self, text: str, program: str) -> str:
        for entry in self.entries:
            text = entry.add(text, program)
        return text

    def remove(self, text: str) -> str:
        return self.restore(text, "")

    def restore(self, text: str, original: str) -> str:
        for entry in self.entries:
            text = entry.remove(text) if entry.get_program(original) is None else entry.restore(text, original)
        return text

    def get_program(self, text: str) -> str | None:
        return next((program for entry in self.entries if (program := entry.get_program(text)) is not None), None)


def _get_list(text: str, keys: Sequence[str]) -> list[Any]:
    if (value := jsonc.get_value(text, keys)) is not None and not isinstance(value, list):
        raise UserError(f"`{'.'.join(keys)}` is not a list.")
    return value or []


def _parse_toml(text: str) -> Any:
    try:
        document = tomlkit.parse(text)
    except TOMLKitError as error:
        raise UserError(f"it is not valid TOML: {error}.") from None
    servers = document.get("mcp_servers", {})
    if not isinstance(servers, dict) or not isinstance(servers.get("afterword", {}), dict):
        raise UserError("`mcp_servers` or `mcp_servers.afterword` is not a table.")
    return document


def _validate_edit(original: str, edited: str) -> str:
    """Returns `edited` if it is valid and differs from `original` only in our table."""

    def load_other_values(text: str) -> object:
        values = tomllib.loads(text)
        values.setdefault("mcp_servers", {}).pop("afterword", None)
        return values

    with suppress(tomllib.TOMLDecodeError):
        if load_other_values(edited) == load_other_values(original):
            return edited
    raise UserError("its TOML is laid out in a way that can't be edited safely.")
