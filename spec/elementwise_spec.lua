local compute = require "spec.support.compute"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local load = rawget(_G, "loadstring") or load
local assert_same_bits = compute.assert_same_bits

local function words(text)
  return text:gmatch "%S+"
end

-- stylua: ignore
describe("an elementwise op", function()
  compute.gives {
    { "t:add(v)", { { 4, 3, 5 }, { 7, 6, 8 } }, "float32" },
    { "lt.sub(10, v)", { 7, 9, 8 }, "float32" },
    { "v:view(3, 1):mul(T { 1, 10 })", { { 3, 30 }, { 1, 10 }, { 2, 20 } }, "float32" },
    { "v:add_scaled(v, 0.5)", { 4.5, 1.5, 3 }, "float32" },
    { "v:lerp(T { 5, 5, 5 }, T { 0, 0.25, 1 })", { 3, 2, 5 }, "float32" },
    { "T({ -2, 0, 3 }, 'int8'):sign()", { -1, 0, 1 }, "int8" },
    { "T { 0.5, 1.5, 2.5, -2.5 }:round()", { 0, 2, 2, -2 }, "float32" },
    { "T { 0, 1, -inf }:exp()", { 1, 2.7183, 0 }, "float32" },
    { "T { 1, 0, -1 }:log()", { 0, -math.huge, "nan" }, "float32" },
    { "T { -1000, 0, 1000 }:sigmoid()", { 0, 0.5, 1 }, "float32" },
    { "T { 1, inf, nan }:isfinite()", { true, false, false }, "bool" },
    { "T { 0.5, 0, nan }:logical_and(2)", { true, false, true }, "bool" },
    { "lt.where(mask, v, 0)", { 3, 0, 2 }, "float32" },
    { "v:clamp(1.5, 2.5)", { 2.5, 1.5, 2 }, "float32" },
    { "v:clamp(2)", { 3, 2, 2 }, "float32" },
    { "v:clamp_(nil, 2)", { 2, 1, 2 }, "float32" },
    { "v:clamp(2, { out = t[1] })", { 3, 2, 2 }, "float32" },
    { "v:clamp(nil, 2, { out = t[1] })", { 2, 1, 2 }, "float32" },
    { "(empty + v):shape()", { 0, 3 } },
    { "scalar + scalar", 4, "float32" },
    { "rawequal(v:add_(1), v) and rawequal(t:neg { out = t }, t)", true },
    { "ints[1]:add(1, { out = v })", { 2, 3, 4 }, "float32" },
    { "v:gt_(1)", { 1, 0, 1 }, "float32" },
  }
end)

-- stylua: ignore
describe("a Lua number", function()
  compute.gives {
    { "T({ 1 }, 'uint8') + 2.0", { 3 }, "uint8" },
    { "T({ 1 }, 'float16') * 1e10", { math.huge }, "float16" },
    { "T({ 1 }, 'float64') + 2 ^ 40", { 2 ^ 40 + 1 }, "float64" },
    { "T { 0.1 }:eq(0.1)", { true }, "bool" },
    { "ints[1] / 2", { 0.5, 1, 1.5 }, "float32" },
    { "ints[1] / 0.5", { 2, 4, 6 }, "float32" },
    { "lt.where(mask, 1, 0)", { 1, 0, 1 }, "float32" },
    { "lt.where(mask, false, true)", { false, true, false }, "bool" },
  }

  it("is compared exactly with integers, on either side", function()
    local tests = { eq = "==", ne = "~=", lt = "<", le = "<=", gt = ">", ge = ">=" }
    local numbers = {
      0 / 0, 1 / 0, -1 / 0, 1e300, 2 ^ 64, 2 ^ 63, -2 ^ 63, 2 ^ 24, 2 ^ 24 + 0.5, 2 ^ 24 + 1,
      -129, -128.5, -128, -1, -0.5, 0, 0.5, 1, 127, 127.5, 128, 255, 255.5, 256,
    }
    for dtype, values in pairs {
      uint8 = { 0, 1, 255 }, int8 = { -128, -1, 0, 127 }, int32 = { -1, 2 ^ 24, 2 ^ 24 + 1 },
      int64 = { -2 ^ 63, 0, 2 ^ 24 + 1 }, uint64 = { 0, 2 ^ 24 + 1, 2 ^ 63 },
    } do
      local t = lt.tensor(values, { dtype = dtype })
      for op, operator in pairs(tests) do
        local holds = assert(load("local a, b = ...; return a " .. operator .. " b"))
        for _, number in ipairs(numbers) do
          local left, right = lt[op](t, number):totable(), lt[op](number, t):totable()
          for i, value in ipairs(values) do
            if left[i] ~= holds(value, number) or right[i] ~= holds(number, value) then
              error(("%s of %s %s and %s"):format(op, dtype, value, number))
            end
          end
        end
      end
    end
  end)
end)

