"""The data that release 0.1.0 stored. See tests/fixtures/format_1/README.md."""

import json
import os
import shutil
from pathlib import Path

from support.user import User

DIRECTORY = Path(__file__).parents[1] / "fixtures" / "format_1"
REPOSITORY_ID = "0123456789abcdef"
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text(encoding="utf-8"))


def open_linked_user(repo, *, with_memory):
    """Links `repo` to the fixture's memory id. `with_memory` first copies its memory files to the data directory."""
    if with_memory:
        shutil.copytree(DIRECTORY / "memory", Path(os.environ["AFTERWORD_HOME"], "memory"))
    repo.write("billing.py", "def prorate(total, days):\n    return total * days // 30\n")
    repo.commit()
    User(repo.root).run("memory link", REPOSITORY_ID)
    return User(repo.root)


def select_fields(actual, expected):
    """Returns `actual` as JSON data, without the object keys that were added after `expected` was written."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {key: select_fields(actual[key], value) for key, value in expected.items()}
    if isinstance(actual, list | tuple) and isinstance(expected, list):
        return [select_fields(*pair) for pair in zip(actual, expected, strict=True)]
    return actual
