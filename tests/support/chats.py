"""Fake chat platforms (in memory, and Feishu and WeCom on loopback), and bots that connect to them."""

import json
import os
import re
import signal
import subprocess
import tempfile
import threading
from collections import defaultdict, deque
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from afterword.config import load_settings
from afterword.project import ProjectRegistry
from afterword_acp.chat.bot import Bot
from afterword_acp.chat.platform import IncomingMessage
from afterword_acp.chat.state_store import BotStateStore
from support.peers import AFTERWORD, TIMEOUT_SECONDS, wait_until

SECRET = "the-bots-own-zebra"


class InMemoryPlatform:
    """A chat platform that calls `bot` directly and records its replies."""

    update_seconds = 0.01

    def __init__(self):
        self.drafts, self.answers, self.separate_messages = defaultdict(list), {}, defaultdict(list)
        self.before_send = lambda text: None  # May raise, to reject a message.

    def create_reply(self, message, *, first):
        def show(text, *, final):
            self.before_send(text)
            if first and final:
                self.answers[message.id] = text
            else:
                (self.drafts if first else self.separate_messages)[message.id].append(text)

        return SimpleNamespace(show=show)

    def send_message(self, text, sender="ann", group=None):
        self.bot.handle_message(
            IncomingMessage(id_ := os.urandom(4).hex(), group or sender, group or sender, sender, not group, text)
        )
        return id_

    def wait_for_answer(self, message):
        return wait_until(lambda: self.answers.get(message))

    def send_and_wait(self, *arguments, **options):
        return self.wait_for_answer(self.send_message(*arguments, **options))

    def link_owner(self):
        assert "Linked" in self.send_and_wait(f"/link {self.bot.link_code.issue()}")
        return self

    def wait_for_approval_request(self, message, index=0):
        """Returns the request's text and its number."""
        text = wait_until(lambda: self.separate_messages[message][index:])[0]
        return text, re.search(r"yes (\d+)", text)[1]


@contextmanager
def run_in_memory_bot(directory, data_directory):
    """Yields the platform of a bot that runs in this process and answers ann and bo."""
    platform = InMemoryPlatform()
    with closing(ProjectRegistry(load_settings())) as projects:
        state_store = BotStateStore(data_directory / "bot.db")
        with closing(Bot(platform, projects, directory, state_store, ["ann", "bo"])) as platform.bot:
            yield platform


class RunningBot:
    def __init__(self, directory, platform, *options, **environment):
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115
        command = [*AFTERWORD, "bot", platform.name, *options]
        environment = os.environ | platform.environment | environment
        self.process = subprocess.Popen(command, cwd=directory, env=environment, stdout=self._log, stderr=self._log)

    @property
    def log(self):
        self._log.seek(0)
        return self._log.read()

    def close(self):
        self.process.send_signal(signal.SIGTERM)
        try:
            return self.process.wait(TIMEOUT_SECONDS)
        finally:
            self.process.kill()


class _LongConnection:
    def __init__(self):
        self.sockets = []
        self._server = serve(self._handle_connection, "127.0.0.1", 0)
        self.socket_url = f"ws://127.0.0.1:{self._server.socket.getsockname()[1]}"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()

    def drop_connection(self):
        """Closes the connection, and waits for the bot to make another."""
        before = len(self.sockets)
        self.sockets[-1].close()
        wait_until(lambda: len(self.sockets) > before)

    def close(self):
        self._server.shutdown()


class FakeWeCom(_LongConnection):
    name = "wecom"

    def __init__(self):
        super().__init__()
        self.environment = {"WECOM_URL": self.socket_url, "WECOM_BOT_ID": "bot-1", "WECOM_BOT_SECRET": SECRET}
        self.streams, self.sent, self.refusals, self.pings = defaultdict(list), [], deque(), 0
        self.subscription_errors = deque()
        self._request_sockets = {}

    def send_message(self, text, sender="ann", group=None, **fields):
        """Returns the request id under which the reply is streamed."""
        socket, request_id = wait_until(lambda: self.sockets)[-1], os.urandom(4).hex()
        self._request_sockets[request_id] = socket
        body = {"msgid": request_id, "from": {"userid": sender}, "msgtype": "text", "text": {"content": text}}
        body |= {"chattype": "group", "chatid": group} if group else {"chattype": "single"}
        socket.send(json.dumps({"cmd": "aibot_msg_callback", "headers": {"req_id": request_id}, "body": body | fields}))
        return request_id

    def wait_for_answer(self, request_id):
        return wait_until(lambda: [chunk["content"] for chunk in self.streams[request_id] if chunk["finish"]])[0]

    def _handle_connection(self, socket):
        with suppress(ConnectionClosed):
            for frame in map(json.loads, socket):
                code = self._handle_frame(socket, frame["cmd"], frame["headers"]["req_id"], frame.get("body"))
                socket.send(json.dumps({"headers": frame["headers"], "errcode": code, "errmsg": "as scripted"}))
                if frame["cmd"] == "aibot_subscribe" and not code:
                    self.sockets.append(socket)

    def _handle_frame(self, socket, command, request_id, body):
        if command == "aibot_subscribe":
            if self.subscription_errors:
                return self.subscription_errors.popleft()
            return 0 if body == {"bot_id": "bot-1", "secret": SECRET} else 853000
        if command == "ping":
            self.pings += 1
            return 0
        payload = body[body["msgtype"]]
        if len(payload["content"].encode()) > 20_480:
            return 40058
        if self.refusals and payload.get("finish", True):
            return self.refusals.popleft()
        if command == "aibot_send_msg":
            self.sent.append((body["chatid"], payload["content"]))
        elif self._request_sockets.get(request_id) is socket:
            self.streams[request_id].append(payload)
        else:
            return 846605
        return 0


