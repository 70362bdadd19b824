"""Decides whether a note, a decision, a turn, a commit or an architecture decision record (ADR) is in force."""

import time
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple, Protocol

from afterword.memory.decisions.anchors import AnchorResolver
from afterword.memory.decisions.edits import Absence
from afterword.memory.decisions.reversals import (
    MAX_STATEMENT_LENGTH,
    Amendment,
    extract_retracted_terms,
    extract_subject_terms,
    is_assertion,
)
from afterword.memory.items import Edit, Item
from afterword.memory.sources.adrs import Adr
from afterword.memory.store.episodes import StoredTurn
from afterword.memory.store.notes import Note

# "undecided": a proposal, or a turn that was cancelled, failed or only repeated the index and memory.
# "context": a question and its answer, which are recalled only with a turn that is in force.
Status = Literal["in force", "replaced", "undone", "not on this branch", "expired", "forgotten", "undecided", "context"]

# The "expired" and "not on this branch" rules as a condition on the catalog's `items` table, which a query must apply
# before its LIMIT. The parameters are the current time and the work tree's id.
IS_CURRENT_SQL = """(expires IS NULL OR expires > ?)
    AND (kind != 'commit' OR EXISTS (SELECT 1 FROM reachable r WHERE r.tree = ? AND r.ref = items.ref))"""

_DEFAULT_BRANCHES = ("main", "master")
_NOTE_STATUSES: dict[str, Status] = {"proposed": "undecided", "superseded": "replaced"}
_TURN_STATUSES: dict[str, Status] = {"done": "in force", "question": "context", "undone": "undone"}


class Standing(NamedTuple):
    status: Status
    by: Item | None = None  # The note or statement that replaces the item, or the commit that reverts it.
    detail: str = ""  # The evidence for the status, or a reservation about an item that is in force.
    amendments: tuple[Amendment, ...] = ()  # Later statements that replace the item, or may. Oldest first.
    is_partial: bool = False  # `status` applies to only one turn of a conversation.

    @property
    def is_in_force(self) -> bool:
        return self.status == "in force"


class RelatedItems(Protocol):
    """The queries of `CatalogView` that standing depends on."""

    def find_by_key(self, key: str) -> list[Item]: ...
    def find_reverts(self, commit: Item) -> list[Item]: ...
    def find_by_ref(self, ref: str) -> list[Item]: ...
    def find_amendments(self, statement: Amendment) -> list[Amendment]: ...
    def count_decisions_about(self, terms: set[str], before: float) -> int: ...
    def list_branch_edits(self, branch: str, after: float) -> list[Edit]: ...
    def is_reachable(self, commit: Item) -> bool: ...


def get_standing(
    memory: Note | StoredTurn | Adr | Item,
    view: RelatedItems | None = None,
    resolver: AnchorResolver | None = None,
    excerpt: str = "",
) -> Standing:
    """Returns the standing of `memory`. It is "in force" unless there is evidence against it.

    The rules that compare a catalog item with other items need `view`, and those that read the work tree also need
    `resolver`. `excerpt` is the part of a conversation that will be shown, if it is a sentence of the user's.
    """
    match memory:
        case Note(state="active", expires_at=expires) | Item(expires=expires) if expires and expires <= time.time():
            return Standing("expired")
        case Note(state=state) if state != "active":
            return Standing(_NOTE_STATUSES.get(state, "forgotten"))
        case StoredTurn():
            return Standing("forgotten" if memory.forgotten else _TURN_STATUSES.get(memory.outcome, "undecided"))
        case Adr(has_inactive_status=True):
            return Standing("replaced")
        case Item(kind="commit") if view:
            if not view.is_reachable(memory):
                return Standing("not on this branch")
            for revert in view.find_reverts(memory):
                if get_standing(revert, view).is_in_force:  # A reverted revert reapplies the commit.
                    return Standing("undone", revert)
        case Item() if view and (memory.by_agent or memory.everywhere):
            # The user's note overrides an agent's, and a repository-scope note overrides a user-scope one.
            for other in reversed(find_competing_notes(memory, view)):
                if not other.by_agent and (memory.by_agent or not other.everywhere):
                    return Standing(
                        "replaced", other, amendments=(Amendment(other.ref, other.at, other.parts[0].text),)
                    )
    if not isinstance(memory, Item) or not view or memory.kind == "commit":
        return Standing("in force")
    standing = _apply_amendments(memory, view, resolver, excerpt)
    return _apply_work_tree(standing, memory, view, resolver) if resolver and standing.is_in_force else standing