-- stylua: ignore
describe("integer arithmetic", function()
  compute.gives {
    { "T({ 127, -128 }, 'int8') + 1", { -128, -127 }, "int8" },
    { "-T({ 1, 0 }, 'uint8')", { 255, 0 }, "uint8" },
    { "T({ 65535 }, 'uint16') * 65535", { 1 }, "uint16" },
    { "T({ 7, -7 }, 'int32'):floor_div(2)", { 3, -4 }, "int32" },
    { "T({ 7, -7 }, 'int32') % -2", { -1, -1 }, "int32" },
    { "ints[1] / 0", { math.huge, math.huge, math.huge }, "float32" },
    { "(T({ 2 ^ 53 }, 'int64') + 1):gt(2 ^ 53)", { true }, "bool" },
    { "(T({ 2 ^ 63 }, 'uint64') - 1):lt(2 ^ 63)", { true }, "bool" },
    { "T({ -1 }, 'int64'):lt(T({ 0 }, 'uint64') - 1)", { true }, "bool" },
    { "T({ 1, -1 }, 'int32'):bitwise_left_shift(32)", { 0, 0 }, "int32" },
    { "T({ 1, -1 }, 'int32'):bitwise_right_shift(99)", { 0, -1 }, "int32" },
  }

  -- The processor traps on both of these.
  for dtype in words "int8 int16 int32 int64" do
    it("divides " .. dtype .. " by a zero element, and its lowest value by -1", function()
      local lowest = -2 ^ (dtype:match "%d+" - 1)
      local a = lt.tensor({ 5, lowest }, { dtype = dtype })
      local b = lt.tensor({ 0, -1 }, { dtype = dtype })
      assert.same({ { 0, lowest }, { 0, 0 } }, { a:floor_div(b):totable(), (a % b):totable() })
    end)
  end
end)

describe("promotion", function()
  -- The last is the result when the second has no dimensions.
  for case in
    ([[
      bool uint8 uint8 uint8
      uint8 int8 int16 uint8
      uint16 int16 int32 uint16
      uint32 int8 int64 uint32
      uint64 int64 float64 uint64
      int32 int64 int64 int32
      int64 float16 float16 float16
      float16 bfloat16 float32 float16
      float32 float64 float64 float32
    ]]):gmatch "%w[^\n]+"
  do
    it("follows " .. case, function()
      local first, second, result, with_scalar = case:match "(%w+) (%w+) (%w+) (%w+)"
      local a, b = lt.ones({ 1 }, { dtype = first }), lt.ones({ 1 }, { dtype = second })
      local scalar = lt.ones({}, { dtype = second })
      assert.same(
        { result, result, with_scalar, with_scalar },
        { (a * b):dtype(), (b * a):dtype(), (a * scalar):dtype(), (scalar * a):dtype() }
      )
    end)
  end
end)

