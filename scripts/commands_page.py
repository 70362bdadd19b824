"""Writes docs/commands.md from the commands' own parsers. A test fails when the page is out of date."""

import argparse
from pathlib import Path

from afterword.operations import OPERATIONS
from afterword_acp import arguments
from afterword_acp.cli.commands import CONVERSATION_ONLY_OPERATIONS, SUBCOMMANDS
from afterword_acp.cli.completion import get_parser
from afterword_acp.proxy.commands import PROMPT_COMMANDS

PAGE = Path(__file__).resolve().parents[1] / "docs/commands.md"
HEAD = """# Commands

<!-- Written by scripts/commands_page.py. -->

To look up a command's options, find it below or run `afterword COMMAND --help`. An error prints its cause on stderr
and exits with 1. Paths are relative to the workspace root.
"""
OPERATIONS_HEAD = """
## Operations

Each takes `--json`, and is also a slash command in an ACP editor (`/callers NAME`, `/memory list`). There, free text is
taken as typed, with options before or after it.
"""


def render_page() -> str:
    interfaces = [
        _render_section(f"afterword {name}", summary, get_parser(name)) for name, (_, summary) in SUBCOMMANDS.items()
    ]
    operations = [
        _render_section(f"afterword {name}", operation.summary, arguments.build_parser(operation, ""))
        for name, operation in sorted(OPERATIONS.items())
        if name not in CONVERSATION_ONLY_OPERATIONS
    ]
    slash_summaries = {name: OPERATIONS[name].summary for name in CONVERSATION_ONLY_OPERATIONS} | PROMPT_COMMANDS
    slash_section = "\n## Only as slash commands\n\n" + "".join(
        f"- `/{name}`: {description}\n" for name, description in slash_summaries.items()
    )
    return "".join([HEAD, "\n## Interfaces\n", *interfaces, OPERATIONS_HEAD, *operations, slash_section])


def _render_section(name: str, summary: str, parser: argparse.ArgumentParser) -> str:
    lines = []
    for action in parser._actions:
        if action.dest != "help" and action.help != argparse.SUPPRESS:
            value = action.metavar or action.dest.upper()
            usage = " ".join([*action.option_strings[-1:], *[str(value)] * (action.nargs != 0)])
            choices = action.choices and f"({', '.join(map(str, action.choices))})"
            lines.append(f"- `{usage}` {' '.join(filter(None, [action.help, choices]))}".rstrip() + "\n")
    return f"\n### `{name}`\n\n{summary}\n" + "\n" * bool(lines) + "".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render_page(), encoding="utf-8")
