local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local double, MIB, PAGE = foreign.double, gpu.MIB, foreign.PAGE_SIZE
local ASYNC, ON_DEVICE = { non_blocking = true }, { dtype = "uint8", device = "cuda" }

local function is_known_to_driver(t)
  local facts = foreign.describe(t:data_ptr())
  return facts ~= nil and facts.type == "host"
end

gpu.describe("pinning", function()
  it("pin_memory copies into the driver's memory, once", function()
    local t = lt.range(1, 6):view(2, 3):t()
    local pinned = t:pin_memory()
    gpu.assert_same(t, pinned)
    assert.is_true(pinned:is_pinned() and pinned[1]:is_pinned() and is_known_to_driver(pinned))
    assert.is_false(t:is_pinned() or pinned:cuda():is_pinned() or pinned:cuda():cpu():is_pinned())
    assert.equal(pinned:storage(), pinned:pin_memory():storage())
    assert.is_true(is_known_to_driver(pinned:resize_(100000)))
    helpers.raises(function()
      lt.zeros({ 1 }, { device = "cuda", pinned = true })
    end, "pinned")
  end)

  it("pin_memory_ registers the storage where it lies, until its last view goes", function()
    local t = lt.zeros(MIB)
    local pointer, view = t:data_ptr(), t:narrow(1, 2, 2)
    assert.equal(t, t:pin_memory_():pin_memory_())
    assert.equal(pointer, t:data_ptr())
    helpers.raises(function()
      t:resize_(2 * MIB)
    end, "pinned in place")
    t:free()
    assert.is_true(view:is_pinned() and is_known_to_driver(view))
    view:free()
    assert.is_nil(foreign.describe(pointer))
  end)

  it("pin_memory_ takes two tensors on one page, which may go in either order", function()
    local pages = foreign.map_pages(2 * PAGE)
    for first_to_go = 1, 2 do
      local pair = {
        lt.from_blob(pages, { 100 }, { dtype = "uint8" }):pin_memory_(),
        lt.from_blob(foreign.offset(pages, 100), { PAGE }, { dtype = "uint8" }):pin_memory_(),
      }
      for i, t in ipairs(pair) do
        assert.is_true(t:is_pinned())
        assert.equal(i, t:fill_(i):cuda(ASYNC)[-1])
      end
      table.remove(pair, first_to_go):free()
      assert.equal(9, pair[1]:copy_(lt.full({ #pair[1] }, 9, ON_DEVICE), ASYNC)[-1])
      pair[1]:free()
      assert.is_nil(foreign.describe(pages))
    end
    foreign.unmap_pages(pages, 2 * PAGE)
  end)

  it("pin_memory_ takes small tensors, empty ones and strings", function()
    local all = {}
    for i = 1, 40 do
      all[i] = lt.full({ 3 }, i):pin_memory_()
    end
    for i, t in ipairs(all) do
      assert.same({ i, i, i }, t:copy_(t:cuda(ASYNC), ASYNC):totable())
    end
    assert.equal(0, lt.zeros(0):pin_memory_():cuda():numel())
    local text = lt.from_blob("abc", { 3 }, { dtype = "uint8" }):pin_memory_()
    assert.equal("abc", text:cuda(ASYNC):tobytes())
  end)

  it("pin_memory_ takes unwritable pages, declared or not", function()
    local pages = foreign.map_pages(PAGE, "readonly")
    for _, readonly in ipairs { true, false } do
      local t = lt.from_blob(pages, { 2 }, { dtype = "uint8", readonly = readonly }):pin_memory_()
      assert.is_true(t:is_pinned())
      assert.same({ 0, 0 }, t:cuda(ASYNC):totable())
      t:free()
    end
    foreign.unmap_pages(pages, PAGE)
  end)

  it("leaves the host's registration alone, and stages what reaches past it", function()
    local pages = foreign.map_pages(3 * PAGE)
    foreign.register(foreign.offset(pages, PAGE), PAGE)
    for _, row in ipairs { { 1, 1, true }, { 0, 2, false }, { 1, 2, false }, { 0, 3, false } } do
      local start = foreign.offset(pages, row[1] * PAGE)
      local t = lt.from_blob(start, { row[2] * PAGE }, { dtype = "uint8" })
      assert.equal(row[3], t:is_pinned())
      assert.equal(4, t:pin_memory_():fill_(4):cuda(ASYNC)[-1])
      t:free()
    end
    foreign.unregister(foreign.offset(pages, PAGE))
    foreign.unmap_pages(pages, 3 * PAGE)
  end)

  it("ends before the deleter runs", function()
    local seen = "no call"
    local function unmap(pages)
      seen = foreign.describe(pages)
      foreign.unmap_pages(pages, PAGE)
    end
    local t = lt.from_blob(foreign.map_pages(PAGE), { 2 }, { dtype = "uint8", deleter = unmap })
    local g = t:pin_memory_():fill_(3):cuda(ASYNC)
    t:free()
    assert.is_nil(seen)
    assert.same({ 3, 3 }, g:totable())
  end)
end)

gpu.describe("the pools", function()
  it("count a device's bytes apart from the host's", function()
    local host, before = helpers.usage(), helpers.usage("cuda")
    local g = lt.empty({ MIB }, ON_DEVICE)
    local view = g:narrow(1, 1, 1)
    g:free()
    local stats = lt.memory_stats("cuda:0")
    assert.equal(before.allocated + MIB, stats.allocated)
    assert.equal(before.storages + 1, stats.storages)
    assert.is_true(stats.peak >= stats.allocated)
    assert.same(host, helpers.usage())
    view:free()
    assert.same(before, helpers.usage("cuda"))
    assert.equal(MIB, lt.memory_stats("cuda").cached)
  end)

  it("reuse a freed block, and give it back on empty_cache", function()
    for _, options in ipairs { { device = "cuda" }, { pinned = true } } do
      local pointer = lt.scope(function()
        return lt.empty({ MIB }, options):data_ptr()
      end)
      local again = lt.empty({ MIB }, options)
      assert.equal(pointer, again:data_ptr())
      again:free()
      lt.empty_cache()
      assert.equal(0, lt.memory_stats(options.device).cached)
      assert.is_nil(foreign.describe(pointer))
    end
  end)

  gpu.it_on_double("make no allocation call in a warm loop", function()
    local small, large = lt.ones(100), lt.ones(300000)
    local function frame()
      for _, t in ipairs { small, large } do
        local g = t:pin_memory():cuda(ASYNC)
        assert.equal(1, g:clone():to("float64"):cpu(ASYNC)[1] * t:cuda():cpu()[-1])
      end
    end
    local function frames()
      for _ = 1, 5 do
        lt.scope(frame)
      end
    end
    frames()
    local entries = { "cuMemAlloc", "cuMemFree", "cuMemHostAlloc", "cuMemFreeHost" }
    assert.equal(0, gpu.calls(entries, frames))
  end)

  gpu.it_on_double("hold a bounded number of events and staging blocks", function()
    local g = lt.zeros({ 1 }, { dtype = "float64", device = "cuda" })
    local events = double.live().events -- other streams have their own
    for i = 1, 3000 do
      g[1] = i
    end
    local live = double.live()
    assert.is_true(live.events <= events + 256 and live.pinned_blocks <= 100)
    assert.equal(3000, g[1])
  end)

  it("leave most of the card to the host", function()
    local total, all = lt.cuda.properties().total_memory, {}
    for i = 1, 10 do
      all[i] = lt.empty({ math.floor(total / 50) }, ON_DEVICE)
    end
    for _, g in ipairs(all) do
      g:free()
    end
    local cached = lt.memory_stats("cuda").cached
    assert.is_true(cached > 0 and cached <= total / 8)
  end)

  it("collect a loop's garbage as it goes", function()
    local most = 0
    for _ = 1, 200 do
      lt.empty({ 4 * MIB }, ON_DEVICE)
      local stats = lt.memory_stats("cuda")
      most = math.max(most, stats.allocated + stats.cached)
    end
    assert.is_true(most <= 128 * MIB, most .. " bytes")
  end)

  it("keep to a limit, cache included, and change nothing when refused", function()
    lt.empty({ 3 * MIB }, ON_DEVICE):free()
    lt.set_memory_limit(helpers.usage("cuda").allocated + 4 * MIB, "cuda")
    local g = lt.ones({ 2 * MIB }, ON_DEVICE)
    assert.is_true(lt.memory_stats("cuda").cached <= 2 * MIB)
    local t, before = lt.empty(MIB), helpers.usage("cuda")
    helpers.raises(function()
      t:cuda()
    end, "out of memory on cuda:0", "limit")
    helpers.raises(function()
      g:resize_(5 * MIB)
    end, "out of memory on cuda:0")
    assert.same(before, helpers.usage("cuda"))
    assert.same({ 2 * MIB, 1 }, { #g, g[-1] })
  end)

  it("survive a request for more than the card has", function()
    local before = helpers.usage("cuda")
    helpers.raises(function()
      lt.zeros({ 2 * lt.cuda.properties().total_memory }, ON_DEVICE)
    end, "zeros", "out of memory on cuda:0")
    assert.same(before, helpers.usage("cuda"))
    assert.equal(1, lt.ones({ 1 }, ON_DEVICE)[1])
  end)

  gpu.it_on_double("collect garbage and empty the cache when the card is full", function()
    gpu.assert_prints(
      "done\n",
      [[
      local function take(mib)
        return lt.empty({ mib * 2 ^ 20 }, { dtype = "uint8", device = "cuda" })
      end
      collectgarbage("stop")
      take(7):free()
      for _ = 1, 5 do take(60) end
      local kept = take(60)
      raises("out of memory on cuda:0", take, 60)
      assert(kept:is_valid())
      print("done")]],
      "CUDA_DOUBLE_MEMORY=64M"
    )
  end)

  gpu.it_on_double("retry when pinned memory runs out", function()
    local t = lt.range(1, 2)
    double.inject { name = "cuMemHostAlloc", code = gpu.OUT_OF_MEMORY }
    assert.same({ 1, 2 }, t:cuda():totable())
    assert.is_true(double.fired())
    gpu.settle()
    double.inject { name = "cuMemHostAlloc", code = gpu.OUT_OF_MEMORY, times = -1 }
    helpers.raises(function()
      t:pin_memory()
    end, "pin_memory", "out of memory", "pinned")
  end)

  it("give everything back when the state closes with work pending", function()
    gpu.assert_prints(
      "deleted\n",
      [[
      local function delete(pointer)
        foreign.free(pointer)
        print("deleted")
      end
      local options = { dtype = "float32", device = "cuda", deleter = delete }
      local async = { non_blocking = true }
      lent = lt.from_blob(foreign.alloc(16), { 4 }, options):fill_(1)
      kept = { lent:cpu(async), lt.zeros(4):pin_memory_():copy_(lent, async), lent:clone() }]]
    )
  end)
end)
