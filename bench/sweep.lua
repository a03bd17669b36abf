---Every op, small and large, beside the same work in NumPy and PyTorch.
---
---A row is { name, Lua, NumPy, PyTorch }, over whichever one-letter inputs its Lua mentions.

local SIZES = { small = { 5, 7 }, medium = { 83, 141 }, large = { 900, 1100 } }
local SMALL_INTERFACES = { "LuaJIT", "LuaJIT -joff", "Lua 5.4" }

local function with_dtype(shape, dtype)
  return { dtype = dtype, shape[1], shape[2] }
end

---@param rows integer
---@param columns integer
local function inputs_for(rows, columns)
  local shape, numel = { rows, columns }, rows * columns
  return {
    a = shape,
    b = shape,
    c = shape,
    d = with_dtype(shape, "float64"),
    h = with_dtype(shape, "float16"),
    i = with_dtype(shape, "int32"),
    j = with_dtype(shape, "int32"),
    l = with_dtype(shape, "int64"),
    u = with_dtype(shape, "uint8"),
    m = with_dtype(shape, "bool"),
    n = with_dtype(shape, "bool"),
    r = { columns },
    s = { columns, rows },
    v = { numel },
    w = { numel },
    p = { math.floor(numel / 3), 3 },
    q = { math.floor(numel / 3), 3 },
    k = { 3, 3 },
    e = { rows, math.floor(columns / 3), 3, dtype = "uint8" },
    g = { math.ceil(numel / 16), 4, 4 },
  }
end

---Made in the set-up of a row that mentions them. $R and $C are the sizes.
local DERIVED = {
  x = { -- column indices for each element
    lua = "local x = lt.randint(1, $C, {$R, $C})",
    numpy = "x = rng.integers(0, $C, ($R, $C));",
    torch = "x = torch.randint(0, $C, ($R, $C));",
  },
  y = { -- row indices
    lua = "local y = lt.randint(1, $R, {$R})",
    numpy = "y = rng.integers(0, $R, $R);",
    torch = "y = torch.randint(0, $R, ($R,));",
  },
  t = { -- nested lists
    lua = "local t = lt.rand($R, $C):totable()",
    numpy = "t = rng.random(($R, $C)).tolist();",
    torch = "t = rng.random(($R, $C)).tolist();",
  },
  o = { -- the bytes of floats
    lua = "local o = lt.rand($R, $C):tobytes()",
    numpy = "o = bytearray(rng.random(($R, $C), np.float32));",
    torch = "o = bytearray(rng.random(($R, $C), np.float32));",
  },
  f = { -- a pointer, as each language has one
    lua = "local owner = lt.rand($R, $C) local f = owner:data_ptr()"
      .. " local floats = { dtype = 'float32' }"
      .. " local typed = jit and owner:data_ptr 'cdata' or f",
    numpy = "f = memoryview(bytearray(4 * $R * $C));",
    torch = "f = memoryview(bytearray(4 * $R * $C));",
  },
  z = { -- a mask with nothing set
    lua = 'local z = lt.zeros($R, $C, {dtype = "bool"})',
    numpy = "z = np.full(($R, $C), False);",
    torch = "z = torch.full(($R, $C), False);",
  },
}

