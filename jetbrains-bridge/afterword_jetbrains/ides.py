"""Where JetBrains IDEs keep their settings."""

import re
from pathlib import Path

# A product and its version, such as PyCharm2026.2. The thin client and Gateway have no External Tools.
_IDE = re.compile(r"(?!JetBrains(?:Client|Gateway))[A-Za-z]+\d{4}\.\d+(?:\.\d+)?")


def find_settings_directories(config_directory: Path) -> list[Path]:
    """One for each IDE version that has been started. `config_directory` is the OS's directory for settings."""
    directories = [*config_directory.glob("JetBrains/*"), *config_directory.glob("Google/AndroidStudio*")]
    return sorted(directory for directory in directories if directory.is_dir() and _IDE.fullmatch(directory.name))


def get_tools_path(settings_directory: Path) -> Path:
    return settings_directory / "tools/Afterword.xml"


def get_agents_path() -> Path:
    """AI Assistant's list of ACP agents, which all the IDEs share."""
    return Path.home() / ".jetbrains/acp.json"
