"""Installs or upgrades the `afterword` command for this user, with every extra, in an environment of its own."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from python_environment import CONSTRAINTS, ROOT, ensure_environment, get_bin_directory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    prefix_help = "the command goes into PREFIX/bin, and the rest into PREFIX/lib/afterword (default: %(default)s)"
    parser.add_argument("--prefix", type=Path, default=Path.home() / ".local", help=prefix_help)
    parser.add_argument("--extras", default="all", help="comma-separated extras (default: %(default)s)")
    options = parser.parse_args()
    prefix = options.prefix.expanduser().absolute()
    environment = prefix / "lib/afterword/environment"
    ensure_environment(environment, prefix / "lib/afterword/python")

    print(f"Installing Afterword into {environment}…", flush=True)
    pip = [get_bin_directory(environment) / "python", "-I", "-m", "pip", "install", "--disable-pip-version-check"]
    if subprocess.run([*pip, "--quiet", "--constraint", CONSTRAINTS, f".[{options.extras}]"], cwd=ROOT).returncode:
        sys.exit("pip could not install Afterword, for the reason above.")

    # The launcher holds its interpreter's absolute path, so a copy works where a symbolic link needs privileges.
    (launcher,) = get_bin_directory(environment).glob("afterword*")
    command = prefix / "bin" / launcher.name
    command.parent.mkdir(exist_ok=True)
    command.unlink(missing_ok=True)
    shutil.copy(launcher, command)
    is_on_path = Path(shutil.which("afterword") or "") == command
    print(f"Installed {command}." + ("" if is_on_path else f" Put {command.parent} first on your PATH."))


if __name__ == "__main__":
    main()
