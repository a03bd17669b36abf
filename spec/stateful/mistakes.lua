-- Spoils good arguments as a careless script would. Nothing here can be taken for an address.
local world = require "spec.stateful.world"

local pick, random = world.pick, world.random

-- stylua: ignore
local NUMBERS = {
  0, -1, 1, 2, 17, -17, 257, 0.5, -2.5, 1e-320, 0 / 0, math.huge, -math.huge, 2 ^ 31 - 1, 2 ^ 31,
  -2 ^ 31, 2 ^ 32, 2 ^ 32 + 1, 2 ^ 40, 2 ^ 53, -2 ^ 53, 2 ^ 62, 2 ^ 63, -2 ^ 63, 2 ^ 64, 1e300,
  math.maxinteger, math.mininteger,
}
if world.ffi then
  NUMBERS[#NUMBERS + 1] = world.ffi.new("int64_t", -2 ^ 63)
  NUMBERS[#NUMBERS + 1] = world.ffi.new("uint64_t", 0) - 1
end

-- stylua: ignore
local OTHERS = {
  true, false, "", "3", "%s%n", "a\0b", "float", "cuda:99", "cuda:-1", ("x"):rep(5000), io.stdout,
  function() end, coroutine.create(function() end),
}

local CLASSES = { "Tensor", "Storage", "Capsule", "Allocator", "Stream", "Event", "Graph" }

local function refuse()
  error(world.PLANNED, 0)
end

-- stylua: ignore
local MAKERS = {
  function() return nil end,
  function() return pick(NUMBERS) end,
  function() return pick(OTHERS) end,
  function() return pick(OTHERS) end,
  function() return pick(world.pools.dead) end,
  function() return pick(world.pools.dead) end,
  function() return pick(world.pools[pick(CLASSES)]) end,
  function() return pick(world.pools.Tensor) end,
  function() return {} end,
  function() return { pick(NUMBERS), pick(NUMBERS) } end,
  function() return { pick(NUMBERS), 0, pick(NUMBERS) } end,
  function() return { { 1, 2 }, { 3 }, 4 } end,
  function() return { 1, nil, 3, dtype = "int8" } end,
  function() return { 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1 } end,
  function() return setmetatable({}, { __index = refuse, __len = refuse, __tostring = refuse }) end,
  function()
    local cycle = { 1, 2 }
    cycle[random(2)] = cycle
    return cycle
  end,
}

local function in_place_of(good)
  if type(good) == "number" and random(4) > 1 then
    return pick(NUMBERS)
  end
  return (pick(MAKERS)())
end

local function spoil_table(list)
  local keys = {}
  for key in next, list do
    keys[#keys + 1] = key ~= "stream" and key or nil -- a number there is a CUstream
  end
  table.sort(keys, function(a, b)
    return tostring(a) < tostring(b)
  end)
  local key = random(6) > 1 and pick(keys) or pick { "unknown", #list + 1 }
  if type(list[key]) == "table" and random(3) > 1 then
    return spoil_table(list[key])
  end
  list[key] = in_place_of(list[key])
end
world.interpret(spoil_table)

-- The first `arguments.fixed` stay, since they are paths or memory.
return function(arguments)
  local fixed = arguments.fixed or 0
  local at = fixed + random(arguments.n - fixed + 1)
  if at > arguments.n and at > fixed + 1 and random(3) > 1 then
    at = at - 1
  end
  local good = arguments[at]
  if type(good) == "table" and not getmetatable(good) and random(4) > 1 then
    spoil_table(good)
  elseif world.one_in(12) then
    arguments.n = at - 1
  else
    arguments[at], arguments.n = in_place_of(good), math.max(arguments.n, at)
  end
end
