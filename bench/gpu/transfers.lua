-- Times transfers beside a bare cuMemcpy and PyTorch. `make gpu-check` runs it.
local foreign = require "foreign_cuda"
local lt = require "luatensor"
local measure = require "bench.support.measure"

local KIB, MIB = 1024, 1024 * 1024
local PINNED_TARGET, PAGEABLE_TARGET = 0.95, 1.5

-- `work` is a method that PyTorch has too.
local cases = {}
for _, work in ipairs { "cuda", "cpu" } do
  for _, mib in ipairs { 16, 64, 256, 512 } do
    cases[#cases + 1] = { work = work, nbytes = mib * MIB, target = PAGEABLE_TARGET }
  end
end
for _, row in ipairs { { "cuda", 4 * KIB }, { "cpu", 4 * KIB }, { "item", 4 } } do
  cases[#cases + 1] = { work = row[1], nbytes = row[2] }
end

local function key_of(case)
  return ("%s:%d"):format(case.work, case.nbytes)
end

---@return table<string, number> seconds By key. Empty if PyTorch cannot use the card.
local function time_pytorch()
  local command, seconds =
    { "timeout 100", os.getenv "PYTHON" or "python3", "bench/gpu/peers.py" }, {}
  for _, case in ipairs(cases) do
    command[#command + 1] = key_of(case)
  end
  local pipe = assert(io.popen(table.concat(command, " ")))
  for key, number in pipe:read("*a"):gmatch("(%S+) (%S+)\n") do
    seconds[key] = tonumber(number)
  end
  pipe:close()
  return seconds
end

-- Every call timed here returns only once its copy is complete.
local function best(work)
  return measure.best(function(count)
    for _ = 1, count do
      work()
    end
  end)
end

local function size_text(nbytes)
  return nbytes >= MIB and nbytes / MIB .. " MiB"
    or nbytes >= KIB and nbytes / KIB .. " KiB"
    or nbytes .. " B"
end

local function speed_text(nbytes, seconds)
  if not seconds then
    return "-"
  end
  return nbytes >= MIB and ("%.1f GB/s"):format(nbytes / seconds / 1e9)
    or ("%.1f us"):format(seconds * 1e6)
end

local function print_row(...)
  print((("%-17s %8s %11s %11s %-9s %6s %6s %s"):format(...):gsub(" +$", "")))
end

local function report(name, nbytes, ours, theirs, peer, target)
  local ratio = theirs and theirs / ours
  print_row(
    name,
    size_text(nbytes),
    speed_text(nbytes, ours),
    speed_text(nbytes, theirs),
    peer,
    ratio and ("%.2fx"):format(ratio) or "-",
    target and ("%.2fx"):format(target) or "-",
    ratio and target and (ratio >= target and "met" or "MISSED") or ""
  )
end

local function time_pinned(name, target, source)
  local to, from, nbytes = target:data_ptr(), source:data_ptr(), source:nbytes()
  local ours = best(function()
    target:copy_(source)
  end)
  foreign.push_context(foreign.primary_context(0))
  local bare = best(function()
    foreign.copy(to, from, nbytes)
  end)
  foreign.pop_context()
  report(name, nbytes, ours, bare, "cuMemcpy", PINNED_TARGET)
end

local function time_pageable(case, theirs)
  local source = lt.ones({ case.nbytes / 4 }, { device = case.work == "cuda" and "cpu" or "cuda" })
  local method, gives_tensor = source[case.work], case.work ~= "item"
  local ours = best(function()
    local result = method(source)
    if gives_tensor then
      result:free() -- as Python does at once
    end
  end)
  source:free()
  local name = (gives_tensor and "pageable " or "") .. case.work .. "()"
  report(name, case.nbytes, ours, theirs, "PyTorch", case.target)
end

local pytorch = time_pytorch()
print()
print_row("work", "size", "luatensor", "peer", "", "ratio", "target", "")
for _, mib in ipairs { 16, 256 } do
  lt.scope(function()
    local pinned = lt.ones({ mib * MIB / 4 }, { pinned = true })
    local g = pinned:cuda()
    time_pinned("pinned upload", g, pinned)
    time_pinned("pinned download", pinned, g)
  end)
end
for _, case in ipairs(cases) do
  time_pageable(case, pytorch[key_of(case)])
end
