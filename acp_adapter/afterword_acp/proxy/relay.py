"""The relay. A session's lines pass in order and byte for byte, except those that we extend or answer."""

import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from afterword.errors import UserError
from afterword.operations import OPERATIONS, Caller
from afterword.project import ProjectRegistry
from afterword.session.reporting import describe_error
from afterword.storage.background import run_in_background
from afterword_acp.agents.base import Agent, HookSession
from afterword_acp.agents.registry import find_profile
from afterword_acp.jsonrpc import (
    INVALID_PARAMS,
    Message,
    RpcError,
    as_object,
    as_objects,
    get_meta,
    is_writer_closed,
    parse_message,
    read_lines,
)
from afterword_acp.proxy import chat_view, commands, history, session_config, terminal_auth
from afterword_acp.proxy.agent_connection import AgentConnection
from afterword_acp.proxy.editor import EditorConnection
from afterword_acp.proxy.prompts import PromptHandler
from afterword_acp.proxy.session import ProxySession
from afterword_acp.proxy.sessions import SessionManager

log = logging.getLogger(__name__)

READ_AHEAD_LINES = 16  # Reading ahead detects a closed stdin while the agent is not reading its input.
DRAIN_TIMEOUT_SECONDS = 3
SESSION_SETUP_METHODS = ("session/new", "session/load", "session/resume", "session/fork")
RUN_OPERATION_METHOD = "_afterword/run"


