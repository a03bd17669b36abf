-- One run of one scenario. Each has a Lua state of its own, so that no spare record or cached block
-- hides an allocation, and so that everything must be back once that state has closed.
local faults = require "faults"
local lt = require "luatensor"
local native = require "native"

local OUT_OF_MEMORY = 2

local function describe(value)
  if lt.is_tensor(value) then
    local values = table.concat(value:flatten():totable(), " ")
    local shape = table.concat(value:shape(), "x")
    return ("(%s %s %s: %s)"):format(value:device(), value:dtype(), shape, values)
  elseif type(value) ~= "table" then
    return tostring(value)
  end
  local fields = {}
  for key, field in pairs(value) do
    fields[#fields + 1] = key .. "=" .. describe(field)
  end
  table.sort(fields)
  return "{" .. table.concat(fields, " ") .. "}"
end

local function read(path)
  local file = io.open(path, "rb")
  return file and ("%q"):format(file:read "*a", file:close())
end

local function fixtures(device, folder)
  local f = { here = { device = device }, owed = 0, token = "", unclaimed = false }
  f.npy, f.safetensors = folder .. "/t.npy", folder .. "/t.safetensors"
  f.host = lt.tensor { { 1, 2, 3 }, { 4, 5, 6 } }
  f.a, f.b = lt.tensor(f.host, f.here), lt.tensor(f.host * f.host, f.here)
  f.pinned = device == "cuda" and f.host:pin_memory()
  local function borrow(nbytes)
    f.owed = f.owed + 1
    return native.malloc(nbytes)
  end
  function f.settle(memory)
    f.owed = f.owed - 1
    native.free(memory)
  end
  function f.wrap()
    f.unclaimed = borrow "abcd"
    local t = lt.from_blob(f.unclaimed, { 4 }, { dtype = "uint8", deleter = f.settle })
    f.unclaimed = false
    return t
  end
  function f.alias(t)
    return lt.from_blob(t:data_ptr(), t:shape(), { dtype = t:dtype(), device = device, owner = t })
  end
  function f.allocator()
    return { allocator = lt.allocator { allocate = borrow, deallocate = f.settle } }
  end
  return f
end

local function operands(f)
  return describe { f.a, f.b, f.host, f.pinned, read(f.npy), read(f.safetensors) }
end

local function pcall_with_driver_error(skip, fn, times, name, code)
  local double = require("foreign_cuda").double
  double.inject { name = name, code = code, skip = skip, times = times }
  local succeeded, result = pcall(fn)
  return succeeded, result, double.clear()
end

-- Nothing fails, and those of the named functions of the driver that `fn` calls are listed.
local driver_calls = {}

local function pcall_watching(names, fn)
  local counts = {}
  for name in names:gmatch "%S+" do
    counts[name] = require("foreign_cuda").double.calls(name)
  end
  local succeeded, result = pcall(fn)
  for name in names:gmatch "%S+" do
    local is_called = require("foreign_cuda").double.calls(name) > counts[name]
    driver_calls[#driver_calls + 1] = is_called and name or nil
  end
  return succeeded, result, false
end

local PCALLS = { lua = native.pcall_rationed, native = faults.pcall, none = pcall_watching }

-- A deleter that Lua has no memory to call cannot run, so the stack is grown beforehand.
local function deepen(depth)
  return depth > 0 and deepen(depth - 1) + 1 or 0
end

local function collect()
  for _ = 1, 3 do
    collectgarbage()
  end
end

-- Gives what the scenario gave and left, whether anything failed, and whether it raised.
local function attempt(scenario, f, source, skip, times, code)
  local first, second, third -- a table for them could fail after the scenario has succeeded
  local function run()
    first, second, third = scenario[2](f)
  end
  local before = operands(f)
  local stream = f.pinned and lt.cuda.current_stream()
  if f.pinned then
    f.a:copy_(f.pinned, { non_blocking = true }) -- changes nothing, but stays pending
  end
  lt.manual_seed(1)
  pcall(lt.empty_cache) -- a sandbox refuses
  deepen(50)
  local failing_pcall = PCALLS[source] or pcall_with_driver_error
  local succeeded, result, has_fired = failing_pcall(skip, run, times, source, code)
  if not succeeded then
    assert(has_fired, result)
    local is_passing_want = times == 1 and (source == "native" or code == OUT_OF_MEMORY)
    assert(not (scenario.retries and is_passing_want), "it did not try again: " .. result)
    local is_clear = result:find "memory" or not PCALLS[source] and result:find(source, 1, true)
    assert(is_clear, "the error does not give the cause: " .. result)
    assert(not stream or stream == lt.cuda.current_stream(), "another stream stays current")
    if f.unclaimed then
      f.settle(f.unclaimed)
    end
    local after = operands(f)
    if after ~= before then
      local may_have_written = scenario.is_partial or scenario.waits and not PCALLS[source]
      assert(may_have_written, result .. " changed " .. before .. " to " .. after)
      f.a:copy_(f.host)
    end
    if not scenario.prepare then
      pcall(lt.from_shared, f.token)
    end
    run()
  end
  return describe { first, second, third } .. " " .. operands(f), has_fired, not succeeded
end

-- `source` is a key of PCALLS, or a function of the driver's.
return function(number, device, folder, source, skip, times, code)
  collectgarbage "stop"
  local scenario, f = require("spec.faults.scenarios")[number], fixtures(device, folder)
  os.remove(f.npy)
  os.remove(f.safetensors)
  if scenario.prepare then
    scenario.prepare(f)
  end
  local outcome, has_fired, has_raised =
    attempt(scenario, f, source or "none", skip or "", times, code)
  -- A scope or a fused call that was left open would hold these.
  local weak = setmetatable({ lt.ones(1) + 1 }, { __mode = "v" })
  f.a, f.b, f.host, f.pinned, f.graph, f.output = nil, nil, nil, nil, nil, nil
  collect()
  lt.poll()
  assert(f.owed == 0, f.owed .. " deleters have not run")
  local left = lt.memory_stats().storages + lt.memory_stats(device).storages
  assert(left == 0 and not weak[1], left .. " storages are left")
  return outcome, has_fired, has_raised, table.concat(driver_calls, " ")
end
