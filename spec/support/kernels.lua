-- What the specs of lt.cuda.kernel share.
local assert = require "luassert"
local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local kernels = { ONE = { grid = 1, block = 1 } }

kernels.SCALE = [[
extern "C" __global__ void scale(float *out, const float *__restrict__ in, float by, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in ? in[i] * by : -1;
}
]]

function kernels.on_gpu(values, dtype, device)
  return lt.tensor(values, { dtype = dtype }):to(device or "cuda")
end

function kernels.zeros(count, dtype)
  return lt.zeros(count, { dtype = dtype }):cuda()
end

function kernels.launches(fn)
  return foreign.double and gpu.calls({ "cuLaunchKernel" }, fn) or fn() or 0
end

-- Like helpers.raises, and nothing may be launched.
function kernels.refuses(fn, ...)
  local texts = { ... }
  assert.equal(
    0,
    kernels.launches(function()
      helpers.raises(fn, helpers.unpack(texts))
    end)
  )
end

return kernels
