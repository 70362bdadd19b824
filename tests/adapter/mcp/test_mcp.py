"""The MCP tools, through the official SDK's client."""

import asyncio
import json
import urllib.error
import urllib.request

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from support.peers import ScriptedAgent
from support.repository import Repository
from support.user import User


def call_tools(create_transport, calls):
    """Returns the tools, and each call's (text, is_error)."""

    async def run_client():
        async with Client(create_transport()) as client:
            results = [await client.call_tool(name, arguments) for name, arguments in calls]
            return (await client.list_tools()).tools, [(item.content[0].text, item.is_error) for item in results]

    return asyncio.run(run_client())


def get_server_entry(open_editor, repo, **capabilities):
    agent = ScriptedAgent(**capabilities)
    editor = open_editor(repo.root, agent.command)
    editor.request("_afterword/run", operation="index", sessionId=editor.new_session())
    (server,) = agent.get_messages("session/new")[0]["params"]["mcpServers"]
    return server


@pytest.mark.parametrize("http", [False, True], ids=["stdio", "http"])
def test_an_agent_can_query_and_write_but_not_modify_the_users_notes(repo, open_editor, tmp_path, http):
    repo.write(
        "pay.py", "def charge_card(amount): ...\n" + "".join(f"def f{n}(): charge_card(1)\n" for n in range(2000))
    )
    user_note = User(repo.root).remember("Cards are charged three times at most.", key="attempts")
    other_repository_note = User(Repository(tmp_path / "other").root).remember("The other shop is closing down.")
    entry = get_server_entry(open_editor, repo, mcpCapabilities={"http": http})

    def create_transport():
        if http:
            headers = {item["name"]: item["value"] for item in entry["headers"]}
            return streamable_http_client(entry["url"], http_client=httpx2.AsyncClient(headers=headers, timeout=90))
        environment = {item["name"]: item["value"] for item in entry["env"]}
        return StdioServerParameters(command=entry["command"], args=entry["args"], env=environment)

    notes = [
        {"text": "Cards are charged nine times at most.", "key": "attempts"},
        {"text": ""},
        {"text": "Pin", "pin": True},
    ]
    tools, (callers, references, outline, saved, recalled, page, *refused) = call_tools(
        create_transport,
        [
            ("code", {"question": "callers", "target": "charge_card"}),
            ("code", {"question": "references", "target": "charge_card"}),
            ("code", {"question": "outline", "target": "pay.py"}),
            ("remember", {"notes": notes}),
            ("recall", {"text": "how many times are cards charged"}),
            ("summarize", {}),
            ("update", {"ref": user_note, "text": "Never charge."}),
            ("forget", {"ref": user_note}),
            ("remember", {"notes": [{"text": "Four.", "replaces": user_note}]}),
            ("remember", {"notes": [{"text": "Use tabs.", "everywhere": True}]}),
            ("read", {"ref": other_repository_note}),
            ("summarize", {"folder": str(tmp_path / "other")}),
            ("code", {"question": "outline", "target": "../other/x.py"}),
            ("read", {"ref": 7}),
            ("code", {"question": "where"}),
        ],
    )
    assert len(tools) == 9
    assert len(json.dumps([tool.input_schema for tool in tools])) < 3000
    assert callers[0].startswith("These are the first 150") and "\npay.py:2 in f0" in callers[0]
    assert references[0].endswith("pay.py:151 call in f149")
    assert len(outline[0]) < 12_100 and "more characters" in outline[0]
    assert "by an agent" in saved[0] and "Note 2 was not saved" in saved[0] and "Only the user can pin" in saved[0]
    assert "three times" in recalled[0] and "nine times" not in recalled[0]
    assert "## Key signatures" in page[0]
    assert [failed for _, failed in refused] == [True] * 9
    assert refused[-1][0].startswith("target must be")
    assert "unexpectedly" not in str(refused)


@pytest.mark.parametrize("fault", ["no token", "a browser"])
def test_the_loopback_server_rejects_a_missing_token_and_an_origin_header(repo, open_editor, fault):
    entry = get_server_entry(open_editor, repo, mcpCapabilities={"http": True})
    headers = (
        {"Authorization": entry["headers"][0]["value"], "Origin": "https://example.invalid"}
        if fault == "a browser"
        else {}
    )
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(urllib.request.Request(entry["url"], b'{"id":1,"method":"ping"}', headers))
