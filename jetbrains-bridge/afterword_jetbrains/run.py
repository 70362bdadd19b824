"""`afterword jetbrains`: what an External Tool runs. It turns the IDE's macros into an ordinary command."""

import argparse
import re
import sys
from contextlib import closing, redirect_stdout, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from afterword.errors import UserError
from afterword.operations import OPERATIONS, Caller
from afterword.operations.recall import parse_attachments
from afterword.recall.router import parse_question
from afterword.workspace.files import read_text
from afterword_acp.arguments import Parser
from afterword_acp.ask import command as ask_command
from afterword_acp.ask import last_ask
from afterword_acp.terminal import create_caller, print_result
from afterword_jetbrains.links import LinkingWriter


@dataclass(frozen=True)
class Selection:
    """1-based, with columns in UTF-16 code units (a tab is one). With nothing selected, both ends are the caret."""

    line: int
    column: int
    end_line: int
    end_column: int

    @property
    def is_empty(self) -> bool:
        return (self.line, self.column) == (self.end_line, self.end_column)

    @property
    def lines(self) -> str:
        """A selection of whole lines ends at the start of the next, which is excluded."""
        return f"{self.line}:{max(self.line, self.end_line - (self.end_column == 1))}"


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument(
        "tool", choices=["ask", "follow-up", "callers", "references", "review", "remember", "decisions"]
    )
    parser.add_argument("--project", type=Path, default=Path(), help="the project directory, as the IDE gives it")
    parser.add_argument("--file", default="", help="the current file")
    parser.add_argument("--selection", type=_parse_selection, help="LINE:COLUMN:LINE:COLUMN")
    # The IDE splits the prompt at each quoted phrase in it.
    separator_index = argv.index("--") if "--" in argv else len(argv)
    options, text = parser.parse_args(argv[:separator_index]), " ".join(argv[separator_index + 1 :]).strip()
    caller = create_caller()
    if options.tool == "review" and options.file and (repository := caller.project.find_repository(options.file)):
        caller = replace(caller, project=repository.project)
    console = LinkingWriter(sys.stdout, options.project.absolute(), caller.project.workspace.root)
    with closing(console), redirect_stdout(console):
        return _run_tool(caller, options.tool, options.file, options.selection, text)


def _run_tool(caller: Caller, tool: str, file: str, selection: Selection | None, text: str) -> int:
    if (
        tool == "ask"
        and selection
        and not selection.is_empty
        and (question := parse_question(text))
        and not question.subject
    ):
        with suppress(UserError):  # Resolve "this" to the selected name, which a line range cannot identify.
            answer = OPERATIONS[question.kind].run(caller, {"symbol": _find_symbol(caller, file, selection)})
            last_ask.save_state(caller, last_ask.LastAsk.from_lookup(answer))
            return print_result(answer, as_json=False)
    if tool in ("ask", "follow-up"):
        selection_flags = [f"--file={file}", f"--lines={selection.lines if selection else ''}"]
        return ask_command.main(Parser(), [*selection_flags, *["--continue"] * (tool == "follow-up"), "--", text])
    if tool == "remember":
        # The IDE always reports a caret position, so only a non-empty selection anchors the note.
        anchor = {"file": file, "lines": selection.lines} if selection and not selection.is_empty else {}
        arguments = {"text": text, **anchor}
    elif tool == "review":
        arguments = {}
    elif not file:
        raise UserError("Open a file in the editor first.")
    elif tool == "decisions":
        arguments = {"path": file}
    else:
        arguments = {"symbol": _find_symbol(caller, file, selection)}
        print(f"{'Calls' if tool == 'callers' else 'References'} to {arguments['symbol']}")
    return print_result(OPERATIONS[tool].run(caller, arguments), as_json=False)


def _parse_selection(macros: str) -> Selection | None:
    """Outside an editor, each macro is empty."""
    numbers = [int(number) for number in macros.split(":") if number]
    return Selection(*numbers) if numbers else None


def _find_symbol(caller: Caller, file: str, selection: Selection | None) -> str:
    """The selected name, else the definition around the caret."""
    if selection:
        path = parse_attachments(caller, file, None)[0].path
        caller.wait_for_index()
        enclosing = caller.project.create_anchor_resolver().find_selected_definitions(
            path, (selection.line, selection.line)
        )
        name = _get_selected_name(read_text(caller.project.workspace.root, path) or "", selection)
        defined_here = [
            definition
            for definition in enclosing
            if definition.line == selection.line and definition.name.split(".")[-1] == name
        ]
        if name and not defined_here:
            return name
        if enclosing:
            return (defined_here or enclosing)[0].symbol
    raise UserError("Select a name, or put the caret inside a function.")


def _get_selected_name(source: str, selection: Selection) -> str:
    if selection.line != selection.end_line:
        return ""
    line = "".join(source.split("\n")[selection.line - 1 : selection.line])
    code_units = line.encode("utf-16-le")
    span = tuple(
        len(code_units[: 2 * (column - 1)].decode("utf-16-le", "ignore"))
        for column in (selection.column, selection.end_column)
    )
    return next((name[0] for name in re.finditer(r"[\w$]+", line) if name.span() == span), "")
