"""Operations on notes and recorded conversations. They enforce an agent's permissions for every interface."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from afterword.errors import UserError
from afterword.memory.items import Anchor, format_date
from afterword.operations.caller import Caller, Result
from afterword.operations.decisions import find_note_or_decision, hide_decision_copies
from afterword.operations.note_display import find_episode, format_note_line, get_display_state, serialize_note
from afterword.operations.recall import File, Lines, Ref, parse_attachments
from afterword.operations.registry import EVERYONE, operation
from afterword.text.tokenizer import tokenize, truncate_line

if TYPE_CHECKING:
    from afterword.memory.store.notes import Note

NoteRef = Annotated[str, "the ref of a note or a decision, or the start of its id"]
Kind = Annotated[Literal["decision", "convention", "preference"] | None, "what sort of note it is"]
Reason = Annotated[str | None, "why it was decided"]
Tags = Annotated[list[str] | None, "labels to filter by"]
Key = Annotated[str | None, "what it settles, such as retry.attempts; two values for it conflict"]
Expires = Annotated[str | None, "the last day on which it holds, as YYYY-MM-DD"]


@operation("remember", ("user", "agent"), has_free_text=True)
def remember_note(
    caller: Caller,
    text: Annotated[str, "the decision, convention or preference"],
    *,
    kind: Kind = None,
    reason: Reason = None,
    tags: Tags = None,
    key: Key = None,
    expires: Expires = None,
    replaces: Annotated[str | None, "a note that this one supersedes"] = None,
    file: File = None,
    lines: Lines = None,
    pin: Annotated[bool, "give it at the start of every conversation"] = False,
    everywhere: Annotated[bool, "for all your repositories"] = False,
) -> Result:
    """Save a note. It stays private until you share it."""
    from afterword.memory.decisions.extraction import infer_kind
    from afterword.memory.store.notes import NoteBody

    memory = caller.project.memory
    if caller.role == "agent" and (pin or everywhere):
        raise UserError("Only the user can pin a note or apply it to other repositories.")
    body = NoteBody(
        text,
        kind or infer_kind(text[:500]),
        reason or "",
        tuple(tags or ()),
        key or "",
        expires or "",
        pin,
        source=caller.role,
        author=_require_author(caller),
    ).validate()
    if not everywhere:
        caller.try_wait_for_index()
        note_anchors = caller.project.create_anchor_resolver().extract_anchors(body.text)
        note_anchors += _create_selection_anchors(caller, file, lines)
        body = replace(body, anchors=tuple(dict.fromkeys(note_anchors)))
    if superseded := find_editable_note(caller, replaces) if replaces else None:
        body = replace(body, key=body.key or superseded.body.key, pinned=pin or superseded.body.pinned)
    note = memory.notes.add_note(body, "user" if everywhere else "repository", superseded)
    if caller.role == "agent" and caller.conversation:
        caller.conversation.report_agent_note(note)
    suggested = memory.notes.suggest_tags(note)
    result = _report_change(caller, "Remembered", note)
    hint = f"\nTags in use that may fit: {', '.join(suggested)}" if suggested else ""
    return Result(result.text + hint, result.data | {"suggested_tags": suggested})


@operation("memory list", EVERYONE, has_free_text=True)
def list_notes(
    caller: Caller,
    words: Annotated[str, "only notes that hold all these words"] = "",
    *,
    state: Annotated[
        Literal["active", "proposed", "expired", "superseded", "forgotten", "all"], "which notes to list"
    ] = "active",
    tag: Annotated[str | None, "only notes with this tag"] = None,
    limit: Annotated[int, "at most this many"] = 50,
) -> Result:
    """List notes, pinned and newest first."""
    query_terms, visible = set(tokenize(words)), caller.project.memory.notes.list_notes()
    prefixes: dict[str, str] = {}  # Of the notes of nested repositories, by ref.
    for repository in caller.project.list_nested_repositories():
        nested_notes = [note for note in repository.project.memory.notes.list_notes() if note.scope == "repository"]
        prefixes |= {note.ref: repository.prefix for note in nested_notes}
        visible += nested_notes
    if caller.role != "user":
        visible = [
            note
            for note in visible
            if get_display_state(note) == "active" and (note.body.shared or not caller.shared_only)
        ]
    notes = [
        note
        for note in visible
        if state in ("all", get_display_state(note))
        and (not tag or tag.lower() in note.body.tags)
        and (
            not query_terms
            or query_terms <= set(tokenize(" ".join([note.body.text, note.body.reason, *note.body.tags])))
        )
    ]
    notes.sort(key=lambda note: not note.body.pinned)
    lines = [format_note_line(note, prefix=prefixes.get(note.ref, "")) for note in notes[:limit]] or [
        "There are no such notes."
    ]
    lines += [f"… and {len(notes) - limit} more."] * (len(notes) > limit)
    if state == "active" and (proposed := sum(note.state == "proposed" for note in visible)):
        lines.append(f"{proposed} proposed: see `memory list --state proposed`, then `memory keep` or `memory forget`.")
    return Result("\n".join(lines), [serialize_note(note, prefixes.get(note.ref, "")) for note in notes[:limit]])


@operation("memory chats")
def list_chats(caller: Caller, *, limit: Annotated[int, "at most this many"] = 20) -> Result:
    """List the recorded conversations, newest first, also those that are not recalled."""
    from afterword.memory.store.episodes import make_title

    data = [
        {
            "ref": f"chat:{last.episode}",
            "date": format_date(last.at),
            "title": make_title(turns[0].asked),
            "turns": len(turns),
        }
        | {"outcome": "forgotten" if last.forgotten else last.outcome}
        for turns in caller.project.memory.episodes.list_newest(limit)
        for last in turns[-1:]
    ]
    lines = ["{ref} {date} (turns: {turns}, {outcome}): {title}".format(**row) for row in data]
    return Result("\n".join(lines) or "No conversation is recorded.", data)


@operation("memory edit", ("user", "agent"), has_free_text=True)
def edit_note(
    caller: Caller,
    ref: NoteRef,
    text: Annotated[str, "the new wording"] = "",
    *,
    kind: Kind = None,
    reason: Reason = None,
    tags: Tags = None,
    key: Key = None,
    expires: Expires = None,
    file: Annotated[str | None, "anchor it to this file instead"] = None,
    lines: Lines = None,
    base: Annotated[str, "the revision that you started from; if it is outdated, both versions are kept"] = "",
) -> Result:
    """Change a note, or reword or re-anchor a decision, which makes it a note. An empty value clears a field."""
    note = find_editable_note(caller, ref)
    fields = {"text": text or None, "kind": kind, "reason": reason, "key": key, "expires": expires, "tags": tags}
    changes: dict[str, Any] = {name: value for name, value in fields.items() if value is not None}
    if file is not None or lines:
        if note.scope == "user":
            raise UserError(f"{note.ref} applies to all your repositories, so it cannot be anchored to a file.")
        caller.try_wait_for_index()
        changes["anchors"] = tuple(_create_selection_anchors(caller, file, lines))
    if not changes:
        raise UserError("The new wording is empty and no field was given. To remove a note, use `memory forget`.")
    body = replace(note.body, **changes)
    if caller.role == "user":
        body = body.mark_confirmed()
    if body.text != note.body.text:
        caller.try_wait_for_index()
        resolver = caller.project.create_anchor_resolver()
        # Rewording a note confirms it against the code as it is now.
        note_anchors = (
            []
            if note.scope == "user"
            else [*map(resolver.refresh_anchor, body.anchors), *resolver.extract_anchors(body.text)]
        )
        body = replace(
            body, anchors=tuple(dict.fromkeys(note_anchors)), source=caller.role, author=_require_author(caller)
        )
    result = _report_change(caller, "Changed", caller.project.memory.notes.revise_note(note, body, base=base))
    if note.state in ("forgotten", "superseded"):
        warning = f"It is {note.state}, so it is not recalled. `memory keep {note.id}` restores it."
        return Result(f"{result.text}\n{warning}", result.data, warnings=[warning])
    return result


@operation("memory forget", ("user", "agent"))
def forget_memory(caller: Caller, ref: Ref) -> Result:
    """Stop recalling a note or a conversation, or reject a decision. `memory undo` brings it back."""
    if ref.startswith("chat:") and caller.role == "user":
        return _set_forgotten(caller, ref, True)
    return _report_change(
        caller, "Forgot", caller.project.memory.notes.revise_note(find_editable_note(caller, ref), state="forgotten")
    )


@operation("memory undo")
def undo_change(caller: Caller, ref: Ref) -> Result:
    """Take back the last change to a note or a decision, or bring back a forgotten conversation."""
    from afterword.memory.decisions.overrides import is_unchanged_decision

    if ref.startswith("chat:"):
        return _set_forgotten(caller, ref, False)
    if is_unchanged_decision(note := find_editable_note(caller, ref)):
        raise UserError(f"{ref} has no change to take back. To reject it, use `memory forget`.")
    return _report_change(caller, "Now", caller.project.memory.notes.undo_change(note))


@operation("memory pin")
def pin_note(caller: Caller, ref: NoteRef, *, off: Annotated[bool, "unpin it"] = False) -> Result:
    """Give a note or a decision at the start of every conversation."""
    return _set_flag(caller, ref, "Unpinned" if off else "Pinned", pinned=not off)


@operation("memory share")
def share_note(caller: Caller, ref: NoteRef, *, off: Annotated[bool, "make it private again"] = False) -> Result:
    """Let your team see a note."""
    return _set_flag(caller, ref, "Made private" if off else "Shared", shared=not off)


@operation("memory keep")
def keep_note(caller: Caller, ref: NoteRef, *, revision: Annotated[str, "the revision to keep"] = "") -> Result:
    """Confirm a decision, a proposal or an agent's note, or settle a conflict in this note's favour."""
    repository = caller.project.memory.notes
    kept = repository.keep_note(find_editable_note(caller, ref), revision)
    result = _report_change(caller, "Kept", kept)
    superseded = [other for notes in repository.scopes.values() for other in notes.find_superseded_by(kept.current)]
    lines = [result.text, *(f"It supersedes {format_note_line(other)}" for other in superseded)]
    return Result("\n".join(lines), result.data | {"superseded": [other.ref for other in superseded]})


@operation("memory history")
def list_revisions(caller: Caller, ref: NoteRef) -> Result:
    """List a note's revisions, oldest first."""
    revisions = find_editable_note(caller, ref).revisions
    lines = [
        f"{revision.id[:8]} {format_date(revision.at)} {revision.state}"
        f"{', pinned' * revision.body.pinned}{', shared' * revision.body.shared}, "
        f"{revision.body.author or revision.body.source}: {truncate_line(revision.body.text, 200)}"
        for revision in revisions
        if revision.body
    ]
    return Result("\n".join(lines), [asdict(revision) for revision in revisions])