-- stylua: ignore
describe("an operator", function()
  compute.gives {
    { "1 + v * 2 - v / 2", { 5.5, 2.5, 4 }, "float32" },
    { "6 / v", { 2, 6, 3 }, "float32" },
    { "-v % 2.5", { 2, 1.5, 0.5 }, "float32" },
    { "7 % ints[1]", { 0, 1, 1 }, "int32" },
    { "v ^ 2 + 2 ^ v", { 17, 3, 8 }, "float32" },
    { "{ t == t, t == t:clone(), t == t:view(2, 3), t == 1 }", { true, false, false, false } },
  }

  if _VERSION >= "Lua 5.3" then
    compute.gives {
      { "-v // 2", { -2, -1, -1 }, "float32" },
      { "7 // ints[1]", { 7, 3, 2 }, "int32" },
      { "(ints[1] & 1 | 4) ~ 1", { 4, 5, 4 }, "int32" },
      { "1 << ints[1] >> 1", { 1, 2, 4 }, "int32" },
      { "~mask", { false, true, false }, "bool" },
      { "T({ 0 }, 'int64') + math.maxinteger - (math.maxinteger - 1)", { 1 }, "int64" },
      { "T({ 2 ^ 53 }, 'int64'):lt((1 << 53) + 1)", { true }, "bool" },
    }
  end

  if helpers.ffi then
    compute.gives {
      { "T({ 0 }, 'uint64') + 18446744073709551615ULL + 3", { 2 }, "uint64" },
      { "T({ 2 ^ 53 }, 'int64'):lt(9007199254740993LL)", { true }, "bool" },
    }
  end

  it("does not order a tensor and a number", function()
    local t = lt.ones(1)
    helpers.raises(function() return t < 1 end, "compare")
    helpers.raises(function() return 1 <= t end, "compare")
  end)
end)

-- stylua: ignore
describe("NaN", function()
  compute.gives {
    { "T { nan, 1 }:minimum(T { 1, nan })", { "nan", "nan" }, "float32" },
    { "T { nan, 1 }:maximum(T { 1, nan })", { "nan", "nan" }, "float32" },
    { "T({ nan, 5 }, 'float16'):clamp(0, 1)", { "nan", 1 }, "float16" },
    { "T { 1, 1 }:clamp(T { nan, 0 }, T { 2, nan })", { "nan", "nan" }, "float32" },
    { "T { nan, -1 }:relu()", { "nan", 0 }, "float32" },
  }
end)

