local compute = require "spec.support.compute"
local lt = require "luatensor"

-- stylua: ignore
describe("a reduction", function()
  compute.gives {
    { "{ t:sum(), t:prod(), t:mean(), t:min(), t:max(), t:var() }", { 21, 720, 3.5, 1, 6, 3.5 } },
    { "{ v:argmin(), v:argmax(), t:t():argmax(), scalar:argmax() }", { 2, 1, 6, 1 } },
    { "{ mask:any(), mask:all(), mask:sum(), mask:max() }", { true, false, 2, true } },
    { "{ empty:sum(), empty:prod(), empty:mean() }", { 0, 1, "nan" } },
    { "{ empty:any(), empty:all(), empty:norm() }", { false, true, 0 } },
    { "{ v:std(), t:var { correction = 0 }, scalar:var() }", { 1, 2.9167, "nan" } },
    { "{ v:norm(), v:norm { p = 1 }, v:norm { p = -inf } }", { 3.7417, 6, 1 } },
    { "t:sum(1)", { 5, 7, 9 }, "float32" },
    { "t:sum(-1, { keepdim = true })", { { 6 }, { 15 } }, "float32" },
    { "t:sum { 1, 2 }", 21, "float32" },
    { "t:sum { keepdim = true }", { { 21 } }, "float32" },
    { "t:sum { out = scalar }", 21, "float32" },
    { "t:max(2)", { 3, 6 }, "float32" },
    { "select(2, t:max(2)) == nil", true },
    { "empty:sum(1)", { 0, 0, 0 }, "float32" },
    { "empty:max(2)", {}, "float32" },
    { "T({ 200, 200 }, 'uint8'):sum(1)", 400, "int64" },
    { "ints:sum(2, { dtype = 'float64' })", { 6, 15 }, "float64" },
    { "ints:mean(1)", { 2.5, 3.5, 4.5 }, "float64" },
    { "ints:var(2)", { 1, 1 }, "float64" },
    { "T { { 1, 5, 5 }, { 2, 2, 1 } }:argmax(2)", { 2, 1 }, "int64" },
    { "t:cumsum()", { { 1, 3, 6 }, { 4, 9, 15 } }, "float32" },
    { "ints:cumsum(1)", { { 1, 2, 3 }, { 5, 7, 9 } }, "int64" },
    { "T { { 1000, 1000 }, { -inf, 0 } }:softmax()", { { 0.5, 0.5 }, { 0, 1 } }, "float32" },
    { "{ t:equal(ints), t:equal(t + 1), v:equal(expanded) }", { true, false, false } },
    { "{ t:allclose(t + 1e-6), t:allclose(t + 1), t:allclose(t + 1, { atol = 1 }) }",
      { true, false, true } },
    { "{ T(nan):equal(T(nan)), T(nan):allclose(T(nan), { equal_nan = true }) }", { false, true } },
  }

  if _VERSION >= "Lua 5.3" then
    compute.gives {
      { "{ math.type(ints:sum()), math.type(t:sum()) }", { "integer", "float" } },
      { "T({ 2 ^ 53, 1 }, 'int64'):sum() - (1 << 53)", 1 },
    }
  elseif rawget(_G, "jit") then
    compute.gives { { "tostring(T({ 2 ^ 53, 1 }, 'int64'):sum())", "9007199254740993LL" } }
  else
    compute.refuses { { "sum", "T({ 2 ^ 53, 1 }, 'int64'):sum()", "9007199254740993" } }
  end
end)

-- stylua: ignore
describe("the target of a reduction", function()
  compute.gives {
    { "t:sum(1, { out = t[2] }) and t", { { 1, 2, 3 }, { 5, 7, 9 } }, "float32" },
    { "t:var(2, { out = t:select(2, 1) }) and t", { { 1, 2, 3 }, { 1, 5, 6 } }, "float32" },
    { "t:argmin(1, { out = t[1] })", { 1, 1, 1 }, "float32" },
    { "v:cumsum { out = v:flip(1) } and v", { 6, 4, 3 }, "float32" },
    { "v:softmax { out = v }", { 0.66524, 0.090031, 0.24473 }, "float32" },
    { "empty:prod(1, { out = v })", { 1, 1, 1 }, "float32" },
  }

  it("is all the memory that the plain ones need at a moderate size", function()
    local t = lt.range(1, 120000):view(400, 300)
    for _, op in ipairs { "sum", "mean", "prod", "min", "max", "norm" } do
      for dim = 1, 2 do
        local out = lt.zeros(t:size(3 - dim), 2):select(2, 1)
        assert(compute.pcall_without_memory(function() t[op](t, dim, { out = out }) end))
        compute.assert_same_bits(t[op](t, dim), out, op)
      end
    end
  end)
end)

