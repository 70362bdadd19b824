"""`afterword doctor`: checks the installation, and prints the remedy for each fault."""

import argparse
import os
import shutil
from collections.abc import Callable, Iterator

from afterword import config
from afterword.operations import Caller, Result, team
from afterword.project import ProjectRegistry
from afterword.session.reporting import describe_error
from afterword.workspace.roots import is_inside_repository
from afterword_acp import agent_selection
from afterword_acp.setup.check import Finding, check_editors, check_hooks
from afterword_acp.terminal import create_caller, print_result

MAX_SKIPPED_LISTED = 20


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    as_json = parser.parse_args(argv).json
    caller, findings = create_caller(), list[dict[str, str]]()
    for subject, check in CHECKS.items():
        try:
            findings += [{"subject": subject, "status": status, "text": text} for status, text in check(caller)]
        except Exception as error:
            findings.append({"subject": subject, "status": "fault", "text": describe_error(error)})
    text = "\n".join(map("{status:6}{subject:11}{text}".format_map, findings))
    failed = any(finding["status"] == "fault" for finding in findings)
    return print_result(Result(text, findings, failed), as_json=as_json)


def _check_settings(_: Caller) -> Iterator[Finding]:
    path = config.get_config_path()
    yield "ok", str(path) if path.exists() else f"defaults; to change them, create {path}"
    if not os.access(path.parent, os.W_OK):
        yield "fault", f"{path.parent} is read-only. Make it writable, or set AFTERWORD_HOME to a writable directory."


def _check_workspace(caller: Caller) -> Iterator[Finding]:
    workspace = caller.project.workspace
    if workspace.common_dir:
        yield "ok", str(workspace.root)
    elif not shutil.which("git"):
        yield "note", "git is not installed, so there is no history. Install it."
    elif is_inside_repository(workspace.root):
        yield "note", f"git refuses or ignores {workspace.root}, so there is no history. `git status` says why."
    else:
        yield "note", f"{workspace.root} is not a git repository, so there is no history."


def _check_agent(caller: Caller) -> Iterator[Finding]:
    configured = caller.project.settings.agent
    agent = agent_selection.select_agent([], ProjectRegistry(caller.project.settings))
    if configured[:1] not in ([], ["builtin"], ["harness"]) and not shutil.which(configured[0]):
        yield "fault", f"`{configured[0]}` was not found. Correct `agent` in {config.get_config_path()}."
    elif agent.notice:
        yield "note" if agent.is_builtin else "fault", agent.notice
    else:
        yield "ok", agent.name


def _check_index(caller: Caller) -> Iterator[Finding]:
    code = caller.project.code
    code.refresh(caller.progress("Indexing"))
    yield "ok", f"files: {len(code.list_paths()):,}, in {caller.project.workspace.index_directory}"
    skipped = code.list_skipped_files()
    for path, reason in skipped[:MAX_SKIPPED_LISTED]:
        yield "note", f"skipped {path}: {reason}"
    if skipped[MAX_SKIPPED_LISTED:]:
        yield "note", f"and {len(skipped) - MAX_SKIPPED_LISTED:,} more were skipped"
    if skipped:
        yield "note", "to index a skipped file, remove its cause. To leave it out, untrack it and add it to .gitignore."


def _check_memory(caller: Caller) -> Iterator[Finding]:
    from afterword.memory.catalog.item_builders import explain_adr_omission
    from afterword.memory.sources import adrs

    memory = caller.project.memory
    for notes in memory.notes.scopes.values():
        if (integrity := notes.file.fetch_value("PRAGMA quick_check")) != "ok":
            yield "fault", f"{notes.file.path} is damaged ({integrity}). Try `sqlite3 FILE .recover`, or a backup."
    memory.index_pending()
    view = memory.get_view()
    kinds = {"notes": "note", "conversations": "chat", "commits": "commit"}
    counts = ", ".join(f"{label}: {view.count_items(kind):,}" for label, kind in kinds.items())
    yield "ok", f"{counts}, in {memory.file.path.parent}"
    for path in sorted(adrs.get_file_stamps(caller.project.workspace)):
        if reason := not view.find_by_ref(f"adr:{path}") and explain_adr_omission(caller.project.workspace, path):
            yield "note", f"decision record {path} is not recalled: {reason}"
    for notice in memory.notices:
        yield "note", notice
    if not memory.is_recording:
        yield "note", "recording is off. See `afterword record` and AFTERWORD_RECORD."
    if conflicts := memory.notes.list_conflicts():
        yield "note", f"conflicts: {len(conflicts)}. Resolve them: `afterword memory conflicts`."


def _check_embedding_model(caller: Caller) -> Iterator[Finding]:
    if not caller.project.settings.embedding_model:
        yield "ok", "none, as `embedding_model` asks. Memory is searched by words alone."
        return
    vectors = caller.project.memory.vectors
    vectors.download_model()
    if not vectors.load_model():
        yield (
            "note",
            f"memory is searched by words alone: {vectors.error_message}. Check the network, or `embedding_model`.",
        )
    elif pending := len(vectors.list_pending()):
        yield "note", f"{vectors.model} has {pending:,} items still to embed. `afterword index` does that now."
    else:
        yield "ok", vectors.model


def _check_pipelines(caller: Caller) -> Iterator[Finding]:
    if project := caller.project.settings.pipelines_project:
        from afterword_acp.pipelines.client import PipelineClient

        PipelineClient(caller.project.settings).check_access()
        yield "ok", f"Harness.io accepts the API key for {project}"


CHECKS: dict[str, Callable[[Caller], Iterator[Finding]]] = {
    "settings": _check_settings,
    "workspace": _check_workspace,
    "agent": _check_agent,
    "index": _check_index,
    "memory": _check_memory,
    "team": team.check_team,
    "model": _check_embedding_model,
    "editors": check_editors,
    "hooks": check_hooks,
    "pipelines": _check_pipelines,
}
