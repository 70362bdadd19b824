"""A WebSocket client for WeCom's smart bots. The official SDK ignores the event for a replaced connection."""

import json
import logging
import os
import re
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError, Future

from websockets.exceptions import WebSocketException
from websockets.sync.client import connect
from websockets.sync.connection import Connection

from afterword.errors import UserError
from afterword_acp.chat.platform import RETRY_DELAYS, IncomingMessage, TransientError, pop_credential
from afterword_acp.jsonrpc import Message, as_object, as_objects

log = logging.getLogger(__name__)

URL = "wss://openws.work.weixin.qq.com"
PING_SECONDS, RESPONSE_TIMEOUT_SECONDS = 30, 10
TRANSIENT_ERROR_CODES = (-1, 45009, 45033)  # System busy, rate limit, concurrency limit.
NOT_SUBSCRIBED = 846609
STARTUP_RETRY_COUNT = 2  # Retries of a refused subscription, before the first successful one.


class _SubscriptionRefusedError(UserError):
    """WeCom rejected the bot's id or secret."""


def from_environment() -> WeCom:
    url = os.environ.get("WECOM_URL", "").strip() or URL
    if not re.match(r"wss://|ws://(127\.0\.0\.1|localhost)(:\d+)?(/|$)", url):
        raise UserError("WECOM_URL must begin with wss://, since the bot's secret is sent there.")
    return WeCom(pop_credential("WECOM_BOT_ID"), pop_credential("WECOM_BOT_SECRET"), url)


class WeCom:
    update_seconds = 2.5  # A chat accepts 30 messages a minute.

    def __init__(self, bot_id: str, secret: str, url: str) -> None:
        self.account, self._secret, self._url = bot_id, secret, url
        self._socket: Connection | None = None
        self._pending: dict[str, Future[Message]] = {}

    def run(self, on_message: Callable[[IncomingMessage], None], on_connected: Callable[[], None]) -> None:
        failure_count, remaining_retries = 0, STARTUP_RETRY_COUNT
        while True:
            try:
                with connect(self._url, ping_interval=None, close_timeout=1) as socket:
                    self._subscribe(socket)
                    self._socket, failure_count, remaining_retries = socket, 0, len(RETRY_DELAYS)
                    on_connected()
                    self._listen(socket, on_message)
            except _SubscriptionRefusedError as error:
                if not remaining_retries:
                    raise
                remaining_retries -= 1
                log.warning("%s Trying again.", error)
            except (OSError, WebSocketException, json.JSONDecodeError, TransientError) as error:
                log.warning("No connection to WeCom (%s). Trying again.", error)
            self._socket = None
            for request_id in list(self._pending):
                self._pending.pop(request_id, Future()).cancel()
            time.sleep(RETRY_DELAYS[min(failure_count, len(RETRY_DELAYS) - 1)])
            failure_count += 1

    def create_reply(self, message: IncomingMessage, *, first: bool) -> WeComReply:
        return WeComReply(self, message, is_streaming=first)

    def publish(self, message: IncomingMessage, title: str, markdown: str) -> str:
        raise UserError("Documents can be published only in Feishu.")

    def send_request(self, command: str, body: Message, request_id: str = "") -> str:
        """Returns the message of a permanent error, or "" on success. Raises TransientError for a temporary one."""
        request_id, socket = request_id or _create_request_id(command), self._socket
        if not socket:
            raise TransientError("There is no connection to WeCom.")
        future = self._pending[request_id] = Future()
        try:
            socket.send(_encode_frame(command, request_id, body))
            response = future.result(RESPONSE_TIMEOUT_SECONDS)
        except OSError, WebSocketException, CancelledError:
            raise TransientError("WeCom did not answer.") from None
        finally:
            self._pending.pop(request_id, None)
        if response.get("errcode") == NOT_SUBSCRIBED:
            socket.close()
            raise TransientError("WeCom has dropped the subscription.")
        return _check_response(response)

    def _subscribe(self, socket: Connection) -> None:
        credentials = {"bot_id": self.account, "secret": self._secret}
        socket.send(_encode_frame("aibot_subscribe", _create_request_id("aibot_subscribe"), credentials))
        if refusal := _check_response(as_object(json.loads(socket.recv(RESPONSE_TIMEOUT_SECONDS)))):
            raise _SubscriptionRefusedError(f"{refusal} Check WECOM_BOT_ID and WECOM_BOT_SECRET.")

    def _listen(self, socket: Connection, on_message: Callable[[IncomingMessage], None]) -> None:
        last_received_at = last_ping_at = time.monotonic()
        while time.monotonic() - last_received_at < PING_SECONDS * 2.5:
            if time.monotonic() - last_ping_at >= PING_SECONDS:
                socket.send(json.dumps({"cmd": "ping", "headers": {"req_id": _create_request_id("ping")}}))
                last_ping_at = time.monotonic()
            try:
                frame = as_object(json.loads(socket.recv(max(0, last_ping_at + PING_SECONDS - time.monotonic()))))
            except TimeoutError:
                continue
            last_received_at, request_id = time.monotonic(), str(as_object(frame.get("headers")).get("req_id"))
            body = as_object(frame.get("body"))
            if frame.get("cmd") == "aibot_msg_callback" and (message := parse_message(body, request_id)):
                on_message(message)
            elif as_object(body.get("event")).get("eventtype") == "disconnected_event":
                # Reconnecting would disconnect the other client, and the two would alternate indefinitely.
                raise UserError("Another program has connected as this WeCom bot, so this one has stopped.")
            elif "cmd" not in frame:
                self._pending.pop(request_id, Future()).set_result(frame)
        raise TransientError("it has stopped answering pings")


