local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

gpu.describe("a sandbox with a GPU", function()
  it("has one quota for all devices, and for staging", function()
    gpu.assert_prints(
      "",
      [[
        local older = lt.ones(5000)
        lt.sandbox { memory_limit = 32768 }
        local on_gpu = lt.zeros(4096, { device = "cuda" })
        local pinned = lt.zeros(4096, { pinned = true })
        raises("memory limit", lt.zeros, 1)
        raises("memory limit", lt.zeros, 1, { device = "cuda:" .. lt.cuda.device_count() - 1 })
        raises("memory limit", on_gpu.resize_, on_gpu, 4097)
        on_gpu:copy_(pinned:fill_(2), { non_blocking = true })
        pinned:free()
        assert(on_gpu:cpu { non_blocking = true }[4096] == 2)
        on_gpu:free()
        raises("20000 bytes on top of 20000", older.cuda, older)
        assert(lt.memory_stats().sandbox == 0 and older:narrow(1, 1, 4096):cuda())
      ]]
    )
  end)

  it("shows no fresh or recycled memory of the device", function()
    gpu.assert_prints(
      "",
      [[
        lt.ones(1000, { device = "cuda" }):free()
        lt.sandbox()
        for _, options in ipairs { { device = "cuda" }, { pinned = true } } do
          for _, size in ipairs { 1000, 3000 } do
            assert(lt.empty(size, options):resize_(size + 9):tobytes() == ("\0"):rep(4 * size + 36))
          end
        end
        assert(lt.fuse(lt.mul)(lt.ones(9, { device = "cuda" }), 2)[9] == 2)
      ]]
    )
  end)

  it("uses the host's streams and graphs, but shows no handle and launches no kernel", function()
    gpu.assert_prints(
      "luatensor.Stream luatensor.Event luatensor.Graph\n",
      [[
        local t, stream = lt.zeros(4, { device = "cuda" }), lt.cuda.stream()
        local kernel = lt.cuda.kernel('extern "C" __global__ void idle() {}', "idle")
        local graph = lt.cuda.graph(function()
          raises("being recorded", lt.sandbox)
          t:fill_(2)
        end)
        lt.sandbox()
        raises("not allowed", kernel, { grid = 1, block = 1 })
        raises("not allowed", stream.handle, stream)
        lt.cuda.with_stream(stream, graph.replay, graph)
        assert(t[1] == 2)
        print(tostring(stream) .. " " .. tostring(lt.cuda.event()) .. " " .. tostring(graph))
      ]]
    )
  end)
end)

gpu.describe("the leak report with a GPU", function()
  it("names the device, and keeps what only a graph holds", function()
    lt.track_allocations(true)
    local t, line = lt.zeros(4, { device = "cuda" }), debug.getinfo(1, "l").currentline
    lt.track_allocations(false)
    local graph = lt.cuda.graph(t.fill_, t, 1)
    t:free()
    helpers.collect()
    local report = lt.live_storages()
    assert.same(
      { 1, 16, "cuda:0", line },
      { #report, report[1].nbytes, report[1].device, report[1].line }
    )
    graph:free()
    assert.same({}, lt.live_storages())
  end)
end)
