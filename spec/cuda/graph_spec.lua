local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local streams = require "spec.support.streams"

local cuda, double, raises = lt.cuda, foreign.double, helpers.raises
local ASYNC, assert_all, filled = streams.ASYNC, streams.assert_all, streams.filled
local assert_unwritten, pinned, wrap = streams.assert_unwritten, streams.pinned, streams.wrap
local ON_GPU = { device = "cuda" }

local DOUBLING = 'extern "C" __global__ void twice(float *x) { x[threadIdx.x] *= 2; }'

gpu.describe("a graph", function()
  it("runs nothing until it is replayed, and then reads what the tensors hold", function()
    local x, runs = filled(1), 0
    local graph, doubled, nothing, text = cuda.graph(function(step)
      runs = runs + 1
      return x:add_(step) + x, nil, "text"
    end, 1)
    assert.same({ nil, "text" }, { nothing, text })
    assert_all(1, x)
    graph:replay()
    assert_all(4, doubled)
    x:fill_(10)
    graph:replay()
    graph:replay()
    assert_all(24, doubled)
    assert.equal(1, runs)
  end)

  it("may have no GPU work", function()
    local t = lt.ones(4)
    local graph = cuda.graph(t.add_, t, 1)
    graph:replay()
    assert_all(2, t)
  end)

  gpu.it_on_double("is one launch", function()
    local x = filled(0)
    local graph = cuda.graph(function()
      for _ = 1, 200 do -- long enough for LuaJIT to compile
        x:add_(1)
      end
    end)
    local before = double.calls()
    graph:replay()
    assert.equal(3, double.calls() - before)
    assert_all(200, x)
  end)

  it("is replayed on the current stream, in order with other streams", function()
    local a, b, x = cuda.stream(), cuda.stream(), filled(0)
    local graph, y = cuda.graph(x.add, x, 1)
    streams.later(a, x.fill_, x, 5)
    streams.later(b, graph.replay, graph)
    local first = streams.later(a, y.clone, y)
    x:fill_(7)
    graph:replay()
    assert_all(8, y)
    assert_all(6, first)
  end)

  it("takes constructors, values from the script, reductions and products", function()
    local x = filled(2)
    local graph, results = cuda.graph(function()
      local square = lt.tensor({ { 1, 2 }, { 3, 4 } }, ON_GPU)
      local wide = lt.full({ 2 }, 0.1, { device = "cuda", dtype = "float64" })
      local counter = lt.zeros({ 4 }, ON_GPU):add_(1)
      counter[2] = 9
      return { square:matmul(x:view(2, 2)), wide, counter, x:sum { keepdim = true } }
    end)
    for _ = 1, 2 do
      gpu.settle()
      graph:replay()
    end
    for i, values in ipairs { { { 6, 6 }, { 14, 14 } }, { 0.1, 0.1 }, { 1, 9, 1, 1 }, { 8 } } do
      assert.same(values, results[i]:totable())
    end
  end)

  it("transfers pinned memory at each replay", function()
    local input = pinned(1)
    local graph, output = cuda.graph(function()
      return input:cuda(ASYNC):add_(1):cpu(ASYNC)
    end)
    assert_unwritten(output)
    for value = 1, 3 do
      input:fill_(value)
      gpu.stall()
      graph:replay()
      input:fill_(-1)
      assert_all(value + 1, output)
    end
  end)

  it("draws at each replay what eager calls would", function()
    local function draw()
      return lt.cat { lt.rand({ 4 }, ON_GPU), lt.rand({ 4 }, ON_GPU) }
    end
    lt.manual_seed(5)
    local expected = { draw(), draw(), draw() }
    local graph, drawn = cuda.graph(draw)
    lt.manual_seed(5)
    local actual = {}
    for i = 1, 2 do
      streams.later(cuda.stream(), graph.replay, graph)
      actual[i] = drawn:clone()
    end
    actual[3] = draw()
    for i = 1, 3 do
      gpu.assert_same(expected[i], actual[i])
    end
  end)

  it("takes raw kernels and foreign launches, and outlives the kernel", function()
    local x, own, hosts =
      filled(1), cuda.kernel(DOUBLING, "twice"), gpu.host_kernel(DOUBLING, "twice")
    local y = filled(1)
    local graph = cuda.graph(function()
      own({ grid = 1, block = 4 }, x)
      foreign.launch(hosts, { block = 4, stream = cuda.current_stream():handle() }, y:data_ptr())
    end)
    own:free()
    streams.later(cuda.stream(), graph.replay, graph)
    graph:replay()
    graph:free()
    assert_all(8, x + y)
  end)

  it("ignores with_stream, and its own stream ends with the capture", function()
    local s, x = cuda.stream(), filled(1)
    local graph, own = cuda.graph(cuda.with_stream, s, function()
      x:add_(1)
      return cuda.current_stream()
    end)
    assert_all(1, x)
    graph:replay()
    assert_all(2, x)
    raises(function()
      own:handle()
    end, "the stream was freed")
  end)

  it("leaves another Lua state free to work, but not to synchronise the device", function()
    local x, state = filled(1), native.state()
    local graph, sum, _, message = cuda.graph(function()
      x:add_(1)
      local script = 'return lt.ones({ 4 }, { device = "cuda" }):sum(), pcall(lt.cuda.synchronize)'
      return state:start(script):join()
    end)
    state:close()
    assert.equal(4, sum)
    assert.matches("another Lua state is capturing", message)
    graph:replay()
    assert_all(2, x)
  end)
end)

