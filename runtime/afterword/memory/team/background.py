"""Background task that syncs after each write and every `SYNC_INTERVAL_SECONDS`."""

import logging
import threading
from collections.abc import Callable

from afterword.errors import UserError
from afterword.memory.store.notes import NoteStore
from afterword.storage.background import BackgroundTask

log = logging.getLogger(__name__)

SYNC_INTERVAL_SECONDS = 30


class BackgroundSync(BackgroundTask):
    def __init__(self, notes: NoteStore, repository: str, url: str) -> None:
        self._notes, self._repository, self._url = notes, repository, url
        self._last_error, self._stop_event = "", threading.Event()
        super().__init__("team sync", self._sync)
        threading.Thread(target=self._wake_periodically, daemon=True).start()

    def stop(self) -> None:
        self._stop_event.set()
        super().stop()

    def _wake_periodically(self) -> None:
        while not self._stop_event.wait(SYNC_INTERVAL_SECONDS):
            self.request_run()

    def _sync(self, _: Callable[..., None]) -> None:
        from afterword.memory.team.sync import sync_notes

        if not self._notes.file.get_option("linked"):
            return
        try:
            for reason in sync_notes(self._notes, self._repository, self._url).refused:
                log.warning("Team sync refused %s", reason)
            self._last_error = ""
        except UserError as error:
            if str(error) != self._last_error:  # Log a repeated error only once.
                log.warning("%s", error)
            self._last_error = str(error)
