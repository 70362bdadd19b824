"""Slash commands. The proxy answers them itself, so they work in any ACP editor and cost no tokens."""

import re
import shlex
from dataclasses import dataclass
from functools import partial

from afterword.errors import UserError
from afterword.operations import OPERATIONS, Caller, Operation
from afterword.text.markdown import format_code_block
from afterword_acp import arguments
from afterword_acp.jsonrpc import Message

MAX_OUTPUT_LENGTH, MAX_OPTIONS_LENGTH = 20_000, 5000
# These commands send a generated prompt to the agent.
PROMPT_COMMANDS = {
    "reflect": "Have the agent reason over a wider recall, with citations.",
    "distill": "Have the agent turn recent conversations into notes. Off until `distill_per_day` is set.",
}
# `/afterword NAME` runs our command even if the agent has one of the same name.
PREFIX = "afterword"


@dataclass(frozen=True)
class SlashCommand:
    name: str  # Empty for the list of commands.
    argument_text: str

    @property
    def accepts_mentions(self) -> bool:
        """For other commands, a file that the editor attaches automatically would be a surplus argument."""
        if not (operation := OPERATIONS.get(self.name)):
            return self.name == "reflect"
        return operation.has_free_text or (
            not self.argument_text and any(each.required for each in operation.parameters)
        )


def merge_commands(agent_commands: list[Message]) -> list[Message]:
    """The agent's commands, then those of ours whose names the agent does not use."""
    agent_names = {command.get("name") for command in agent_commands}
    summaries = _get_summaries() | {PREFIX: "List Afterword's commands, or run one whose name the agent also uses."}
    return agent_commands + [
        {"name": name, "description": summary} | ({"input": {"hint": hint}} if (hint := _get_input_hint(name)) else {})
        for name, summary in summaries.items()
        if name not in agent_names
    ]


def parse_command(text: str, agent_commands: list[Message]) -> SlashCommand | None:
    match = re.match(rf"\s*/(?:({PREFIX})(?:\s+|$))?([\w-]*)(?:\s+|$)", text)
    if not match:
        return None
    is_unshadowed = match[2] in _get_summaries() and all(command.get("name") != match[2] for command in agent_commands)
    return SlashCommand(match[2], text[match.end() :].strip()) if match[1] or is_unshadowed else None


def run_command(command: SlashCommand, caller: Caller) -> tuple[str, object]:
    """Returns the output as Markdown, and the operation's data."""
    subcommand, rest = [*command.argument_text.split(maxsplit=1), "", ""][:2]
    operation = OPERATIONS.get(f"{command.name} {subcommand}") or OPERATIONS.get(command.name)
    if not operation:
        group = command.name if command.name in arguments.GROUPS else ""
        return format_code_block(
            arguments.format_command_list(arguments.get_summaries(group) if group else _get_summaries())
        ), None
    parser = arguments.build_parser(operation, "/", partial(arguments.Parser, add_help=False))
    rest = rest if " " in operation.name else command.argument_text
    if rest in ("-h", "--help"):
        return format_code_block(parser.format_help()), None
    result = operation.run(caller, arguments.parse_arguments(parser, operation, _split_arguments(operation, rest)))
    text = result.text
    if len(text) > MAX_OUTPUT_LENGTH:
        whole_lines = text[:MAX_OUTPUT_LENGTH].rpartition("\n")[0]
        text = f"{whole_lines}\n… `afterword {operation.name}` in a terminal prints the rest."
    return text if operation.name == "summarize" else format_code_block(text), result.data


def _split_arguments(operation: Operation, text: str) -> list[str]:
    """Splits `text` like a shell, up to the free-text argument, which is kept verbatim."""
    lexer = _create_lexer(text)
    takes_value = {f"--{each.name.replace('_', '-')}": each.type is not bool for each in operation.parameters}
    leading_positional_count = sum(each.positional for each in operation.parameters) - 1
    options: list[str] = []
    positional: list[str] = []
    try:
        while rest := text[lexer.instream.tell() :].strip():  # type: ignore[attr-defined]
            is_option = re.split(r"[\s=]", rest, maxsplit=1)[0] in takes_value
            if operation.has_free_text and not is_option and len(positional) == leading_positional_count:
                prose, trailing = _split_trailing_options(rest, takes_value)
                return [*options, *trailing, "--", *positional, prose]
            token = lexer.get_token() or ""
            if is_option:
                options += [token, lexer.get_token() or ""] if takes_value.get(token) else [token]
            else:
                positional.append(token)
    except ValueError as error:
        raise UserError(f"{error}.") from None
    return [*positional, *options]


def _split_trailing_options(text: str, takes_value: dict[str, bool]) -> tuple[str, list[str]]:
    """Separates free text from the options at its very end."""
    value = r"""(?:"[^"]*"|'[^']*'|[^\s"']+)"""
    option = "|".join(rf"{name}[ =]{value}" if valued else name for name, valued in takes_value.items())
    trailing = re.search(rf"(?:\s(?:{option}))+$", text[-MAX_OPTIONS_LENGTH:])
    return (text.removesuffix(trailing[0]).rstrip(), list(_create_lexer(trailing[0]))) if trailing else (text, [])


def _create_lexer(text: str) -> shlex.shlex:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""  # A backslash is part of a Windows path.
    return lexer


def _get_summaries() -> dict[str, str]:
    return arguments.get_summaries() | PROMPT_COMMANDS


def _get_input_hint(name: str) -> str:
    if name in arguments.GROUPS:
        return " | ".join(arguments.get_summaries(name))
    parameters = OPERATIONS[name].parameters if name in OPERATIONS else []
    return "a question" if name == "reflect" else next((each.help for each in parameters if each.positional), "")
