"""Loopback mocks of services that tests cannot reach: a model's HTTP API, and Harness.io."""

import json
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


@dataclass
class RecordedRequest:
    method: str
    path: str
    query: dict
    headers: dict
    raw: bytes
    disconnected: bool = False

    @property
    def body(self):
        return json.loads(self.raw)


class MockService(ThreadingHTTPServer):
    """A subclass's `handle_call(call)` returns a status and a body: JSON, or a list of stream fragments.

    An Event among the fragments pauses the stream until it is set. A status of None drops the connection.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.calls = f"http://127.0.0.1:{self.server_port}", []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        url, raw = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.calls.append(
            call := RecordedRequest(self.command, url.path, dict(parse_qsl(url.query)), headers, raw)
        )
        status, body = self.server.handle_call(call)
        if status is None:
            return
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if isinstance(body, list) else "application/json")
        self.send_header("X-Request-Id", "r-1")
        self.send_header("Access-Control-Allow-Origin", "*")
        self.end_headers()
        with suppress(OSError):
            call.disconnected = True
            for fragment in body if isinstance(body, list) else [json.dumps(body)]:
                if isinstance(fragment, str):
                    self.wfile.write(fragment.encode())
                else:
                    self._wait_for_event(fragment, call)
            call.disconnected = False

    do_GET = do_POST

    def _wait_for_event(self, event, call):
        call.disconnected = False
        try:
            while not event.wait(0.02):
                self.wfile.write(b": keep-alive\n\n")
        except OSError:
            call.disconnected = True
            raise


def format_chunk(finish=None, **delta):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    body = {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": choices}
    return f"data: {json.dumps(body)}\n\n"


DONE = "data: [DONE]\n\n"


def build_tool_call_stream(*calls, **delta):
    """A stream that calls tools, each given as (name, arguments). The argument deltas are interleaved."""
    texts = [arguments if isinstance(arguments, str) else json.dumps(arguments) for _, arguments in calls]
    fragments = [format_chunk(role="assistant", **delta)]
    for index, ((name, _), text) in enumerate(zip(calls, texts, strict=True)):
        function = {"name": name, "arguments": text[:3]}
        fragments.append(
            format_chunk(tool_calls=[{"index": index, "id": f"c{index}", "type": "function", "function": function}])
        )
    fragments += [
        format_chunk(tool_calls=[{"index": index, "function": {"arguments": text[3:]}}])
        for index, text in enumerate(texts)
    ]
    return [*fragments, format_chunk("tool_calls"), DONE]


class ModelApi(MockService):
    def __init__(self):
        self.steps = deque()
        super().__init__()

    def enqueue(self, *steps):
        """Each step is one response: a text, a list of stream fragments, or a (status, body)."""
        self.steps.extend(steps)

    def handle_call(self, call):
        step = self.steps.popleft() if self.steps else "Done."
        if not isinstance(step, str):
            return step if isinstance(step, tuple) else (200, step)
        if call.body.get("stream"):
            return 200, [
                format_chunk(role="assistant", content=step[:4]),
                format_chunk(content=step[4:]),
                format_chunk("stop"),
                DONE,
            ]
        if call.path.endswith("/messages"):
            message = {"id": "m1", "type": "message", "role": "assistant", "model": "m", "stop_reason": "end_turn"}
            return 200, message | {"content": [{"type": "text", "text": step}]}
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": step}}
        return 200, {"id": "c1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}

    @property
    def messages(self):
        return self.calls[-1].body["messages"]

    @property
    def results(self):
        """The tool results in the last request."""
        return [message["content"] for message in self.messages if message["role"] == "tool"]

    @property
    def tools(self):
        return {tool["function"]["name"] for tool in self.calls[-1].body["tools"]}


KEY = "pat.acct1.token.value"
TEMPLATE = """
pipeline:
  identifier: deploy
  properties: {ci: {codebase: {build: <+input>}}}
  variables:
    - {name: target, type: String, value: <+input>}
    - {name: replicas, type: String, value: <+input>.default(2)}
"""
# Each input set, as the service returns it: merged into the template.
MERGED = {
    "nightly": TEMPLATE.replace("<+input>", "{type: branch, spec: {branch: main}}", 1).replace("<+input>", "1.10", 1),
    "blank": TEMPLATE,
    "outdated": None,
    "layered": TEMPLATE,
    "flat_v1": "inputs:\n  replicas: 3\n  dry_run: true\n",
}


class HarnessIo(MockService):
    def __init__(self):
        self.runs, self.graph, self.start_answer = [], {}, (200, {"data": {"planExecution": {"uuid": "run-new"}}})
        super().__init__()

    @property
    def starts(self):
        return [call for call in self.calls if "/pipeline/execute/" in call.path]

    def handle_call(self, call):
        scope = [call.query.get(f"{name}Identifier") for name in ("account", "org", "project")]
        if call.headers.get("x-api-key") != KEY or scope != ["acct1", "acme", "shop"]:
            return 401, {"status": "ERROR", "code": "INVALID_TOKEN", "message": "Token is not valid."}
        route, runs = call.path.removeprefix("/pipeline/api/"), {run["planExecutionId"]: run for run in self.runs}
        if route.startswith("pipeline/execute/"):
            return self.start_answer
        answers = {"pipelines/list": {"content": []}}
        if route == "inputSets/merge":  # The service skips an unknown reference.
            merged = MERGED.get(call.body["inputSetReferences"][0], TEMPLATE)
            answers[route] = {"pipelineYaml": merged, "errorResponse": not merged}
        answers |= {f"inputSets/{'overlay/' * (name == 'layered')}{name}": {"identifier": name} for name in MERGED}
        answers["inputSets/template"] = {"inputSetTemplateYaml": TEMPLATE * ("deploy" in call.query.values())}
        for name, run in runs.items():
            details = {"pipelineExecutionSummary": run, "executionGraph": {"nodeMap": self.graph}}
            answers[f"pipelines/execution/v2/{name}"] = details
        if route == "pipelines/execution/summary":
            expected = {"moduleInfo": call.body.get("moduleProperties", {})}
            expected |= {"gitDetails": {"branch": call.query["branch"]}} if "branch" in call.query else {}
            answers[route] = {"content": [run for run in self.runs if _is_subset(run, expected)]}
        return (200, {"data": answers[route]}) if route in answers else (400, {"message": "It does not exist."})


def _is_subset(value, expected):
    if not isinstance(expected, dict):
        return value == expected
    return all(_is_subset((value or {}).get(name), inner) for name, inner in expected.items())
