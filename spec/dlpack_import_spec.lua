local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local peer = require "dlpack_peer"

local ffi, raises = helpers.ffi, helpers.raises

-- A struct over "abcdefgh", unless the fields have data of their own.
local function make(fields, is_legacy)
  if not fields.data then
    fields.data, fields.release = native.malloc "abcdefgh", native.counting_free
  end
  return peer.make(fields, is_legacy)
end

local function object_giving(give)
  return setmetatable({}, { __dlpack = give })
end

describe("from_dlpack", function()
  local before

  before_each(function()
    before = helpers.usage()
    peer.take_deletions()
  end)

  after_each(function()
    assert.same(before, helpers.usage())
    native.take_frees()
  end)

  for _, legacy in ipairs { false, true } do
    local struct = legacy and "legacy" or "versioned"

    local function import(fields)
      return lt.from_dlpack(make(fields, legacy), { legacy = legacy })
    end

    it("aliases the memory, and deletes it once after the last view, " .. struct, function()
      local fields = { shape = { 2, 4 } }
      local t = import(fields)
      local row = t[2]:fill_(90)
      assert.equal("abcdZZZZ", native.read(fields.data, 8))
      t:free()
      assert.equal(0, peer.take_deletions())
      row:free()
      assert.equal(1, peer.take_deletions())
      helpers.collect()
      assert.equal(0, peer.take_deletions())
    end)

    it("takes byte_offset, and negative or zero strides, " .. struct, function()
      local function text(fields)
        return import(fields):tobytes()
      end
      assert.equal("cde", text { shape = { 3 }, byte_offset = 2 })
      assert.equal("hfdb", text { shape = { 4 }, strides = { -2 }, byte_offset = 7 })
      assert.equal("efab", text { shape = { 2, 2 }, strides = { -4, 1 }, byte_offset = 4 })
      assert.equal("abab", text { shape = { 2, 2 }, strides = { 0, 1 } })
      assert.equal("ghcd", text { shape = { 2 }, strides = { -2 }, byte_offset = 6, bits = 16 })
    end)

    it("takes no dimensions, no elements and a NULL deleter, " .. struct, function()
      assert.equal(97, import({}):item())
      assert.same({ 3, 0 }, import({ data = native.null, shape = { 3, 0 } }):shape())
      helpers.collect()
      assert.equal(2, peer.take_deletions())
      local pointer = make({ data = native.constant, deleter = 0 }, legacy)
      lt.from_dlpack(pointer, { legacy = legacy }):free()
      native.free(pointer)
    end)

    it("refuses a malformed struct, which stays the caller's, " .. struct, function()
      local seventeen = { 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1 }
      for expected, fields in pairs {
        ["ndim must be from 0 to 16, got 17"] = { shape = seventeen },
        ["got 2147483647"] = { shape = { 1 }, ndim = 2 ^ 31 - 1 },
        ["got -1"] = { shape = { 1 }, ndim = -1 },
        ["the shape is NULL"] = { ndim = 2 },
        ["shape (2, -3) has a negative size"] = { shape = { 2, -3 } },
        ["shape (4294967296, 4294967296) of uint8 is too large"] = { shape = { 2 ^ 32, 2 ^ 32 } },
        ["(4611686018427387904) and offset"] = { shape = { 5 }, strides = { 2 ^ 62 } },
        ["(-9223372036854775808) and offset"] = { shape = { 2 }, strides = { -2 ^ 63 } },
        ["byte_offset 18446744073709551615 reaches past"] = { byte_offset = -1 },
        ["past an end of memory"] = { shape = { 2 }, strides = { -2 ^ 52 } },
        ["the address is NULL"] = { data = native.null, shape = { 1 } },
        ["misaligned for float32"] = { code = 2, bits = 32, byte_offset = 2 },
        ["has 4 lanes"] = { lanes = 4 },
        ["has 0 lanes"] = { lanes = 0 },
        ["code 5 (complex) and 64 bits"] = { code = 5, bits = 64 },
        ["code 10 and 8 bits"] = { code = 10 },
        ["code 0 and 4 bits"] = { code = 0, bits = 4 },
        ["code 2 and 128 bits"] = { code = 2, bits = 128 },
        ["device type 7"] = { device_type = 7 },
        ["device id is -1"] = { device_type = 2, device_id = -1 },
        ["device id is 32"] = { device_type = 2, device_id = 32 },
        ["CUDA is not available"] = { device_type = 2 },
      } do
        local pointer = make(fields, legacy)
        raises(function()
          lt.from_dlpack(pointer, { legacy = legacy })
        end, "from_dlpack", expected)
        peer.delete(pointer, legacy)
      end
      helpers.collect()
      assert.equal(22, peer.take_deletions())
    end)

    it("gives our own export back as a view of its storage, " .. struct, function()
      for _, dtype in ipairs(helpers.dtypes) do
        local t = lt.ones({ 4, 6 }, { dtype = dtype })
        for _, view in ipairs { t, t:t():flip(1):narrow(2, 2, 2), t:narrow(1, 3, 0) } do
          local options = { legacy = legacy }
          for _, x in ipairs { view, view:to_dlpack(options), view:to_dlpack(options):take() } do
            local back = lt.from_dlpack(x, options)
            assert.equal(t:storage(), back:storage())
            assert.equal(view:data_ptr(), back:data_ptr())
            assert.same(
              { dtype, view:shape(), view:strides() },
              { back:dtype(), back:shape(), back:strides() }
            )
          end
        end
      end
    end)

    it("asks a __dlpack metamethod for the struct, " .. struct, function()
      local t = lt.range(1, 3)
      local wrapper = object_giving(function(_, options)
        assert.same({ legacy = legacy }, options)
        return t:to_dlpack(options)
      end)
      assert.equal(t:data_ptr(), lt.from_dlpack(wrapper, { legacy = legacy }):data_ptr())
      local producer = object_giving(function(_, options)
        return make({ shape = { 2 } }, options.legacy)
      end)
      assert.equal("ab", lt.from_dlpack(producer, { legacy = legacy }):tobytes())
      peer.delete(getmetatable(t).__dlpack(t, { legacy = legacy }):take(), legacy)
    end)
  end

  it("honours the read-only flag", function()
    local t = lt.from_dlpack(make { data = native.constant, shape = { 8 }, flags = 1 })
    raises(function()
      t:zero_()
    end, "read-only")
  end)

  it("takes a newer minor version, and reads no further into another major one", function()
    assert.equal(97, lt.from_dlpack(make { minor = 99, flags = 2 }):item())
    local pointer = make { major = 2, minor = 1, ndim = 99 }
    raises(function()
      lt.from_dlpack(pointer)
    end, "version is 2.1", "legacy = true")
    peer.delete(pointer)
  end)

  it("deletes a bad struct from __dlpack, which the caller never saw", function()
    raises(function()
      lt.from_dlpack(object_giving(function()
        return make { major = 2 }
      end))
    end, "version is 2.0")
    assert.equal(1, peer.take_deletions())
  end)

  it("refuses what is no struct", function()
    for _, x in ipairs { 4096, "capsule", {}, true, print, io.stdout, ffi and ffi.new "int[20]" } do
      raises(function()
        lt.from_dlpack(x)
      end, "expected a capsule, a pointer to a DLPack struct or an object")
      raises(function()
        lt.from_dlpack(object_giving(function()
          return x
        end))
      end, "__dlpack must give")
    end
    raises(lt.from_dlpack, "got nil")
    for expected, pointer in pairs { NULL = native.null, misaligned = { address = 4097 } } do
      raises(function()
        lt.from_dlpack(pointer)
      end, "struct is " .. expected)
    end
  end)

  it("takes the pointer as an address or a cdata too", function()
    assert.equal(97, lt.from_dlpack({ address = native.address(make {}) }):item())
    assert.equal(97, lt.from_dlpack(ffi and ffi.cast("void *", make {}) or make {}):item())
  end)

  it("is deleted when its state closes, unless it was passed on", function()
    native.run("kept = lt.from_dlpack(...)", make {})
    assert.equal(1, peer.take_deletions())
    local pointer = native.run("return lt.from_dlpack(...):to_dlpack():take()", make {})
    assert.equal(0, peer.take_deletions())
    peer.delete_on_thread(pointer)
    assert.equal(1, peer.take_deletions())
  end)

  it("keeps the library of the deleter loaded", function()
    local output = helpers.run_script [[
      local lt, native = require "luatensor", require "native"
      local import = "return lt.from_dlpack(require('dlpack_peer').make { data = ... }):share()"
      local token = native.run(import, native.constant)
      lt.from_shared(token):free()
      print(require("dlpack_peer").take_deletions())]]
    assert.equal("1\n", output)
  end)

  it("lets the collector see the bytes", function()
    for _ = 1, 200 do
      lt.from_dlpack(make { data = native.constant, shape = { 4 * 1024 * 1024 } })
    end
    assert.is_true(peer.take_deletions() > 170)
  end)

  it("leaves one owner when Lua runs out of memory", function()
    local made, failures, fields = 0, 0, { data = native.constant }
    local function counted()
      local pointer = make(fields)
      made = made + 1
      return pointer
    end
    local object = object_giving(counted)
    for count = 0, 8 do
      local pointer = counted()
      local succeeded = native.pcall_rationed(count, function()
        return lt.from_dlpack(pointer)
      end)
      if not succeeded then
        failures = failures + 1
        peer.delete(pointer)
      end
      native.pcall_rationed(count, function()
        return lt.from_dlpack(object)
      end)
    end
    helpers.collect()
    assert.is_true(failures > 0)
    assert.equal(made, peer.take_deletions())
  end)
end)
