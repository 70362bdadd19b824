"""Feishu and Lark, over lark-oapi's long connection."""

import asyncio
import json
import logging
import os
import re
import uuid
from collections.abc import Awaitable, Callable
from typing import Any

import lark_oapi as lark
from lark_oapi.ws.exception import ClientException, ServerUnreachableException

from afterword.errors import UserError
from afterword.text.markdown import format_code_block
from afterword_acp.chat.feishu import documents
from afterword_acp.chat.feishu.api import FeishuApi, FeishuApiError
from afterword_acp.chat.platform import IncomingMessage, call_with_retry, pop_credential
from afterword_acp.jsonrpc import Message, as_object, as_objects

BAD_CARD = 230099  # For example, a card with too many tables.
THREAD_UNSUPPORTED = (230071, 230072)  # A group without threads, and an aggregated message.


def from_environment() -> Feishu:
    domain = os.environ.get("FEISHU_DOMAIN", "").strip().rstrip("/") or lark.FEISHU_DOMAIN
    return Feishu(pop_credential("FEISHU_APP_ID"), pop_credential("FEISHU_APP_SECRET"), domain)


class Feishu:
    update_seconds = 1.0  # A chat accepts five messages a second, shared by its concurrent replies.

    def __init__(self, app_id: str, secret: str, domain: str) -> None:
        logging.getLogger("Lark").handlers.clear()  # The SDK's handler writes to stdout, bypassing redaction.
        self.account, self._secret, self._domain = app_id, secret, domain
        self._api = FeishuApi(app_id, secret, domain)

    def run(self, on_message: Callable[[IncomingMessage], None], on_connected: Callable[[], None]) -> None:
        if not (
            bot_id := as_object(call_with_retry(lambda: self._api.call("GET", "bot/v3/info")).get("bot")).get("open_id")
        ):
            raise UserError("This Feishu app has no bot. Add the bot capability, and publish a version.")

        def handle_event(event: Any) -> None:
            if message := parse_message(json.loads(lark.JSON.marshal(event.event)), bot_id):
                on_message(message)

        handler = lark.EventDispatcherHandler.builder("", "").register_p2_im_message_receive_v1(handle_event).build()
        # At INFO it would log the connection's URL, which contains an access key.
        client = lark.ws.Client(self.account, self._secret, lark.LogLevel.WARNING, handler, self._domain)
        on_connected()
        _listen(client)

    def create_reply(self, message: IncomingMessage, *, first: bool) -> FeishuReply:
        return FeishuReply(self._api, message)

    def publish(self, message: IncomingMessage, title: str, markdown: str) -> str:
        return documents.publish_document(self._api, message, title, markdown)


class FeishuReply:
    def __init__(self, api: FeishuApi, message: IncomingMessage) -> None:
        self._api, self._message = api, message
        self._uuid, self._id, self._was_attempted = str(uuid.uuid4()), "", False

    def show(self, text: str, *, final: bool) -> None:
        try:
            self._send_element({"tag": "markdown", "content": text})
        except FeishuApiError as error:
            if error.code != BAD_CARD:
                raise
            self._send_element({"tag": "div", "text": {"tag": "plain_text", "content": text}})

    def _send_element(self, element: Message) -> None:
        card = {"schema": "2.0", "config": {"update_multi": True}, "body": {"elements": [element]}}
        body = {"content": json.dumps(card, ensure_ascii=False)}
        if not self._id:
            # A failed attempt may have been delivered. A retry with its uuid returns that message, with stale text.
            is_retry, self._was_attempted = self._was_attempted, True
            self._id = self._send_reply(body, in_thread=not self._message.direct)
            if not is_retry:
                return
        self._api.call("PATCH", f"im/v1/messages/{self._id}", body)

    def _send_reply(self, body: Message, *, in_thread: bool) -> str:
        """Returns the id of the new message."""
        options = {"msg_type": "interactive", "reply_in_thread": in_thread, "uuid": self._uuid}
        try:
            return str(self._api.call("POST", f"im/v1/messages/{self._message.id}/reply", body | options)["message_id"])
        except FeishuApiError as error:
            if in_thread and error.code in THREAD_UNSUPPORTED:
                return self._send_reply(body, in_thread=False)
            raise


def _listen(client: Any) -> None:
    """Runs `client`. The SDK raises its final reconnect error in an unawaited task, so stop the loop on that error."""

    async def watch_for_disconnect(coroutine: Awaitable[Any]) -> Any:
        try:
            return await coroutine
        except (ClientException, ServerUnreachableException) as error:
            failures.append(error)
            lark.ws.client.loop.stop()
            raise

    failures: list[Exception] = []
    lark.ws.client.loop.set_task_factory(
        lambda loop, coroutine, **options: asyncio.Task(watch_for_disconnect(coroutine), loop=loop, **options)
    )
    try:
        client.start()
    except Exception:
        if failures:
            raise UserError(f"Feishu's long connection has ended: {failures[0]}") from None
        raise


def parse_message(event: Message, bot_id: str) -> IncomingMessage | None:
    """Returns None unless `event` is a user's direct message or a mention of `bot_id`."""
    message, sender = event["message"], event["sender"]
    mentions = as_objects(message.get("mentions"))
    names = {m["key"]: "" if as_object(m.get("id")).get("open_id") == bot_id else f"@{m.get('name')}" for m in mentions}
    direct = message["chat_type"] == "p2p"
    if sender.get("sender_type") != "user" or not (direct or "" in names.values()):
        return None
    text = re.sub(r"@_user_\d+", lambda match: names.get(match[0], match[0]), _extract_text(message)).strip()
    # A direct chat is one conversation, apart from the threads that are opened in it.
    thread = message["chat_id"] if direct and not message.get("thread_id") else message.get("root_id")
    sender_id = sender["sender_id"]["open_id"]
    return IncomingMessage(
        message["message_id"], message["chat_id"], thread or message["message_id"], sender_id, direct, text
    )


def _extract_text(message: Message) -> str:
    if message["message_type"] not in ("text", "post"):
        return ""
    content = json.loads(message["content"])
    lines = ["".join(map(_format_span, as_objects(line))) for line in content.get("content") or ()]
    return "\n".join([content.get("text") or content.get("title") or "", *lines])


def _format_span(span: Message) -> str:
    if span.get("tag") == "code_block":
        return format_code_block(span.get("text", ""))
    if span.get("tag") == "a" and (url := span.get("href")):
        return str(url) if span.get("text") in (None, "", url) else f"[{span['text']}]({url})"
    return str(span.get("user_id" if span.get("tag") == "at" else "text", ""))