-- stylua: ignore
local ROWS = {
  { "add, a number", "a + 2", "a + 2", "a + 2" },
  { "add, a row", "a + r", "a + r", "a + r" },
  { "add, transposed", "a + s:t()", "a + s.T", "a + s.t()" },
  { "add, mixed dtypes", "a + u", "a + u", "a + u" },
  { "add, float64", "d + d", "d + d", "d + d" },
  { "add, float16", "h + h", "h + h", "h + h" },
  { "add, uint8", "u + u", "u + u", "u + u" },
  { "add, in place", "a:add_(b)", "np.add(a, b, a)", "a.add_(b)" },
  { "add, out", "a:add(b, {out = c})", "np.add(a, b, c)", "torch.add(a, b, out=c)" },
  { "mul, int64", "l * l", "l * l", "l * l" },
  { "div, by a column", "p / q:narrow(2, 1, 1)", "p / q[:, :1]", "p / q[:, :1]" },
  { "floor_div, int32", "i:floor_div(7)", "i // 7", "i // 7" },
  { "floor_div, int64", "l:floor_div(7)", "l // 7", "l // 7" },
  { "mod, int32", "i % j", "i % j", "i % j" },
  { "pow, 2", "a ^ 2", "a ** 2", "a ** 2" },
  { "pow, int32", "i ^ j", "i ** j", "i ** j" },
  { "exp, float64", "d:exp()", "np.exp(d)", "d.exp()" },
  { "add_scaled", "a:add_scaled(b, 0.5)", "a + b * 0.5", "a.add(b, alpha=0.5)" },
  { "rsqrt", "a:rsqrt()", "1 / np.sqrt(a)", "a.rsqrt()" },
  { "sigmoid", "a:sigmoid()", "1 / (1 + np.exp(-a))", "a.sigmoid()" },
  { "relu", "a:relu()", "np.maximum(a, 0)", "a.relu()" },
  { "erf", "a:erf()", nil, "a.erf()" },
  { "clamp", "a:clamp(0.2, 0.7)", "a.clip(0.2, 0.7)", "a.clamp(0.2, 0.7)" },
  { "lerp", "a:lerp(b, 0.3)", "a + (b - a) * 0.3", "a.lerp(b, 0.3)" },
  { "where", "lt.where(m, a, b)", "np.where(m, a, b)", "torch.where(m, a, b)" },
  { "logical_not", "m:logical_not()", "~m", "~m" },
  { "bitwise_not", "i:bitwise_not()", "~i", "~i" },
  { "bitwise_left_shift", "i:bitwise_left_shift(3)", "i << 3", "i << 3" },
  { "bitwise_right_shift", "i:bitwise_right_shift(3)", "i >> 3", "i >> 3" },

  { "sum, uint8", "u:sum()", "u.sum()", "u.sum()" },
  { "sum, bool", "m:sum()", "m.sum()", "m.sum()" },
  { "sum, float64", "d:sum()", "d.sum()", "d.sum()" },
  { "sum, columns of 3", "p:sum(1)", "p.sum(0)", "p.sum(0)" },
  { "max, uint8", "u:max()", "u.max()", "u.max()" },
  { "argmax, rows of 3", "p:argmax(2)", "p.argmax(1)", "p.argmax(1)" },
  { "any", "z:any()", "z.any()", "z.any()" },
  { "all", "m:all()", "m.all()", "m.all()" },
  { "any, dim 1", "z:any(1)", "z.any(0)", "z.any(0)" },
  { "norm", "a:norm()", "np.linalg.norm(a)", "a.norm()" },
  { "norm, rows of 3", "p:norm(2)", "np.linalg.norm(p, axis=1)", "p.norm(dim=1)" },
  { "cumsum", "v:cumsum(1)", "v.cumsum()", "v.cumsum(0)" },
  { "cumsum, dim 1", "a:cumsum(1)", "a.cumsum(0)", "a.cumsum(0)" },
  { "cumsum, dim 2", "a:cumsum(2)", "a.cumsum(1)", "a.cumsum(1)" },
  { "softmax, dim 1", "a:softmax(1)", nil, "a.softmax(0)" },
  { "softmax, dim 2", "a:softmax(2)", nil, "a.softmax(1)" },
  { "equal", "a:equal(a)", "np.array_equal(a, a)", nil }, -- PyTorch sees that it is one tensor
  { "allclose", "a:allclose(a)", "np.allclose(a, a)", "a.allclose(a)" },

  { "cat", "lt.cat({a, b}, 2)", "np.concatenate((a, b), 1)", "torch.cat((a, b), 1)" },
  { "stack", "lt.stack({a, b, c}, 3)", "np.stack((a, b, c), 2)", "torch.stack((a, b, c), 2)" },
  { "index_select", "a:index_select(1, y)", "a.take(y, 0)", "a.index_select(0, y)" },
  { "index_select, dim 2", "s:index_select(2, y)", "s.take(y, 1)", "s.index_select(1, y)" },
  { "gather", "a:gather(2, x)", "np.take_along_axis(a, x, 1)", "a.gather(1, x)" },
  { "scatter_", "a:scatter_(2, x, b)", "np.put_along_axis(a, x, b, 1)", "a.scatter_(1, x, b)" },
  { "index_add_", "a:index_add_(1, y, b)", "np.add.at(a, y, b)", "a.index_add_(0, y, b)" },
  { "masked_fill_", "a:masked_fill_(m, 1)", "np.putmask(a, m, 1)", "a.masked_fill_(m, 1)" },
  { "masked_select", "a:masked_select(m)", "a[m]", "a.masked_select(m)" },
  { "nonzero", "m:nonzero()", "np.argwhere(m)", "m.nonzero()" },
  { "sort, with indices", "v:sort()", "v[v.argsort()]", "v.sort()" },
  { "argsort", "v:argsort()", "v.argsort()", "v.argsort()" },
  { "argsort, dim 2", "a:argsort(2)", "a.argsort(1)", "a.argsort(1)" },
  { "topk", "v:topk(5)", "v.argpartition(5)", "v.topk(5)" },

  { "matmul", "a:matmul(s)", "a @ s", "a @ s" },
  { "matmul, by a vector", "a:matmul(r)", "a @ r", "a @ r" },
  { "matmul, points by 3x3", "p:matmul(k)", "p @ k", "p @ k" },
  { "matmul, batch of 4x4", "g:matmul(g)", "g @ g", "g @ g" },
  { "dot", "v:dot(w)", "v.dot(w)", "v.dot(w)" },
  { "cross", "p:cross(q)", "np.cross(p, q)", "torch.linalg.cross(p, q)" },

  { "rand", "lt.rand($R, $C)", "rng.random(($R, $C), np.float32)", "torch.rand($R, $C)" },
  { "randn", "lt.randn($R, $C)", "rng.standard_normal(($R, $C), np.float32)",
    "torch.randn($R, $C)" },
  { "randint", "lt.randint(1, 6, {$R, $C})", "rng.integers(1, 7, ($R, $C))",
    "torch.randint(1, 7, ($R, $C))" },
  { "clone", "a:clone()", "a.copy()", "a.clone()" },
  { "to uint8", 'a:to("uint8")', "a.astype(np.uint8)", "a.to(torch.uint8)" },
  { "to float16", 'a:to("float16")', "a.astype(np.float16)", "a.half()" },
  { "to int64", 'a:to("int64")', "a.astype(np.int64)", "a.long()" },
  { "to float64", 'a:to("float64")', "a.astype(np.float64)", "a.double()" },
  { "to float32, from int64", 'l:to("float32")', "l.astype(np.float32)", "l.float()" },
  { "to float32, from uint8", 'u:to("float32")', "u.astype(np.float32)", "u.float()" },
  { "fill_", "a:fill_(2)", "a.fill(2)", "a.fill_(2)" },
  { "zeros", "lt.zeros($R, $C)", "np.full(($R, $C), 0, np.float32)", "torch.zeros($R, $C)" },
  { "range", "lt.range(1, $R * $C)", "np.arange($R * $C, dtype=np.float32)",
    "torch.arange($R * $C, dtype=torch.float32)" },
  { "mirror an image", "e:flip(2):contiguous()", "e[:, ::-1].copy()", "e.flip(1)" },
  { "HWC to CHW", "e:permute(3, 1, 2):contiguous()", "e.transpose(2, 0, 1).copy()",
    "e.permute(2, 0, 1).contiguous()" },
  { "add, a column", "a + b:narrow(2, 1, 1)", "a + b[:, :1]", "a + b[:, :1]" },
  { "add, both transposed", "a:t() + b:t()", "a.T + b.T", "a.t() + b.t()" },
  { "a row", "a[2]", "a[1]", "a[1]" },
  { "a block", "a[{{2, 4}, {2, 5}}]", "a[1:4, 1:5]", "a[1:4, 1:5]" },
  { "an element", "a:get(2, 3)", "a.item(1, 2)", "a[1, 2].item()" },

  { "from a table", "lt.tensor(t)", "np.array(t, np.float32)", "torch.tensor(t)" },
  { "totable", "a:totable()", "a.tolist()", "a.tolist()" },
  { "from_bytes", "lt.from_bytes(o, {$R, $C})",
    "np.frombuffer(o, np.float32).reshape($R, $C).copy()",
    "torch.frombuffer(o, dtype=torch.float32).view($R, $C).clone()" },
  { "tobytes", "a:tobytes()", "a.tobytes()", nil },
  { "tostring", "tostring(a)", "repr(a)", "repr(a)" },
  { "from_blob", "lt.from_blob(f, {$R, $C}, floats)", "np.ndarray(($R, $C), np.float32, f)",
    "torch.frombuffer(f, dtype=torch.float32).view($R, $C)" },
  { "from_blob, cdata", "lt.from_blob(typed or f, {$R, $C}, floats)",
    "np.ndarray(($R, $C), np.float32, f)",
    "torch.frombuffer(f, dtype=torch.float32).view($R, $C)" },
  { "data_ptr", "a:data_ptr()", "a.ctypes.data", "a.data_ptr()" },
}

