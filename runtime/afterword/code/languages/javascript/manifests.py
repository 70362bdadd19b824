"""Reads JSON configuration files, such as package.json and tsconfig.json."""

import re
from typing import Any

import orjson

from afterword.code.languages.file_tree import FileTree

# tsconfig.json allows comments and trailing commas. Strings are matched first so that they are kept.
_JSONC_SYNTAX = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=(?:\s|//[^\n]*+|/\*.*?\*/)*+[}\]])', re.DOTALL)


def read_json(file_tree: FileTree, path: str) -> dict[str, Any]:
    return parse_json(file_tree.read_file(path) or "{}")


def parse_json(text: str) -> dict[str, Any]:
    """Empty unless `text` is an object."""
    try:
        return to_object(orjson.loads(_JSONC_SYNTAX.sub(r"\1", text)))
    except orjson.JSONDecodeError:
        return {}


def to_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def collect_strings(value: object) -> list[str]:
    results, pending = [], [value]
    for item in pending:
        if isinstance(item, str):
            results.append(item)
        elif isinstance(item, list | dict):
            pending += item.values() if isinstance(item, dict) else item
    return results
