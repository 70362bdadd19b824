"""The code index and the memory of a workspace, and the recall that draws on both."""
