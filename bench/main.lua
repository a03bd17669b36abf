---make bench. The argument is a pattern for the names of the rows to run.
local chart = require "bench.support.chart"
local lt = require "luatensor"
local runner = require "bench.support.runner"

local WORST_SHOWN = 30

local pattern = arg[1] or ""
local folder = os.getenv "BUILD" or "build"
local charted = {}

---@param rows table[]
local function add_to_chart(rows)
  for _, row in ipairs(rows) do
    charted[#charted + 1] = row
  end
  chart(charted, folder .. "/speed.svg")
end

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
print(("luatensor %s, %s, on %d threads"):format(info.version, info.simd, info.threads))
print "A ratio is the fastest other's time over luatensor's."

local targets = chosen(require "bench.targets")
if #targets > 0 then
  local rows, peers = runner.run(targets, 0.05)
  print("\nTargets, beside " .. peers)
  runner.print(rows)
  add_to_chart(rows)
end

local fusion = require "bench.fusion"
for _, group in ipairs {
  { fusion.eager_peers, "the eager form in %s" },
  { fusion.compilers, "the compilers for %s", { "numexpr", "compile", "" } },
  { fusion.eager, "the same function unfused", { "", "", "unfused" } },
} do
  local cases = chosen(group[1])
  if #cases > 0 then
    local rows, peers = runner.run(cases, 0.03)
    print(("\nFusion, beside " .. group[2]):format(peers))
    runner.print(rows, io.stdout, nil, group[3])
    add_to_chart(rows)
  end
end

local sweep = chosen(require "bench.sweep")
if #sweep > 0 then
  local rows, peers = runner.run(sweep, 0.01)
  table.sort(rows, function(a, b)
    return a.ratio < b.ratio
  end)
  print(
    ("\nThe worst of %d rows that sweep every op, beside %s. All are in %s/sweep.txt."):format(
      #rows,
      peers,
      folder
    )
  )
  runner.print(rows, io.stdout, WORST_SHOWN)
  print(("The median ratio is %.2fx."):format(rows[math.ceil(#rows / 2)].ratio))
  local file = assert(io.open(folder .. "/sweep.txt", "w"))
  runner.print(rows, file)
  file:close()
end

if ("CUDA host time"):find(pattern) then
  print()
  local stand_in = folder .. "/cuda-double"
  local command = "LD_LIBRARY_PATH=%s LUATENSOR_CACHE_DIR=%s/kernels CUDA_DOUBLE_SKIP_LAUNCHES=1"
    .. " scripts/run-lua luajit bench/cuda_host.lua"
  print(table.concat(runner.output_of(command:format(stand_in, stand_in)), "\n"))
end

require "bench.files"(chosen)

if ("C API"):find(pattern) then
  print()
  require "bench.c_api"()
end

if ("footprint"):find(pattern) then
  print()
  require "bench.footprint"()
end
