"""Timing and reporting functions shared by the benchmarks."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

AFTERWORD = str(Path(sys.executable).with_name("afterword"))


def time_call(action, *arguments, **options):
    start = time.perf_counter()
    action(*arguments, **options)
    return (time.perf_counter() - start) * 1000


def report_times(name, times):
    times = sorted(times)
    tail = f"  p95 {times[int(len(times) * 0.95)]:9.2f}" if len(times) >= 20 else ""
    worst = f"  p99 {times[int(len(times) * 0.99)]:9.2f}  max {times[-1]:9.2f}" if len(times) >= 500 else ""
    print(f"{name:44} p50 {statistics.median(times):9.2f} ms{tail}{worst}", flush=True)


def run_program(root, *command, **environment):
    return subprocess.run(
        command, cwd=root, check=True, capture_output=True, text=True, env=os.environ | environment
    ).stdout


def get_symbol(question):
    return f"{question['path']}::{question['name']}"


def get_last_name(question):
    return question["name"].rpartition(".")[2]
