"""Selects the code and the memories to inject with a prompt. `recall.run_recall` runs the stages in order."""
