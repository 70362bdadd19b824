"""Afterword's agent and language server in Zed's settings, and the extension that declares that server."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from afterword_acp.setup import jsonc
from afterword_acp.setup.entries import ServerEntry
from afterword_acp.setup.files import BinaryFile, Entry, SettingsFile

EXTENSION_ID = "afterword"
_SERVER_KEYS = ("lsp", EXTENSION_ID, "binary")
_UPDATE_KEYS = ("auto_update_extensions", EXTENSION_ID)


class ZedSettings(ServerEntry):
    """The entry of the agent, which `get_program` reads, and with it the language server's settings."""

    def add(self, text: str, program: str) -> str:
        text = jsonc.set_value(super().add(text, program), (*_SERVER_KEYS, "path"), program)
        # Zed also starts language servers in the directory of a file that is opened alone.
        text = jsonc.set_value(text, (*_SERVER_KEYS, "arguments"), ["lsp", "--git-only"])
        # Otherwise Zed would replace the extension with any published one that has its id.
        return jsonc.set_value(text, _UPDATE_KEYS, False)

    def remove(self, text: str) -> str:
        return _remove_language_server(super().remove(text))

    def restore(self, text: str, original: str) -> str:
        return _remove_language_server(super().restore(text, original))


@dataclass(frozen=True)
class _ExtensionEntry(Entry):
    """A copy of the resource `name`. It names no program, so it is valid for the one that `find_program` returns."""

    name: str
    find_program: Callable[[], str]

    def add(self, text: str, program: str) -> str:
        return files("afterword_acp.setup").joinpath("zed_extension", self.name).read_bytes().hex()

    def remove(self, text: str) -> str:
        return ""

    def get_program(self, text: str) -> str | None:
        return self.find_program() if text else None


def list_extension_files(data_directory: Path, find_program: Callable[[], str]) -> list[SettingsFile]:
    directory = data_directory / "extensions/installed" / EXTENSION_ID
    names = ("extension.wasm", "extension.toml")  # In this order, since a running Zed loads it once it has a manifest.
    return [BinaryFile(directory / name, _ExtensionEntry(name, find_program)) for name in names]


def _remove_language_server(text: str) -> str:
    for parent, *_ in (_SERVER_KEYS, _UPDATE_KEYS):
        text = jsonc.remove_key(text, (parent, EXTENSION_ID))
        if re.search(rf'"{parent}": {{\s*}}', text) and jsonc.get_value(text, [parent]) == {}:  # Without a comment.
            text = jsonc.remove_key(text, [parent])
    return text