def find_competing_notes(item: Item, view: RelatedItems) -> list[Item]:
    """Returns the notes with `item.key`, oldest first. Of notes with equal text, keeps the user's over an agent's."""
    notes = sorted(view.find_by_key(item.key), key=lambda note: not note.by_agent) if item.key else []
    if any(not note.everywhere and not note.by_agent for note in notes):
        notes = [note for note in notes if not note.everywhere]
    return sorted({note.parts[0].text: note for note in notes}.values(), key=lambda note: note.at)


def _apply_amendments(item: Item, view: RelatedItems, resolver: AnchorResolver | None, excerpt: str) -> Standing:
    """`item` is replaced only by a retraction that names its subject and fits no other decision."""
    statement = _select_statement(item, excerpt)
    amendments = view.find_amendments(statement) if statement else []
    if amendments:  # The reversal may have been reversed in turn.
        amendments += view.find_amendments(amendments[-1])[-1:]
    amendments = [each for each in amendments if not resolver or not _was_taken_back(each, view, resolver)]
    for amendment in amendments:
        terms = extract_retracted_terms(amendment.text)
        is_named = statement and terms and terms <= extract_subject_terms(statement.text)
        if is_named and view.count_decisions_about(terms, amendment.at) <= (item.kind != "chat"):
            successors = dict.fromkeys([amendment, amendments[-1]])
            return Standing("replaced", next(iter(view.find_by_ref(amendment.ref)), None), amendments=(*successors,))
    return Standing("in force", amendments=tuple(amendments))


def _was_taken_back(amendment: Amendment, view: RelatedItems, resolver: AnchorResolver) -> bool:
    """Whether the turn of `amendment` made edits that are undone or on another branch."""
    for item in view.find_by_ref(amendment.ref):
        # A turn's edits have its start time, which precedes the time at which its prompt was stored.
        start = max((at for at in item.prompt_times if at < amendment.at), default=0)
        edits = [edit for edit in item.edits if start < edit.at <= amendment.at]
        if _find_absence(replace(item, edits=edits), resolver):
            return True
    return False


def _find_absence(item: Item, resolver: AnchorResolver) -> Absence | None:
    return resolver.edits.find_absence(
        item.edits, item.branch, partial(resolver.list_moved_paths, anchors=item.anchors)
    )


def _select_statement(item: Item, excerpt: str) -> Amendment | None:
    """Returns the text that a later statement could reverse: of a conversation, `excerpt` or a short first prompt."""
    if item.kind != "chat":
        return Amendment(item.ref, item.at, item.parts[-1 if item.kind == "adr" else 0].text)
    prompts, excerpt = item.list_prompts(), " ".join(excerpt.strip("… ").split())
    if quoted := [(at, text) for at, text in prompts if excerpt and excerpt in " ".join(text.split())]:
        prompts = [(at, text if len(text) <= MAX_STATEMENT_LENGTH else excerpt) for at, text in quoted[-1:]]
    statements = (Amendment(item.ref, at, text) for at, text in prompts[:1] if len(text) <= MAX_STATEMENT_LENGTH)
    return next((statement for statement in statements if is_assertion(statement.text)), None)


def _apply_work_tree(standing: Standing, item: Item, view: RelatedItems, resolver: AnchorResolver) -> Standing:
    locator = resolver.edits
    if absence := _find_absence(item, resolver):
        paths = ", ".join(absence.paths[:3]) + ", …" * (len(absence.paths) > 3)
        location = f"only on {absence.branch}" if absence.branch else "not in the working tree"
        status: Status = "not on this branch" if absence.branch else "undone"
        detail = f"its edits to {paths} are {location}"
        return standing._replace(status=status, detail=detail, is_partial=absence.is_partial)
    # A rule outlives its branch, but one from an experiment may not have been meant to.
    is_elsewhere = (
        item.kind != "chat" and item.branch not in ("", *_DEFAULT_BRANCHES) and item.branch != locator.head[1]
    )
    if is_elsewhere and not item.edits and not locator.is_present(view.list_branch_edits(item.branch, item.at)):
        return standing._replace(detail=f"said on branch {item.branch}")
    return standing
