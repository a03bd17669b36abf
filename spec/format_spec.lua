local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local model = require "spec.support.model"

local function of(dtype, values)
  return lt.tensor(values, { dtype = dtype })
end

local function body(t)
  return tostring(t):match "^tensor%((.*), shape="
end

describe("tostring", function()
  it("shows the values, the shape and the dtype", function()
    assert.equal("tensor([1, 2], shape=(2), dtype=int8)", tostring(of("int8", { 1, 2 })))
    assert.equal("tensor(true, shape=(), dtype=bool)", tostring(lt.tensor(true)))
    assert.equal(
      "tensor([], shape=(1099511627776, 0), dtype=float32)",
      tostring(lt.empty(2 ^ 40, 0))
    )
    for _, dtype in ipairs(helpers.dtypes) do
      local values = dtype == "bool" and "[false,  true]" or "[0, 1]"
      assert.equal(values, body(lt.range(0, 1, { dtype = dtype })))
    end
  end)

  it("aligns columns, and sets matrices apart", function()
    local t = of("int32", { { { 1, -20 }, { 300, 4 } }, { { 5, 6 }, { 7, 8 } } })
    local lines = {
      "tensor([[[  1, 300],",
      "         [-20,   4]],",
      "",
      "        [[  5,   7],",
      "         [  6,   8]]], shape=(2, 2, 2), dtype=int32)",
    }
    assert.equal(table.concat(lines, "\n"), tostring(t:transpose(2, 3)))
  end)

  for _, case in ipairs {
    { "lines up decimal points", { 1.5, -10.25, 3 }, "[  1.5000, -10.2500,   3.0000]" },
    { "keeps small numbers visible", { 1e-7, 1 }, "[1.0000e-07, 1.0000e+00]" },
    { "keeps large numbers short", { 1e300, -1 }, "[1.0000e+300, -1.0000e+00]" },
    { "names the infinities", { math.huge, -math.huge, 0.5 }, "[   inf,   -inf, 0.5000]" },
    { "gives NaN no sign", { 0 / 0, -(0 / 0), 1 }, "[nan, nan,   1]" },
    -- LuaJIT's string.format rounds a tie away from zero, and C's to even.
    { "rounds ties alike on every Lua", { 0.03125, 0.09375 }, "[0.0312, 0.0938]" },
    { "rounds ties alike with an exponent", { 100005000, 100015000 }, "[1.0000e+08, 1.0002e+08]" },
  } do
    it(case[1], function()
      assert.equal(case[3], body(of("float64", case[2])))
    end)
  end

  it("shows every digit of 64-bit integers", function()
    local t = lt.from_bytes(
      model.hex "8000000000000001ffffffffffffffff",
      { 2 },
      { dtype = "uint64" }
    )
    assert.equal("[18446744073709551615,  9223372036854775809]", body(t))
    assert.equal("[                  -1, -9223372036854775807]", body(t:view("int64")))
  end)

  it("wraps a long row, and loses nothing", function()
    local shown = {}
    for line in body(lt.range(1, 1000)):gmatch "[^\n]+" do
      assert.is_true(#line <= 80, line)
      for number in line:gmatch "%d+" do
        shown[#shown + 1] = tonumber(number)
      end
    end
    assert.same(lt.range(1, 1000):totable(), shown)
  end)

  it("elides the middle of a large tensor, and aligns what it shows", function()
    assert.equal("[   1,    2,    3, ..., 4998, 4999, 5000]", body(lt.range(1, 5000):set(9, 0.5)))
    local lines = {
      "[[   1,    2],",
      "[   3,    4],",
      "[   5,    6],",
      "...,",
      "[1995, 1996],",
      "[1997, 1998],",
      "[1999, 2000]]",
    }
    assert.equal(table.concat(lines, "\n        "), body(lt.range(1, 2000):view(1000, 2)))
  end)

  it("stays short, and copies nothing, however large the tensor is", function()
    for _, case in ipairs { { 1, 2 ^ 50 }, { 2, 2 ^ 25 }, { 5, 1000 }, { 16, 2 }, { 16, 8 } } do
      local shape = {}
      for d = 1, case[1] do
        shape[d] = case[2]
      end
      local text = tostring(lt.ones({}):expand(shape))
      assert.matches("...", text, 1, true)
      assert.is_true(#text < 50000, #text)
    end
  end)

  it("does not raise for a tensor that cannot be read", function()
    local freed, revoked, cut = lt.ones(2), lt.ones(2), lt.ones(2)
    freed:free()
    revoked:storage():revoke()
    cut:storage():resize_(4)
    assert.matches("freed", tostring(freed))
    assert.matches("revoked", tostring(revoked))
    assert.matches("cut off", tostring(cut))
  end)
end)

describe("tostring of a tensor that is freed while it is being printed", function()
  it("says so", function()
    local t = lt.zeros(3, 3)
    -- A hook stands for a finalizer, whose moment cannot be chosen.
    helpers.forget_traces()
    debug.sethook(function()
      if debug.getinfo(2, "S").source:find "format%.lua$" then
        t:free()
      end
    end, "c")
    local succeeded, text = pcall(tostring, t)
    debug.sethook()
    assert.same({ true, "tensor(freed)" }, { succeeded, text })
  end)
end)
