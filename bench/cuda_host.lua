---What a CUDA op costs the host, apart from the driver's launch. main.lua runs this on the
---stand-in, set to skip launches.
local lt = require "luatensor"
local runner = require "bench.support.runner"

local ELEMENTWISE_TARGET = 0.5e-6
local LINE = "%-36s %-8s %9s  %s"

local TENSORS = [[
  local function ones(shape) return lt.ones(shape, { device = "cuda" }) end
  local a, b, out, row = ones { 16, 16 }, ones { 16, 16 }, ones { 16, 16 }, ones { 16 }
  local into, keep = { out = out }, { keepdim = true }
]]
local KERNEL = [[
  local source = 'extern "C" __global__ void scale(float *x, float by) { x[threadIdx.x] *= by; }'
  local scale, shape = lt.cuda.kernel(source, "scale"), { grid = 1, block = 256 }
]]
local GRAPH = [[
  local graph = lt.cuda.graph(function() for _ = 1, 10 do a:add_(b) end end)
]]

---@param most number? The target, in seconds.
local function case(name, statement, most, setup)
  local code = (TENSORS .. (setup or "")):gsub("\n", " ")
  return { name = name, lua = statement, most = most, setup = { lua = code } }
end

local cases = {
  case("small add in place", "a:add_(b)", ELEMENTWISE_TARGET),
  case("small add into out", "lt.add(a, b, into)", ELEMENTWISE_TARGET),
  case("small a + b", "local c = a + b", ELEMENTWISE_TARGET),
  case("small add of a row, in place", "a:add_(row)", ELEMENTWISE_TARGET),
  case("small sum with keepdim", "local c = a:sum(2, keep)"),
  case("a raw kernel's launch", "scale(shape, a, 0.5)", nil, KERNEL),
  case("a graph of 10 ops, replayed", "graph:replay()", nil, GRAPH),
}

local is_available, reason = lt.cuda.is_available()
if not is_available then
  print("CUDA host time was not measured: " .. reason)
  return
end

print "CUDA host time per call, on a stand-in driver whose launches cost nothing"
for _, row in ipairs((runner.run(cases, 0.05))) do
  local seconds, most = row.ours.seconds, row.case.most
  local verdict = most
    and ("under %.0f ns: %s"):format(most * 1e9, seconds < most and "met" or "MISSED")
  local time = ("%.0f ns"):format(seconds * 1e9)
  print((LINE:format(row.case.name, row.interface, time, verdict or ""):gsub(" +$", "")))
end
