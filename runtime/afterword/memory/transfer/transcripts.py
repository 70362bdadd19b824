"""Stores the turns of any agent's transcripts as episodes, except those that are stored already or were unrecorded."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from afterword.errors import UserError
from afterword.memory.decisions.anchors import AnchorResolver
from afterword.memory.items import Anchor, sanitize_text
from afterword.memory.memory import Memory
from afterword.memory.store.episodes import Outcome
from afterword.memory.store.purge_log import PurgeLog
from afterword.memory.store.quotations import PURGE_MARKER, normalize_text
from afterword.memory.store.related import is_recording_off
from afterword.text.typed_text import RECORD_PHRASE
from afterword.workspace.git import run_git
from afterword.workspace.identity import Workspace
from afterword.workspace.nested import find_other_root

_SAME_TURN_SECONDS = 5
_MAX_ANCHORED_LENGTH = 2000  # Of a prompt. The rest is pasted text.


@dataclass
class TranscriptTurn:
    key: str  # Identical in all forks of the conversation.
    at: float | None
    prompts: list[str]
    branch: str = ""
    answers: list[str] = field(default_factory=list)
    edits: dict[str, str] = field(default_factory=dict)  # The values are paths. A key lets a parser retract one.
    outcome: Outcome = "interrupted"
    is_running: bool = True

    @property
    def is_off_the_record(self) -> bool:
        """The hooks may not have seen the phrase: they can be untrusted, have failed, or be on another machine."""
        return any(match[1] for prompt in self.prompts if (match := re.match(RECORD_PHRASE, prompt)))


@dataclass
class Transcript:
    turns: list[TranscriptTurn] = field(default_factory=list)
    parent_ids: set[str] = field(default_factory=set)  # The sessions that it was forked from.
    invalid_lines: list[int] = field(default_factory=list)

    def list_ended_turns(self) -> list[TranscriptTurn]:
        """A running turn is left to the next import. An unanswered slash command, such as /clear, is not a turn."""
        ended = self.turns[:-1] if self.turns and self.turns[-1].is_running else self.turns
        return [turn for turn in ended if turn.answers or not turn.prompts[0].startswith("/")]


@dataclass(frozen=True)
class TranscriptSource:
    location: str  # For error messages.
    session_id: str  # The agent's own, under which the proxy and the hooks record.
    directory: Path | None
    read: Callable[[], Transcript]


class WorkTrees:
    """The work trees of one repository."""

    def __init__(self, workspace: Workspace) -> None:
        output = run_git(workspace.root, "worktree", "list", "--porcelain") if workspace.common_dir else ""
        others = re.findall(r"^worktree (.*)", output or "", re.M)
        self.roots = [workspace.root, *(Path(path).resolve() for path in others)]

    def find_tree(self, path: Path) -> Path | None:
        """Returns the root that contains `path`. None if `path` is in a nested repository."""
        nearest = next((each for each in (path, *path.parents) if each in self.roots or (each / ".git").exists()), None)
        return nearest if nearest in self.roots else None


class TranscriptImporter:
    def __init__(
        self, memory: Memory, resolver: AnchorResolver, trees: WorkTrees, agent: str, title: str, *, dry_run: bool
    ) -> None:
        """`agent` prefixes the stored session ids, and `title` is the stored agent name."""
        self._resolver = resolver
        self._memory, self._trees, self._agent, self._title, self._dry_run = memory, trees, agent, title, dry_run
        self._known_keys, self._excluded_keys = set[str](), set[str]()
        self._purge_log = PurgeLog(memory.notes)
        self.added_count = 0

    def scan_sessions(self, sources: Iterable[TranscriptSource]) -> None:
        """Call it first. A fork may repeat its parent's turns without naming the parent."""
        for source in sources:
            is_excluded = self._memory.recording.is_excluded_from_import(source.session_id)
            if is_excluded or self._memory.episodes.get_session_turns(source.session_id):
                with suppress(UserError, OSError):  # `import_transcript` reports it.
                    turns = source.read().turns
                    self._known_keys |= self._match_recorded_turns({source.session_id}, turns)
                    self._excluded_keys |= {turn.key for turn in turns if is_excluded}

    def import_transcript(self, source: TranscriptSource) -> None:
        """Adds the turns that are new since the last import, then raises `UserError` if any were omitted."""
        if not self._memory.recording.is_enabled():
            raise UserError("recording is off")
        transcript, errors = source.read(), []
        if invalid_lines := transcript.invalid_lines:
            errors.append(f"lines that are not JSON objects: {len(invalid_lines)}, from line {invalid_lines[0]}")
        if not source.directory:
            errors += ["no entry has a `cwd`, so its repository is unknown"] * bool(transcript.list_ended_turns())
        elif excluded_count := self._import_turns(source.session_id, source.directory, transcript):
            errors.append(f"turns left out because of `record off` or a purge: {excluded_count}")
        if errors:
            raise UserError("; ".join(errors))

    def _import_turns(self, session_id: str, directory: Path, transcript: Transcript) -> int:
        """Returns the number of turns that were excluded."""
        memory, session, lineage = self._memory, f"{self._agent}-{session_id}", {session_id, *transcript.parent_ids}
        turns, pauses, excluded_count = transcript.list_ended_turns(), memory.recording.get_pauses(), 0
        is_excluded = any(turn.key in self._excluded_keys for turn in turns)
        is_excluded = is_excluded or any(map(memory.recording.is_excluded_from_import, lineage))
        with memory.file.transaction():
            stored_turns = {turn.at: turn for turn in memory.episodes.get_session_turns(session)}
            self._known_keys |= self._match_recorded_turns(lineage, transcript.turns)
            for turn in turns:
                is_excluded = (
                    is_excluded or turn.is_off_the_record or self._edits_unrecorded_repository(directory, turn)
                )
                # `import_key` is stored separately from the turn, so that a purged turn is not imported again.
                import_key, stored = f"imported turn {turn.key}", stored_turns.get(turn.at or 0)
                is_known = stored or turn.key in self._known_keys or memory.file.get_option(import_key)
                if not is_known and (is_excluded or any(start <= (turn.at or 0) <= end for start, end in pauses)):
                    excluded_count += 1
                    continue
                self._known_keys.add(turn.key)
                self.added_count += not is_known
                if self._dry_run:
                    continue
                memory.file.set_option(import_key, "yes")
                if not is_known:
                    self._record_turn(session, directory, turn)
                elif stored and turn.outcome == "undone" != stored.outcome:
                    memory.episodes.set_outcome(stored.id, "undone")
        return excluded_count

    def _match_recorded_turns(self, session_ids: set[str], turns: list[TranscriptTurn]) -> set[str]:
        """The keys of the `turns` that the proxy or the hooks recorded under one of `session_ids`.

        Equal prompts are paired first. Attachments and purges change the text, so the rest are paired by time.
        """
        recorded = [turn for session_id in session_ids for turn in self._memory.episodes.get_session_turns(session_id)]
        if not recorded:
            return set()
        unmatched = {turn.key: (normalize_text(sanitize_text(turn.prompts[0])), turn.at or 0) for turn in turns}
        for is_by_text in (True, False):
            for stored in list(recorded):
                stored_prompt = normalize_text(stored.asked)
                candidates = [
                    (abs(at - stored.at), key)
                    for key, (prompt, at) in unmatched.items()
                    if (prompt == stored_prompt if is_by_text else abs(at - stored.at) < _SAME_TURN_SECONDS)
                ]
                if candidates:
                    del unmatched[min(candidates)[1]]
                    recorded.remove(stored)
        return {turn.key for turn in turns} - unmatched.keys()

    def _edits_unrecorded_repository(self, directory: Path, turn: TranscriptTurn) -> bool:
        tree = self._trees.find_tree(directory) or directory
        roots = {find_other_root(tree, (directory / path).resolve()) for path in turn.edits.values()}
        return any(map(is_recording_off, filter(None, roots)))

    def _record_turn(self, session: str, directory: Path, turn: TranscriptTurn) -> None:
        prompt, answer = ("\n\n".join(map(self._blank_purged, texts)) for texts in (turn.prompts, turn.answers))
        row = self._memory.episodes.begin_turn(
            session, prompt, directory=str(directory), agent=self._title, branch=turn.branch, at=turn.at
        )
        edited = dict.fromkeys((directory / path).resolve() for path in turn.edits.values())
        changed = [path.relative_to(tree).as_posix() for path in edited if (tree := self._trees.find_tree(path))]
        anchors = [*self._resolver.extract_anchors(prompt[:_MAX_ANCHORED_LENGTH]), *map(Anchor, changed)]
        self._memory.episodes.finish_turn(row, answer, turn.outcome, anchors, changed)

    def _blank_purged(self, text: str) -> str:
        return self._purge_log.blank(text) or PURGE_MARKER
