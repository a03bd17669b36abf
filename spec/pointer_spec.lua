local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local ffi, raises = helpers.ffi, helpers.raises

describe("data_ptr", function()
  it("lets C read and write the elements", function()
    local t = lt.from_bytes("abcd", { 4 }, { dtype = "uint8" })
    assert.equal("abcd", native.read(t:data_ptr(), 4))
    native.write(t:narrow(1, 3, 2):data_ptr(), "XY")
    assert.equal("abXY", t:tobytes())
  end)

  it("is the address of the view's first element, in each form", function()
    local t = lt.zeros({ 3, 4 }, { dtype = "int16" })
    local base = t:data_ptr "integer"
    for distance, view in pairs { [0] = t:t(), [8] = t[2], [22] = t:flip(1, 2) } do
      assert.equal(base + distance, view:data_ptr "integer")
      assert.equal(base + distance, native.address(view:data_ptr()))
      if ffi then
        assert.equal(base + distance, tonumber(ffi.cast("uintptr_t", view:data_ptr "cdata")))
      end
    end
  end)

  it("is NULL for no elements, whatever the offset", function()
    local t = lt.zeros(3, 4)
    for _, empty in ipairs { lt.zeros(0), t:narrow(1, 3, 0), lt.zeros(3, 0)[2] } do
      assert.equal(native.null, empty:data_ptr())
      assert.equal(0, empty:data_ptr "integer")
      assert.is_true(not ffi or empty:data_ptr "cdata" == nil)
    end
  end)

  it("keeps nothing alive as a light userdata or a number", function()
    native.take_frees()
    local options = { dtype = "uint8", deleter = native.counting_free }
    local t = lt.from_blob(native.malloc(4), { 4 }, options)
    local pointer, address = t:data_ptr(), t:data_ptr "integer"
    t:free()
    assert.same({ 1, pointer }, { native.take_frees() })
    assert.equal(address, native.address(pointer))
  end)

  it("refuses an unknown form", function()
    for _, form in ipairs { "pointer", 1, true } do
      raises(function()
        lt.zeros(1):data_ptr(form)
      end, "data_ptr", tostring(form))
    end
  end)

  if not ffi then
    it("says that the cdata form needs the FFI", function()
      local t = lt.zeros(1)
      raises(function()
        t:data_ptr "cdata"
      end, "data_ptr", "FFI")
      assert.is_true(t:storage():revoke())
    end)
    return
  end

  it("has the C type of the dtype, const if read-only", function()
    local pointees = { bool = "bool", float32 = "float", float64 = "double" }
    for _, dtype in ipairs(helpers.dtypes) do
      local pointee = pointees[dtype] or dtype:find "float" and "uint16_t" or dtype .. "_t"
      local t = lt.zeros({ 1 }, { dtype = dtype })
      local readonly = lt.from_blob(t:data_ptr(), { 1 }, { dtype = dtype, readonly = true })
      for qualifier, source in pairs { [""] = t, ["const "] = readonly } do
        local expected = ffi.typeof(qualifier .. pointee .. " *")
        assert.equal(tostring(expected), tostring(ffi.typeof(source:data_ptr "cdata")))
      end
    end
  end)

  -- stylua: ignore
  for name, take in pairs {
    ["a tensor"] = function(t) return t:data_ptr "cdata" end,
    ["a storage"] = function(t) return t:storage():data_ptr "cdata" end,
    ["a tensor, with its finalizer replaced,"] = function(t)
      return ffi.gc(t:data_ptr "cdata", nil)
    end,
  } do
    it("as cdata of " .. name .. " keeps the memory alive while it lives", function()
      local deleted, held = 0, {}
      lt.scope(function()
        held[1] = take(lt.from_blob(native.malloc "abcd", { 4 }, {
          dtype = "uint8",
          deleter = function(p)
            deleted = deleted + 1
            native.free(p)
          end,
        }))
      end)
      helpers.collect()
      assert.equal(0, deleted)
      assert.equal("abcd", ffi.string(held[1], 4))
      held[1] = held[1] + 1
      helpers.collect()
      assert.equal(1, deleted)
    end)
  end

  it("as cdata is right and is released in a hot loop", function()
    local before = helpers.usage()
    local sum = lt.scope(function()
      local total = 0
      for i = 1, 1000 do
        total = total + lt.full({ 1 }, i):data_ptr("cdata")[0]
      end
      return total
    end)
    assert.equal(500500, sum)
    assert.same(before, helpers.usage())
  end)

  it("shows writes through cdata to a hot loop, and the reverse", function()
    local t, sum = lt.zeros({ 2 }, { dtype = "int32" }), 0
    local p = t:data_ptr "cdata"
    for i = 1, 1000 do
      p[0] = i
      t[2] = t[1]
      sum = sum + p[1]
    end
    assert.equal(500500, sum)
  end)

  it("as cdata or a number serves more regions than a light userdata can", function()
    local script = [[
      local ffi, served = require "ffi", 0
      for region = 1, 300 do
        local address = region * 2 ^ 39
        local t = lt.from_blob({ address = address }, { 1 }, { dtype = "uint8", deleter = type })
        local as_cdata = tonumber(ffi.cast("uintptr_t", t:data_ptr "cdata"))
        if as_cdata == address and t:data_ptr "integer" == address then served = served + 1 end
      end
      return served
    ]]
    assert.equal(300, native.run(script))
  end)

  it("is needed, since the FFI passes a tensor's own bytes in place of its elements", function()
    local t = lt.ones(4)
    assert.is_false(ffi.cast("float *", t) == t:data_ptr "cdata")
  end)
end)

describe("check", function()
  it("returns the tensor that meets every demand", function()
    local t = lt.zeros(5, 3)
    local demands =
      { dtype = "float32", shape = { -1, 3 }, device = "cpu", contiguous = true, writable = true }
    assert.equal(t, t:check(demands))
    assert.equal(t, t:check {})
  end)

  local matrix, constant = lt.zeros(5, 3), lt.from_blob("ab", { 2 }, { dtype = "uint8" })
  for name, case in pairs {
    ["the dtype"] = { matrix, { dtype = "int32" }, "int32", "float32" },
    ["a size"] = { matrix, { shape = { -1, 4 } }, "(-1, 4)", "(5, 3)" },
    ["the rank"] = { matrix, { shape = { -1 } }, "(-1)", "(5, 3)" },
    ["the device"] = { matrix, { device = "cuda" }, "cuda", "cpu" },
    ["the strides"] = { matrix:t(), { contiguous = true }, "contiguous", "(1, 3)" },
    ["read-only memory"] = { constant, { writable = true }, "read-only" },
    ["a view that overlaps itself"] = { lt.zeros(1):expand(3), { writable = true }, "overlaps" },
    ["an unknown demand"] = { matrix, { contigous = true }, "contigous" },
    ["a demand of the wrong type"] = { matrix, { writable = "yes" }, "writable", "yes" },
  } do
    it("reports " .. name .. " at the caller's line", function()
      raises(function()
        case[1]:check(case[2])
      end, "pointer_spec.lua:", "check", helpers.unpack(case, 3))
    end)
  end

  it("refuses what is not a tensor", function()
    raises(function()
      lt.check({ 1, 2 }, { dtype = "float32" })
    end, "check", "tensor", "table")
  end)
end)
