"""Tells the user which notes and decisions were kept from a turn."""

from afterword.memory.decisions.remember_parser import strip_remember_request
from afterword.memory.decisions.statements import extract_statements
from afterword.memory.memory import Memory
from afterword.memory.store.notes import Note
from afterword.session.reporting import Notice
from afterword.text.markdown import format_inline_code
from afterword.text.tokenizer import truncate_line


def build_note_notice(note: Note, *, is_by_agent: bool = False) -> Notice:
    text = f"Remembered as {note.ref}: {format_inline_code(truncate_line(note.body.text, 80))}"
    return Notice(text, data={"kept": [{"ref": note.ref, "text": note.body.text, "byAgent": is_by_agent}]})


def build_decision_notice(memory: Memory, turn_id: int, owner: Memory) -> Notice | None:
    """Returns None unless the turn stored in `memory` states a decision that `owner` neither knew nor rejected."""
    sql = """SELECT asked, answered, noted FROM turns
             WHERE id <= ?1 AND episode = (SELECT episode FROM turns WHERE id = ?1) ORDER BY id DESC LIMIT 2"""
    if not (turns := memory.file.execute(sql, turn_id)):
        return None
    (prompt, _, is_noted), previous = turns[0], turns[1][:2] if turns[1:] else ()
    if not (statements := extract_statements(strip_remember_request(prompt) if is_noted else prompt, *previous)):
        return None
    owner.index_pending()
    items = (item for statement in statements for item in owner.get_view().find_by_ref(f"decision:{statement.id}"))
    if not (decisions := [item for item in items if item.repetitions == 1]):
        return None
    text = "; ".join(
        f"{format_inline_code(truncate_line(item.title, 80))} (to reject it: /memory forget {item.ref})"
        for item in decisions
    )
    return Notice(f"Kept {text}", data={"kept": [{"ref": item.ref, "text": item.parts[0].text} for item in decisions]})
