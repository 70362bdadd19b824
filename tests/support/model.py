"""A scripted model on loopback. It streams Anthropic Messages, OpenAI chat completions and Responses, and Gemini."""

import json
import os
import threading
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScriptedModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self.steps = [], deque()
        self.subagent_steps = deque()  # Harness's subagent runs concurrently with its parent.
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def enqueue(self, *steps):
        """Each step is one response: a text, or a dict with `text`, `tool` and `args`, or `wait` (an Event).

        `input_tokens` is the usage to report. A large value makes an agent compact its conversation.
        A step with `status` is an HTTP error, whose message is its `text`.
        """
        self.steps.extend({"text": step} if isinstance(step, str) else step for step in steps)

    @property
    def newest_user_text(self):
        """The text after the last assistant message of the last request."""
        messages = self.requests[-1]["messages"]
        start = max((index + 1 for index, message in enumerate(messages) if message["role"] == "assistant"), default=0)
        return "\n".join(
            _extract_text(message["content"]) for message in messages[start:] if message["role"] != "system"
        )


def _extract_text(content):
    if isinstance(content, str):
        return content
    return "".join(block.get("text", "") or _extract_text(block.get("content", "")) for block in content)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        raw, path = self.rfile.read(int(self.headers.get("Content-Length", 0))), self.path.partition("?")[0]
        if path.endswith(":generateContent"):  # Gemini CLI's summaries are not streamed.
            return self._send_body("application/json", [json.dumps(_build_gemini_response({"text": "A summary"}))])
        if not (stream := next((stream for suffix, stream in _STREAMS.items() if path.endswith(suffix)), None)):
            return self.send_error(404)
        body, step = json.loads(raw), {"text": "A title"}
        if body.get("tools"):  # A request without tools is auxiliary, such as one for a title.
            self.server.requests.append(body)
            is_subagent = "delegated subagent" in str(body.get("messages", [])[:1])
            steps = (is_subagent and self.server.subagent_steps) or self.server.steps
            step = steps.popleft() if steps else {"text": "Done."}
        if "wait" in step:
            step["wait"].wait(60)
        if "status" in step:
            return self._send_body(
                "application/json", [json.dumps({"error": {"message": step["text"]}})], step["status"]
            )
        return self._send_body("text/event-stream", stream(step, body.get("model")))

    def _send_body(self, content_type, chunks, status=200):
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(chunk.encode())


def _format_event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def _stream_messages(step, model):
    usage = {"input_tokens": step.get("input_tokens", 100), "output_tokens": 0}
    message = {"id": f"msg_{os.urandom(4).hex()}", "type": "message", "role": "assistant", "model": model}
    yield _format_event("message_start", message={**message, "content": [], "usage": usage})
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": step["text"]})] if "text" in step else []
    if "tool" in step:
        call = {"type": "tool_use", "id": f"call_{os.urandom(4).hex()}", "name": step["tool"], "input": {}}
        blocks.append((call, {"type": "input_json_delta", "partial_json": json.dumps(step["args"])}))
    for index, (start, delta) in enumerate(blocks):
        yield _format_event("content_block_start", index=index, content_block=start)
        yield _format_event("content_block_delta", index=index, delta=delta)
        yield _format_event("content_block_stop", index=index)
    stop = "tool_use" if "tool" in step else "end_turn"
    yield _format_event("message_delta", delta={"stop_reason": stop}, usage={"output_tokens": 10})
    yield _format_event("message_stop")


def _stream_completions(step, model):
    def format_chunk(delta, finish_reason=None, **fields):
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        body = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": model, "choices": choices}
        return f"data: {json.dumps(body | fields)}\n\n"

    yield format_chunk({"role": "assistant", "content": step.get("text", "")})
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step["args"])}
        call = {"index": 0, "id": f"call_{os.urandom(4).hex()}", "type": "function", "function": function}
        yield format_chunk({"tool_calls": [call]})
    usage = {"usage": {"prompt_tokens": step["input_tokens"], "completion_tokens": 1}} if "input_tokens" in step else {}
    yield format_chunk({}, "tool_calls" if "tool" in step else "stop", **usage)
    yield "data: [DONE]\n\n"


def _stream_responses(step, model):
    response, items = {"id": f"resp_{os.urandom(4).hex()}", "model": model}, []
    if "text" in step:
        items.append(
            {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step["text"]}]}
        )
    if "tool" in step:
        call = {"call_id": f"call_{os.urandom(4).hex()}", "name": step["tool"], "namespace": step.get("namespace")}
        if isinstance(step["args"], str):
            items.append(call | {"type": "custom_tool_call", "input": step["args"]})
        else:
            items.append(call | {"type": "function_call", "arguments": json.dumps(step["args"])})
    yield _format_event("response.created", response=response)
    for item in items:
        yield _format_event("response.output_item.done", item=item)
    token_count = step.get("input_tokens", 100)
    usage = {"input_tokens": token_count, "output_tokens": 10, "total_tokens": token_count + 10}
    yield _format_event("response.completed", response=response | {"usage": usage})


def _build_gemini_response(step):
    parts = [{"text": step["text"]}] if "text" in step else []
    parts += [{"functionCall": {"name": step["tool"], "args": step["args"]}}] if "tool" in step else []
    usage = {"promptTokenCount": step.get("input_tokens", 100), "candidatesTokenCount": 10}
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }


_STREAMS = {
    "/messages": _stream_messages,
    "/chat/completions": _stream_completions,
    "/responses": _stream_responses,
    ":streamGenerateContent": lambda step, _: [f"data: {json.dumps(_build_gemini_response(step))}\n\n"],
}
