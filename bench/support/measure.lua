---Timing. bench/peers.py follows the same method.
local measure = {}

local RUN_SECONDS = 0.05
local RUNS = 5

if jit then
  local ffi = require "ffi"
  ffi.cdef "int clock_gettime(int clock, void *time);"
  local time, monotonic = ffi.new "struct { long seconds, nanoseconds; }", 1
  ---@return number seconds
  function measure.now()
    ffi.C.clock_gettime(monotonic, time)
    return tonumber(time.seconds) + tonumber(time.nanoseconds) * 1e-9
  end
else
  measure.now = require("probe").now
end

---@param run fun(count: integer)
---@param count integer
---@return number seconds
local function time(run, count)
  local start = measure.now()
  run(count)
  return measure.now() - start
end

---The best of five runs, each long enough to include the collector's share of the work.
---@param run fun(count: integer) Does the work `count` times.
---@param run_seconds number?
---@return number seconds For doing it once.
function measure.best(run, run_seconds)
  run_seconds = run_seconds or RUN_SECONDS
  local count, best = 1, math.huge
  run(1)
  while time(run, count) < run_seconds / 2 do
    count = count * 2
  end
  for _ = 1, RUNS do
    best = math.min(best, time(run, count) / count)
  end
  return best
end

return measure
