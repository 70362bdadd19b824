"""Finds the memories that a text names by ref or by commit hash, and splits a long one into pages."""

import re

from afterword.memory.catalog.store import CatalogView
from afterword.memory.items import Item
from afterword.project import Project
from afterword.workspace.git import run_git

MAX_REFS = 3
MAX_BARE_HASHES = 5  # More are a pasted log, not a request for each commit.
MAX_SUCCESSOR_DEPTH = 20

_REF = re.compile(r"(?<![A-Za-z0-9])((?:note|decision|chat|commit):[0-9a-fA-F]{4,64}(?![A-Za-z0-9])|adr:[\w./-]+\.md)")
# Not a part of a UUID, a colour, an address or a file name.
_HASH = re.compile(r"(?<![A-Za-z0-9_#:-])[0-9a-f]{7,64}(?![A-Za-z0-9_-]|\.[a-z])")


def find_named_items(project: Project, view: CatalogView, text: str) -> list[Item]:
    hashes = list(dict.fromkeys(_HASH.findall(text)))
    refs = dict.fromkeys([*_REF.findall(text), *(hashes if len(hashes) <= MAX_BARE_HASHES else ())])
    matches = (find_items(project, view, ref) for ref in list(refs)[: MAX_REFS + MAX_BARE_HASHES])
    return list({found[0].ref: found[0] for found in matches if len(found) == 1}.values())[:MAX_REFS]


def find_items(project: Project, view: CatalogView, ref: str) -> list[Item]:
    """Returns the items with the prefix `ref`, with or without its kind, or a superseded note's successor."""
    kind, _, item_id = (ref if ref.startswith("adr:") else ref.lower()).rpartition(":")
    # A confirmed decision becomes a note with the same id.
    kinds = {"": ["note", "decision", "chat", "commit"], "decision": ["decision", "note"]}.get(kind, [kind])
    if not item_id or (items := [item for each in kinds for item in view.find_by_ref(f"{each}:{item_id}")]):
        return items if item_id else []
    if view.shared_only or not re.fullmatch(r"[0-9a-f]{4,64}", item_id):
        return []
    if kind == "note":
        return _find_successor(project, view, item_id)
    # The catalog's view has only the commits that HEAD reaches. A plain number is unlikely to be a hash.
    if "commit" not in kinds or not project.workspace.common_dir or (not kind and item_id.isdigit()):
        return []
    sha = run_git(project.workspace.root, "rev-parse", "--verify", "--quiet", f"{item_id}^{{commit}}")
    return [commit.item for commit in project.memory.history.read_commits([sha.strip()])] if sha else []


def split_pages(text: str, page_length: int) -> list[str]:
    """Splits `text` between lines. The rest of a quoted line that is longer than a page stays quoted."""
    pages = []
    while len(text) > page_length:
        line_end = text.rfind("\n", page_length // 2, page_length)
        end = line_end if line_end > 0 else page_length
        pages.append(text[:end])
        text = text[end + 1 :] if line_end > 0 else f"> {text[end:]}"
    return [*pages, text]


def _find_successor(project: Project, view: CatalogView, note_id: str) -> list[Item]:
    sql = """SELECT new.note FROM revisions old JOIN revisions new ON new.id = old.restores AND new.note != old.note
             WHERE old.note >= ?1 AND old.note < ?1 || 'g' AND old.state = 'superseded' ORDER BY old.at DESC LIMIT 1"""
    for _ in range(MAX_SUCCESSOR_DEPTH):
        if not (note_id := project.memory.file.fetch_value(sql, note_id)):
            break
        if items := view.find_by_ref(f"note:{note_id}"):
            return items
    return []
