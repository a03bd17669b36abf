-- A C host's streams, memory and allocator on the GPU.
local c_api = require "c_api"
local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local ON_GPU = { device = "cuda" }

-- Reads in the order of `stream`, and of nothing else.
local function read_on(stream, pointer, nbytes)
  local landing = foreign.alloc_pinned(nbytes)
  foreign.copy_async(landing, pointer, nbytes, stream)
  foreign.synchronize_stream(stream)
  local bytes = foreign.peek(landing, nbytes)
  foreign.free_pinned(landing)
  return bytes
end

gpu.describe("the C API on a GPU", function()
  local function with_host_stream(fn)
    local stream = gpu.host_stream "non_blocking"
    c_api.set_stream(stream)
    finally(function()
      c_api.set_stream(nil)
    end)
    fn(stream)
  end

  it("queues the script's work on the host's stream", function()
    with_host_stream(function(stream)
      local t = lt.zeros(4, ON_GPU)
      local pointer = t:data_ptr()
      for _ = 1, 200 do -- enough for LuaJIT's FFI path
        t:add_(1)
      end
      assert.equal(foreign.pack("float32", 200, 200, 200, 200), read_on(stream, pointer, 16))
      coroutine.wrap(function()
        t:add_(1)
      end)()
      assert.equal(foreign.pack("float32", 201), read_on(stream, pointer, 4))
    end)
  end)

  it("keeps the host's stream as the default around with_stream", function()
    local legacy = lt.cuda.current_stream()
    with_host_stream(function(stream)
      assert.equal(stream, lt.cuda.current_stream():handle())
      for _, chosen in ipairs { lt.cuda.stream(), legacy } do
        local inside = coroutine.wrap(lt.cuda.with_stream)(chosen, c_api.get_stream)
        assert.equal(chosen:handle(), inside)
        assert.equal(stream, c_api.get_stream())
      end
    end)
    c_api.set_stream(nil)
    assert.equal(legacy:handle(), c_api.get_stream())
  end)

  it("records events on the host's stream", function()
    with_host_stream(function(stream)
      local landing = foreign.alloc_pinned(4)
      local t = lt.full({ 1 }, 5, ON_GPU)
      gpu.stall(stream)
      foreign.copy_async(landing, t:data_ptr(), 4, stream)
      lt.cuda.event():record():synchronize()
      assert.equal(foreign.pack("float32", 5), foreign.peek(landing, 4))
      foreign.free_pinned(landing)
    end)
  end)

  it("needs the stream no more once it is replaced", function()
    gpu.assert_prints(
      "6\n",
      [[local c_api, stream = require "c_api", foreign.create_stream "non_blocking"
        c_api.set_stream(stream)
        local t = lt.ones(3, { device = "cuda" }):mul_(2)
        c_api.set_stream(nil)
        foreign.destroy_stream(stream)
        print(("%d"):format(t:sum()))]]
    )
  end)

  it("lends device memory, after the host's work and until the script's is done", function()
    with_host_stream(function(stream)
      local buffer = foreign.alloc(4)
      gpu.stall(stream)
      foreign.render(buffer, 4, 7, 1, stream)
      local t, loan = c_api.lend(buffer, 4)
      lt.cuda.with_stream(lt.cuda.stream(), t.add_, t, 1)
      gpu.assert_pending()
      assert.is_true(c_api.revoke_loan(loan))
      assert.equal("\8\8\8\8", read_on(stream, buffer, 4))
      foreign.free(buffer)
      helpers.raises(function()
        t:add_(1)
      end, "revoked")
    end)
  end)

  it("refuses to lend host memory as the GPU's", function()
    local pages = foreign.map_pages(4096)
    helpers.raises(function()
      c_api.lend(pages, 4)
    end, "luatensor_lend: the address is on cpu, but the device given is cuda:0")
    foreign.unmap_pages(pages, 4096)
  end)

  it("runs a module's work on the coroutine's stream, and orders its address", function()
    local stream = gpu.host_stream "non_blocking"
    local chosen, t = lt.cuda.stream { handle = stream }, lt.ones(1, ON_GPU)
    local pointer = lt.cuda.with_stream(chosen, c_api.negate, t, true)
    assert.equal(foreign.pack("float32", -1), read_on(stream, pointer, 4))
    t:free()
    chosen:free()
  end)

  it("captures a module's work in a graph", function()
    local t = lt.ones(2, ON_GPU)
    local graph = lt.cuda.graph(function()
      c_api.negate(t)
    end)
    assert.same({ 1, 1 }, t:totable())
    graph:replay()
    assert.same({ -1, -1 }, t:totable())
  end)

  it("takes tensors and temporaries from the host's allocator", function()
    local arena = foreign.alloc(gpu.MIB)
    c_api.set_arena(arena, gpu.MIB)
    finally(function()
      c_api.set_arena()
      gpu.settle()
      foreign.free(arena)
    end)
    local allocations = foreign.double and foreign.double.calls "cuMemAlloc"
    lt.scope(function()
      local t = lt.ones({ 8, 8 }, ON_GPU)
      assert.equal(arena, t:data_ptr())
      assert.equal(128, t:add_(t:t()):sum())
      assert.equal(1, c_api.arena_blocks())
      helpers.raises(function()
        lt.empty(gpu.MIB, ON_GPU)
      end, "out of memory on cuda:0: the host's allocator refused")
    end)
    assert.equal(0, c_api.arena_blocks())
    assert.equal(allocations, foreign.double and foreign.double.calls "cuMemAlloc")
  end)
end)
