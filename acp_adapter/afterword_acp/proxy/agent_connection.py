"""The connection to the agent process: matches responses to requests, and supports restarting the process."""

import itertools
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from afterword.errors import UserError
from afterword.storage.background import run_in_background
from afterword_acp.agents.base import Agent, HookSessionFinder
from afterword_acp.agents.process import AgentProcess
from afterword_acp.jsonrpc import INTERNAL_ERROR, Message, RpcError, as_object, get_result, parse_message, read_lines

log = logging.getLogger(__name__)

RESPONSE_TIMEOUT_SECONDS = 90

# Takes a message, and its original line if the message is unchanged.
MessageHandler = Callable[[Message, bytes | None], None]


class AgentConnection:
    def __init__(self, agent: Agent, directory: Path, to_editor: MessageHandler, on_call: MessageHandler) -> None:
        """`on_call` receives the agent's requests and notifications. All handlers run on the single reader thread."""
        self._agent, self._directory, self._to_editor, self._on_call = agent, directory, to_editor, on_call
        self._process: AgentProcess | None = None
        self._lock, self._start_lock = threading.Lock(), threading.Lock()
        self._closed = False
        self._ids = itertools.count(1)
        self._response_handlers: dict[Any, MessageHandler] = {}
        self._agent_request_ids: dict[Any, Any] = {}  # Open requests: the id that the editor sees, to the agent's.
        self.generation = 0  # The number of times the agent has been started.
        self.session_aliases: dict[str, str] = {}  # Editor's session id to agent's, where a restart changed it.
        self.find_hook_session: HookSessionFinder = lambda session_id: None  # Set it before `start`.
        self._exit_message = "is not running."

    @property
    def is_alive(self) -> bool:
        return self._process is not None

    def start(self) -> None:
        with self._start_lock:
            if self._closed:  # Otherwise a pending prompt would start an agent that is never stopped.
                raise UserError("The conversation was closed.")
            self._process = process = self._agent.start(self._directory, self.find_hook_session)
            self.generation += 1
            self._reader_task = run_in_background(lambda: self._read_messages(process))

    def send(self, message: Message, line: bytes | None = None, on_response: MessageHandler | None = None) -> None:
        """A request always gets a response, if only an error. It goes to `on_response`, by default to the editor."""
        if "method" not in message:
            agent_request_id = self._agent_request_ids.pop(
                message["id"], message["id"] if self.generation == 1 else None
            )
            if agent_request_id is None and message["id"] is not None:
                return  # A response to an agent process that has exited.
            if agent_request_id != message["id"]:
                message, line = message | {"id": agent_request_id}, None
        elif alias := self.session_aliases.get(str(as_object(message.get("params")).get("sessionId"))):
            message, line = message | {"params": message["params"] | {"sessionId": alias}}, None
        is_request = "method" in message and "id" in message
        with self._lock:
            if (process := self._process) and is_request:
                self._response_handlers[message["id"]] = on_response or self._to_editor
        if process:
            process.writer.write_line(line) if line else process.writer.send(message)
        elif is_request:
            (on_response or self._to_editor)(self._build_exit_error(message["id"]), None)

    def call(self, method: str, params: Message) -> Message:
        """Sends a request and blocks for its result. Calling it from a message handler would deadlock."""
        response: Future[Message] = Future()
        request = {"id": f"afterword-{next(self._ids)}", "method": method, "params": params}
        self.send(request, None, lambda message, _: response.set_result(message))
        try:
            return get_result(response.result(RESPONSE_TIMEOUT_SECONDS))
        except TimeoutError:
            raise RpcError(
                INTERNAL_ERROR, f"{self._agent.name} did not answer {method} in {RESPONSE_TIMEOUT_SECONDS} s."
            ) from None

    def close(self) -> None:
        """Stops the agent, after a short grace period for the messages that it has received."""
        with self._start_lock:
            self._closed = True
        if process := self._process:
            process.stop()
            try:
                self._reader_task.result(1)
            except TimeoutError:
                log.warning("The editor has stopped reading.")

    def _read_messages(self, process: AgentProcess) -> None:
        with process.reader:
            for line in read_lines(process.reader):
                try:
                    self._dispatch_message(parse_message(line), line)
                except RpcError as error:
                    log.warning(
                        "%s wrote a line that is not a JSON-RPC message (%s): %r", self._agent.name, error, line[:200]
                    )
                except Exception:
                    log.exception("A message from the agent could not be handled.")
        exit_message = process.stop()
        with self._lock:
            self._process, self._exit_message = None, exit_message
            handlers, agent_request_ids, self._response_handlers, self._agent_request_ids = (
                self._response_handlers,
                self._agent_request_ids,
                {},
                {},
            )
        for request_id in agent_request_ids:
            self._to_editor({"method": "$/cancel_request", "params": {"requestId": request_id}}, None)
        for request_id, handler in handlers.items():
            handler(self._build_exit_error(request_id), None)

    def _dispatch_message(self, message: Message, line: bytes | None) -> None:
        if "method" not in message:
            self._response_handlers.pop(message["id"], self._to_editor)(message, line)
            return
        params = as_object(message.get("params"))
        if self.generation > 1:
            # A restarted agent reuses request ids, and a late "allow" for its predecessor must not reach it.
            if "id" in message:
                self._agent_request_ids[editor_request_id := self._to_editor_request_id(message["id"])] = message["id"]
                message, line = message | {"id": editor_request_id}, None
            elif message["method"] == "$/cancel_request":
                message, line = (
                    message | {"params": params | {"requestId": self._to_editor_request_id(params.get("requestId"))}},
                    None,
                )
            if session_id := next(
                (
                    editor_id
                    for editor_id, agent_id in list(self.session_aliases.items())
                    if agent_id == params.get("sessionId")
                ),
                None,
            ):
                message, line = message | {"params": params | {"sessionId": session_id}}, None
        elif "id" in message:
            self._agent_request_ids[message["id"]] = message["id"]
        self._on_call(message, line)

    def _to_editor_request_id(self, request_id: Any) -> str:
        return f"agent-{self.generation}-{request_id!r}"

    def _build_exit_error(self, request_id: Any) -> Message:
        message = f"{self._agent.name} {self._exit_message}\nThe next prompt starts it again."
        return {"id": request_id, "error": {"code": INTERNAL_ERROR, "message": message}}
