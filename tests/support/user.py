"""A user of the runtime: runs operations and holds conversations, as the interfaces do."""

import os
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import replace

from afterword import config
from afterword.operations import OPERATIONS, Caller
from afterword.project import Project
from afterword.recall.model import Attachment, Request
from afterword.session.conversation import Conversation
from afterword.session.model import Interface
from afterword.workspace.identity import find_workspace


@contextmanager
def hold_write_lock(database):
    """As when another process is in the middle of a long write."""
    with closing(sqlite3.connect(database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


class User:
    def __init__(self, directory):
        self.directory = directory
        self.project = Project(find_workspace(directory), replace(config.load_settings(), recall_deadline_ms=600_000))
        self._notices = []

    def run(self, operation, *positional, role="user", **arguments):
        names = [parameter.name for parameter in OPERATIONS[operation].parameters]
        arguments |= dict(zip(names, positional, strict=False))
        return OPERATIONS[operation].run(Caller(self.project, self.directory, role), arguments)

    def remember(self, text, **arguments):
        return self.run("remember", text, **arguments).data["ref"]

    def open_conversation(self, session=None):
        interface = Interface("test", self._notices.append)
        return Conversation(self.project, session or os.urandom(4).hex(), self.directory, "an agent", interface)

    def run_turn(self, conversation, text, answer="Done.", *, attach=None, lines=None, during=None, outcome="done"):
        """One turn. `during` changes files as a shell would. Returns the block that was injected."""
        self.project.memory.refresh()
        turn = conversation.begin_turn(Request(text, (Attachment(attach, lines),) if attach else ()))
        if turn.recall_error:
            raise turn.recall_error
        turn.confirm()
        self.wait_for_writes(conversation)
        if during:
            during()
        conversation.end_turn(answer, outcome, turn)
        self.wait_for_writes(conversation)
        return turn.recall.block

    def wait_for_writes(self, conversation):
        """Raises the first exception that a write has reported."""
        conversation.wait_for_writes()
        errors, self._notices[:] = [notice.error for notice in self._notices if notice.error], []
        if errors:
            raise errors[0]

    def run_conversation(self, *turns, during=None):
        """A whole conversation of (prompt, answer) pairs. `during` happens in its last turn."""
        conversation = self.open_conversation()
        for number, (prompt, answer) in enumerate(turns, 1):
            self.run_turn(conversation, prompt, answer, during=during if number == len(turns) else None)
        return conversation

    def preview_recall(self, text, *, attach=None, lines=None):
        """What the first prompt of a new conversation would get. Nothing is recorded."""
        self.project.memory.refresh()
        return self.open_conversation().recall(Request(text, (Attachment(attach, lines),) if attach else ()))

    def recall_memory_text(self, text, **options):
        """The text of the memories that it would get, apart from pointers and titles."""
        return "\n".join(
            entry.text for entry in self.preview_recall(text, **options).entries if entry.section in ("memory", "work")
        )
