"""Converts a prompt's ACP content blocks to a recall request, and to the forms that an agent accepts."""

import os
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from afterword.recall.model import Attachment, Request
from afterword.text.block import strip_blocks
from afterword.text.markdown import format_code_block
from afterword.workspace.identity import Workspace
from afterword_acp.jsonrpc import Message, as_object, make_text_block

MAX_ATTACHMENTS = 20


def get_typed_text(blocks: list[Message]) -> str:
    return "\n".join(str(block.get("text", "")) for block in blocks if block.get("type") == "text")


def get_text_with_mentions(blocks: list[Message], directory: Path) -> str:
    """The typed text, with each @-mention replaced by its path."""
    texts = [str(block.get("text", "")) if block.get("type") == "text" else None for block in blocks]
    result, previous_kind = "", ""  # The kind is "text" or "mention".
    for block, text, next_text in zip(blocks, texts, [*texts[1:], None], strict=False):
        if text is not None:
            result, previous_kind = result + "\n" * (previous_kind == "text") + text, "text"
        elif (file := _get_block_location(block)[0]) and _is_mention(strip_blocks(result), next_text or ""):
            path = (file.relative_to(directory) if file.is_relative_to(directory) else file).as_posix()
            result, previous_kind = result + (f'"{path}"' if " " in path else path), "mention"
    return result


def _is_mention(before: str, after: str) -> bool:
    """Whether a file between `before` and `after` is part of a sentence, and not merely attached to the prompt."""
    is_unfinished = bool(before.strip()) and before.rstrip()[-1] not in ".?!。？！"
    return after.startswith(" ") or (is_unfinished and (before.endswith(" ") or bool(after.strip())))


def build_recall_request(blocks: list[Message], workspace: Workspace) -> Request:
    attached, external = [], []
    for block in blocks:
        file, lines = _get_block_location(block)
        if file and (path := workspace.get_relative_path(file)):
            attached.append(Attachment(path, lines))
        elif file:
            with suppress(ValueError):  # On another drive, or not a valid path.
                path = Path(os.path.realpath(file)).relative_to(workspace.root, walk_up=True).as_posix()
                external.append(Attachment(path, lines))
    text = get_text_with_mentions(blocks, workspace.root)
    return Request(text, tuple(attached[:MAX_ATTACHMENTS]), tuple(external[:MAX_ATTACHMENTS]))


def _get_block_location(block: Message) -> tuple[Path | None, tuple[int, int] | None]:
    return parse_file_uri(as_object(block.get("resource")).get("uri") or block.get("uri"))


def parse_file_uri(uri: object) -> tuple[Path | None, tuple[int, int] | None]:
    """Returns the path of a `file:` URI and its selected line range, which editors write as `#L3:9` or `#L3-L9`."""
    if not isinstance(uri, str) or not uri.startswith("file:"):
        return None, None
    from urllib.request import url2pathname

    try:
        parts = urlsplit(uri)
    except ValueError:
        return None, None
    host = f"//{parts.netloc}" if parts.netloc not in ("", "localhost") else ""
    selection = re.fullmatch(r"L(\d{1,9})(?:[:-]L?(\d{1,9}))?", parts.fragment)
    lines = (int(selection[1]), int(selection[2] or selection[1])) if selection else None
    return Path(url2pathname(host + parts.path)), lines


def flatten_embedded_resources(blocks: list[Message]) -> list[Message]:
    """For an agent without embedded context: converts text resources to text blocks, and others to links."""
    return [
        _flatten_resource(as_object(block.get("resource"))) if block.get("type") == "resource" else block
        for block in blocks
    ]


def _flatten_resource(resource: Message) -> Message:
    uri, text = str(resource.get("uri", "")), resource.get("text")
    if not isinstance(text, str):
        return {"type": "resource_link", "uri": uri, "name": uri.rpartition("/")[2]}
    file, lines = parse_file_uri(uri)
    location = f"{file or uri}" + (", lines {} to {}".format(*lines) if lines else "")
    return make_text_block(f"\n\nAttached from {location}:\n{format_code_block(text)}\n\n")
