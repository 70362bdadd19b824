"""Shares notes through PostgreSQL. Recall reads only the local memory file, which also buffers offline writes."""

import os

URL_VARIABLE = "AFTERWORD_TEAM_URL"


def get_team_url() -> str:
    return os.environ.get(URL_VARIABLE, "").strip()
