local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local model = require "spec.support.model"

describe("a constructor", function()
  for _, dtype in ipairs(helpers.dtypes) do
    it("makes contiguous " .. dtype .. " tensors on the cpu", function()
      local options, like =
        { dtype = dtype, device = "cpu" }, lt.empty({ 3, 2 }, { dtype = dtype }):t()
      local zero, one = model.convert(0, "uint8", dtype), model.convert(1, "uint8", dtype)
      for name, case in pairs {
        empty = { lt.empty(2, 3, options) },
        empty_like = { lt.empty_like(like) },
        zeros = { lt.zeros(2, 3, options), zero:rep(6) },
        zeros_like = { lt.zeros_like(like), zero:rep(6) },
        ones = { lt.ones({ 2, 3 }, options), one:rep(6) },
        ones_like = { lt.ones_like(like), one:rep(6) },
        full = { lt.full({ 2, 3 }, 1, options), one:rep(6) },
        full_like = { lt.full_like(like, 1), one:rep(6) },
        eye = { lt.eye(2, 3, options), one .. zero:rep(3) .. one .. zero },
        tensor = { lt.tensor({ { 1, 0, 0 }, { 0, 0, 1 } }, options), one .. zero:rep(4) .. one },
        from_bytes = { lt.from_bytes(zero:rep(5) .. one, { 2, 3 }, options), zero:rep(5) .. one },
      } do
        local t = case[1]
        assert.same({ dtype, "cpu", { 2, 3 }, { 3, 1 }, 0, false, case[2] }, {
          t:dtype(),
          t:device(),
          t:shape(),
          t:strides(),
          t:storage_offset(),
          t:is_readonly(),
          case[2] and t:tobytes(),
        }, name)
      end
      assert.equal(zero .. one, lt.range(0, 1, options):tobytes())
      assert.equal(one .. zero, lt.linspace(1, 0, 2, options):tobytes())
    end)
  end

  it("gives float32 whatever the numbers are", function()
    for _, t in ipairs {
      lt.tensor { 1, 2 },
      lt.tensor(1),
      lt.tensor {},
      lt.empty(1),
      lt.zeros(1),
      lt.ones(1),
      lt.full({ 1 }, 2),
      lt.range(1, 3),
      lt.linspace(1, 3, 3),
      lt.eye(1),
      lt.from_bytes("abcd", { 1 }),
    } do
      assert.equal("float32", t:dtype())
    end
  end)

  it("gives bool for booleans", function()
    assert.same({ { false, true } }, lt.tensor({ { false, true } }):totable())
    assert.is_false(lt.tensor(false):item())
    assert.same({ true }, lt.full({ 1 }, true):totable())
    assert.same({ 1, 0 }, lt.tensor({ true, false }, { dtype = "int8" }):totable())
  end)

  it("takes a shape as a table or as the leading arguments", function()
    local sixteen = { 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 3 }
    for _, make in ipairs { lt.empty, lt.zeros, lt.ones } do
      for _, shape in ipairs { { 4 }, { 2, 3 }, { 0 }, { 2 ^ 40, 0 }, { 2.0, 6 / 2 }, sixteen } do
        assert.same(shape, make(shape):shape())
        assert.same(shape, make(helpers.unpack(shape)):shape())
      end
      assert.same({}, make({}):shape())
      assert.same({ 2, 3 }, make(2, 3, {}):shape())
      assert.same({ 2, 3 }, make(2, 3, nil):shape())
      assert.equal("int8", make({}, { dtype = "int8" }):dtype())
    end
  end)

  it("lets options override what a _like form would inherit", function()
    local t = lt.full_like(lt.zeros({}, { dtype = "uint8" }):expand(2), -0.5, { dtype = "float64" })
    assert.same({ -0.5, 3 }, t:set(2, 3):totable())
  end)

  it("zeroes a block that was used before", function()
    for _, count in ipairs { 1, 100, 5000, 300000 } do
      lt.full({ count }, 255, { dtype = "uint8" }):free()
      model.check_bytes(("\0"):rep(count), lt.zeros(count, { dtype = "uint8" }), "zeros")
    end
    lt.ones(3, 3):free()
    assert.same({ { 1, 0, 0 }, { 0, 1, 0 }, { 0, 0, 1 } }, lt.eye(3):totable())
  end)

  it("fills with infinities, NaN and negative zero", function()
    assert.equal(-math.huge, lt.full({ 9 }, -math.huge, { dtype = "float16" })[9])
    assert.equal(-math.huge, 1 / lt.full({ 9 }, -1 / math.huge)[9])
    local nan = lt.full({ 9 }, 0 / 0)[9]
    assert.is_true(nan ~= nan)
  end)
end)

