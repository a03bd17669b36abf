local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local ffi = helpers.ffi

local function wrap(pointer, shape, options)
  options = options or {}
  options.dtype, options.device = options.dtype or "uint8", options.device or "cuda"
  return lt.from_blob(pointer, shape, options)
end

gpu.describe("data_ptr on a device", function()
  it("is the address of the view's first element", function()
    local g = lt.range(1, 6, { dtype = "int16", device = "cuda" })
    local view = g:narrow(1, 3, 2)
    assert.equal("device", foreign.describe(g:data_ptr()).type)
    assert.equal(g:data_ptr(), g:storage():data_ptr())
    assert.equal(foreign.address(g:data_ptr()) + 4, view:data_ptr("integer"))
    assert.equal("\3\0\4\0", foreign.download(view:data_ptr(), 4))
  end)

  it("does not block, yet orders foreign work after the library's and before it", function()
    local t = lt.full({ 4 }, 1, { dtype = "uint8", pinned = true })
    gpu.stall()
    local g = t:cuda { non_blocking = true }
    local pointer = g:data_ptr()
    gpu.assert_pending()
    foreign.render(pointer, 3, 2)
    g:narrow(1, 1, 2):fill_(3)
    foreign.render(pointer, 1, 4)
    assert.same({ 4, 3, 2, 1 }, g:totable())
  end)

  it("keeps the block until foreign work is done", function()
    local g, pinned = lt.empty({ 4 }, { dtype = "uint8", device = "cuda" }), foreign.alloc_pinned(4)
    local pointer = g:data_ptr()
    lt.cuda.synchronize()
    gpu.stall()
    foreign.render(pointer, 4, 65)
    foreign.copy_async(pinned, pointer, 4)
    g:free()
    lt.empty_cache()
    assert.equal("AAAA", foreign.peek(pinned, 4))
    foreign.free_pinned(pinned)
  end)

  if ffi then
    it("is a void pointer as cdata, which keeps the memory alive and in place", function()
      local before = helpers.usage("cuda")
      local g = lt.full({ 4 }, 65, { dtype = "uint8", device = "cuda" })
      local held, pointer = { g:data_ptr("cdata") }, g:data_ptr()
      assert.matches("cdata<void *>", tostring(held[1]), 1, true)
      helpers.raises(function()
        g:resize_(100000)
      end, "FFI pointer")
      g:free()
      gpu.settle()
      assert.equal("AAAA", foreign.download(pointer, 4))
      assert.is_true(table.remove(held) == ffi.cast("void *", pointer))
      assert.same(before, helpers.usage("cuda"))
    end)
  end
end)

