"""The supported editors: their settings directories on Linux, macOS and Windows, and the files to edit."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import files
from pathlib import Path

from afterword.errors import UserError
from afterword_acp.setup import zed
from afterword_acp.setup.entries import PluginFile, ServerEntry, Setting
from afterword_acp.setup.files import SettingsFile
from afterword_acp.setup.harness_patch import McpRow, PluginRow
from afterword_jetbrains import ides
from afterword_jetbrains.tools import ExternalTools

VS_CODE_SETTING = "afterword.path"
_AGENT_KEYS = ("agent_servers", "Afterword")  # In Zed and JetBrains.


@dataclass(frozen=True)
class Editor:
    title: str
    find_directories: Callable[[], list[Path]]
    list_files_in: Callable[[Path], list[SettingsFile]]
    next_step: str
    find_missing_requirement: Callable[[], str] = str  # Returns a message with the remedy, or "".

    def list_files(self, directory: Path | None = None) -> list[SettingsFile]:
        directories = [directory] if directory else self.find_directories()
        return list({file.path: file for parent in directories for file in self.list_files_in(parent)}.values())


def get_executable_path() -> str:
    """The absolute path of `afterword`. An editor started from the desktop does not have the shell's PATH."""
    for file in files("afterword") or []:
        if file.name in ("afterword", "afterword.exe") and os.path.isfile(script := str(file.locate())):
            return os.path.abspath(script)
    raise UserError("The `afterword` command is missing from this Python environment. Install Afterword again.")


def _get_environment_path(name: str, default: str) -> Path:
    return Path(os.environ.get(name, "").strip() or Path.home() / default).expanduser().absolute()


def _select_by_platform(*, linux: Path, macos: Path, windows: Path) -> Path:
    return {"darwin": macos, "win32": windows}.get(sys.platform, linux)


def get_xdg_config_home() -> Path:
    return _get_environment_path("XDG_CONFIG_HOME", ".config")


def _get_application_config_directory() -> Path:
    """Does not use platformdirs, which honours XDG_CONFIG_HOME on macOS, unlike these editors."""
    macos, windows = Path.home() / "Library/Application Support", _get_environment_path("APPDATA", "AppData/Roaming")
    return _select_by_platform(linux=get_xdg_config_home(), macos=macos, windows=windows)


def filter_existing(default: Path, command: str, *others: Path) -> list[Path]:
    """Falls back to `default` if `command` is on PATH: an editor that was never started has no directory yet."""
    return list(filter(Path.is_dir, (default, *others))) or ([default] if shutil.which(command) else [])


def _find_vs_code_directories() -> list[Path]:
    default, *others = (
        _get_application_config_directory() / name / "User"
        for name in ("Code", "Code - Insiders", "Code - OSS", "VSCodium")
    )
    # Under SSH, WSL and containers the setting is read on the remote side, from the machine's own settings.
    servers = [Path.home() / ".vscode-server/data", _get_code_server_directory()]
    remote = [server / "Machine" for server in servers if server.is_dir()]
    return [
        directory for directory in filter_existing(default, "code", *others) if directory.is_dir() or not remote
    ] + remote


def _get_code_server_directory() -> Path:
    return _get_environment_path("XDG_DATA_HOME", ".local/share") / "code-server"


def _check_vs_code_extension() -> str:
    homes = [*Path.home().glob(".vscode*"), _get_code_server_directory()]
    is_installed = any(any(home.glob("extensions/*.afterword-*")) for home in homes)
    return "" if is_installed else "The extension was not found. Install it as docs/vscode.md describes."


def _list_vs_code_files(directory: Path) -> list[SettingsFile]:
    paths = [directory / "settings.json", *sorted(directory.glob("profiles/*/settings.json"))]
    return [SettingsFile(path, Setting(VS_CODE_SETTING)) for path in paths]


def _find_zed_directories() -> list[Path]:
    default = _select_by_platform(
        linux=get_xdg_config_home() / "zed",
        macos=Path.home() / ".config/zed",
        windows=_get_application_config_directory() / "Zed",
    )
    return filter_existing(default, "zed", Path.home() / ".var/app/dev.zed.Zed/config/zed")


def _list_zed_files(directory: Path) -> list[SettingsFile]:
    data_directory = _select_by_platform(
        linux=_get_environment_path("XDG_DATA_HOME", ".local/share") / "zed",
        macos=_get_application_config_directory() / "Zed",
        windows=_get_environment_path("LOCALAPPDATA", "AppData/Local") / "Zed",
    )
    if directory.parent.parent.name == "dev.zed.Zed":  # Flatpak.
        data_directory = directory.parent.parent / "data/zed"
    elif directory.name == "config":  # `zed --user-data-dir`.
        data_directory = directory.parent
    return [
        SettingsFile(directory / "settings.json", zed.ZedSettings(_AGENT_KEYS, "acp", {"type": "custom"})),
        *zed.list_extension_files(data_directory, get_executable_path),
    ]


def _find_neovim_directories() -> list[Path]:
    local = sys.platform == "win32" and not os.environ.get("XDG_CONFIG_HOME")
    base = _get_environment_path("LOCALAPPDATA", "AppData/Local") if local else get_xdg_config_home()
    return filter_existing(base / (os.environ.get("NVIM_APPNAME") or "nvim"), "nvim")


def _find_harness_directories() -> list[Path]:
    return [home / "profiles/web"] if (home := _get_environment_path("DSH_HOME", ".dsh")).is_dir() else []


def _list_harness_files(directory: Path) -> list[SettingsFile]:
    """`directory` is a profile's or Harness's home. The `acp` profile gets its tools from the proxy."""
    home = directory.parent.parent if directory.parent.name == "profiles" else directory
    profiles = [directory] * (home != directory) + [home / "profiles/web", home / "profiles/headless"]
    return [
        SettingsFile(home / "cordis.patch.yml", PluginRow()),
        *(SettingsFile(profile / "cordis.patch.yml", McpRow()) for profile in profiles),
    ]


EDITORS = {
    "vscode": Editor(
        "VS Code",
        _find_vs_code_directories,
        _list_vs_code_files,
        "Open Afterword in the activity bar.",
        _check_vs_code_extension,
    ),
    "jetbrains": Editor(
        "JetBrains",
        lambda: ides.find_settings_directories(_get_application_config_directory()),
        lambda directory: [
            SettingsFile(ides.get_tools_path(directory), ExternalTools()),
            SettingsFile(ides.get_agents_path(), ServerEntry(_AGENT_KEYS, "acp")),
        ],
        "Restart the IDE. Afterword is in the Tools menu, and among the agents of AI Chat.",
    ),
    "zed": Editor(
        "Zed",
        _find_zed_directories,
        _list_zed_files,
        "In the agent panel, choose Afterword under +.",
    ),
    "neovim": Editor(
        "Neovim",
        _find_neovim_directories,
        lambda directory: [
            SettingsFile(directory / "plugin/afterword.lua", PluginFile("afterword_acp.setup", "neovim.lua"))
        ],
        "Restart Neovim (0.11 or newer), and try :AfterwordAsk.",
    ),
    "harness": Editor(
        "DeepSeek Harness",
        _find_harness_directories,
        _list_harness_files,
        "Start `dsh` inside your repository: the tools serve the directory that it starts in, and no other.",
    ),
}
