"""Messages from the turn pipeline to the user."""

import sqlite3
from typing import Any, NamedTuple

from afterword.errors import UserError
from afterword.logs import get_logger


class Notice(NamedTuple):
    text: str
    is_warning: bool = False
    error: Exception | None = None  # The exception that it reports, if any.
    data: dict[str, Any] | None = None  # For an editor, as `_meta.afterword`.


def describe_error(error: BaseException) -> str:
    """The message to show for `error`. An unexpected exception is also logged, with its traceback."""
    if isinstance(error, UserError | OSError):
        return str(error)
    if isinstance(error, sqlite3.Error):
        return f"Afterword's data could not be read or written: {error}"
    get_logger(__name__).error("Unexpected failure", exc_info=error)
    return f"Afterword failed unexpectedly ({error!r}); its log has the details."
