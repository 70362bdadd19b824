"""Parses one source file into facts."""
