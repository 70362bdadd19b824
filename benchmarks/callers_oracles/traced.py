"""Runs a package's tests and records every executed call. Usage, in its root: traced.py OUTPUT PYTEST_ARGS..."""

import ast
import os
import sys
from functools import cache
from itertools import islice
from pathlib import Path

import pytest

ROOT = os.getcwd()
observed_calls = {}  # Keyed by ids, because hashing a code object is slow.


def record_call(frame, event, _):
    caller, target = (frame.f_back, frame.f_code) if event == "call" else (frame, None)
    if event in ("call", "c_call") and caller and caller.f_code.co_filename.startswith(ROOT):
        observed_calls[id(caller.f_code), caller.f_lasti, id(target)] = caller.f_code, caller.f_lasti, target


@cache
def index_source_lines(path):
    """Maps each call's end position to its line and name, and each function's first line to its `def` line."""
    calls, functions = {}, {}
    if path.startswith(ROOT) and os.path.isfile(path):
        for node in ast.walk(ast.parse(Path(path).read_bytes())):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name | ast.Attribute):
                name = node.func.id if isinstance(node.func, ast.Name) else node.func.attr
                calls[node.end_lineno, node.end_col_offset] = node.func.end_lineno, name
            elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                functions[min(part.lineno for part in [node, *node.decorator_list])] = node.lineno
    return calls, functions


def iterate_call_rows():
    for caller, offset, target in observed_calls.values():
        _, end_line, _, end_column = next(islice(caller.co_positions(), max(offset, 0) // 2, None))
        if call := index_source_lines(caller.co_filename)[0].get((end_line, end_column)):
            line, name = call
            site = f"{os.path.relpath(caller.co_filename)}:{line}"
            # A function that is reached under another name, such as a callback, has no caller by name.
            if target and target.co_name not in (name, "__init__"):
                continue
            if defined := target and index_source_lines(target.co_filename)[1].get(target.co_firstlineno):
                yield f"{site}\t{os.path.relpath(target.co_filename)}:{defined}\t{target.co_name}\n"
            else:
                yield f"{site}\tlibrary:0\t{name}\n"


class TracingPlugin:
    def pytest_runtest_setup(self):
        """Reinstalls the profile function, which a test that uses a profiler replaces."""
        sys.setprofile(record_call)


if __name__ == "__main__":
    sys.setprofile(record_call)
    pytest.main(sys.argv[2:], plugins=[TracingPlugin()])
    sys.setprofile(None)
    Path(sys.argv[1]).write_text("".join(sorted(set(iterate_call_rows()))))
