local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local kernels = require "spec.support.kernels"
local lt = require "luatensor"

local ffi, raises = helpers.ffi, helpers.raises
local double = foreign.double
local ONE, SCALE, launches, refuses = kernels.ONE, kernels.SCALE, kernels.launches, kernels.refuses
local on_gpu, zeros = kernels.on_gpu, kernels.zeros

local SHAPE = [[
template <class Out, int BIAS> __global__ void __launch_bounds__(512) shape(Out *out, int words) {
  __shared__ int first[256];
  extern __shared__ int rest[];
  if (threadIdx.x + threadIdx.y + threadIdx.z == 0) {
    first[words % 256] = BIAS;
    if (words) rest[words - 1] = words;
  }
  __syncthreads();
  if (blockIdx.x + blockIdx.y + blockIdx.z + threadIdx.x + threadIdx.y + threadIdx.z) return;
  out[0] = gridDim.x, out[1] = gridDim.y, out[2] = gridDim.z;
  out[3] = blockDim.x, out[4] = blockDim.y, out[5] = blockDim.z;
  out[6] = first[words % 256] + (words ? rest[words - 1] : 0);
}
]]

gpu.describe("lt.cuda.kernel", function()
  local scale
  before_each(function()
    scale = lt.cuda.kernel(SCALE, "scale")
  end)
  after_each(function()
    scale:free()
  end)

  describe("compiling", function()
    it("shows the first errors whole, by the script's own line numbers", function()
      local source = "__global__ void f(int *x) {\n  int unused;\n  *x = first; //"
        .. ("-"):rep(2000)
        .. "\n  *x = second;\n"
        .. ("  *x = no_such_thing + (;\n"):rep(40)
        .. "}"
      local message = raises(
        function()
          lt.cuda.kernel(source, "f")
        end,
        "kernel_spec.lua:",
        "kernel: the source does not compile:\n",
        'kernel.cu(3): error: identifier "first" is undefined',
        'kernel.cu(4): error: identifier "second" is undefined'
      )
      assert.matches("\n%.%.%.$", message)
      assert.is_nil(message:find("unused", 1, true))
    end)

    it("says when the source has no such kernel", function()
      raises(function()
        lt.cuda.kernel(SCALE, "scal")
      end, "not that of one __global__ function", '"scal" is undefined')
    end)

    it("refuses a name that could be more than a name", function()
      -- stylua: ignore
      local names = {
        "", "scale\n#error", "scale)>//", "scale/*", "scale;", "scale<", "a>b<c", "a, b", "&scale",
        "scale\\", 'f<"">', ("x"):rep(257),
      }
      for _, name in ipairs(names) do
        raises(function()
          lt.cuda.kernel(SCALE, name)
        end, "is not a kernel's name")
      end
    end)

    it("checks its own arguments", function()
      for text, arguments in pairs {
        ["the source must be a string, got 1"] = { 1, "scale" },
        ["the name must be a string, got nil"] = { SCALE },
        ["the source must not hold a zero byte"] = { SCALE .. "\0", "scale" },
        ["the name must not hold a zero byte"] = { SCALE, "scale\0" },
        ['"cpu" is not a CUDA device'] = { SCALE, "scale", { device = "cpu" } },
        ["there is no device cuda:31"] = { SCALE, "scale", { device = 31 } },
        ['unknown option "grid"'] = { SCALE, "scale", { grid = 1 } },
      } do
        raises(function()
          lt.cuda.kernel(helpers.unpack(arguments))
        end, text)
      end
    end)

    it("refuses a struct by value, and too many parameters", function()
      local source = "__global__ void by_value(int, float4) {} __global__ void many(int"
        .. (", int"):rep(128)
        .. ") {}"
      raises(function()
        lt.cuda.kernel(source, "by_value")
      end, "parameter 2 of by_value is a struct")
      raises(function()
        lt.cuda.kernel(source, "many")
      end, "many has more than 128 parameters")
    end)

    it("includes nothing from the working folder", function()
      raises(function()
        lt.cuda.kernel('#include "csrc/include/luatensor.h"', "f")
      end, "cannot open source file")
    end)
  end)

  describe("the launch shape", function()
    local function launch(options, words)
      local out = zeros(7, "int32")
      lt.cuda.kernel(SHAPE, "shape<int, -5>")(options, out, words or 0)
      return out:totable()
    end

    it("is a number or a list", function()
      assert.same({ 3, 1, 1, 5, 1, 1, -5 }, launch { grid = 3, block = { 5 } })
      assert.same({ 2, 3, 1, 4, 5, 6, -5 }, launch { grid = { 2, 3 }, block = { 4, 5, 6 } })
    end)

    it("has shared memory, past 48 KiB too", function()
      for _, words in ipairs { 16, 12 * 1024, 15 * 1024, 13 * 1024 } do
        assert.equal(words - 5, launch({ grid = 1, block = 2, shared = 4 * words }, words)[7])
      end
    end)

    it("is refused beyond the limits", function()
      for text, options in pairs {
        ["the launch options need grid"] = { block = 1 },
        ["the launch options need block"] = { grid = 1 },
        ['unknown option "threads"'] = { grid = 1, threads = 1 },
        ["the options must be a table, got 4"] = 4,
        ["grid must be an integer, got 1.5"] = { grid = 1.5, block = 1 },
        ["grid must have one to three sizes, got 4"] = { grid = { 1, 1, 1, 1 }, block = 1 },
        ["block must have one to three sizes, got 0"] = { grid = 1, block = { x = 1 } },
        ["grid must be from 1 to 2147483647 along x, got 0"] = { grid = 0, block = 1 },
        ["along x, got 4294967297"] = { grid = 2 ^ 32 + 1, block = 1 },
        ["grid must be from 1 to 65535 along y"] = { grid = { 1, 65536 }, block = 1 },
        ["block must be from 1 to 64 along z"] = { grid = 1, block = { 1, 1, 65 } },
        ["block has 544 threads, but shape<int, -5> can have at most 512"] = {
          grid = 1,
          block = { 32, 17 },
        },
        ["shared must be from 0 to"] = { grid = 1, block = 1, shared = 2 ^ 32 },
        ["bytes for shape<int, -5>, got -1"] = { grid = 1, block = 1, shared = -1 },
      } do
        refuses(function()
          launch(options)
        end, text)
      end
    end)
  end)

  describe("a launch", function()
    it("is ordered with reads and writes on other streams", function()
      local a, b, c = on_gpu { 1 }, zeros(1), zeros(1)
      local first, second = lt.cuda.stream(), lt.cuda.stream()
      gpu.stall()
      lt.cuda.with_stream(first, scale, ONE, b, a, 2, 1)
      lt.cuda.with_stream(second, scale, ONE, c, b, 3, 1)
      lt.cuda.with_stream(first, scale, ONE, b, nil, 0, 1)
      gpu.assert_pending()
      assert.same({ -1, 6 }, { b:item(), c:item() })
    end)

    it("goes into a graph, with or without tensors, and outlasts the kernel", function()
      local t = on_gpu { 1 }
      local function record()
        scale(ONE, nil, nil, 0, 0)
        scale(ONE, t, t, 2, 1)
      end
      local graph = lt.cuda.graph(record)
      scale:free()
      helpers.collect()
      graph:replay()
      graph:replay()
      assert.equal(4, t:item())
    end)

    gpu.it_on_double("is one launch once it is warm, with no allocation or wait", function()
      local t = on_gpu { 1 }
      local function run()
        scale(ONE, t, t, 2, 1)
      end
      run()
      assert.equal(1, launches(run))
      -- stylua: ignore
      assert.equal(0, gpu.calls({
        "cuMemAlloc", "cuStreamSynchronize", "cuEventSynchronize", "cuModuleLoadData",
        "cuFuncGetAttribute", "cuFuncSetAttribute", "cuDeviceGetAttribute",
      }, run))
    end)

    gpu.it_on_double("reports the driver's refusal, and works afterwards", function()
      local t = on_gpu { 1 }
      double.inject { name = "cuLaunchKernel", code = gpu.UNKNOWN }
      raises(function()
        scale(ONE, t, t, 2, 1)
      end, "cuLaunchKernel failed")
      double.clear()
      scale(ONE, t, t, 3, 1)
      assert.equal(3, t:item())
    end)
  end)

  describe("the object", function()
    it("shows its name, and raises once it is freed", function()
      assert.matches("scale", tostring(scale))
      local t = on_gpu { 1 }
      scale(ONE, t, t, 2, 1)
      scale:free()
      scale:free()
      assert.matches("freed", tostring(scale))
      refuses(function()
        scale(ONE, t, t, 2, 1)
      end, "freed")
      assert.equal(2, t:item())
    end)

    it("has metamethods that take no other object", function()
      local t = zeros(1)
      for name, method in pairs(getmetatable(scale)) do
        for _, other in ipairs(type(method) == "function" and { t, io.stdout, 1 } or {}) do
          assert.is_false(pcall(method, other, ONE), name)
        end
      end
      assert.is_nil(getmetatable(scale).__gc)
      getmetatable(scale).__close(scale)
      assert.matches("freed", tostring(scale))
    end)

    if ffi then
      it("or a tensor may be freed while a cdata is being read", function()
        local t, count = zeros(1), ffi.new("int64_t", 1)
        for _, victim in ipairs { t, scale } do
          refuses(function()
            local here = debug.getinfo(1, "S").source
            debug.sethook(function()
              local source = debug.getinfo(2, "S").source
              return source ~= here and source ~= "=[C]" and victim:free()
            end, "c")
            local _, message = pcall(scale, ONE, t, t, 1, count)
            debug.sethook()
            error(message)
          end, victim == t and "got a freed tensor" or "the kernel was freed")
        end
      end)
    end

    gpu.it_on_double("is collected without a call to the driver", function()
      local weak = setmetatable({}, { __mode = "k" })
      local held = { lt.cuda.kernel(SHAPE, "shape<int, -5>") }
      weak[held[1]] = true
      gpu.settle()
      local before = double.calls()
      held[1] = nil
      helpers.collect()
      assert.is_nil(next(weak))
      assert.equal(before, double.calls())
    end)
  end)
end)
