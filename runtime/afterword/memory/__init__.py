"""Stores and indexes episodes, notes, commits and architecture decision records (ADRs)."""
