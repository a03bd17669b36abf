local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local kernels = require "spec.support.kernels"
local lt = require "luatensor"

local ffi = helpers.ffi
local ONE, on_gpu, refuses, zeros = kernels.ONE, kernels.on_gpu, kernels.refuses, kernels.zeros

local NUMBERS = [[
#include <stdint.h>
#include <math.h>
#include <cuda_fp16.h>
#include <cuda_bf16.h>
#define T these macros
#define type must not matter
enum class mode : int16_t { plain };
typedef uint8_t byte;
namespace probe {
__global__ void numbers(int64_t *wholes, double *reals, bool a, int8_t b, byte c, mode d,
                        unsigned e, long long f, size_t g, float h, double i, __half j,
                        __nv_bfloat16 k) {
  wholes[0] = a, wholes[1] = b, wholes[2] = c, wholes[3] = (int16_t)d;
  wholes[4] = e, wholes[5] = f, wholes[6] = g;
  reals[0] = h, reals[1] = i, reals[2] = __half2float(j), reals[3] = __bfloat162float(k);
  reals[4] = INFINITY;
}
}
]]

local POINTERS = [[
#include <stdint.h>
#include <cuda_fp16.h>
#include <cuda_bf16.h>
struct hidden;
struct pair { double a, b; };
__global__ void pointers(uint64_t *out, const bool *a, uint8_t *b, uint16_t *const c,
                         volatile uint32_t *d, unsigned long *e, int8_t *f, short *g, int *h,
                         long long *i, __half *j, __nv_bfloat16 *k, const float (*l)[2], double *m,
                         void *n, hidden *o, const float4 *p, pair *q) {
  const volatile void *all[] = {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q};
  for (int at = 0; at < 17; at++) out[at] = (uint64_t)all[at];
}
]]

