"""Finds a name in text as a whole word, and hashes a file's words so that the index can list the files to search."""

import re
import struct
from collections.abc import Iterator, Mapping
from zlib import crc32

_SEPARATORS_TO_SPACE = bytes(byte if byte < 128 and (chr(byte).isalnum() or byte == 95) else 32 for byte in range(256))


def hash_words(text: str) -> bytes:
    """Four bytes for each distinct ASCII word. Hashes are smaller than the words, and do not store secrets."""
    words = dict.fromkeys(_split_words(text))
    return struct.pack(f"<{len(words)}I", *map(crc32, words))


def find_word_paths(hashes_by_path: Mapping[str, bytes], name: str) -> list[str]:
    """A sorted superset of the files that contain `name`: all of them, if `name` has no ASCII word."""
    words = _split_words(name)
    word_hash = struct.pack("<I", crc32(max(words, key=len))) if words else b""
    return sorted([path for path, hashes in hashes_by_path.items() if word_hash in hashes])


def iter_occurrences(source: bytes, name: str) -> Iterator[tuple[int, int]]:
    """The (line, byte offset) of each occurrence of `name` that is not part of a longer word."""
    word = name.encode(errors="replace")
    if not word or word not in source:
        return
    line, previous_offset = 1, 0
    # The lookbehind follows the literal, which lets the regex engine scan for a prefix.
    for match in re.finditer(rb"%s(?<!\w%s)(?!\w)" % (re.escape(word), re.escape(word)), source):
        line += source.count(b"\n", previous_offset, previous_offset := match.start())
        yield line, previous_offset


def _split_words(text: str) -> list[bytes]:
    return text.encode(errors="replace").translate(_SEPARATORS_TO_SPACE).split()
