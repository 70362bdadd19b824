"""The files that `afterword setup` writes, loaded by real Neovim and by Harness's real web server."""

import json
import os
import re
import subprocess
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from deepseek_harness_runtime import bundled_runtime_path

from support.peers import run_afterword, wait_until
from support.real import build_harness_environment, find_program

NEOVIM_SCRIPT = r"""
local observed, notices = {}, {}
vim.notify = function(text) table.insert(notices, text) end
local function wait_until(check) assert(vim.wait(60000, check, 20), vim.inspect({ observed, notices })) end
local function jump_to_first_result(command)
  vim.fn.setqflist({})
  vim.cmd(command)
  wait_until(function() return #vim.fn.getqflist() > 0 end)
  vim.cmd.cfirst()
  return { vim.api.nvim_buf_get_name(0), vim.fn.line(".") }
end

vim.cmd.edit("money.py")
local money = vim.api.nvim_get_current_buf()
vim.cmd("5,6AfterwordRemember Books are exempt, 100% of them")
wait_until(function() return #notices == 1 end)
observed.decisions = jump_to_first_result("AfterwordDecisions")

vim.cmd.edit()
wait_until(function() return #vim.lsp.codelens.get({ bufnr = money }) > 0 end)
observed.lens = vim.lsp.codelens.get({ bufnr = money })[1].lens.command.title
local hover_params = { textDocument = { uri = vim.uri_from_bufnr(money) }, position = { line = 4, character = 5 } }
local client = vim.lsp.get_clients({ name = "afterword" })[1]
observed.hover = client:request_sync("textDocument/hover", hover_params, 60000).result

vim.cmd("1,2AfterwordAsk Who calls this?")
wait_until(function() return vim.api.nvim_get_current_line() ~= "" end)
observed.answer = vim.api.nvim_get_current_line()
observed.from_the_terminal = jump_to_first_result("AfterwordCallers prorate")
vim.cmd.cclose()

vim.api.nvim_set_current_buf(money)
vim.fn.cursor(1, 6)
observed.callers = jump_to_first_result("AfterwordCallers")
vim.fn.setline(1, "# unsaved")
vim.cmd("1AfterwordAsk What is this?")
observed.unsaved = notices[#notices]
observed.references = jump_to_first_result("AfterwordReferences prorate")

vim.api.nvim_set_current_buf(money)
vim.cmd("edit!")
vim.fn.setline(6, "    return 1")
wait_until(function() return #vim.diagnostic.get(money) > 0 end)
observed.mark = vim.diagnostic.get(money)[1].message
vim.cmd("silent write")
jump_to_first_result("AfterwordReview") -- The first line is a heading.
vim.cmd.cnext()
observed.review = { vim.api.nvim_buf_get_name(0), vim.fn.line(".") }
io.stdout:write(vim.json.encode(observed))
"""


def test_neovim(desktop, shop):
    run_afterword(desktop, "setup", "neovim")
    (desktop / "user.lua").write_text(NEOVIM_SCRIPT)
    command = [find_program("nvim"), "--headless", "-n", "-c", "lua dofile(vim.env.HOME .. '/user.lua')", "-c", "qa!"]
    result = subprocess.run(
        command, cwd=shop.root / "billing", capture_output=True, text=True, stdin=subprocess.DEVNULL
    )
    assert result.stdout and "Error" not in result.stderr, result.stderr
    observed = json.loads(result.stdout)
    assert observed["decisions"] == [str(shop.root / "billing/money.py"), 5]
    assert observed["lens"] == "1 decision: Books are exempt, 100% of them"
    assert "Books are exempt" in observed["hover"]["contents"]["value"]
    assert observed["answer"] == "cart.py:5 in refund"
    assert observed["callers"] == observed["from_the_terminal"] == [str(shop.root / "cart.py"), 5]
    assert "Save the buffer first" in observed["unsaved"]
    assert observed["references"][0] == str(shop.root / "cart.py")
    assert observed["mark"].startswith("tax changed") and "Books are exempt" in observed["mark"]
    assert observed["review"] == [str(shop.root / "billing/money.py"), 6]


def test_harness_web_ui(desktop, shop, model):
    environment = os.environ | build_harness_environment(model, desktop / ".dsh")
    web = [bundled_runtime_path(), "--profile", "web"]
    subprocess.run([*web, "--dump-config"], env=environment, check=True, capture_output=True)  # Writes its own patch.
    assert "Harness" not in run_afterword(desktop, "setup", check=False).stdout
    assert "Changed" in run_afterword(desktop, "setup", "harness").stdout
    run_afterword(shop.root, "remember", "Refunds round down to whole cents.")
    model.enqueue({"tool": "mcp__afterword__recall", "args": {"text": "How do refunds round?"}}, "Down.")

    server_argv = [*web, "--no-open", "--host", "127.0.0.1", "--port", "0"]
    with subprocess.Popen(server_argv, env=environment, cwd=shop.root, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(match[0] for line in server.stdout if (match := re.search(r"http://127\.0\.0\.1\S+", line)))
            call = create_api_client(url)
            session = call("session/create", cwd=str(shop.root))["sessionId"]
            prompt = [{"type": "text", "text": "What did we settle?"}]
            call("session/prompt", requestId="1", sessionId=session, mode="queue", content=prompt)
            wait_until(lambda: len(model.requests) == 2)
        finally:
            server.terminate()
    assert "Refunds round down to whole cents." in model.newest_user_text


def create_api_client(url):
    """Returns a function that calls the server's API, authenticated by the cookie that `url` sets."""
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    browser.open(url).close()

    def call(method, **request):
        body = {"type": "client-request", "rpcId": method, "method": method, "payload": {"args": {"request": request}}}
        address, headers = f"{url.partition('/?')[0]}/api/{method}", {"content-type": "application/json"}
        with browser.open(Request(address, json.dumps(body).encode(), headers)) as response:
            return json.load(response)["result"]["value"]

    return call
