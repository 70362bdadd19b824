"""Undo and redo of a turn's file changes, from snapshots of the files' bytes. Knows no wire protocol."""
