"""Afterword's operations as MCP tools."""
