"""`afterword lsp`. It leaves navigation to each language's own server."""

import argparse
import asyncio
import re
from contextlib import closing
from typing import IO, Any, BinaryIO, cast
from urllib.parse import unquote

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from afterword import config
from afterword.errors import UserError
from afterword.project import Project, ProjectRegistry
from afterword.recall.file_memories import FileMemory, list_file_decisions
from afterword_acp import jsonrpc
from afterword_acp.content import parse_file_uri
from afterword_acp.lsp import rendering
from afterword_acp.lsp.diagnostics import DiagnosticPublisher
from afterword_acp.lsp.documents import DocumentTracker, Location
from afterword_acp.lsp.progress import report_indexing

_ALL_FILES = lsp.FileOperationRegistrationOptions([lsp.FileOperationFilter(lsp.FileOperationPattern("**"), "file")])


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument("--stdio", action="store_true", help="the default; some editors pass it")
    parser.add_argument("--git-only", action="store_true", help="ignore directories that are not in a git repository")
    options = parser.parse_args(argv)
    with closing(ProjectRegistry(config.load_settings())) as projects:
        Server(projects, git_only=options.git_only).serve(*jsonrpc.claim_stdio())
    return 0


class Server(LanguageServer):
    def __init__(self, projects: ProjectRegistry, *, git_only: bool = False) -> None:
        super().__init__("afterword", "1", lsp.TextDocumentSyncKind.Full)
        self._projects, self._git_only = projects, git_only
        self._documents = DocumentTracker(self._invalidate_marks)
        self._progress_tasks: dict[Project, asyncio.Task[None]] = {}
        self._publishers: dict[Project, DiagnosticPublisher] = {}
        handle_writes = self._documents.handle_writes
        handlers: dict[str, Any] = {
            lsp.INITIALIZED: lambda _: self._sync_workspace_folders(),
            lsp.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: lambda _: self._sync_workspace_folders(),
            lsp.TEXT_DOCUMENT_DID_OPEN: lambda params: self._handle_edit(params.text_document.uri),
            lsp.TEXT_DOCUMENT_DID_CHANGE: lambda params: self._handle_edit(params.text_document.uri),
            lsp.TEXT_DOCUMENT_DID_SAVE: lambda params: handle_writes([params.text_document.uri]),
            lsp.TEXT_DOCUMENT_DID_CLOSE: lambda params: self._documents.discard_buffers(params.text_document.uri),
            lsp.WORKSPACE_DID_CREATE_FILES: lambda params: handle_writes(file.uri for file in params.files),
            lsp.WORKSPACE_DID_DELETE_FILES: lambda params: handle_writes(file.uri for file in params.files),
            lsp.WORKSPACE_DID_RENAME_FILES: lambda params: handle_writes(
                uri for file in params.files for uri in (file.old_uri, file.new_uri)
            ),
        }
        for method, handler in handlers.items():
            self.feature(method, _ALL_FILES if method.endswith("Files") else None)(handler)
        self.feature(lsp.TEXT_DOCUMENT_HOVER)(self.thread()(lambda params: self._handle_hover(params)))
        self.feature(lsp.TEXT_DOCUMENT_CODE_LENS)(self.thread()(lambda params: self._handle_code_lens(params)))
        self.command(rendering.SHOW_COMMAND)(self.thread()(lambda *arguments: self._show_decisions(*arguments)))

    def serve(self, reader: IO[bytes], writer: IO[bytes]) -> None:
        try:
            self.start_io(cast(BinaryIO, reader), cast(BinaryIO, writer))
        finally:
            self._documents.close()

    def _sync_workspace_folders(self) -> None:
        uris = [workspace_folder.uri for workspace_folder in self.workspace.folders.values()] or [
            self.workspace.root_uri
        ]
        projects = set()
        for directory in filter(None, (parse_file_uri(uri)[0] for uri in uris)):
            if self._git_only and not any((each / ".git").exists() for each in (directory, *directory.parents)):
                continue
            try:
                projects.add(self._projects.open_project(directory))
            except UserError as error:
                self.window_show_message(lsp.ShowMessageParams(lsp.MessageType.Warning, str(error)))
        for project in self._publishers.keys() - projects:
            self._publishers.pop(project).close()
        for project in self._progress_tasks.keys() - projects:
            self._progress_tasks.pop(project).cancel()
        text_document, window = self.client_capabilities.text_document, self.client_capabilities.window
        for project in projects - self._documents.projects:
            if text_document and text_document.publish_diagnostics:
                self._publishers[project] = DiagnosticPublisher(project, self.text_document_publish_diagnostics)
            if window and window.work_done_progress:
                self._progress_tasks[project] = asyncio.ensure_future(report_indexing(project, self.work_done_progress))
        self._documents.projects = projects

    def _invalidate_marks(self, project: Project, path: str) -> None:
        if publisher := self._publishers.get(project):
            publisher.invalidate_path(path)

    def _locate_file(self, uri: str) -> Location | None:
        return next(iter(self._documents.list_locations(uri)), None)

    def _handle_edit(self, uri: str) -> None:
        self._documents.handle_edit(uri, self._get_document_text(uri))

    def _get_document_text(self, uri: str) -> str:
        """Returns the text with LF line endings, or an empty string if `uri` is not open."""
        document = self.workspace.text_documents.get(unquote(uri))
        return re.sub(r"\r\n?", "\n", document.source) if document else ""

    def _get_memories(self, uri: str) -> list[FileMemory]:
        if not (location := self._locate_file(uri)):
            return []
        project, path = location
        try:
            project.catch_up()
            project.memory.index_pending()
            return list_file_decisions(project, project.memory.get_view(), path)
        except UserError:  # Every prompt already reports this error.
            return []

    def _handle_hover(self, params: lsp.HoverParams) -> lsp.Hover | None:
        uri = params.text_document.uri
        identifier, location = self._get_identifier_at(uri, params.position), self._locate_file(uri)
        if not identifier or not location:
            return None
        project, path = location
        # A reference gets a hover only if the name has one definition. Overloads count as one.
        definitions = project.code.find_definitions(identifier)
        targets = [
            definition
            for definition in definitions
            if (definition.path, definition.line) == (path, params.position.line + 1)
        ] or definitions
        if len({definition.symbol for definition in targets}) != 1:
            return None
        line = self._get_document_text(uri).split("\n")[params.position.line]
        is_member_call = re.search(rf"\.{re.escape(identifier)}\(", line) and "." not in targets[0].name
        if is_member_call and (targets[0].path, targets[0].line) != (path, params.position.line + 1):
            # The receiver may be a library's object, as in `JSON.parse`, or the definition's module.
            calls = project.code.create_graph().find_callers(targets[0].symbol)
            if not any(call.certain and (call.path, call.line) == (path, params.position.line + 1) for call in calls):
                return None
        memories = self._get_memories((project.workspace.root / targets[0].path).as_uri())
        memories = [memory for memory in memories if memory.definition and memory.definition.name == targets[0].name]
        return rendering.build_hover(memories)

    def _get_identifier_at(self, uri: str, position: lsp.Position) -> str:
        """pygls's `word_at_position` matches only ASCII names, and treats a form feed as a line ending."""
        lines = self._get_document_text(uri).split("\n")
        if position.line >= len(lines):
            return ""
        column = self.workspace.position_codec.position_from_client_units(lines, position).character
        matches = re.finditer(r"[\w$]+", lines[position.line])
        return next((match[0] for match in matches if match.start() <= column <= match.end()), "")

    def _handle_code_lens(self, params: lsp.CodeLensParams) -> list[lsp.CodeLens]:
        return rendering.build_lenses(params.text_document.uri, self._get_memories(params.text_document.uri))

    def _show_decisions(self, uri: str, symbol: str) -> None:
        memories = [
            memory
            for memory in self._get_memories(uri)
            if (memory.definition.name if memory.definition else "") == symbol
        ]
        self.window_show_message(lsp.ShowMessageParams(lsp.MessageType.Info, rendering.format_message(memories)))
