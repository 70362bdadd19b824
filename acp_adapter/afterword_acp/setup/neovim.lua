-- Written by `afterword setup neovim`, which replaces this file each time it runs.
-- Put your own mappings in init.lua. `vim.g.afterword_lenses = false` there hides the lenses.
local afterword = "afterword"

if vim.fn.has("nvim-0.11") == 0 then
  return
end

local function find_repository_root(buffer)
  return vim.fs.root(buffer, ".git")
end

local function is_file(buffer)
  return vim.bo[buffer].buftype == "" and vim.uv.fs_stat(vim.api.nvim_buf_get_name(buffer)) ~= nil
end

local function show_lenses(_, buffer)
  if vim.g.afterword_lenses == false then
    return
  elseif vim.lsp.codelens.enable then
    vim.lsp.codelens.enable(true, { bufnr = buffer })
  else
    vim.lsp.codelens.refresh({ bufnr = buffer })
  end
end

-- The server starts only inside a repository. Otherwise opening one file in the home directory would index all of it.
vim.api.nvim_create_autocmd({ "BufReadPost", "BufWritePost" }, {
  group = vim.api.nvim_create_augroup("afterword", {}),
  callback = function(event)
    local root = is_file(event.buf) and find_repository_root(event.buf)
    if root and not event.match:find("[/\\]%.git[/\\]") and vim.fn.executable(afterword) == 1 then
      local server = { name = "afterword", cmd = { afterword, "lsp" }, root_dir = root, on_attach = show_lenses }
      vim.lsp.start(server, { bufnr = event.buf })
    end
  end,
})

-- The argv for `subcommand`, with the range of `command` if `with_lines`. Nil if that needs an unsaved buffer.
local function build_argv(subcommand, command, with_lines, text)
  local argv = vim.list_extend({ afterword }, subcommand)
  if with_lines then
    if not is_file(0) or vim.bo.modified then
      return vim.notify("Afterword reads these lines from disk. Save the buffer first.", vim.log.levels.WARN)
    end
    vim.list_extend(argv, { "--file", vim.api.nvim_buf_get_name(0), "--lines", command.line1 .. ":" .. command.line2 })
  end
  return vim.list_extend(argv, { "--", text })
end

-- Afterword's paths are relative to the repository root, also when the buffer is a terminal or the quickfix list.
local function get_working_directory()
  return find_repository_root(is_file(0) and 0 or vim.fn.getcwd()) or vim.fn.getcwd()
end

local function run_command(argv, on_output)
  if argv then
    local root = get_working_directory()
    vim.system(argv, { cwd = root, text = true }, vim.schedule_wrap(function(result)
      if result.code == 0 then
        on_output(vim.trim(result.stdout), root)
      else
        vim.notify(vim.trim(result.stderr), vim.log.levels.WARN)
      end
    end))
  end
end

local function show_notification(output)
  vim.notify(output)
end

local function show_in_quickfix(output, root)
  local items = {}
  for line in vim.gsplit(output, "\n") do
    local path, number, text = line:match("^(.-):(%d+) ?(.*)")
    table.insert(items, path and { filename = root .. "/" .. path, lnum = tonumber(number), text = text } or { text = line })
  end
  vim.fn.setqflist({}, " ", { title = "Afterword", items = items })
  vim.cmd.copen()
end

-- In a terminal, so that the agent can ask for permission.
vim.api.nvim_create_user_command("AfterwordAsk", function(command)
  local argv = build_argv({ "ask", command.bang and "--continue" or nil }, command, command.range > 0, command.args)
  if argv then
    local root = get_working_directory()
    vim.cmd("botright new")
    vim.fn.jobstart(argv, { term = true, cwd = root, on_exit = function() vim.cmd("silent! checktime") end })
  end
end, { nargs = "+", range = true, bang = true, desc = "Ask a question; with ! as a follow-up" })

vim.api.nvim_create_user_command("AfterwordRemember", function(command)
  run_command(build_argv({ "remember" }, command, command.range > 0, command.args), show_notification)
end, { nargs = "+", range = true, desc = "Save a note, anchored to the range if there is one" })

for title, uses in pairs({ Callers = "calls to", References = "uses of" }) do
  vim.api.nvim_create_user_command("Afterword" .. title, function(command)
    local name = command.args ~= "" and command.args or vim.fn.expand("<cword>")
    run_command(build_argv({ title:lower() }, command, false, name), show_in_quickfix)
  end, { nargs = "?", desc = "List the " .. uses .. " a name, or the one under the cursor" })
end

vim.api.nvim_create_user_command("AfterwordReview", function(command)
  run_command(build_argv({ "review" }, command, false, command.args), show_in_quickfix)
end, { nargs = "?", desc = "List the decisions that the diff touches, and what it affects" })

vim.api.nvim_create_user_command("AfterwordDecisions", function(command)
  run_command(build_argv({ "decisions" }, command, false, vim.api.nvim_buf_get_name(0)), show_in_quickfix)
end, { desc = "List what is remembered about this file" })
