"""The script that gives the installers their Python 3.14, started from the machine's own Python."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts/python_environment.py"


def get_version(python):
    code = "import sysconfig; print(sysconfig.get_python_version())"
    return subprocess.check_output([python, "-c", code], text=True).strip()


@pytest.fixture(scope="module")
def other_python():
    """The real executable of a Python other than 3.14."""
    candidates = filter(None, (shutil.which("python3", path=directory) for directory in os.get_exec_path()))
    python = next((python for python in candidates if get_version(python) != "3.14"), None)
    assert python, "These tests need a python3 on PATH that is not 3.14."
    return subprocess.check_output([python, "-c", "import sys; print(sys.executable)"], text=True).strip()


def create_environment(python, directory, **variables):
    (directory / "bin").mkdir(exist_ok=True)
    command = [python, SCRIPT, directory / "my environment", directory / "download"]
    variables = os.environ | {"PATH": str(directory / "bin")} | variables
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def test_an_environment_of_another_version_is_replaced_using_the_interpreter_on_path(other_python, tmp_path):
    subprocess.run([other_python, "-m", "venv", "--without-pip", tmp_path / "my environment"], check=True)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python3.14").symlink_to(Path(sys.executable).resolve())

    assert create_environment(other_python, tmp_path).returncode == 0
    assert get_version(tmp_path / "my environment/bin/python") == "3.14"
    assert not (tmp_path / "download").exists()


def test_a_missing_interpreter_is_downloaded(other_python, tmp_path):
    result = create_environment(other_python, tmp_path)

    assert result.returncode == 0, result.stderr
    assert get_version(tmp_path / "my environment/bin/python") == "3.14"
    assert (tmp_path / "my environment/bin/python").resolve().is_relative_to(tmp_path / "download")


def test_a_failed_download_is_one_line_with_the_remedy(other_python, tmp_path):
    result = create_environment(other_python, tmp_path, PIP_NO_INDEX="1", PIP_FIND_LINKS=str(tmp_path))

    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "could not install py-rattler" in line
    assert line.endswith("Install Python 3.14 with its venv module, then try again.")
