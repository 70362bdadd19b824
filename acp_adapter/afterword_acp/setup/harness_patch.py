"""Afterword's plugin and MCP server as rows of Harness's `cordis.patch.yml`.

The text is edited at the parser's offsets. Loading and dumping it would lose comments and `!!js` expressions.
"""

import json
import re
from typing import override

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from afterword.errors import UserError
from afterword_acp.agents.harness.plugin_events import PLUGIN_PATH
from afterword_acp.setup.files import Entry


class _Row(Entry):
    """A row whose `config.command` is Afterword's program."""

    row_id: str
    module: str
    options: tuple[tuple[str, object], ...] = ()  # The rest of `config`.

    def add(self, text: str, program: str) -> str:
        patches = _parse_patches(text)
        if command := _find_command(patches, self.row_id):
            return _replace_value(text, command, program)
        patch = {
            "insert": [{"id": self.row_id, "name": self.module, "config": dict(self.options) | {"command": program}}]
        }
        block = yaml.safe_dump([patch], sort_keys=False, allow_unicode=True, width=10_000)
        if patches is None:
            return _validate_edit(f"{text.rstrip()}\n{block}".lstrip())
        start, end = patches.start_mark.index, patches.end_mark.index
        if not patches.value:
            return _validate_edit(text[:start] + block.rstrip() + text[end:])
        if patches.flow_style:
            return _validate_edit(f"{text[: start + 1]}{_format_flow_style(patch)}, {text[start + 1 :]}")
        indented = "".join(" " * patches.start_mark.column + line for line in block.splitlines(keepends=True))
        return _validate_edit(text[:end] + "\n" * (not text[:end].endswith("\n")) + indented + text[end:])

    def remove(self, text: str) -> str:
        patches = _parse_patches(text)
        if patches is None or not (found := _find_row(patches, self.row_id)):
            return text
        patch, rows, row = found
        if len(rows.value) > 1:
            return _validate_edit(_remove_item(text, rows, row))
        # Harness requires a list, even an empty one.
        emptied = len(patches.value) == 1 and not patches.flow_style
        return _validate_edit(_remove_item(text, patches, patch, "[]\n" * emptied))

    def get_program(self, text: str) -> str | None:
        return str(command.value) if (command := _find_command(_parse_patches(text), self.row_id)) else None


class McpRow(_Row):
    row_id, module = "mcp-afterword", "@deepseek-ai/dsh-mcp-client"
    options = (("transport", "stdio"), ("serverName", "afterword"), ("command", ""), ("args", ["mcp"]))


class PluginRow(_Row):
    row_id, module = "afterword", str(PLUGIN_PATH)

    @override
    def add(self, text: str, program: str) -> str:
        """Also updates the plugin's path, which changes when Afterword is installed in another environment."""
        found = _find_row(_parse_patches(text := super().add(text, program)), self.row_id)
        name = _get_field(found[2] if found else None, "name")
        return _replace_value(text, name, self.module) if name else text


def _replace_value(text: str, node: Node, value: str) -> str:
    if node.value == value:
        return text
    return text[: node.start_mark.index] + _format_flow_style(value) + text[node.end_mark.index :]


def _parse_patches(text: str) -> SequenceNode | None:
    try:
        patches = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        location = f" at line {mark.line + 1}" if mark else ""
        raise UserError(f"it is not valid YAML{location}: {getattr(error, 'problem', error)}.") from None
    if patches is not None and not isinstance(patches, SequenceNode):
        raise UserError("it is not a YAML list.")
    return patches


def _validate_edit(text: str) -> str:
    try:
        _parse_patches(text)
    except UserError:
        raise UserError("its YAML is laid out in a way that can't be edited safely.") from None
    return text


def _get_field(node: Node | None, name: str) -> Node | None:
    pairs = node.value if isinstance(node, MappingNode) else []
    return next((value for key, value in pairs if key.value == name), None)


def _find_row(patches: SequenceNode | None, row_id: str) -> tuple[Node, SequenceNode, Node] | None:
    """Returns (the patch that inserts `row_id`, its list of rows, the row)."""
    for patch in patches.value if patches else []:
        if isinstance(rows := _get_field(patch, "insert"), SequenceNode):
            for row in rows.value:
                if (name := _get_field(row, "id")) and name.value == row_id:
                    return patch, rows, row
    return None


def _find_command(patches: SequenceNode | None, row_id: str) -> ScalarNode | None:
    if not (found := _find_row(patches, row_id)):
        return None
    if not isinstance(command := _get_field(_get_field(found[2], "config"), "command"), ScalarNode):
        raise UserError(f"its row `{row_id}` has no command. Remove that row.")
    return command


def _remove_item(text: str, sequence: SequenceNode, item: Node, replacement: str = "") -> str:
    start = item.start_mark.index
    if sequence.flow_style:
        return text[:start] + re.sub(r"\A\s*, ?", "", text[item.end_mark.index :])
    # A block node's end mark is after its trailing comments, which belong to the next item. Use its last leaf's.
    while not isinstance(item, ScalarNode) and not getattr(item, "flow_style", True):
        item = item.value[-1][1] if isinstance(item, MappingNode) else item.value[-1]
    first_line = text.rfind("\n", 0, text.rindex("-", 0, start)) + 1
    return text[:first_line] + replacement + text[item.end_mark.index - 1 :].partition("\n")[2]


def _format_flow_style(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
