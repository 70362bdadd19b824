"""Operations that update the index and switch recording."""

from typing import Annotated, Literal

from afterword.errors import UserError
from afterword.operations.caller import Caller, Result
from afterword.operations.registry import operation
from afterword.storage.background import run_in_background


@operation("index")
def update_index(caller: Caller, *, rebuild: Annotated[bool, "read every file again"] = False) -> Result:
    """Bring code, history and vectors up to date. Never required: every command catches up by itself."""
    project = caller.project
    memory_refresh = run_in_background(
        lambda: project.memory.refresh(caller.progress("Commits"), caller.progress("Vectors"))
    )
    (project.code.rebuild if rebuild else project.code.refresh)(caller.progress("Indexing"))
    memory_refresh.result()
    view, vector_error = project.memory.get_view(), project.memory.vectors.error_message
    counts = {"files": len(project.code.list_paths())} | {
        name: view.count_items(kind) for kind, name in _KIND_LABELS.items()
    }
    lines = [f"Up to date. {', '.join(f'{name}: {count:,}' for name, count in counts.items()).capitalize()}."]
    return Result(
        "\n".join(lines + [f"Memory is searched by words alone: {vector_error}"] * bool(vector_error)), counts
    )


_KIND_LABELS = {"commit": "commits", "chat": "conversations", "note": "notes", "adr": "decision records"}


@operation("record")
def set_recording(
    caller: Caller,
    switch: Annotated[Literal["on", "off"] | None, "leave it out to see the current state"] = None,
    *,
    repository: Annotated[bool, "inside a conversation, switch it for the whole repository"] = False,
) -> Result:
    """Turn recording on or off, for this repository or, as a slash command, this conversation."""
    memory, conversation = caller.project.memory, None if repository else caller.conversation
    if switch and conversation:
        conversation.set_recording(switch == "on")
    elif switch:
        memory.recording.set_enabled(switch == "on")
    is_enabled = conversation.is_recording if conversation else memory.is_recording
    if switch == "on" and not is_enabled:
        cause = "for the repository" if caller.project.settings.record else "by AFTERWORD_RECORD or config.toml"
        raise UserError(f"Recording stays off, because it is turned off {cause}.")
    return Result(
        f"Recording is {'on' if is_enabled else 'off'} for this {'conversation' if conversation else 'repository'}.",
        {"recording": is_enabled},
    )
