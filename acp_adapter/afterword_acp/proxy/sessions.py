"""The open sessions: opens them, and restores them in a restarted agent."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from afterword.operations import Caller, Role
from afterword.project import Project, ProjectRegistry
from afterword.session.reporting import describe_error
from afterword.storage.background import run_in_background
from afterword_acp.agents.base import Agent
from afterword_acp.agents.registry import find_profile
from afterword_acp.jsonrpc import INTERNAL_ERROR, Message, RpcError, as_object, get_meta
from afterword_acp.proxy import commands, history, session_config, unrecorded
from afterword_acp.proxy.agent_connection import AgentConnection
from afterword_acp.proxy.editor import EditorConnection
from afterword_acp.proxy.session import RECORD_TIMEOUT_SECONDS, ProxySession

if TYPE_CHECKING:
    from afterword_acp.mcp.mount import LoopbackMcpServer

log = logging.getLogger(__name__)


class SessionManager:
    def __init__(
        self,
        projects: ProjectRegistry,
        agent: Agent,
        editor: EditorConnection,
        connection: AgentConnection,
        shared_only: bool,
    ) -> None:
        self._projects, self._agent, self._editor, self._connection = projects, agent, editor, connection
        self._shared_only = shared_only
        self.open_sessions: dict[str, ProxySession] = {}
        self.handshake: dict[str, Message] = {}  # `initialize` and `authenticate`, to repeat after a restart.
        self.initialize_result: Message = {}  # As the agent sent it.
        self.early_commands: dict[str, list[Message]] = {}  # Announced before the agent gave the session's id.
        self._mount: LoopbackMcpServer | None = None
        self._restart_lock = threading.Lock()
        unrecorded.erase_agent_log()  # Erases what a killed proxy left behind.

    def find_session(self, message: Message) -> ProxySession | None:
        return self.open_sessions.get(str(as_object(message.get("params")).get("sessionId")))

    def has_capability(self, group: str, capability: str = "") -> bool:
        value = as_object(self.initialize_result.get("agentCapabilities")).get(group)
        return (as_object(value).get(capability) if capability else value) not in (None, False)

    def create_caller(self, session: ProxySession, role: Role = "user") -> Caller:
        session.wait_for_recording()
        return Caller(session.project, session.directory, "guest" if self._shared_only else role, session.conversation)

    def open_session(self, request: Message) -> None:
        """`session/new`, `load`, `resume` or `fork`."""
        method, params = request["method"], request["params"]
        project_future = run_in_background(lambda: self._open_project(Path(params["cwd"])))
        profile = find_profile(self.initialize_result)
        session = ProxySession(self._editor, request, project_future, self._agent, profile, self._shared_only)
        needs_replay = method == "session/load" and not self.has_capability("loadSession")
        if needs_replay and self.has_capability("sessionCapabilities", "resume"):
            request = request | {"method": "session/resume"}
        existing = self.open_sessions.get(session.id) if method in ("session/load", "session/resume") else None
        # A new session that continues another agent's conversation inherits its recording switch, as a fork does.
        parent_id = (
            params.get("sessionId") if method == "session/fork" else get_meta(params, "afterword").get("continues")
        )

        def on_opened(response: Message, line: bytes | None) -> None:
            if "error" in response:
                if self.open_sessions.get(session.id) is session:
                    self.remove_session(session.id)
                    self.open_sessions |= {existing.id: existing} if existing else {}
                translated = profile.translate_error(response)
                self._editor.forward(translated, line if translated is response else None)
                return
            session.id = str(as_object(response.get("result")).get("sessionId", session.id))
            session.generation, session.config_state = self._connection.generation, as_object(response.get("result"))
            session.agent_commands = self.early_commands.pop(session.id, session.agent_commands)
            self.open_sessions[session.id] = session
            if parent_id:
                run_in_background(lambda: self._finish_fork(session, str(parent_id), response, line))
            elif needs_replay:
                run_in_background(lambda: self._replay_and_respond(session, response))
            else:
                self._send_setup_response(session, response, line)

        if existing and needs_replay and existing.generation == self._connection.generation:
            # An editor that reloads its view asks for a conversation that the agent still has open.
            run_in_background(
                lambda: self._replay_and_respond(existing, {"id": request["id"], "result": existing.config_state})
            )
            return
        if method in ("session/load", "session/resume"):
            self.open_sessions[session.id] = session
            unrecorded.erase_agent_log(session.id)
        self._send_with_tools(session, request, on_opened)

    def ensure_agent_running(self, session: ProxySession | None = None) -> None:
        """Restarts the agent if it has exited, and reopens `session` in it."""
        with self._restart_lock:
            if not self._connection.is_alive:
                self._connection.start()
                try:
                    for method, params in self.handshake.items():
                        self._connection.call(method, params)
                except RpcError:
                    self._connection.close()
                    raise
            if session and session.generation not in (0, self._connection.generation):
                shown = session.config_state
                resumed, initial = self._resume_session(session)
                session.generation = self._connection.generation
                actual = session_config.restore_state(
                    shown,
                    initial,
                    lambda method, params: self._connection.call(method, params | {"sessionId": session.id}),
                )
                session.config_state = shown | actual | {"sessionId": session.id}
                for update in session_config.build_updates(shown, actual):
                    self._editor.send_update(session.id, update.pop("sessionUpdate"), **update)
                outcome = (
                    "this conversation was resumed" if resumed else "it has lost this conversation's earlier turns"
                )
                self._editor.show_notice(
                    session.id, f"{self._agent.name} was restarted, and {outcome}.", warning=not resumed
                )

    def remove_session(self, session_id: str) -> None:
        if (session := self.open_sessions.pop(session_id, None)) and self._mount:
            self._mount.remove_caller(session)
        unrecorded.erase_agent_log(self.get_agent_session_id(session_id))

    def get_agent_session_id(self, session_id: str) -> str:
        return self._connection.session_aliases.get(session_id, session_id)

    def close(self) -> None:
        for session in list(self.open_sessions.values()):
            session.to_editor.drain(RECORD_TIMEOUT_SECONDS)
            session.wait_for_recording()
        if self._mount:
            self._mount.close()
        unrecorded.erase_agent_log()

    def _open_project(self, directory: Path) -> Project:
        project = self._projects.open_project(directory)
        run_in_background(lambda: _preload_project(project))
        return project

    def _send_with_tools(
        self, session: ProxySession, request: Message, on_opened: Callable[[Message, bytes | None], None]
    ) -> None:
        """One MCP server that fails to start fails the whole request in Harness, so a retry omits ours."""
        params, server = request["params"], self._mount_tool_server(session)
        editor_servers = params.get("mcpServers") or []
        if (
            not server
            or not isinstance(editor_servers, list)
            or any(as_object(each).get("name") == server["name"] for each in editor_servers)
        ):
            self._connection.send(request, None, on_opened)
            return

        def on_retry_response(response: Message, line: bytes | None) -> None:
            on_opened(response, line)
            if "error" not in response:
                self._editor.show_notice(
                    session.id, "The agent could not load the memory tools. Recall still works.", warning=True
                )

        def on_first_response(response: Message, line: bytes | None) -> None:
            if "error" in response and self._connection.is_alive:
                session.setup_params = params
                run_in_background(lambda: self._connection.send(request, None, on_retry_response))
            else:
                on_opened(response, line)

        session.setup_params = params | {"mcpServers": [*editor_servers, server]}
        self._connection.send(request | {"params": session.setup_params}, None, on_first_response)

    def _mount_tool_server(self, session: ProxySession) -> Message | None:
        if self._agent.is_builtin or self._shared_only:
            return None
        from afterword_acp.mcp import mount

        try:
            self._mount = self._mount or mount.LoopbackMcpServer()
        except OSError as error:
            log.warning("The memory tools are not served: %s", error)
            return None
        use_http = self.has_capability("mcpCapabilities", "http")
        return self._mount.add_caller(session, lambda: self.create_caller(session, "agent"), use_http=use_http)

    def _finish_fork(self, fork: ProxySession, parent_id: str, response: Message, line: bytes | None) -> None:
        try:
            is_unrecorded = unrecorded.inherit_switch(fork, parent_id, self.open_sessions.get(parent_id))
        except Exception as error:
            self.remove_session(fork.id)
            reason = f"The fork could not take over the recording switch of {parent_id}: {describe_error(error)}"
            self._editor.forward({"id": response["id"], "error": {"code": INTERNAL_ERROR, "message": reason}}, None)
        else:
            self._send_setup_response(fork, response, line)
            if is_unrecorded:
                self._editor.show_notice(fork.id, "Recording is still off. `/record on` turns it on.", warning=True)

    def _replay_and_respond(self, session: ProxySession, response: Message) -> None:
        try:
            if not self._shared_only:
                history.replay_session(self._editor, session)
        finally:
            self._send_setup_response(session, response, None)

    def _send_setup_response(self, session: ProxySession, response: Message, line: bytes | None) -> None:
        self._editor.forward(response, line)
        available_commands = commands.merge_commands(session.agent_commands)
        self._editor.send_update(session.id, "available_commands_update", availableCommands=available_commands)
        if self._agent.notice:
            data = {"remedy": self._agent.remedy} if self._agent.remedy else None
            self._editor.show_notice(session.id, self._agent.notice, warning=True, data=data)

    def _resume_session(self, session: ProxySession) -> tuple[bool, Message]:
        """Returns whether the agent still has the session's earlier turns, and the result of opening it."""
        setup = session.setup_params | {"sessionId": session.id}
        if has_lost_turns := unrecorded.erase_agent_log(self.get_agent_session_id(session.id)):
            session.handle_compaction()
        session.is_muted = True
        try:
            with suppress(RpcError):
                if self.has_capability("sessionCapabilities", "resume") or self.has_capability("loadSession"):
                    return not has_lost_turns, self._connection.call(
                        "session/resume" if self.has_capability("sessionCapabilities", "resume") else "session/load",
                        setup,
                    )
            del setup["sessionId"]
            result = self._connection.call("session/new", setup)
            self._connection.session_aliases[session.id] = str(result["sessionId"])
            session.handle_compaction()
            return False, result
        finally:
            session.is_muted = False


def _preload_project(project: Project) -> None:
    """Loads what the first prompt needs while the user is still typing it."""
    import afterword.code.search.ranking
    import afterword.session.conversation  # noqa: F401
    from afterword.session.repository import open_store

    project.memory.wake_background_tasks()
    open_store()
