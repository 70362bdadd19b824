"""`afterword mcp` started outside the project, by a client that names it in `roots`."""

import asyncio
import os
import sys

import mcp_types as types
import pytest
from mcp import Client, StdioServerParameters

from support.repository import Repository
from support.user import User

pytestmark = pytest.mark.filterwarnings("ignore:The roots capability is deprecated")


def list_notes(working_directory, root_lists, *arguments, mode="auto"):
    """Calls the tool once for each list of roots. Returns each result's text."""
    roots = []

    async def list_roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=root.as_uri()) for root in roots])

    async def call_tools():
        argv, texts = ["-m", "afterword_acp", "mcp", *arguments], []
        server = StdioServerParameters(command=sys.executable, args=argv, env=dict(os.environ), cwd=working_directory)
        async with Client(server, list_roots_callback=list_roots, mode=mode) as client:
            for roots[:] in root_lists:
                texts.append("\n".join(block.text for block in (await client.call_tool("list", {})).content))
        return texts

    return asyncio.run(call_tools())


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_clients_root_selects_the_memory(user, tmp_path, mode):
    other = Repository(tmp_path / "other shop é").root
    user.remember("Totals are in cents.")
    User(other).remember("Exports are zipped.")
    (host_directory := tmp_path / "host").mkdir()
    first, second, both, none = list_notes(
        host_directory, [[user.directory], [other], [user.directory, other], []], mode=mode
    )
    assert "cents" in first and "zipped" not in first
    assert "zipped" in second and "cents" not in second
    assert "several projects" in both and "afterword mcp --folder" in both
    assert none == "There are no such notes."


def test_the_folder_option_overrides_roots_and_a_notice_is_sent_once(user, repo, tmp_path):
    repo.commit()
    repository_id = User(repo.root).project.workspace.repository_id
    user.remember("Totals are in cents.")
    repo.git("clone", "-q", ".", tmp_path / "clone")
    first, second = list_notes(tmp_path, [[repo.root]] * 2, "--folder", str(tmp_path / "clone"))
    assert f"afterword memory link {repository_id}" in first and second == "There are no such notes."
