import os

import pytest

from afterword.session.shell_reads import LAST_LINE, list_shell_reads


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cat a.py", [("a.py", None)]),
        ("cat a.py 'src/b c.py' missing.py", [("a.py", None), ("src/b c.py", None)]),
        ("cat src/*.py", [("src/b c.py", None)]),
        ("sed -n '10,40p' a.py", [("a.py", (10, 40))]),
        ("sed -n '1,5p;70,$p' a.py", [("a.py", (1, 5)), ("a.py", (70, LAST_LINE))]),
        ("nl -ba a.py | sed -n 3,9p", [("a.py", (3, 9))]),
        ("head -n 20 a.py", [("a.py", (1, 20))]),
        ("head -5 a.py; tail -n +30 a.py", [("a.py", (1, 5)), ("a.py", (30, LAST_LINE))]),
        ("cat a.py | wc -l && ls | head -3", [("a.py", None)]),
        ('cd src &&\n LC_ALL=C cat "b c.py" 2>&1', [("src/b c.py", None)]),
        ("/bin/bash -lc 'rg -n total a.py'", [("a.py", None)]),
        ("cat < a.py", [("a.py", None)]),
        ("cat > a.py <<EOF\ncat a.py\nEOF", []),
        ("echo 'cat a.py' && python a.py && rg total src", []),
        ("cat a.py; echo 'unclosed", [("a.py", None)]),
        ("cat \0 '' *\0", []),
        ("", []),
    ],
)
def test_files_and_ranges_are_found(tmp_path, command, expected):
    (tmp_path / "src").mkdir()
    for name in ("a.py", "src/b c.py"):
        (tmp_path / name).touch()
    reads = list_shell_reads(command, str(tmp_path))
    assert [(os.path.relpath(path, tmp_path), lines) for path, lines in reads] == expected
