"""Measures the delay that the proxy adds to a prompt, beside release 0.1.0 in the same run. See docs/benchmarks.md."""

import argparse
import json
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

from driver import start_proxy
from ratios import upgrade_data_directory
from timing import AFTERWORD, get_last_name

SETTLE_SECONDS = 0.15  # Between prompts, so that one proxy's background work does not delay the other.


def list_prompts(questions):
    """Returns (kind, text) pairs. The questions cycle through one, three and twelve sentences."""
    prompts = [(("short", "medium", "long")[index % 3], each["text"]) for index, each in enumerate(questions)]
    prompts += [("exact question", f"Where is {get_last_name(each)} defined?") for each in questions[:20]]
    return prompts + [("follow-up", text) for text in ("yes, go ahead", "commit this", "try again", "thanks") * 5]


def measure_launch(root, text, **options):
    started = time.perf_counter()
    with start_proxy(root, **options) as proxy:
        proxy.prompt(text)
        return (proxy.received_at - started) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="`afterword` 0.1.0")
    parser.add_argument("workspace", type=Path, help="the output of that release's benchmarks/workspace.py")
    parser.add_argument("--record", action="store_true", help="record the turns, in a copy of the data directory")
    options = parser.parse_args()
    workspace = options.workspace.resolve()
    root, questions = workspace / "code", json.loads((workspace / "questions.json").read_text())
    homes = {AFTERWORD: upgrade_data_directory(workspace, questions), options.release.absolute(): workspace / "home"}
    times = defaultdict(lambda: ([], []))
    with ExitStack() as stack:
        copies = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        variants = [
            {
                "program": [program],
                "record": options.record,
                "env": {"AFTERWORD_HOME": str(shutil.copytree(home, copies / home.name) if options.record else home)},
            }
            for program, home in homes.items()
        ]
        for question in questions[:7]:
            for samples, variant in zip(times["launch to first prompt"], variants, strict=True):
                samples.append(measure_launch(root, question["text"], **variant))
        proxies = [stack.enter_context(start_proxy(root, **variant)) for variant in variants]
        for proxy in proxies:
            proxy.prompt(questions[-1]["text"])
        sessions = [proxy.editor.new_session() for proxy in proxies]
        for kind, text in list_prompts(questions):
            for samples, proxy, session in zip(times[kind], proxies, sessions, strict=True):
                session = session if kind == "follow-up" else proxy.editor.new_session()
                time.sleep(SETTLE_SECONDS)
                proxy.prompt(text, session)
                samples.append(proxy.milliseconds[-1])
    for kind, samples in times.items():
        ours, theirs = map(statistics.median, samples)
        print(f"{kind:24}{ours:8.1f} ms{theirs:8.1f} ms in 0.1.0{theirs / ours:6.2f} times as fast")


if __name__ == "__main__":
    main()
