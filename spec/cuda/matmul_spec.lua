local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"

local double = foreign.double
local GEMMS = { "cublasGemmEx", "cublasGemmStridedBatchedEx" }

-- Small whole numbers, whose sums are exact in any order.
local function values(shape, dtype)
  return lt.randint(-3, 3, shape, { dtype = "int8" }):to(dtype or "float32")
end

local function same(t)
  return t
end

-- Multiplies views of `a` and `b` on both devices, and gives the count of calls to cuBLAS.
local function compare(a, b, view_a, view_b, device)
  view_a, view_b, device = view_a or same, view_b or same, device or "cuda"
  local left, right, product = view_a(a:to(device)), view_b(b:to(device)), nil
  local function multiply()
    product = left:matmul(right)
  end
  local calls = double and gpu.calls(GEMMS, multiply) or multiply()
  assert.equal(left:device(), product:device())
  gpu.assert_same(view_a(a):matmul(view_b(b)), product)
  return calls
end

local function assert_calls(expected, calls)
  assert.equal(double and expected or nil, calls)
end

local function transposed(t)
  return t:transpose(-1, -2)
end

local function padded(t)
  return t:narrow(-1, 2, t:size(-1) - 1):narrow(-2, 2, t:size(-2) - 1)
end

local function flipped(t)
  return t:flip(1)
end

