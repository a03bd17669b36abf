local helpers = require "spec.support.helpers"
local host = require "dlpack_host"
local lt = require "luatensor"
local native = require "native"
local peer = require "dlpack_peer"

local raises = helpers.raises

describe("DLPack from the C API", function()
  local before

  before_each(function()
    before = helpers.usage()
    peer.take_deletions()
  end)

  after_each(function()
    lt.poll()
    assert.same(before, helpers.usage())
  end)

  for _, legacy in ipairs { false, true } do
    local struct = legacy and "legacy" or "versioned"

    it("exports what Lua would, and outlives the tensor, " .. struct, function()
      local t = lt.from_bytes("abcdef", { 2, 3 }, { dtype = "uint8" }):t()
      local from_c, from_lua = host.export(t, legacy), t:to_dlpack({ legacy = legacy }):take()
      assert.same(peer.read(from_lua, legacy), peer.read(from_c, legacy))
      peer.delete(from_lua, legacy)
      t:free()
      helpers.collect()
      assert.equal("abcdef", native.read(peer.read(from_c, legacy).data, 6))
      peer.delete_on_thread(from_c, legacy)
    end)

    it("imports, and deletes once, " .. struct, function()
      local fields = { data = native.constant, shape = { 3 }, strides = { -2 }, byte_offset = 4 }
      local t = host.import(peer.make(fields, legacy), legacy)
      assert.equal("eca", t:tobytes())
      assert.equal(0, peer.take_deletions())
      t:free()
      assert.equal(1, peer.take_deletions())
    end)

    it("gives our own export back as a view, " .. struct, function()
      local t = lt.range(1, 4):flip(1)
      local back = host.import(host.export(t, legacy), legacy)
      assert.equal(t:storage(), back:storage())
      assert.same({ 4, 3, 2, 1 }, back:totable())
    end)

    it("leaves a refused struct with the caller, " .. struct, function()
      for expected, fields in pairs {
        ["has 2 lanes"] = { data = native.constant, lanes = 2 },
        ["the address is NULL"] = {},
      } do
        local pointer = peer.make(fields, legacy)
        raises(function()
          host.import(pointer, legacy)
        end, legacy and "luatensor_from_legacy_dlpack" or "luatensor_from_dlpack", expected)
        assert.equal(0, peer.take_deletions())
        peer.delete(pointer, legacy)
        assert.equal(1, peer.take_deletions())
      end
    end)
  end

  it("needs a copy or a promise for Lua's memory, and a version for read-only memory", function()
    local t = lt.from_blob("abcd", { 4 }, { dtype = "uint8" })
    raises(function()
      host.export(t)
    end, "luatensor_to_dlpack", "depends on a Lua object")
    raises(function()
      host.export(t, true, host.BORROW)
    end, "read-only")
    for flag, struct_flags in pairs { [host.BORROW] = 1, [host.COPY] = 2 } do
      local pointer = host.export(t, false, flag)
      local fields = peer.read(pointer)
      assert.same({ "abcd", struct_flags }, { native.read(fields.data, 4), fields.flags })
      assert.equal(flag == host.BORROW, fields.data == t:data_ptr())
      peer.delete(pointer)
    end
  end)

  it("refuses unknown flags and NULL", function()
    raises(function()
      host.export(lt.zeros(1), false, 64)
    end, "unknown flags 0x40")
    raises(host.import, "struct is NULL")
  end)
end)
