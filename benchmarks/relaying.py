"""Times the relay when idle, and while its process indexes code and history and computes embeddings."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager

import orjson

from timing import AFTERWORD, report_times, time_call

ECHO_AGENT_SOURCE = """
import re, sys
for line in sys.stdin:
    number = re.search(r'"id": ?([^,}]+)', line)[1]
    print('{"jsonrpc":"2.0","id":%s,"result":{"sessionId":"s","said":"%s"}}' % (number, "x" * 300), flush=True)
"""
AGENT = [sys.executable, "-I", "-c", ECHO_AGENT_SOURCE]  # Without -I, a workspace file may shadow a stdlib module.
PROXY = [AFTERWORD, "acp", "--", *AGENT]
BUSY_SECONDS, PAUSE_SECONDS = 40, 0.005


@contextmanager
def connect_to(command, root, **environment):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=root, env=os.environ | environment, **pipes) as peer:

        def send_request(method="_ping", params="x" * 300):
            peer.stdin.write(orjson.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}) + b"\n")
            peer.stdin.flush()
            while b'"result"' not in (line := peer.stdout.readline()):
                assert b'"method"' in line, line

        yield send_request


def time_relay(root, *_):
    def time_round_trip(command):
        with connect_to(command, root) as ping:
            return statistics.median([time_call(ping) for _ in range(4000)][1000:])

    report_times("ACP added to a relayed message", [(time_round_trip(PROXY) - time_round_trip(AGENT)) / 2])


def time_busy_relay(root, *_):
    """Times a first start. Direct requests to the agent measure CPU contention alone."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        derived = shutil.ignore_patterns("index", "catalog-*")
        data_directory = shutil.copytree(os.environ["AFTERWORD_HOME"], f"{temporary_directory}/home", ignore=derived)
        with connect_to(PROXY, root, AFTERWORD_HOME=data_directory) as relayed, connect_to(AGENT, root) as direct:
            relayed("initialize", {"protocolVersion": 1})
            relayed("session/new", {"cwd": str(root), "mcpServers": []})
            times, end = {relayed: [], direct: []}, time.monotonic() + BUSY_SECONDS
            while time.monotonic() < end:
                for ping, samples in times.items():
                    time.sleep(PAUSE_SECONDS)
                    samples.append(time_call(ping))
    report_times("ACP round trip during a first start", times[relayed])
    report_times("The same without the proxy", times[direct])