@operation("memory conflicts")
def list_conflicts(caller: Caller) -> Result:
    """List notes that disagree. Settle each with `memory keep`."""
    conflicts, lines = caller.project.memory.notes.list_conflicts(), []
    for conflict in conflicts:
        first = conflict.notes[0]
        if conflict.key:
            lines += [
                f"Key {conflict.key}; settle with `memory keep ID`:",
                *(f"  {format_note_line(note)}" for note in conflict.notes),
            ]
        else:
            lines.append(f"{first.ref} was changed in two places; settle with `memory keep {first.id} --revision ID`:")
            lines += [f"  {head.id[:8]} {head.body.author}: {head.body.text}" for head in first.heads if head.body]
    data = [{"key": conflict.key, "notes": [serialize_note(note) for note in conflict.notes]} for conflict in conflicts]
    return Result("\n".join(lines) or "There are no conflicts.", data)


def find_editable_note(caller: Caller, ref: str) -> Note:
    """Returns the note `ref`. Raises if the caller may not change it."""
    if ref.startswith(("commit:", "adr:")):
        raise UserError(f"{ref} belongs to the repository itself. Save a note that corrects it instead.")
    note = find_note_or_decision(caller, ref.strip("[] "))
    if caller.role == "agent" and not note.is_agent_owned:
        raise UserError(f"{note.ref} is the user's. Ask them to change it.")
    return note


