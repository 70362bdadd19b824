"""Runs a command line. It loads only what the chosen subcommand needs."""

import importlib
import io
import os
import sys
from typing import NoReturn

from afterword.errors import UserError
from afterword.logs import configure_logging
from afterword.operations import Operation
from afterword.session.reporting import describe_error
from afterword.storage.database import checkpoint_durable_databases
from afterword_acp import arguments, terminal
from afterword_acp.cli.commands import SUBCOMMANDS, get_commands


def run_command_line() -> NoReturn:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if (stream := getattr(sys, name)) is None:  # As after `2>&-`.
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115
        elif mode == "w" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        status = _run_command(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # As after `| head`.
        status = 0
    except KeyboardInterrupt:
        status = 130
    except Exception as error:
        print(f"afterword: {terminal.strip_control_characters(describe_error(error))}", file=sys.stderr)
        status = 1
    checkpoint_durable_databases()
    # All writes are on disk by now. A normal exit would join threads that are blocked in a read or in the model.
    os._exit(status)


def _run_command(argv: list[str]) -> int:
    if argv[1:] and argv[0] == "help":
        argv = [*argv[1:], "--help"]
    first = argv[0] if argv else "--help"
    if first not in SUBCOMMANDS and (match := arguments.find_operation(argv)):
        return _run_operation(*match)
    configure_logging()
    if first in SUBCOMMANDS:
        module, summary = SUBCOMMANDS[first]
        parser = arguments.Parser(prog=f"afterword {first}", description=summary, allow_abbrev=False)
        return int(importlib.import_module(module).main(parser, argv[1:]))
    if first == "--version":
        from importlib.metadata import version

        print(f"afterword {version('afterword')}")
        return 0
    group = first if first in arguments.GROUPS else ""
    commands = get_commands(group)
    requested = [*argv, "--help"][bool(group)]
    if requested not in ("-h", "--help", "help"):
        from difflib import get_close_matches

        suggestion = "".join(f" Did you mean `{name}`?" for name in get_close_matches(requested, commands, 1))
        raise UserError(
            f"there is no command `{requested}`.{suggestion} `afterword {group + ' ' * bool(group)}--help` lists them."
        )
    print(f"usage: afterword {group + ' ' * bool(group)}COMMAND [--help]\n\n{arguments.format_command_list(commands)}")
    return 0


def _run_operation(operation: Operation, argv: list[str]) -> int:
    if operation.function.__module__ != "afterword.operations.code":  # Only these log solely through `get_logger`.
        configure_logging()
    if (values := arguments.match_positionals(operation, [each for each in argv if each != "--json"])) is None:
        parser = arguments.build_parser(operation, "afterword ")
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        values = arguments.parse_arguments(parser, operation, argv)
    as_json = values.pop("json", "--json" in argv)
    terminal.check_encoding(argv)
    return terminal.print_result(operation.run(terminal.create_caller(), values), as_json=as_json)