gpu.describe("a raw kernel's arguments", function()
  local scale
  before_each(function()
    scale = lt.cuda.kernel(kernels.SCALE, "scale")
  end)
  after_each(function()
    scale:free()
  end)

  it("take views at their own offset, and nil as NULL", function()
    local out, source = zeros(5), on_gpu { 1, 2, 3, 4 }
    scale({ grid = 2, block = 2 }, out:narrow(1, 2, 3), source:narrow(1, 2, 3), 2.5, 3)
    assert.same({ 0, 5, 7.5, 10, 0 }, out:totable())
    scale(ONE, out, nil, 1, 1)
    scale(ONE, out:narrow(1, 2, 1), source:narrow(1, 2, 0), 1, 1)
    assert.same({ -1, -1, 7.5, 10, 0 }, out:totable())
  end)

  it("give each kind of number its own bits, if it fits", function()
    local numbers = lt.cuda.kernel(NUMBERS, "probe::numbers")
    local wholes, reals = zeros(7, "int64"), zeros(5, "float64")
    local values = { true, -128, 255, -300, 2 ^ 32 - 1, -2 ^ 53, 2 ^ 40, 0.5, 0.1, 1.5, -3 }
    numbers(ONE, wholes, reals, helpers.unpack(values))
    assert.same({ 1, -128, 255, -300, 2 ^ 32 - 1, -2 ^ 53, 2 ^ 40 }, wholes:totable())
    assert.same({ 0.5, 0.1, 1.5, -3, math.huge }, reals:totable())
    for at, misfit in ipairs { 2, 128, -1, 2 ^ 15, 0.5, 2 ^ 63, 0 / 0 } do
      local wrong = { helpers.unpack(values) }
      wrong[at] = misfit
      refuses(function()
        numbers(ONE, wholes, reals, helpers.unpack(wrong))
      end, ("argument %d of probe::numbers: "):format(at + 2), "does not fit")
    end
    if ffi then
      values[6], values[7] = ffi.new("int64_t", -2 ^ 62) - 1, ffi.new("uint64_t", 0) - 1
      numbers(ONE, wholes, reals, helpers.unpack(values))
      assert.is_true(wholes:cpu()[6] == values[6])
      assert.equal(-1, wholes:cpu()[7])
    end
  end)

  it("give each kind of pointer its own dtype, or any that is aligned", function()
    local pointers = lt.cuda.kernel(POINTERS, "pointers")
    local out, tensors, addresses = zeros(17, "uint64"), {}, {}
    for at = 1, 17 do
      tensors[at] = zeros(32, helpers.dtypes[at] or "int8")
      addresses[at] = tensors[at]:data_ptr "integer"
    end
    pointers(ONE, out, helpers.unpack(tensors))
    assert.same(addresses, out:totable())
    local function with(at, tensor)
      local changed = { helpers.unpack(tensors) }
      changed[at] = tensor
      return function()
        pointers(ONE, out, helpers.unpack(changed))
      end
    end
    for at, dtype in ipairs(helpers.dtypes) do
      local other = tensors[at % #helpers.dtypes + 1]
      local expected = "argument %d of pointers: expected a tensor of %s, got a tensor of %s"
      refuses(with(at, other), expected:format(at + 1, dtype, other:dtype()))
    end
    with(14, tensors[14]:narrow(1, 2, 8))()
    assert.equal(addresses[14] + 1, out:cpu()[14])
    refuses(with(16, tensors[16]:narrow(1, 9, 16)), "argument 17 ", "aligned to 16 bytes")
    refuses(with(17, tensors[17]:narrow(1, 5, 16)), "argument 18 ", "aligned to 8 bytes")
  end)

  it("are refused by number and cause", function()
    local t, freed, revoked = zeros(4), zeros(4), zeros(4)
    freed:free()
    revoked:storage():revoke()
    for text, arguments in pairs {
      ["scale takes 4 arguments after the launch options, got 3"] = { t, t, 1 },
      ["got 5"] = { t, t, 1, 1, 1 },
      ["argument 1 of scale: expected a tensor of float32, got 7"] = { 7, t, 1, 1 },
      ['argument 2 of scale: expected a tensor of float32, got "x"'] = { t, "x", {}, 1 },
      ["argument 2 of scale: expected a tensor of float32, got a freed"] = { t, freed, 1, 1 },
      ["got a storage"] = { t:storage(), t, 1, 1 },
      ["got a userdata"] = { io.stdout, t, 1, 1 },
      ["argument 2 of scale: the storage was revoked"] = { t, revoked, 1, 1 },
      ["argument 3 of scale: expected a number (float32), got a tensor"] = { t, t, t, 1 },
      ['argument 4 of scale: expected a number (int32), got "1"'] = { t, t, 1, "1" },
      ["argument 2 of scale: the tensor is on the cpu"] = { t, lt.zeros(4), 1, 1 },
      ["argument 1 of scale: the tensor is not contiguous"] = { t:flip(1), t, 1, 1 },
    } do
      refuses(function()
        scale(ONE, helpers.unpack(arguments))
      end, text)
    end
    refuses(function()
      scale(ONE, t, t, nil, 1)
    end, "argument 3 of scale: expected a number (float32), got nil")
    refuses(function()
      scale(ONE, t, ("x"):rep(300):byte(1, -1))
    end, "got 301")
    assert.is_true(t:storage():revoke(), "a refusal left the storage entered")
  end)

  it("may be read-only where the pointer is const", function()
    local t, out = on_gpu { 3 }, zeros(1)
    local options = { dtype = "float32", device = "cuda", readonly = true, owner = t }
    local readonly = lt.from_blob(t:data_ptr(), { 1 }, options)
    scale(ONE, out, readonly, 2, 1)
    assert.equal(6, out:item())
    refuses(function()
      scale(ONE, readonly, out, 2, 1)
    end, "argument 1 of scale: the tensor is read-only")
  end)

  gpu.it_on_two_devices("choose the device, and must agree on it", function()
    local far = on_gpu({ 4 }, nil, "cuda:1")
    scale(ONE, far, far, 2, 1)
    assert.equal(8, far:item())
    local near = zeros(1)
    refuses(function()
      scale(ONE, near, far, 2, 1)
    end, "argument 2 of scale: the tensor is on cuda:1, but an earlier one is on cuda:0")
  end)
end)
