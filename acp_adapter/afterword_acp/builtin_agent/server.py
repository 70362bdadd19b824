"""The built-in agent's ACP server. Without a model, it answers from the index and memory."""

import os
from pathlib import Path
from typing import IO, TYPE_CHECKING

from afterword.memory.store.episodes import EpisodeStore
from afterword.memory.store.file import open_memory_files
from afterword.project import Project, ProjectRegistry
from afterword.recall.model import RecallContext
from afterword.recall.recall import run_recall
from afterword.recall.rendering import render_sections
from afterword.storage.background import run_in_background
from afterword.text import block
from afterword.text.markdown import format_code_block
from afterword_acp.builtin_agent.peer import Peer
from afterword_acp.content import build_recall_request
from afterword_acp.jsonrpc import (
    INVALID_PARAMS,
    METHOD_NOT_FOUND,
    Message,
    MessageWriter,
    RpcError,
    as_object,
    as_objects,
    make_text_block,
    parse_message,
    read_lines,
)

if TYPE_CHECKING:
    from afterword_acp.builtin_agent.conversation import ModelConversation

NO_MODEL = "No model was used: this comes from the index and memory alone."
_SESSION_PREFIX = "builtin-"

_SessionConfig = tuple[Path, list[Message]]  # ACP's `cwd` and `mcpServers`.


class BuiltInAgent:
    def __init__(self, projects: ProjectRegistry, writer: MessageWriter, shared_only: bool) -> None:
        self._projects, self._writer, self._shared_only = projects, writer, shared_only
        self._sessions: dict[str, _SessionConfig] = {}
        self._conversations: dict[str, ModelConversation] = {}
        self._active_turns: dict[str, Peer] = {}

    def serve(self, requests: IO[bytes]) -> None:
        with requests:
            for message in map(parse_message, read_lines(requests)):
                self._handle_message(message)
        for peer in list(self._active_turns.values()):
            peer.cancel()
        for session in list(self._conversations):
            self._close_conversation(session)

    def _handle_message(self, message: Message) -> None:
        method, params = message.get("method"), as_object(message.get("params"))
        session = str(params.get("sessionId"))
        if method in ("session/cancel", "session/close") and (peer := self._active_turns.get(session)):
            peer.cancel()
        if method is None:
            for peer in list(self._active_turns.values()):
                peer.handle_response(message)
        elif "id" not in message:
            pass
        elif method != "session/prompt":
            self._writer.send_response(message["id"], lambda: self._handle_request(method, params))
        elif session in self._active_turns:
            self._writer.send_error(message["id"], RpcError(INVALID_PARAMS, "This conversation is still answering."))
        else:
            # Registered on the reader thread, so that a `session/cancel` on the next line finds it.
            self._active_turns[session] = Peer(self._writer, session)
            run_in_background(
                lambda: self._writer.send_response(
                    message["id"], lambda: self._handle_prompt(session, as_objects(params.get("prompt")))
                )
            )

    def _handle_request(self, method: str, params: Message) -> Message:
        session = str(params.get("sessionId"))
        if method == "initialize":
            sessions: Message = {"resume": {}, "list": {}, "close": {}}
            capabilities = {"promptCapabilities": {"embeddedContext": True}, "sessionCapabilities": sessions}
            return {"protocolVersion": 1, "agentCapabilities": capabilities, "authMethods": []}
        if method == "session/new":
            self._open_session(session := _SESSION_PREFIX + os.urandom(8).hex(), params)
            return {"sessionId": session}
        if method == "session/resume":
            self._open_session(session, params)
            return {}
        if method == "session/list":
            return {"sessions": [] if self._shared_only else self._list_sessions(params)}
        if method != "session/close":
            raise RpcError(METHOD_NOT_FOUND, f"The built-in agent does not implement {method}.")
        self._get_config(session)
        del self._sessions[session]
        self._close_conversation(session)
        return {}

    def _open_session(self, session: str, params: Message) -> None:
        directory, mcp_configs = _parse_directory(params), as_objects(params.get("mcpServers"))
        if session in self._sessions and mcp_configs != self._sessions[session][1]:
            self._close_conversation(session)
        self._sessions[session] = directory, mcp_configs

    def _close_conversation(self, session: str) -> None:
        if conversation := self._conversations.pop(session, None):
            run_in_background(conversation.close)

    def _list_sessions(self, params: Message) -> list[Message]:
        """`cwd` is an optional filter. Without it, the sessions of every repository are listed."""
        if params.get("cwd"):
            recorded = [
                conversation
                for conversation in self._projects.list_conversations(_parse_directory(params))
                if conversation.directory == params["cwd"]
            ]
        else:
            recorded = [
                conversation
                for file in open_memory_files()[0]
                for conversation in EpisodeStore(file).list_conversations()
            ]
        directories = {
            conversation.session: conversation.directory
            for conversation in recorded
            if conversation.session.startswith(_SESSION_PREFIX)
        }
        return [{"sessionId": session, "cwd": directory} for session, directory in directories.items()]

    def _get_config(self, session: str) -> _SessionConfig:
        if session not in self._sessions:
            raise RpcError(INVALID_PARAMS, f"There is no open conversation {session}.")
        return self._sessions[session]

    def _handle_prompt(self, session: str, blocks: list[Message]) -> Message:
        try:
            directory, mcp_configs = self._get_config(session)
            project = self._projects.open_project(directory)
            if not project.settings.model_url:
                self._writer.send_update(
                    session, "agent_message_chunk", content=make_text_block(self._answer_from_index(project, blocks))
                )
                return {"stopReason": "end_turn", "_meta": {"afterword": {"lookup": True}}}
            from afterword_acp.builtin_agent.conversation import ModelConversation

            if session not in self._conversations:
                self._conversations[session] = ModelConversation(
                    project, session, directory, mcp_configs, is_guest=self._shared_only
                )
            return {"stopReason": self._conversations[session].run_turn(blocks, self._active_turns[session])}
        finally:
            self._active_turns.pop(session).cancel()  # Unblocks pending permission requests.

    def _answer_from_index(self, project: Project, blocks: list[Message]) -> str:
        """Runs recall again, since the injected block omits what was injected in earlier turns."""
        request = build_recall_request(blocks, project.workspace)
        context = RecallContext(project.settings.prompt_budget, shared_only=self._shared_only, is_search=True)
        text = render_sections(run_recall(project, request, context).entries).strip()
        if not text and block.OPEN_TAG in request.text:  # "Who calls it?" needs the focus, which the proxy holds.
            text = request.text.partition(block.CLOSE_TAG)[0].partition("\n\n")[2].strip()
        return f"{format_code_block(text) if text else 'Nothing in the index or in memory matches that.'}\n\n{NO_MODEL}"


def _parse_directory(params: Message) -> Path:
    directory = Path(str(params.get("cwd")))
    if not directory.is_absolute() or not directory.is_dir():
        raise RpcError(INVALID_PARAMS, f"`cwd` must be the absolute path of a directory, not {directory}.")
    return directory
