---Times rows.lua beside PyTorch, CuPy and bare copies. `make gpu-check` runs it. The argument is a
---pattern for the names of the rows to run. It fails if a row raises, but not for a missed target.
local foreign = require "foreign_cuda"
local lt = require "luatensor"
local measure = require "bench.support.measure"
local runner = require "bench.support.runner"

local SHRINK = foreign.double and 128 or 1
local RUN_SECONDS = foreign.double and 0.001 or 0.05
local PEERS = { PyTorch = "torch", CuPy = "cupy" }
local TARGET_ORDER = { "faster peer", "PyTorch", "CuPy", "bare copy" }

local rows = {}
for _, row in ipairs(require "bench.gpu.rows"(SHRINK)) do
  rows[#rows + 1] = row.name:find(arg[1] or "") and row or nil
end

---@param template string Takes a name, the sizes, a dtype and a place.
local function declare(row, template, library)
  local lines = {}
  for name, shape in pairs(row.inputs) do
    local sizes = table.concat(shape, ", ")
    lines[#lines + 1] =
      template:format(name, sizes, shape.dtype or "float32", shape.place or "cuda")
  end
  lines[#lines + 1] = row.setup and row.setup[library]
  return table.concat(lines, "; ")
end

---@return table<integer, number> seconds By row. Empty if that library cannot use the card.
local function time_peer(library)
  local path, seconds = os.tmpname(), {}
  local file = assert(io.open(path, "w"))
  for _, row in ipairs(rows) do
    local setup = declare(row, '%s = sample((%s,), "%s", "%s")', library)
    file:write(("%g\t%s\t%s\n"):format(RUN_SECONDS, setup, row[library] or ""))
  end
  file:close()
  local command = ("timeout 100 %s -B bench/gpu/peers.py %s %s"):format(
    os.getenv "PYTHON" or "python3",
    library,
    path
  )
  for i, line in ipairs(runner.output_of(command)) do
    seconds[i] = tonumber(line)
  end
  os.remove(path)
  return seconds
end

local function sample(shape, dtype, place)
  if place ~= "cuda" then
    return lt.ones(shape, { dtype = dtype, pinned = place == "pinned" })
  end
  return lt.rand(shape, { dtype = dtype, device = "cuda" })
end

-- A run ends when the device has finished it.
local TEMPLATE = [[
  local lt, foreign, sample = ...
  local at = {}
  %s
  local into = { out = out }
  return function(count)
    for _ = 1, count do %s end
    lt.cuda.synchronize()
  end]]

---@return number best, number first
local function time_lua(setup, statement)
  local run = assert(loadstring(TEMPLATE:format(setup, statement)))(lt, foreign, sample)
  run(0)
  local start = measure.now()
  run(1)
  local first = measure.now() - start
  return measure.best(run, RUN_SECONDS), first
end

---@return number ours, number first, number? bare
local function time_row(row)
  local setup = declare(row, 'local %s = sample({%s}, "%s", "%s")', "lua")
  local ours, first = time_lua(setup, row.lua)
  if not row.bare then
    return ours, first
  end
  -- The list keeps the tensors alive for as long as their pointers are in use.
  for name in pairs(row.inputs) do
    setup = ("%s; at.%s, at[#at + 1] = %s:data_ptr(), %s"):format(setup, name, name, name)
  end
  foreign.push_context(foreign.primary_context(0))
  local has_run, bare = pcall(time_lua, setup, row.bare)
  foreign.pop_context()
  assert(has_run, bare)
  return ours, first, bare
end

local function speed_text(row, seconds)
  return not seconds and "-"
    or row.bytes and ("%.1f GB/s"):format(row.bytes / seconds / 1e9)
    or ("%.2f us"):format(seconds * 1e6)
end

local function verdicts(row, ours, others)
  local texts = {}
  for _, other in ipairs(TARGET_ORDER) do
    local target, ratio = row.targets[other], others[other] and others[other] / ours
    if target and ratio then
      local verdict = ratio >= target and "met" or "MISSED"
      texts[#texts + 1] = ("%.2fx %s (%.2fx %s)"):format(ratio, other, target, verdict)
    elseif target then
      texts[#texts + 1] = ("no time for %s (%.2fx)"):format(other, target)
    end
  end
  return table.concat(texts, ", ")
end

local function print_line(...)
  print((("%-30s %12s %12s %12s %12s  %s"):format(...):gsub(" +$", "")))
  io.stdout:flush()
end

local function print_row(row, ours, others)
  local pytorch, cupy = others.PyTorch, others.CuPy
  others["faster peer"] = pytorch and cupy and math.min(pytorch, cupy) or pytorch or cupy
  print_line(
    row.name,
    speed_text(row, ours),
    speed_text(row, pytorch),
    speed_text(row, cupy),
    speed_text(row, others["bare copy"]),
    verdicts(row, ours, others)
  )
end

local peer_seconds, has_failed = {}, false
for peer, library in pairs(PEERS) do
  peer_seconds[peer] = time_peer(library)
end

print()
print_line("", "luatensor", "PyTorch", "CuPy", "bare copy", "ratio (target)")
for i, row in ipairs(rows) do
  local has_run, ours, first, bare = pcall(time_row, row)
  if has_run then
    local pytorch, cupy = peer_seconds.PyTorch[i], peer_seconds.CuPy[i]
    print_row(row, ours, { PyTorch = pytorch, CuPy = cupy, ["bare copy"] = bare })
    if row.first_call then
      local verdict = first <= row.first_call and "met" or "MISSED"
      local target = ("(%.0f ms %s)"):format(row.first_call * 1e3, verdict)
      print_line("  its first call", ("%.0f ms"):format(first * 1e3), "-", "-", "-", target)
    end
  else
    has_failed = true
    print(("%-30s failed: %s"):format(row.name, ours))
  end
  collectgarbage()
  collectgarbage()
end
os.exit(has_failed and 1 or 0, true)
