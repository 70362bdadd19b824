"""Renders a memory's standing as the lines that follow it, wherever an agent is given that memory."""

from collections.abc import Callable

from afterword.memory.decisions.reversals import MAX_STATEMENT_LENGTH, Amendment
from afterword.memory.decisions.standing import Standing
from afterword.memory.items import format_date
from afterword.text.block import escape_line, quote_lines
from afterword.text.tokenizer import truncate_line


def render_standing(standing: Standing, is_shown: Callable[[Amendment], bool] = lambda amendment: False) -> list[str]:
    """Returns no line for an item that is in force and has no reservation.

    Quotes each later statement unless it `is_shown` elsewhere in the same text.
    """
    lines = []
    if standing.status == "undone" and standing.by:
        lines.append(f"Standing: undone, it was reverted on {format_date(standing.by.at)} by {standing.by.short_ref}.")
    elif not standing.is_in_force and standing.status != "replaced":
        detail = f": {standing.detail}" if standing.detail else ""
        lines.append(escape_line(f"Standing: {standing.status}{' in part' * standing.is_partial}{detail}."))
    elif standing.detail:
        lines.append(escape_line(f"Check: {standing.detail}."))
    for index, amendment in enumerate(standing.amendments):
        quotation = [] if is_shown(amendment) else [quote_lines(truncate_line(amendment.text, MAX_STATEMENT_LENGTH))]
        day, end = format_date(amendment.at), ":" if quotation else "."
        if standing.status == "replaced" and not index:
            lines += [f"Standing: replaced on {day} by [{amendment.ref}]{end}", *quotation]
        elif quotation:
            lines += [f"Said later, and wins if it differs, [{amendment.ref}] {day}:", *quotation]
    return lines
