---The C API beside the same work from Lua and in the peers, the cost of a loan, and frame loops.
local runner = require "bench.support.runner"
local targets = require "bench.targets"

local LOAN_TARGET = 300e-9

---The loop in c_loops.c for some of the targets, by their name.
local LOOPS = {
  ["4x4 zeros"] = "zeros",
  ["a view: narrow"] = "narrow",
  ["16 add in place"] = "add_in_place",
  ["16 a + b"] = "add",
  ["16 sum"] = "sum",
  ["4x4 matmul"] = "matmul",
  ["1M sum"] = "sum",
}

---Setup code that gives the worker a C loop in place of its own. That frees its two tensors.
---@param loop string
---@return table<string, string>
local function looping_in_c(loop)
  local code = 'do local a = a or lt.ones(1) local b = b or a local loop = require("c_loops").%s'
    .. " return function(count) loop(count, a:clone(), b:clone()) end end"
  return { lua = code:format(loop) }
end

local function compare_interfaces()
  local cases = {}
  for _, case in ipairs(targets) do
    local loop = LOOPS[case.name]
    if loop then
      cases[#cases + 1] = {
        name = case.name,
        inputs = case.inputs,
        setup = looping_in_c(loop),
        lua = "",
        numpy = case.numpy,
        torch = case.torch,
        on = { "C" },
      }
      cases[#cases + 1] = case
    end
  end
  local rows, peers = runner.run(cases, 0.05)
  print("The C API and Lua, beside " .. peers)
  runner.print(rows)
end

return function()
  compare_interfaces()
  local loan = { name = "", setup = looping_in_c "lend_and_revoke", lua = "" }
  print()
  for _, row in ipairs((runner.run({ loan }, 0.05))) do
    local seconds = row.ours.seconds
    local verdict = seconds < LOAN_TARGET and "met" or "MISSED"
    local line = "Lending and revoking a buffer on %s: %.0f ns (under %.0f ns: %s)"
    print(line:format(row.interface, seconds * 1e9, LOAN_TARGET * 1e9, verdict))
  end
  for _, lua in ipairs { "luajit", "lua5.4" } do
    local program = ("%s/%s/programs/frames"):format(os.getenv "BUILD" or "build", lua)
    print(("\nFrame loops on %s\n%s"):format(lua, table.concat(runner.output_of(program), "\n")))
  end
end
