"""The read-only editor and hook checks of `afterword doctor`."""

import os
import shutil
from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from afterword.config import get_data_directory
from afterword.errors import UserError
from afterword_acp import hook_status
from afterword_acp.setup.editors import EDITORS, get_executable_path
from afterword_acp.setup.files import SettingsFile
from afterword_acp.setup.terminal_agents import TERMINAL_AGENTS, list_installed_agents

Finding = tuple[Literal["ok", "note", "fault"], str]


def check_editors(_: object) -> Iterator[Finding]:
    files_by_editor = {name: files for name, editor in EDITORS.items() if (files := editor.list_files())}
    if not files_by_editor:
        yield "note", "none was found. For one in a non-default location: `afterword setup EDITOR --folder FOLDER`."
    for name, files in files_by_editor.items():
        title, remedy = EDITORS[name].title, f"`afterword setup {name}`"
        findings = [finding for file in files if (finding := _check_file(file, remedy))]
        if len(findings) == len(files) and all(text.startswith("not set up") for _, text in findings):
            findings = [("note", f"not set up. Run {remedy}.")]
        if missing_requirement := EDITORS[name].find_missing_requirement():
            findings.append(("note", missing_requirement))
        for status, text in findings or [("ok", "set up")]:
            yield status, f"{title}: {text}"


def check_hooks(_: object) -> Iterator[Finding]:
    """Settings alone prove nothing: an agent silently skips a hook that the user has not trusted."""
    installed = list_installed_agents()
    for name, agent in TERMINAL_AGENTS.items():
        findings = [
            finding for file in agent.list_files() if (finding := _check_file(file, f"`afterword setup {name}`"))
        ]
        findings = findings + list(_check_activity(name, agent.next_step)) if name in installed else findings[:1]
        yield from ((status, f"{agent.title}: {text}") for status, text in findings)
    # The proxy loads Harness's plugin without any set-up.
    yield from ((status, f"{EDITORS['harness'].title}: {text}") for status, text in _check_activity("harness"))


def _check_activity(agent: str, next_step: str = "") -> Iterator[Finding]:
    """Without `next_step`, a hook that has never fired is not reported."""
    data_directory = str(get_data_directory())
    if fired_at := hook_status.read_fired_time(data_directory, agent):
        yield "ok", f"a hook last fired at {_format_time(fired_at)}"
    elif next_step:
        yield "note", f"set up, but no hook has fired yet. {next_step}"
    if error := hook_status.read_error(data_directory, agent):
        yield "note", f"last error, at {_format_time(error[0])}: {error[1]}"


def _format_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d %H:%M:%S}"


def _check_file(file: SettingsFile, remedy: str) -> Finding | None:
    try:
        if not (program := file.get_program()):
            return "note", f"not set up in {file.path}. Run {remedy}."
        if not (executable := shutil.which(os.path.expanduser(program))):
            return "fault", f"{file.path} starts {program}, which is not there. Run {remedy}."
        if not os.path.samefile(executable, get_executable_path()):
            return "note", f"{file.path} starts another Afterword, {program}. For this one, run {remedy}."
        if file.add_entry(content := file.read(), program) != content:
            return "note", f"{file.path} is out of date. Run {remedy}."
    except (UserError, OSError) as error:
        return "note", f"{file.path} can't be checked: {error} Correct that, then run {remedy}."
    return None
