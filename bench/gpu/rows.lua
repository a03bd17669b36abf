---The work that has a speed target on a GPU. To time more, add a row.

---@class bench.GpuRow
---@field name string
---@field inputs table<string, table> Shapes by name. Each may have a `dtype` other than float32,
---and a `place` other than the device: "cpu" or "pinned".
---@field lua string Where there is an input `out`, `into` is the options table that names it.
---@field torch string?
---@field cupy string?
---@field setup table<string, string>? Run once the inputs are made, by "lua", "torch" or "cupy".
---@field first_call number? The most seconds wanted of the first call, which compiles a kernel.
---@field bare string? Lua code that makes a bare copy, through `foreign` and the inputs' pointers.
---@field bytes number? Moved by one call, for showing a bandwidth.
---@field targets table<string, number> The least speed wanted, as a multiple of that of "PyTorch",
---"CuPy", the "faster peer" or the "bare copy".

local MIB = 1024 * 1024

---@param shrink integer Divides every side of a large matrix, for a rehearsal.
---@return bench.GpuRow[]
return function(shrink)
  local rows = {}

  local function add(name, inputs, targets, row)
    row.name, row.inputs, row.targets = name, inputs, targets
    row.lua, row.torch, row.cupy = row[1], row[2], row[3]
    rows[#rows + 1] = row
  end

  local function floats_in(mib)
    return mib * MIB / 4 / shrink ^ 2
  end

  local small = { a = { 16, 16 }, b = { 16, 16 }, out = { 16, 16 }, row = { 16 } }
  -- stylua: ignore
  for _, row in ipairs {
    { "add in place", "a:add_(b)", "a.add_(b)", "cp.add(a, b, a)" },
    { "add into out", "lt.add(a, b, into)", "torch.add(a, b, out=out)", "cp.add(a, b, out)" },
    { "a + b", "local c = a + b", "a + b", "a + b" },
    { "a + row", "local c = a + row", "a + row", "a + row" },
    { "row sums", "local c = a:sum(2)", "a.sum(1)", "a.sum(1)" },
  } do
    add("small " .. table.remove(row, 1), small, { ["faster peer"] = 2 }, row)
  end

  for _, mib in ipairs { 16, 256 } do
    local count = floats_in(mib)
    local inputs = { g = { count }, p = { count, place = "pinned" } }
    for _, way in ipairs { { "upload", "g", "p" }, { "download", "p", "g" } } do
      local to, from = way[2], way[3]
      add(("pinned %s, %d MiB"):format(way[1], mib), inputs, { ["bare copy"] = 0.95 }, {
        ("%s:copy_(%s)"):format(to, from),
        ("%s.copy_(%s)"):format(to, from),
        to == "g" and "g.set(p); synchronize()" or "g.get(out=p)",
        bare = ("foreign.copy(at.%s, at.%s, %d)"):format(to, from, 4 * count),
        bytes = 4 * count,
      })
    end
  end

  -- Large results are freed at once, as Python frees them.
  local UPLOAD = { "a:cuda():free()", "a.cuda()", "cp.asarray(a, blocking=True)" }
  local DOWNLOAD = { "a:cpu():free()", "a.cpu()", "a.get()" }
  for _, way in ipairs { { "cuda()", "cpu", UPLOAD }, { "cpu()", "cuda", DOWNLOAD } } do
    local name, place, code = way[1], way[2], way[3]
    for _, mib in ipairs { 16, 64, 256, 512 } do
      local count = floats_in(mib)
      local row = { code[1], code[2], code[3], bytes = 4 * count }
      local inputs = { a = { count, place = place } }
      add(("pageable %s, %d MiB"):format(name, mib), inputs, { PyTorch = 1.5 }, row)
    end
    add(("pageable %s, 4 KiB"):format(name), { a = { 1024, place = place } }, {}, code)
  end
  add("item()", { a = { 1 } }, {}, { "local x = a:item()", "a.item()", "a.item()" })

  -- The second column counts the matrices that are read or written. The bare copy moves as much.
  local side = 8192 / shrink
  local square = { side, side }
  -- stylua: ignore
  for _, row in ipairs {
    { "add into out", 3, "lt.add(a, b, into)", "torch.add(a, b, out=out)", "cp.add(a, b, out)" },
    { "a * 2", 2, "a:mul(2):free()", "a * 2", "a * 2" },
    { "exp into out", 2, "lt.exp(a, into)", "torch.exp(a, out=out)", "cp.exp(a, out)" },
    { "a + row", 2, "a:add(row):free()", "a + row", "a + row" },
    { "cast to float16", 1.5, "a:to('float16'):free()", "a.half()", "a.astype('float16')" },
    { "sum", 1, "local c = a:sum({ keepdim = true })", "a.sum()", "a.sum()" },
    { "row sums", 1, "a:sum(2):free()", "a.sum(1)", "a.sum(1)" },
    { "column sums", 1, "a:sum(1):free()", "a.sum(0)", "a.sum(0)" },
    { "transposed copy", 2, "out:copy_(a:t())", "out.copy_(a.t())", "cp.copyto(out, a.T)" },
  } do
    local name, bytes = table.remove(row, 1), table.remove(row, 1) * 4 * side * side
    local inputs = { a = square, b = square, out = square, row = { side } }
    inputs.source, inputs.target = { bytes / 8 }, { bytes / 8 }
    row.bytes, row.bare = bytes, ("foreign.copy(at.target, at.source, %d)"):format(bytes / 2)
    add(("%d^2 %s"):format(side, name), inputs, { PyTorch = 1, ["bare copy"] = 0.85 }, row)
  end

  for _, size in ipairs { { 1024, "float32" }, { 4096, "float32" }, { 4096, "float16" } } do
    local shape = { size[1] / shrink, size[1] / shrink, dtype = size[2] }
    local name = ("%d^2 matmul, %s"):format(shape[1], shape.dtype)
    add(
      name,
      { a = shape, b = shape },
      { PyTorch = 0.95 },
      { "a:matmul(b):free()", "a @ b", "a @ b" }
    )
  end

  local SEVEN = "((a * b + c) * 0.5 - a) * (b + 1) - c"
  local setup = {
    lua = ("local fused = lt.fuse(function(a, b, c) return %s end)"):format(SEVEN),
    torch = ("fused = torch.compile(lambda a, b, c: %s, dynamic=False)"):format(SEVEN),
    cupy = ("fused = cp.fuse(lambda a, b, c: %s, kernel_name='seven')"):format(SEVEN),
  }
  local operands, FUSED = { a = square, b = square, c = square }, "fused(a, b, c)"
  add("fused 7 ops, beside eager", operands, { PyTorch = 3 }, {
    FUSED .. ":free()",
    SEVEN,
    SEVEN,
    setup = { lua = setup.lua },
    first_call = 0.15,
  })
  add("fused 7 ops, beside compilers", operands, { PyTorch = 1, CuPy = 1 }, {
    FUSED .. ":free()",
    FUSED,
    FUSED,
    setup = setup,
  })

  return rows
end
