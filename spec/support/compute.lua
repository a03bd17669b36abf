-- Turns the tables of the compute specs into specs. Their snippets see the names in OPERANDS.
local assert = require "luassert"
local busted = require "busted"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"

local load = rawget(_G, "loadstring") or load
local compute = {}

local OPERANDS = [[
  local lt = ...
  local nan, inf = 0 / 0, 1 / 0
  local function T(values, dtype) return lt.tensor(values, { dtype = dtype }) end
  local t, ints = T { { 1, 2, 3 }, { 4, 5, 6 } }, T({ { 1, 2, 3 }, { 4, 5, 6 } }, "int32")
  local v, mask, scalar, empty = T { 3, 1, 2 }, T { true, false, true }, T(2), lt.zeros(0, 3)
  local expanded, freed, revoked, cut = v:expand(2, 3), t:clone(), t:clone(), t:clone()
  local readonly = lt.from_blob(t:tobytes(), { 2, 3 }, { dtype = "float32" })
  freed:free() revoked:storage():revoke() cut:storage():resize_(4)
  local function state()
    return t:tobytes() .. ints:tobytes() .. v:tobytes() .. mask:tobytes() .. readonly:tobytes()
  end
]]

-- The statement stands on line 2.
local function prepare(statement)
  local source = OPERANDS:gsub("\n", " ") .. "return state, function()\n" .. statement .. "\nend"
  return assert(load(source, "=script"))(lt)
end

-- Fractions keep five digits, and NaN becomes something that equals itself.
local function plain(value)
  if type(value) == "table" then
    for i, item in ipairs(value) do
      value[i] = plain(item)
    end
  elseif value ~= value then
    return "nan"
  elseif type(value) == "number" and value % 1 > 0 then
    return tonumber(("%.5g"):format(value))
  end
  return value
end

-- Each case is an expression, its values and its dtype. With no dtype it is a Lua value.
function compute.gives(cases)
  for _, case in ipairs(cases) do
    busted.it("gives " .. case[1], function()
      local _, evaluate = prepare("return " .. case[1])
      local result, dtype = evaluate(), nil
      if lt.is_tensor(result) then
        result, dtype = result:totable(), result:dtype()
      end
      assert.same({ case[2], case[3] }, { plain(result), dtype })
    end)
  end
end

-- Each case is the call's name, a statement, and the texts that its message must hold.
function compute.refuses(cases)
  for _, case in ipairs(cases) do
    busted.it("refuses, and changes nothing: " .. case[2], function()
      local state, run = prepare(case[2])
      local before, prefix = state(), "script:2: " .. case[1] .. ": "
      local message = helpers.raises(run, helpers.unpack(case, 3))
      assert.equal(prefix, message:sub(1, #prefix), message)
      assert.equal(before, state())
    end)
  end

  busted.it("leaks nothing when it refuses", function()
    local before = helpers.usage()
    for _, case in ipairs(cases) do
      pcall((select(2, prepare(case[2]))))
    end
    assert.same(before, helpers.usage())
  end)
end

-- Gives what pcall(fn) does while no tensor memory is to be had.
function compute.pcall_without_memory(fn)
  lt.set_memory_limit(0)
  local succeeded, result = pcall(fn)
  lt.set_memory_limit(nil)
  return succeeded, result
end

-- Running out of memory collects, so a rising limit runs the finalizer at each allocation in turn:
-- the result's, and those of the temporaries inside the op.
local SWEEP = [[
  local call = assert((loadstring or load)("local t, u = ...; return " .. ...))
  local meddlers = {
    freed = function(t) t:free() end,
    revoked = function(t) t:storage():revoke() end,
    storage = function(t) t:storage():resize_(0) end,
    ["is never refused"] = function(t) t:storage():resize_(100000) end,
  }
  local function try(meddle, victim, room)
    local operands = { lt.range(1, 300):view(100, 3), lt.range(600, 2, -2):view(100, 3) }
    local is_inside, has_meddled = true, false
    collectgarbage()
    collectgarbage()
    lt.set_memory_limit(room and lt.memory_stats().allocated + room)
    native.finalizer(function()
      if not (is_inside and meddle) then return end
      lt.set_memory_limit(nil)
      has_meddled = pcall(meddle, operands[victim])
      lt.full({ 300 }, -1):free() -- scribbles on the old block
    end)
    local succeeded, result = pcall(call, operands[1], operands[2])
    is_inside = false
    lt.set_memory_limit(nil)
    if succeeded and lt.is_tensor(result) then succeeded, result = pcall(lt.tobytes, result) end
    return has_meddled, succeeded, result
  end
  local _, is_valid, expected = try()
  assert(is_valid, expected)
  local meddled = 0
  for cause, meddle in pairs(meddlers) do
    for victim = 1, 2 do
      for room = 0, 8000, 400 do
        local has_meddled, succeeded, result = try(meddle, victim, room)
        if not has_meddled then break end
        meddled = meddled + 1
        if succeeded and result ~= expected or not succeeded and not result:find(cause) then
          error(("operand %d, %s, room %d: %s"):format(
            victim, cause, room, succeeded and "wrong data" or result))
        end
      end
    end
  end
  return meddled
]]

-- Each expression, over `t` and `u` of shape (100, 3), must raise or give what it would have given.
function compute.survives_finalizers(expressions)
  for _, expression in ipairs(expressions) do
    busted.it("lets a finalizer free, revoke or resize an operand of " .. expression, function()
      assert.is_true(native.run(SWEEP, expression) > 0)
    end)
  end
end

-- Runs a script in a process of its own, after `prefix`. It must print just `expected`.
function compute.prints(expected, script, prefix)
  local prelude = [[
    local lt, native = require "luatensor", require "native"
    local process = require "spec.support.process"
    local read, threads, maps = process.read, process.threads, process.maps
  ]]
  local command = "timeout 120 env " .. (prefix or "")
  assert.same({ expected, 0 }, { helpers.run_script(prelude .. script, command) })
end

-- A failure does not print the bytes.
function compute.assert_same_bits(expected, actual, context)
  assert.same({ expected:shape(), expected:dtype() }, { actual:shape(), actual:dtype() }, context)
  assert.is_true(expected:tobytes() == actual:tobytes(), context)
end

return compute
