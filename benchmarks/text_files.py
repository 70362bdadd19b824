"""Measures what configuration, templates, documents and scripts add to a cold index, as a ratio to source code.

Usage: python benchmarks/text_files.py WORKSPACE
"""

import sys
import time
from collections import Counter
from pathlib import Path

from afterword.code.index.record import read_record
from afterword.code.languages import is_indexable, is_text_file, may_be_script
from afterword.workspace.files import FileWalker
from afterword.workspace.identity import find_workspace


def main() -> None:
    workspace = find_workspace(Path(sys.argv[1]).resolve())
    file_counts, nanoseconds, byte_counts = Counter[str](), Counter[str](), Counter[str]()
    for path in filter(is_indexable, FileWalker(workspace).walk([""]).files):
        group = "other" if is_text_file(path) or may_be_script(path) else "source"
        started_at = time.process_time_ns()
        content = read_record(str(workspace.root), path).content
        nanoseconds[group] += time.process_time_ns() - started_at
        file_counts[group] += 1
        if content:
            byte_counts[group] += sum(
                map(len, [content.definitions, content.facts, content.passages, *content.postings])
            )
    for name, totals in {"files": file_counts, "CPU time": nanoseconds, "record bytes": byte_counts}.items():
        print(f"{name}: other files add {totals['other'] / (totals['source'] or 1):.1%}")


if __name__ == "__main__":
    main()
