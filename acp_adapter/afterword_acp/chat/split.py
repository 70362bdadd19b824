"""Splits Markdown into messages within the platforms' size limits."""

import json
import re

# Under WeCom's 20,480 bytes, and under Feishu's 30 KB with room for the card around the text.
MAX_SIZE = 20_000
_MAX_PIECE_LENGTH = 500  # Characters. A longer line may be split.
_FENCE = re.compile(r" {0,8}(`{3,20}|~{3,20})([^`\n]{0,40})\n")


def split_markdown(text: str, limit: int = MAX_SIZE) -> list[str]:
    """Splits at line ends where possible. A split code block is closed, and reopened in the next part."""
    parts, part, part_size = [], "", 0
    opening = closing = ""
    for piece in re.findall(rf"[^\n]{{0,{_MAX_PIECE_LENGTH}}}\n|[^\n]{{1,{_MAX_PIECE_LENGTH}}}", text):
        fence = _FENCE.fullmatch(piece.removesuffix("\n") + "\n")
        closes = bool(fence and closing and fence[1].startswith(closing) and not fence[2].strip())
        if (
            part_size
            + measure_size(piece)
            + (0 if closes else measure_size(f"\n{closing or (fence and fence[1]) or ''}"))
            > limit
        ):
            parts.append(part.removesuffix("\n") + f"\n{closing}" * bool(closing))
            part, part_size = opening, measure_size(opening)
        part, part_size = part + piece, part_size + measure_size(piece)
        if closes:
            opening = closing = ""
        elif fence and not closing:
            opening, closing = piece, fence[1]
    return [text_part for text_part in (*parts, part) if text_part.strip()]


def measure_size(text: str) -> int:
    """The size of `text` in bytes as Feishu counts it: JSON-encoded twice."""
    return len(json.dumps(json.dumps(text, ensure_ascii=False)[1:-1], ensure_ascii=False).encode()) - 2
