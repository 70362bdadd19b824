"""Optional dependencies, declared as extras in `pyproject.toml`."""

from collections.abc import Iterator
from contextlib import contextmanager

from afterword.errors import UserError


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Wraps an import, and converts ModuleNotFoundError to a UserError that says how to install `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise UserError(
            f'{error.name} is not installed: in Afterword\'s checkout, run `pip install ".[{extra}]"`.'
        ) from error
