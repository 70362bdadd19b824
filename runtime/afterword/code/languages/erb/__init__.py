"""The Ruby code of ERB templates."""

import re
from dataclasses import replace

from afterword.code.languages import ruby
from afterword.code.languages.embedded import join_fragments

_TAG = re.compile(rb"<%([%#]?)[=-]*+(.*?)(?:-?%>|\Z)", re.DOTALL)
_TRAILING_COMMENT = re.compile(rb"""(?:\A|\s)#[^\n"'{]*+\Z""")  # Would extend over the next tag of its line.


def _extract_code(source: bytes) -> bytes:
    tags = (match for match in _TAG.finditer(source) if not match[1])
    return join_fragments(source, [(tag.start(), _TRAILING_COMMENT.sub(b"", tag[2].rstrip()) + b";") for tag in tags])


LANGUAGE = replace(ruby.LANGUAGE, preprocess=_extract_code)