-- stylua: ignore
describe("bad input to an elementwise op", function()
  compute.refuses {
    { "add", "t:add(t:t())", "(2, 3)", "(3, 2)", "broadcast" },
    { "add", "local _ = t + empty", "(2, 3)", "(0, 3)" },
    { "add", "local _ = t + '1'", '"1"' },
    { "add", "t:add { 1, 2, 3 }", "table" },
    { "add", "t:add()", "nil" },
    { "add", "lt.add(1, 2)", "tensor" },
    { "add", "t:add(t:storage())", "storage" },
    { "add", "t:add(1, 2)", "options", "2" },
    { "add", "t:add(1, { alpha = 2 })", '"alpha"', "out" },
    { "add", "t:add(1, { out = t }, 3)", "too many", "3" },
    { "add", "t:add(1, { out = 5 })", "tensor", "5" },
    { "add", "t:add(1, { out = v })", "(2, 3)", "(3)" },
    { "add", "v:add(1, { out = t })", "(3)", "(2, 3)" },
    { "add", "t:add(1, { out = ints })", "float32", "int32" },
    { "add", "ints[1]:add(1, { out = mask })", "int32", "bool" },
    { "add", "t:add(1, { out = readonly })", "read-only" },
    { "add", "t:add(1, { out = expanded })", "overlaps itself" },
    { "add", "t:add(1, { out = freed })", "freed" },
    { "add", "t:add(1, { out = revoked })", "revoked" },
    { "add", "t:add(1, { out = cut })", "storage" },
    { "add", "local _ = ints + 0.5", "0.5", "int32", 'to("float32")' },
    { "add", "local _ = ints + 2 ^ 31", "2147483648", "int32" },
    { "add", "local _ = ints + nan", "nan", "int32" },
    { "add", "local _ = T({ 1 }, 'uint8') + -1", "-1", "uint8" },
    { "add", "local _ = scalar:expand(2 ^ 32, 1) + scalar:expand(2 ^ 32)", "too large" },
    { "add", "local _ = scalar:expand(2 ^ 48) + 1", "out of memory" },
    { "add_", "v:add_(t)", "(2, 3)", "(3)" },
    { "add_", "ints:add_(t)", "float32", "int32" },
    { "add_", "t:add_(1, 2)", "too many" },
    { "add_", "t:add_(1, { out = t })", "too many" },
    { "add_", "lt.add_(1, t)", "tensor", "1" },
    { "add_", "readonly:add_(1)", "read-only" },
    { "add_", "expanded:add_(1)", "overlaps itself" },
    { "add_", "v:unfold(1, 2, 1):add_(1)", "overlaps itself" },
    { "add_", "t:add_(freed)", "freed" },
    { "add_", "t:add_(revoked)", "revoked" },
    { "add_", "t:add_(cut)", "storage" },
    { "add_", "lt.add_(freed, 1)", "freed" },
    { "add_scaled_", "ints:add_scaled_(ints, 0.5)", "0.5", "int32" },
    { "add_scaled_", "t:add_scaled_(t)", "nil" },
    { "neg", "local _ = -revoked", "revoked" },
    { "neg", "local _ = -mask", "bool" },
    { "sub", "local _ = mask - mask", "bool" },
    { "div_", "ints:div_(1)", "float32", "int32" },
    { "sqrt_", "ints:sqrt_()", "float32", "int32" },
    { "mod", "local _ = ints % 0", "int32", "zero" },
    { "floor_div_", "ints:floor_div_(0)", "int32", "zero" },
    { "pow", "local _ = ints ^ -1", "-1", "int32" },
    { "pow_", "ints:pow_(0.5)", "0.5", "int32" },
    { "bitwise_and", "t:bitwise_and(1)", "float32" },
    { "clamp", "t:clamp()", "minimum", "maximum" },
    { "clamp_", "ints:clamp_(0, 2.5)", "2.5", "int32" },
    { "clamp_", "t:clamp_(0, 1, 2)", "too many" },
    { "where", "lt.where(t, 1, 2)", "bool", "float32" },
    { "where", "lt.where(mask, t, t:t())", "(2, 3)", "(3, 2)" },
    { "compare", "local _ = t < t", "no order" },
    { "compare", "local _ = t >= ints", "no order" },
  }

  compute.survives_finalizers {
    "t + u",
    "t:t():exp()",
    "t:lerp(u, 0.25)",
    "lt.where(t:gt(100), t, u)",
    "t:add_scaled_(t:flip(1), u)",
    "t:add(u:flip(2), { out = u })",
  }
end)