describe("lt.tensor", function()
  it("takes the shape from the nesting", function()
    for _, case in ipairs {
      { 5, {} },
      { {}, { 0 } },
      { { {}, {} }, { 2, 0 } },
      { { { { 1, 2, 3 } }, { { 4, 5, 6 } } }, { 2, 1, 3 } },
    } do
      assert.same(case[2], lt.tensor(case[1]):shape())
      assert.same(case[1], lt.tensor(case[1]):totable())
    end
  end)

  it("takes one row several times, and a long list built backwards", function()
    local row = {}
    for i = 1000, 1, -1 do
      row[i] = i
    end
    assert.same({ row, row }, lt.tensor({ row, row }):totable())
  end)

  it("rounds each number once, to the dtype asked for", function()
    assert.equal(0.1, lt.tensor({ 0.1 }, { dtype = "float64" })[1])
    assert.equal(13421773 / 2 ^ 27, lt.tensor({ 0.1 })[1])
    assert.equal(2050, lt.tensor({ 2049 + 2 ^ -30 }, { dtype = "float16" })[1])
    assert.equal(2 ^ 24 + 1, lt.tensor({ 2 ^ 24 + 1 }, { dtype = "int32" })[1])
  end)

  it("copies a tensor", function()
    local t = lt.tensor({ 1, 2 }, { dtype = "int8" })
    local copy = lt.tensor(t)
    t:zero_()
    assert.same({ "int8", { 1, 2 } }, { copy:dtype(), copy:totable() })
  end)
end)

describe("lt.range", function()
  for _, case in ipairs {
    { 1, 4, nil, { 1, 2, 3, 4 } },
    { 3, 3, nil, { 3 } },
    { 1, 0, nil, {} },
    { -2, 5, 3, { -2, 1, 4 } },
    { 5, 1, -2, { 5, 3, 1 } },
    { 0, 1, -1, {} },
    { 1, 3.5, nil, { 1, 2, 3 } },
    { 0, 1, 0.25, { 0, 0.25, 0.5, 0.75, 1 } },
    { 0.5, 2, nil, { 0.5, 1.5 } },
  } do
    it(("goes from %g to %g in steps of %g"):format(case[1], case[2], case[3] or 1), function()
      assert.same(case[4], lt.range(case[1], case[2], case[3]):totable())
    end)
  end

  it("includes an end that a decimal step misses by rounding alone", function()
    for count = 1, 100 do
      assert.equal(count + 1, #lt.range(0, count / 10, 0.1))
      assert.equal(count, #lt.range(0, count / 10 - 1e-9, 0.1))
    end
  end)

  it("does not add up rounding errors", function()
    assert.equal(100000, lt.range(0, 100000, 0.1)[-1])
  end)

  it("spans an integer dtype, even with a step or an end that it cannot hold", function()
    assert.same({ 255, 128, 1 }, lt.range(255, 0, -127, { dtype = "uint8" }):totable())
    assert.same({ -128, 127 }, lt.range(-128, 127, 255, { dtype = "int8" }):totable())
    assert.same({}, lt.range(0, -1, { dtype = "uint8" }):totable())
  end)

  it("is exact beyond 2^53", function()
    local t = lt.range(2 ^ 53, 2 ^ 53 + 2, { dtype = "int64" })
    assert.equal(model.hex "002000000000000200200000000000010020000000000000", t:tobytes())
  end)
end)

describe("lt.linspace", function()
  it("spaces values evenly", function()
    assert.same({ 0, 0.25, 0.5, 0.75, 1 }, lt.linspace(0, 1, 5):totable())
    assert.same({ 3, 1, -1, -3 }, lt.linspace(3, -3, 4):totable())
    assert.same({ 2, 2 }, lt.linspace(2, 2, 2):totable())
    assert.same({ 2 }, lt.linspace(2, 9, 1):totable())
    assert.same({}, lt.linspace(2, 9, 0):totable())
    assert.same({ 0, 3, 6, 10 }, lt.linspace(0, 10, 4, { dtype = "int32" }):totable())
  end)

  it("meets both ends exactly", function()
    for _, count in ipairs { 2, 7, 50, 1025, 200001 } do
      local t = lt.linspace(0.1, 0.7, count, { dtype = "float64" })
      assert.same({ 0.1, 0.7 }, { t[1], t[-1] })
      assert.near(0.1 + 0.6 / (count - 1), t[2], 1e-15)
    end
  end)
end)

describe("lt.eye", function()
  it("may be tall or empty", function()
    assert.same({ { 1, 0 }, { 0, 1 }, { 0, 0 } }, lt.eye(3, 2):totable())
    assert.same({ { true } }, lt.eye(1, { dtype = "bool" }):totable())
    assert.same({ 0, 0 }, lt.eye(0):shape())
    assert.same({ 2, 0 }, lt.eye(2, 0):shape())
  end)
end)

describe("lt.from_bytes", function()
  it("reads the machine's byte order, and never writes to the string", function()
    local bytes = string.char(1, 0, 0, 1, 255, 255)
    local t = lt.from_bytes(bytes, { 3 }, { dtype = "int16" })
    assert.same({ 1, 256, -1 }, t:totable())
    assert.same({ 0, 0, 0 }, t:zero_():totable())
    assert.same({ 1, 0, 0, 1, 255, 255 }, { bytes:byte(1, -1) })
  end)

  it("makes 0-d and empty tensors", function()
    assert.equal(1, lt.from_bytes(model.hex "3f800000", {}):item())
    assert.same({ 3, 0 }, lt.from_bytes("", { 3, 0 }):shape())
  end)
end)

describe("lt.linspace", function()
  it("refuses ends whose distance is not finite", function()
    helpers.raises(function()
      lt.linspace(0, math.huge, 3)
    end, "linspace: cannot space 3 values from 0 to inf")
  end)
end)
