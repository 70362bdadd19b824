"""Parses files in worker processes, which use every core and do not hold the caller's GIL."""

import faulthandler
import gc
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path

from afterword.code.index import record
from afterword.code.index.record import FileRecord
from afterword.errors import UserError
from afterword.workspace.files import read_stamp

Job = tuple[str, bytes]  # A path and its stored digest.

_BATCH_SIZE = 8  # Small enough that a batch of paths fits the smallest pipe, and sending never blocks.
_WATCHDOG_SECONDS = 20  # For one file. Twice the longest timeout of `extract`.
_READY = b"ready\n"


def read_records(
    root: Path, jobs: Sequence[Job], worker_count: int, stop_event: threading.Event
) -> Generator[list[FileRecord]]:
    """Yields batches of records until all `jobs` are done or `stop_event` is set. Closing it kills the workers."""
    batches = deque(list(jobs[offset : offset + _BATCH_SIZE]) for offset in range(0, len(jobs), _BATCH_SIZE))
    results: queue.SimpleQueue[list[FileRecord] | Exception] = queue.SimpleQueue()
    result_slots = threading.Semaphore(worker_count * 32)  # Bounds the results buffered for a slow store.
    pool = [_Worker(root, batches, results, result_slots) for _ in range(min(worker_count, len(batches)))]
    try:
        remaining_count = len(jobs)
        while remaining_count and not stop_event.is_set():
            with suppress(queue.Empty):
                result = results.get(timeout=0.1)
                if isinstance(result, Exception):
                    raise result
                result_slots.release()
                remaining_count -= len(result)
                yield result
    finally:
        result_slots.release(len(pool) + 1)
        for worker in pool:
            worker.stop()


class _Worker:
    """One worker process, and the thread that sends it batches."""

    def __init__(
        self,
        root: Path,
        batches: deque[list[Job]],
        results: queue.SimpleQueue[list[FileRecord] | Exception],
        result_slots: threading.Semaphore,
    ) -> None:
        self._root, self._batches, self._results, self._result_slots = root, batches, results, result_slots
        self._is_stopped = False
        self._process = _start_process(root)
        self._thread = threading.Thread(target=self._dispatch_batches, name="afterword-worker", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._is_stopped = True
        self._process.kill()
        self._thread.join()

    def _dispatch_batches(self) -> None:
        in_flight: deque[list[Job]] = deque()
        try:
            self._wait_until_ready()
            while self._result_slots.acquire() and not self._is_stopped:
                with suppress(IndexError):  # No batch is left.
                    while len(in_flight) < 2:  # Prefetches one, so that the process never waits for this thread.
                        in_flight.append(self._batches.popleft())
                        self._send_batch(in_flight[-1])
                if not in_flight:
                    break
                self._results.put(self._receive_records(in_flight))
        except Exception as error:
            self._results.put(error)
        finally:
            self._reap_process()

    def _send_batch(self, batch: list[Job]) -> None:
        assert self._process.stdin
        with suppress(OSError):  # `_receive_records` detects a dead process.
            self._process.stdin.write(pickle.dumps(batch))
            self._process.stdin.flush()

    def _receive_records(self, in_flight: deque[list[Job]]) -> list[FileRecord]:
        assert self._process.stdout
        batch = in_flight.popleft()
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            records: list[FileRecord] = pickle.load(self._process.stdout)
            return records
        if self._is_stopped:
            return []
        self._reap_process()
        self._process = _start_process(self._root)
        self._wait_until_ready()
        self._batches.extendleft(in_flight)
        in_flight.clear()
        if len(batch) > 1:  # Retries each file alone, to find the one that caused the crash.
            self._batches.extendleft([job] for job in batch)
            return []
        path = batch[0][0]
        return [
            FileRecord(path, *read_stamp(str(self._root / path)), skip_reason="the parser crashed or ran out of time")
        ]

    def _wait_until_ready(self) -> None:
        assert self._process.stdout
        if _READY not in iter(self._process.stdout.readline, b"") and not self._is_stopped:
            raise UserError(
                f"Indexing needs `{sys.executable} -m {__name__}`, which did not start. Reinstall Afterword."
            )

    def _reap_process(self) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.__exit__(None, None, None)


def _start_process(root: Path) -> subprocess.Popen[bytes]:
    # No workspace module may be importable: -P omits the working directory, and PYTHONPATH is filtered.
    entries = map(Path, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    safe_entries = [str(entry) for entry in entries if entry.is_absolute() and not entry.resolve().is_relative_to(root)]
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(root)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(safe_entries)},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )


def _run_worker(root: str) -> None:
    """Returns at EOF on stdin, which includes the parent being killed."""
    gc.set_threshold(200_000)  # Parsing makes many objects and few cycles.
    output = sys.stdout.buffer
    sys.stdout = sys.stderr
    output.write(b"\n" + _READY)
    output.flush()
    while True:
        try:
            batch = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        records = []
        for job in batch:
            # This watchdog does not need the GIL, so it also terminates a parser that hangs in C code.
            faulthandler.dump_traceback_later(_WATCHDOG_SECONDS, exit=True)
            records.append(record.read_record(root, *job))
        faulthandler.cancel_dump_traceback_later()
        pickle.dump(records, output)
        output.flush()


if __name__ == "__main__":
    _run_worker(sys.argv[1])
