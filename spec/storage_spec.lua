local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local raises = helpers.raises

describe("a storage", function()
  it("is one object for every view, and another for a copy", function()
    local t = lt.zeros(2, 3)
    local storage = t:storage()
    local views = { t[2], t:t(), t:view "int32", t:flip(1), t:cpu(), lt.from_storage(storage, {}) }
    for _, view in ipairs(views) do
      assert.is_true(rawequal(storage, view:storage()))
    end
    assert.is_false(storage == t:clone():storage())
    assert.is_false(lt.is_tensor(storage))
  end)

  it("describes all of its memory, whichever view it came from", function()
    local t = lt.zeros({ 4, 3 }, { dtype = "int16" })
    local storage = t[3]:storage()
    assert.equal(24, storage:nbytes())
    assert.equal("cpu", storage:device())
    assert.equal(t:data_ptr(), storage:data_ptr())
    assert.equal(t:data_ptr "integer", storage:data_ptr "integer")
    assert.is_false(storage:is_pinned())
    assert.is_true(storage:resizable())
    assert.is_true(storage:is_valid())
  end)

  it("of no bytes has a NULL address", function()
    local storage = lt.zeros(0, 3):storage()
    assert.equal(0, storage:nbytes())
    assert.equal(0, storage:data_ptr "integer")
  end)

  it("holds the memory until it is freed itself", function()
    local before = helpers.usage()
    local t = lt.zeros(1000)
    local storage = t:storage()
    t:free()
    assert.equal(before.allocated + 4000, lt.memory_stats().allocated)
    storage:free()
    assert.equal(before.allocated, lt.memory_stats().allocated)
  end)

  it("leaves its tensors alone when it is freed", function()
    local t = lt.tensor { 1, 2 }
    local storage = t:storage()
    storage:free()
    storage:free()
    assert.is_false(storage:is_valid())
    assert.same({ 1, 2 }, t:totable())
    assert.equal(8, t:storage():nbytes())
  end)

  for _, name in ipairs { "data_ptr", "nbytes", "device", "is_pinned", "resizable", "revoke" } do
    it("refuses " .. name .. " once freed, and on other values", function()
      local storage = lt.zeros(2):storage()
      local method = storage[name]
      storage:free()
      local cases = { [storage] = "freed", [lt.zeros(2)] = "storage", [io.stdout] = "storage" }
      for value, cause in pairs(cases) do
        raises(function()
          method(value)
        end, name, cause)
      end
    end)
  end

  it("can be printed in any state", function()
    local storage = lt.zeros(5):storage()
    assert.matches("20", tostring(storage))
    storage:revoke()
    assert.matches("revoked", tostring(storage))
    storage:free()
    assert.matches("freed", tostring(storage))
  end)
end)

describe("from_storage", function()
  local storage

  before_each(function()
    storage = lt.range(1, 6):storage()
  end)

  for name, case in pairs {
    ["a shape"] = { { 2, 3 }, nil, { { 1, 2, 3 }, { 4, 5, 6 } } },
    ["an offset in elements"] = { { 2 }, { offset = 4 }, { 5, 6 } },
    ["strides"] = { { 2, 2 }, { strides = { 1, 3 } }, { { 1, 4 }, { 2, 5 } } },
    ["negative strides"] = { { 3 }, { strides = { -2 }, offset = 4 }, { 5, 3, 1 } },
    ["another dtype"] = { { 1 }, { dtype = "uint32" }, { 0x3f800000 } },
    ["no elements at the very end"] = { { 0 }, { offset = 6 }, {} },
  } do
    it("takes " .. name, function()
      assert.same(case[3], lt.from_storage(storage, case[1], case[2]):totable())
    end)
  end

  it("aliases the memory", function()
    lt.from_storage(storage, { 2, 3 }):set(2, 1, 40)
    assert.equal(40, lt.from_storage(storage, { 6 })[4])
  end)

  for name, case in pairs {
    ["too many elements"] = { { 7 }, nil, "24" },
    ["a wider dtype that does not fit"] = { { 4 }, { dtype = "float64" }, "24" },
    ["an offset that runs over the end"] = { { 2 }, { offset = 5 }, "24" },
    ["a negative offset"] = { { 2 }, { offset = -1 }, "-1" },
    ["strides that run before the start"] = { { 2 }, { strides = { -1 } }, "(-1)" },
    ["strides of another rank"] = { { 2 }, { strides = { 1, 1 } }, "(1, 1)" },
    ["a huge offset with no elements"] = { { 0 }, { offset = 2 ^ 53 }, "too large" },
    ["strides that overflow"] = { { 2 ^ 32 + 1 }, { strides = { 2 ^ 32 } }, "too large" },
    ["an unknown option"] = { { 2 }, { stride = { 1 } }, "stride" },
  } do
    it("refuses " .. name, function()
      raises(function()
        lt.from_storage(storage, case[1], case[2])
      end, "from_storage", case[3])
    end)
  end

  it("refuses a tensor in place of a storage", function()
    raises(function()
      lt.from_storage(lt.zeros(2), { 2 })
    end, "from_storage", "storage", "tensor")
  end)

  it("refuses a dtype for which the memory is misaligned", function()
    local bytes = lt.from_blob({ address = storage:data_ptr "integer" + 1 }, { 8 }, {
      dtype = "uint8",
    })
    raises(function()
      lt.from_storage(bytes:storage(), { 1 }, { dtype = "int32" })
    end, "misaligned")
  end)
end)
