"""TOML."""

import re

from afterword.code.languages import keys
from afterword.code.languages.nodes import Node, get_text, split_to_set

_SCALAR_TYPES = split_to_set("string integer float boolean offset_date_time local_date_time local_date local_time")


def _split_pair(node: Node) -> tuple[str, list[Node]] | None:
    if node.type not in ("pair", "table", "table_array_element") or not node.named_child_count:
        return None
    key, *values = node.named_children
    return re.sub(r"""["']""", "", get_text(key)), values


LANGUAGE = keys.create_language("toml", _split_pair, set(_SCALAR_TYPES))
