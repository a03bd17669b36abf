local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local streams = require "spec.support.streams"

local cuda, raises = lt.cuda, helpers.raises
local ASYNC, assert_all, filled = streams.ASYNC, streams.assert_all, streams.filled
local assert_unwritten, pinned, wrap = streams.assert_unwritten, streams.pinned, streams.wrap
local ON_GPU = { device = "cuda" }

gpu.describe("during a capture", function()
  it("each of these raises, and the capture goes on", function()
    local x, host, s, e = filled(1), pinned(0), cuda.stream(), cuda.event():record()
    local indices = lt.tensor({ 1 }, { dtype = "int64", device = "cuda" })
    local mask = lt.ones({ 4 }, { dtype = "bool", device = "cuda" })
    local other, spare = cuda.graph(x.add_, x, 1), filled(1)
    -- stylua: ignore
    local refusals = {
      { x.totable, x }, { x.get, x, 1 }, { x.sum, x }, { x.cpu, x }, { x.equal, x, x },
      { x.nonzero, mask }, { x.masked_select, x, mask }, { x.index_select, x, 1, indices },
      { x.cuda, lt.ones(4) }, { x.copy_, x, lt.ones(1) }, { x.resize_, spare, 1000 },
      { x.copy_, x, lt.zeros({ 4 }, { dtype = "int32", pinned = true }) },
      { cuda.synchronize }, { s.synchronize, s }, { s.query, s }, { s.wait, s, s },
      { s.wait, s, e }, { e.record, e }, { e.query, e }, { e.synchronize, e },
      { e.elapsed_ms, e, e }, { cuda.graph, error }, { other.replay, other },
    }
    local graph = cuda.graph(function()
      host:copy_(x:add_(1))
      for i, call in ipairs(refusals) do
        local succeeded, message = pcall(helpers.unpack(call))
        assert.is_false(succeeded, "call " .. i)
        assert.matches("cannot be captured in a graph", message)
      end
      assert_unwritten(host, "is still being captured")
    end)
    assert_all(0, host)
    graph:replay()
    assert_all(2, host)
  end)

  gpu.it_on_two_devices("work on a second device raises, and the capture goes on", function()
    local near, far, e = filled(1), filled(1, "cuda:1"), cuda.event()
    local graph, drawn = cuda.graph(function()
      assert.is_false((pcall(e.record, e)))
      far:add_(1)
      for _, call in ipairs { { near.add_, near, 1 }, { lt.rand, { 4 }, ON_GPU } } do
        raises(function()
          call[1](call[2], call[3])
        end, "a graph runs on one device", "cuda:0", "cuda:1")
      end
      raises(function()
        far:copy_(near)
      end, "a copy between devices cannot be captured")
      return lt.rand({ 4 }, { device = "cuda:1" })
    end)
    lt.manual_seed(1)
    graph:replay()
    assert_all(2, far)
    lt.manual_seed(1)
    gpu.assert_same(lt.rand(4), drawn)
  end)

  it("an error or a yield ends it, runs nothing and leaks nothing", function()
    local x, thrown, deleted = filled(1), {}, 0
    local before = streams.usage()
    for _, interrupt in ipairs { error, coroutine.yield } do
      local succeeded, caught = coroutine.wrap(function()
        return pcall(cuda.graph, function()
          local lent = wrap(foreign.alloc(16), {
            deleter = function(memory)
              deleted = deleted + 1
              foreign.free(memory)
            end,
          })
          lent:copy_(x:add_(1) + 1):free()
          interrupt(thrown)
        end)
      end)()
      assert.is_false(succeeded)
      assert.is_true(caught == thrown or interrupt ~= error and caught:find "yield" ~= nil)
    end
    assert.equal(2, deleted)
    assert_all(1, x)
    assert.same(before, streams.usage())
  end)

  it("finalizers may release anything", function()
    local x, before = filled(1), streams.usage()
    local function litter()
      local s, g = cuda.stream(), filled(1)
      local graph = cuda.graph(g.add_, g, 1)
      streams.later(s, graph.replay, graph)
      local in_place = lt.zeros(gpu.MIB):pin_memory_():narrow(1, 1, 4):copy_(g, ASYNC)
      local lent = wrap(foreign.alloc(16), { deleter = foreign.deleter }):copy_(g)
      return { graph, in_place, lent, g:cpu(ASYNC), cuda.event():record(s), g:record_stream(s) }
    end
    local held = { coroutine.wrap(litter)() }
    local graph = cuda.graph(function()
      x:add_(1)
      table.remove(held)
      helpers.collect()
      lt.empty_cache()
      x:add_(1)
    end)
    graph:replay()
    graph:free()
    assert_all(3, x)
    assert.same(before, streams.usage())
  end)

  it("running out of memory is an error that leaks nothing", function()
    local x, before = filled(1), streams.usage()
    lt.set_memory_limit(gpu.MIB, "cuda")
    raises(function()
      cuda.graph(function()
        x:add_(1)
        lt.zeros({ gpu.MIB }, ON_GPU)
      end)
    end, "zeros", "out of memory")
    assert.same(before, streams.usage())
  end)

  gpu.it_on_double("or a replay, each driver call may fail without wrong values", function()
    local s, before = cuda.stream(), streams.usage()
    local function attempt(risk)
      local x, graph, y = streams.later(s, filled, 1), nil, nil
      local succeeded, context = risk(function()
        graph, y = cuda.graph(function()
          lt.rand({ 4 }, ON_GPU)
          return x:add_(1) + 1
        end)
        graph:replay()
      end)
      assert_all(succeeded and 2 or 1, x, context)
      if graph and not succeeded then
        assert_unwritten(y)
        graph:replay()
      end
      if graph then
        assert_all(3, y, context)
        graph:free()
      end
    end
    -- All but the releases, whose failure can only leak.
    local names = [[CtxPushCurrent CtxPopCurrent StreamCreate StreamBeginCapture LaunchKernel
      StreamEndCapture GraphInstantiateWithFlags EventRecord StreamWaitEvent MemsetD32Async
      GraphLaunch]]
    for name in names:gmatch "%w+" do
      streams.fail_each_call(attempt, "cu" .. name)
    end
    assert.same(before, streams.usage())
  end)
end)

gpu.describe("tostring during a capture", function()
  it("is refused under its own name", function()
    local t = lt.zeros(3, { device = "cuda" })
    local message = helpers.raises(function()
      lt.cuda.graph(tostring, t)
    end, "tostring: ", "cannot be captured")
    assert.is_nil(message:find("format.lua", 1, true))
  end)
end)

gpu.describe("while the host captures in global mode on another thread", function()
  gpu.it_on_double(
    "a script allocates, compiles, waits and frees, and the capture goes on",
    function()
      local stream = gpu.host_stream "non_blocking"
      foreign.begin_capture(stream, "global")
      local total, mode
      foreign.on_thread(function()
        lt.scope(function()
          local host = lt.ones({ 300, 301 }, { pinned = true })
          local x = host:cuda():add(lt.ones(301):pin_memory_():cuda()):erf():ceil()
          total = x:matmul(x:t()):cpu():get(1, 1)
          local event, own = cuda.event():record(), cuda.stream()
          event:query()
          event:synchronize()
          own:query()
          own:synchronize()
        end)
        lt.empty_cache()
        mode = foreign.exchange_capture_mode "global"
      end)
      local status = foreign.capture_status(stream)
      foreign.destroy_graph(foreign.end_capture(stream))
      assert.same({ "active", 301, "global" }, { status, total, mode })
    end
  )
end)
