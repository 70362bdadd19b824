"""The user's data: the memory file and its migrations, episodes, notes and the recording policy."""
