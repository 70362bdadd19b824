"""Times the first page of the widest graph questions through MCP, beside release 0.1.0. Linux only.

Each question runs in a new server whose index is present. Time is the server's CPU time for that one call.
"""

import argparse
import json
import os
import re
import subprocess
import time
from pathlib import Path

from ratios import prepare_homes

QUESTIONS = ["callers get", "callers toString", "callers __init__", "impact get", "impact __init__", "impact close"]


def send_request(server, method, **parameters):
    print(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}), file=server.stdin, flush=True
    )
    return json.loads(server.stdout.readline())["result"]


def read_cpu_seconds(server):
    tasks = Path(f"/proc/{server.pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def measure_question(command, root, home, question):
    """Returns the CPU seconds of one call, and the server's peak resident megabytes."""
    kind, target = question.split()
    environment, pipe = os.environ | {"AFTERWORD_HOME": home}, subprocess.PIPE
    with subprocess.Popen([command, "mcp"], cwd=root, env=environment, stdin=pipe, stdout=pipe, text=True) as server:
        client = {"name": "benchmark", "version": "1"}
        send_request(server, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=server.stdin, flush=True)
        send_request(server, "tools/call", name="code", arguments={"question": "where", "target": target})
        start = -1
        while read_cpu_seconds(server) - start > 0.01:  # Until the start-up work in the background ends.
            start = read_cpu_seconds(server)
            time.sleep(0.5)
        result = send_request(server, "tools/call", name="code", arguments={"question": kind, "target": target})
        assert not result.get("isError"), result
        seconds, status = read_cpu_seconds(server) - start, Path(f"/proc/{server.pid}/status").read_text()
    return seconds, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="`afterword` 0.1.0")
    parser.add_argument("workspace", type=Path, help="the output of that release's benchmarks/workspace.py")
    parser.add_argument("questions", nargs="*", default=QUESTIONS, help='such as "callers get"')
    options = parser.parse_args()
    root, homes = options.workspace / "code", prepare_homes(options.workspace.resolve(), options.release.absolute())
    for question in options.questions:
        (seconds, megabytes), (baseline_seconds, baseline_megabytes) = (
            measure_question(command, root, str(home), question) for command, home in homes.items()
        )
        print(
            f"{question:20} {seconds:5.2f} s, {megabytes} MB; baseline {baseline_seconds:5.2f} s,"
            f" {baseline_megabytes} MB; {baseline_seconds / seconds:.1f} times faster",
            flush=True,
        )


if __name__ == "__main__":
    main()