class Proxy:
    def __init__(
        self,
        projects: ProjectRegistry,
        agent: Agent,
        from_editor: IO[bytes],
        to_editor: IO[bytes],
        *,
        directory: Path,
        shared_only: bool = False,
    ) -> None:
        """With `shared_only`, the client is not the owner: it sees no episodes or private notes, and writes nothing."""
        self.ended = threading.Event()
        self._projects, self._agent, self._from_editor, self._shared_only = projects, agent, from_editor, shared_only
        self._editor = EditorConnection(to_editor)
        self._connection = AgentConnection(agent, directory, self._editor.forward, self._handle_agent_message)
        self._sessions = SessionManager(projects, agent, self._editor, self._connection, shared_only)
        self._connection.find_hook_session = self._find_hook_session
        self._prompts = PromptHandler(self._editor, self._connection, self._sessions)
        self._session_list = history.SessionList(projects, agent.name)
        self._lines: queue.Queue[bytes | None] = queue.Queue(READ_AHEAD_LINES)

    def start(self) -> None:
        self._dispatcher_task = run_in_background(self._dispatch_lines)
        run_in_background(self._read_editor_lines)

    def close(self) -> None:
        self._editor.has_disconnected = True
        self._connection.close()
        self._sessions.close()

    def _read_editor_lines(self) -> None:
        with self._from_editor, suppress(queue.Full, TimeoutError):
            for line in read_lines(self._from_editor):
                self._enqueue_line(line)
            self._enqueue_line(None)
            self._dispatcher_task.result(DRAIN_TIMEOUT_SECONDS)
        self.ended.set()

    def _enqueue_line(self, line: bytes | None) -> None:
        """Blocks while the queue is full, but raises `queue.Full` once the editor has disconnected."""
        while True:
            try:
                return self._lines.put(line, timeout=DRAIN_TIMEOUT_SECONDS)
            except queue.Full:
                if line is None or is_writer_closed(self._from_editor):
                    raise

    def _dispatch_lines(self) -> None:
        while (line := self._lines.get()) and not self.ended.is_set():
            try:
                message = parse_message(line)
            except RpcError as error:
                self._editor.send_error(None, error)
                continue
            method, step = message.get("method"), partial(self._handle_editor_message, message, line)
            if method == "$/cancel_request":  # It has no session id, and must not overtake its request.
                self._drain_session_queues()
            if not (session := self._sessions.find_session(message)):
                step()
            elif method == "session/prompt":
                session.to_agent.run_in_background(step)
            else:
                session.to_agent.run_in_order(step)
        self._drain_session_queues()

    def _find_hook_session(self, agent_session_id: str) -> HookSession | None:
        sessions = list(self._sessions.open_sessions.values())
        return next(
            (each.hooks for each in sessions if self._sessions.get_agent_session_id(each.id) == agent_session_id), None
        )

    def _drain_session_queues(self) -> None:
        for session in list(self._sessions.open_sessions.values()):
            session.to_agent.drain()

    def _handle_editor_message(self, message: Message, line: bytes) -> None:
        try:
            self._route_editor_message(message, line)
        except Exception as error:
            if "id" in message and "method" in message:
                self._editor.send_error(message["id"], error)
            else:
                log.warning("A message was dropped: %s", describe_error(error))

    def _route_editor_message(self, message: Message, line: bytes) -> None:
        method, params = message.get("method"), as_object(message.get("params"))
        session = self._sessions.find_session(message)
        if method is None or "id" not in message:
            if method == "session/cancel" and session:
                self._prompts.cancel_prompts(session)
            self._connection.send(message, line)
        elif method == "initialize":
            self._handle_initialize(message, params)
        elif method == RUN_OPERATION_METHOD:
            self._respond_in_background(message["id"], lambda: self._run_operation(params, session))
        elif method in chat_view.METHODS:
            self._respond_in_background(message["id"], lambda: self._run_chat_view_method(method, params))
        elif method == "session/prompt" and session:
            self._prompts.handle_prompt(session, message, line)
        elif (
            method in SESSION_SETUP_METHODS and isinstance(params.get("cwd"), str) and Path(params["cwd"]).is_absolute()
        ):
            self._sessions.ensure_agent_running()
            self._sessions.open_session(message)
        else:

            def on_response(response: Message, raw: bytes | None) -> None:
                step = partial(self._handle_response, message, session, response, raw)
                session.to_editor.run_in_order(step) if session else step()

            self._sessions.ensure_agent_running(session)
            self._connection.send(message, line, on_response)

    def _handle_initialize(self, request: Message, params: Message) -> None:
        capabilities = as_object(as_object(params.get("clientCapabilities")).get("session"))
        self._editor.supports_notices = capabilities.get("notices") is not None
        meta = get_meta(as_object(params.get("clientCapabilities")), "afterword")
        self._editor.loads_transcripts = meta.get("transcripts") is True
        # Version 2 ends turns and replays differently, and we must understand a turn in order to record it.
        if type(params.get("protocolVersion")) is int and params["protocolVersion"] > 1:
            params = params | {"protocolVersion": 1}

        def on_response(response: Message, line: bytes | None) -> None:
            profile = find_profile(result := as_object(response.get("result")))
            if error := profile.find_launch_error(self._agent, self._projects.settings):
                self._editor.send_error(request["id"], UserError(error))
                run_in_background(self._connection.close)
                return
            if "error" not in response:
                self._sessions.handshake["initialize"] = params
                self._sessions.initialize_result = result
                response, line = response | {"result": self._extend_initialize_result(result)}, None
            self._editor.forward(response, line)

        self._sessions.handshake.clear()
        self._sessions.ensure_agent_running()
        self._connection.send(request | {"params": params}, None, on_response)

    def _extend_initialize_result(self, result: Message) -> Message:
        capabilities = as_object(result.get("agentCapabilities"))
        meta = {
            "afterword": {
                "agent": self._agent.name,
                "builtIn": self._agent.is_builtin,
                "methods": [RUN_OPERATION_METHOD, *chat_view.METHODS],
            }
        }
        added: Message = {
            "promptCapabilities": as_object(capabilities.get("promptCapabilities")) | {"embeddedContext": True},
            "_meta": as_object(capabilities.get("_meta")) | meta,
        }
        if self._sessions.has_capability("sessionCapabilities", "resume"):
            added["loadSession"] = True
        info = as_object(result.get("agentInfo")) or {"name": "afterword", "version": "1"}
        title = f"Afterword with {info.get('title') or self._agent.name}"
        agent_info = info | {"title": self._agent.name if self._agent.is_builtin else title}
        if methods := as_objects(result.get("authMethods")):
            result = result | {"authMethods": terminal_auth.rewrite_methods(methods)}
        return result | {"agentCapabilities": capabilities | added, "agentInfo": agent_info}

    def _handle_response(
        self, request: Message, session: ProxySession | None, response: Message, line: bytes | None
    ) -> None:
        """Saves what a restart must repeat, and completes the result of `session/list`."""
        method, params, result = request["method"], as_object(request.get("params")), as_object(response.get("result"))
        if "error" in response:
            pass
        elif method == "session/list" and not self._shared_only:
            open_sessions = list(self._sessions.open_sessions.values())
            self._respond_in_background(
                request["id"], lambda: self._session_list.complete_page(params, result, open_sessions)
            )
            return
        elif method == "authenticate":
            self._sessions.handshake[method] = params
        elif method == "logout":
            self._sessions.handshake.pop("authenticate", None)
        elif method in ("session/close", "session/delete"):
            self._sessions.remove_session(str(params.get("sessionId")))
            if method == "session/delete" and not self._shared_only:
                self._respond_in_background(
                    request["id"], lambda: history.forget_session(str(params.get("sessionId")), result)
                )
                return
        elif session and method in session_config.METHODS:
            session.config_state = session_config.apply_response(session.config_state, method, params, result)
        self._editor.forward(response, line)

    def _handle_agent_message(self, message: Message, line: bytes | None) -> None:
        session = self._sessions.find_session(message)
        if (
            session
            and session.is_muted
            and message["method"] == "session/update"
            and not _is_command_list_update(message)
        ):
            return
        step = partial(self._forward_to_editor, session, message, line)
        session.to_editor.run_in_order(step) if session else step()

    def _forward_to_editor(self, session: ProxySession | None, message: Message, line: bytes | None) -> None:
        method, params = message["method"], as_object(message.get("params"))
        update = as_object(params.get("update"))
        if method == "session/update" and _is_command_list_update(message):
            agent_commands = as_objects(update.get("availableCommands"))
            if session:
                session.agent_commands = agent_commands
            else:
                self._sessions.early_commands[str(params.get("sessionId"))] = agent_commands
            merged = update | {"availableCommands": commands.merge_commands(agent_commands)}
            self._editor.send(message | {"params": params | {"update": merged}})
        elif method == "session/update" and session:
            session.config_state = session_config.apply_update(session.config_state, update)
            for each in session.handle_update(history.clean_title_update(update)):
                self._editor.forward(message | {"params": params | {"update": each}}, line if each is update else None)
            if update.get("sessionUpdate") == "tool_call":
                session.hooks.mark_call_shown(str(update.get("toolCallId")))
        elif method == "session/request_permission" and session and session.enricher:
            call = session.enricher.enrich_permission_request(as_object(params.get("toolCall")))
            self._editor.send(message | {"params": params | {"toolCall": call}})
        else:
            self._editor.forward(message, line)

    def _run_operation(self, params: Message, session: ProxySession | None) -> Message:
        """Runs any operation and returns its result as data, for an editor that has its own views."""
        if not (operation := OPERATIONS.get(str(params.get("operation")))):
            raise RpcError(INVALID_PARAMS, f"`operation` must be one of: {', '.join(OPERATIONS)}.")
        if session:
            session.check_operation_allowed(operation.name)
            caller = self._sessions.create_caller(session)
        elif isinstance(directory := params.get("cwd"), str) and not self._shared_only:
            caller = Caller(self._projects.open_project(Path(directory)), Path(directory))
        else:
            raise RpcError(INVALID_PARAMS, "Give the `sessionId` of an open conversation, or a `cwd`.")
        try:
            result = operation.run(caller, as_object(params.get("arguments")))
        except UserError as error:
            raise RpcError(INVALID_PARAMS, str(error)) from None
        return vars(result) | {"root": str(result.root or caller.project.workspace.root)}

    def _run_chat_view_method(self, method: str, params: Message) -> Message:
        if self._shared_only or not isinstance(directory := params.get("cwd"), str):
            raise RpcError(INVALID_PARAMS, f"{method} needs a `cwd`, and is for the user alone.")
        return chat_view.METHODS[method](self._projects.open_project(Path(directory)), params)

    def _respond_in_background(self, request_id: Any, compute_result: Callable[[], Message]) -> None:
        """Runs `compute_result` on another thread, so that the relay is not blocked."""

        run_in_background(lambda: self._editor.send_response(request_id, compute_result))


def _is_command_list_update(message: Message) -> bool:
    return as_object(as_object(message.get("params")).get("update")).get("sessionUpdate") == "available_commands_update"
