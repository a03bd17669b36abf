local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local model = require "spec.support.model"

local function matrix()
  return lt.range(1, 12, { dtype = "int32" }):view(3, 4)
end

-- Every way to write one element of a vector, and to read it.
local writers = {
  set = function(t, value)
    t:set(1, value)
  end,
  ["t[i]"] = function(t, value)
    t[1] = value
  end,
  ["t[{i}]"] = function(t, value)
    t[{ 1 }] = value
  end,
  fill_ = lt.fill_,
  copy_ = lt.copy_,
  ["copy_ of a table"] = function(t, value)
    t:copy_ { value }
  end,
  full_like = function(t, value)
    t:copy_(lt.full_like(t, value))
  end,
}

local readers = {
  get = function(t)
    return t:get(1)
  end,
  ["t[i]"] = function(t)
    return t[1]
  end,
  ["t[{i}]"] = function(t)
    return t[{ 1 }]
  end,
  item = lt.item,
  totable = function(t)
    return t:totable()[1]
  end,
}

local function check_round_trip(dtype, value, expected, bytes)
  for name, write in pairs(writers) do
    local t = lt.from_bytes(("\85"):rep(3 * #bytes), { 3 }, { dtype = dtype })
    write(t:narrow(1, 2, 1), value)
    assert.equal(("\85"):rep(#bytes) .. bytes .. ("\85"):rep(#bytes), t:tobytes(), name)
  end
  for name, read in pairs(readers) do
    local actual = read(lt.from_bytes(bytes, { 1 }, { dtype = dtype }))
    assert.is_true(type(actual) == type(expected) and actual == expected, name)
  end
end

local function check_refused(dtype, value)
  local t = lt.ones(1, { dtype = dtype })
  for name, write in pairs(writers) do
    local succeeded, message = pcall(write, t, value)
    assert.is_false(succeeded, name .. " took " .. tostring(value))
    assert.matches(dtype .. '.*to%("float32"%)', message)
  end
  assert.equal(model.convert(1, "uint8", dtype), t:tobytes())
end

describe("an element", function()
  for _, dtype in ipairs(helpers.dtypes) do
    local kind = model.types[dtype]
    if kind.limit then
      it("of " .. dtype .. " takes whole numbers up to its limits, and no others", function()
        local last_step = math.max(kind.limit / 2 ^ 53, 1)
        for _, value in ipairs { kind.lowest, 0, 100, kind.limit - last_step } do
          check_round_trip(dtype, value, value, model.little_endian(value, kind.size))
        end
        local below = kind.lowest - (kind.lowest < 0 and 2 * last_step or 1)
        for _, value in ipairs { below, kind.limit, 0.5, -0.5, 1e300, math.huge, 0 / 0 } do
          check_refused(dtype, value)
        end
      end)
    end

    it("of " .. dtype .. " takes booleans, 1 and 0", function()
      local is_bool = dtype == "bool"
      for number, boolean in pairs { [0] = false, [1] = true } do
        local expected, bytes =
          not is_bool and number or boolean, model.convert(number, "uint8", dtype)
        check_round_trip(dtype, boolean, expected, bytes)
        check_round_trip(dtype, number, expected, bytes)
      end
    end)
  end

  for _, case in ipairs {
    { "float64", 0.1, 0.1, "3fb999999999999a" },
    { "float32", 0.1, 13421773 / 2 ^ 27, "3dcccccd" },
    { "float32", -1e39, -math.huge, "ff800000" },
    { "float32", 1e-45, 2 ^ -149, "00000001" },
    { "float16", 0.1, 1638 / 2 ^ 14, "2e66" },
    { "float16", 65519.99, 65504, "7bff" },
    { "float16", 65520, math.huge, "7c00" },
    { "float16", 2 ^ -25 + 2 ^ -70, 2 ^ -24, "0001" },
    { "bfloat16", 0.1, 205 / 2 ^ 11, "3dcd" },
    { "bfloat16", 257 + 2 ^ -40, 258, "4381" },
    { "bfloat16", -1 / math.huge, 0, "8000" },
  } do
    it(("of %s rounds %.17g to 0x%s"):format(case[1], case[2], case[4]), function()
      check_round_trip(case[1], case[2], case[3], model.hex(case[4]))
    end)
  end

  it("that is NaN reads as a number, whatever its bits", function()
    for dtype, patterns in pairs(model.nans) do
      for _, digits in ipairs(patterns) do
        for name, read in pairs(readers) do
          local value = read(lt.from_bytes(model.hex(digits), { 1 }, { dtype = dtype }))
          assert.is_true(type(value) == "number" and value ~= value, name .. " of " .. digits)
        end
      end
    end
  end)

  it("of bool is true for any byte but 0", function()
    for name, read in pairs(readers) do
      assert.is_true(read(lt.from_bytes("\2", { 1 }, { dtype = "bool" })), name)
    end
  end)

  if math.type then
    it("is a Lua integer in an integer tensor, and a float in a float one", function()
      for dtype, kind in pairs(model.types) do
        for name, read in pairs(dtype == "bool" and {} or readers) do
          local value = read(lt.ones(1, { dtype = dtype }))
          assert.equal(kind.bias and "float" or "integer", math.type(value), name)
        end
      end
    end)
  end
end)

describe("a 64-bit integer", function()
  it("is a plain number if a double holds it", function()
    for _, value in ipairs { 2 ^ 53 - 1, 2 ^ 53, 2 ^ 53 + 2, -2 ^ 53, -2 ^ 62 } do
      check_round_trip("int64", value, value, model.little_endian(value, 8))
    end
    check_round_trip("uint64", 2 ^ 63, 2 ^ 63, model.hex "8000000000000000")
  end)

  for _, case in ipairs {
    { "int64", "0020000000000001", "9007199254740993" },
    { "int64", "ffdfffffffffffff", "-9007199254740993" },
    { "int64", "7fffffffffffffff", "9223372036854775807" },
    { "int64", "8000000000000001", "-9223372036854775807" },
    { "uint64", "7fffffffffffffff", "9223372036854775807" },
    { "uint64", "8000000000000001", "9223372036854775809", is_beyond_lua = true },
    { "uint64", "ffffffffffffffff", "18446744073709551615", is_beyond_lua = true },
  } do
    local dtype, bytes, decimal = case[1], model.hex(case[2]), case[3]
    it("is never rounded: " .. dtype .. " " .. decimal, function()
      if helpers.ffi then
        local value = helpers.ffi.new(dtype .. "_t[1]")
        helpers.ffi.copy(value, bytes, 8)
        check_round_trip(dtype, value[0], value[0], bytes)
        local suffix = dtype == "int64" and "LL" or "ULL"
        assert.equal(decimal .. suffix, tostring(lt.tensor(value[0], { dtype = dtype }):item()))
      elseif math.type and not case.is_beyond_lua then
        check_round_trip(dtype, tonumber(decimal), tonumber(decimal), bytes)
      else
        for _, read in pairs(readers) do
          helpers.raises(function()
            read(lt.from_bytes(bytes, { 1 }, { dtype = dtype }))
          end, decimal)
        end
      end
    end)
  end

  if helpers.ffi then
    it("as cdata must fit, and serves as an index or a size", function()
      local int64, uint64 = helpers.ffi.typeof "int64_t", helpers.ffi.typeof "uint64_t"
      check_refused("uint64", int64(-1))
      check_refused("int64", uint64(0) - 1)
      check_refused("int32", int64(2 ^ 32))
      assert.same({ 2, 3 }, lt.zeros(int64(2), uint64(3)):shape())
      assert.same({ 8, 8 }, { matrix():get(uint64(2), int64(-1)), matrix()[int64(2)][uint64(4)] })
      helpers.raises(function()
        matrix():get(1, uint64(0) - 1)
      end, "18446744073709551615")
    end)
  end
end)

describe("get and set", function()
  it("count from 1 or from the end, in any layout", function()
    local t = matrix()
    assert.same({ 1, 7, 12, 1 }, { t:get(1, 1), t:get(2, 3), t:get(-1, -1), lt.get(t, -3, -4) })
    local view = t:t():flip(1):slice(2, 1, 3, 2)
    assert.equal(view, view:set(1, -1, 0))
    assert.same({ 4, 9, 0 }, { view:get(1, 1), view:get(4, 2), t:get(3, 4) })
  end)

  it("take one index for each dimension, from none to 16", function()
    local shape, index = {}, {}
    for ndim = 0, 16 do
      local t = lt.zeros(shape, { dtype = "uint8" })
      index[ndim + 1] = 7
      t:set(helpers.unpack(index))
      assert.equal(7, t:get(helpers.unpack(index, 1, ndim)))
      assert.equal(math.floor(2 ^ ndim * 2 / 3) + 1, t:tobytes():find("\7", 1, true))
      shape[ndim + 1], index[ndim + 1] = 2, 2 - ndim % 2
    end
  end)
end)

describe("brackets", function()
  local cases = {
    { "a row", 2, { 5, 6, 7, 8 } },
    { "the last row", -1, { 9, 10, 11, 12 } },
    { "a listed row", { 2 }, { 5, 6, 7, 8 } },
    { "an element", { 2, -1 }, 8 },
    { "a column", { {}, 3 }, { 3, 7, 11 } },
    { "a block", { { 2, 3 }, { -2, -1 } }, { { 7, 8 }, { 11, 12 } } },
    { "a range of one", { { 2, 2 }, 1 }, { 5 } },
    { "a step", { 1, { 4, 1, -3 } }, { 4, 1 } },
    { "nothing at the start", { 1, { 1, 0 } }, {} },
    { "nothing at the end", { {}, { 5, 4 } }, { {}, {}, {} } },
    { "everything", {}, { { 1, 2, 3, 4 }, { 5, 6, 7, 8 }, { 9, 10, 11, 12 } } },
  }

  local function leaves(nested, found)
    if type(nested) == "number" then
      found[nested] = true
    else
      for _, item in ipairs(nested) do
        leaves(item, found)
      end
    end
    return found
  end

  for _, case in ipairs(cases) do
    it("read and write " .. case[1], function()
      local t, key = matrix(), case[2]
      if type(case[3]) == "number" then
        assert.equal(case[3], t[key])
      else
        assert.same(case[3], t[key]:totable())
        assert.equal(t:storage(), t[key]:storage())
      end
      local chosen, expected = leaves(case[3], {}), {}
      for i = 1, 12 do
        expected[i] = chosen[i] and 0 or i
      end
      for _, value in ipairs { case[3], lt.tensor(case[3]) } do
        t[key] = 0
        assert.same(expected, t:view(12):totable())
        t[key] = value
        assert.same(matrix():totable(), t:totable())
      end
    end)
  end

  it("chain, and reach the element of a 0-d tensor", function()
    local t, scalar = matrix(), lt.tensor(1)
    t[2][-1], scalar[{}] = 80, 2
    assert.same({ 80, 2 }, { t:get(2, 4), scalar[{}] })
  end)

  it("broadcast what is assigned, and read it all before writing", function()
    local t = matrix()
    t[{ { 2, 3 } }] = t[{ { 1, 2 } }]
    t[{ {}, { 1, 2 } }] = { -1, -2 }
    assert.same({ { -1, -2, 3, 4 }, { -1, -2, 3, 4 }, { -1, -2, 7, 8 } }, t:totable())
  end)

  it("give nil for a name that is no method", function()
    assert.is_nil(matrix().no_such_method)
    assert.is_nil(matrix()["1"])
  end)
end)

describe("whole tensors", function()
  it("are read in row-major order, whatever the layout", function()
    local t = lt.from_bytes("abcdef", { 2, 3 }, { dtype = "uint8" })
    assert.same(
      { "adbecf", "def", "cbafed" },
      { t:t():tobytes(), t[2]:tobytes(), t:flip(2):tobytes() }
    )
    assert.equal("bebe", t:select(2, 2):expand(2, 2):tobytes())
    assert.same({ { 99, 102 }, { 97, 100 } }, t:t():slice(1, 3, 1, -2):totable())
    assert.equal(102, t[{ { 2, 2 }, { 3, 3 } }]:item())
  end)

  it("are filled through a view, and nowhere else", function()
    local t = matrix()
    local columns, row = t:slice(2, 4, 1, -2), t[2]
    assert.equal(columns, columns:fill_(-1))
    assert.equal(row, row:zero_())
    assert.same({ { 1, -1, 3, -1 }, { 0, 0, 0, 0 }, { 9, -1, 11, -1 } }, t:totable())
  end)

  it("are filled at every length around a vector's", function()
    for _, dtype in ipairs { "uint8", "int16", "float32", "float64" } do
      local zero, seven = model.convert(0, dtype, dtype), model.convert(7, dtype, dtype)
      for length = 0, 130 do
        local t = lt.zeros(length + 2, { dtype = dtype })
        t:narrow(1, 2, length):fill_(7)
        model.check_bytes(zero .. seven:rep(length) .. zero, t, dtype .. " of " .. length)
      end
    end
  end)
end)
