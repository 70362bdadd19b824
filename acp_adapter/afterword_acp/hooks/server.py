"""Answers an agent's hooks from the `afterword mcp` that it has started, which has the index and model loaded."""

import logging
import time
from pathlib import Path

from afterword.config import get_data_directory
from afterword.project import Project, ProjectRegistry
from afterword.session.conversation import Conversation
from afterword.session.reporting import describe_error
from afterword.session.short_lived import open_conversation
from afterword_acp.hooks.handler import handle_payload
from afterword_acp.hooks.process import get_agent_key
from afterword_acp.hooks.unrecorded import MAX_UNPAIRED_TURN_SECONDS, list_unrecorded_sessions
from afterword_acp.jsonrpc import Message
from afterword_acp.loopback.server import LoopbackServer

log = logging.getLogger(__name__)

MAX_START_DELAY_SECONDS = 600  # From an agent's first prompt to the start of its MCP server.


class HookServer:
    def __init__(self, projects: ProjectRegistry) -> None:
        self._projects, self._agent_key, self._started_at = projects, get_agent_key(), time.time()
        self._data_directory, self._server = str(get_data_directory()), None
        self._is_paired = False  # A hook has reached this process, so the two have the same parent.
        try:
            self._server = LoopbackServer(self._handle_request)
            self._server.publish(self._agent_key)
        except OSError as error:
            log.warning("Each hook will load the index itself, since it cannot reach this process: %s", error)

    def find_unrecorded_conversation(self, project: Project, directory: Path) -> Conversation | None:
        """The conversation of the agent's running turn, if that turn is not recorded.

        Until a hook has reached this process, any agent's unrecorded turn in `project` may be that turn.
        """
        since = self._started_at - MAX_START_DELAY_SECONDS
        session_ids = list_unrecorded_sessions(self._data_directory, self._agent_key, since)
        if not self._is_paired:
            others = list_unrecorded_sessions(self._data_directory, "*", time.time() - MAX_UNPAIRED_TURN_SECONDS)
            session_ids += [each for each in others if project.memory.recording.is_session_disabled(each)]
        if session_ids:
            return open_conversation(session_ids[0], directory, "an agent", lambda _: None, project)
        return None

    def close(self) -> None:
        if self._server:
            self._server.close()

    def _handle_request(self, request: Message) -> Message:
        self._is_paired = True
        try:
            agent, payload = request["agent"], request["payload"]
            return handle_payload(self._data_directory, agent, self._agent_key, payload, self._projects)
        except Exception as error:
            return {"error": describe_error(error)}