def _create_selection_anchors(caller: Caller, file: str | None, lines: str | None) -> list[Anchor]:
    """Returns the anchor of the definition at `lines`, or else of `file`."""
    resolver = caller.project.create_anchor_resolver()
    return [resolver.create_selection_anchor(each.path, each.lines) for each in parse_attachments(caller, file, lines)]


def _require_author(caller: Caller) -> str:
    """Returns the author's name. Raises if the caller is an agent and recording is off."""
    memory, conversation = caller.project.memory, caller.conversation
    if caller.role == "user":
        return memory.author
    if not (conversation.is_recording if conversation else memory.is_recording):
        raise UserError("The user has turned recording off, so nothing was saved.")
    return conversation.agent if conversation else "an agent"


def _set_flag(caller: Caller, ref: str, verb: str, **flag: Any) -> Result:
    note = find_editable_note(caller, ref)
    return _report_change(caller, verb, caller.project.memory.notes.revise_note(note, replace(note.body, **flag)))


def _set_forgotten(caller: Caller, ref: str, forgotten: bool) -> Result:
    episode = find_episode(caller, ref)
    for project in (caller.project, *(repository.project for repository in caller.project.list_known_repositories())):
        project.memory.episodes.set_forgotten(episode, forgotten)
    return Result(f"{'Forgot' if forgotten else 'Restored'} chat:{episode}.", {"ref": f"chat:{episode}"})


def _report_change(caller: Caller, verb: str, note: Note) -> Result:
    from afterword.memory.decisions.overrides import is_unchanged_decision

    memory = caller.project.memory
    memory.wake_background_tasks()
    hide_decision_copies(caller, note)
    if is_unchanged_decision(note):
        text = f"{verb} decision:{note.id}: {truncate_line(note.body.text, 160)}"
        return Result(text, serialize_note(note) | {"ref": f"decision:{note.id}"})
    conflicting_refs = (
        [other.ref for other in memory.notes.find_conflicting(note)] if get_display_state(note) == "active" else []
    )
    conflicting_refs += ["a concurrent edit"] * bool(note.concurrent_revisions)
    conflict = (
        f"\nIt conflicts with {', '.join(conflicting_refs)}. The user settles that with `memory keep`."
        if conflicting_refs
        else ""
    )
    overridden = ", ".join(other.ref for other in memory.notes.find_overridden(note))
    override = f"\nIn this repository it takes the place of {overridden}, which holds elsewhere." * bool(overridden)
    return Result(f"{verb} {format_note_line(note)}{conflict}{override}", serialize_note(note))
