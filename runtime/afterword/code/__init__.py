"""The index of one work tree: definitions, the call graph and ranked search."""
