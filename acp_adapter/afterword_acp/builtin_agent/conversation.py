"""One session with a model: its history, and the conversion of ACP prompts to chat messages."""

import asyncio
import sqlite3
from contextlib import suppress
from pathlib import Path

from afterword.errors import UserError
from afterword.memory.store.purge_log import PurgeLog
from afterword.memory.store.quotations import PURGE_MARKER
from afterword.operations import Caller
from afterword.project import Project
from afterword.session.conversation import Conversation
from afterword_acp import content
from afterword_acp.builtin_agent import NAME
from afterword_acp.builtin_agent.history import History, estimate_tokens
from afterword_acp.builtin_agent.loop import AgentLoop
from afterword_acp.builtin_agent.mcp_servers import McpServers
from afterword_acp.builtin_agent.model import Reply
from afterword_acp.builtin_agent.peer import Peer
from afterword_acp.builtin_agent.tools import PipelineProbe
from afterword_acp.jsonrpc import Message


class ModelConversation:
    def __init__(
        self, project: Project, session: str, directory: Path, mcp_configs: list[Message], *, is_guest: bool
    ) -> None:
        self._project, self._session, self._directory, self._is_guest = project, session, directory, is_guest
        self._history, self._probe = History(), PipelineProbe(project.settings)
        self._mcp_servers = McpServers(mcp_configs, directory)
        self._purge_count: int | None = None
        if not is_guest:
            self._restore_history()

    def run_turn(self, blocks: list[Message], peer: Peer) -> str:
        """Returns the ACP stop reason."""
        self._erase_purged(peer)
        # Created for each turn, so that it reads the current recording switch.
        conversation = Conversation(self._project, self._session, self._directory, NAME, shared_only=self._is_guest)
        caller = Caller(self._project, self._directory, "guest" if self._is_guest else "agent", conversation)
        prompt = "".join(map(self._format_block, content.flatten_embedded_resources(blocks)))
        return asyncio.run(
            AgentLoop(caller, self._history, peer, self._probe, self._mcp_servers).run(prompt, peer.cancelled)
        )

    def close(self) -> None:
        self._mcp_servers.close()

    def _erase_purged(self, peer: Peer) -> None:
        """Keeps text that was purged since the last turn from reaching the model again."""
        with suppress(UserError, sqlite3.Error):  # The proxy tells the user that memory is damaged.
            projects = [self._project, *(each.project for each in self._project.list_known_repositories())]
            purge_log = PurgeLog(*(project.memory.notes for project in projects))
            previous_count, self._purge_count = self._purge_count, purge_log.get_entry_count()
            if previous_count not in (None, self._purge_count):
                self._history.erase_purged(lambda text: purge_log.blank(text) or PURGE_MARKER)
                peer.report_usage(
                    estimate_tokens(self._history.turns), self._project.settings.model_context, compacted=True
                )

    def _restore_history(self) -> None:
        """Loads a resumed session's recorded prompts and answers. Tool results are not recorded."""
        with suppress(UserError, sqlite3.Error):  # The proxy tells the user that memory is damaged.
            for turn in self._project.memory.episodes.get_session_turns(self._session):
                if turn.answered and not turn.forgotten:
                    self._history.begin_turn(turn.asked)
                    self._history.add_reply(Reply(turn.answered))

    def _format_block(self, block: Message) -> str:
        if block.get("type") != "resource_link":
            return str(block.get("text", ""))
        file, lines = content.parse_file_uri(block.get("uri"))
        location = (file and self._project.workspace.get_relative_path(file)) or block.get("uri")
        return f"\n\nAttached: {location}" + (", lines {} to {}".format(*lines) if lines else "") + "\n"
