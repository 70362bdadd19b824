"""Test helpers for building and querying a code index."""

import subprocess
import sys

from afterword.code.code_index import CodeIndex
from afterword.workspace.identity import find_workspace


def build_index(root):
    index = CodeIndex(find_workspace(root))
    index.refresh()
    return index


def list_definition_names(index, path):
    return [definition.name for definition in index.list_definitions(path)]


def find_locations(index, name):
    return [(definition.path, definition.line) for definition in index.find_definitions(name)]


def write_many_files(repo, count=100, word="task"):
    """Writes enough files to exceed the inline limit, so that worker processes index them."""
    for number in range(count):
        repo.write(f"many/m{number}.py", f"def {word}_{number}():\n    return {number}\n")


def start_index_process(root, code):
    """Starts a Python process that runs `code` with `index` opened on `root`."""
    preamble = (
        "import os, pathlib, sys\n"
        "from afterword.code.code_index import CodeIndex\n"
        "from afterword.workspace.identity import find_workspace\n"
        "index = CodeIndex(find_workspace(pathlib.Path.cwd()))\n"
    )
    command = [sys.executable, "-P", "-c", preamble + code]
    return subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
