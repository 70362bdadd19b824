"""The proxy's two peers: a scripted editor that starts the real `afterword acp`, and a scripted agent."""

import itertools
import json
import os
import queue
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from afterword.text import block

AFTERWORD = [sys.executable, "-P", "-m", "afterword_acp"]
TIMEOUT_SECONDS = 90
IS_LONG_RUN = bool(os.environ.get("AFTERWORD_LONG"))  # Runs the survival tests at full length.
KILL_COUNT = 200 if IS_LONG_RUN else 12


def wait_until(predicate, timeout=TIMEOUT_SECONDS):
    """Polls `predicate` until it returns a truthy value, and returns that value."""
    deadline = time.monotonic() + timeout
    while not (result := predicate()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def find_descendants(command_substring, parent):
    """The descendants with `command_substring` in their command. Others, such as git, may exit during the scan."""
    found = []
    for process in parent.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            # Between fork and exec, a child has its parent's command.
            if command_substring in " ".join(process.cmdline()) and process.parent() not in found:
                found.append(process)
    return found


def run_afterword(directory, *argv, check=True):
    """Runs the command as a user would."""
    command = [*AFTERWORD, *map(str, argv)]
    completed = subprocess.run(command, cwd=directory, capture_output=True, encoding="utf-8", stdin=subprocess.DEVNULL)
    assert "Traceback" not in completed.stderr, completed.stderr
    assert not (check and completed.returncode), completed.stderr
    return completed


class ScriptedEditor:
    def __init__(self, directory, agent=(), *, options=(), env=None, capabilities=None, program=AFTERWORD):
        self.directory, self.lines, self.messages = directory, [], []
        self.on_request = lambda request: None
        self._ids, self._responses, self._write_lock = itertools.count(1), {}, threading.Lock()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [*program, "acp", *options, *(["--", *map(str, agent)] if agent else [])],
            cwd=directory,
            env={**os.environ, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        threading.Thread(target=self._read_messages, daemon=True).start()
        self.initialized = self.start_request("initialize", protocolVersion=1, clientCapabilities=capabilities or {})()

    def write(self, line):
        with self._write_lock:
            self.process.stdin.write(line + b"\n")
            self.process.stdin.flush()

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def start_request(self, method, **params):
        """Sends a request, and returns a function that waits for its whole response."""
        request_id = next(self._ids)
        answer = self._responses[request_id] = queue.Queue()
        self.send(id=request_id, method=method, params=params)
        return lambda: answer.get(timeout=TIMEOUT_SECONDS)

    def request(self, method, **params):
        response = self.start_request(method, **params)()
        assert "error" not in response, (response["error"], self.log)
        return response["result"]

    def new_session(self, directory=None):
        return self.request("session/new", cwd=str(directory or self.directory), mcpServers=[])["sessionId"]

    def start_prompt(self, session, text, *blocks):
        return self.start_request("session/prompt", sessionId=session, prompt=[{"type": "text", "text": text}, *blocks])

    def prompt(self, session, text, *blocks):
        """Runs a turn, and returns the agent's message text."""
        before = len(self.get_updates(session, "agent_message_chunk"))
        response = self.start_prompt(session, text, *blocks)()
        assert "error" not in response, (response["error"], self.log)
        return "".join(each["content"]["text"] for each in self.get_updates(session, "agent_message_chunk")[before:])

    def get_updates(self, session, kind=None):
        sent = [each["params"] for each in list(self.messages) if each.get("method") == "session/update"]
        session_updates = [params["update"] for params in sent if params["sessionId"] == session]
        return [update for update in session_updates if kind in (None, update["sessionUpdate"])]

    def get_notices(self, session):
        """The lines that Afterword itself showed the user."""
        shown = self.get_updates(session, "tool_call") + self.get_updates(session, "notice")
        return [each["title"] for each in shown if "severity" in each or "afterword" in each.get("_meta", {})]

    def auto_answer_permissions(self, kind):
        """From now on, answers each permission request with the option of this kind."""

        def answer(request):
            if request["method"] == "session/request_permission":
                option = next(each["optionId"] for each in request["params"]["options"] if each["kind"] == kind)
                self.send(id=request["id"], result={"outcome": {"outcome": "selected", "optionId": option}})

        self.on_request = answer

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read().decode()

    def close(self):
        with suppress(OSError):
            self.process.stdin.close()
        try:
            return self.process.wait(TIMEOUT_SECONDS)
        finally:
            self.process.kill()

    def _read_messages(self):
        with self.process.stdout as stream:
            for line in stream:
                self.lines.append(line)
                self.messages.append(message := json.loads(line))
                if "method" in message and "id" in message:
                    self.on_request(message)
                elif "method" not in message and message["id"] in self._responses:
                    self._responses.pop(message["id"]).put(message)


class ScriptedAgent:
    """Its process only copies bytes to and from this object, so a test can inspect and script its messages."""

    def __init__(self, **capabilities):
        self.lines, self.messages, self.start_count = [], [], 0
        self._session_numbers, self._write_lock = itertools.count(1), threading.Lock()
        self.answer = "Done."
        # A handler returns the result, or None to leave the request open.
        self.handlers = {
            "initialize": lambda _: {"protocolVersion": 1, "agentCapabilities": capabilities},
            "session/new": lambda _: {"sessionId": f"s{next(self._session_numbers)}-{os.urandom(3).hex()}"},
            "session/resume": lambda _: {},
            "session/prompt": self.send_answer,
        }
        self._server = socket.create_server(("127.0.0.1", 0))
        self.command = [sys.executable, "-S", Path(__file__).with_name("bridge.py"), self._server.getsockname()[1]]
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def send_answer(self, request):
        content = {"type": "text", "text": self.answer}
        self.send_update(request["params"]["sessionId"], sessionUpdate="agent_message_chunk", content=content)
        return {"stopReason": "end_turn"}

    def write(self, line):
        with self._write_lock:
            self._connection.sendall(line + b"\n")

    def send(self, **message):
        self.write(json.dumps({"jsonrpc": "2.0", **message}).encode())

    def send_update(self, session, **update):
        self.send(method="session/update", params={"sessionId": session, "update": update})

    def get_messages(self, method):
        return [message for message in list(self.messages) if message.get("method") == method]

    @property
    def prompt(self):
        """The last prompt, joined as Harness joins it."""
        return "".join(each.get("text", "") for each in self.get_messages("session/prompt")[-1]["params"]["prompt"])

    @property
    def injected(self):
        return self.prompt.partition(block.CLOSE_TAG)[0] if block.CLOSE_TAG in self.prompt else ""

    def disconnect(self):
        self._connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        with suppress(OSError):  # Otherwise its thread would accept on the next socket to reuse the descriptor.
            self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                self._connection, _ = self._server.accept()
                self._connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.start_count += 1
                threading.Thread(target=self._serve_connection, args=[self._connection], daemon=True).start()

    def _serve_connection(self, connection):
        with suppress(OSError), connection, connection.makefile("rb") as stream:
            for line in stream:
                self.lines.append(line)
                self.messages.append(message := json.loads(line))
                handler = self.handlers.get(message.get("method"))
                if handler and (result := handler(message)) is not None:
                    self.send(id=message["id"], result=result)
