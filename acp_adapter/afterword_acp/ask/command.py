"""Answers a structural question from the index, and sends any other to the agent."""

import argparse
import json
import os
import re
import sys
from contextlib import closing, suppress
from pathlib import Path

from afterword.code.languages import detect_language
from afterword.code.model import Focus
from afterword.config import Settings
from afterword.errors import NotFound, UserError
from afterword.operations import OPERATIONS, Caller, Result
from afterword.operations.recall import parse_attachments
from afterword.project import ProjectRegistry
from afterword.recall import answers
from afterword.recall.model import Attachment
from afterword.recall.router import looks_like_code, parse_question, resolve_subject
from afterword.workspace.files import MAX_FILE_BYTES, read_text
from afterword_acp.arguments import parse_intermixed
from afterword_acp.ask.last_ask import LastAsk, load_state, save_state
from afterword_acp.jsonrpc import Message, as_object, find_permission_option, make_text_block
from afterword_acp.terminal import check_encoding, create_caller, print_result, strip_control_characters

_FENCE = re.compile(r"^`{3,}\n", re.M)  # A lookup result is fenced because editors render Markdown.


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument("question", nargs="+")
    parser.add_argument("--file", help="a file that the question is about")
    parser.add_argument("--lines", metavar="A:B", help="the selected lines of that file")
    parser.add_argument("--continue", dest="resume", action="store_true", help="follow up the last `ask` here")
    parser.add_argument("--stdin", action="store_true", help="attach what is piped in, such as a log")
    parser.add_argument("--json", action="store_true", help="print the answer as JSON")
    options = parse_intermixed(parser, argv)
    if not (question := " ".join(options.question).strip()):
        raise UserError("The question is empty.")
    check_encoding(argv)
    caller = create_caller()
    attached = parse_attachments(caller, options.file, options.lines)
    last = load_state(caller) if options.resume else LastAsk()
    if last and last.path and not attached:
        with suppress(UserError):  # The file may have been deleted or shortened.
            attached = parse_attachments(caller, str(caller.project.workspace.root / last.path), last.lines)
    if not options.stdin and (exact_result := _answer_from_index(caller, question, attached)):
        if not (options.resume and (last is None or last.session)):  # A lookup does not end a continued session.
            save_state(caller, LastAsk.from_lookup(exact_result))
        return print_result(exact_result, as_json=options.json)
    prompt = [
        make_text_block(question),
        *(_build_attachment_block(caller.project.workspace.root, attachment) for attachment in attached),
    ]
    # The process exits after one turn, so it waits for the index and the catalog to be complete.
    caller.try_wait_for_index()
    with suppress(UserError):  # The turn itself reports a memory that cannot be opened.
        caller.project.memory.index_pending()
    return _run_turn(caller, prompt + (_read_stdin_blocks() if options.stdin else []), last, as_json=options.json)


def _answer_from_index(caller: Caller, text: str, attached: tuple[Attachment, ...]) -> Result | None:
    question = parse_question(text)
    if not question or question.kind == "decided":
        return None
    caller.try_wait_for_index()
    referenced = () if question.subject else attached
    selected = [
        definition
        for attachment in referenced
        if attachment.lines
        for definition in caller.project.create_anchor_resolver().find_selected_definitions(
            attachment.path, attachment.lines
        )
    ]
    if not (subject := resolve_subject(question, selected, Focus({attachment.path: 1 for attachment in attached}))):
        return None
    if detect_language(subject) and os.path.isfile(caller.directory / subject):
        subject = caller.resolve_path(subject)
    try:
        kind, subject = answers.resolve_question(caller.project, question.kind, subject)
        return OPERATIONS[kind].run(caller, {OPERATIONS[kind].parameters[0].name: subject})
    except NotFound:
        # An agent can search for a name that is not a definition, such as a setting or a library's function.
        if looks_like_code(subject) and not _has_model(caller.project.settings):
            raise
        return None


