"""Times each operation as a CLI process, and as a slash command of a running proxy."""

import os
import re
import shutil
import tempfile
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from afterword.memory.decisions.standing import get_standing
from afterword.memory.store.file import MemoryFile
from afterword.memory.store.notes import NoteStore
from afterword.workspace.identity import find_workspace
from driver import start_proxy
from support.postgres import Postgres
from timing import AFTERWORD, get_last_name, get_symbol, report_times, run_program, time_call

RUN_COUNT = 9
QUESTIONS = {
    "where": lambda question: ["where", get_last_name(question)],
    **{name: lambda question, name=name: [name, question["path"]] for name in ("outline", "importers", "decisions")},
    **{
        name: lambda question, name=name: [name, get_symbol(question)]
        for name in ("callers", "references", "callees", "subclasses", "impact")
    },
    "changed": lambda question: ["changed", get_symbol(question)],
    "recall": lambda question: ["recall", question["text"].lstrip("-")],
    "summarize": lambda question: ["summarize", str(Path(question["path"]).parent)],
    **{f"memory {name}": lambda _, name=name: ["memory", name] for name in ("list", "chats", "conflicts")},
    "index, unchanged": lambda _: ["index"],
}
# Ends with a purge, so that the workspace's memory is unchanged afterwards.
NOTE_STEPS = ["show", "edit --reason latency", "pin", "share", "history", "forget", "undo", "purge --yes"]


def time_cli(root, questions, _):
    run_command = partial(run_program, root, AFTERWORD)
    report_times(
        "CLI ask, exact",
        [
            time_call(run_command, "ask", f"Where is {get_last_name(question)} defined?")
            for question in questions[:RUN_COUNT]
        ],
    )
    report_times(
        "CLI ask, built-in agent",
        [time_call(run_command, "ask", "--", question["text"]) for question in questions[:RUN_COUNT]],
    )
    time_operations("CLI", run_command, questions[:RUN_COUNT])


def time_slash_commands(root, questions, _):
    with start_proxy(root) as proxy:
        proxy.prompt(questions[-1]["text"], session := proxy.editor.new_session())

        def run_command(*argv):
            return proxy.editor.prompt(session, "/" + " ".join(argv))

        time_operations("Slash", run_command, questions[:RUN_COUNT])


def time_operations(interface, run_command, questions):
    for name, build_argv in QUESTIONS.items():
        report_times(f"{interface} {name}", [time_call(run_command, *build_argv(question)) for question in questions])
    refs = []

    def save_note(question):
        output = run_command("remember", f"Load-test {get_last_name(question)} before release {len(refs)}")
        refs.append(re.search(r"note:\w+", output)[0])

    report_times(f"{interface} remember", [time_call(save_note, question) for question in questions])
    for name, *options in map(str.split, NOTE_STEPS):
        report_times(
            f"{interface} memory {name}", [time_call(run_command, "memory", name, ref, *options) for ref in refs]
        )


def time_transfer(root, *_):
    """Exports all notes and imports them into an empty memory, then syncs them through PostgreSQL to another."""
    memory_directory = find_workspace(root).memory_directory
    with tempfile.TemporaryDirectory() as temporary_directory, closing(Postgres()) as server:

        def time_step(name, data_name, *argv):
            settings = {"AFTERWORD_HOME": f"{temporary_directory}/{data_name}", "AFTERWORD_TEAM_URL": server.url}
            report_times(f"CLI {name}", [time_call(run_program, root, AFTERWORD, *argv, **settings)])

        shutil.copytree(
            os.environ["AFTERWORD_HOME"], f"{temporary_directory}/source", ignore=shutil.ignore_patterns("index")
        )
        for suffix in ("", ", again"):
            time_step(f"memory export{suffix}", "source", "memory", "export", f"{temporary_directory}/notes")
            time_step(f"memory import{suffix}", "empty", "memory", "import", "markdown", f"{temporary_directory}/notes")
        notes = NoteStore(MemoryFile(Path(temporary_directory, "source/memory", memory_directory.name)), "repository")
        with notes.file.transaction():
            for note in notes.list_notes():
                if get_standing(note).is_in_force:
                    notes.write_revision(note.id, replace(note.body, shared=True))
        for data_name in ("source", "target"):
            run_program(
                root,
                AFTERWORD,
                "memory",
                "link",
                memory_directory.name,
                AFTERWORD_HOME=f"{temporary_directory}/{data_name}",
            )
        time_step("sync, sending all", "source", "sync")
        time_step("sync, receiving all", "target", "sync")
        time_step("sync, nothing new", "target", "sync")