class WeComReply:
    def __init__(self, wecom: WeCom, message: IncomingMessage, *, is_streaming: bool) -> None:
        self._wecom, self._message, self._is_streaming, self._id = wecom, message, is_streaming, uuid.uuid4().hex

    def show(self, text: str, *, final: bool) -> None:
        if self._is_streaming:
            body = {"msgtype": "stream", "stream": {"id": self._id, "content": text, "finish": final}}
            self._is_streaming = not self._wecom.send_request("aibot_respond_msg", body, self._message.ticket)
        # A stream expires after some minutes, or when its connection closes. Fall back to a separate message.
        if final and not self._is_streaming:
            body = {"chatid": self._message.chat, "msgtype": "markdown", "markdown": {"content": text}}
            if refusal := self._wecom.send_request("aibot_send_msg", body):
                raise TransientError(refusal)  # WeCom does not document its rate limit codes.


def parse_message(body: Message, request_id: str) -> IncomingMessage | None:
    """WeCom delivers only direct messages and mentions. It has no threads, so a chat is one conversation."""
    sender, direct = as_object(body.get("from")).get("userid"), body.get("chattype") == "single"
    chat = sender if direct else body.get("chatid")
    if not (sender and chat and body.get("msgid")):
        return None
    text = _extract_text(body).strip()
    # The payload does not identify the bot's mention. Assume a leading one, or a sole trailing one.
    if not direct and (text.startswith("@") or re.fullmatch(r"[^@]*@\S+", text)):
        text = re.sub(r"@\S+", "", text, count=1)
    texts = text.strip(), _extract_text(as_object(body.get("quote")))
    return IncomingMessage(str(body["msgid"]), str(chat), str(chat), str(sender), direct, *texts, request_id)


def _extract_text(body: Message) -> str:
    items = as_objects(as_object(body.get("mixed")).get("msg_item")) or [body]
    texts = [as_object(item.get("text") or item.get("voice")).get("content") for item in items]
    return "\n".join(text for text in texts if isinstance(text, str))


def _check_response(response: Message) -> str:
    message = f"WeCom refused: {response.get('errmsg')} (code {response.get('errcode')})."
    if response.get("errcode") in TRANSIENT_ERROR_CODES:
        raise TransientError(message)
    return message if response.get("errcode") != 0 else ""


def _create_request_id(command: str) -> str:
    return f"{command}_{uuid.uuid4().hex}"


def _encode_frame(command: str, request_id: str, body: Message) -> str:
    return json.dumps({"cmd": command, "headers": {"req_id": request_id}, "body": body}, ensure_ascii=False)
