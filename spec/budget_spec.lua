local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local raises = helpers.raises

local MB = 2 ^ 20

local function bytes(count)
  return lt.empty({ count }, { dtype = "uint8" })
end

describe("the memory budget", function()
  local before

  local function added()
    local stats = lt.memory_stats()
    return { stats.allocated - before.allocated, stats.storages - before.storages }
  end

  before_each(function()
    before = helpers.usage()
    lt.empty_cache()
  end)

  after_each(function()
    lt.set_memory_limit(nil)
  end)

  describe("in memory_stats", function()
    local allocator = lt.allocator { allocate = native.malloc, deallocate = native.free }

    -- stylua: ignore
    for name, case in pairs {
      ["a small tensor"] = { function() return bytes(3) end, 3 },
      ["a large tensor"] = { function() return bytes(MB + 1) end, MB + 1 },
      ["an empty tensor"] = { function() return bytes(0) end, 0 },
      ["a resized tensor"] = { function() return bytes(3):resize_(5000) end, 5000 },
      ["pinned memory"] = { function() return lt.zeros({ 3 }, { pinned = true }) end, 12 },
      ["an allocator"] = { function() return lt.zeros({ 3 }, { allocator = allocator }) end, 12 },
      ["a blob"] = { function() return lt.from_blob("abcd", { 4 }, { dtype = "uint8" }) end, 0 },
    } do
      it("counts " .. name .. " once, until it goes", function()
        local t = case[1]()
        local others = { t:view(-1), lt.from_shared(t:share()) }
        assert.same({ case[2], 1 }, added())
        t:free()
        others[1]:free()
        others[2]:free()
        assert.same({ 0, 0 }, added())
      end)
    end

    it("has a peak that outlasts the memory and ignores what was refused", function()
      local output = helpers.run_script [[
        local lt = require "luatensor"
        local a, b = lt.zeros(1000), lt.zeros(500)
        a:free()
        pcall(lt.empty, 2 ^ 50)
        local stats = lt.memory_stats "cpu"
        print(stats.allocated, stats.peak, stats.storages, b:numel())
      ]]
      assert.equal("2000\t6000\t1\t500\n", output)
    end)

    it("refuses an unknown device", function()
      raises(function()
        lt.memory_stats "gpu"
      end, "memory_stats", "gpu")
    end)
  end)

  describe("in its cache", function()
    it("reuses a freed block, and zeroes it for zeros", function()
      for _, count in ipairs { 2000, MB } do
        local t = lt.ones(count)
        local address = t:data_ptr()
        t:free()
        assert.is_true(lt.memory_stats().cached >= count * 4)
        t = lt.zeros(count)
        assert.same({ address, 0, 0, 0 }, { t:data_ptr(), t[1], t[-1], lt.memory_stats().cached })
      end
    end)

    it("holds nothing after empty_cache, which spares live tensors", function()
      local live = lt.ones(2000)
      bytes(MB):free()
      lt.zeros({ 2000 }, { pinned = true }):free()
      lt.empty_cache()
      assert.same({ 0, 1 }, { lt.memory_stats().cached, live[2000] })
    end)

    it("stays within a bound", function()
      local tensors = {}
      for i = 1, 32 do
        tensors[i] = bytes(32 * MB)
      end
      for _, t in ipairs(tensors) do
        t:free()
      end
      assert.is_true(lt.memory_stats().cached <= 512 * MB)
    end)
  end)

  describe("under a limit", function()
    it("allows exactly that much, and more once it is lifted", function()
      lt.set_memory_limit(before.allocated + 1000, "cpu")
      local all = bytes(1000)
      raises(function()
        bytes(1)
      end, "out of memory", "cpu", ("%d"):format(before.allocated + 1000))
      assert.same({ 1000, 1 }, added())
      lt.set_memory_limit(nil)
      assert.equal(1000, all:clone():numel())
    end)

    it("refuses each way to allocate, and changes nothing", function()
      local t = lt.range(1, 6):view(2, 3)
      local storage = t:storage()
      lt.set_memory_limit(before.allocated + 24)
      -- stylua: ignore
      for name, call in pairs {
        zeros = function() lt.zeros(1) end,
        tensor = function() lt.tensor { 1 } end,
        clone = function() t:clone() end,
        to = function() t:to "int8" end,
        reshape = function() t:t():reshape(6) end,
        pin_memory = function() t:pin_memory() end,
        resize_ = function() t:resize_(7) end,
        copy_ = function() t:copy_(t:flip(1)) end,
      } do
        raises(call, "budget_spec.lua:", name, "out of memory")
        assert.same({ 24, 1 }, added())
      end
      assert.same({ { { 1, 2, 3 }, { 4, 5, 6 } }, 24 }, { t:totable(), storage:nbytes() })
    end)

    it("still allows views, blobs and shrinking when it is already passed", function()
      local t = lt.ones(1000)
      lt.set_memory_limit(0)
      assert.equal(1, t:flip(1)[1])
      assert.equal("ab", lt.from_blob("ab", { 2 }, { dtype = "uint8" }):tobytes())
      assert.equal(4, t:storage():resize_(4):nbytes())
    end)

    it("collects garbage before it refuses", function()
      lt.set_memory_limit(before.allocated + 25000)
      for _ = 1, 6 do
        assert.equal(10000, bytes(10000):numel())
        assert.equal(10000, bytes(1):resize_(10000):numel())
      end
    end)

    it("keeps the cache within it too", function()
      lt.set_memory_limit(before.allocated + 8 * MB)
      for size = 1, 6 do
        bytes(size * MB):free()
        local stats = lt.memory_stats()
        assert.is_true(stats.allocated + stats.cached <= before.allocated + 8 * MB)
      end
    end)

    it("holds for every state, and for one device", function()
      lt.set_memory_limit(0, "cuda:0")
      local is_allowed = pcall(bytes, 1)
      lt.set_memory_limit(nil, "cuda:0")
      assert.is_true(is_allowed)
      lt.set_memory_limit(0)
      assert.is_false((native.run "return pcall(lt.zeros, 1)"))
    end)

    it("refuses a limit that is no number of bytes", function()
      for _, limit in ipairs { -1, 0.5, 0 / 0, "1", false } do
        raises(function()
          lt.set_memory_limit(limit)
        end, "set_memory_limit", "limit")
      end
      assert.equal(2, bytes(2):numel())
    end)
  end)

  it("reports what the machine cannot give, after emptying the cache", function()
    bytes(MB):free()
    raises(function()
      lt.zeros(2 ^ 50)
    end, "zeros", "out of memory", "4503599627370496")
    assert.same({ { 0, 0 }, 0 }, { added(), lt.memory_stats().cached })
  end)

  it("empties the cache of the device that is named, and no other", function()
    bytes(MB):free()
    lt.empty_cache "cuda:0"
    assert.is_true(lt.memory_stats().cached >= MB)
    lt.empty_cache "cpu"
    assert.equal(0, lt.memory_stats().cached)
  end)
end)
