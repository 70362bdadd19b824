"""The agents that `afterword hook` translates, by the name on its command line."""

from afterword_acp.agents.claude_code.hooks import ClaudeCodeTranslator
from afterword_acp.agents.codex.hooks import CodexTranslator
from afterword_acp.agents.gemini.hooks import GeminiTranslator
from afterword_acp.agents.hook_events import HookTranslator
from afterword_acp.agents.opencode.hooks import OpencodeTranslator

TRANSLATORS: dict[str, HookTranslator] = {
    "claude-code": ClaudeCodeTranslator(),
    "codex": CodexTranslator(),
    "gemini": GeminiTranslator(),
    "opencode": OpencodeTranslator(),
}
