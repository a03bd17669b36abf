local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

gpu.describe("lt.cuda", function()
  it("describes the driver and its devices", function()
    assert.same({ true }, { lt.cuda.is_available() })
    assert.equal(foreign.device_count(), lt.cuda.device_count())
    assert.matches("^" .. math.floor(foreign.driver_version() / 1000) .. "%.%d+$", lt.info().cuda)
    local properties = lt.cuda.properties()
    assert.matches("%w", properties.name)
    assert.near(1, properties.total_memory / select(2, foreign.memory_info(0)), 0.05)
    assert.is_true(properties.major >= 5 and properties.minor >= 0)
    assert.is_true(properties.multi_processor_count > 0)
    for _, device in ipairs { 0, "cuda", "cuda:0" } do
      assert.same(properties, lt.cuda.properties(device))
    end
  end)

  it("refuses a device that is not there", function()
    local absent = "cuda:" .. lt.cuda.device_count()
    local before = helpers.usage()
    for _, call in ipairs {
      lt.cuda.properties,
      lt.cuda.synchronize,
      function(device)
        return lt.zeros({ 0 }, { device = device })
      end,
      function(device)
        return lt.zeros(2):to(device)
      end,
    } do
      helpers.raises(function()
        call(absent)
      end, absent)
    end
    assert.same(before, helpers.usage())
  end)

  it("refuses what is not a GPU", function()
    for _, device in ipairs { "cpu", "cuda:", "cuda:-1", "cuda:0x", -1, 0.5, 1e9, true } do
      helpers.raises(function()
        lt.cuda.properties(device)
      end, "properties")
      helpers.raises(function()
        lt.zeros(1):cuda(device)
      end, "cuda")
    end
  end)

  it("synchronize waits for foreign streams too", function()
    local g, pinned = lt.empty({ 4 }, { dtype = "uint8", device = "cuda" }), foreign.alloc_pinned(4)
    local stream = foreign.create_stream("non_blocking")
    foreign.render(g:data_ptr(), 4, 65, 1, stream)
    foreign.copy_async(pinned, g:data_ptr(), 4, stream)
    gpu.assert_pending()
    lt.cuda.synchronize()
    assert.equal("AAAA", foreign.peek(pinned, 4))
    foreign.destroy_stream(stream)
    foreign.free_pinned(pinned)
  end)

  it("is not loaded by work on the CPU", function()
    gpu.assert_prints(
      "false\tfalse\n",
      [[
      lt.from_blob("abcd", { 4 }, { dtype = "uint8" }):to("float32"):cpu():data_ptr()
      lt.memory_stats("cuda")
      lt.empty_cache()
      print(lt.info().cuda, io.open("/proc/self/maps"):read("*a"):find("libcuda") ~= nil)]]
    )
  end)
end)

gpu.describe("the host's context", function()
  local function work()
    local g = lt.range(1, 6):pin_memory():cuda { non_blocking = true }
    g:resize_(1000):narrow(1, 3, 2):fill_(9)
    lt.range(1, 2000):pin_memory_():cuda()
    assert.same({ 1, 9, 5 }, g:clone():slice(1, 1, 5, 2):to("int32"):cpu():totable())
    assert.equal(9, g:to("cuda:" .. lt.cuda.device_count() - 1)[3])
    assert.equal(2, lt.from_blob(g:data_ptr(), { 2 }, { dtype = "float32", device = "cuda" })[2])
    helpers.raises(function()
      lt.empty({ 2 ^ 45 }, { device = "cuda" })
    end, "out of memory")
    g:free()
    gpu.settle()
  end

  it("stays absent", function()
    work()
    assert.is_nil((foreign.current_context()))
  end)

  it("is restored, with the stack under it", function()
    local own, primary = foreign.create_context(0), foreign.primary_context(0)
    for _, stack in ipairs { { own, primary }, { primary, own } } do
      foreign.push_context(stack[1])
      foreign.push_context(stack[2])
      local succeeded, message = pcall(work)
      assert.equal(stack[2], foreign.pop_context())
      assert.equal(stack[1], foreign.pop_context())
      assert.is_true(succeeded, message)
    end
    foreign.destroy_context(own)
  end)

  it("does not own the library's memory", function()
    local own = foreign.create_context(0)
    foreign.push_context(own)
    local g, pinned = lt.full({ 2 }, 3, { device = "cuda" }), lt.zeros({ 2 }, { pinned = true })
    foreign.pop_context()
    foreign.destroy_context(own)
    assert.equal(foreign.primary_context(0), foreign.describe(g:data_ptr()).context)
    assert.same({ 3, 3 }, pinned:copy_(g):totable())
  end)

  it("may release the primary context under live tensors", function()
    foreign.primary_context(0)
    local g = lt.range(1, 2, { device = "cuda" })
    foreign.release_primary_context(0)
    assert.same({ 1, 2 }, g:totable())
  end)
end)