gpu.describe("a tensor that a graph makes", function()
  it("cannot be read before the first replay", function()
    local x = filled(1)
    local graph, y = cuda.graph(x.add, x, 1)
    y:data_ptr()
    y:record_stream(cuda.stream())
    assert.is_false(y:is_ready())
    assert_unwritten(y)
    for _, use in ipairs { y.add, y.add_, y.matmul } do
      raises(function()
        use(y, y)
      end, "has not been replayed yet")
    end
    graph:replay()
    assert_all(2, y)
  end)

  it("cannot be read by another graph's replay either", function()
    local x = filled(1)
    local first, y = cuda.graph(x.add, x, 1)
    for _, use in ipairs { y.add, y.add_ } do
      local second = cuda.graph(use, y, 1)
      raises(function()
        second:replay()
      end, "replay", "has not been replayed yet")
    end
    first:replay()
    assert_all(2, y)
  end)

  it("may be written beforehand", function()
    local graph, total = cuda.graph(function()
      return lt.empty({ 4 }, ON_GPU):add_(1)
    end)
    assert_all(5, total:fill_(5))
    graph:replay()
    assert_all(6, total)
  end)

  it("shares memory with temporaries that were freed", function()
    local x, before = filled(0), helpers.usage "cuda"
    local graph, result = cuda.graph(function()
      for _ = 1, 50 do
        lt.scope(function()
          x:copy_(x + 1 + 1)
        end)
      end
      return x + 1
    end)
    assert.equal(before.storages + 2, helpers.usage("cuda").storages)
    graph:replay()
    assert_all(101, result)
  end)
end)

