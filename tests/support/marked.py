"""Small projects in a string. `#- path` starts a file, and `<- label` marks a line."""

import re
import textwrap
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from afterword.code.code_index import CodeIndex
from afterword.workspace.identity import find_workspace

_MARK = re.compile(r" *<- (\w+)$", re.MULTILINE)


@contextmanager
def index_project(text):
    """Yields the graph of a real index over the files, and the label of each marked (path, line)."""
    _, *parts = re.split(r"^#- (.+)\n", textwrap.dedent(text), flags=re.MULTILINE)
    marks = {}
    with TemporaryDirectory() as directory:
        root = Path(directory).resolve()
        for path, content in zip(parts[::2], parts[1::2], strict=True):
            marks |= {(path, content.count("\n", 0, mark.start()) + 1): mark[1] for mark in _MARK.finditer(content)}
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(_MARK.sub("", content), encoding="utf-8")
        index = CodeIndex(find_workspace(root))
        try:
            index.refresh()
            yield index.create_graph(), marks
        finally:
            index.close()


def assert_callers(symbol, text):
    """The callers are exactly the lines marked `certain` or `possible`."""
    with index_project(text) as (graph, marks):
        actual = {
            (call.path, call.line): "certain" if call.certain else "possible" for call in graph.find_callers(symbol)
        }
    assert actual == marks, f"actual {actual}, expected {marks}"
