"""Builds argument parsers from operations, for the command line and for slash commands."""

import argparse
from collections.abc import Callable
from typing import Any, NoReturn

from afterword.errors import UserError
from afterword.operations import OPERATIONS, Operation

OPERATIONS.add_module("afterword_acp.pipelines.operations")

GROUPS = {
    "memory": "List, edit, forget, import and export what is remembered.",
    "pipeline": "List, inspect and start Harness.io pipeline runs.",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}\n{self.format_usage().strip()}")


def find_operation(argv: list[str]) -> tuple[Operation, list[str]] | None:
    """Returns the operation whose name starts `argv`, and the remaining arguments."""
    length = 2 if argv and argv[0] in GROUPS else 1
    operation = OPERATIONS.get(" ".join(argv[:length]))
    return (operation, argv[length:]) if operation else None


def match_positionals(operation: Operation, argv: list[str]) -> dict[str, Any] | None:
    """The arguments if `argv` is exactly one string for each positional parameter. Building a parser takes 10 ms."""
    parameters = [parameter for parameter in operation.parameters if parameter.positional]
    if len(argv) != len(parameters) or any(argument.startswith("-") for argument in argv):
        return None
    if any(parameter.type is not str or parameter.choices for parameter in parameters):
        return None
    return {parameter.name: argument for parameter, argument in zip(parameters, argv, strict=True)}


def build_parser(operation: Operation, prefix: str, parser_class: Callable[..., Parser] = Parser) -> Parser:
    parser = parser_class(prog=f"{prefix}{operation.name}", description=operation.summary, allow_abbrev=False)
    for parameter in operation.parameters:
        options: dict[str, Any] = {"help": parameter.help}
        if parameter.type is bool:
            options["action"] = "store_true"
        elif parameter.type is list:
            options |= {"action": "extend", "type": lambda text: text.split(","), "metavar": "A,B"}
        else:
            options |= {"type": parameter.type, "choices": parameter.choices or None}
        if parameter.name == operation.free_text_parameter:
            options |= {"nargs": "+"} if parameter.required else {"nargs": "*", "default": []}
        elif parameter.positional and not parameter.required:
            options["nargs"] = "?"
        parser.add_argument(
            parameter.name if parameter.positional else f"--{parameter.name.replace('_', '-')}", **options
        )
    return parser


def parse_arguments(parser: Parser, operation: Operation, argv: list[str]) -> dict[str, Any]:
    arguments = vars(parse_intermixed(parser, argv))
    if prose := operation.free_text_parameter:
        arguments[prose] = " ".join(arguments[prose] or ())
    return arguments


def parse_intermixed(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    """Accepts options anywhere in `argv` before a `--`."""
    return parser.parse_args(argv) if "--" in argv else parser.parse_intermixed_args(argv)


def format_command_list(summaries: dict[str, str]) -> str:
    width = max(map(len, summaries)) + 2
    return "\n".join(f"  {name:{width}}{summary}" for name, summary in summaries.items())


def get_summaries(group: str = "") -> dict[str, str]:
    """Maps each command of `group` to its summary. An empty `group` gives the top-level commands."""
    group_summaries = {
        name.rpartition(" ")[2]: operation.summary
        for name, operation in OPERATIONS.items()
        if name.rpartition(" ")[0] == group
    }
    return group_summaries if group else group_summaries | GROUPS
