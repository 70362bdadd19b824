"""Translates a hook's payload, and loads the session pipeline only if the event needs it."""

from afterword.session.fast_path import try_handle_tool_use
from afterword_acp import hook_status
from afterword_acp.agents.hook_events import PROMPT, TOOL, Payload
from afterword_acp.agents.hook_registry import TRANSLATORS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from afterword.project import ProjectRegistry


def handle_payload(
    data_directory: str, agent: str, agent_key: str, payload: Payload, projects: ProjectRegistry | None = None
) -> dict[str, str]:
    """Returns `context` for the model and `message` for the user. A long-running process passes its `projects`."""
    translator = TRANSLATORS[agent]
    event = translator.parse_event(payload)
    hook_status.mark_fired(data_directory, agent)
    if not event:
        return {}
    compaction_id = translator.find_compaction_id(payload) if event.kind in (PROMPT, TOOL) else ""
    is_compacted = bool(compaction_id) and _claim_compaction(data_directory, compaction_id)
    if event.tool_use and not is_compacted and try_handle_tool_use(data_directory, event.session_id, event.tool_use):
        return {}
    from afterword_acp.hooks.pipeline import PipelineCall

    return PipelineCall(data_directory, agent, agent_key, event, projects).run(is_compacted=is_compacted)


def _claim_compaction(data_directory: str, compaction_id: str) -> bool:
    """True the first time that `compaction_id` is seen."""
    name = f"compaction-{compaction_id.encode(errors='replace').hex()[:100]}"
    if is_new := not hook_status.read_marker(data_directory, name):
        hook_status.write_marker(data_directory, name)
    return is_new
