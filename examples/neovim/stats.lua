-- A Neovim plugin. :[range]Stats appends the mean, deviation and median of each column of numbers.
-- Copy it into ~/.config/nvim/plugin/.
local lt = require "luatensor"

---@param lines string[] Numbers, parted by commas or spaces.
---@return number[][]
local function parse(lines)
  local rows = {}
  for i, line in ipairs(lines) do
    rows[i] = {}
    for word in line:gmatch "[^,%s]+" do
      table.insert(rows[i], tonumber(word) or error(("%q is not a number"):format(word), 0))
    end
  end
  return rows
end

---@param name string
---@param values luatensor.Tensor
---@return string
local function format_row(name, values)
  return (name .. (" %g"):rep(#values)):format(unpack(values:totable()))
end

---@param lines string[]
---@return string[]
local function summarize(lines)
  local samples = lt.tensor(parse(lines), { dtype = "float64" })
  local middle = (#samples + 1) / 2
  local sorted = samples:sort(1)
  return {
    format_row("mean", samples:mean(1)),
    format_row("deviation", samples:std(1)),
    format_row("median", (sorted[math.floor(middle)] + sorted[math.ceil(middle)]) / 2),
  }
end

vim.api.nvim_create_user_command("Stats", function(command)
  local lines = vim.api.nvim_buf_get_lines(0, command.line1 - 1, command.line2, true)
  local succeeded, result = pcall(lt.scope, summarize, lines)
  if succeeded then
    vim.fn.append(command.line2, result)
  else
    vim.notify("Stats: " .. result, vim.log.levels.WARN)
  end
end, { range = "%" })