gpu.describe("matmul on CUDA", function()
  before_each(function()
    lt.manual_seed(1)
  end)

  for _, dtype in ipairs { "float32", "int32" } do
    it("takes every layout of " .. dtype, function()
      local function pair(a, b, ...)
        compare(values(a, dtype), values(b, dtype), ...)
      end
      local cases = { { 5, 19, 18 }, { 1, 4, 3 }, { 3, 1, 4 }, { 4, 3, 1 }, { 1, 1, 1 } }
      for _, sizes in ipairs(cases) do
        local m, k, n = helpers.unpack(sizes)
        pair({ m, k }, { k, n })
        pair({ k, m }, { k, n }, transposed)
        pair({ m, k }, { n, k }, same, transposed)
        pair({ m + 1, k + 1 }, { n + 1, k + 1 }, padded, function(t)
          return transposed(padded(t))
        end)
      end
      pair({ 4 }, { 4, 3 })
      pair({ 2, 3, 4 }, { 4 })
      pair({ 2, 1, 3, 4 }, { 5, 4, 2 }, flipped)
      pair({ 3, 2, 4 }, { 3, 4, 2 }, same, flipped)
      pair({ 0, 4 }, { 4, 3 })
    end)
  end

  it("takes each float dtype", function()
    for _, dtype in ipairs { "float16", "bfloat16", "float32", "float64" } do
      compare(values({ 3, 5 }, dtype), values({ 5, 4 }, dtype))
      compare(values({ 2, 3, 5 }, dtype), values({ 2, 5, 4 }, dtype))
    end
  end)

  gpu.it_on_two_devices("takes bfloat16 on a device too old for it", function()
    compare(values({ 3, 5 }, "bfloat16"), values({ 5, 4 }, "bfloat16"), same, same, "cuda:1")
  end)

  it("keeps all the bits of float32", function()
    local a = lt.full({ 128, 128 }, 1 + 2 ^ -20)
    gpu.assert_same(a, a:cuda():matmul(lt.eye(128):cuda()))
  end)

  it("sums halves in float32", function()
    for _, dtype in ipairs { "float16", "bfloat16" } do
      local ones = lt.ones(1, 8192, { dtype = dtype }):cuda()
      assert.equal(8192, ones:matmul(ones:t()):item())
    end
  end)

  it("wraps integers of each size as the CPU does", function()
    for _, dtype in ipairs { "uint8", "int16", "int32", "uint64" } do
      local function noise(rows, columns)
        local size = lt.empty(1, { dtype = dtype }):element_size()
        return lt.randint(0, 255, { rows, columns * size }, { dtype = "uint8" }):view(dtype)
      end
      compare(noise(3, 20), noise(20, 17))
    end
  end)

  it("covers the edges of its large integer tiles", function()
    compare(values({ 65, 17 }, "int32"), values({ 70, 17 }, "int32"), same, transposed)
    compare(values({ 2, 3, 64 }, "int32"), values({ 3, 66 }, "int32"), transposed)
  end)

  it("makes as few calls as the batches allow", function()
    assert_calls(1, compare(values { 2, 3, 4, 5 }, values { 2, 3, 5, 2 }))
    assert_calls(1, compare(values { 6, 4, 5 }, values { 5, 2 }))
    assert_calls(1, compare(values { 4, 5 }, values { 6, 5, 2 }))
    assert_calls(2, compare(values { 2, 1, 4, 5 }, values { 7, 5, 2 }))
    assert_calls(2, compare(values { 7, 1, 4, 5 }, values { 2, 5, 2 }))
    assert_calls(7, compare(values { 7, 2, 4, 5 }, values { 2, 5, 2 }, flipped))
  end)

  gpu.it_on_double("neither allocates nor waits once it is warm", function()
    local a, out = values({ 8, 8 }):cuda(), lt.empty(8, 8, { device = "cuda" })
    local function multiply()
      for _ = 1, 3 do
        a:matmul(a, { out = out })
      end
    end
    multiply()
    -- stylua: ignore
    assert.equal(0, gpu.calls({
      "cuMemAlloc", "cuEventSynchronize", "cuStreamSynchronize", "cuLaunchKernel",
      "cublasCreate", "cublasSetStream", "cublasSetMathMode",
    }, multiply))
  end)

  gpu.it_on_double("refuses a stride that cuBLAS cannot take", function()
    local script = [[
      local wide = lt.empty(2 ^ 31 + 2, { dtype = "float16", device = "cuda" })
      local a = wide:as_strided({ 2, 2 }, { 2 ^ 31, 1 }, 0)
      raises("no size or stride above 2147483647, and this product has 2147483648", a.matmul, a, a)
    ]]
    gpu.assert_prints("", script, "CUDA_DOUBLE_MEMORY=5G")
  end)

  it("is ordered between streams, each with a workspace of its own", function()
    local a = values { 6, 6 }
    local on_gpu, streams = a:cuda(), { lt.cuda.stream(), lt.cuda.stream() }
    local power = on_gpu
    gpu.stall()
    for i = 1, 4 do
      power = lt.cuda.with_stream(streams[i % 2 + 1], lt.matmul, power, on_gpu)
    end
    gpu.assert_pending()
    gpu.assert_same(a:matmul(a):matmul(a):matmul(a):matmul(a), power)
  end)

  it("goes into a graph, which keeps its workspace, even as the first product", function()
    gpu.assert_prints(
      "8",
      [[
        local a, copy, out = lt.ones(2, 2):cuda(), lt.zeros(2, 2):cuda(), lt.zeros(2, 2):cuda()
        local graph = lt.cuda.graph(function()
          copy:copy_(a):matmul(a, { out = out })
        end)
        lt.empty_cache()
        local bystander = lt.zeros(32 * 1024):cuda()
        a:fill_(2)
        graph:replay()
        assert(not bystander:cpu():any())
        io.write(("%d"):format(out:cpu():get(2, 2)))
      ]]
    )
  end)

  it("serves several threads at once", function()
    local states = {}
    for i = 1, 3 do
      states[i] = native.state():start(
        [[
          local value = ...
          return lt.cuda.with_stream(lt.cuda.stream(), function()
            local a, total = lt.full({ 4, 4 }, value):cuda(), 0
            for _ = 1, 50 do
              total = total + a:matmul(a):cpu():sum()
            end
            return total
          end)
        ]],
        i
      )
    end
    for i, state in ipairs(states) do
      assert.equal(50 * 64 * i * i, state:join())
      state:close()
    end
  end)

  gpu.it_on_double("reports each failure of cuBLAS, and leaks nothing", function()
    gpu.assert_prints(
      "",
      [[
        local a = lt.ones(2, 2):cuda()
        for _, name in ipairs { "Create", "SetMathMode", "SetStream", "SetWorkspace", "GemmEx" } do
          foreign.double.inject { name = "cublas" .. name, code = 13 }
          raises("failed with CUBLAS_STATUS_EXECUTION_FAILED", a.matmul, a, a)
          assert(foreign.double.clear())
        end
        assert(a:matmul(a):cpu():sum() == 8)
        assert(foreign.double.live().blas_handles == 1)
      ]]
    )
  end)
end)
