"""JSON, with comments."""

import orjson

from afterword.code.languages import keys
from afterword.code.languages.nodes import Node, get_text


def _decode_scalar(node: Node) -> str:
    """Locale files often escape every character outside ASCII."""
    try:
        return str(orjson.loads(get_text(node))) if node.type == "string" else get_text(node)
    except orjson.JSONDecodeError:
        return keys.unquote_text(node)


def _split_pair(node: Node) -> tuple[str, list[Node]] | None:
    key = node.child_by_field_name("key") if node.type == "pair" else None
    return (_decode_scalar(key), node.children_by_field_name("value")) if key else None


LANGUAGE = keys.create_language("json", _split_pair, {"string", "number", "true", "false", "null"}, _decode_scalar)
