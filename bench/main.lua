---make bench. The argument is a pattern for the names of the rows to run.
local lt = require "luatensor"
local runner = require "bench.support.runner"

local pattern = arg[1] or ""

---@param cases bench.Case[]
---@return bench.Case[]
local function chosen(cases)
  local kept = {}
  for _, case in ipairs(cases) do
    kept[#kept + 1] = case.name:find(pattern) and case or nil
  end
  return kept
end

local info = lt.info()
local rows, peers = runner.run(chosen(require "bench.targets"), 0.1)
print(("luatensor %s, %s, on %d threads; %s"):format(info.version, info.simd, info.threads, peers))
print "A ratio is the fastest other's time over luatensor's.\n"
runner.print(rows)

if ("footprint"):find(pattern) then
  print()
  require "bench.footprint"()
end
