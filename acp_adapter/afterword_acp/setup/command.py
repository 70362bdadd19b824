"""`afterword setup`."""

import argparse
import difflib
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from afterword.errors import UserError
from afterword.operations import Result
from afterword.text.redaction import redact
from afterword_acp.setup.editors import EDITORS, get_executable_path
from afterword_acp.setup.files import SettingsFile
from afterword_acp.setup.first_import import offer_import
from afterword_acp.setup.terminal_agents import TERMINAL_AGENTS, list_installed_agents
from afterword_acp.terminal import print_result, strip_control_characters

_TARGETS = EDITORS | TERMINAL_AGENTS


@dataclass(frozen=True)
class FileOutcome:
    editor: str
    path: str
    action: str  # create, change, delete, or none.
    backup: str = ""
    diff: str = ""  # Set only in a dry run.
    problem: str = ""


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument(
        "editor",
        nargs="?",
        type=str.lower,
        choices=list(_TARGETS),
        help="an editor or agent; if left out, every editor that is found",
    )
    parser.add_argument("--dry-run", action="store_true", help="show the changes, and write nothing")
    parser.add_argument("--undo", action="store_true", help="remove Afterword's entries, keeping your later changes")
    parser.add_argument(
        "--import",
        action="store_true",
        dest="imports",
        help="also import the agent's existing conversations, without asking",
    )
    parser.add_argument("--folder", type=Path, help="its settings directory, if it is not the default one")
    parser.add_argument("--json", action="store_true", help="print what was done as JSON")
    options = parser.parse_args(argv)
    directory = options.folder.expanduser().absolute() if options.folder else None
    if directory and not options.editor:
        raise UserError("Name the editor that --folder belongs to.")
    if directory and not directory.is_dir():
        raise UserError(f"{directory} is not a directory.")
    if options.imports and (options.editor not in TERMINAL_AGENTS or options.undo or options.dry_run):
        raise UserError(f"--import needs one of {', '.join(TERMINAL_AGENTS)}, and neither --undo nor --dry-run.")
    lines, outcomes = [], []
    # Harness's web UI would serve one repository's memory to every workspace in its page, so it is opt-in.
    default_editors = [name for name in EDITORS if name != "harness" or options.undo]
    default_editors += list_installed_agents() if options.undo else []
    for name in [options.editor] if options.editor else default_editors:
        editor = _TARGETS[name]
        if editor_outcomes := [
            _apply_change(name, file, options.undo, options.dry_run) for file in editor.list_files(directory)
        ]:
            outcomes += editor_outcomes
            lines += [
                editor.title,
                *(_format_outcome(outcome, options.undo, options.dry_run) for outcome in editor_outcomes),
            ]
            if (
                not options.undo
                and not options.dry_run
                and any(outcome.action != "none" for outcome in editor_outcomes)
            ):
                lines.append(f"  {editor.find_missing_requirement() or editor.next_step}")
    if not outcomes:
        missing = f"No settings of {_TARGETS[options.editor].title} were" if options.editor else "No editor was"
        raise UserError(f"{missing} found. Start it once, or give its settings directory with --folder.")
    failed = any(outcome.problem for outcome in outcomes)
    status = print_result(
        Result("\n".join(lines), [asdict(outcome) for outcome in outcomes], failed), as_json=options.json
    )
    if options.editor in TERMINAL_AGENTS and not (options.undo or options.dry_run or failed):
        # opencode keeps its conversations apart from its settings.
        data_directory = None if options.editor == "opencode" else directory
        for line in offer_import(
            options.editor, data_directory, is_accepted=options.imports, is_interactive=not options.json
        ):
            print(strip_control_characters(line), file=sys.stderr if options.json else sys.stdout)
    return status


def _apply_change(editor: str, file: SettingsFile, undo: bool, dry_run: bool) -> FileOutcome:
    """Reports an error in the outcome's `problem`, so that the other files are still processed."""
    try:
        before = file.read()
        after = file.remove_entry(before) if undo else file.add_entry(before, get_executable_path())
        if after == before:
            if not undo and not dry_run:
                file.mark_user_owned()
            return FileOutcome(editor, str(file.path), "none")
        action = "create" if before is None else "delete" if after is None else "change"
        if dry_run:
            return FileOutcome(editor, str(file.path), action, diff=_format_diff(before, after))
        return FileOutcome(editor, str(file.path), action, backup=str(file.write(after, undoing=undo) or ""))
    except (UserError, OSError) as error:
        return FileOutcome(editor, str(file.path), "none", problem=str(error))


def _format_diff(before: bytes | None, after: bytes | None) -> str:
    """Redacted, since settings contain API keys and users paste this output into bug reports."""
    if b"\0" in (before or b"") + (after or b""):
        return "(binary)"
    old, new = (redact((content or b"").decode("utf-8-sig")).splitlines() for content in (before, after))
    return "\n".join(list(difflib.unified_diff(old, new, lineterm="", n=1))[2:])


def _format_outcome(outcome: FileOutcome, undo: bool, dry_run: bool) -> str:
    if outcome.problem:
        return f"  Left {outcome.path} untouched: {outcome.problem}"
    if outcome.action == "none":
        return f"  {'Nothing to undo in' if undo else 'Already set up in'} {outcome.path}"
    if dry_run:
        return "\n    ".join([f"  Would {outcome.action} {outcome.path}", *outcome.diff.splitlines()])
    return f"  {outcome.action.title()}d {outcome.path}" + f"\n    Backup: {outcome.backup}" * bool(outcome.backup)
