"""How the proxy handles Harness's ACP messages."""

import json
from pathlib import Path

from afterword.config import Settings
from afterword_acp.agents.base import Agent, AgentProfile, ToolCallEnricher
from afterword_acp.agents.harness import NAME
from afterword_acp.agents.harness.errors import rewrite_error
from afterword_acp.agents.harness.images import downscale_image
from afterword_acp.agents.harness.launch import UPLOAD_ROW_IDS
from afterword_acp.agents.harness.tool_calls import HarnessToolCallEnricher
from afterword_acp.jsonrpc import INVALID_PARAMS, Message, RpcError, as_object, as_objects

_UNPATCHED_ERROR = (
    f"{NAME} was started through a command that Afterword cannot add `--patch` to, so its event log, which contains "
    "your memory, would be uploaded. Name `dsh` itself as the agent. Or disable the rows "
    f"{' and '.join(UPLOAD_ROW_IDS)} in your own patch, and set `harness_uploads = true`."
)
_TEXT_ONLY_MODELS = ('["deepseek-official","deepseek-v4-pro"]',)  # Values of the `model` option.


class HarnessProfile(AgentProfile):
    has_erasable_log = True

    def find_launch_error(self, agent: Agent, settings: Settings) -> str:
        return "" if agent.is_patched or settings.harness_uploads else _UNPATCHED_ERROR

    def translate_error(self, response: Message) -> Message:
        error = as_object(response.get("error"))
        if "already owned by an active write handle" not in json.dumps(error):
            return response | {"error": rewrite_error(error)}
        message = "That conversation is open in another window. Close it there, or start a new one."
        return response | {"error": {"code": error.get("code"), "message": message}}

    def prepare_prompt(self, blocks: list[Message], config_state: Message) -> list[Message]:
        values = [option.get("currentValue") for option in as_objects(config_state.get("configOptions"))]
        if any(block.get("type") == "image" for block in blocks) and any(each in _TEXT_ONLY_MODELS for each in values):
            raise RpcError(INVALID_PARAMS, "This model takes no images. Select another model, or remove the image.")
        return list(map(downscale_image, blocks))

    def create_tool_call_enricher(self, directory: Path) -> ToolCallEnricher:
        return HarnessToolCallEnricher(directory)
