"""The candidates for Tab completion."""

import pytest

from afterword.operations import OPERATIONS
from afterword_acp.cli.commands import CONVERSATION_ONLY_OPERATIONS, SUBCOMMANDS
from afterword_acp.cli.completion import get_completions


def test_every_command_is_offered_with_its_options():
    for name in (SUBCOMMANDS.keys() | OPERATIONS.keys()) - set(CONVERSATION_ONLY_OPERATIONS):
        *group, last = name.split()
        assert get_completions(group, "")[last]
        assert "--help" in get_completions(name.split(), "-")
    assert set(get_completions(["impact", "name"], "")) == {"--help", "--depth", "--limit", "--json"}
    assert set(get_completions(["memory", "import", "--dry-run"], "")) == {
        "markdown",
        "claude-code",
        "codex",
        "gemini",
        "opencode",
        "dsh",
        "hermes",
    }


@pytest.mark.parametrize("typed", [["nonsense"], ["acp", "--"], ["memory", "import", "dsh"], ["ask", "why"]])
def test_a_free_form_argument_has_no_candidates(typed):
    assert get_completions(typed, "") == {}