-- stylua: ignore
describe("bad input to a reduction", function()
  compute.refuses {
    { "max", "empty:max()", "no elements", "(0, 3)" },
    { "min", "empty:min(1, { out = v })", "no elements", "(0, 3)" },
    { "argmax", "empty:argmax()", "no elements" },
    { "argmin", "t:argmin { 1, 2 }", "(1, 2)" },
    { "sum", "t:sum(0)", "dimension 0", "start at 1" },
    { "sum", "t:sum(3)", "dimension 3", "2 dimensions" },
    { "sum", "t:sum(1.5)", "1.5" },
    { "sum", "t:sum { 2, -1 }", "repeated" },
    { "sum", "t:sum { 1, keepdim = true }", "options" },
    { "sum", "t:sum(1, 2)", "options", "2" },
    { "sum", "t:sum(1, {}, 3)", "too many" },
    { "sum", "t:sum { keepdims = true }", '"keepdims"', "keepdim" },
    { "sum", "t:sum { keepdim = 1 }", "keepdim", "1" },
    { "sum", "t:sum { dtype = 'bool' }", "bool" },
    { "sum", "t:sum(2, { out = v })", "(2)", "(3)" },
    { "sum", "t:sum(1, { out = ints[1] })", "float32", "int32" },
    { "sum", "t:sum(1, { out = readonly[1] })", "read-only" },
    { "sum", "t:sum(2, { out = expanded:select(2, 1) })", "overlaps itself" },
    { "sum", "t:sum(1, { out = freed })", "freed" },
    { "sum", "lt.sum(freed)", "freed" },
    { "sum", "revoked:sum()", "revoked" },
    { "sum", "cut:sum(1, { out = v })", "storage" },
    { "sum", "lt.sum { 1, 2 }", "tensor", "table" },
    { "max", "t:max(t)", "dimension", "tensor" },
    { "mean", "ints:mean { dtype = 'int32' }", "int32" },
    { "var", "t:var { correction = '1' }", "correction", '"1"' },
    { "var", "t:var { p = 2 }", '"p"' },
    { "norm", "t:norm { p = nan }", "nan" },
    { "cumsum", "t:cumsum(3)", "dimension 3" },
    { "cumsum", "t:cumsum { out = ints }", "float32", "int32" },
    { "cumsum", "t:cumsum { out = readonly }", "read-only" },
    { "softmax", "t:softmax { out = expanded }", "overlaps itself" },
    { "softmax", "t:softmax { out = v }", "(2, 3)", "(3)" },
    { "softmax", "scalar:softmax()", "0 dimensions" },
    { "equal", "t:equal(1)", "tensor", "1" },
    { "equal", "t:equal(revoked)", "revoked" },
    { "equal", "t:equal(t, t)", "too many" },
    { "allclose", "t:allclose(t:t())", "(2, 3)", "(3, 2)" },
    { "allclose", "t:allclose(t, { rtol = -1 })", "rtol", "-1" },
    { "allclose", "scalar:expand(2 ^ 32, 1):allclose(T(1):expand(2 ^ 32))", "too large" },
  }

  compute.survives_finalizers {
    "t:sum(2)",
    "t:mean()",
    "t:var(2, { out = u:select(2, 1) })",
    "t:argmax(1)",
    "t:cumsum(1)",
    "t:softmax { out = u }",
    "t:equal(u)",
    "t:allclose(u, { rtol = 1000 })",
  }
end)

