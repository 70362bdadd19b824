"""Afterword in JetBrains IDEs: IDE discovery, External Tools, and the command that those tools run."""
