---Runs cases in each interpreter and in the peers, one process after another.
local inputs = require "bench.support.inputs"

---@class bench.Case
---@field name string
---@field inputs table<string, table>?
---@field setup table<string, string>? More code to run first, by language.
---@field lua string
---@field numpy string?
---@field torch string?
---@field baseline string? Lua code to compare with, in place of the peers.
---@field target number? The least speed wanted, as a multiple of the fastest other's.
---@field limit number? The most seconds wanted, in place of a target.
---@field on string[]? The interfaces to run it on, if not the usual ones.

local runner = {}

local COMMANDS = {
  ["LuaJIT"] = "scripts/run-lua luajit bench/worker.lua",
  ["LuaJIT -joff"] = "scripts/run-lua luajit -joff bench/worker.lua",
  ["Lua 5.4"] = "scripts/run-lua lua5.4 bench/worker.lua",
  C = "scripts/run-lua luajit bench/worker.lua", -- the loop itself is in c_loops.c
  python = (os.getenv "PYTHON" or "python3") .. " bench/peers.py",
}
-- A shared machine has slow spells, so every process takes several turns and keeps its best.
local ROUNDS = tonumber(os.getenv "ROUNDS") or 3
local USUAL = { "LuaJIT", "Lua 5.4" }

---@param command string
---@return string[]
function runner.output_of(command)
  local lines = {}
  local pipe = assert(io.popen("env -u LUA_CPATH " .. command))
  for line in pipe:lines() do
    lines[#lines + 1] = line
  end
  pipe:close()
  return lines
end

---Sets `seconds` in each job, and gives the line with which the process introduces itself.
local function run_jobs(command, jobs)
  local path = os.tmpname()
  local file = assert(io.open(path, "w"))
  for _, job in ipairs(jobs) do
    file:write(job.line, "\n")
  end
  file:close()
  local lines = runner.output_of(command .. " " .. path)
  os.remove(path)
  for i, job in ipairs(jobs) do
    local seconds = assert(tonumber(lines[i + 1]), "no time for " .. job.line)
    job.seconds = math.min(seconds, job.seconds or seconds)
  end
  return lines[1]
end

---@param cases bench.Case[]
---@param run_seconds number
---@return table[] rows One for each case and interface.
---@return string peers Their versions.
function runner.run(cases, run_seconds)
  local queues, rows = {}, {}
  local function queue(process, case, language, statement)
    if not statement then
      return {}
    end
    local setup = inputs.declare(case.inputs or {}, language)
      .. " "
      .. ((case.setup or {})[language] or "")
    local job = { line = ("%g\t%s\t%s"):format(run_seconds, setup:match "^ *(.*)", statement) }
    queues[process] = queues[process] or {}
    table.insert(queues[process], job)
    return job
  end
  for _, case in ipairs(cases) do
    local numpy = queue("python", case, "numpy", case.numpy)
    local torch = queue("python", case, "torch", case.torch)
    for _, interface in ipairs(case.on or USUAL) do
      rows[#rows + 1] = {
        case = case,
        interface = interface,
        ours = queue(interface, case, "lua", case.lua),
        baseline = queue(interface, case, "lua", case.baseline),
        numpy = numpy,
        torch = torch,
      }
    end
  end
  local peers = "no peers"
  for _ = 1, ROUNDS do
    for process, jobs in pairs(queues) do
      local introduction = run_jobs(COMMANDS[process], jobs)
      peers = process == "python" and introduction or peers
    end
  end
  for _, row in ipairs(rows) do
    local fastest = math.huge
    for _, other in ipairs { row.numpy, row.torch, row.baseline } do
      fastest = math.min(fastest, other.seconds or math.huge)
    end
    row.ratio = fastest / row.ours.seconds
  end
  return rows, peers
end

---@param seconds number?
---@return string
local function time_text(seconds)
  return not seconds and ""
    or seconds < 1e-6 and ("%.1f ns"):format(seconds * 1e9)
    or seconds < 1e-3 and ("%.1f us"):format(seconds * 1e6)
    or ("%.2f ms"):format(seconds * 1e3)
end

---@param row table
---@return string
local function verdict(row)
  local target, limit = row.case.target, row.case.limit
  if limit then
    return time_text(limit) .. (row.ours.seconds <= limit and " met" or " MISSED")
  end
  return target and ("%.2fx %s"):format(target, row.ratio >= target and "met" or "MISSED") or ""
end

local LINE = "%-44s %-12s %9s %9s %9s %9s %7s %s\n"

---@param rows table[]
---@param file file*?
---@param most integer?
---@param names string[]? For the three columns of the others.
function runner.print(rows, file, most, names)
  file, names = file or io.stdout, names or { "NumPy", "PyTorch", "baseline" }
  file:write(LINE:format("", "", "luatensor", names[1], names[2], names[3], "ratio", "target"))
  for i = 1, math.min(#rows, most or #rows) do
    local row = rows[i]
    file:write(
      LINE:format(
        row.case.name,
        row.interface,
        time_text(row.ours.seconds),
        time_text(row.numpy.seconds),
        time_text(row.torch.seconds),
        time_text(row.baseline.seconds),
        ("%.2fx"):format(row.ratio),
        verdict(row)
      )
    )
  end
  file:flush()
end

return runner
