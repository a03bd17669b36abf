local compute = require "spec.support.compute"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"

-- Philox4x32-10 in arithmetic that stays below 2^53, which every Lua does exactly.
local function xor(a, b)
  local result = 0
  for bit = 0, 31 do
    result = result + (math.floor(a / 2 ^ bit) + math.floor(b / 2 ^ bit)) % 2 * 2 ^ bit
  end
  return result
end

local function multiply(a, b)
  local upper, lower = math.floor(a / 2 ^ 16) * b, a % 2 ^ 16 * b
  local low = upper % 2 ^ 16 * 2 ^ 16 + lower
  return math.floor(upper / 2 ^ 16) + math.floor(low / 2 ^ 32), low % 2 ^ 32
end

local function philox(x, key0, key1)
  for _ = 1, 10 do
    local high0, low0 = multiply(x[1], 0xD2511F53)
    local high1, low1 = multiply(x[3], 0xCD9E8D57)
    x = { xor(xor(high1, x[2]), key0), low1, xor(xor(high0, x[4]), key1), low0 }
    key0, key1 = (key0 + 0x9E3779B9) % 2 ^ 32, (key1 + 0xBB67AE85) % 2 ^ 32
  end
  return x
end

local function top_bits(words)
  local fractions = {}
  for i, word in ipairs(words) do
    fractions[i] = math.floor(word / 2 ^ 8) / 2 ^ 24
  end
  return fractions
end

describe("the generator", function()
  -- The known answers in these two specs are from Random123's tests/kat_vectors.
  it("starts seed 0 with Philox's block for a zero key and counter", function()
    local block = { 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8 }
    lt.manual_seed(0)
    assert.same(top_bits(block), lt.rand(4):totable())
    lt.manual_seed(0)
    assert.same({ block[2], block[4] }, lt.randint(0, 2 ^ 32 - 1, { 2 }):totable())
    lt.manual_seed(0)
    local double = lt.rand({}, { dtype = "float64" }):item()
    assert.equal(block[2] / 2 ^ 32 + math.floor(block[1] / 2 ^ 11) / 2 ^ 53, double)
  end)

  it("takes the seed as its key, and counts blocks and draws, on every Lua", function()
    assert.same(
      { 0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1 },
      philox({ 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344 }, 0xa4093822, 0x299f31d0)
    )
    for seed, key in pairs {
      [42] = { 42, 0 },
      [2 ^ 40 + 7] = { 7, 2 ^ 8 },
      [2 ^ 63] = { 0, 2 ^ 31 },
      [-1] = { 2 ^ 32 - 1, 2 ^ 32 - 1 },
    } do
      lt.manual_seed(seed)
      for draw = 0, 1 do
        local blocks = lt.rand(5001, 4)
        for _, block in ipairs { 0, 128, 5000 } do
          local expected = top_bits(philox({ block, 0, draw, 0 }, key[1], key[2]))
          assert.same(expected, blocks[block + 1]:totable())
        end
      end
    end
  end)

  -- stylua: ignore
  for name, draw in pairs {
    rand = lt.rand, randn = lt.randn,
    randint = function(shape, options) return lt.randint(1, 100, shape, options) end,
  } do
    it("gives " .. name .. " the same start whatever the size", function()
      for _, dtype in ipairs { "float16", "float32", "float64" } do
        lt.manual_seed(6)
        local long = draw({ 2000 }, { dtype = dtype })
        for _, length in ipairs { 0, 1, 31, 33, 513 } do
          lt.manual_seed(6.0)
          compute.assert_same_bits(long:narrow(1, 1, length), draw({ length }, { dtype = dtype }))
        end
      end
    end)
  end

  it("is not moved by a refused call, or by another state", function()
    lt.manual_seed(7)
    local expected = lt.rand(4)
    lt.manual_seed(7)
    assert.is_false(pcall(lt.randint, 2, 1, { 4 }) or pcall(lt.manual_seed, 0.5))
    assert.is_false((compute.pcall_without_memory(function()
      lt.rand(4)
    end)))
    native.run "lt.manual_seed(8) lt.rand(4)"
    compute.assert_same_bits(expected, lt.rand(4))
  end)

  it("differs between states", function()
    local draw = "return lt.rand(8):tobytes()"
    assert.are_not.equal(native.run(draw), native.run(draw))
  end)

  it("differs between forked children, until it is seeded", function()
    if helpers.is_windows then
      return pending "Windows has no fork"
    end
    -- The child can only answer yes or no, so it writes its draw to a file.
    local script = [[
      local function child_agrees()
        local file = io.tmpfile()
        assert(native.fork(function() return file:write(lt.rand(8):tobytes()) and file:flush() end))
        file:seek "set"
        return file:read "*a" == lt.rand(8):tobytes()
      end
      lt.rand(1)
      print(child_agrees())
      lt.manual_seed(1)
      print(child_agrees())
    ]]
    compute.prints("false\ntrue\n", script)
  end)
end)

