local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"

describe("a user who needs a tensor to grow", function()
  it("gets that from a custom allocator", function()
    local in_use = 0
    local allocator = lt.allocator {
      allocate = function(nbytes)
        in_use = in_use + nbytes
        return native.malloc(nbytes)
      end,
      deallocate = function(memory, nbytes)
        in_use = in_use - nbytes
        native.free(memory)
      end,
    }
    local t = lt.tensor({ 1, 2 }, { allocator = allocator })
    assert.same({ { 1, 2 }, { 0, 0 } }, t:resize_(2, 2):totable())
    assert.equal(16, in_use)
    t:free()
    assert.equal(0, in_use)
  end)

  it("is refused by memory with a deleter", function()
    local t = lt.from_blob(native.malloc "ab", { 2 }, { dtype = "uint8", deleter = native.free })
    assert.is_false(t:storage():resizable())
    helpers.raises(function()
      t:resize_(2, 2)
    end, "resize_", "allocator")
    assert.same({ 97, 98 }, t:totable())
  end)

  it("gets that from pin_memory, whose memory stays pinned", function()
    local t = lt.tensor({ 1, 2 }):pin_memory()
    local was_pinned = t:is_pinned()
    assert.is_true(t:storage():resizable())
    t:resize_(2000)
    assert.same({ 1, 2, 0, was_pinned }, { t[1], t[2], t[2000], t:is_pinned() })
  end)
end)

describe("a user who holds a storage", function()
  it("has one object for all views, which outlives them", function()
    local function storage_of_lost_views()
      local t = lt.range(1, 6):view(2, 3)
      assert.equal(t[2]:storage(), t:t():storage())
      return t:storage()
    end
    local storage = storage_of_lost_views()
    helpers.collect()
    local again = lt.from_storage(storage, { 3, 2 })
    assert.same({ { 1, 2 }, { 3, 4 }, { 5, 6 } }, again:totable())
    assert.equal(storage, again:storage())
  end)
end)

if helpers.ffi then
  -- In states of their own, since busted's ffi.typeof keeps every cdata that it is given.
  describe("a user with memory under ffi.gc", function()
    local PRELUDE = [[
      local ffi = require "ffi"
      ffi.cdef "void *malloc(size_t); void free(void *);"
      local counting_free = ffi.cast("void (*)(void *)", native.counting_free)
      local function managed()
        local memory = ffi.gc(ffi.cast("float *", ffi.C.malloc(16)), counting_free)
        memory[3] = 7
        return memory
      end
      local function frees()
        for _ = 1, 3 do collectgarbage() end
        return (native.take_frees())
      end
      frees()
    ]]

    -- Calls of ffi.C.free cannot be counted, but the sanitizer reports a missing or second one.
    for deleter, counted in pairs { ["ffi.C.free"] = 0, counting_free = 1 } do
      it("hands it to " .. deleter .. ", which frees it once, after the last view", function()
        local script = ([[
          local t = lt.from_blob(managed(), { 2, 2 }, { deleter = %s })
          local row = t[2]
          t:free()
          local early, value = frees(), row[2]
          row:free()
          return early, value, native.take_frees(), frees()
        ]]):format(deleter)
        assert.same({ 0, 7, counted, 0 }, { native.run(PRELUDE .. script) })
      end)
    end

    it("keeps it when a tensor without a deleter is closed", function()
      local script = [[
        local memory = managed()
        lt.from_blob(memory, { 4 }):free()
        local early, value = frees(), memory[3]
        memory = nil
        return early, value, frees()
      ]]
      assert.same({ 0, 7, 1 }, { native.run(PRELUDE .. script) })
    end)
  end)
end
