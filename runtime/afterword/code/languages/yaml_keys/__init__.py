"""YAML."""

import re
from dataclasses import replace

from afterword.code.languages import keys
from afterword.code.languages.nodes import Node

# Helm, Ansible and Rails render their files as templates first, and the grammar stops at the first template tag.
_TEMPLATE_LINE = re.compile(rb"^[ \t]*+(?:\{[{%]|<%).*+", re.MULTILINE)
_TEMPLATE_EXPRESSION = re.compile(rb"(?<!\$)\{\{[^{}\n]*+\}\}|<%[^%\n]*+%>")
_SCALAR_TYPES = {"plain_scalar", "single_quote_scalar", "double_quote_scalar", "block_scalar"}


def _remove_template_tags(source: bytes) -> bytes:
    return _TEMPLATE_EXPRESSION.sub("…".encode(), _TEMPLATE_LINE.sub(b"", source))


def _split_pair(node: Node) -> tuple[str, list[Node]] | None:
    key = node.child_by_field_name("key") if node.type in ("block_mapping_pair", "flow_pair") else None
    return (keys.unquote_text(key), node.children_by_field_name("value")) if key else None


LANGUAGE = replace(keys.create_language("yaml", _split_pair, _SCALAR_TYPES), preprocess=_remove_template_tags)
