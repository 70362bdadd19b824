-- Neovim as the client of `afterword lsp`. Writes what it saw to $RESULT as JSON.
local seen = { progress = {} }
local root, other = vim.env.ROOT, vim.env.OTHER

local id = vim.lsp.start({
  name = "afterword",
  cmd = vim.json.decode(vim.env.COMMAND),
  root_dir = root,
  workspace_folders = { { name = "a", uri = vim.uri_from_fname(root) }, { name = "b", uri = vim.uri_from_fname(other) } },
  flags = { debounce_text_changes = 0 },
  handlers = { ["$/progress"] = function(_, params) table.insert(seen.progress, params.value.kind) end },
}, { attach = false })
local client = vim.lsp.get_client_by_id(id)
assert(vim.wait(60000, function() return client.initialized end))
assert(vim.wait(60000, function() return seen.progress[1] ~= nil end))
vim.fn.writefile({}, vim.env.RESULT .. ".indexing")
assert(vim.wait(60000, function() return seen.progress[#seen.progress] == "end" end))
seen.navigates = client.server_capabilities.definitionProvider or false

local function open(path)
  vim.cmd.edit(vim.fn.fnameescape(path))
  vim.lsp.buf_attach_client(0, id)
end

local function ask(method, more)
  local params = vim.tbl_extend("force", { textDocument = { uri = vim.uri_from_bufnr(0) } }, more or {})
  return client:request_sync(method, params, 60000, 0).result
end

local function lenses()
  return vim.tbl_map(function(lens) return { lens.range.start.line, lens.command.title } end, ask("textDocument/codeLens"))
end

open(root .. "/pay é.py")
seen.opened = lenses()
vim.api.nvim_buf_set_lines(0, 0, 0, false, { "import os", "" })
seen.unsaved = lenses()
seen.hover = ask("textDocument/hover", { position = { line = 2, character = 6 } }).contents.value
vim.cmd.write()
seen.saved = lenses()

vim.lsp.util.rename(root .. "/pay é.py", root .. "/cards.py")
local moved = { oldUri = vim.uri_from_fname(root .. "/pay é.py"), newUri = vim.uri_from_fname(root .. "/cards.py") }
client:notify("workspace/didRenameFiles", { files = { moved } })
open(root .. "/cards.py")
seen.renamed = lenses()

open(other .. "/ship.py")
seen.other_root = lenses()
vim.fn.writefile({ vim.json.encode(seen) }, vim.env.RESULT)
vim.cmd("qall!")
