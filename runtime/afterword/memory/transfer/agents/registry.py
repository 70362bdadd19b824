"""The importers, by the name that `memory import` takes."""

from afterword.memory.transfer.agents.base import AgentImporter
from afterword.memory.transfer.agents.claude_code import ClaudeCodeImporter
from afterword.memory.transfer.agents.codex import CodexImporter
from afterword.memory.transfer.agents.dsh import DshImporter
from afterword.memory.transfer.agents.gemini import GeminiImporter
from afterword.memory.transfer.agents.hermes import HermesImporter
from afterword.memory.transfer.agents.opencode import OpencodeImporter

IMPORTERS: dict[str, AgentImporter] = {
    "claude-code": ClaudeCodeImporter(),
    "codex": CodexImporter(),
    "gemini": GeminiImporter(),
    "opencode": OpencodeImporter(),
    "dsh": DshImporter(),
    "hermes": HermesImporter(),
}
