"""Decisions: their extraction, standing, conflicts and anchors."""