gpu.describe("the memory of a graph", function()
  it("lasts as long as the graph and its replays, and no longer", function()
    local seen, before = filled(0), streams.usage()
    for _, is_freed in ipairs { true, false } do
      local held = {
        lt.scope(function()
          local x, host = filled(3), pinned(4)
          return (cuda.graph(function()
            seen:copy_(x + host:cuda(ASYNC))
          end))
        end),
      }
      gpu.settle()
      streams.later(cuda.stream(), held[1].replay, held[1])
      if is_freed then
        held[1]:free()
      end
      held[1] = nil
      helpers.collect()
      assert_all(-2, filled(-1) + pinned(-1):cuda())
      assert_all(7, seen)
      seen:zero_()
    end
    assert.same(before, streams.usage())
  end)

  it("cannot be resized until the graph is freed", function()
    local x = filled(1)
    local graph = cuda.graph(x.add_, x, 1)
    raises(function()
      x:resize_(1000)
    end, "resize_", "held by a graph")
    graph:free()
    assert.equal(1000, #x:resize_(1000))
    raises(function()
      graph:replay()
    end, "the graph was freed")
  end)

  -- Each gives a tensor of foreign memory, and a function that counts its releases.
  local lenders = {
    ["a C deleter"] = function()
      local before = foreign.deletions()
      return wrap(foreign.alloc(16), { deleter = foreign.deleter }),
        function()
          return foreign.deletions() - before
        end
    end,
  }
  for name, make in pairs {
    ["a Lua deleter"] = function(release)
      return wrap(foreign.alloc(16), { deleter = release })
    end,
    ["a Lua allocator"] = function(release)
      local allocator =
        lt.allocator { device = "cuda", allocate = foreign.alloc, deallocate = release }
      return lt.empty({ 4 }, { allocator = allocator })
    end,
  } do
    lenders[name] = function()
      local count = 0
      local t = make(function(memory)
        count = count + 1
        foreign.free(memory)
      end)
      return t, function()
        return count
      end
    end
  end

  for name, lend in pairs(lenders) do
    it("with " .. name .. " is released after the graph, wherever it was made", function()
      -- stylua: ignore
      for _, use in ipairs {
        function(t, seen) seen:copy_(t) end,
        function(t, seen) seen:zero_():add_(t) end,
        function(t, seen) seen:copy_(lt.cat { t }) end,
        function(t, seen) lt.add(t:view(2, 2), 0, { out = seen:view(2, 2) }) end,
      } do
        for _, is_made_inside in ipairs { false, true } do
          local seen, t, releases = filled(0), nil, nil
          local function make()
            t, releases = lend()
            t:fill_(3)
          end
          if not is_made_inside then make() end
          local graph = cuda.graph(function()
            if is_made_inside then make() end
            lt.scope(use, t, seen)
            t:free()
          end)
          helpers.collect()
          streams.later(cuda.stream(), graph.replay, graph)
          assert.equal(0, releases())
          graph:free()
          assert.equal(1, releases())
          assert_all(3, seen)
        end
      end
    end)

    it("with " .. name .. " may be revoked, which ends the replays", function()
      local t, releases = lend()
      local x = filled(0)
      local graph = cuda.graph(x.add_, x, t:fill_(1))
      streams.later(cuda.stream(), graph.replay, graph)
      assert.is_false(t:storage():revoke())
      raises(function()
        graph:replay()
      end, "replay", "revoked")
      assert.equal(0, releases())
      graph:free()
      assert.equal(1, releases())
      assert_all(1, x)
    end)

    it("with " .. name .. " that falls due in a capture is released after it", function()
      local x, t, releases = filled(0), lend()
      t:fill_(1)
      local graph, during = cuda.graph(function()
        x:add_(1)
        t:free()
        return releases()
      end)
      assert.same({ 0, 1 }, { during, releases() })
      graph:replay()
      assert_all(1, x)
    end)
  end

  it("is done with before the finalizer of an owner that was made in the capture", function()
    local s, was_idle = cuda.stream(), nil
    local function replay_and_drop()
      local memory = foreign.alloc(16)
      local graph = cuda.graph(function()
        local owner = helpers.finalizer(function()
          was_idle = foreign.query_stream(s:handle())
          s:synchronize()
          foreign.free(memory)
        end)
        wrap(memory, { owner = owner }):fill_(1):free()
      end)
      streams.later(s, graph.replay, graph)
    end
    coroutine.wrap(replay_and_drop)()
    helpers.collect()
    assert.is_true(was_idle)
  end)
end)
