"""Passes one hook event to the session pipeline, and collects the text for the model and for the user."""

import os
import re
from pathlib import Path
from typing import cast

from afterword.memory.store.episodes import Outcome
from afterword.project import ProjectRegistry
from afterword.recall.model import Request
from afterword.session.record_phrases import apply_record_phrase, inherit_record_switch
from afterword.session.reporting import Notice
from afterword.session.short_lived import open_conversation
from afterword.text.redaction import redact
from afterword.workspace.roots import is_inside_repository
from afterword_acp import content, hook_status
from afterword_acp.agents.hook_events import COMPACTION, FORK, PROMPT, HookEvent
from afterword_acp.agents.hook_registry import TRANSLATORS
from afterword_acp.hooks import unrecorded
from afterword_acp.terminal import strip_control_characters

WRITE_TIMEOUT_SECONDS = 5
MAX_BLOCK_LENGTH = 9500  # Claude Code replaces a text of over 10,000 characters with a preview.

_MENTION = re.compile(r'(?<!\S)@(?:"([^"\n]+)"|([^\s#]+))(?:#L?(\d{1,9})(?:-L?(\d{1,9}))?)?')


class PipelineCall:
    def __init__(
        self, data_directory: str, agent: str, agent_key: str, event: HookEvent, projects: ProjectRegistry | None
    ) -> None:
        self._data_directory, self._agent, self._agent_key, self._event = data_directory, agent, agent_key, event
        self._messages: list[str] = []
        directory = Path(event.directory)
        # An open project indexes its directory, which outside a repository may be the user's home.
        project = projects.open_project(directory) if projects and is_inside_repository(directory) else None
        title = TRANSLATORS[agent].title
        self._conversation = open_conversation(event.session_id, directory, title, self._add_notice, project)
        self._conversation.max_block_length = MAX_BLOCK_LENGTH

    def run(self, *, is_compacted: bool) -> dict[str, str]:
        """`is_compacted`: the agent has compacted the conversation since its previous event."""
        if is_compacted:
            self._conversation.handle_compaction()
        context = self._apply_event()
        if not self._conversation.wait_for_writes(WRITE_TIMEOUT_SECONDS):
            self._add_error(f"Writing took over {WRITE_TIMEOUT_SECONDS} s, so this turn may not be recorded")
        message = " · ".join(filter(None, self._messages))
        return {"context": context.rstrip(), "message": strip_control_characters(redact(message))}

    def _apply_event(self) -> str:
        """Returns the text for the model."""
        conversation, event = self._conversation, self._event
        if event.kind == PROMPT:
            return self._begin_turn()
        if event.tool_use:
            delivery = conversation.handle_tool_use(event.tool_use)
            self._messages.append(delivery.summary)
            return delivery.block
        if event.kind == COMPACTION:
            conversation.handle_compaction(event.subagent)
            if event.accepts_context and not event.subagent:
                opening = conversation.recall_opening()
                self._messages.append(opening.summary)
                return opening.block
        elif event.kind == FORK:
            self._messages.append(inherit_record_switch(conversation, event.possible_parent_ids))
        else:
            unrecorded.set_turn_marker(self._data_directory, self._agent_key, event.session_id, is_present=False)
            conversation.end_turn(event.text, cast(Outcome, event.kind))
        return ""

    def _begin_turn(self) -> str:
        conversation, event = self._conversation, self._event
        self._messages.append(apply_record_phrase(conversation, event.text))
        is_unrecorded = not conversation.is_certainly_recording
        unrecorded.set_turn_marker(self._data_directory, self._agent_key, event.session_id, is_present=is_unrecorded)
        turn = conversation.begin_turn(self._build_request())
        turn.confirm()
        if turn.recall_error or turn.recall.failed_stages:
            hook_status.save_error(self._data_directory, self._agent, " · ".join(turn.recall.warnings))
        self._messages.append(turn.recall.summary)
        return turn.recall.block

    def _build_request(self) -> Request:
        """A file that the prompt mentions with `@` is attached: the agent reads it without a tool call."""
        text, links = self._event.text, []
        for quoted, bare, first, last in _MENTION.findall(Request(text).search_text)[: content.MAX_ATTACHMENTS]:
            if os.path.isfile(file := Path(self._event.directory, quoted or bare.rstrip(".,;:!?)"))):
                links.append({"uri": file.as_uri() + f"#L{first}:{last or first}" * bool(first)})
        request = content.build_recall_request(links, self._conversation.project.workspace)
        return Request(text, request.attachments, request.external_attachments)

    def _add_notice(self, notice: Notice) -> None:
        if notice.is_warning:
            self._add_error(notice.text)
        else:
            self._messages.append(notice.text.replace(": /memory ", ": afterword memory "))

    def _add_error(self, message: str) -> None:
        self._messages.append(message)
        hook_status.save_error(self._data_directory, self._agent, message)
