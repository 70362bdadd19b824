"""Creates a virtual environment on the Python version that Afterword requires, downloading that version if necessary.

    python3 python_environment.py ENVIRONMENT_DIRECTORY DOWNLOAD_DIRECTORY

Runs on whichever Python the user has (3.9 or newer), with the standard library only. The extension ships a copy.
"""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONSTRAINTS = ROOT / "constraints.txt"
PYTHON_VERSION = (ROOT / ".python-version").read_text(encoding="utf-8").strip()

# The dependencies have wheels for neither PyPy nor free-threaded CPython, and Debian packages ensurepip separately.
_PROBE = f"""
import ensurepip, sys, sysconfig
assert sys.implementation.name == "cpython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
assert sysconfig.get_python_version() == "{PYTHON_VERSION}"
print(sys.executable)
"""


def get_bin_directory(environment: Path) -> Path:
    return environment / ("Scripts" if os.name == "nt" else "bin")


def ensure_environment(environment: Path, download_directory: Path) -> None:
    """Keeps `environment` if it has the required version, and replaces it otherwise."""
    bin_directory = get_bin_directory(environment)
    if probe_interpreter(str(bin_directory / "python")) and shutil.which("pip", path=bin_directory):
        return
    python = find_interpreter(environment, download_directory) or download_interpreter(download_directory)
    subprocess.run([python, "-I", "-m", "venv", "--clear", environment], check=True)


def find_interpreter(environment: Path, download_directory: Path) -> str | None:
    # A relative PATH entry would let the working directory choose the program.
    directories = [Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry)]
    directories += [download_directory / "bin", download_directory]
    names = [f"python{PYTHON_VERSION}", "python3", "python"]
    commands = [[sys.executable], *([str(directory / name)] for name in names for directory in directories)]
    commands += [[str(directory / "py.exe"), f"-{PYTHON_VERSION}"] for directory in directories]
    found = filter(None, (probe_interpreter(*command) for command in commands))
    return next((python for python in found if environment not in Path(python).parents), None)


def probe_interpreter(*command: str) -> str | None:
    """Returns the interpreter's path if `command` starts a usable one."""
    variables = os.environ | {"PYENV_VERSION": PYTHON_VERSION}  # A pyenv shim runs only the selected version.
    try:
        result = subprocess.run([*command, "-I", "-c", _PROBE], capture_output=True, env=variables)
    except OSError:
        return None
    return None if result.returncode else os.fsdecode(result.stdout.strip())


def download_interpreter(download_directory: Path) -> str:
    """Installs conda-forge's build, with an installer library that is removed afterwards."""
    print(f"Downloading Python {PYTHON_VERSION} from conda-forge into {download_directory}…", flush=True)
    specs = [f"python {PYTHON_VERSION}.* *_cp{PYTHON_VERSION.replace('.', '')}"]
    with tempfile.TemporaryDirectory() as temporary:
        installer = get_bin_directory(Path(temporary)) / "python"
        for step, command in {
            f"{sys.executable} cannot create a virtual environment": [sys.executable, "-I", "-m", "venv", temporary],
            "pip could not install py-rattler": [
                installer,
                "-I",
                "-m",
                "pip",
                "install",
                "-c",
                CONSTRAINTS,
                "py-rattler",
            ],
            "the download failed": [installer, "-I", ROOT / "scripts/conda_install.py", download_directory, *specs],
        }.items():
            result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
            if result.returncode:
                cause = (result.stderr.strip() or result.stdout.strip()).rpartition("\n")[2].strip()
                sys.exit(
                    f"Afterword needs Python {PYTHON_VERSION}. None is on PATH, and {step} ({cause}). "
                    f"Install Python {PYTHON_VERSION} with its venv module, then try again."
                )
    return str(download_directory / ("python.exe" if os.name == "nt" else "bin/python"))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that a cancelled run kills its subprocess.
    ensure_environment(Path(sys.argv[1]), Path(sys.argv[2]))
