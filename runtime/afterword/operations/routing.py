"""Runs an operation in the repository that owns its file or ref."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from afterword.errors import NotFound
from afterword.operations.caller import Caller, Result
from afterword.project import OtherRepository

_PATH_PARAMETERS = {
    "remember": "file",
    "recall": "file",
    "summarize": "folder",
    "decisions": "path",
    "outline": "path",
    **dict.fromkeys(
        ("where", "callers", "references", "callees", "subclasses", "importers", "impact", "changed"), "symbol"
    ),
}
# The workspace's index covers the repositories inside it, and `recall` and `decisions` read their memories.
_ROUTED_WHEN_NESTED = ("remember", "changed", "summarize")
_ROUTED_BY_EDITOR_FILE = {*_PATH_PARAMETERS, "review", "memory list", "memory decisions", "memory conflicts"}


def run_in_owner(name: str, function: Callable[..., Result], caller: Caller, arguments: dict[str, Any]) -> Result:
    if name == "remember" and caller.role == "agent" and not caller.project.memory.recording.is_enabled():
        return function(caller, **arguments)  # Refused, whichever repository it is for.
    parameter = _PATH_PARAMETERS.get(name, "")
    path, separator, symbol = arguments.get(parameter, "").partition("::")
    if file := path and _find_file(caller, path):
        if repository := _find_target(name, caller, file):
            return _run_in(repository, function, caller, arguments | {parameter: file + separator + symbol})
    elif name == "remember" and not path and not arguments.get("everywhere"):
        caller.try_wait_for_index()
        anchors = caller.project.create_anchor_resolver().extract_anchors(arguments["text"])
        if repository := caller.project.find_owner(anchor.path for anchor in anchors):
            # A path in the text starts at the workspace's root, so that repository would not find it.
            files = [str(caller.project.workspace.root / anchor.path) for anchor in anchors if not anchor.symbol]
            return _run_in(repository, function, caller, arguments | {"file": next(iter(files), None)})
    is_defaulted = not (file or arguments.get("replaces") or arguments.get("everywhere"))
    editor_file = caller.editor_file if is_defaulted and name in _ROUTED_BY_EDITOR_FILE else None
    if editor_file and (repository := _find_target(name, caller, os.path.realpath(editor_file))):
        return _run_in(repository, function, replace(caller, directory=repository.project.workspace.root), arguments)
    try:
        return function(caller, **arguments)
    except NotFound as error:
        key = next((key for key in ("ref", "replaces") if key in arguments), "")
        project = caller.project
        list_repositories = (
            project.list_known_repositories if caller.role == "user" else project.list_nested_repositories
        )
        for repository in list_repositories() if key and not error.suggestions else ():
            with suppress(NotFound):
                ref = arguments[key].replace(f"adr:{repository.prefix}", "adr:")
                return _run_in(repository, function, caller, arguments | {key: ref})
        raise


def _find_target(name: str, caller: Caller, file: str) -> OtherRepository | None:
    """The repository of `file`, if the operation `name` must run there. Only the user may leave the workspace."""
    is_nested = caller.project.workspace.get_relative_path(file) is not None
    is_routed = name in _ROUTED_WHEN_NESTED if is_nested else caller.role == "user"
    return caller.project.find_repository(file) if is_routed else None


def _find_file(caller: Caller, path: str) -> str | None:
    candidates = (base / path for base in (caller.directory, caller.project.workspace.root))
    return next((os.path.realpath(file) for file in candidates if os.path.exists(file)), None)


def _run_in(
    repository: OtherRepository, function: Callable[..., Result], caller: Caller, arguments: dict[str, Any]
) -> Result:
    project = repository.project
    # The target repository's recording setting applies, but an agent is still refused in an unrecorded conversation.
    is_private = caller.conversation is not None and not caller.conversation.is_recording
    conversation = caller.conversation if is_private and caller.role == "agent" else None
    result = function(replace(caller, project=project, conversation=conversation), **arguments)
    return replace(
        result, text=f"{result.text}\nIn the repository {project.workspace.root}.", root=project.workspace.root
    )