def _has_model(settings: Settings) -> bool:
    from afterword_acp import agent_selection

    return bool(settings.model_url) or not agent_selection.select_agent([], ProjectRegistry(settings)).is_builtin


def _read_stdin_blocks() -> list[Message]:
    if len(data := sys.stdin.buffer.read(MAX_FILE_BYTES + 1)) > MAX_FILE_BYTES:
        raise UserError(f"--stdin takes at most {MAX_FILE_BYTES:,} bytes.")
    return [{"type": "resource", "resource": {"uri": "stdin:", "text": data.decode("utf-8-sig", "replace")}}]


def _run_turn(caller: Caller, prompt: list[Message], last: LastAsk | None, *, as_json: bool) -> int:
    """Runs `prompt` and prints the answer. If `last` is None, resumes the directory's most recent session."""
    from afterword_acp import agent_selection
    from afterword_acp.client import AcpClient

    chunks: list[str] = []
    activity: list[str] = []
    message_id: object = None

    def start_paragraph() -> None:
        if chunks and not chunks[-1].endswith("\n"):
            write_chunk("\n\n")

    def write_chunk(text: str) -> None:
        chunks.append(text)
        print(strip_control_characters(text) * (not as_json), end="", flush=True)

    def on_update(_: str, update: Message) -> None:
        nonlocal message_id
        kind, text = update.get("sessionUpdate"), str(as_object(update.get("content")).get("text", ""))
        if kind == "agent_message_chunk":
            if message_id != (message_id := update.get("messageId")):
                start_paragraph()
            write_chunk(_FENCE.sub("", text) if is_lookup else text)
        elif kind in ("tool_call", "notice"):
            activity.append(" ".join(filter(None, [update.get("title"), update.get("description")])))
            start_paragraph()
            print(strip_control_characters(f"· {activity[-1]}"), file=sys.stderr)

    with closing(ProjectRegistry(caller.project.settings)) as projects:
        agent = agent_selection.select_agent([], projects)
        is_lookup = agent.is_builtin and not projects.settings.model_url
        with closing(AcpClient(projects, agent, caller.directory, on_update, _prompt_for_permission)) as client:
            if last and not last.session:
                session = client.create_session()
            else:
                session = client.resume_session(client.find_session(last.session if last else ""))
            save_state(caller, LastAsk(session))
            stop_reason = client.send_request("session/prompt", sessionId=session, prompt=prompt)["stopReason"]
    answer = {"answer": "".join(chunks).strip(), "agent": agent.name, "activity": activity, "stop_reason": stop_reason}
    print(json.dumps(answer, ensure_ascii=False) if as_json else "")
    if stop_reason != "end_turn":
        raise UserError(f"{agent.name} stopped early: {stop_reason}.")
    return 0


def _build_attachment_block(root: Path, attachment: Attachment) -> Message:
    uri = (root / attachment.path).as_uri()
    if not attachment.lines:
        return {"type": "resource_link", "name": attachment.path, "uri": uri}
    first, last = attachment.lines
    selected = "\n".join((read_text(root, attachment.path) or "").split("\n")[first - 1 : last])
    return {"type": "resource", "resource": {"uri": f"{uri}#L{first}:{last}", "text": selected}}


def _prompt_for_permission(params: Message) -> str | None:
    """Returns the id of the selected option. Rejects the request if stdin is not a terminal."""
    print(
        strip_control_characters(f"The agent asks: {as_object(params.get('toolCall')).get('title', 'to use a tool')}"),
        file=sys.stderr,
    )
    print(
        "Allow it? [y/N] " if sys.stdin.isatty() else "Refused, since there is no terminal to ask in.", file=sys.stderr
    )
    is_allowed = sys.stdin.isatty() and sys.stdin.readline().strip().lower() in ("y", "yes")
    return find_permission_option(params, is_allowed=is_allowed)