gpu.describe("two devices", function()
  local it = gpu.it_on_two_devices

  it("are named in every way", function()
    local t = lt.range(1, 3)
    for _, g in ipairs {
      t:cuda(1),
      t:cuda("cuda:1"),
      t:cuda { device = 1 },
      t:to("cuda:1"),
      t:cuda():to { device = "cuda:1" },
      lt.range(1, 3, { device = "cuda:1" }):clone(),
    } do
      assert.equal("cuda:1", g:device())
      assert.equal(1, foreign.describe(g:data_ptr()).device)
      assert.same({ 1, 2, 3 }, g:totable())
    end
  end)

  it("have their own counts and caches", function()
    local first, second = helpers.usage("cuda:0"), helpers.usage("cuda:1")
    lt.empty({ 256 }, { device = "cuda:0" }):free()
    local g = lt.empty({ 256 }, { device = "cuda:1" })
    assert.equal(1, foreign.describe(g:data_ptr()).device)
    assert.same(first, helpers.usage("cuda:0"))
    assert.equal(second.allocated + 1024, helpers.usage("cuda:1").allocated)
  end)

  it("copy after the source is written, and before it is overwritten or reused", function()
    local source = lt.full({ 64 }, 1, { device = "cuda:0" })
    local first = source:to("cuda:1")
    source:fill_(2)
    local second = source:to("cuda:1")
    source:free()
    assert.equal(3, lt.full({ 64 }, 3, { device = "cuda:0" })[64])
    assert.same({ 1, 2 }, { first[64], second[64] })
  end)

  it("copy after foreign work on the source", function()
    local source = lt.zeros({ 2 }, { dtype = "uint8", device = "cuda:1" })
    local pointer = source:data_ptr()
    lt.cuda.synchronize()
    foreign.render(pointer, 2, 5)
    assert.same({ 5, 5 }, source:to("cuda:0"):totable())
  end)

  it("keep their order through one pinned tensor", function()
    local pinned, async = lt.zeros({ 8 }, { pinned = true }), { non_blocking = true }
    pinned:copy_(lt.full({ 8 }, 1, { device = "cuda:0" }), async)
    local relayed = pinned:cuda(1, async)
    pinned:copy_(lt.full({ 8 }, 2, { device = "cuda:0" }), async)
    gpu.assert_pending()
    assert.same({ 2, 1 }, { pinned[8], relayed[8] })
  end)

  it("are both waited for before a shared source changes", function()
    local pinned, async = lt.ones({ 8 }, { pinned = true }), { non_blocking = true }
    local first, second = pinned:cuda(0, async), pinned:cuda(1, async)
    pinned:zero_()
    assert.same({ 1, 1 }, { first[8], second[8] })
  end)

  it("are both synchronised", function()
    local pinned = lt.zeros({ 1 }, { dtype = "uint8", pinned = true })
    local pointer = pinned:data_ptr()
    pinned:copy_(
      lt.full({ 1 }, 65, { dtype = "uint8", device = "cuda:1" }),
      { non_blocking = true }
    )
    lt.cuda.synchronize()
    assert.equal("A", foreign.peek(pointer, 1))
  end)

  it("refuse each other's addresses", function()
    local g = lt.zeros({ 4 }, { device = "cuda:1" })
    helpers.raises(function()
      lt.from_blob(g:data_ptr(), { 4 }, { dtype = "float32", device = "cuda:0" })
    end, "from_blob", "cuda:0", "cuda:1")
    helpers.raises(function()
      g:check { device = "cuda:0" }
    end, "cuda:0", "cuda:1")
  end)

  gpu.it_on_double("get a context only when used", function()
    gpu.assert_prints(
      "1\n",
      [[
      lt.zeros(4):cuda(1):cpu { non_blocking = true }:pin_memory()
      lt.cuda.properties(0)
      lt.cuda.synchronize()
      print(foreign.double.calls("cuDevicePrimaryCtxRetain"))]]
    )
  end)
end)
