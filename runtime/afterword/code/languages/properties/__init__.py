"""Files of `key = value` lines: Java's properties and Apple's strings files."""

import re

from afterword.code.languages import keys
from afterword.code.languages.outline import Outline, create_line_finder

_PAIR = re.compile(r'^[ \t]*+(?:"([^"\n]++)"|(\w[\w.\[\]-]*+))[ \t]*+[=:][ \t]*+((?:\\\n|.)*+)', re.MULTILINE)
_UNICODE_ESCAPE = re.compile(r"\\u(?![dD][89a-fA-F])([\da-fA-F]{4})")  # Surrogates stay escaped.


def _read_outline(path: str, text: str) -> Outline:
    find_line = create_line_finder(text)
    pairs = (
        (match[1] or match[2], find_line(match.start()), find_line(match.end()), _decode_value(match[3]))
        for match in _PAIR.finditer(text)
    )
    return keys.create_outline(path, text, pairs)


def _decode_value(value: str) -> str:
    return _UNICODE_ESCAPE.sub(lambda match: chr(int(match[1], 16)), value.replace("\\\n", "")).strip('";')


LANGUAGE = keys.KEYS_LANGUAGE(read_outline=_read_outline)
