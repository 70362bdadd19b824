"""Afterword's entries in JSON settings, and its plugin files."""

import json
import re
from dataclasses import dataclass, field
from importlib.resources import files

from afterword.errors import UserError
from afterword_acp.setup import jsonc
from afterword_acp.setup.files import Entry

_PROGRAM_LINE = re.compile(r'^(local|const) afterword = (".*")', re.M)


@dataclass(frozen=True)
class ServerEntry(Entry):
    """A JSON object at `keys` with a `command` and its `args`. Keys that the user added, such as `env`, stay."""

    keys: tuple[str, ...]
    subcommand: str
    extra: dict[str, str] = field(default_factory=dict)

    def add(self, text: str, program: str) -> str:
        required: dict[str, object] = {**self.extra, "command": program}
        arguments = jsonc.get_value(text, (*self.keys, "args"))
        if not isinstance(arguments, list) or arguments[:1] != [self.subcommand]:  # Keeps the user's further arguments.
            required["args"] = [self.subcommand]
        for key, value in required.items():
            text = jsonc.set_value(text, (*self.keys, key), value)
        return text

    def remove(self, text: str) -> str:
        return jsonc.remove_key(text, self.keys)

    def restore(self, text: str, original: str) -> str:
        """Also restores the `args` that `add` replaced, since they belong to the original command."""
        text, keys = super().restore(text, original), (*self.keys, "args")
        if jsonc.get_value(text, keys) != [self.subcommand]:
            return text
        return jsonc.set_value(text, keys, jsonc.get_value(original, keys) or [])

    def get_program(self, text: str) -> str | None:
        return (
            None
            if jsonc.get_value(text, self.keys) is None
            else str(jsonc.get_value(text, (*self.keys, "command")) or "")
        )


@dataclass(frozen=True)
class Setting(Entry):
    """A top-level JSON setting whose value is the program's path."""

    name: str

    def add(self, text: str, program: str) -> str:
        return jsonc.set_value(text, [self.name], program)

    def remove(self, text: str) -> str:
        return jsonc.remove_key(text, [self.name])

    def get_program(self, text: str) -> str | None:
        return str(value) if (value := jsonc.get_value(text, [self.name])) else None


@dataclass(frozen=True)
class PluginFile(Entry):
    """A copy of the resource `name` of `package`. Its host loads it automatically, so no user's file is edited."""

    package: str
    name: str

    def add(self, text: str, program: str) -> str:
        if text and self.get_program(text) is None:
            raise UserError("`afterword setup` did not write it. Move or rename it.")
        source = files(self.package).joinpath(self.name).read_text(encoding="utf-8")
        return _PROGRAM_LINE.sub(
            lambda match: f"{match[1]} afterword = {json.dumps(program, ensure_ascii=False)}", source
        )

    def remove(self, text: str) -> str:
        return ""

    def get_program(self, text: str) -> str | None:
        match = _PROGRAM_LINE.search(text)
        return re.sub(r"\\(.)", r"\1", match[2][1:-1]) if match else None
