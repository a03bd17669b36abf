local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local peer = require "dlpack_peer"

local raises = helpers.raises
local READ_ONLY, COPIED = 1, 2

local function bytes()
  return lt.from_bytes("abcdef", { 6 }, { dtype = "uint8" })
end

local function fields_of(t, options)
  local is_legacy = options and options.legacy
  local pointer = t:to_dlpack(options):take()
  local fields = peer.read(pointer, is_legacy)
  peer.delete(pointer, is_legacy)
  return fields
end

local function contents(pointer, nbytes, is_legacy)
  return native.read(peer.read(pointer, is_legacy).data, nbytes)
end

describe("to_dlpack", function()
  local before

  before_each(function()
    before = helpers.usage()
  end)

  after_each(function()
    assert.same(before, helpers.usage())
  end)

  for _, legacy in ipairs { false, true } do
    local struct = legacy and "legacy" or "versioned"

    it("describes a view by its first element and real strides, " .. struct, function()
      local view = lt.zeros(4, 6):narrow(2, 2, 3):flip(1)
      local fields = fields_of(view, { legacy = legacy })
      fields.minor = nil
      assert.same({
        major = not legacy and 1 or nil,
        flags = not legacy and 0 or nil,
        data = view:data_ptr(),
        byte_offset = 0,
        device_type = 1,
        device_id = 0,
        code = 2,
        bits = 32,
        lanes = 1,
        shape = { 4, 3 },
        strides = { -6, 1 },
      }, fields)
    end)

    it("outlives its tensor and its state, and is deleted on any thread, " .. struct, function()
      local pointer = native.run(
        [[return lt.full({ 5000 }, 65, { dtype = "uint8" }):to_dlpack({ legacy = ... }):take()]],
        legacy
      )
      assert.equal(before.allocated + 5000, helpers.usage().allocated)
      assert.equal(("A"):rep(5000), contents(pointer, 5000, legacy))
      peer.delete_on_thread(pointer, legacy)
    end)
  end

  if os.getenv "BUILT_FOR" == "dlpack-current" then
    it("states the version of the header that it was built with", function()
      assert.equal(3, fields_of(bytes()).minor)
    end)
  end

  it("names every dtype", function()
    local codes = { bool = 6, uint = 1, int = 0, float = 2, bfloat = 4 }
    for _, dtype in ipairs(helpers.dtypes) do
      local fields = fields_of(lt.zeros(1, { dtype = dtype }))
      local kind, bits = dtype:match "(%a+)(%d*)"
      assert.same({ codes[kind], tonumber(bits) or 8 }, { fields.code, fields.bits }, dtype)
    end
  end)

  it("gives NULL for no elements, and never NULL strides", function()
    local empty = fields_of(lt.zeros(3, 4):narrow(1, 2, 0))
    assert.same({ native.null, { 0, 4 }, { 4, 1 } }, { empty.data, empty.shape, empty.strides })
    assert.same({}, fields_of(lt.zeros {}).strides)
  end)

  it("flags read-only memory, which the legacy struct refuses", function()
    local t = lt.from_blob(native.constant, { 8 }, { dtype = "uint8", readonly = true })
    assert.equal(READ_ONLY, fields_of(t).flags)
    raises(function()
      t:to_dlpack { legacy = true }
    end, "to_dlpack", "read-only", "copy = true")
    assert.same({ 8 }, fields_of(t, { legacy = true, copy = true }).shape)
  end)

  it("copies on request, into writable row-major memory", function()
    local t = lt.from_blob("abcdef", { 2, 3 }, { dtype = "uint8" })
    local pointer = t:t():to_dlpack({ copy = true }):take()
    assert.equal("adbecf", contents(pointer, 6))
    assert.same({ 2, 1 }, peer.read(pointer).strides)
    assert.equal(COPIED, peer.read(pointer).flags)
    peer.delete(pointer)
    assert.equal(before.allocated, lt.memory_stats().allocated)
  end)

  it("gives a capsule that is used once", function()
    for _, spend in ipairs {
      lt.from_dlpack,
      function(capsule)
        peer.delete(capsule:take())
      end,
      function(capsule)
        capsule:free()
      end,
    } do
      local capsule = bytes():to_dlpack()
      spend(capsule)
      for _, use in ipairs { capsule.take, lt.from_dlpack } do
        raises(function()
          use(capsule)
        end, "already taken, imported or freed")
      end
      capsule:free()
    end
  end)

  it("keeps the memory in a capsule, through free and the end of a scope", function()
    local capsule
    lt.scope(function()
      capsule = bytes():to_dlpack()
    end)
    helpers.collect()
    assert.equal("abcdef", lt.from_dlpack(capsule):tobytes())
  end)

  it("releases an unused capsule when it is collected or its state closes", function()
    bytes():to_dlpack()
    native.run [[
      kept = lt.ones(1000):to_dlpack()
      late = native.finalizer(function() later = lt.ones(1000):to_dlpack() end)]]
  end)

  it("lets the collector see the bytes behind unused capsules", function()
    local most = 0
    for _ = 1, 100 do
      local t = lt.empty(1024 * 1024)
      t:to_dlpack()
      t:free()
      most = math.max(most, lt.memory_stats().allocated - before.allocated)
    end
    assert.is_true(most < 100 * 1024 * 1024, most)
  end)

  it("stops the memory from moving", function()
    local t = bytes()
    local function grow()
      t:resize_(5000)
    end
    local capsule = t:to_dlpack()
    raises(grow, "DLPack capsule")
    local pointer = capsule:take()
    raises(grow, "DLPack export")
    peer.delete(pointer)
    grow()
  end)

  it("puts a revoked storage's deleter off until the consumer is done", function()
    native.take_frees()
    local options = { dtype = "uint8", deleter = native.counting_free }
    local t = lt.from_blob(native.malloc "abcd", { 4 }, options)
    local pointer, capsule = t:to_dlpack():take(), t:to_dlpack()
    assert.is_false(t:storage():revoke())
    raises(function()
      capsule:take()
    end, "revoked")
    raises(function()
      lt.from_dlpack(pointer)
    end, "revoked")
    capsule:free()
    assert.equal("abcd", contents(pointer, 4))
    assert.equal(0, (native.take_frees()))
    peer.delete_on_thread(pointer)
    assert.equal(1, (native.take_frees()))
  end)

  it("refuses bad arguments", function()
    local t = bytes()
    for expected, options in pairs {
      ["unknown option"] = { version = 1 },
      ["legacy must be true or false"] = { legacy = 1 },
      ["{address = n}"] = { stream = 4096 },
      ['got "main"'] = { stream = "main" },
    } do
      raises(function()
        t:to_dlpack(options)
      end, "to_dlpack", expected)
    end
    raises(function()
      t:to_dlpack().take(t)
    end, "expected a capsule, got a tensor")
    t:free()
    raises(function()
      t:to_dlpack()
    end, "freed")
  end)

  it("leaks nothing when Lua runs out of memory", function()
    local t = lt.from_blob("abcdef", { 6 }, { dtype = "uint8" })
    for _, options in ipairs { { copy = true }, { borrow = true } } do
      local count, succeeded, pointer = 0, false, nil
      while not succeeded do
        succeeded, pointer = native.pcall_rationed(count, function()
          return t:to_dlpack(options):take()
        end)
        count = count + 1
      end
      peer.delete(pointer)
    end
    lt.poll()
  end)

  describe("of memory that depends on a Lua object", function()
    local runs

    local function lent()
      runs = 0
      return lt.from_blob(native.malloc "abcd", { 4 }, {
        dtype = "uint8",
        deleter = function(pointer)
          runs = runs + 1
          native.free(pointer)
        end,
      })
    end

    it("needs copy or borrow, in another state too", function()
      local allocator = lt.allocator { allocate = native.malloc, deallocate = native.free }
      for _, t in ipairs {
        lent(),
        lt.from_blob("abcd", { 4 }, { dtype = "uint8" }),
        lt.from_blob(native.constant, { 4 }, { dtype = "uint8", owner = {} }),
        lt.zeros(4, { allocator = allocator }),
      } do
        raises(function()
          t:to_dlpack()
        end, "depends on a Lua object", "copy = true", "borrow = true")
        raises(function()
          native.run("lt.from_shared(...):to_dlpack()", t:share())
        end, "depends on a Lua object")
      end
      lt.poll()
    end)

    it("keeps that object for the consumer, and runs its deleter once, at home", function()
      local pointer = lent():to_dlpack({ borrow = true }):take()
      helpers.collect()
      assert.equal("abcd", contents(pointer, 4))
      peer.delete_on_thread(pointer)
      assert.equal(0, runs)
      lt.poll()
      helpers.collect()
      assert.equal(1, runs)
    end)

    it("runs the deleter as soon as the last user is freed", function()
      local t = lent()
      local capsule = t:to_dlpack { borrow = true }
      local back = lt.from_dlpack(t:to_dlpack({ borrow = true }):take())
      t:free()
      capsule:free()
      assert.equal(0, runs)
      back:free()
      assert.equal(1, runs)
    end)

    it("ends with the state, after which the struct can still be deleted", function()
      local pointer = native.run [[
        local function deleter(p) native.note "deleted" native.free(p) end
        local t = lt.from_blob(native.malloc(4), { 4 }, { dtype = "uint8", deleter = deleter })
        return t:to_dlpack({ borrow = true }):take()]]
      assert.equal("deleted", native.take_notes())
      peer.delete_on_thread(pointer)
      assert.equal("", native.take_notes())
    end)
  end)
end)
