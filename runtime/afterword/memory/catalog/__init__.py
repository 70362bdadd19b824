"""The derived, searchable catalog of all memories."""
