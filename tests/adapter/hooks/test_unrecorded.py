"""An `afterword mcp` whose parent is not the hooks' parent still learns of an unrecorded turn."""

import os
import time
from contextlib import closing

from afterword.project import ProjectRegistry
from afterword_acp.hooks import unrecorded
from afterword_acp.hooks.handler import handle_payload
from afterword_acp.hooks.server import HookServer
from support.repository import Repository
from support.user import User


def test_an_unpaired_server_finds_the_unrecorded_turn_of_its_repository(repo, user, home, tmp_path):
    def send_event(name, **fields):
        payload = {"session_id": "s", "cwd": str(repo.root), "hook_event_name": name} | fields
        handle_payload(str(home), "claude-code", "another-parent", payload)

    other = User(Repository(tmp_path / "other").root)
    with closing(ProjectRegistry(user.project.settings)) as projects, closing(HookServer(projects)) as server:
        send_event("UserPromptSubmit", prompt="Off the record: kumquat")
        assert not server.find_unrecorded_conversation(user.project, repo.root).is_recording
        assert server.find_unrecorded_conversation(other.project, other.directory) is None
        send_event("Stop")
        assert server.find_unrecorded_conversation(user.project, repo.root) is None

        send_event("UserPromptSubmit", prompt="A turn whose agent is then killed")
        (marker,) = home.glob("hooks/unrecorded-*")
        os.utime(marker, (0, time.time() - unrecorded.MAX_UNPAIRED_TURN_SECONDS - 1))
        assert server.find_unrecorded_conversation(user.project, repo.root) is None