-- The seeds are fixed, and the bounds are about five standard errors.
describe("the distribution", function()
  local COUNT = 100000

  local function share(mask)
    return mask:sum() / mask:numel()
  end

  local function correlation_of_neighbours(t)
    local centred = t - t:mean()
    return (centred:slice(1, 1, -2) * centred:slice(1, 2, -1)):mean() / t:var()
  end

  for _, dtype in ipairs { "float16", "bfloat16", "float32", "float64" } do
    it("of rand is uniform and below 1 in " .. dtype, function()
      lt.manual_seed(9)
      local t = lt.rand({ COUNT }, { dtype = dtype }):to "float64"
      assert.is_true(t:min() >= 0 and t:max() < 1)
      for _, bound in ipairs { 0.125, 0.5, 0.875 } do
        assert.near(bound, share(t:lt(bound)), 0.008)
      end
      assert.near(0, correlation_of_neighbours(t), 0.016)
    end)

    it("of randn is normal in " .. dtype, function()
      lt.manual_seed(10)
      local t = lt.randn({ COUNT }, { dtype = dtype }):to "float64"
      assert.near(0, t:mean(), 0.016)
      assert.near(1, t:var(), 0.023)
      assert.near(0.6827, share(t:abs():lt(1)), 0.008)
      assert.near(0.0027, share(t:abs():gt(3)), 0.0009)
      assert.near(0, correlation_of_neighbours(t), 0.016)
    end)
  end

  it("of randint includes both ends evenly, in every dtype", function()
    lt.manual_seed(11)
    for _, dtype in ipairs(helpers.dtypes) do
      local low, high = dtype:find "^u" and 3 or -2, dtype:find "^u" and 8 or 3
      if dtype == "bool" then
        low, high = 0, 1
      end
      local t = lt.randint(low, high, { 10000 }, { dtype = dtype }):to "int64"
      assert.same({ low, high }, { t:min(), t:max() }, dtype)
      for value = low, high do
        assert.near(1 / (high - low + 1), share(t:eq(value)), 0.025, dtype)
      end
    end
  end)

  -- Taking a remainder would put half of the values in the first third.
  it("of randint has no bias over wide ranges", function()
    lt.manual_seed(12)
    for _, third in ipairs { 2 ^ 30, 2 ^ 40, 2 ^ 62 } do
      local t = lt.randint(0, 3 * third, { 10000 }, { dtype = "uint64" })
      assert.is_true(t:le(3 * third):all())
      assert.near(1 / 3, share(t:lt(third)), 0.025)
      assert.near(1 / 2, share((t % 2):eq(0)), 0.025)
    end
  end)

  local whole_range = helpers.ffi and "-2 ^ 63, 9223372036854775807LL"
    or _VERSION >= "Lua 5.3" and "math.mininteger, math.maxinteger"
  if whole_range then
    local signs = "lt.manual_seed(13) or lt.randint(%s, { 100 }):lt(0):to('int8'):var() > 0.2"
    compute.gives { { signs:format(whole_range), true } }
  end
end)

-- stylua: ignore
describe("a random constructor", function()
  compute.gives {
    { "lt.randint(-5, -5, { 2 })", { -5, -5 }, "int64" },
    { "{ lt.rand(2, 0):shape(), lt.randn {}:shape() }", { { 2, 0 }, {} } },
    { "{ lt.rand(1):dtype(), lt.randn(1):dtype() }", { "float32", "float32" } },
  }

  compute.refuses {
    { "rand", "lt.rand()", "shape", "nil" },
    { "rand", "lt.rand(2, -1)", "(2, -1)" },
    { "rand", "lt.rand(2, { dtype = 'int32' })", "int32", "randint" },
    { "rand", "lt.rand(2, { seed = 1 })", '"seed"' },
    { "randn", "lt.randn(2, { dtype = 'bool' })", "bool" },
    { "randn", "lt.randn(2 ^ 48)", "out of memory" },
    { "randint", "lt.randint(5, 4, { 1 })", "5", "4", "empty" },
    { "randint", "lt.randint(5, { 1 })", "high", "table" },
    { "randint", "lt.randint(1, 5, 3)", "shape", "table" },
    { "randint", "lt.randint(0.5, 5, { 1 })", "0.5" },
    { "randint", "lt.randint(0, nan, { 1 })", "nan" },
    { "randint", "lt.randint(0, 2 ^ 63, { 1 })", "9223372036854775808", "int64" },
    { "randint", "lt.randint(0, 256, { 1 }, { dtype = 'uint8' })", "256", "uint8" },
    { "randint", "lt.randint(0, 2049, { 1 }, { dtype = 'float16' })", "2049", "float16" },
    { "manual_seed", "lt.manual_seed()", "nil" },
    { "manual_seed", "lt.manual_seed(0.5)", "0.5" },
    { "manual_seed", "lt.manual_seed(2 ^ 64)", "18446744073709551616" },
    { "manual_seed", "lt.manual_seed('1')", '"1"' },
    { "manual_seed", "lt.manual_seed(1, 2)", "too many" },
  }
end)
