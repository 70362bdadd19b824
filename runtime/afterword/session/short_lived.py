"""Opens a conversation for one event of an agent's hooks. The next event may reach another process."""

from collections.abc import Callable
from pathlib import Path

from afterword.config import load_settings
from afterword.project import Project
from afterword.session.conversation import Conversation
from afterword.session.fast_path import HOOK_INTERFACE
from afterword.session.model import Interface
from afterword.session.reporting import Notice
from afterword.workspace.identity import find_workspace


def open_conversation(
    session_id: str, directory: Path, agent: str, notify: Callable[[Notice], None], project: Project | None = None
) -> Conversation:
    """`project` is the long-running project of `directory`, if this process has one.

    Without it no snapshot is taken: that would hash every file, and the copies of ignored files are never stored.
    """
    project = project or Project(find_workspace(directory), load_settings(), is_time_limited=True)
    interface = Interface(HOOK_INTERFACE, notify, takes_snapshots=project.long_running, is_stateless=True)
    return Conversation(project, session_id, directory, agent, interface)