describe("the accuracy of a reduction", function()
  local function assert_within(tolerance, expected, actual, context)
    assert.near(expected, actual, tolerance * expected, context)
  end

  -- One running float32 total would be off by several percent.
  it("holds for long float32 sums in any layout", function()
    local t = lt.full({ 2 ^ 21 }, 0.1)
    local tenth = t[1]
    -- stylua: ignore
    for name, case in pairs {
      whole = { t, 1 }, stepped = { t:slice(1, 1, -1, 2), 1 }, rows = { t:view(2, -1), 2 },
      columns = { t:view(-1, 2), 1 }, middle = { t:view(2, -1, 4), 2 },
      wide = { t:view(-1, 256), 1 }, broadcast = { t:narrow(1, 1, 3):expand(2 ^ 20, 3), 1 },
    } do
      local view, dim = case[1], case[2]
      assert_within(1e-6, tenth * view:size(dim), view:sum(dim):max(), name)
      assert_within(1e-6, tenth, view:mean(dim):min(), name)
    end
    assert_within(1e-6, tenth * 2 ^ 10.5, t:norm())
    assert_within(1e-6, tenth ^ 2 * 2 ^ 21, t:dot(t))
    assert_within(1e-7, tenth * 2 ^ 21, t:cumsum { out = t }[-1])
    t:free()
  end)

  it("holds for float32 ones past the 2^24 where adding one stalls", function()
    assert.equal(2 ^ 25, lt.ones(1024):expand(2 ^ 15, 1024):sum())
  end)

  for _, dtype in ipairs { "float16", "bfloat16" } do
    it("comes from accumulating " .. dtype .. " in float32", function()
      local ones = lt.ones({ 8192, 2 }, { dtype = dtype })
      local column = ones:select(2, 1)
      assert.same({ 16384, 8192, 8192, 8192, 128, 1 / 8192 }, {
        ones:sum(),
        ones:sum(1)[2],
        column:dot(column),
        column:cumsum()[-1],
        ones:norm(),
        column:softmax()[1],
      })
      local large = ones * 2 ^ 15 -- whose sum and square are too large for float16
      assert.same(
        { 2 ^ 15, 0, 2 ^ 15 },
        { large:mean(), large:var(), large[{ 1, { 1, 1 } }]:norm() }
      )
    end)
  end

  it("holds for the variance round a large mean", function()
    for dtype, mean in pairs { float32 = 2 ^ 23, float64 = 1e15, int64 = 1e15 } do
      local t = (lt.tensor({ -1, 0, 1 }, { dtype = dtype }) + mean):expand(2, 3)
      assert.same({ { 1, 1 }, { 1, 1 } }, { t:var(2):totable(), t:std(2):totable() }, dtype)
    end
    local long = lt.range(1, 100000) % 2 + 1e6
    assert.equal(0.25, long:var { correction = 0 })
  end)

  it("keeps a NaN wherever it stands", function()
    for _, dtype in ipairs { "float16", "float32", "float64" } do
      for _, length in ipairs { 2, 3, 7, 33, 70, 600, 70000 } do
        for _, at in ipairs { 1, math.ceil(length / 2), length - 1, length } do
          local rows = lt.ones({ 2, length }, { dtype = dtype }):set(2, at, 0 / 0)
          local row, columns = rows[2], rows:t():clone()
          local found = { row:argmin(), row:argmax(), columns:argmax(1)[2] }
          for _, op in ipairs { lt.min, lt.max } do
            for _, value in ipairs { op(row), op(rows, 2)[2], op(columns, 1)[2] } do
              found[#found + 1] = value ~= value
            end
          end
          local context = ("%s, %d of %d"):format(dtype, at, length)
          assert.same({ at, at, at, true, true, true, true, true, true }, found, context)
        end
      end
    end
  end)
end)

describe("the bits of a sum", function()
  it("are the same for a small tensor whichever way it is asked for", function()
    lt.manual_seed(3)
    for _, length in ipairs { 1, 5, 9, 31, 100, 512 } do
      local t = lt.randn(length)
      assert.same({ t:sum(), t:sum() }, { t:sum(1):item(), t:expand(3, length):clone():sum(2)[2] })
    end
  end)

  it("are the same on every instruction set", function()
    local script = [[
      lt.manual_seed(4)
      local t = lt.rand(301, 333) - 0.5
      local found = ("%.17g %.17g %.17g %.17g"):format(t:sum(), t:var(), t:sum(1)[7], t:sum(2)[7])
    ]]
    local found = require("native").run(script .. "return found")
    for _, level in ipairs { "baseline", "avx2" } do
      compute.prints(found, script .. "io.write(found)", "LUATENSOR_SIMD=" .. level)
    end
  end)
end)

describe("a chosen dtype", function()
  it("converts each element before it is summed", function()
    local t = lt.tensor { -1, 2 }
    assert.same({ 2, 0 }, { t:sum { dtype = "uint8" }, t:prod { dtype = "uint8" } })
  end)
end)

describe("in place", function()
  it("cumsum_ and softmax_ give what the plain forms do", function()
    for _, name in ipairs { "cumsum", "softmax" } do
      for dim = 1, 2 do
        local t = lt.range(1, 6):view(2, 3)
        local expected = t[name](t, dim):totable()
        assert.equal(t, t[name .. "_"](t, dim))
        assert.same(expected, t:totable())
      end
    end
  end)
end)

describe("a NaN that is chosen", function()
  -- LuaJIT keeps its type tags in other NaNs, and an FFI pointer would load one as it is.
  it("keeps its own bits", function()
    for _, dtype in ipairs { "float32", "float64" } do
      local nan = lt.full({ 1, 70 }, 0 / 0, { dtype = dtype })
      local bits = nan:tobytes()
      assert.equal(bits, nan:clamp(-1, 1):tobytes())
      assert.equal(bits, lt.cat({ nan, -lt.ones_like(nan) }):max(1):tobytes())
    end
  end)
end)

describe("argmin and argmax of short rows", function()
  local function first_extreme(row, sign)
    local place = 1
    for x, value in ipairs(row) do
      if value ~= value then
        return x
      end
      place = sign * value > sign * row[place] and x or place
    end
    return place
  end

  for _, dtype in ipairs { "bool", "uint8", "int16", "int64", "float32", "float64" } do
    it("give the first of equals, or the first NaN, in " .. dtype, function()
      for width = 2, 66 do
        local height = ({ 3, 31, 32, 33, 75 })[width % 5 + 1]
        local t = lt.randint(0, 9, { height, width }):to(dtype)
        if dtype:find "float" then
          t:masked_fill_(lt.rand(height, width):lt(0.5 / width), 0 / 0)
        end
        local least, most = {}, {}
        for y, row in ipairs(t:to("float64"):totable()) do
          least[y], most[y] = first_extreme(row, -1), first_extreme(row, 1)
        end
        assert.same({ least, most }, { t:argmin(2):totable(), t:argmax(2):totable() })
      end
    end)
  end
end)
