"""The edits in the `apply_patch` format of OpenAI's models, which Codex and opencode accept."""

import re

from afterword.session.tool_use import FileAccess


def list_patch_edits(patch: str) -> list[FileAccess]:
    """One access for each run of added lines. A deletion is located by the line that follows it."""
    accesses = []
    sections = re.split(r"(?m)^\*\*\* (Add File|Update File|Delete File|Move to): (.*)\n?", patch)[1:]
    for action, path, body in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        runs = re.findall(r"(?m)((?:^\+.*\n?)+)|^-.*\n (.*)", body) if action != "Add File" else []
        texts = [re.sub(r"(?m)^\+", "", added) or following for added, following in runs]
        accesses += [FileAccess(path.strip(), is_edit=True, new_text=text) for text in texts or [""]]
    return accesses
