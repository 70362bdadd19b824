"""Converts notes, episodes and ADRs to catalog items. Each builder returns None for a memory that is not recalled."""

import re
from collections.abc import Callable

from afterword.memory.decisions.edits import MAX_EDITED_FILES
from afterword.memory.decisions.standing import get_standing
from afterword.memory.decisions.statements import compute_statement_id, is_rule
from afterword.memory.items import Anchor, Item, Part, deduplicate_anchors
from afterword.memory.sources.adrs import Adr, read_adr
from afterword.memory.store.episodes import StoredTurn, make_title
from afterword.memory.store.notes import Note
from afterword.text.tokenizer import truncate_line
from afterword.workspace.files import UnreadableFileError, get_parent
from afterword.workspace.identity import Workspace

_QUOTED_PATH = re.compile(r"`([\w./-]+\.\w+)`")


def build_note_item(note: Note, branch: str = "") -> Item | None:
    if get_standing(note).status not in ("in force", "expired"):  # Expiry is checked at query time.
        return None
    body, by_agent, concurrent = note.body, note.body.source == "agent", note.concurrent_revisions
    parts = [Part("", body.text), Part("Reason", body.reason), Part("Tags", ", ".join(body.tags))]
    parts += [Part("A concurrent edit says", revision.body.text) for revision in concurrent if revision.body]
    attribution = (
        "written by an agent, not confirmed by the user, whose word wins"
        if by_agent
        else f"from {body.author or 'the user'}"
    )
    return Item(
        note.ref,
        note.text_changed_at,
        truncate_line(body.text, 100),
        [part for part in parts if part.text],
        list(body.anchors),
        origin=f"{body.kind} {attribution}" + (", for all their repositories" if note.scope == "user" else ""),
        branch=branch,
        key=body.key,
        expires=note.expires_at,
        pinned=body.pinned,
        private=not all(head.body and head.body.shared for head in [note.current, *concurrent]),
        by_agent=by_agent,
        everywhere=note.scope == "user",
        contested=bool(concurrent),
        is_rule=not by_agent and not body.anchors and is_rule(body.text),
        restates="" if by_agent or body.expires else f"decision:{compute_statement_id(body.text)}",
    )


def build_episode_item(turns: list[StoredTurn]) -> Item | None:
    turns = [turn for turn in turns if get_standing(turn).status in ("in force", "context")]
    if not (first := next((turn for turn in turns if get_standing(turn).is_in_force), None)):
        return None
    parts = [part for turn in turns for part in (Part("User", turn.asked), Part("Agent", turn.answered))]
    return Item(
        f"chat:{first.episode}",
        turns[-1].at,
        make_title(first.asked),
        [part for part in parts if part.text],
        deduplicate_anchors(anchor for turn in turns for anchor in turn.anchors),
        changed=sorted({path for turn in turns for path in turn.changed}),
        session=turns[-1].session,
        branch=turns[-1].branch,
        private=True,
        edits=[edit for turn in turns for edit in turn.edits][-MAX_EDITED_FILES:],
        prompt_times=[turn.at for turn in turns if turn.asked],
    )


def build_adr_item(workspace: Workspace, path: str, get_times: Callable[[str], dict[str, float]]) -> Item | None:
    """`get_times` maps a directory to the result of `adrs.get_creation_times`."""
    if isinstance(adr := _read_recallable_adr(workspace, path), str):
        return None
    parts = [Part("", adr.title), Part("Context", adr.context), Part("Decision", adr.decision)]
    paths = dict.fromkeys(_QUOTED_PATH.findall(adr.text))
    return Item(
        f"adr:{path}",
        # Cloning resets mtimes, so the commit date has priority.
        adr.date or get_times(get_parent(path)).get(path) or (workspace.root / path).stat().st_mtime,
        truncate_line(adr.title, 100),
        [part for part in parts if part.text],
        [
            Anchor(name)
            for name in paths
            if workspace.get_relative_path(name) == name and (workspace.root / name).is_file()
        ],
        origin=f"status: {truncate_line(adr.status, 120) or 'not stated'}",
    )


def explain_adr_omission(workspace: Workspace, path: str) -> str:
    """Returns why the ADR at `path` is not recalled, or "" if it is."""
    return reason if isinstance(reason := _read_recallable_adr(workspace, path), str) else ""


def _read_recallable_adr(workspace: Workspace, path: str) -> Adr | str:
    """Returns the ADR at `path`, or the reason why it is not recalled."""
    try:
        adr = read_adr(workspace, path)
    except UnreadableFileError as error:
        return str(error)
    if not get_standing(adr).is_in_force:
        return f"not in force: {truncate_line(adr.status, 120)}"
    return adr if adr.decision else "it has no section named Decision"
