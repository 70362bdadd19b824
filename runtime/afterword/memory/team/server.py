"""Access to the team's PostgreSQL server, which has one table of revisions."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from afterword.errors import UserError
from afterword.memory.store.quotations import QuotationMatcher
from afterword.memory.team import URL_VARIABLE
from afterword.memory.team.rows import RevisionRow
from afterword.text.tokenizer import truncate_line

_CREATE_TABLE = """CREATE TABLE IF NOT EXISTS afterword_revisions (
    repository text NOT NULL, note text NOT NULL, id text NOT NULL,
    parents text[] NOT NULL, restores text NOT NULL, at float8 NOT NULL, state text NOT NULL, body text,
    position bigint GENERATED ALWAYS AS IDENTITY,
    stamp bigint NOT NULL DEFAULT 1 + (random() * 2 ^ 52)::bigint,
    PRIMARY KEY (repository, note, id))"""
# Detect a dead connection after a suspend or a network change. The URL may override these options.
_TIMEOUT_OPTIONS = {"connect_timeout": 10, "keepalives_idle": 15, "keepalives_interval": 5, "tcp_user_timeout": 30_000}


@contextmanager
def connect_to_server(url: str, repository: str) -> Iterator[TeamServer]:
    """Converts every psycopg error to a `UserError` with the password removed."""
    options: dict[str, Any] = {
        "application_name": "afterword",
        **_TIMEOUT_OPTIONS,
        **_parse_url(url),
        "client_encoding": "utf8",
    }
    try:
        # Prepared statements are disabled for compatibility with connection poolers.
        with psycopg.connect(autocommit=True, prepare_threshold=None, **options) as connection:
            yield TeamServer(connection, repository)
    except psycopg.Error as error:
        message = str(error).replace(password, "…") if (password := options.get("password")) else str(error)
        raise UserError(f"The team's server failed: {truncate_line(message, 300)} Your notes wait here.") from None


def _parse_url(url: str) -> dict[str, Any]:
    # libpq would parse the part of a password after an unescaped @ or / as the host, then resolve and print it.
    if re.fullmatch(r"postgres(ql)?://([^@/]*@)?[^@]*", url):
        with suppress(psycopg.Error, UnicodeError):
            return conninfo_to_dict(url)
    raise UserError(
        f"{URL_VARIABLE} must look like postgresql://USER:PASSWORD@HOST/DATABASE, "
        "with any @, / or % in the password written as %40, %2F or %25."
    )


class TeamServer:
    def __init__(self, connection: psycopg.Connection[Any], repository: str) -> None:
        self._connection, self._repository = connection, repository
        # Check first, so that a role without the CREATE privilege can use an existing table.
        if connection.execute("SELECT to_regclass('afterword_revisions')").fetchall() == [(None,)]:
            with self._hold_lock("the table"):
                connection.execute(_CREATE_TABLE)

    def get_versions(self) -> dict[str, int]:
        """Returns the version of every note. Unlike a cursor, this detects late commits and restored backups."""
        sql = "SELECT note, sum(stamp) FROM afterword_revisions WHERE repository = %s GROUP BY note"
        return {note: int(version) for note, version in self._connection.execute(sql, [self._repository])}

    def get_rows(self, notes: list[str]) -> dict[str, list[RevisionRow]]:
        """Returns the rows of each note id in `notes`, in insertion order."""
        rows_by_note = defaultdict(list)
        for row in self._connection.execute(
            f"""SELECT {", ".join(RevisionRow._fields)} FROM afterword_revisions
                WHERE repository = %s AND note = ANY(%s) ORDER BY position""",
            [self._repository, notes],
        ):
            rows_by_note[row[1]].append(RevisionRow(*row))
        return rows_by_note

    def lock_for_writing(self) -> AbstractContextManager[None]:
        """Serializes the repository's writers, so that no revision is inserted concurrently with a purge."""
        return self._hold_lock(self._repository)

    def insert_rows(self, rows: list[RevisionRow]) -> None:
        # Clamp `at`, so that a client with a future clock does not permanently have the newest notes.
        self._connection.cursor().executemany(
            """INSERT INTO afterword_revisions (repository, id, note, parents, restores, at, state, body)
               VALUES (%s, %s, %s, %s, %s, least(%s, extract(epoch FROM now())::float8 + 3600), %s, %s)""",
            [(self._repository, *row[:-1]) for row in rows],
        )
        for row in rows:
            if row.state == "purged":
                self._erase_note(row.note)

    def _erase_note(self, note: str) -> None:
        """Deletes the bodies of `note`, and blanks its quotations in the other notes."""
        select_sql = "SELECT note, id, body FROM afterword_revisions WHERE repository = %s AND body IS NOT NULL"
        rows = self._connection.execute(select_sql, [self._repository]).fetchall()
        texts = [text for note_id, _, body in rows if note_id == note for text in _extract_texts(body).values()]
        matcher = QuotationMatcher(texts)
        update_sql = (
            "UPDATE afterword_revisions SET body = %s, stamp = DEFAULT WHERE (repository, note, id) = (%s, %s, %s)"
        )
        for note_id, revision, body in rows:
            if note_id == note:
                self._connection.execute(update_sql, [None, self._repository, note_id, revision])
            elif (
                blanked := {name: matcher.blank(text) for name, text in _extract_texts(body).items()}
            ) != _extract_texts(body):
                erased = json.loads(body) | blanked
                self._connection.execute(update_sql, [json.dumps(erased), self._repository, note_id, revision])

    @contextmanager
    def _hold_lock(self, name: str) -> Iterator[None]:
        with self._connection.transaction():
            # A suspended client must not hold the lock indefinitely.
            self._connection.execute("SET LOCAL idle_in_transaction_session_timeout = '20s'")
            self._connection.execute("SET LOCAL lock_timeout = '60s'")
            self._connection.execute("SELECT pg_advisory_xact_lock(hashtext(%s))", [f"afterword {name}"])
            yield


def _extract_texts(body: str) -> dict[str, str]:
    try:
        return {name: str(json.loads(body)[name]) for name in ("text", "reason")}
    except ValueError, TypeError, KeyError, RecursionError:
        return {}
