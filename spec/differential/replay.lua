-- replay.lua FOLDER [DEVICE [OP [CASE]]]: runs what generate.py wrote, a TAP line for each op.
--
-- On a GPU each combination of an op and dtypes is a kernel to compile. With CASTS=n, the
-- elementwise cases that cast an operand all run for `add`, and one in n of them for the other ops.
local Case = require "spec.differential.case"
local lt = require "luatensor"

local folder, device, only_op, only_case = arg[1], arg[2] or "cpu", arg[3], tonumber(arg[4] or "")
local SHOWN = tonumber(os.getenv("SHOWN") or 3)
local CASTS = tonumber(os.getenv("CASTS") or 1)

local lua = rawget(_G, "jit") and "luajit" or _VERSION:lower():gsub(" ", "")
local level, wanted = lt.info().simd, os.getenv("LUATENSOR_SIMD")
local label = ("%s, %s, %s"):format(lua, device, wanted or level)
if wanted and wanted ~= level then
  print(("ok - %s # SKIP this processor lacks %s"):format(label, wanted))
  return
end

local function read(name)
  local file = assert(io.open(folder .. "/" .. name, "rb"))
  local text = file:read("*a")
  file:close()
  return text
end

local has_failed = false
local function report(passed, title, notes)
  has_failed = has_failed or not passed
  print(("%s - %s: %s"):format(passed and "ok" or "not ok", label, title))
  for _, note in ipairs(notes) do
    print("#   " .. note)
  end
  io.stdout:flush()
end

local called = {}

local function replay(op)
  local blob, notes = read(op .. ".bytes"), {}
  local number, ran, failed = 0, 0, 0
  for line in read(op .. ".cases"):gmatch("[^\n]+") do
    number = number + 1
    local case = (only_case or number) == number and Case.parse(line, op, blob, device)
    local is_left_out = case and case.casts and op ~= "add" and number % CASTS ~= 0
    if case and case:is_expressible() and not is_left_out then
      local finished, problem, at = pcall(lt.scope, case.check, case)
      ran, failed = ran + 1, failed + (problem and 1 or 0)
      called[not case.is_refused and case.call:match("[:.]([%a][%w_]*)%(") or op] = true
      if problem and failed <= SHOWN then
        notes[#notes + 1] = ("case %d %s"):format(number, problem)
        for _, text in ipairs(case:describe(finished and at or nil)) do
          notes[#notes + 1] = "  " .. text
        end
        local again = "  LUATENSOR_SIMD=%s BUILD=%s scripts/run-lua %s %s %s %s %s %d"
        local build = os.getenv("BUILD") or "build"
        notes[#notes + 1] = again:format(level, build, lua, arg[0], folder, device, op, number)
      end
    end
  end
  report(ran > 0 and failed == 0, ("%s, %d of %d cases"):format(op, ran - failed, ran), notes)
end

local function check_coverage()
  for name in require("spec.differential.not_ops"):gmatch("%S+") do
    called[name] = true
  end
  local missing = {}
  for name, value in pairs(lt) do
    if type(value) == "function" and not called[name] then
      missing[#missing + 1] = name .. " has no cases, and is not in not_ops.lua"
    end
  end
  table.sort(missing)
  report(#missing == 0, "every op in the module has cases", missing)
end

local summary, ops = read("index"):match("^(.-)\n(.*)$")
print("# " .. summary)
for op in (only_op or ops):gmatch("%S+") do
  replay(op)
end
if not only_op then
  check_coverage()
end
os.exit(has_failed and 1 or 0, true)
