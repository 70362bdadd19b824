"""The process's log on stderr. Importing `logging` takes a tenth of a code query's time, so it is deferred."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from logging import Logger


def configure_logging() -> None:
    """Installs the redacting handler, unless the root logger already has a handler."""
    import logging

    class RedactingFormatter(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            from afterword.text.redaction import redact

            return redact(super().format(record))

    handler = logging.StreamHandler()
    handler.setFormatter(RedactingFormatter("afterword: %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])


def get_logger(name: str) -> Logger:
    """For a module that a code query imports. Call it where the message is logged, not at import time."""
    import logging

    configure_logging()
    return logging.getLogger(name)
