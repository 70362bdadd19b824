"""Stage 5: turns ranked candidates into the entries that fit the budget."""
