-- What a run knows: its generator, the objects that it holds, and the memory that it has lent.
local lt = require "luatensor"

local world = {
  calls = 0,
  refusals = 0,
  depth = 0,
  -- Grows whenever the script's own code runs, so a call can tell that it was not alone.
  turns = 0,
  unpack = table.unpack or unpack,
  ffi = rawget(_G, "jit") and require "ffi" or nil,
  PLANNED = "a planned error",
  MEMORY_LIMIT = 2 ^ 22,
}

local POOL_SIZE, MOST_ELEMENTS = 16, 600
local floor, state = math.floor, 1

-- From 1 to n, with one sequence on every Lua.
local function random(n)
  state = state * 48271 % 2147483647
  return floor(state % n) + 1
end
world.random = random

function world.one_in(n)
  return random(n) == 1
end

function world.pick(list)
  return list[1] and list[random(#list)]
end

function world.empty_pools()
  world.pools = setmetatable({}, {
    __index = function(pools, class)
      pools[class] = {}
      return pools[class]
    end,
  })
end

function world.begin(seed)
  state = seed % 2147483646 + 1
  for _ = 1, 3 do
    random(1) -- near seeds start alike
  end
  world.empty_pools()
  world.loans, world.shares = {}, {}
  world.labels = setmetatable({}, { __mode = "k" })
  world.is_doomed = setmetatable({}, { __mode = "k" })
  world.is_legacy = setmetatable({}, { __mode = "k" })
end

function world.fail(format, ...)
  print("failed: " .. format:format(...))
  io.stdout:flush()
  os.exit(1)
end

-- A full pool drops something, which leaves it to the collector.
function world.hold(class, value)
  local pool = world.pools[class]
  pool[#pool < POOL_SIZE and #pool + 1 or random(POOL_SIZE)] = value
end

local function label(value, text)
  world.labels[value] = world.labels[value] or text .. "#" .. world.calls
end

local function form_of(t)
  return t:dtype() .. "(" .. table.concat(t:shape(), ",") .. ")"
end

-- Takes in what a call gave. Long work is no fault, so large tensors are left out.
local function admit(value)
  if type(value) == "table" then
    value = rawget(value, 1) or rawget(value, "a")
  end
  if type(value) ~= "userdata" or not getmetatable(value) or world.labels[value] then
    return
  elseif not lt.is_tensor(value) then
    local class = getmetatable(value).__name:match "%.(.*)"
    label(value, class)
    return world.hold(class, value)
  end
  if value:is_valid() and value:numel() <= MOST_ELEMENTS then
    label(value, form_of(value))
    world.hold("Tensor", value)
  end
end

function world.admit(value)
  pcall(admit, value) -- a finalizer may free it meanwhile
end

function world.describe(value, depth)
  local kind = type(value)
  if kind == "string" then
    return #value < 60 and not value:find "[^ -~]" and '"' .. value .. '"' or #value .. " bytes"
  elseif kind == "userdata" or kind == "function" or kind == "thread" then
    return world.labels[value] or lt.is_tensor(value) and select(2, pcall(form_of, value)) or kind
  elseif kind ~= "table" then
    return tostring(value)
  elseif depth == 2 then
    return "{...}"
  end
  local items = {}
  for key, item in next, value do
    local name = key == #items + 1 and "" or tostring(key) .. "="
    items[#items + 1] = name .. world.describe(item, depth + 1)
  end
  return "{" .. table.concat(items, ",") .. "}"
end

-- Debian 12's LuaJIT can spin for ever on entering a compiled loop over `next`.
function world.interpret(fn)
  if world.ffi then
    jit.off(fn)
  end
end
world.interpret(world.describe)

-- What a deleter, an allocator or a finalizer does: sometimes more calls, sometimes an error.
function world.call_back(may_raise)
  if world.is_ending then
    return
  end
  if world.one_in(2) then
    world.steps(random(3))
  end
  if may_raise and world.one_in(8) then
    error(world.PLANNED, 0)
  end
end

-- Memory to lend, as a source that knows its size. `due` is how often it must come back.
function world.lend(nbytes)
  local loan = { due = 0, returns = 0, call = world.calls }
  if world.ffi and world.one_in(2) then
    loan.source = world.ffi.new("double[?]", math.ceil(nbytes / 8))
  else
    loan.memory = lt.zeros({ math.max(nbytes, 1) }, { dtype = "uint8" }):keep()
    local pointer = loan.memory:data_ptr()
    loan.source = {
      getPointer = function()
        return pointer
      end,
      getSize = function()
        return nbytes
      end,
    }
  end
  table.insert(world.loans, loan)
  return loan
end

function world.take_back(loan)
  loan.returns = loan.returns + 1
  if loan.returns > 1 then
    world.fail("the memory lent in call %d came back twice", loan.call)
  end
  if loan.memory then
    loan.memory:free()
  end
  loan.source = nil
  world.call_back(true)
end

return world
