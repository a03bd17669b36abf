---Times Lua code. Takes and prints the same lines as peers.py.
local measure = require "bench.support.measure"

local TEMPLATE = [[
  local lt, sample = require "luatensor", require("bench.support.inputs").sample
  %s
  return function(count)
    for _ = 1, count do %s end
  end]]

local compile = rawget(_G, "loadstring") or load

print(jit and jit.version or _VERSION)
for job in io.lines(arg[1]) do
  local seconds, setup, statement = job:match "^(.-)\t(.-)\t(.*)$"
  if jit then
    jit.flush() -- so that no case runs on the traces of another
    if jit.status() then
      jit.off() -- nor on its hot counts
      jit.on()
    end
  end
  local run = assert(compile(TEMPLATE:format(setup, statement)))()
  collectgarbage()
  collectgarbage()
  print(("%.6g"):format(measure.best(run, tonumber(seconds))))
end
