-- For the module that `make crowded` builds, which keeps eight kernels.
local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local lt = require "luatensor"

local ROOM = 8
local OPS = [[neg abs sign sqrt relu floor ceil round trunc rsqrt isnan isfinite]]

gpu.describe("with more kernels than there is room for", function()
  local values = lt.tensor { 0.25, 1.5, 4 }

  -- No result is read before all are queued, so kernels go while their launches wait.
  local function crowd(between)
    local x, results = values:cuda(), {}
    for op in OPS:gmatch "%S+" do
      results[op] = x[op](x)
      between()
    end
    for op, result in pairs(results) do
      assert.same(values[op](values):totable(), result:totable(), op)
    end
  end

  it("the older ones are unloaded, and come back when they are wanted", function()
    for _ = 1, 2 do
      local unloads = gpu.calls({ "cuModuleUnload" }, function()
        crowd(function()
          assert.is_true(foreign.double.live().modules <= ROOM)
        end)
      end)
      assert.is_true(unloads > 0)
    end
  end)

  it("one that is in steady use stays", function()
    local x = values:cuda():add_(1)
    crowd(function()
      assert.equal(
        0,
        gpu.calls({ "cuModuleLoadData" }, function()
          x:add_(1)
        end)
      )
    end)
  end)

  it("those that a graph or a script holds stay", function()
    local x = values:cuda()
    local graph = lt.cuda.graph(x.mul_, x, 2)
    local kernel = lt.cuda.kernel('extern "C" __global__ void f(float *x) { x[0] += 1; }', "f")
    crowd(function() end)
    graph:replay()
    kernel({ grid = 1, block = 1 }, x)
    assert.same({ 1.5, 3, 8 }, x:totable())
  end)

  it("none is unloaded if the wait for its launches fails", function()
    foreign.double.inject { name = "cuCtxSynchronize", code = gpu.UNKNOWN, times = -1 }
    local unloads = gpu.calls({ "cuModuleUnload" }, function()
      crowd(function() end)
    end)
    local has_fired = foreign.double.fired()
    foreign.double.clear()
    assert.same({ true, 0 }, { has_fired, unloads })
  end)

  it("a capture keeps all that it uses", function()
    local x, results = values:cuda(), {}
    local graph = lt.cuda.graph(function()
      for op in OPS:gmatch "%S+" do
        results[op] = x[op](x)
      end
    end)
    graph:replay()
    for op, result in pairs(results) do
      assert.same(values[op](values):totable(), result:totable(), op)
    end
  end)
end)
