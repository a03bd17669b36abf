-- One random call, and the promises that it must keep.
local lt = require "luatensor"
local recipe_for = require "spec.stateful.recipes"
local spoil = require "spec.stateful.mistakes"
local surface = require "spec.support.sandbox_surface"
local world = require "spec.stateful.world"

local one_in, pick, random, unpack = world.one_in, world.pick, world.random, world.unpack
local MOST_DEPTH = 5

local function matcher(patterns)
  return function(name)
    for pattern in patterns:gmatch "%S+" do
      if name:find("^" .. pattern .. "$") then
        return true
      end
    end
    return false
  end
end

local needs_gpu = matcher "cuda.* Stream%..* Event%..* Graph%..* record_stream"
local is_out_of_reach = matcher [[
  Kernel%..* Buffer%..* Texture%..* Fusion%..* cuda%.kernel cuda%.gl%..* sandbox Tensor%.__l[te]
]]
local ends_something = matcher ".*free .*__gc .*__close .*revoke"
local writes = matcher ".*_ set Tensor%.__newindex Graph%.replay"
local is_frequent = matcher [[
  scope fuse from_blob resize_ Storage%.resize_ storage to_dlpack from_dlpack share copy_ data_ptr
  cuda%.graph cuda%.with_stream Graph%.replay cuda%.stream cuda%.event to get set Tensor%.__.*index
]]
-- Kernels take long to compile, so a run with a GPU keeps to a few.
local suits_gpu = matcher [[
  %u%a+%.%a.* .*__gc .*__close .*__tostring .*index .*__dlpack cuda.* is_.* from_.* add_? sum copy_
  fill_ zeros tensor to cpu clone get set item to[tb_].* narrow select view t pin_memory_? resize_
  storage free keep scope fuse share poll data_ptr record_stream save load empty_cache allocator
]]

local entries, weighted = {}, {}
for _, found in ipairs(surface.walk(lt)) do
  if type(found.value) == "function" then
    entries[#entries + 1] = { name = found.name, fn = found.value, order = #entries, successes = 0 }
  end
end
table.sort(entries, function(a, b)
  return a.name < b.name or a.name == b.name and a.order < b.order
end)
for _, entry in ipairs(entries) do
  local name = entry.name
  entry.recipe = recipe_for(name) or world.fail("%s needs a recipe in spec/stateful", name)
  entry.changes = writes(name) or ends_something(name)
  entry.must_succeed = not is_out_of_reach(name) and (world.has_gpu or not needs_gpu(name))
  local weight = not entry.must_succeed and 1 or is_frequent(name) and 12 or 3
  if world.has_gpu and not suits_gpu(name) then
    weight, entry.must_succeed = 0, false
  end
  for _ = 1, weight do
    weighted[#weighted + 1] = entry
  end
end

local function state_of(t)
  local layout = table.concat(t:shape(), ",") .. ";" .. table.concat(t:strides(), ",")
  return layout .. (t:numel() < 1e4 and t:tobytes() or "")
end

-- All that can be seen of the operands. A dead tensor shows its error.
local function snapshot(arguments)
  local parts = {}
  for i = 1, arguments.n do
    local value = arguments[i]
    value = type(value) == "table" and rawget(value, "out") or value
    if lt.is_tensor(value) and not world.is_doomed[value] then
      parts[#parts + 1] = select(2, pcall(state_of, value))
    end
  end
  return table.concat(parts, "|")
end

local function has_out(arguments)
  for i = 1, arguments.n do
    if type(arguments[i]) == "table" and rawget(arguments[i], "out") then
      return true
    end
  end
end

local function check_message(name, message)
  local own = name:match "[^.]*$"
  if message == world.PLANNED then
    return
  elseif type(message) ~= "string" then
    world.fail("%s raised a %s", name, type(message))
  elseif not message:find(own:find "^__" and "^[%w_. ]+: %S" or "^[%w.:]*" .. own .. ": %S") then
    world.fail("%s does not name itself: %s", name, message)
  end
end

-- Unbuffered, so that it outlasts a crash.
local function record(name, arguments)
  local texts = {}
  for i = 1, arguments.n do
    texts[i] = world.describe(arguments[i], 0)
  end
  local indent = (" "):rep(world.depth)
  world.journal:write(world.calls .. indent .. name .. "(" .. table.concat(texts, ", ") .. ")\n")
end

local function call(entry)
  local turns = world.turns
  local is_ready, arguments = pcall(entry.recipe, {})
  if not is_ready then -- the library may refuse to make an operand, but a recipe must be sound
    local is_refusal = arguments:find "^[%w_]+: " or arguments:find ":%d+: [%w_]+: "
    return is_refusal or turns ~= world.turns or world.fail("%s: %s", entry.name, arguments)
  end
  local is_spoiled = one_in(5)
  if is_spoiled then
    spoil(arguments)
  end
  world.calls = world.calls + 1
  record(entry.name, arguments)

  -- Looking runs what is pending, which would leave fusion and streams little to get wrong.
  local is_nested = world.depth > 1 or world.has_gpu
  local is_watched = one_in(is_nested and 8 or (is_spoiled or entry.changes) and 1 or 8)
  turns = world.turns
  local before = is_watched and snapshot(arguments)
  local succeeded, result = pcall(entry.fn, unpack(arguments, 1, arguments.n))
  if before and not (succeeded and (entry.changes or has_out(arguments))) then
    local after = snapshot(arguments)
    if after ~= before and turns == world.turns and not (before .. after):find "out of memory" then
      local outcome = succeeded and "succeeded" or tostring(result)
      world.fail("%s changed its operands (%s): %q to %q", entry.name, outcome, before, after)
    end
  end

  if succeeded then
    entry.successes = entry.successes + 1
    if type(result) == "cdata" then
      world.hold("pointers", result)
    end
  else
    world.refusals = world.refusals + 1
    check_message(entry.name, result)
  end
  if arguments.after then
    arguments.after(succeeded, result)
  end
  if succeeded then
    world.admit(result)
  end
end

local function leave_finalizer()
  local t = pick(world.pools.Tensor)
  local function finalize()
    if t and not world.is_ending then
      world.is_doomed[t] = true -- its own finalizer may be on the way
      world.hold("Tensor", t)
    end
    world.turns = world.turns + 1
    world.call_back(false)
  end
  local newproxy = rawget(_G, "newproxy")
  if newproxy then
    getmetatable(newproxy(true)).__gc = finalize
  else
    setmetatable({}, { __gc = finalize })
  end
end

-- Some coroutines are dropped while they wait inside a scope or a fused call.
local function resume()
  local thread, depth = pick(world.pools.threads), world.depth
  if not thread or coroutine.status(thread) ~= "suspended" then
    thread = coroutine.create(function()
      world.steps(random(30))
    end)
    world.hold("threads", thread)
  end
  local succeeded, message = coroutine.resume(thread)
  world.depth = depth
  return succeeded or world.fail("a coroutine raised %s", tostring(message))
end

local function step()
  local choice = random(200)
  if choice <= 3 then
    leave_finalizer()
  elseif choice <= 5 then
    resume()
  elseif choice == 6 then
    collectgarbage("step", 0)
  elseif choice <= 20 and world.depth > 1 then
    local depth = world.depth
    pcall(coroutine.yield)
    world.depth = depth
  else
    call(pick(weighted))
  end
end

function world.steps(count)
  local depth = world.depth
  world.turns = world.turns + 1
  for _ = 1, depth < MOST_DEPTH and count or 0 do
    world.depth = depth + 1
    step()
  end
  world.depth = depth
end

return entries
