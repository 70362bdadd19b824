"""One streamed call to an OpenAI-compatible chat endpoint."""

import asyncio
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field

import httpx2

from afterword.config import Settings, get_config_path
from afterword.errors import UserError
from afterword_acp import http_client
from afterword_acp.jsonrpc import Message, as_object, as_objects

CONNECT_TIMEOUT_SECONDS = 10
CALL_TIMEOUT_SECONDS = 900  # DeepSeek may queue a request for ten minutes, and a local model on a CPU is slow.
RETRY_DELAYS_SECONDS = (0.5, 2.0)
_RETRYABLE_STATUSES = (429, 500, 502, 503, 504)
# Values of `finish_reason` for an incomplete answer. The first two are DeepSeek's.
_ABORTED_FINISH_REASONS = ("insufficient_system_resource", "aborted", "abort", "error")


@dataclass
class Reply:
    """Accumulates a streamed completion, so that a cancelled request keeps its partial text."""

    text: str = ""
    reasoning: str | None = None  # None unless the endpoint has a `reasoning_content`.
    calls: list[Message] = field(default_factory=list)
    finish_reason: str = ""
    _calls_by_index: dict[object, Message] = field(default_factory=dict)

    def add_chunk(self, chunk: Message, on_chunk: Callable[[str, str], None]) -> None:
        for choice in as_objects(chunk.get("choices"))[:1]:
            delta = as_object(choice.get("delta"))
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
            if isinstance(delta.get("reasoning_content"), str):
                self.reasoning = (self.reasoning or "") + delta["reasoning_content"]
            if thought := delta.get("reasoning_content") or delta.get("reasoning"):  # The second is Ollama's name.
                on_chunk("agent_thought_chunk", str(thought))
            if text := delta.get("content"):
                self.text += str(text)
                on_chunk("agent_message_chunk", str(text))
            for part in as_objects(delta.get("tool_calls")):
                self._add_call_delta(part)

    def _add_call_delta(self, part: Message) -> None:
        call, function = self._calls_by_index.get(part.get("index")), as_object(part.get("function"))
        # Some servers give every call the index 0, and distinguish them only by id.
        if call is None or (function.get("name") and part.get("id") not in (None, "", call["id"])):
            call_id = part.get("id") or f"call_{os.urandom(6).hex()}"
            call = {"id": call_id, "type": "function", "function": {"name": "", "arguments": ""}}
            self._calls_by_index[part.get("index")] = call
            self.calls.append(call)
        arguments = function.get("arguments") or ""
        call["function"]["name"] = str(function.get("name") or call["function"]["name"])
        call["function"]["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)


class ModelClient:
    def __init__(self, settings: Settings) -> None:
        self._base_url, self._model_name = (
            http_client.validate_url(settings.model_url, "`model_url`"),
            settings.model.strip(),
        )
        if not self._model_name:
            raise UserError(f"`model_url` is set but `model` is not. Name the model in {get_config_path()}.")
        self.is_deepseek = "deepseek" in f"{self._base_url} {self._model_name}".lower()
        key = http_client.get_model_key(self._base_url, settings)
        self.client = httpx2.AsyncClient(
            headers={"content-type": "application/json", http_client.BYPASS_HEADER: "1"}
            | ({"authorization": f"Bearer {key}"} if key else {}),
            timeout=httpx2.Timeout(None, connect=CONNECT_TIMEOUT_SECONDS),
            trust_env=http_client.may_use_proxy(self._base_url),
        )

    async def stream_completion(
        self, messages: list[Message], tools: list[Message], reply: Reply, on_chunk: Callable[[str, str], None]
    ) -> None:
        body = json.dumps({"model": self._model_name, "messages": messages, "tools": tools, "stream": True})
        url = http_client.build_api_url(self._base_url, "chat/completions")
        try:
            async with asyncio.timeout(CALL_TIMEOUT_SECONDS):
                for delay in (*RETRY_DELAYS_SECONDS, None):
                    async with self.client.stream("POST", url, content=body) as response:
                        if response.is_success and http_client.is_event_stream(response.headers):
                            return await self._read_stream(response, reply, on_chunk)
                        await response.aread()
                    if delay is None or response.status_code not in _RETRYABLE_STATUSES:
                        raise UserError(self._format_http_error(response))
                    await asyncio.sleep(delay)
        except TimeoutError:
            raise UserError(f"The model at {self._base_url} did not finish in {CALL_TIMEOUT_SECONDS} s.") from None
        except httpx2.HTTPError as error:
            raise UserError(f"The model at {self._base_url} failed: {str(error) or type(error).__name__}") from None

    async def _read_stream(self, response: httpx2.Response, reply: Reply, on_chunk: Callable[[str, str], None]) -> None:
        async for event in httpx2.EventSource(response):
            if event.data == "[DONE]":
                return
            if (chunk := http_client.parse_json_object(event.data)).get("error"):
                raise UserError(
                    f"The model at {self._base_url} failed: {http_client.extract_error_message(event.data)}"
                )
            reply.add_chunk(chunk, on_chunk)
            if reply.finish_reason in _ABORTED_FINISH_REASONS:
                raise UserError(f"The model at {self._base_url} sent an incomplete answer: {reply.finish_reason}.")
        if not reply.finish_reason:
            raise UserError(f"The model at {self._base_url} sent an incomplete answer: the stream ended early.")

    def _format_http_error(self, response: httpx2.Response) -> str:
        reason, status = http_client.extract_error_message(response.text), response.status_code
        hints = {
            "The response is not an event stream. Check `model_url`.": status < 400,
            f"Check {http_client.MODEL_KEY_VARIABLE}.": status in (401, 403),
            "Check `model_url` and `model`.": status == 404,
            "Set `model_context` to this model's context window.": status == 400 and "context" in reason.lower(),
        }
        message = f"The model at {self._base_url} answered {status}: {reason.rstrip('.')}."
        return " ".join([message, *(hint for hint, applies in hints.items() if applies)])
