"""Lists decisions of every kind, and resolves a decision's ref for the operations that change notes."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from afterword.errors import NotFound, UserError
from afterword.memory.items import Anchor, Item, deduplicate_anchors, format_date
from afterword.operations.caller import Caller, Result
from afterword.operations.registry import EVERYONE, operation
from afterword.text.block import escape_line
from afterword.text.tokenizer import truncate_line

if TYPE_CHECKING:
    from afterword.memory.catalog.store import CatalogView
    from afterword.memory.decisions.anchors import AnchorResolver
    from afterword.memory.store.notes import Note

PAGE_SIZE = 50


@operation("memory decisions", EVERYONE, has_free_text=True)
def list_all_decisions(
    caller: Caller,
    words: Annotated[str, "only those with all these words in their text, file, function or key"] = "",
    *,
    kind: Annotated[Literal["decision", "note", "adr", "commit"] | None, "only those whose ref starts so"] = None,
    no_commits: Annotated[bool, "leave out commits"] = False,
    file: Annotated[str | None, "only those anchored to this file; if empty, those with no anchor"] = None,
    limit: Annotated[int | None, f"the page size; by default {PAGE_SIZE} are printed, and JSON has all"] = None,
    page: Annotated[int | None, "which page, from 1"] = None,
    count: Annotated[bool, "give only the number of each kind"] = False,
    by_file: Annotated[bool, "give only the number on each file"] = False,
) -> Result:
    """List the decisions from conversations, notes, decision records and commits, newest first."""
    warnings = caller.wait_for_code_and_memory()
    view = caller.project.memory.get_view(shared_only=caller.shared_only)
    kinds, path = kind or "decision,note,adr" * no_commits, file and caller.resolve_path(file)
    if by_file:
        counts = view.count_decisions_by_file(words, kinds)
        lines = [escape_line(f"{name or '(no file)'}: {number:,}") for name, number in counts.items()]
        data = [{"path": name, "count": number} for name, number in counts.items()]
        return Result("\n".join([*(lines or ["There are no such decisions."]), *warnings]), data, warnings=warnings)
    counts = view.count_decisions(words, kinds, path)
    total, page_size = sum(counts.values()), limit or PAGE_SIZE
    if count:
        summary = ", ".join(f"{name}: {number:,}" for name, number in {"Total": total, **counts}.items())
        return Result("\n".join([summary, *warnings]), {"total": total, "kinds": counts}, warnings=warnings)
    offset = ((page or 1) - 1) * page_size
    items = view.list_decisions(page_size if limit or page else total, offset, words, kinds, path)
    rows = _serialize_decisions(caller, view, items)
    lines = [_format_row(row) for row in rows[:page_size]]
    if not lines:
        lines.append(f"Page {page} is empty; the total is {total:,}." if total else "There are no such decisions.")
    elif (end := offset + len(lines)) < total:
        lines.append(f"{offset + 1:,} to {end:,} of {total:,}. Add --page {(page or 1) + 1} for more.")
    return Result("\n".join(lines + warnings), rows, warnings=warnings)


@operation("memory repositories")
def list_repositories(caller: Caller) -> Result:
    """List this workspace's root, then the repositories inside it that have their own memory."""
    projects = [caller.project, *(repository.project for repository in caller.project.list_nested_repositories())]
    roots = [str(project.workspace.root) for project in projects]
    return Result("\n".join(roots), roots)


def find_note_or_decision(caller: Caller, ref: str) -> Note:
    """Returns the note `ref`. For an extracted decision, creates the note that stores the user's change to it."""
    from afterword.memory.decisions.overrides import create_override

    memory, prefix = caller.project.memory, ref.removeprefix("decision:")
    try:
        return memory.notes.find_note(prefix)
    except NotFound as error:
        if error.suggestions or not prefix or ref.startswith("note:"):
            raise
    memory.index_pending()
    if len(decisions := memory.get_view().find_by_ref(f"decision:{prefix.lower()}")) != 1:
        raise NotFound(ref, [decision.ref for decision in decisions])
    if caller.role != "user":
        raise UserError(f"{decisions[0].ref} is the user's. Ask them to change it.")
    return create_override(memory.notes.scopes["repository"], decisions[0], memory.author)


