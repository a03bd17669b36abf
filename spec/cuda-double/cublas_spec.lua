local cuda = require "foreign_cuda"
local rig = require "spec.cuda-double.rig"

local double = cuda.double
local assert_fails, assert_violation = rig.assert_fails, rig.assert_violation

local NOT_INITIALIZED, ALLOC_FAILED, INVALID_VALUE = 1, 3, 7
local EXECUTION_FAILED, INTERNAL_ERROR, NOT_SUPPORTED = 13, 14, 15
local DRIVER_OUT_OF_MEMORY, DRIVER_ILLEGAL_STATE = 2, 401
local COMPUTE_32F, COMPUTE_32F_PEDANTIC, COMPUTE_64F, COMPUTE_TF32 = 68, 69, 70, 77
local TF32_MATH, EXACT_SUMS, TRANSPOSED = 3, 16, 1

-- Halves are given by their bits.
local F32, F64 = { code = 0, packing = "float32" }, { code = 1, packing = "float64" }
local F16, BF16 = { code = 2, packing = "uint16" }, { code = 14, packing = "uint16" }
local ONE, ZERO = cuda.pack("float32", 1), cuda.pack("float32", 0)

local function matrix(format, leading, ...)
  local bytes = cuda.pack(format.packing, ...)
  local pointer = rig.device_memory(#bytes)
  cuda.upload(pointer, bytes)
  cuda.synchronize()
  return { pointer = pointer, type = format.code, leading = leading }
end

local function new_handle()
  local context = cuda.current_context() or cuda.primary_context()
  return rig.owned(cuda.create_blas(), function(handle)
    rig.in_context(context, cuda.destroy_blas, handle)
  end)
end

local function multiply(handle, sizes, a, b, c)
  cuda.gemm(handle, sizes, ONE, a, b, ZERO, c)
end

local function square(handle, a, c)
  multiply(handle, { m = 1, n = 1, k = 1 }, a, a, c)
end

-- The dot product of three numbers with ones.
local function sum(handle, format, compute, one, ...)
  local c = matrix(format, 1, 0)
  local a, b = matrix(format, 1, ...), matrix(format, 3, one, one, one)
  multiply(handle, { m = 1, n = 1, k = 3, compute = compute }, a, b, c)
  return rig.read(c.pointer, format.packing, 1)[1]
end

rig.describe("the stand-in for cuBLAS", function()
  it("multiplies columns later, with scales, transposes and gaps", function()
    for _, format in ipairs { F32, F64 } do
      local a, b = matrix(format, 3, 1, 2, 0, 3, 4), matrix(format, 2, 5, 6, 7, 8)
      local c = matrix(format, 3, 1, 1, -1, 1, 1)
      b.operation = TRANSPOSED
      local alpha, beta = cuda.pack(format.packing, 2), cuda.pack(format.packing, 10)
      cuda.gemm(new_handle(), { m = 2, n = 2, k = 2 }, alpha, a, b, beta, c)
      assert.equal(1, double.queued())
      assert.same({ 62, 86, -1, 70, 98 }, rig.read(c.pointer, format.packing, 5))
    end
  end)

  it("ignores what C held when beta is 0, even with nothing to sum", function()
    local c, absent = matrix(F32, 1, 0 / 0), { leading = 1 }
    multiply(new_handle(), { m = 1, n = 1, k = 0 }, absent, absent, c)
    assert.same({ 0 }, rig.read(c.pointer, "float32", 1))
  end)

  it("steps through batches, whose outputs may interleave but not overlap", function()
    local handle, a, b = new_handle(), matrix(F32, 1, 2, 3), matrix(F32, 1, 1, 10)
    local c, sizes = matrix(F32, 2, 0, 0, 0, 0), { m = 1, n = 2, k = 1, batches = 2 }
    sizes.compute, a.stride = COMPUTE_32F, 1
    assert_violation(INVALID_VALUE, "overlaps", multiply, handle, sizes, a, b, c)
    c.stride = 1
    multiply(handle, sizes, a, b, c)
    assert.same({ 2, 3, 20, 30 }, rig.read(c.pointer, "float32", 4))
  end)

  it("rounds inputs to 10 bits wherever TF32 is allowed", function()
    local handle, fine = new_handle(), 1 + 2 ^ -12
    assert.equal(fine, sum(handle, F32, nil, 1, fine, 0, 0))
    assert.equal(1, sum(handle, F32, COMPUTE_TF32, 1, fine, 0, 0))
    assert.equal(TF32_MATH + EXACT_SUMS, cuda.math_mode(handle, TF32_MATH + EXACT_SUMS))
    assert.equal(1 + 2 ^ -10, sum(handle, F32, nil, 1, fine + 2 ^ -10, 0, 0))
    assert.equal(fine, sum(handle, F32, COMPUTE_32F_PEDANTIC, 1, fine, 0, 0))
  end)

  it("sums halves in half unless that is disallowed", function()
    -- One, and the power of two from which on adding one is a tie.
    for format, bits in pairs { [F16] = { 0x3C00, 0x6800 }, [BF16] = { 0x3F80, 0x4380 } } do
      local handle, one, large = new_handle(), bits[1], bits[2]
      assert.equal(large, sum(handle, format, COMPUTE_32F, one, large, one, one))
      cuda.math_mode(handle, EXACT_SUMS)
      assert.equal(large + 1, sum(handle, format, COMPUTE_32F, one, large, one, one))
    end
  end)

  it("keeps the signs, subnormals, infinities and NaNs of halves", function()
    local function half_sum(...)
      return sum(new_handle(), F16, COMPUTE_32F, 0x3C00, ...)
    end
    assert.equal(0x8003, half_sum(0x8001, 0x8002, 0))
    assert.equal(0x0400, half_sum(0x03FF, 0x0001, 0))
    assert.equal(0x7C00, half_sum(0x7BFF, 0x7BFF, 0))
    assert.is_true(half_sum(0x7C00, 0xFC00, 0) % 0x8000 > 0x7C00)
  end)

  it("has no bfloat16 on sm_75, which is no violation", function()
    rig.in_context(cuda.primary_context(1), function()
      assert_fails(NOT_SUPPORTED, sum, new_handle(), BF16, COMPUTE_32F, 0, 0, 0, 0)
    end)
  end)

  it("refuses what does not fit together", function()
    local handle, a, c = new_handle(), matrix(F32, 1, 1), matrix(F32, 1, 0)
    local tall, deep = { m = 2, n = 1, k = 1 }, { m = 1, n = 2, k = 1 }
    assert_violation(INVALID_VALUE, "leading dimension 1", multiply, handle, tall, a, a, c)
    assert_violation(INVALID_VALUE, "overrun", multiply, handle, deep, a, a, c)
    assert_violation(INVALID_VALUE, "overlaps", square, handle, a, a)
    local on_host = { pointer = rig.pages(1), leading = 1 }
    assert_violation(INVALID_VALUE, "not device memory", square, handle, on_host, c)
    assert_violation(NOT_SUPPORTED, "does not go", sum, handle, F32, COMPUTE_64F, 1, 1, 1, 1)
    rig.in_context(cuda.primary_context(1), function()
      assert_violation(EXECUTION_FAILED, "another context", square, handle, a, c)
    end)
    local gone = cuda.create_blas()
    cuda.destroy_blas(gone)
    assert_violation(NOT_INITIALIZED, "not a live cuBLAS handle", square, gone, a, c)
  end)

  it("uses an aligned workspace, until the stream is set", function()
    local handle, a, c = new_handle(), matrix(F32, 1, 1), matrix(F32, 1, 0)
    local workspace = rig.device_memory(512)
    local misaligned = cuda.offset(workspace, 128)
    assert_violation(INVALID_VALUE, "ALIGNMENT", cuda.set_blas_workspace, handle, misaligned, 1)
    cuda.set_blas_workspace(handle, workspace, 512)
    cuda.render(workspace, 1, 7)
    cuda.synchronize()
    square(handle, a, c)
    assert_violation(DRIVER_ILLEGAL_STATE, "queued work", cuda.free, workspace)
    assert.equal(rig.poison(1), cuda.download(workspace, 1))
    cuda.set_blas_stream(handle)
    cuda.render(workspace, 1, 7)
    square(handle, a, c)
    assert.equal("\7", cuda.download(workspace, 1))
  end)

  it("works on its handle's stream, also in a capture, where no handle may be made", function()
    local handle, a, c = new_handle(), matrix(F32, 1, 3), matrix(F32, 1, 0)
    local stream = rig.stream "non_blocking"
    cuda.set_blas_stream(handle, stream)
    cuda.begin_capture(stream, "relaxed")
    assert_violation(EXECUTION_FAILED, "is capturing", cuda.create_blas)
    square(handle, a, c)
    local graph = rig.owned(cuda.end_capture(stream), cuda.destroy_graph)
    assert.equal(0, double.queued())
    cuda.launch_instance(rig.owned(cuda.instantiate(graph), cuda.destroy_instance))
    assert.same({ 9 }, rig.read(c.pointer, "float32", 1))
  end)

  it("is counted, and fails on request", function()
    local before = double.calls "cublasCreate"
    double.inject { name = "cublasCreate", code = INTERNAL_ERROR }
    double.inject { name = "cublasCreate", code = DRIVER_OUT_OF_MEMORY }
    assert_fails(INTERNAL_ERROR, cuda.create_blas)
    assert_fails(ALLOC_FAILED, cuda.create_blas)
    new_handle()
    assert.same({ 3, 1 }, { double.calls "cublasCreate" - before, rig.added().blas_handles })
  end)

  it("is loaded only when asked for, and fails a process that leaks a handle", function()
    local script = [[
      assert(cuda.is_available() and not cuda.has_loaded "cublas")
      cuda.create_blas()
    ]]
    rig.assert_fails_at_exit("cuda-double: leaked cuBLAS handles: 1", script)
  end)
end)
