"""Memory sources in the repository: commits and architecture decision records."""
