"""Orders one direction of one session's messages, so that a slow step does not block other sessions."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import wait

from afterword.storage.background import SerialExecutor

log = logging.getLogger(__name__)

MAX_PENDING_STEPS = 16  # Beyond this the sender blocks, which bounds memory use.


class SessionQueue:
    """Only one thread may add steps."""

    def __init__(self) -> None:
        self._free_slots = threading.Semaphore(MAX_PENDING_STEPS)
        self._executor = SerialExecutor(lambda error: log.error("A message could not be handled.", exc_info=error))

    def run_in_order(self, step: Callable[[], None]) -> None:
        """Runs `step` on the calling thread, unless an earlier step is still pending."""
        step() if self._executor.last_future.done() else self.run_in_background(step)

    def run_in_background(self, step: Callable[[], None]) -> None:
        self._free_slots.acquire()
        self._executor.submit(step).add_done_callback(lambda _: self._free_slots.release())

    def drain(self, timeout: float | None = None) -> None:
        wait([self._executor.last_future], timeout)
