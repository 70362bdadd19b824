"""One importer for each agent: where it keeps its notes and transcripts, and their formats."""