-- stylua: ignore
describe("operands that overlap", function()
  -- Each gives the target and the other operand.
  local overlaps = {
    ["itself"] = function(a) return a, a end,
    ["its transpose"] = function(a) return a, a:t() end,
    ["its mirror"] = function(a) return a, a:flip(2) end,
    ["its first row"] = function(a) return a, a[1] end,
    ["its first element"] = function(a) return a, a[1]:narrow(1, 1, 1) end,
    ["its diagonal"] = function(a) return a, a:diagonal() end,
    ["the rows before"] = function(a) return a:slice(1, 2, -1), a:slice(1, 1, -2) end,
    ["the rows after"] = function(a) return a:slice(1, 1, -2), a:slice(1, 2, -1) end,
    ["the columns before"] = function(a) return a:slice(2, 2, -1), a:slice(2, 1, -2) end,
    ["its own bytes"] = function(a)
      return a:view(-1), a:view("uint8"):view(-1):narrow(1, 1, a:numel())
    end,
    ["a second storage over it"] = function(a)
      return a, lt.from_blob(a:data_ptr(), a:shape(), { dtype = "float32" }):t()
    end,
  }
  for name, split in pairs(overlaps) do
    it("give what copies would, for a target and " .. name, function()
      for _, side in ipairs { 4, 300 } do
        local a, b = split(lt.range(1, side * side):view(side, side))
        assert_same_bits(a + b, a:add_(b))
        assert_same_bits(b - a, b:sub(a, { out = a }))
      end
    end)
  end

  it("leave the target as it was if there is no memory for the copy", function()
    local a = lt.range(1, 4):view(2, 2)
    local _, message = compute.pcall_without_memory(function() a:add_(a:t()) end)
    assert.matches("add_: out of memory", message)
    assert.same({ { 1, 2 }, { 3, 4 } }, a:totable())
  end)
end)

-- stylua: ignore
describe("an op with a target", function()
  local function whole(a, b) return a, b end
  for name, case in pairs {
    ["separate tensors"] = { whole },
    ["another dtype"] = { whole, "int16" },
    ["one tensor twice"] = { function(a) return a, a end },
    ["a broadcast row"] = { function(a, b) return a, b[1] end },
    ["a flipped transpose"] = { function(a, b) return a, b:view(8, -1):t():flip(1) end },
    ["halves of a buffer"] = { function(a) return helpers.unpack(a:view(2, -1):unbind()) end },
    ["fields of vertices"] = { function(a) return a:narrow(2, 1, 3), a:narrow(2, 4, 3) end },
    ["columns of a matrix"] = { function(a) return a:select(2, 8), a:select(2, 1) end },
    ["odd and even rows"] = { function(a) return a:slice(1, 1, -1, 2), a:slice(1, 2, -1, 2) end },
  } do
    it("allocates nothing, and writes nowhere else, for " .. name, function()
      for _, rows in ipairs { 4, 10000 } do
        local buffer = lt.range(1, rows * 8):view(rows, 8)
        local other = (buffer % 100):to(case[2] or "float32")
        local expected = buffer:clone()
        local a, b = case[1](buffer, other)
        case[1](expected, other):copy_(a + b)
        assert(compute.pcall_without_memory(function() a:add_(b) end))
        assert_same_bits(expected, buffer)
        case[1](expected, other):copy_(b:sin())
        assert(compute.pcall_without_memory(function() b:expand(a:shape()):sin { out = a } end))
        assert_same_bits(expected, buffer)
      end
    end)
  end
end)

describe("attributes inside vertices", function()
  for name, arity in pairs {
    neg = 1,
    floor = 1,
    sub = 2,
    div = 2,
    maximum = 2,
    add_scaled = 3,
    lerp = 3,
    clamp = 3,
  } do
    it("give what packed copies do for " .. name .. ", and spare their neighbours", function()
      for width = 1, 4 do
        for _, rows in ipairs { 2, 7, 1030 } do
          local vertices = lt.randn(rows, 13)
          vertices[{ {}, 2 }]:narrow(1, 2, 1):fill_(0 / 0)
          local a, b = vertices:narrow(2, 1, width), vertices:narrow(2, 5, width)
          local c = vertices:narrow(2, 14 - width, width)
          for _, last in ipairs { c, lt.randn(width), 0.75 } do
            local expected = vertices:clone()
            local operands = { a:clone(), b:clone(), last == c and c:clone() or last }
            expected:narrow(2, 1, width):copy_(lt[name](helpers.unpack(operands, 1, arity)))
            lt[name .. "_"](helpers.unpack({ a, b, last }, 1, arity))
            assert_same_bits(expected, vertices)
          end
        end
      end
    end)
  end
end)

