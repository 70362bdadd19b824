"""Codex: its hooks."""
