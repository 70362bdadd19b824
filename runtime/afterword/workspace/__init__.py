"""The user's workspace: its repository identity, its files, change tracking and undo."""