describe("dividing integers by a number", function()
  for dtype in words "int8 uint16 int32 uint32 int64 uint64" do
    it("gives what dividing by a tensor does, over the whole range of " .. dtype, function()
      local values = lt.randint(0, 255, { 8 * 203 }, { dtype = "uint8" }):view(dtype)
      local bits = math.min(values:element_size() * 8 - 1, 52)
      for power = 2, bits do
        for _, divisor in ipairs { 2 ^ (power - 1), 2 ^ power - 1, math.floor(2 ^ power / 1.37) } do
          local divisors = lt.full(values:shape(), divisor, { dtype = dtype })
          assert_same_bits(values:floor_div(divisors), values:floor_div(divisor))
          assert_same_bits(values:mod(divisors), values:mod(divisor))
        end
      end
    end)
  end
end)

describe("exp of float32", function()
  it("is within 4 ulp from where it gives 0 to where it overflows", function()
    local x = lt.linspace(-110, 88.7228, 300001)
    local exact = x:to("float64"):exp()
    local ulp = lt.pow(2, exact:log2():floor() - 23):clamp(2 ^ -149)
    assert.is_true(((x:exp() - exact):abs() / ulp):max() <= 4)
  end)

  it("saturates, and keeps NaN", function()
    local inf = math.huge
    local x = lt.tensor { -inf, -3e38, -1e9, -200, -104.1, 0, 88.73, 89.1, 200, 1e9, 3e38, inf }
    assert.same({ 0, 0, 0, 0, 0, 1, inf, inf, inf, inf, inf, inf }, x:exp():totable())
    assert.is_true(lt.tensor({ 0 / 0, -(0 / 0) }):exp():isnan():all())
  end)
end)

describe("a value's bits", function()
  local UNARY = [[
    sqrt rsqrt exp expm1 log log2 log1p sin cos tan asin acos atan tanh sigmoid erf
  ]]
  local ops = { add_scaled = 3, lerp = 3, pow = 2, atan2 = 2, div = 2, mod = 2, floor_div = 2 }
  for op in words(UNARY) do
    ops[op] = 1
  end

  -- stylua: ignore
  local places = {
    function(t) return t:narrow(1, 1, 1) end,
    function(t) return t:narrow(1, 2, 7) end,
    function(t) return t:narrow(1, 4, 33) end,
    function(t) return t:slice(1, 2, -1) end,
    function(t) return t:flip(1) end,
    function(t) return t:slice(1, 1, -1, 3) end,
    function(t) return t:view(-1, 8):narrow(2, 2, 3) end,
    function(t) return t:view(-1, 40):t() end,
    function(t) return t:narrow(1, 5, 1):expand(19) end,
  }

  for dtype in words "float16 float32 float64" do
    it("do not depend on where it stands in a tensor of " .. dtype, function()
      lt.manual_seed(1)
      local values = lt.rand({ 3, 1200 }, { dtype = dtype }):clamp_(0.01):unbind()
      for op, arity in pairs(ops) do
        local whole = lt[op](helpers.unpack(values, 1, arity))
        for i, place in ipairs(places) do
          local parts = { place(values[1]), place(values[2]), place(values[3]) }
          if place(whole):tobytes() ~= lt[op](helpers.unpack(parts, 1, arity)):tobytes() then
            error(op .. " differs in place " .. i)
          end
        end
      end
    end)
  end

  it("do not depend on where a NaN stands in a cast of float16", function()
    for _, case in ipairs {
      { 0x7c01, "uint16", "float16", "float32", "uint32", 0x7fc02000 },
      { 0x7f902000, "uint32", "float32", "float16", "uint16", 0x7e81 },
    } do
      local nans = lt.full({ 27 }, case[1], { dtype = case[2] }):view(case[3])
      local bits = nans:to(case[4]):view(case[5])
      assert.same({ case[6], case[6] }, { bits:min(), bits:max() })
    end
  end)

  it("come from a multiply and an add that are not fused", function()
    lt.manual_seed(2)
    local a, b, c = helpers.unpack(lt.randn(3, 1000):unbind())
    assert_same_bits(a + b * c, a:add_scaled(b, c))
  end)
end)

