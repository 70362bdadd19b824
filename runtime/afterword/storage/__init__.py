"""SQLite set-up and background tasks."""
