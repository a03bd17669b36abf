local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local lt = require "luatensor"
local streams = require "spec.support.streams"

local cuda, double = lt.cuda, foreign.double
local ASYNC, assert_all, filled = streams.ASYNC, streams.assert_all, streams.filled
local later, pinned = streams.later, streams.pinned

gpu.describe("streams and failure:", function()
  gpu.it_on_double("each driver call may fail without wrong values", function()
    local a, b, e = cuda.stream(), cuda.stream { device = 1 }, cuda.event()
    local before = streams.usage()
    streams.fail_each_call(function(risk)
      local g, host, copies = later(a, filled, 1), pinned(0), {}
      local succeeded, context = risk(function()
        copies[1] = cuda.with_stream(b, g.to, g, "cuda:1")
        copies[2] = cuda.with_stream(cuda.stream(), g.clone, g)
        g:record_stream(a):is_ready()
        b:wait(e:record(a)):wait(a):query()
        host:copy_(g:fill_(2), ASYNC)
        a:synchronize()
      end)
      g:fill_(3):free()
      filled(4)
      for _, copy in ipairs(copies) do
        assert_all(1, copy, context)
      end
      assert.is_true(host[4] == 2 or not succeeded and host[4] == 0, context)
    end)
    assert.same(before, streams.usage())
  end)

  gpu.it_on_double("a release that fails never frees memory under work", function()
    streams.fail_each_call(function(risk)
      local a, handle, g = cuda.stream(), foreign.create_stream "non_blocking", filled(1)
      local b = cuda.stream { handle = handle }
      local first, second = cuda.with_stream(a, g.clone, g), cuda.with_stream(b, g.clone, g)
      local _, context = risk(function()
        g:free()
        a:free()
        b:free()
      end)
      foreign.destroy_stream(handle)
      filled(2)
      assert_all(1, first, context)
      assert_all(1, second, context)
    end)
    double.excuse_leaks()
  end)

  gpu.it_on_double(
    "after a sticky error, freeing a stream does not pass its work as done",
    function()
      gpu.assert_prints(
        "done\n",
        [[
      local s, e = lt.cuda.stream(), lt.cuda.event():record()
      local host, g = lt.zeros({ 4 }, { pinned = true }), lt.zeros({ 4 }, { device = "cuda" })
      foreign.render(foreign.alloc(4), 4, 1, 1, s:handle())
      host:record_stream(s)
      lt.cuda.with_stream(s, g.fill_, g, 1)
      foreign.double.inject { code = 700 }
      for _, call in ipairs { { s.synchronize, s }, { s.query, s }, { e.synchronize, e },
        { e.record, e }, { lt.cuda.stream }, { lt.cuda.graph, g.zero_, g }, { g.is_ready, g } } do
        raises("ILLEGAL_ADDRESS", call[1], call[2], call[3])
      end
      s:free()
      raises("ILLEGAL_ADDRESS", host.totable, host)
      raises("ILLEGAL_ADDRESS", g.is_ready, g)
      print("done")]]
      )
    end
  )

  it("a forked child gets errors, and makes no driver call", function()
    gpu.assert_prints(
      "0\ttrue\n",
      [[
      local s, e, g = lt.cuda.stream(), lt.cuda.event(), lt.zeros({ 4 }, { device = "cuda" })
      local graph = lt.cuda.graph(g.fill_, g, 2)
      lt.cuda.with_stream(s, graph.replay, graph)
      e:record(s)
      g:data_ptr()
      local status = foreign.fork(function()
        local calls = foreign.double and foreign.double.calls()
        for _, call in ipairs { { s.synchronize, s }, { s.query, s }, { e.query, e },
          { e.record, e }, { lt.cuda.stream }, { lt.cuda.event }, { lt.cuda.graph, os.clock },
          { lt.cuda.current_stream }, { graph.replay, graph }, { g.is_ready, g } } do
          raises("fork", function() call[1]((table.unpack or unpack)(call, 2)) end)
        end
        raises("fork", lt.cuda.with_stream, s, print)
        for _, object in ipairs { s, e, graph, g } do object:free() end
        assert(calls == (foreign.double and foreign.double.calls()))
      end)
      print(status, g[4] == 2)]]
    )
  end)

  it("a state may close with live objects and pending work", function()
    gpu.assert_prints(
      "deleted\n",
      [[
      local function delete(memory) foreign.free(memory) print("deleted") end
      a, b, e = lt.cuda.stream(), lt.cuda.stream(), lt.cuda.event()
      g = lt.zeros({ 4 }, { device = "cuda" })
      local options = { dtype = "float32", device = "cuda", deleter = delete }
      lent = lt.from_blob(foreign.alloc(16), { 4 }, options)
      graph = lt.cuda.graph(lent.copy_, lent, g)
      lt.cuda.with_stream(a, graph.replay, graph)
      copy = lt.cuda.with_stream(b, g.cpu, g, { non_blocking = true })
      e:record(b)
      g:record_stream(a)]]
    )
  end)
end)