def hide_decision_copies(caller: Caller, note: Note) -> None:
    """Rejects the copies of a changed decision that other repositories derive from their copies of its turn.

    Restores them if the change was undone. A repository outside the workspace keeps its copy of a decision in force,
    since it does not see the workspace's notes.
    """
    from afterword.memory.decisions.overrides import DECISION_SOURCE, is_unchanged_decision

    if not (body := note.revisions[0].body) or body.source != DECISION_SOURCE:
        return
    for repository in caller.project.list_known_repositories():
        if repository.prefix.startswith("../") and note.state == "active":
            continue
        memory = repository.project.memory
        memory.index_pending()
        if memory.catalog.execute("SELECT 1 FROM statements WHERE ref = ?", f"decision:{note.id}"):
            notes = memory.notes.scopes["repository"]
            copy = notes.get_note(note.id) or notes.write_revision(note.id, replace(body, anchors=()), "proposed")
            memory.notes.revise_note(copy, state="proposed" if is_unchanged_decision(note) else "forgotten")


def _serialize_decisions(caller: Caller, view: CatalogView, items: list[Item]) -> list[dict[str, Any]]:
    from afterword.memory.decisions.standing import get_standing

    superseded = {} if caller.shared_only else caller.project.memory.notes.map_superseded_refs()
    resolver, rows = caller.project.create_anchor_resolver(), []
    for item in items:
        standing = get_standing(item, view, resolver)
        rows.append(
            {
                "ref": item.short_ref,
                "kind": item.kind,
                "text": item.parts[0].text,
                "context": {part.speaker: part.text for part in item.parts[1:]},
                "standing": standing.status,
                "standing_detail": standing.detail,
                "replaced_by": standing.by.short_ref if standing.by else "",
                "replaces": [*superseded.get(item.ref, []), *_find_retracted_refs(view, item)],
                "source": item.source or item.origin,
                "date": format_date(item.at),
                "at": item.at,
                "branch": item.branch,
                "anchors": [_serialize_anchor(resolver, anchor) for anchor in deduplicate_anchors(item.anchors)],
                "key": item.key,
                "pinned": item.pinned,
                "rule": item.is_rule,
                "by_agent": item.by_agent,
                "repetitions": item.repetitions,
            }
        )
    return rows


def _serialize_anchor(resolver: AnchorResolver, anchor: Anchor) -> dict[str, str]:
    """Returns a definition's current location. Locating it also logs a move, which searches and counts then follow."""
    definition = resolver.locate(anchor).definition if anchor.symbol else None
    path, symbol = (definition.path, definition.name) if definition else anchor[:2]
    return {"path": path, "symbol": symbol}


def _find_retracted_refs(view: CatalogView, item: Item) -> list[str]:
    """Returns the refs of the decisions that `item` retracts by name, as in "forget what I said about X"."""
    from afterword.memory.decisions.reversals import extract_retracted_terms
    from afterword.memory.decisions.standing import get_standing

    terms = extract_retracted_terms(item.parts[0].text) if item.kind != "commit" else ()
    candidates = view.list_decisions(PAGE_SIZE, query=" ".join(terms)) if terms else []
    successor_refs = (item.ref, item.source)
    return [each.ref for each in candidates if (by := get_standing(each, view).by) and by.ref in successor_refs]


def _format_row(row: dict[str, Any]) -> str:
    labels = {
        " by ".join(filter(None, [row["standing"], row["replaced_by"]])): row["standing"] != "in force",
        f"replaces {', '.join(row['replaces'])}": row["replaces"],
        "pinned": row["pinned"],
        "standing rule": row["rule"],
        "by an agent": row["by_agent"],
        f"said in {row['repetitions']} conversations": row["repetitions"] > 1,
        f"about {', '.join(each['symbol'] or each['path'] for each in row['anchors'][:2])}": row["anchors"],
    }
    summary = "; ".join(label for label, applies in labels.items() if applies)
    question = row["context"].get("In answer to")
    return escape_line(
        f"{row['ref']} {row['date']}{f' ({summary})' * bool(summary)}: {truncate_line(row['text'], 200)}"
        + (f" [in answer to: {truncate_line(question, 120)}]" if question else "")
    )
