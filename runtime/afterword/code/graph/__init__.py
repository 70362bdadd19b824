"""Graph queries over the index: definitions, callers, subclasses, importers and impact."""
