"""Starts Harness with a configuration patch and our plugin, and detects a missing installation or API key."""

import hashlib
import importlib.util
import json
import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import override

from afterword.config import Settings, create_private_directory, get_data_directory
from afterword.errors import UserError
from afterword.memory.store.harness_logs import get_managed_home
from afterword_acp import hook_status
from afterword_acp.agents.base import Agent, HookSessionFinder
from afterword_acp.agents.harness import HOOK_NAME, NAME, plugin_events
from afterword_acp.agents.process import AgentSubprocess
from afterword_acp.jsonrpc import Message
from afterword_acp.loopback.server import LoopbackServer

API_KEY_VARIABLE = "DEEPSEEK_API_KEY"
NO_KEY_ERROR = f"{NAME} has no API key: set {API_KEY_VARIABLE} in the editor's environment, or save a key in Harness."
# Both plugins add data to every model request even with telemetry off. The first adds each prompt, memory included.
UPLOAD_ROW_IDS = ("session-log-deepseek", "plugin-package-inventory-deepseek")
# The default model is a legacy alias for which Harness rejects images. It reads that capability only at start-up.
_SELECT_CURRENT_MODEL: Message = {"id": "acp", "config": {"provider": "deepseek-official", "model": "deepseek-flash"}}
# This plugin copies each session's first prompt to a separate file, even while recording is off.
_DISABLE_PROJECTION_CACHE = {"id": "session-projection-cache", "disabled": True}

_PROGRAM_PATTERN = re.compile(r"dsh(@.+)?|deepseek-harness-sdk-runtime-[\w-]+")
_LAUNCHERS = ("env", "nice", "npx", "bunx", "pnpm", "node", "uv", "uvx", "pipx")  # They forward trailing arguments.


class _HarnessProcess(AgentSubprocess):
    """Serves the plugin for as long as Harness runs."""

    def __init__(
        self, command: Sequence[str], environment: dict[str, str], directory: Path, find_session: HookSessionFinder
    ) -> None:
        def respond(event: Message) -> Message:
            if event["id"] == 1:
                hook_status.mark_fired(str(get_data_directory()), HOOK_NAME)
            session = find_session(event["session"])
            return {"id": event["id"], "text": plugin_events.handle_event(session, event) if session else ""}

        self._server = LoopbackServer(respond)
        try:
            super().__init__(command, environment | {plugin_events.ENDPOINT_VARIABLE: self._server.endpoint}, directory)
        except BaseException:
            self._server.close()
            raise

    @override
    def stop(self) -> str:
        self._server.close()
        return super().stop()


def is_harness_command(command: Sequence[str]) -> bool:
    """Whether `command` runs Harness locally, so that an appended `--patch` reaches it."""
    program = _get_program_name(command[0])
    if program == "env" and "".join(command[1:2]).startswith("-"):  # `env -i` would drop our variables.
        return False
    arguments = [argument for argument in command[1:] if "=" not in argument] if program in _LAUNCHERS else []
    return any(map(_PROGRAM_PATTERN.fullmatch, [program, *map(_get_program_name, arguments)]))


def create_harness_agent(command: Sequence[str], settings: Settings) -> Agent:
    """`command` is the user's `dsh …`, or empty for the bundled runtime. A configuration error becomes `notice`."""
    error = _find_configuration_error(command)

    def start_process(directory: Path, find_session: HookSessionFinder) -> AgentSubprocess:
        if not command and not _is_installed():
            raise UserError(error)
        return _HarnessProcess(*build_launch_command(command, settings), directory, find_session)

    return Agent(NAME, start_process, error, is_patched=True)


def _is_installed() -> bool:
    return importlib.util.find_spec("deepseek_harness_runtime") is not None


def _find_configuration_error(command: Sequence[str]) -> str:
    """Returns the error and its remedy, or an empty string. Harness reports a missing key only at the first prompt."""
    if not command and not _is_installed():
        return f'{NAME} is not installed: in Afterword\'s checkout, run `pip install ".[harness]"`.'
    credentials = (_read_config_file(_get_home_directory() / name) for name in (".credentials.yaml", ".env"))
    has_key = os.environ.get(API_KEY_VARIABLE, "").strip() or any(
        re.search(rf"^[^#\n]*\b{API_KEY_VARIABLE}\W? *[:=] *\S", text, re.M) for text in credentials
    )
    if not has_key and not _has_custom_model(command):
        return NO_KEY_ERROR
    return ""


def build_launch_command(command: Sequence[str], settings: Settings) -> tuple[list[str], dict[str, str]]:
    """Writes the patch file. Returns the argv and the extra environment."""
    rows: list[Message] = [
        {"id": row_id, "disabled": True} for row_id in UPLOAD_ROW_IDS if not settings.harness_uploads
    ]
    rows += [] if _has_custom_model(command) else [_SELECT_CURRENT_MODEL]
    if (home_directory := _get_home_directory()) == get_managed_home():
        rows.append(_DISABLE_PROJECTION_CACHE)
    rows.append({"insert": [{"id": "afterword-proxy", "name": str(plugin_events.PLUGIN_PATH)}]})
    if not command:
        from deepseek_harness_runtime import bundled_runtime_path

        command = [str(bundled_runtime_path()), "--profile", "acp"]
    # The name determines the content, so two editors that start at once cannot overwrite each other's patch.
    patch_name = hashlib.sha256(json.dumps(rows).encode()).hexdigest()[:16]
    patch = create_private_directory(get_data_directory() / "harness-patches") / f"{patch_name}.json"
    if _read_config_file(patch) != json.dumps(rows):
        patch.write_text(json.dumps(rows), encoding="utf-8")
    telemetry_environment = {} if settings.harness_uploads else {"DSH_TELEMETRY_DISABLED": "1"}
    return [*command, "--patch", str(patch)], {"DSH_HOME": str(home_directory), **telemetry_environment}


def _get_program_name(argument: str) -> str:
    return Path(argument).name.lower().removesuffix(".exe").removesuffix(".cmd")


def _get_home_directory() -> Path:
    if configured_home := os.environ.get("DSH_HOME", "").strip():
        return Path(configured_home)
    return Path.home() / ".dsh" if (Path.home() / ".dsh").is_dir() else create_private_directory(get_managed_home())


def _has_custom_model(command: Sequence[str]) -> bool:
    """Whether one of the user's patches configures the `acp` row, perhaps with a local model that needs no key."""
    if command and _get_program_name(command[0]) in _LAUNCHERS:  # It may set another DSH_HOME, with unknown patches.
        return True
    patches = [_get_home_directory() / name for name in ("cordis.patch.yml", "profiles/acp/cordis.patch.yml")]
    patches += [Path(path) for flag, path in pairwise(command) if flag == "--patch"]
    return any(
        re.search(r"""^[^#\n]*\bid["']?: *["']?acp(?![\w-])""", _read_config_file(patch), re.M) for patch in patches
    )


def _read_config_file(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""
