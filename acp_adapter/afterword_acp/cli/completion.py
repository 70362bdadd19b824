"""`afterword completion`. The shell queries the parsers at each Tab, so a saved script never goes stale."""

import argparse
import importlib
from contextlib import suppress
from typing import Any, NoReturn

from afterword_acp import arguments
from afterword_acp.cli.commands import SUBCOMMANDS, get_commands

# Each script completes file names if there is no candidate.
SCRIPTS = {
    "bash": r"""_afterword() {
  local IFS=$'\n'
  COMPREPLY=($("$1" completion -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null | cut -f1))
}
complete -o default -F _afterword afterword""",
    "zsh": r"""_afterword() {
  local -a offers
  offers=(${(f)"$(${~words[1]} completion -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  offers=("${(@)offers/$'\t'/:}")
  if (( $#offers )); then _describe afterword offers; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
compdef _afterword afterword""",
    "fish": """function __afterword
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  set -l offers ($words[1] completion -- $words[2..] "$current" 2>/dev/null)
  if set -q offers[1]; printf '%s\\n' $offers; else; __fish_complete_path "$current"; end
end
complete -c afterword -f -a '(__afterword)'""",
}
INSTALL_HELP = """Add one line to your shell's start-up file:
  ~/.bashrc                    eval "$(afterword completion bash)"
  ~/.zshrc                     eval "$(afterword completion zsh)"
  ~/.config/fish/config.fish   afterword completion fish | source"""


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    if argv[:1] == ["--"]:  # Called by a script with the arguments typed so far. The last is incomplete.
        *typed, current = argv[1:] or [""]
        for candidate, summary in get_completions(typed, current).items():
            if candidate.startswith(current):
                print(f"{candidate}\t{summary}".strip())
        return 0
    parser.epilog, parser.formatter_class = INSTALL_HELP, argparse.RawDescriptionHelpFormatter
    parser.add_argument("shell", choices=list(SCRIPTS))
    print(SCRIPTS[parser.parse_args(argv).shell])
    return 0


def get_completions(typed: list[str], current: str) -> dict[str, str]:
    """Maps each candidate for the argument after `typed` to its summary. `current` is its prefix so far."""
    if match := arguments.find_operation(typed):
        return _get_parser_completions(
            arguments.build_parser(match[0], ""), match[1], current, {"--json": "print the result as JSON"}
        )
    if typed and typed[0] in SUBCOMMANDS:
        return _get_parser_completions(get_parser(typed[0]), typed[1:], current, {})
    group = " ".join(typed)
    if group and group not in arguments.GROUPS:
        return {}
    if current.startswith("-"):
        return {"--help": "list the commands"} | ({} if group else {"--version": "print the version"})
    return get_commands(group)


def _get_parser_completions(
    parser: argparse.ArgumentParser, typed: list[str], current: str, extra_options: dict[str, str]
) -> dict[str, str]:
    options = {flag: action for action in parser._actions for flag in action.option_strings}
    positionals = [action for action in parser._actions if not action.option_strings]
    pending_option: argparse.Action | None = None
    for index, argument in enumerate(typed):
        if argument == "--":
            return {}
        if pending_option:
            pending_option = None
        elif argument.startswith("-"):
            pending_option = options[argument] if argument in options and options[argument].nargs != 0 else None
        elif (
            positionals and isinstance(subparsers := positionals[0].choices, dict) and argument in subparsers
        ):  # Subcommands.
            return _get_parser_completions(subparsers[argument], typed[index + 1 :], current, extra_options)
        elif positionals and positionals[0].nargs in (None, "?"):
            positionals.pop(0)
    if not pending_option and (current.startswith("-") or not positionals):
        visible = {flag: action.help or "" for flag, action in options.items() if action.help != argparse.SUPPRESS}
        return {flag: summary for flag, summary in visible.items() if flag.startswith("--")} | extra_options
    return dict.fromkeys(map(str, (pending_option or positionals[0]).choices or ()), "")


class _ParserReady(Exception):
    """The subcommand has added all its arguments."""


class _CapturingParser(arguments.Parser):
    """Interrupts a subcommand's `main` after it has added its arguments, when it starts to parse."""

    def parse_known_args(self, *_: Any, **__: Any) -> NoReturn:
        raise _ParserReady

    parse_known_intermixed_args = parse_known_args


def get_parser(command: str) -> argparse.ArgumentParser:
    parser = _CapturingParser()
    with suppress(_ParserReady):
        importlib.import_module(SUBCOMMANDS[command][0]).main(parser, ["--help"])
        raise AssertionError(f"`{command}` did not parse its arguments.")
    return parser
