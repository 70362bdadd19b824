"""A real git repository for a test."""

import subprocess
import textwrap


class Repository:
    def __init__(self, root):
        root.mkdir(parents=True)
        self.root = root.resolve()
        self.git("init", "-qb", "main")

    def git(self, *arguments):
        identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.invalid"]
        command = ["git", *identity, "-C", str(self.root), *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout.strip()

    def write(self, path, content):
        """Text is dedented; bytes are written as they are."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return file

    def commit(self, message="Work", *options):
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message, *options)
        return self.git("rev-parse", "HEAD")
