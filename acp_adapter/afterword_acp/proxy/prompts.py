"""Handles `session/prompt`: answers our slash commands, and sends any other prompt to the agent with its block."""

import threading
from dataclasses import replace

from afterword.errors import UserError
from afterword.memory.items import sanitize_text
from afterword.memory.store.episodes import make_title
from afterword.recall.model import RecallResult
from afterword.session.reporting import describe_error
from afterword.storage.background import run_in_background
from afterword.text.markdown import format_code_block
from afterword_acp import content, relayed_prompts
from afterword_acp.jsonrpc import Message, as_object, as_objects, get_meta, make_text_block
from afterword_acp.proxy import commands, unrecorded
from afterword_acp.proxy.agent_connection import AgentConnection
from afterword_acp.proxy.editor import EditorConnection
from afterword_acp.proxy.session import ProxySession
from afterword_acp.proxy.sessions import SessionManager
from afterword_acp.proxy.turn_details import TurnDetails


class PromptHandler:
    def __init__(self, editor: EditorConnection, connection: AgentConnection, sessions: SessionManager) -> None:
        self._editor, self._connection, self._sessions = editor, connection, sessions

    def handle_prompt(self, session: ProxySession, request: Message, line: bytes) -> None:
        blocks = as_objects(request["params"].get("prompt"))
        command = commands.parse_command(content.get_typed_text(blocks), session.agent_commands)
        if command and command.accepts_mentions:
            text_with_mentions = content.get_text_with_mentions(blocks, session.directory)
            command = commands.parse_command(text_with_mentions, session.agent_commands) or command
        if command and command.name not in commands.PROMPT_COMMANDS:
            session.pending_commands[request["id"]] = True
            run_in_background(lambda: self._run_command(session, request, command))
            return
        is_queued = session.is_mid_turn()  # The agent decides whether to refuse or to queue it.
        self._sessions.ensure_agent_running(session)
        unrecorded.prepare_turn(session, self._sessions.get_agent_session_id(session.id))
        if blocks:
            self._send_prompt(session, request, line, command, is_queued=is_queued)
        else:
            self._connection.send(request, line)

    def cancel_prompts(self, session: ProxySession) -> None:
        """One of our commands cannot be interrupted, but the editor need not wait for it."""
        for turn in list(session.pending_turns):
            turn.is_cancelled = True
        for request_id in list(session.pending_commands):
            if session.pending_commands.pop(request_id, False):
                self._editor.send_result(request_id, {"stopReason": "cancelled"})

    def _send_prompt(
        self,
        session: ProxySession,
        request: Message,
        line: bytes,
        command: commands.SlashCommand | None,
        *,
        is_queued: bool,
    ) -> None:
        blocks = as_objects(prompt := request["params"]["prompt"])
        if (prepared := session.profile.prepare_prompt(blocks, session.config_state)) != blocks:
            prompt = prepared
        is_agent_command = _is_agent_command(content.get_typed_text(blocks), session)
        recall = RecallResult() if is_agent_command or command else None
        if command and not is_queued:
            try:
                recall, prompt = self._expand_command(session, command)
            except UserError as error:
                self._send_agent_message(session, str(error))
                self._editor.send_result(request["id"], {"stopReason": "end_turn"})
                return
        if not (session.has_title or is_queued or is_agent_command):
            self._set_title(session, blocks)
        if not self._sessions.has_capability("promptCapabilities", "embeddedContext"):
            prompt = content.flatten_embedded_resources(as_objects(prompt))
        if self._editor.loads_transcripts and not is_queued:
            attachments = as_objects(get_meta(request["params"], "afterword").get("attachments"))
            self._editor.turn_details[session.id] = TurnDetails(attachments)
        turn, block = session.begin_turn(blocks, recall, is_queued=is_queued)
        remove_marker, response_sent = (
            relayed_prompts.add_marker(content.get_typed_text(as_objects(prompt))),
            threading.Event(),
        )
        if not is_queued:
            session.response_sent = response_sent

        def finish_turn(response: Message, response_line: bytes | None) -> None:
            """Forwards `response` after the turn is recorded, even if that fails."""
            # An agent's command that calls no tool, such as `/model`, decided nothing and is not recalled.
            is_lookup = not is_queued and (not turn.calls if is_agent_command else command is not None)
            try:
                remove_marker()
                if "error" in response and (translated := session.profile.translate_error(response)) != response:
                    response, response_line = translated, None
                if (number := session.end_turn(turn, response, is_lookup=is_lookup)) is not None:
                    response, response_line = _add_undo_number(response, number), None
                session.save_turn_details(turn, response)
            finally:
                unrecorded.erase_agent_log(self._sessions.get_agent_session_id(session.id))
                self._editor.forward(response, response_line)
                response_sent.set()

        # The block comes first, so that the user's request is the last thing that the model reads.
        params = request["params"] | {"prompt": [make_text_block(block)] * bool(block) + prompt}
        self._connection.send(
            request | {"params": params},
            line if params == request["params"] else None,
            lambda response, raw: session.to_editor.run_in_background(lambda: finish_turn(response, raw)),
        )
        if turn.open_turn and not is_queued:
            turn.open_turn.confirm()

    def _expand_command(
        self, session: ProxySession, command: commands.SlashCommand
    ) -> tuple[RecallResult, list[Message]]:
        """The recall and the prompt that `/reflect` or `/distill` sends in place of the user's text."""
        from afterword.recall import reflect

        if self._sessions.create_caller(session).shared_only:
            raise UserError(f"/{command.name} is for the user alone.")
        recall, text = (
            reflect.build_reflect_prompt(session.project, command.argument_text)
            if command.name == "reflect"
            else reflect.build_distill_prompt(session.project)
        )
        return recall, [make_text_block(text)]

    def _set_title(self, session: ProxySession, blocks: list[Message]) -> None:
        if title := make_title(sanitize_text(content.get_text_with_mentions(blocks, session.directory))):
            session.has_title = True
            self._editor.send_update(session.id, "session_info_update", title=title)

    def _run_command(self, session: ProxySession, request: Message, command: commands.SlashCommand) -> None:
        result: Message = {"stopReason": "end_turn"}
        editor_file = content.parse_file_uri(get_meta(request["params"], "afterword").get("editorFile"))[0]
        try:
            session.check_operation_allowed(command.name)
            caller = replace(self._sessions.create_caller(session), editor_file=editor_file)
            text, data = commands.run_command(command, caller)
            if command.name == "undo" and as_object(data).get("undone"):
                result["_meta"] = {"afterword": {"undone": True}}
        except Exception as error:
            text = format_code_block(describe_error(error))
        self._send_agent_message(session, text)
        if session.pending_commands.pop(request["id"], False):
            self._editor.send_result(request["id"], result)

    def _send_agent_message(self, session: ProxySession, text: str) -> None:
        self._editor.send_update(session.id, "agent_message_chunk", content=make_text_block(text))


def _add_undo_number(response: Message, number: int) -> Message:
    """An error has no `_meta`, so the number goes in its `data`, unless the agent made that another type."""
    member, field = ("error", "data") if "error" in response else ("result", "_meta")
    body = as_object(response.get(member))
    if not isinstance(values := body.get(field) or {}, dict):
        return response
    values = values | {"afterword": as_object(values.get("afterword")) | {"turn": number}}
    return response | {member: body | {field: values}}


def _is_agent_command(text: str, session: ProxySession) -> bool:
    """An agent recognizes its command only at the very start of a prompt, so no block may precede it."""
    names = [[command.get("name")] for command in session.agent_commands]
    return text.startswith("/") and text[1:200].split()[:1] in names
