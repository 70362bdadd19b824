"""How much the Harness plugin adds to a scripted turn of 50 reads. The bar is 5%.

    python3 scripts/dev.py benchmark plugin ROOT [--rounds N]

Two real Harnesses run behind the proxy, and one has the plugin disabled. Turns alternate between them, each in a new
conversation. ROOT is a repository with at least 50 Python files, and is not modified. Five of the files that are read
have a decision. The model answers at once, so a real turn's share is far smaller.
"""

import argparse
import json
import os
import statistics
import tempfile
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from afterword.config import load_settings
from afterword.project import ProjectRegistry
from afterword_acp.agents.base import Agent
from afterword_acp.agents.harness.launch import build_launch_command, create_harness_agent
from afterword_acp.agents.process import AgentSubprocess
from afterword_acp.client import AcpClient
from driver import use_empty_data_directory
from support.model import ScriptedModel
from support.real import build_harness_environment
from timing import AFTERWORD, report_times, run_program, time_call

READ_COUNT, DECISION_COUNT = 50, 5


def get_cpu_milliseconds():
    """Of this process, which runs the proxy and the model, and of both Harnesses. The idle one uses next to none."""
    seconds = 0.0
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:2])
    return seconds * 1000


def run_turn(client, model, paths):
    """Returns the elapsed and CPU milliseconds of the turn of reads, and the number of decisions delivered."""
    session = client.create_session()

    def send_prompt():
        client.send_request("session/prompt", sessionId=session, prompt=[{"type": "text", "text": "Go on."}])

    send_prompt()  # The opening prompt, which is not timed.
    model.enqueue(*({"tool": "read", "args": {"file_path": path, "limit": 200}} for path in paths), "Done.")
    cpu_start = get_cpu_milliseconds()
    milliseconds = {"elapsed": time_call(send_prompt), "CPU": get_cpu_milliseconds() - cpu_start}
    decision_count = json.dumps(model.requests[-1]).count("Decisions about the code")
    model.requests.clear()
    client.send_request("session/close", sessionId=session)
    return milliseconds, decision_count


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("root", type=Path)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    root = options.root.resolve()
    files = sorted(file for file in root.rglob("*.py") if file.stat().st_size > 2000)
    paths = [file.relative_to(root).as_posix() for file in files[:: len(files) // READ_COUNT][:READ_COUNT]]
    with use_empty_data_directory(), tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        model = stack.enter_context(ScriptedModel())
        os.environ.update(build_harness_environment(model, Path(scratch, "dsh")))
        for path in paths[:: READ_COUNT // DECISION_COUNT]:
            run_program(root, AFTERWORD, "remember", f"The public names in {path} are frozen.", "--file", path)
        for number in range(8):  # Otherwise the decisions would open each conversation, by title.
            run_program(root, AFTERWORD, "remember", f"Release {number} is supported.")
        run_program(root, AFTERWORD, "index")
        settings = load_settings()
        projects = stack.enter_context(closing(ProjectRegistry(settings)))
        agents = {
            # Without an endpoint in its environment, the plugin registers no listener.
            "without the plugin": Agent(
                "Harness",
                lambda directory, _: AgentSubprocess(*build_launch_command([], settings), directory),
                is_patched=True,
            ),
            "with the plugin": create_harness_agent([], settings),
        }
        clients = {
            name: stack.enter_context(closing(AcpClient(projects, agent, root, lambda *_: None, lambda _: None)))
            for name, agent in agents.items()
        }
        times = {name: [] for name in clients}
        for number in range(options.rounds + 1):
            for name in sorted(clients, reverse=bool(number % 2)):
                milliseconds, decision_count = run_turn(clients[name], model, paths)
                assert decision_count == DECISION_COUNT * (name == "with the plugin"), (name, decision_count)
                times[name] += [milliseconds] if number else []  # The first round warms up.
        for clock in ("elapsed", "CPU"):
            series = {name: [each[clock] for each in values] for name, values in times.items()}
            for name, values in series.items():
                report_times(f"{READ_COUNT} reads, {name}, {clock}", values)
            ratios = [after / before for before, after in zip(*series.values(), strict=True)]
            print(f"{clock} ratio: median {statistics.median(ratios):.3f}, from {min(ratios):.3f} to {max(ratios):.3f}")


main()
