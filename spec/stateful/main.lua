-- main.lua FOLDER SEED CALLS [cuda]: calls the whole API in random order, in rounds that each end
-- with nothing held. FOLDER gets the files, and FOLDER/journal the calls of the last round.
local lt = require "luatensor"
local world = require "spec.stateful.world"

local seed, wanted = tonumber(arg[2]), tonumber(arg[3])
world.folder, world.has_gpu = arg[1], arg[4] == "cuda"
local entries = require "spec.stateful.step"

local STEPS_IN_ROUND = 700
local devices = world.has_gpu and { "cpu", "cuda:0", "cuda:1" } or { "cpu" }

local function collect()
  for _ = 1, 2 do
    collectgarbage()
    lt.poll()
  end
end

local function in_use()
  for _, device in ipairs(devices) do
    local stats = lt.memory_stats(device)
    if stats.storages ~= 0 or stats.allocated ~= 0 then
      return ("%d storages and %d bytes on %s"):format(stats.storages, stats.allocated, device)
    end
  end
end

local function count_owed()
  local count = 0
  for _, loan in ipairs(world.loans) do
    count = count + (loan.returns == loan.due and 0 or 1)
  end
  return count
end

-- Objects hold one another in chains, and compiled code holds some as constants.
local function collect_until(is_done)
  for attempt = 1, 12 do
    if is_done() then
      return true
    end
    if attempt == 3 and world.ffi then
      jit.flush()
    end
    collect()
    if world.has_gpu then
      lt.cuda.synchronize()
    end
  end
  return is_done()
end

local function end_round()
  world.empty_pools()
  collectgarbage() -- with finalizers and deleters that still call back
  world.is_ending = true
  world.empty_pools()
  for _, token in ipairs(world.shares) do
    pcall(lt.from_shared, token)
  end
  collect()
  if not collect_until(function()
    return count_owed() == 0
  end) then
    world.fail("%d deleters did not run as often as they were due", count_owed())
  end
  for _, loan in ipairs(world.loans) do
    loan.memory = loan.memory and loan.memory:free()
  end
  if not collect_until(function()
    return not in_use()
  end) then
    world.fail("%s are left", in_use())
  end
  world.is_ending = false
end

local function run_round(round)
  world.journal = assert(io.open(world.folder .. "/journal", "w"))
  world.journal:setvbuf "no"
  world.begin(seed * 100003 + round)
  lt.manual_seed(round)
  local pause = world.pick { 100, 150, 200 }
  if _VERSION >= "Lua 5.5" then
    collectgarbage("param", "pause", pause)
  else
    collectgarbage("setpause", pause)
  end
  world.steps(STEPS_IN_ROUND)
  end_round()
  world.journal:close()
end

local raw = assert(io.open(world.folder .. "/raw", "wb"))
raw:write(("\1"):rep(8192))
raw:close()
lt.on_error(world.report_error)
for _, device in ipairs(devices) do
  lt.set_memory_limit(world.MEMORY_LIMIT, device)
end
setmetatable(_G, {
  __newindex = function(_, name)
    world.fail("the global %s was set", tostring(name))
  end,
})

local round = 0
while world.calls < wanted do
  round = round + 1
  run_round(round)
end

local successes, unproven = {}, {}
for _, entry in ipairs(entries) do
  successes[entry.name] = (successes[entry.name] or 0) + entry.successes
end
for _, entry in ipairs(entries) do
  unproven[#unproven + 1] = entry.must_succeed and successes[entry.name] == 0 and entry.name or nil
end
print(("%d calls, %d refused"):format(world.calls, world.refusals))
print("never succeeded: " .. table.concat(unproven, " "))
