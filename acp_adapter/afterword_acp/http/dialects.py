"""Parses requests and responses of OpenAI's Chat Completions and Anthropic's Messages APIs."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field

from afterword_acp.agents.harness.messages import extract_user_text, is_subagent_reminder
from afterword_acp.jsonrpc import Message, as_object, as_objects, make_text_block


@dataclass
class UserPrompt:
    """The text that the user wrote in one message."""

    message_index: int  # Of the message that receives the block.
    text: str
    reply: str | None = None  # The fingerprint of the next assistant message, if the request has one.


@dataclass
class ModelResponse:
    text: str = ""
    call_ids: list[str] = field(default_factory=list)  # Of its tool calls.
    stop_reason: str = ""  # Empty if the response was truncated.

    @property
    def fingerprint(self) -> str:
        """Unchanged when the client sends the response back as an assistant message."""
        return json.dumps(self.call_ids or self.text.strip())

    @property
    def continues_turn(self) -> bool:
        """Whether the client will send another request within the same turn."""
        return self.stop_reason in ("tool_calls", "function_call", "pause_turn") or bool(
            self.stop_reason and self.call_ids
        )

    def read_message(self, message: Message) -> ModelResponse:
        """Appends the text and the call ids of `message`, and returns `self`."""
        self.text += "".join(_extract_texts(message))
        uses = [part for part in as_objects(message.get("content")) if part.get("type") == "tool_use"]
        self.call_ids += [str(call["id"]) for call in [*uses, *as_objects(message.get("tool_calls"))] if call.get("id")]
        return self


def extract_prompts(messages: list[Message]) -> list[UserPrompt]:
    prompts: list[UserPrompt] = []
    for index, message in enumerate(messages):
        if message.get("role") == "assistant" and prompts and prompts[-1].reply is None:
            prompts[-1].reply = ModelResponse().read_message(message).fingerprint
        elif message.get("role") == "user" and (user_text := extract_user_text(_extract_texts(message))):
            prompts.append(UserPrompt(index, user_text))
    return prompts


def get_reply_fingerprints(messages: list[Message]) -> list[str]:
    return [ModelResponse().read_message(each).fingerprint for each in messages if each.get("role") == "assistant"]


def get_last_call_ids(messages: list[Message]) -> list[str]:
    last_reply = next((each for each in reversed(messages) if each.get("role") == "assistant"), {})
    return ModelResponse().read_message(last_reply).call_ids


def is_from_subagent(messages: list[Message]) -> bool:
    """A subagent's prompts are written by a model, and must not be recorded as the user's."""
    texts = (text for message in messages if message.get("role") == "user" for text in _extract_texts(message))
    return any(map(is_subagent_reminder, texts))


def insert_block(message: Message, block: str) -> Message:
    """Inserts `block` before the user's text and after any tool results, which the Messages API requires first."""
    if not block:
        return message
    if isinstance(content := message["content"], str):
        return message | {"content": block + content}
    index = next(index for index, part in enumerate(content) if as_object(part).get("type") != "tool_result")
    return message | {"content": [*content[:index], make_text_block(block), *content[index:]]}


def parse_response(events: Iterable[Message]) -> ModelResponse:
    """`events` are those of a stream, or one non-streamed response body."""
    response = ModelResponse()
    for event in events:
        delta, kind = as_object(event.get("delta")), event.get("type")
        for choice in as_objects(event.get("choices")):
            if not choice.get("index"):
                response.read_message(as_object(choice.get("delta") or choice.get("message")))
                response.stop_reason = str(choice.get("finish_reason") or response.stop_reason)
        if kind == "message":
            response.read_message(event)
        elif kind == "content_block_start":
            response.read_message({"content": [event.get("content_block")]})
        elif kind == "content_block_delta":
            response.text += str(delta.get("text") or "")
        response.stop_reason = str(event.get("stop_reason") or delta.get("stop_reason") or response.stop_reason)
    response.call_ids = list(dict.fromkeys(response.call_ids))
    return response


def _extract_texts(message: Message) -> list[str]:
    if isinstance(content := message.get("content"), str):
        return [content]
    return [str(part.get("text") or "") for part in as_objects(content) if part.get("type") == "text"]
