"""Runs Afterword from this checkout, setting up whatever is missing first. Needs only Python and git.

python3 scripts/dev.py ask "Where is redact defined?"   any `afterword` command
python3 scripts/dev.py test [PYTEST ARGUMENTS]          every test
python3 scripts/dev.py test --fast [PYTEST ARGUMENTS]   the tests that start no real program (needs Node.js 26)
python3 scripts/dev.py lint                             the linters, the type checkers and the import rules
python3 scripts/dev.py vsix                             build the VS Code extension (needs Node.js 26)
python3 scripts/dev.py benchmark NAME [ARGUMENTS]       one of benchmarks/
python3 scripts/dev.py setup                            only install
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from python_environment import ROOT, ensure_environment, get_bin_directory

VENV, TOOLS = ROOT / ".venv", ROOT / ".tools"
EXTENSION = ROOT / "vscode-extension"
BIN = get_bin_directory(VENV)

# The real programs that the tests drive.
CONDA = ["nodejs 26.*", "nvim 0.12.*", "fish 4.*", "zsh 5.9.*", "postgresql 18.*"]
NPM = [
    "acpx@0.28.0",
    "opencode-ai@1.19.6",
    "@anthropic-ai/claude-code@2.1.361",
    "@openai/codex@0.182.0",
    "@google/gemini-cli@0.72.0",
    "@agentclientprotocol/claude-agent-acp@0.119.2",
    "@agentclientprotocol/codex-acp@2.18.0",
]
CODE_SERVER = "code-server 4.114.*"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def main(argv: list[str]) -> None:
    command = argv[0] if argv else "--help"
    if command not in ("test", "lint", "setup", "vsix", "benchmark"):
        install_python("")
        sys.exit(subprocess.run([BIN / "afterword", *argv]).returncode)
    os.environ["PATH"] = os.pathsep.join([str(BIN), str(TOOLS / "conda/bin"), os.environ["PATH"]])
    if command == "vsix":
        build_vsix()
        return
    is_fast = command == "test" and "--fast" in argv
    install_python("[team,feishu,wecom,dev]" if is_fast else "[all,dev]")  # `all` adds only Harness.
    # Under PYTHONDONTWRITEBYTECODE, each of the many processes that the tests start would compile the source again.
    run_command(BIN / "python", "-m", "compileall", "-q", "runtime", "acp_adapter", "jetbrains-bridge")
    if command == "benchmark":
        os.environ["PYTHONPATH"] = str(ROOT / "tests")  # For the editor and the agent that the tests use.
        sys.exit(subprocess.run([BIN / "python", ROOT / f"benchmarks/{argv[1]}.py", *argv[2:]]).returncode)
    if not is_fast:
        install_programs()
        if command != "lint":
            install_vscode()
    if command == "test":
        run_extension_script("test")
        run_command(
            BIN / "pytest", "-n", "auto", *("--ignore=tests/e2e" if arg == "--fast" else arg for arg in argv[1:])
        )
    elif command == "lint":
        for check in ("ruff check", "ruff format --check", "mypy", "lint-imports"):
            run_command(*check.split())
        run_extension_script("lint")
        lint_plugins()


def install_python(extras: str) -> None:
    def install() -> None:
        ensure_environment(VENV, TOOLS / "python")
        pins = ["--constraint", "constraints.txt", "--quiet"]
        run_command(BIN / "python", "-m", "pip", "install", "--disable-pip-version-check", *pins, "uv")
        run_command(
            BIN / "uv", "pip", "install", "--compile-bytecode", "--python", BIN / "python", *pins, "-e", f".{extras}"
        )

    requirements = "".join((ROOT / name).read_text(encoding="utf-8") for name in ("pyproject.toml", "constraints.txt"))
    install_if_changed(VENV / f"installed{extras}", requirements, f"Afterword{extras} into .venv", install)


def install_programs() -> None:
    conda = [BIN / "python", ROOT / "scripts/conda_install.py", TOOLS / "conda", *CONDA]
    install_if_changed(TOOLS / "conda-installed", str(CONDA), ", ".join(CONDA), lambda: run_command(*conda))
    npm = ["npm", "install", "--silent", "--no-audit", "--no-fund", "--prefix", TOOLS / "npm", *NPM]
    install_if_changed(TOOLS / "npm-installed", str(NPM), ", ".join(NPM), lambda: run_command(*npm))


def install_vscode() -> None:
    """VS Code as code-server, and a browser to show it in."""
    conda = [BIN / "python", ROOT / "scripts/conda_install.py", TOOLS / "code-server", CODE_SERVER]
    install_if_changed(TOOLS / "code-server-installed", CODE_SERVER, CODE_SERVER, lambda: run_command(*conda))
    if any(map(shutil.which, BROWSERS)):
        return
    if Path("/etc/debian_version").exists() and os.geteuid() == 0:
        run_command("apt-get", "update", "-qq")
        run_command("apt-get", "install", "-qq", "--yes", "--no-install-recommends", "chromium", "fonts-dejavu-core")
    else:
        run_command(BIN / "playwright", "install", "chromium")


def build_vsix() -> None:
    """The runtime's wheel goes inside, with the versions that it was tested on, for the extension to install."""
    if not shutil.which("uv", path=BIN):  # A test builds it too, while others are using the environment.
        install_python("")
    shutil.rmtree(EXTENSION / "dist", ignore_errors=True)
    runtime = EXTENSION / "dist/runtime"
    (runtime / "scripts").mkdir(parents=True)
    run_command(
        BIN / "uv", "build", "--quiet", "--wheel", "--no-create-gitignore", "--python", VENV, "--out-dir", runtime
    )
    for path in (".python-version", "constraints.txt", "scripts/python_environment.py", "scripts/conda_install.py"):
        shutil.copy(ROOT / path, runtime / path)
    shutil.copy(ROOT / "LICENSE", EXTENSION / "dist")
    run_extension_script("vsix")


def lint_plugins() -> None:
    """Checks the JavaScript that ships in the wheel, with the extension's tools and rules."""
    files, tools = sorted((ROOT / "acp_adapter").rglob("*.*js")), EXTENSION / "node_modules"
    run_command("node", tools / "eslint/bin/eslint.js", "--config", EXTENSION / "eslint.config.mjs", *files)
    run_command("node", tools / "prettier/bin/prettier.cjs", "--check", "--print-width=120", "--log-level=warn", *files)


def run_extension_script(name: str) -> None:
    npm = [shutil.which("npm") or sys.exit("The extension is built with Node.js 26. Install it first."), "--prefix"]
    install = [*npm, EXTENSION, "ci", "--loglevel", "error", "--ignore-scripts", "--no-audit", "--no-fund"]
    locked = (EXTENSION / "package-lock.json").read_text(encoding="utf-8")
    install_if_changed(
        EXTENSION / "node_modules/.installed", locked, "the extension's packages", lambda: run_command(*install)
    )
    run_command(*npm, EXTENSION, "run", "--silent", name)


def install_if_changed(stamp: Path, requirements: str, description: str, install: Callable[[], None]) -> None:
    """Installs again only when `requirements` differs from the text in `stamp`."""
    if not stamp.exists() or stamp.read_text(encoding="utf-8") != requirements:
        print(f"Installing {description}…", file=sys.stderr)
        stamp.parent.mkdir(exist_ok=True)
        install()
        stamp.write_text(requirements, encoding="utf-8")


def run_command(*command: str | Path) -> None:
    if status := subprocess.run(command, cwd=ROOT).returncode:
        sys.exit(status)


if __name__ == "__main__":
    main(sys.argv[1:])
