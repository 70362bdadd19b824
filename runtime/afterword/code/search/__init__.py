"""Ranked search over the code index."""
