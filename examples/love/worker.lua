-- A love.thread with a Lua state of its own. It blurs the main thread's pixels where they lie.
local blur = require "blur"
local lt = require "luatensor"

local jobs, done = ...

for share in jobs.demand, jobs do
  if share == "quit" then
    break
  end
  lt.scope(function()
    blur(lt.from_shared(share), 3)
  end)
  done:push(true)
end
