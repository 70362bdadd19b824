"""Background tasks on daemon threads, which do not block process exit."""

import contextvars
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue

log = logging.getLogger(__name__)


MAX_IDLE_THREADS = 6

# Task queues of idle threads, as a stack. Reusing a thread reuses its database connections and their caches.
_idle_queues: list[SimpleQueue[Callable[[], None]]] = []


def run_in_background[T](function: Callable[[], T]) -> Future[T]:
    """Runs `function` on a daemon thread, with the caller's context variables.

    ThreadPoolExecutor is not used: it joins even blocked threads at exit.
    """
    future, context = Future[T](), contextvars.copy_context()

    def run() -> None:
        try:
            future.set_result(context.run(function))
        except Exception as error:
            future.set_exception(error)

    try:
        task_queue = _idle_queues.pop()
    except IndexError:
        task_queue = SimpleQueue()
        threading.Thread(target=_run_tasks, args=[task_queue], daemon=True).start()
    task_queue.put(run)
    return future


def _run_tasks(task_queue: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        task_queue.get()()
        if len(_idle_queues) >= MAX_IDLE_THREADS:
            return
        _idle_queues.append(task_queue)


class SerialExecutor:
    """Runs functions in the background in submission order. An exception goes to `on_error`, and the next one runs."""

    def __init__(self, on_error: Callable[[Exception], None]) -> None:
        self._on_error, self._lock = on_error, threading.Lock()
        self.last_future: Future[None] = Future()
        self.last_future.set_result(None)

    def submit(self, function: Callable[[], None]) -> Future[None]:
        def run() -> None:
            previous.result()
            try:
                function()
            except Exception as error:
                self._on_error(error)
            finally:
                future.set_result(None)

        with self._lock:
            previous, self.last_future = self.last_future, (future := Future[None]())
        run_in_background(run)
        return future


class _Stopped(Exception):
    pass


class BackgroundTask:
    """Runs `function` on request. Requests made during a run are coalesced into one more run.

    `function` receives a callback to call between its steps, which aborts the run after `stop`.
    """

    def __init__(self, name: str, function: Callable[[Callable[..., None]], None]) -> None:
        self._name, self._function = name, function
        self._run_requested, self._lock, self._is_stopped = threading.Event(), threading.Lock(), False
        self._next_run_finished = threading.Event()
        threading.Thread(target=self._run_loop, name=name, daemon=True).start()

    def request_run(self) -> threading.Event:
        """Returns an event that is set when a run that started after this call has finished."""
        with self._lock:
            self._run_requested.set()
            return self._next_run_finished

    def stop(self) -> None:
        self._is_stopped = True
        self._run_requested.set()

    def _raise_if_stopped(self, *_: object) -> None:
        if self._is_stopped:
            raise _Stopped

    def _run_loop(self) -> None:
        while self._run_requested.wait() and not self._is_stopped:
            with self._lock:
                self._run_requested.clear()
                run_finished, self._next_run_finished = self._next_run_finished, threading.Event()
            try:
                self._function(self._raise_if_stopped)
            except Exception as error:
                if not self._is_stopped:
                    log.warning("%s failed: %r", self._name, error)
            run_finished.set()
