"""Errors that the user can fix. Every interface shows their message without a traceback."""

from collections.abc import Sequence


class UserError(Exception):
    """The message states the cause and, if there is one, the fix."""


class NotFound(UserError):
    def __init__(self, name: str, suggestions: Sequence[str] = ()) -> None:
        hint = f" Did you mean {', '.join(suggestions)}?" if suggestions else ""
        # Escaped, because a line break in a path could forge a heading in the injected block.
        super().__init__("".join(c if c.isprintable() else ascii(c)[1:-1] for c in f"{name}: not found.{hint}"))
        self.suggestions = list(suggestions)
