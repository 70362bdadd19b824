"""Times each operation through each interface, on a workspace that workspace.py built. See docs/benchmarks.md."""

import argparse
import asyncio
import http.client
import json
import os
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from commands import time_cli, time_slash_commands, time_transfer
from driver import start_proxy
from relaying import time_busy_relay, time_relay
from support.model import ScriptedModel
from support.peers import wait_until
from timing import AFTERWORD, get_last_name, get_symbol, report_times, run_program, time_call
from workspace import run_git

CODEGRAPH_OFFLINE_VARIABLES = (
    "DO_NOT_TRACK",
    "CODEGRAPH_NO_UPDATE_CHECK",
    "CODEGRAPH_NO_DOWNLOAD",
    "CODEGRAPH_NO_DAEMON",
)
IDLE_SECONDS = 20


def time_cold_index(root, questions, codegraph):
    """Uses a copy with one commit, because codegraph indexes no history."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        run_git(root, "worktree", "add", "-q", "--detach", tree := Path(temporary_directory, "code"))
        (tree / ".git").unlink()
        run_git(root, "worktree", "prune")
        for step in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Import"]):
            run_git(tree, *step)
        times = [
            time_call(run_program, tree, AFTERWORD, "index", AFTERWORD_HOME=f"{temporary_directory}/home{index}")
            for index in range(3)
        ]
        report_times("cold index", times)
        if codegraph:
            environment = dict.fromkeys(CODEGRAPH_OFFLINE_VARIABLES, "1") | {"CODEGRAPH_TELEMETRY": "0"}
            report_times("codegraph cold index", [time_call(run_program, tree, codegraph, "init", tree, **environment)])
            for command in ("query", "callers"):
                report_times(
                    f"codegraph {command}",
                    [
                        time_call(run_program, tree, codegraph, command, get_last_name(question), **environment)
                        for question in questions[:9]
                    ],
                )


def time_acp(root, questions, _):
    def time_launch(text):
        started = time.perf_counter()
        with start_proxy(root) as proxy:
            proxy.prompt(text)
            return (proxy.received_at - started) * 1000

    report_times("ACP launch to first prompt", [time_launch(question["text"]) for question in questions[:5]])
    with start_proxy(root) as proxy:
        editor = proxy.editor
        for question in questions:
            proxy.prompt(question["text"])
        report_times("ACP added to a prompt", proxy.milliseconds[1:])
        process = psutil.Process(editor.process.pid)
        print(f"{'ACP resident memory, with vectors':48}{process.memory_info().rss >> 20:9} MB")
        for question in questions[:20]:
            proxy.prompt(f"Who calls {get_symbol(question)}?")
        report_times("ACP added to an exact question", proxy.milliseconds[-20:])

        def time_switch(branch):
            run_git(root, "switch", "-q", branch)
            return time_call(editor.request, "_afterword/run", operation="index", cwd=str(root))

        report_times("ACP switch of a 300-file branch", [time_switch(branch) for branch in ("other", "main") * 2])
        time.sleep(3)
        before = sum(process.cpu_times()[:4])
        time.sleep(IDLE_SECONDS)
        print(f"{'ACP idle CPU':48}{(sum(process.cpu_times()[:4]) - before) / IDLE_SECONDS:9.2%}")
        print(f"{'ACP resident memory after all this':48}{process.memory_info().rss >> 20:9} MB")


@contextmanager
def start_language_server(root):
    """Yields a function that sends a notification or, given an `id`, a request whose response it waits for."""
    with subprocess.Popen([AFTERWORD, "lsp"], cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:

        def send_message(method, params, **request):
            body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **request}).encode()
            server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            server.stdin.flush()
            if request:
                assert b'"error":' not in server.stdout.read(
                    int(http.client.parse_headers(server.stdout)["Content-Length"])
                )

        send_message("initialize", {"processId": None, "rootUri": root.as_uri(), "capabilities": {}}, id=1)
        send_message("initialized", {})
        yield send_message


def time_lsp(root, questions, _):
    with start_language_server(root) as send_message:
        documents = [{"textDocument": {"uri": (root / question["path"]).as_uri()}} for question in questions[:21]]
        report_times(
            "LSP code lens", [time_call(send_message, "textDocument/codeLens", each, id=2) for each in documents][1:]
        )

        def time_hover(question, document):
            lines = (root / question["path"]).read_text(errors="replace").split("\n")
            line = next(index for index, text in enumerate(lines) if get_last_name(question) in text)
            position = {"line": line, "character": lines[line].index(get_last_name(question))}
            return time_call(send_message, "textDocument/hover", document | {"position": position}, id=3)

        report_times("LSP hover", list(map(time_hover, questions, documents, strict=False)))


def time_mcp(root, questions, _):
    from mcp import Client, StdioServerParameters

    calls = {
        "recall": lambda question: {"text": question["text"]},
        "code": lambda question: {"question": "callers", "target": get_symbol(question)},
        "list": lambda question: {"words": get_last_name(question)},
        "summarize": lambda question: {"folder": str(Path(question["path"]).parent)},
    }

    async def time_tools():
        async with Client(StdioServerParameters(command=AFTERWORD, args=["mcp"], cwd=root, env=os.environ)) as client:
            for tool, arguments in calls.items():
                times = []
                for question in questions[:21]:
                    start = time.perf_counter()
                    assert not (await client.call_tool(tool, arguments(question))).is_error
                    times.append((time.perf_counter() - start) * 1000)
                report_times(f"MCP {tool}", times[1:])

    asyncio.run(time_tools())


@contextmanager
def start_server(root, upstream):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]

    def is_listening():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    command = [AFTERWORD, "serve", "--upstream", upstream, "--port", str(port)]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=root, env=os.environ | {"AFTERWORD_TOKEN": "t" * 32}, **streams) as server:
        try:
            yield wait_until(is_listening) and port
        finally:
            server.terminate()


def time_http(root, questions, _):
    def request_completion(port, text):
        body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": text}]}
        with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
            headers = {"Authorization": f"Bearer {'t' * 32}", "Content-Type": "application/json"}
            connection.request("POST", "/v1/chat/completions", json.dumps(body), headers)
            assert b"[DONE]" in connection.getresponse().read()

    with ScriptedModel() as model, start_server(root, f"{model.url}/v1") as port:
        times = [
            time_call(request_completion, port, question["text"])
            - time_call(request_completion, model.server_port, question["text"])
            for question in questions
        ]
        report_times("HTTP added to a completion", times[1:])


BENCHMARKS = {
    "cold": time_cold_index,
    "cli": time_cli,
    "slash": time_slash_commands,
    "transfer": time_transfer,
    "acp": time_acp,
    "relay": time_relay,
    "busy": time_busy_relay,
    "lsp": time_lsp,
    "mcp": time_mcp,
    "web": time_http,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=BENCHMARKS)
    parser.add_argument("--codegraph", help="that program's path, to time it in the same run")
    options = parser.parse_args()
    # Recording is off, because the next run would recall these prompts and not be comparable.
    os.environ |= {"AFTERWORD_HOME": str(options.workspace.resolve() / "home"), "AFTERWORD_RECORD": "0"}
    questions = json.loads((options.workspace / "questions.json").read_text())
    for name in options.only:
        BENCHMARKS[name](options.workspace.resolve() / "code", questions, options.codegraph)


if __name__ == "__main__":
    main()
