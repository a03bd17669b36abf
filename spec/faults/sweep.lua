-- sweep.lua DEVICE SOURCES [NAME]: fails each step of each scenario in turn, a TAP line for each.
-- SOURCES has any of lua (its allocations), native (the module's) and driver (its calls).
local faults = require "faults"
local native = require "native"

local device, sources, only = arg[1], arg[2], arg[3]
local foreign = device == "cuda" and require "foreign_cuda"
local double = foreign and foreign.double
local unpack = table.unpack or unpack

local FOR_GOOD = 2 ^ 30
-- An unknown error, and a want of memory.
local DRIVER_CODES, BLAS_CODES = { 999, 2 }, { 14, 3 }

local folder = os.tmpname()
assert(os.remove(folder) and os.execute("mkdir " .. folder))

local driver_functions = {}
for _, library in ipairs(sources:find "driver" and { "", "cublas/" } or {}) do
  for line in io.lines("spec/cuda-double/" .. library .. "entry_points.def") do
    -- A release that fails can only leak, and spec/cuda has its own checks of that.
    local is_release = line:find "Free" or line:find "Destroy" or line:find "Unload"
    driver_functions[#driver_functions + 1] = not is_release and line:match "%((cu%w+)" or nil
  end
end

local function held()
  local text, live = faults.held(), double and double.live()
  local kinds = live and "device_blocks pinned_blocks registrations graphs streams" or ""
  for kind in kinds:gmatch "%S+" do
    text = ("%s, %d %s"):format(text, live[kind], kind)
  end
  return text
end

-- An open state, which keeps kernels loaded from one trial to the next.
local keeper

-- Gives what trial.lua does, and what the process holds afterwards.
local function trial(number, ...)
  local state = native.state "bare"
  local script = 'return require "spec.faults.trial"(...)'
  local results = { pcall(state.run, state, script, number, device, folder, ...) }
  state:close()
  if keeper then
    keeper:run "lt.empty_cache()"
  end
  assert(results[1], results[2])
  if double then
    assert(not foreign.current_context(), "a context stays current")
    local count, report = double.take_violations()
    assert(count == 0, report)
  end
  return results[2], results[3], results[4], results[5], held()
end

-- Threads, devices, kernels and cuBLAS are set up once in a process, and this one has none yet.
local function first_trial(...)
  local arguments, path = { ... }, folder .. "/results"
  local has_ended = native.fork(function()
    local results = { pcall(trial, unpack(arguments)) }
    for i, result in ipairs(results) do
      results[i] = type(result) == "string" and ("%q"):format(result) or tostring(result)
    end
    local file = assert(io.open(path, "w"))
    return file:write("return ", table.concat(results, ", ")) and file:close()
  end)
  assert(has_ended, "the process crashed or hung")
  local results = { dofile(path) }
  os.remove(path)
  assert(results[1], results[2])
  return unpack(results, 2)
end

-- Each is a source, how many requests in a row fail, and the driver's code.
local function ways_to_fail(driver_calls)
  local ways = {}
  -- Lua 5.1 gives up at once. Later ones collect and ask again, so one failure would not show.
  ways[1] = sources:find "lua" and { "lua", _VERSION == "Lua 5.1" and 1 or FOR_GOOD } or nil
  for _, times in ipairs(sources:find "native" and { 1, FOR_GOOD } or {}) do
    ways[#ways + 1] = { "native", times }
  end
  for name in driver_calls:gmatch "%S+" do
    for i, code in ipairs(name:find "^cublas" and BLAS_CODES or DRIVER_CODES) do
      -- These two are half of all calls, and take no memory.
      if i == 1 or not name:find "^cuCtxP%a+Current" then
        ways[#ways + 1] = { name, 1, code }
      end
    end
  end
  return ways
end

local failures, errors, place = 0, 0, ""

local function sweep(run, number)
  place = "with no failure"
  if run == trial then
    run(number) -- sets up what a process keeps
  end
  local expected, _, _, calls, kept = run(number, "none", table.concat(driver_functions, " "))
  for _, way in ipairs(ways_to_fail(calls)) do
    local source, times, code = way[1], way[2], way[3]
    for skip = 0, math.huge do
      place = ("%s, request %d, %d times, code %d"):format(source, skip + 1, times, code or 0)
      local outcome, has_fired, has_raised, _, now = run(number, source, skip, times, code)
      assert(outcome == expected, ("expected %s, got %s"):format(expected, outcome))
      if now ~= kept and run == trial then
        -- The table of streams may grow once. A leak would repeat.
        kept, now = now, select(5, run(number, source, skip, times, code))
      end
      assert(now == kept, ("held %s, and now %s"):format(kept, now))
      if not has_fired then
        break
      end
      failures, errors = failures + 1, errors + (has_raised and 1 or 0)
    end
  end
end

local scenarios = native.run [[
  local lines = {}
  for i, s in ipairs(require "spec.faults.scenarios") do
    lines[i] = ("%d %s %s %s"):format(i, s.on or "any", s.has_first_use and "first" or "-", s[1])
  end
  return table.concat(lines, "\n")
]]

local has_failed = false
io.stdout:setvbuf "line"
for _, run in ipairs { first_trial, trial } do
  keeper = run == trial and native.state()
  for number, on, first, name in scenarios:gmatch "(%d+) (%S+) (%S+) ([^\n]+)" do
    local is_due = run == trial or first == "first" and sources ~= "lua"
    if is_due and (on == "any" or on == device) and name == (only or name) then
      local before = failures
      local passed, message = pcall(sweep, run, tonumber(number))
      local title = ("%s on %s, failing %s: %s"):format(_VERSION, device, sources, name)
      local note = (run == trial and " (%d)" or ", at its first use (%d)"):format(failures - before)
      print((passed and "ok - " or "not ok - ") .. title .. note)
      if not passed then
        has_failed = true
        print(("# %s: %s"):format(place, (message:gsub("%c", " "))))
      end
    end
  end
end
keeper:close()
os.remove(folder .. "/t.npy")
os.remove(folder .. "/t.safetensors")
assert(os.remove(folder), "a temporary file was left")
print(("# %d failures, of which %d were raised"):format(failures, errors))
assert(not has_failed and (errors > 0 or only), "a scenario failed, or nothing was made to fail")
