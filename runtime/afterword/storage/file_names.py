"""Database file names that a hook process needs without importing the modules that own the files."""

SESSION_FILE_NAME = "sessions-2.db"
ACTIVITY_FILE_NAME = "activity-2.db"
