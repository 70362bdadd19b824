"""Imports Markdown files as notes."""
