local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local streams = require "spec.support.streams"

local cuda, double, raises = lt.cuda, foreign.double, helpers.raises
local ASYNC, assert_all, filled = streams.ASYNC, streams.assert_all, streams.filled
local later, pinned = streams.later, streams.pinned

local function poll(object, method)
  while not object[method](object) do
  end
end

gpu.describe("a stream", function()
  it("has a device and a handle that the driver knows", function()
    local s = cuda.stream()
    assert.equal("cuda:0", s:device())
    assert.equal(foreign.stream_context(gpu.host_stream()), foreign.stream_context(s:handle()))
    assert.is_true(cuda.current_stream() == cuda.current_stream(0))
    assert.is_false(s == cuda.current_stream())
  end)

  it("wraps one of the host's, and leaves it alive", function()
    local handle = gpu.host_stream "non_blocking"
    local s = cuda.stream { handle = handle }
    assert.equal(handle, s:handle())
    s:free()
    assert.is_true(foreign.query_stream(handle))
    assert.is_true(cuda.stream { handle = cuda.current_stream():handle() } == cuda.current_stream())
  end)

  it("is waited for and queried, foreign work included", function()
    for _, wait in ipairs { "synchronize", "query" } do
      local s, g, host = cuda.stream(), filled(1), foreign.alloc_pinned(16)
      later(s, g.add_, g, 1)
      foreign.copy_async(host, cuda.with_stream(s, g.data_ptr, g), 16, s:handle())
      assert.is_false(double ~= nil and s:query())
      if wait == "query" then
        poll(s, "query")
      else
        s:synchronize()
      end
      assert.same({ 2, 2, 2, 2 }, foreign.unpack("float32", foreign.peek(host, 16)))
      foreign.free_pinned(host)
    end
  end)

  it("waits for a stream or an event, for work that the library does not see", function()
    for _, by_event in ipairs { false, true } do
      local first, second = cuda.stream(), cuda.stream()
      local memory, host = foreign.alloc(16), foreign.alloc_pinned(16)
      streams.render(memory, 5, first:handle())
      assert.equal(second, second:wait(by_event and cuda.event():record(first) or first))
      foreign.copy_async(host, memory, 16, second:handle())
      second:synchronize()
      assert.same({ 5, 5, 5, 5 }, foreign.unpack("float32", foreign.peek(host, 16)))
      foreign.free(memory)
      foreign.free_pinned(host)
    end
  end)

  it("may be freed twice, which stops no work, and raises afterwards", function()
    local s, g = cuda.stream(), filled(1)
    later(s, g.add_, g, 1)
    s:free()
    s:free()
    assert_all(2, g)
    for _, method in ipairs { "synchronize", "query", "handle", "device" } do
      raises(function()
        s[method](s)
      end, method, "the stream was freed")
    end
    raises(function()
      cuda.with_stream(s, error)
    end, "with_stream", "the stream was freed")
  end)

  it("refuses work once it is freed while current, even if another takes its place", function()
    local s, g = cuda.stream(), filled(1)
    raises(function()
      cuda.with_stream(s, function()
        s:free()
        s = cuda.stream()
        g:add_(1)
      end)
    end, "add_", "the stream was freed")
    assert_all(1, g)
  end)

  it("refuses wrong arguments", function()
    local s, per_thread = cuda.stream(), foreign.offset(cuda.current_stream():handle(), 1)
    for _, row in ipairs {
      { "no device", cuda.stream, { device = foreign.device_count() } },
      { "priority", cuda.stream, { priority = 1 } },
      { "the handle", cuda.stream, { handle = "main" } },
      { "per-thread", cuda.stream, { handle = per_thread } },
      { "expected a stream", cuda.with_stream, cuda.event(), error },
      { "expected a function", cuda.with_stream, s, 3 },
      { "expected a stream or an event", s.wait, s, filled(1) },
      { "expected a stream", s.free, cuda.event() },
      { "expected a stream", filled(1).record_stream, filled(1), s:handle() },
    } do
      raises(function()
        row[2](helpers.unpack(row, 3))
      end, row[1])
    end
  end)

  it("is refused while the host captures it", function()
    local handle = gpu.host_stream "non_blocking"
    local s = cuda.stream { handle = handle }
    foreign.begin_capture(handle, "relaxed")
    local _, message = pcall(cuda.with_stream, s, error)
    foreign.destroy_graph(foreign.end_capture(handle))
    assert.matches("the host is capturing this stream", message)
  end)

  gpu.it_on_two_devices("is current on its own device alone", function()
    local s, other = cuda.stream(), cuda.stream { device = 1 }
    assert.equal("cuda:1", other:device())
    cuda.with_stream(other, function()
      assert.is_true(cuda.current_stream(1) == other and cuda.current_stream() ~= other)
      cuda.with_stream(s, function()
        assert.is_true(cuda.current_stream(1) == other and cuda.current_stream() == s)
      end)
    end)
    raises(function()
      cuda.stream { handle = s:handle(), device = 1 }
    end, "does not belong", "cuda:1")
  end)

  it("has a limit, which streams that were dropped do not count towards", function()
    gpu.assert_prints(
      "992\t1200\t7\n",
      [[
      local all = {}
      raises("the limit is 992", function()
        while true do all[#all + 1] = lt.cuda.stream() end
      end)
      local count, g = #all, lt.zeros({ 1 }, { device = "cuda" })
      all = nil
      for i = 1, 1200 do lt.cuda.with_stream(lt.cuda.stream(), g.fill_, g, i) end
      local last = foreign.device_count() - 1
      local far = lt.cuda.with_stream(lt.cuda.stream { device = last }, function()
        return lt.full({ 1 }, 7, { device = "cuda:" .. last })
      end)
      print(count, ("%d\t%d"):format(g[1], far[1]))]]
    )
  end)

  gpu.it_on_double("leaves nothing behind, nor does an event", function()
    local function churn()
      for i = 1, 50 do
        local s, e = cuda.stream(), cuda.event()
        assert_all(i, cuda.with_stream(s, filled, i))
        e:record(s)
        if i % 2 == 0 then
          s:free()
          e:free()
        end
      end
      return { streams.usage(), double.live().streams }
    end
    local before, events = churn(), double.live().events
    assert.same(before, churn())
    assert.is_true(double.live().events <= events + 100)
  end)

  if _VERSION >= "Lua 5.4" then
    it("is closed with its variable, as events and graphs are", function()
      local source = "local s <close>, e, g = ...; local a <close> = e; local b <close> = g"
      local s, e, g = cuda.stream(), cuda.event(), cuda.graph(os.clock)
      assert(load(source))(s, e, g)
      for object, method in pairs { [s] = "query", [e] = "query", [g] = "replay" } do
        raises(function()
          object[method](object)
        end, "was freed")
      end
    end)
  end
end)

gpu.describe("with_stream", function()
  -- The stand-in runs only the work that is waited for.
  local function assert_runs_on(s, fn)
    cuda.synchronize()
    fn()
    gpu.assert_pending()
    s:synchronize()
    assert.is_true(not double or double.queued() == 0)
  end

  it("passes arguments and results, and nests", function()
    local outer, inner, default = cuda.stream(), cuda.stream(), cuda.current_stream()
    local results = {
      cuda.with_stream(outer, function(...)
        assert.equal(inner, cuda.with_stream(inner, cuda.current_stream))
        assert.equal(default, cuda.with_stream(default, cuda.current_stream))
        assert.equal(outer, cuda.current_stream())
        return select("#", ...), ...
      end, nil, "b"),
    }
    assert.same({ 2, nil, "b" }, results)
    assert.equal(default, cuda.current_stream())
  end)

  it("sends every kind of work to the stream", function()
    local s, g, host = cuda.stream(), filled(1), pinned(1)
    -- stylua: ignore
    for _, work in ipairs {
      function() g:add_(1) end,
      function() g[1] = 2 end,
      function() g:clone() end,
      function() g:copy_(host, ASYNC) end,
      function() host:copy_(g, ASYNC) end,
      function() lt.zeros({ 4 }, { device = "cuda" }) end,
      function() lt.tensor({ 1, 2 }, { device = "cuda" }) end,
      function() lt.cat { g, g } end,
      function() g:view(2, 2):matmul(g:view(2, 2)) end,
      function() g:clone():resize_(1000) end,
    } do
      assert_runs_on(s, function() cuda.with_stream(s, work) end)
      assert_runs_on(cuda.current_stream(), work)
    end
  end)

  it("passes an error on, restores the stream and keeps the work", function()
    local s, g, default, thrown = cuda.stream(), filled(1), cuda.current_stream(), {}
    local _, caught = pcall(later, s, function()
      g:add_(1)
      error(thrown)
    end)
    assert.equal(thrown, caught)
    assert.equal(default, cuda.current_stream())
    assert_all(2, g)
  end)

  it("does not reach into a coroutine that it resumes", function()
    local inside = cuda.with_stream(cuda.stream(), function()
      return coroutine.wrap(function()
        return cuda.current_stream()
      end)()
    end)
    assert.equal(cuda.current_stream(), inside)
  end)

  if streams.can_yield then
    it("stays with a coroutine that yields, in compiled loops too", function()
      local g, chosen, tasks = filled(0), { cuda.stream(), cuda.stream() }, {}
      local function count()
        for _ = 1, 120 do
          g:add_(1)
        end
      end
      for i, s in ipairs(chosen) do
        tasks[i] = coroutine.wrap(function()
          cuda.with_stream(s, function()
            for _ = 1, 2 do
              count()
              coroutine.yield(cuda.current_stream())
            end
          end)
        end)
      end
      count()
      for round = 0, 3 do
        local i = round % 2 + 1
        assert_runs_on(chosen[i], function()
          assert.equal(chosen[i], tasks[i]())
        end)
        assert_runs_on(cuda.current_stream(), count)
      end
      tasks[1]()
      tasks[2]()
      assert_all(9 * 120, g)
    end)

    it("lets go of the stream of a coroutine that is abandoned", function()
      gpu.assert_prints(
        "true\ttrue\n",
        [[
        local g, watched = lt.zeros({ 1 }, { device = "cuda" }), setmetatable({}, { __mode = "k" })
        local function abandon()
          local s = lt.cuda.stream()
          watched[s] = true
          lt.cuda.with_stream(s, function() g:fill_(2) coroutine.yield() end)
        end
        coroutine.wrap(abandon)()
        for _ = 1, 4 do collectgarbage() end
        print(next(watched) == nil, g[1] == 2)]]
      )
    end)
  end
end)

gpu.describe("an event", function()
  it("counts as done until it is recorded", function()
    local e, s = cuda.event(), cuda.stream()
    e:synchronize()
    assert.is_true(e:query())
    assert.is_true(s:wait(e):query())
  end)

  it("stands after the work of the current stream, or of the one given", function()
    local s, g, host = cuda.stream(), filled(3), pinned(0)
    local pointer, e = host:data_ptr(), cuda.event()
    later(s, function()
      host:copy_(g, ASYNC)
      assert.equal(e, e:record())
    end)
    assert.is_false(double ~= nil and e:query())
    e:synchronize()
    assert.same({ 3 }, foreign.unpack("float32", foreign.peek(pointer, 4)))
    later(s, host.copy_, host, g:fill_(4), ASYNC)
    poll(e:record(s), "query")
    assert.same({ 4 }, foreign.unpack("float32", foreign.peek(pointer, 4)))
  end)

  it("gives the time to another, and waits for both", function()
    local start, stop, g = cuda.event(), cuda.event(), filled(1)
    raises(function()
      start:elapsed_ms(stop)
    end, "elapsed_ms", "the first event has not been recorded")
    start:record()
    raises(function()
      start:elapsed_ms(stop)
    end, "the second event has not been recorded")
    gpu.stall()
    g:add_(1)
    assert.is_true(start:elapsed_ms(stop:record()) > 0)
    assert.is_true(stop:query() and g:is_ready())
  end)

  gpu.it_on_two_devices("moves between devices, but times on one", function()
    local start, stop, far = cuda.event():record(), cuda.event(), cuda.stream { device = 1 }
    stop:record():record(far)
    raises(function()
      start:elapsed_ms(stop)
    end, "cuda:0 and cuda:1")
    assert.is_number(start:record(far):elapsed_ms(stop))
  end)
end)

gpu.describe("is_ready", function()
  it("is true of a tensor that has no work", function()
    assert.is_true(lt.ones(2):is_ready() and pinned(1):is_ready())
  end)

  it("never blocks, and turns true once the values are there", function()
    local host, g = pinned(0), filled(6)
    local pointer = host:data_ptr()
    later(cuda.stream(), host.copy_, host, g, ASYNC)
    assert.is_false(double ~= nil and (host:is_ready() or g:is_ready()))
    gpu.assert_pending()
    poll(host, "is_ready")
    assert.same({ 6 }, foreign.unpack("float32", foreign.peek(pointer, 4)))
  end)

  gpu.it_on_double("covers the readers on every stream", function()
    local g = filled(1)
    for _ = 1, 3 do
      cuda.with_stream(cuda.stream(), g.clone, g)
    end
    poll(g, "is_ready")
    assert.equal(0, double.queued())
  end)

  it("turns true although the stream stays busy, for exposed memory too", function()
    local g, other = filled(1), filled(1)
    g:data_ptr()
    repeat
      other:fill_(2)
    until g:is_ready()
    assert_all(1, g)
  end)
end)
