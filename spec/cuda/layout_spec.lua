-- Sizes and layouts that take the kernels down each of their paths: packs and their ends, tiles,
-- groups of threads, chunks, and 64-bit counting. The values are whole, so that sums are exact.
local gpu = require "spec.support.cuda_helpers"
local lt = require "luatensor"

local load = rawget(_G, "loadstring") or load

-- In the expression, R(shape, dtype, highest) draws whole numbers on the device in question.
local function agrees(expression)
  it("gives what the CPU does for " .. expression, function()
    local evaluate = assert(load("local lt, R = ... return " .. expression))
    local function on(device)
      lt.manual_seed(3)
      return evaluate(lt, function(shape, dtype, highest)
        return lt.randint(1, highest or 9, shape, { dtype = dtype or "float32" }):to(device)
      end)
    end
    local expected, actual = on "cpu", on "cuda"
    if lt.is_tensor(expected) then
      assert.equal("cuda:0", actual:device())
      gpu.assert_same(expected, actual)
    else
      assert.equal(expected, actual)
    end
  end)
end

gpu.describe("an elementwise kernel", function()
  agrees "R { 4099 } + R { 4099 }"
  agrees "R({ 4099 }):narrow(1, 2, 4090) + R({ 4099 }):narrow(1, 4, 4090)"
  agrees "R { 33, 70 } + R { 70 }"
  agrees "R { 33, 70 } + R { 33, 1 }"
  agrees "R({ 1000, 5 }):narrow(2, 2, 3):add_(R { 3 })"
  agrees "R({ 70, 33 }):flip(1):flip(2) + R { 70, 33 }"
  agrees "R({ 70, 33 }):t() + R { 33, 70 }"
  agrees "R({ 70, 33 }):t() + R({ 70, 33 }):flip(1):t()"
  agrees "R({ 3, 40, 50 }):add_(R({ 50, 40, 3 }):permute(3, 2, 1))"
  agrees "R({ 2, 3, 2, 3, 2, 3, 2, 3 }):permute(8, 7, 6, 5, 4, 3, 2, 1) + R { 2 }"
  for _, dtype in ipairs { "uint8", "float16", "float32", "float64" } do
    agrees(("R({ 130, 161 }, %q):t():contiguous()"):format(dtype))
  end
  agrees "R({ 40, 50, 3 }, 'uint8'):permute(3, 1, 2):to 'float32'"
  agrees "R({ 100, 40 }):t():to 'float64'"
  agrees "R({ 5000, 3 }):select(2, 2):fill_(7)"
end)

gpu.describe("a reduction kernel", function()
  agrees "R({ 100003 }):sum()"
  agrees "R({ 100003 }):narrow(1, 2, 100000):max()"
  agrees "R({ 3000, 3 }):sum(2)"
  agrees "R({ 30001, 3 }):sum(1)"
  agrees "R({ 3, 40001 }):sum(2)"
  agrees "R({ 600, 130 }):sum(1)"
  agrees "R({ 130, 600 }):sum(2)"
  agrees "R({ 7, 300, 5, 11 }):sum { 2, 4 }"
  agrees "R({ 70, 30, 5, 11 }):sum({ 1, 3 }, { keepdim = true })"
  agrees "R({ 70, 30 }):flip(1):t():sum(2)"
  agrees "R({ 5, 1 }):expand(5, 40000):sum(2)"
  agrees "R({ 2, 3, 2, 3, 2, 3, 2, 3 }):sum { 1, 3, 5, 7 }"
  agrees "R({ 300001 }, 'uint8'):sum()"
  agrees "R({ 40001 }):dot(R { 40001 })"

  it("gives the same bits each time", function()
    local t = lt.randn(300, 400, { device = "cuda" })
    for _, dims in ipairs { { 1 }, { 2 }, { 1, 2 } } do
      gpu.assert_same(t:sum(dims), t:clone():sum(dims))
    end
  end)
end)

gpu.describe("a kernel along lines", function()
  agrees "R({ 70001 }):cumsum()"
  agrees "R({ 3, 5001 }):cumsum(2)"
  agrees "R({ 1001, 3 }):cumsum(2)"
  agrees "R({ 70001 }, nil, 5000):argmax()"
  agrees "R({ 3, 5001 }, nil, 500):argmax(2)"
  agrees "R({ 1001, 3 }):argmax(2)"
  agrees "R({ 70001 }):masked_select(R({ 70001 }):gt(6))"
  agrees "R({ 7, 11, 130 }):gt(6):nonzero()"
  agrees "R({ 5001 }, nil, 700):argsort()"
  agrees "R({ 300, 7 }):argsort(2, { descending = true })"
  agrees "(R({ 3, 2001 }, nil, 700):topk(5))"
end)

gpu.describe("an indexing kernel", function()
  agrees "R({ 50, 37 }):index_select(1, R({ 300 }, 'int64', 50))"
  agrees "R({ 50, 37 }):index_select(2, R({ 300 }, 'int64', 37))"
  agrees "R({ 50, 37 }):gather(1, R({ 90, 37 }, 'int64', 50))"
  agrees "R({ 300, 9 }):scatter_(1, R({ 700, 9 }, 'int64', 300), R { 700, 9 })"
  agrees "R({ 9, 300 }):flip(2):scatter_(2, R({ 9, 700 }, 'int64', 300), R { 9, 700 })"
  agrees "R({ 300, 9 }):index_add_(1, R({ 3000 }, 'int64', 300), R { 3000, 9 } / 7)"
  agrees "R({ 9, 5 }):index_add_(2, R({ 3000 }, 'int64', 5), R { 9, 3000 } / 7)"
end)

gpu.describe("a tensor that spans over 2^32 bytes", function()
  it("is indexed in 64 bits", function()
    local script = [[
      local rows, apart = 5, 2 ^ 28 + 16
      local whole = lt.empty(rows * apart, { device = "cuda" })
      local t = whole:as_strided({ rows, 8 }, { apart, 1 }, 0)
      local values = lt.range(1, rows * 8):view(rows, 8)
      t:copy_(values:cuda()):add_(t)
      assert(whole[(rows - 1) * apart + 8] == 80)
      assert(t:sum(1):cpu():equal(values:sum(1) * 2))
      print(t:flip(1):index_select(1, { 1 }):cpu():get(1, 1))
    ]]
    local expected = _VERSION >= "Lua 5.3" and "66.0\n" or "66\n"
    gpu.assert_prints(expected, script, "CUDA_DOUBLE_MEMORY=8G")
  end)
end)