gpu.describe("from_blob on a device", function()
  local pointer

  before_each(function()
    pointer = foreign.alloc(1024)
    foreign.upload(pointer, "\1\2\3\4\5\6\7\8")
  end)

  local function free_pointer()
    helpers.collect()
    foreign.synchronize()
    foreign.free(pointer)
  end

  it("aliases the memory, with any strides", function()
    local g = wrap(pointer, { 2, 2 }, { byte_strides = { 4, -2 }, byte_offset = 3 })
    assert.same({ { 4, 2 }, { 8, 6 } }, g:totable())
    g:zero_()
    assert.equal("\1\0\3\0\5\0\7\0", foreign.download(pointer, 8))
    assert.equal(pointer, wrap({ address = foreign.address(pointer) }, { 8 }):data_ptr())
    assert.is_false(g:storage():resizable())
    free_pointer()
  end)

  it("refuses the wrong device or extent, and leaves the memory with the caller", function()
    local host, pinned = lt.zeros(4), lt.zeros({ 4 }, { pinned = true })
    local before, deletions = helpers.usage("cuda"), foreign.deletions()
    for _, row in ipairs {
      { "on cuda:0", pointer, { 4 }, { device = "cpu" } },
      { "on cpu", host:data_ptr(), { 4 }, {} },
      { "on cpu", pinned:data_ptr(), { 4 }, {} },
      { "ends after 1024", pointer, { 1025 }, {} },
      { "ends after 24", foreign.offset(pointer, 1000), { 2 }, { strides = { 24 } } },
      { "misaligned", foreign.offset(pointer, 2), { 1 }, { dtype = "float32" } },
    } do
      row[4].deleter = foreign.deleter
      helpers.raises(function()
        wrap(row[2], row[3], row[4])
      end, "from_blob", row[1])
    end
    assert.same(before, helpers.usage("cuda"))
    assert.equal(deletions, foreign.deletions())
    free_pointer()
  end)

  it("enforces read-only on every write path", function()
    local g, text = wrap(pointer, { 2 }, { readonly = true }), wrap("ab", { 2 }, { device = "cpu" })
    for _, call in ipairs {
      { g.fill_, g, 0 },
      { g.set, g, 1, 0 },
      { g.copy_, g, text },
      { g.copy_, g:flip(1), g:clone() },
      { g.copy_, text, g },
    } do
      helpers.raises(function()
        call[1](helpers.unpack(call, 2))
      end, "read-only")
    end
    assert.same({ "\1\2", "ab" }, { g:tobytes(), text:tobytes() })
    free_pointer()
  end)

  it("runs a C deleter once, after the last view and all queued work", function()
    local deletions = foreign.deletions()
    local g = wrap(pointer, { 8 }, { deleter = foreign.deleter })
    local view = g:narrow(1, 7, 2)
    g:free()
    gpu.stall()
    local t = view:cpu { non_blocking = true }
    foreign.render(pointer, 8, 0)
    assert.equal(deletions, foreign.deletions())
    view:free()
    helpers.collect()
    assert.equal(deletions + 1, foreign.deletions())
    assert.same({ 7, 8 }, t:totable())
  end)

  it("runs a Lua deleter under the host's context, with the queue drained", function()
    local seen = {}
    local function delete(source)
      seen[#seen + 1] = { source, foreign.current_context() or "none", foreign.query_stream() }
      foreign.free(source)
    end
    gpu.stall()
    wrap(pointer, { 8 }, { deleter = delete }):fill_(1):free()
    assert.same({ { pointer, "none", true } }, seen)
  end)

  it("is revoked once queued work is done", function()
    local g = wrap(pointer, { 2 })
    gpu.stall()
    local copy = g:clone()
    assert.is_true(g:storage():revoke())
    foreign.free(pointer)
    helpers.raises(function()
      g:cpu()
    end, "revoked")
    assert.same({ 1, 2 }, copy:totable())
  end)

  it("sees that two wrappers of one buffer overlap", function()
    wrap(foreign.offset(pointer, 1), { 4 }):copy_(wrap(pointer, { 4 }))
    assert.equal("\1\1\2\3\4\6", foreign.download(pointer, 6))
    free_pointer()
  end)
end)

gpu.describe("an allocator on a device", function()
  local function logged(device, allocate, deallocate)
    local log = {}
    local allocator = lt.allocator {
      device = device,
      allocate = function(nbytes)
        log[#log + 1] = nbytes
        return allocate(nbytes)
      end,
      deallocate = function(pointer, nbytes)
        log[#log + 1] = -nbytes
        deallocate(pointer)
      end,
    }
    return allocator, log
  end

  it("makes, resizes and frees, each after the queued work", function()
    local allocator, log = logged("cuda", foreign.alloc, foreign.free)
    local g = lt.range(1, 2, { allocator = allocator })
    assert.equal("cuda:0", g:device())
    local t = g:resize_(4):cpu { non_blocking = true }
    g:free()
    assert.same({ 8, 16, -8, -16 }, log)
    assert.same({ 1, 2, 0, 0 }, t:totable())
  end)

  it("gets back memory that is on the wrong device, or too short", function()
    local function short()
      return foreign.alloc(1024)
    end
    for text, row in pairs {
      ["on cpu"] = { "cuda", foreign.alloc_pinned, foreign.free_pinned },
      ["on cuda:0"] = { "cpu", foreign.alloc, foreign.free },
      ["ends after 1024"] = { "cuda", short, foreign.free },
    } do
      local allocator, log = logged(helpers.unpack(row))
      helpers.raises(function()
        lt.zeros({ 512 }, { allocator = allocator })
      end, "zeros", text)
      assert.same({ 2048, -2048 }, log)
    end
  end)

  it("may give pinned host memory, which is then used directly", function()
    local allocator, log = logged("cpu", foreign.alloc_pinned, foreign.free_pinned)
    local t = lt.range(1, 2, { allocator = allocator })
    assert.is_true(t:is_pinned())
    local g = t:cuda { non_blocking = true }
    t:free()
    assert.same({ 8, -8 }, log)
    assert.same({ 1, 2 }, g:totable())
  end)
end)