---Where a peer has another name: NumPy's, then PyTorch's.
-- stylua: ignore
local NAMES = {
  sub = { "subtract" }, mul = { "multiply" }, div = { "divide" }, neg = { "negative" },
  floor_div = { "floor_divide", "floor_divide" }, mod = { "mod", "remainder" }, round = { "rint" },
  eq = { "equal" }, ne = { "not_equal" }, lt = { "less" }, le = { "less_equal" },
  gt = { "greater" }, ge = { "greater_equal" }, min = { "min", "amin" }, max = { "max", "amax" },
}

---@param names string
---@param add fun(name: string, numpy: string, torch: string)
local function each_name(names, add)
  for name in names:gmatch "%S+" do
    local others = NAMES[name] or {}
    add(name, others[1] or name, others[2] or name)
  end
end

for operands, names in pairs {
  a = [[neg abs sign sqrt exp expm1 log log2 log1p sin cos tan asin acos atan tanh floor ceil round
    trunc isnan isfinite]],
  ["a, b"] = "add sub mul div floor_div mod pow atan2 minimum maximum eq ne lt le gt ge",
  ["m, n"] = "logical_and logical_or logical_xor",
  ["i, j"] = "bitwise_and bitwise_or bitwise_xor",
} do
  each_name(names, function(name, numpy, torch)
    local call = "(" .. operands .. ")"
    table.insert(
      ROWS,
      { name, "lt." .. name .. call, "np." .. numpy .. call, "torch." .. torch .. call }
    )
  end)