describe("an op over many bytes, which may be a lookup,", function()
  -- Pieces this small are always computed.
  local function in_pieces(fn, image)
    local pieces = image:split(1)
    for i, piece in ipairs(pieces) do
      pieces[i] = fn(piece)
    end
    return lt.cat(pieces)
  end

  for dtype in words "uint8 int8 bool" do
    it("gives what it does for few of " .. dtype, function()
      lt.manual_seed(3)
      for channels = 1, 5 do
        local bytes = lt.randint(0, 255, { 37, 131, channels }, { dtype = "uint8" })
        local image = dtype == "bool" and bytes:gt(99) or bytes:view(dtype)
        local mean, std = lt.rand(channels), lt.rand(channels)
        local function normalise(t)
          return (t:to "float32" / 255 - mean) / std
        end
        -- stylua: ignore
        for i, fn in ipairs {
          lt.sin,
          normalise,
          function(t) return normalise(t):permute(1, 3, 2):contiguous() end,
          function(t) return normalise(t:flip(2)):sigmoid():to "float16" end,
          function(t) return normalise(t:slice(2, 1, -1, 2)):to("float64"):exp() end,
          function(t) return ((t:to "float32" / 255):abs() ^ 2.2 * 255):to "uint8" end,
          function(t) return normalise(t):tanh() + t:flip(2) end,
        } do
          local expected = in_pieces(fn, image):tobytes()
          local context = channels .. " channels, case " .. i
          assert.is_true(expected == fn(image):tobytes(), context)
          assert.is_true(expected == lt.fuse(fn)(image):tobytes(), context)
        end
        local planes = lt.fuse(function()
          return normalise(image):permute(3, 1, 2):contiguous()
        end)()
        assert_same_bits(in_pieces(normalise, image), planes:permute(2, 3, 1))
      end
    end)
  end

  it("may write over them, or between the fields of records", function()
    local image = lt.randint(0, 255, { 90, 70, 4 }, { dtype = "uint8" })
    local function brighten(t)
      local colour = t:narrow(3, 1, 3)
      colour:copy_((colour / 255) ^ 0.45 * 255)
      return t
    end
    assert_same_bits(in_pieces(brighten, image:clone()), lt.fuse(brighten)(image))
  end)
end)

describe("a column that is broadcast along long rows", function()
  it("acts as its copies do, on either side and in place", function()
    for _, width in ipairs { 511, 512, 1300, 9001 } do
      local rows, column = lt.rand(7, width), lt.rand(7, 2):narrow(2, 2, 1)
      local copies = column:expand(7, width):contiguous()
      assert_same_bits(copies - rows, column - rows)
      assert_same_bits(rows:clamp(copies, 0.9), rows:clamp(column, 0.9))
      assert_same_bits(
        lt.where(copies:lt(0.5), rows, copies),
        lt.where(column:lt(0.5), rows, column)
      )
      assert_same_bits(rows:pow(copies), rows:pow_(column))
    end
  end)
end)

describe("a result too large for the caches", function()
  it("is written whole, from an odd address, and nothing beside it is", function()
    local count, bytes = 2 ^ 25 + 21, { dtype = "uint8" }
    lt.scope(function()
      local source, whole = lt.randint(1, 200, { count }, bytes), lt.zeros({ count + 6 }, bytes)
      local target = source:add(3, { out = whole:narrow(1, 4, count) })
      assert.is_true(target:equal(source:add_(3))) -- in place, it goes through the caches
      assert.same({ 0, 0 }, { whole[{ { 1, 3 } }]:sum(), whole[{ { -3, -1 } }]:sum() })
    end)
  end)
end)
