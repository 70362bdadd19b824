"""Codex's rollout files. Older releases write one event type for each kind of item, and newer ones `item_completed`."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from afterword.memory.transfer.agents.base import AgentImporter
from afterword.memory.transfer.agents.json_entries import (
    Entry,
    get_blocks,
    get_directory,
    get_object,
    join_text,
    read_entries,
    read_first_entry,
)
from afterword.memory.transfer.markdown_notes import parse_timestamp
from afterword.memory.transfer.transcripts import Transcript, TranscriptSource, TranscriptTurn
from afterword.text.block import strip_blocks
from afterword.text.typed_text import clean_codex_prompt


class CodexImporter(AgentImporter):
    title = "Codex"

    def get_default_directory(self) -> Path:
        return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")

    def list_transcripts(self, directory: Path) -> Iterator[TranscriptSource]:
        for file in sorted(directory.glob("*sessions/**/rollout-*.jsonl")):  # Also `archived_sessions`.
            metadata = get_object(read_first_entry(file), "payload")
            if metadata.get("id") and "subagent" not in get_object(metadata, "source"):
                read = partial(_read_transcript, file, metadata)
                yield TranscriptSource(str(file), str(metadata["id"]), get_directory(metadata, "cwd"), read)


def _read_transcript(file: Path, metadata: Entry) -> Transcript:
    transcript = Transcript(parent_ids={str(parent)} if (parent := metadata.get("forked_from_id")) else set())
    turns, branch, task_id = transcript.turns, str(get_object(metadata, "git").get("branch") or ""), ""
    for index, entry in enumerate(read_entries(file, transcript.invalid_lines)):
        if entry.get("type") != "event_msg":
            continue
        event = get_object(entry, "payload")
        event = get_object(event, "item") if event.get("type") == "item_completed" else event
        text = join_text(get_blocks(event.get("content") or event.get("message")))
        if event.get("type") == "task_started":
            task_id = str(event.get("turn_id") or "")
        elif event.get("type") not in ("UserMessage", "user_message"):
            if turns:
                _apply_event(event, text, turns)
        elif not (prompt := clean_codex_prompt(strip_blocks(text))):
            continue
        elif turns and turns[-1].key == task_id:  # Typed while the agent was working.
            turns[-1].prompts.append(prompt)
        else:
            key, at = task_id or f"{metadata['id']} {index}", parse_timestamp(entry.get("timestamp"))
            turns.append(TranscriptTurn(key, at, [prompt], branch))
    return transcript


def _apply_event(event: Entry, text: str, turns: list[TranscriptTurn]) -> None:
    turn = turns[-1]
    match event:
        case {"type": "AgentMessage" | "agent_message"} if text:
            turn.answers.append(text)
            turn.outcome = "done"
        case {"type": "FileChange", "status": "completed"} | {"type": "patch_apply_end", "success": True}:
            turn.edits |= {path: path for path in get_object(event, "changes")}
        case {"type": "task_complete"}:
            turn.outcome, turn.is_running = "failed" if event.get("error") else turn.outcome, False
        case {"type": "turn_aborted"} if turn.is_running:
            turn.outcome, turn.is_running = "cancelled", False
        case {"type": "thread_rolled_back", "num_turns": int(count)} if count > 0:
            for earlier in [each for each in turns if each.outcome != "undone"][-count:]:
                earlier.outcome = "undone"