end

each_name("sum mean prod min max argmin argmax var std", function(name, numpy, torch)
  for _, dim in ipairs { { "", "" }, { "1", "0" }, { "2", "1" } } do
    table.insert(ROWS, {
      dim[1] == "" and name or name .. ", dim " .. dim[1],
      ("a:%s(%s)"):format(name, dim[1]),
      ("a.%s(%s)"):format(numpy, dim[2]),
      ("a.%s(%s)"):format(torch, dim[2]),
    })
  end
end)

---@return bench.Case
local function case_of(row, size_name, size)
  local function sized(code)
    return code and (code:gsub("%$(%u)", { R = size[1], C = size[2] }))
  end
  local available, inputs, setup =
    inputs_for(size[1], size[2]), {}, { lua = "", numpy = "", torch = "" }
  for name in row[2]:gmatch "%f[%w_]%l%f[^%w_]" do
    inputs[name] = available[name]
    for language, code in pairs(DERIVED[name] or {}) do
      setup[language] = setup[language] .. " " .. sized(code)
    end
  end
  return {
    name = ("sweep %s: %s"):format(size_name, row[1]),
    inputs = inputs,
    setup = setup,
    lua = "local result = " .. sized(row[2]),
    numpy = sized(row[3]),
    torch = sized(row[4]),
    on = size_name == "small" and SMALL_INTERFACES or nil,
  }
end

local cases = {}
for size_name, size in pairs(SIZES) do
  for _, row in ipairs(ROWS) do
    cases[#cases + 1] = case_of(row, size_name, size)
  end
end
return cases
