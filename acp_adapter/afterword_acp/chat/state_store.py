"""A bot's persistent state: received message ids, the owner, and the owner's sessions. Stores no message text."""

import json
import time
from dataclasses import asdict, replace
from pathlib import Path

from afterword.storage.database import Database
from afterword_acp.chat.platform import IncomingMessage

RETENTION_SECONDS = 7 * 24 * 3600  # Feishu stops redelivering after about seven hours.


class BotStateStore(Database):
    def __init__(self, path: Path) -> None:
        super().__init__(path, durable=True)
        for table in (
            "messages (id TEXT PRIMARY KEY, at REAL NOT NULL, unanswered TEXT)",
            "owner (id TEXT NOT NULL)",
            "begun (session TEXT PRIMARY KEY)",
        ):
            self.execute(f"CREATE TABLE IF NOT EXISTS {table}")

    def record_if_new(self, message: IncomingMessage) -> bool:
        """Records `message` as unanswered. Returns False if its id was already recorded."""
        row = message.id, time.time(), json.dumps(asdict(replace(message, text="", quoted="")))
        with self.transaction():
            self.execute("DELETE FROM messages WHERE at < ?", time.time() - RETENTION_SECONDS)
            return bool(self.execute("INSERT OR IGNORE INTO messages VALUES (?, ?, ?) RETURNING id", *row))

    def mark_answered(self, message: IncomingMessage) -> None:
        self.execute("UPDATE messages SET unanswered = NULL WHERE id = ?", message.id)

    def list_unanswered(self) -> list[IncomingMessage]:
        rows = self.fetch_column("SELECT unanswered FROM messages WHERE unanswered IS NOT NULL ORDER BY at")
        return [IncomingMessage(**json.loads(row)) for row in rows]

    def add_chat_session(self, session: str) -> None:
        self.execute("INSERT OR IGNORE INTO begun VALUES (?)", session)

    def get_chat_sessions(self) -> set[str]:
        """The ids of the owner's sessions that started in the chat, and not in an editor."""
        return set(self.fetch_column("SELECT session FROM begun"))

    @property
    def owner(self) -> str:
        return self.fetch_value("SELECT id FROM owner") or ""

    @owner.setter
    def owner(self, sender: str) -> None:
        self.execute("INSERT OR REPLACE INTO owner (rowid, id) VALUES (1, ?)", sender)
