"""Runs a real PostgreSQL server on loopback, in a temporary directory."""

import json
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg

from support.peers import wait_until
from support.real import find_program

PASSWORD = "horse-battery"
NOBODY_UID = 65534


class Postgres:
    def __init__(self):
        as_root = hasattr(os, "geteuid") and os.geteuid() == 0
        self._directory = Path(tempfile.mkdtemp(prefix="pg", dir="/tmp" if as_root else None))
        self._prefix, self._user_options = Path(find_program("postgres")).resolve().parents[1], {}
        if as_root:  # PostgreSQL refuses to run as root.
            self._prefix = _copy_installation(self._prefix, self._directory)
            self._user_options = {"user": NOBODY_UID, "group": NOBODY_UID, "extra_groups": []}
            os.chown(self._directory, NOBODY_UID, NOBODY_UID)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        self.url = f"postgresql://team:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        (self._directory / "password").write_text(PASSWORD)
        (self._directory / "password").chmod(0o644)
        options = ["--username=team", "--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"]
        assert self._start_program("initdb", "data", "--no-sync", *options).wait() == 0, self._log
        self.start()

    def start(self):
        self._server = self._start_program("postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "")
        wait_until(self._is_ready)

    def kill(self):
        """Sends SIGKILL to the server and all its children."""
        server = psutil.Process(self._server.pid)
        server.suspend()
        for process in (processes := [*server.children(), server]):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._server.wait()
        wait_until(lambda: all(map(_has_exited, processes)))

    def connect(self, **options):
        return psycopg.connect(self.url, **options)

    def execute_sql(self, statement, *parameters):
        with self.connect() as connection:
            cursor = connection.execute(statement, parameters)
            return cursor.fetchall() if cursor.description else None

    def close(self):
        self._server.terminate()
        self._server.wait()
        shutil.rmtree(self._directory)

    @property
    def _log(self):
        return (self._directory / "log").read_text()

    def _start_program(self, name, *arguments):
        with (self._directory / "log").open("a") as log:
            command = [self._prefix / "bin" / name, *arguments]
            return subprocess.Popen(command, cwd=self._directory, stdout=log, stderr=log, **self._user_options)

    def _is_ready(self):
        assert self._server.poll() is None, self._log
        with suppress(psycopg.OperationalError):
            return self.execute_sql("SELECT 1")


def _has_exited(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def _copy_installation(prefix, target):
    """Copies the installation to `target`, with hard links if possible. `nobody` cannot read root's home."""
    records = [file for name in ("postgresql", "libpq", "tzdata") for file in prefix.glob(f"conda-meta/{name}-*.json")]
    package_files = [prefix / name for record in records for name in json.loads(record.read_text())["files"]]
    for file in {*package_files, *prefix.glob("lib/*.so*"), *prefix.glob("lib/*.dylib")}:
        (copy := target / file.relative_to(prefix)).parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(file.resolve(), copy)
        except OSError:
            shutil.copy(file, copy)
    # Both programs have their prefix compiled in. Slashes pad the new one to the same length.
    old = os.fsencode(prefix)
    new = os.fsencode(target).ljust(len(old), b"/")
    assert len(new) == len(old)
    for name in ("bin/initdb", "bin/postgres"):
        (target / name).unlink()
        (target / name).write_bytes((prefix / name).read_bytes().replace(old, new))
        (target / name).chmod(0o755)
    return target
