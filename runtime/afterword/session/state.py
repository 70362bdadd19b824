"""What a conversation's agent has been given and what it is about, and the recall budget that follows."""

from dataclasses import dataclass, field, replace

from afterword.config import MIN_PROMPT_BUDGET
from afterword.recall.focus import RecentFocus
from afterword.recall.model import SPECULATIVE_SECTIONS, RecallContext, RecallResult
from afterword.session.fast_path import format_mark
from afterword.session.model import SessionScope

SIGNATURE_SHARE = 0.8  # Of `conversation_budget`. Signatures match most prompts, and would leave nothing for notes.
SIGNATURE_TAPER = 8  # One prompt's signatures get at most 1/8 of what is left of that share, so that it lasts longer.
MAX_OPENED_PATHS = 300

_TEXT_FIELDS = ("notices", "focus", "opened_paths", "last_turn_paths")


@dataclass
class SessionState:
    """Stored as JSON under these field names."""

    injected_keys: list[str] = field(default_factory=list)  # `Entry.key` of each item in the agent's context.
    spent_characters: int = 0
    signature_characters: int = 0  # The part of `spent_characters` that went to signatures.
    has_opened: bool = False  # The agent has the opening block: pinned notes and note titles.
    is_compacted: bool = False
    last_turn_id: str = ""
    notices: list[str] = field(default_factory=list)  # For the agent, with the next prompt.
    focus: RecentFocus = field(default_factory=RecentFocus)
    opened_paths: list[str] = field(default_factory=list)  # Read or edited since the last compaction, newest last.
    last_turn_paths: list[str] = field(default_factory=list)  # Read or edited in the last turn, newest first.
    # For each context, hashes of the decisions delivered or deferred, and of the files that have none left.
    delivery_marks: list[str] = field(default_factory=list)
    has_tool_hooks: bool = False  # Decisions reach the agent during a turn, so none waits for the next prompt.

    def replace_text(self, source: SessionState) -> SessionState:
        """Returns a copy with the fields of `source` that hold terms or paths. The others are hashes and counters."""
        return replace(self, **{name: getattr(source, name) for name in _TEXT_FIELDS})

    def add_opened_paths(self, paths: list[str]) -> None:
        """`paths` are those of a turn that has ended, oldest first."""
        self.last_turn_paths = list(dict.fromkeys(reversed(paths)))[:MAX_OPENED_PATHS]
        newest_first = list(dict.fromkeys([*self.last_turn_paths, *reversed(self.opened_paths)]))
        self.opened_paths = newest_first[:MAX_OPENED_PATHS][::-1]

    def build_recall_context(self, scope: SessionScope, text: str) -> RecallContext:
        settings = scope.project.settings
        budget = max(
            0, min(settings.prompt_budget, scope.max_block_length, settings.conversation_budget - self.spent_characters)
        )
        remaining = int(settings.conversation_budget * SIGNATURE_SHARE) - self.signature_characters
        signature_budget = max(min(remaining, MIN_PROMPT_BUDGET), remaining // SIGNATURE_TAPER)
        return RecallContext(
            budget=budget,
            reserved=max(0, budget - signature_budget),
            focus=self.focus.get_focus(text),
            injected_keys=frozenset(self.injected_keys),
            opened_paths=frozenset(self.opened_paths),
            is_opening=not self.has_opened,
            excluded_session="" if self.is_compacted else scope.session_id,
            shared_only=scope.shared_only,
            directory=scope.directory,
            notices=tuple(self.notices),
        )

    def add_injection(self, result: RecallResult) -> None:
        self.injected_keys = sorted({*self.injected_keys, *(entry.key for entry in result.entries)})
        self.spent_characters += len(result.block)
        if any(
            entry.section in SPECULATIVE_SECTIONS for entry in result.entries
        ):  # The block's frame counts as signatures too.
            other_size = sum(len(entry.text) for entry in result.entries if entry.section not in SPECULATIVE_SECTIONS)
            self.signature_characters += len(result.block) - other_size
        if result.milliseconds:  # Empty if recall failed or timed out. The next prompt then gets the opening block.
            self.has_opened, self.notices = True, []

    def apply_compaction(self, subagent: str = "") -> None:
        self.delivery_marks = [mark for mark in self.delivery_marks if not mark.startswith(format_mark(subagent, ""))]
        if not subagent:
            self.injected_keys, self.spent_characters, self.signature_characters = [], 0, 0
            self.has_opened, self.is_compacted, self.opened_paths = False, True, []