class FakeFeishu(_LongConnection):
    name = "feishu"

    def __init__(self):
        super().__init__()
        self.calls, self.acks, self.cards, self.converted = [], {}, {}, None
        self.inject_failure = lambda path, body: None  # May return (status, body) to replace the response.
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _FeishuHandler)
        self._http.fake = self
        threading.Thread(target=self._http.serve_forever, args=[0.05], daemon=True).start()
        domain = f"http://127.0.0.1:{self._http.server_port}"
        self.environment = {"FEISHU_DOMAIN": domain, "FEISHU_APP_ID": "cli_1", "FEISHU_APP_SECRET": SECRET}

    def send_message(self, text, sender="ou_ann", group=None, mention="ou_bot", **fields):
        """Returns the message's id, once the bot has acknowledged it."""
        from lark_oapi.ws.pb.pbbp2_pb2 import Frame

        message = {"message_id": f"om_{os.urandom(4).hex()}", "message_type": "text", "create_time": "1"}
        message |= {"chat_type": "group" if group else "p2p", "chat_id": group or f"oc_{sender}"}
        if group:
            message["mentions"] = [{"key": "@_user_1", "id": {"open_id": mention}, "name": "Afterword"}]
        message |= {"content": json.dumps({"text": "@_user_1 " * bool(group) + text})} | fields
        event = {"sender": {"sender_id": {"open_id": sender}, "sender_type": "user"}, "message": message}
        header = {"event_id": (delivery := os.urandom(4).hex()), "event_type": "im.message.receive_v1"}
        payload = json.dumps({"schema": "2.0", "header": header, "event": event}).encode()
        frame = Frame(SeqID=0, LogID=0, service=1, method=1, payload=payload)
        for key, value in {"type": "event", "message_id": delivery, "trace_id": "t", "sum": "1", "seq": "0"}.items():
            frame.headers.add(key=key, value=value)
        wait_until(lambda: self.sockets)[-1].send(frame.SerializeToString())
        assert wait_until(lambda: self.acks.get(delivery))["code"] == 200
        return message["message_id"]

    def get_replies(self, message):
        """Each reply to `message`, as the list of the texts that it has shown."""
        return [card["texts"] for card in list(self.cards.values()) if card["to"] == message]

    def wait_for_answer(self, message):
        return wait_until(lambda: [texts[-1] for texts in self.get_replies(message) if not texts[-1].endswith("…")])[0]

    def close(self):
        super().close()
        self._http.shutdown()
        self._http.server_close()

    def build_response(self, path, body):
        route = path.removeprefix("/open-apis/").partition("?")[0].split("/")
        if path == "/callback/ws/endpoint":
            retry = {"ReconnectCount": -1, "ReconnectInterval": 1, "ReconnectNonce": 0, "PingInterval": 120}
            url = f"{self.socket_url}/?device_id=1&service_id=1&access_key=zebra"
            return {"data": {"URL": url, "ClientConfig": retry}}
        if route[0] == "auth":
            token_response = {"tenant_access_token": "t-1", "expire": 7200}
            return token_response if body["app_secret"] == SECRET else {"code": 10014, "msg": "app secret invalid"}
        if route[0] == "im":
            return self._store_card(route[3], body)
        answers = {
            "info": {"bot": {"open_id": "ou_bot"}},
            "convert": {"data": self.converted},
            "documents": {"data": {"document": {"document_id": "doc1"}}},
            "batch_query": {"data": {"metas": [{"url": "https://tenant.example/docx/doc1"}]}},
            "descendant": {"data": {}},
            "members": {"data": {}},
        }
        return answers[route[-1]]

    def _store_card(self, message, body):
        (element,) = json.loads(body["content"])["body"]["elements"]
        text, card = element.get("text", element)["content"], body.get("uuid", message)
        if "uuid" in body:
            self.cards.setdefault(card, {"to": message, "in_thread": body["reply_in_thread"], "texts": [text]})
        else:
            self.cards[card]["texts"].append(text)
        return {"data": {"message_id": card}}

    def _handle_connection(self, socket):
        from lark_oapi.ws.pb.pbbp2_pb2 import Frame

        self.sockets.append(socket)
        with suppress(ConnectionClosed):
            for frame in map(Frame.FromString, socket):
                if frame.method == 1:
                    delivery = next(header.value for header in frame.headers if header.key == "message_id")
                    self.acks[delivery] = json.loads(frame.payload)


class _FeishuHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        fake, raw = self.server.fake, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fake.calls.append((self.path, body := json.loads(raw or "{}")))
        if "/auth/" not in self.path and "/open-apis/" in self.path and self.headers["Authorization"] != "Bearer t-1":
            status, answer = 400, {"code": 99991663}
        elif "/im/" in self.path and len(raw) > 30_000:
            status, answer = 400, {"code": 230025}
        else:
            status, answer = fake.inject_failure(self.path, body) or (200, fake.build_response(self.path, body))
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("x-ogw-ratelimit-reset", "1")
            self.end_headers()
            self.wfile.write(json.dumps({"code": 0, "msg": "as scripted"} | answer).encode())

    do_GET = do_PATCH = do_POST
