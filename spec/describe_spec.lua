local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local model = require "spec.support.model"

describe("a tensor's description", function()
  for _, dtype in ipairs(helpers.dtypes) do
    it("of a " .. dtype .. " view counts elements, and bytes for the view alone", function()
      local t, size =
        lt.zeros({ 4, 5, 6 }, { dtype = dtype })[{ { 2, 3 }, 2, { 6, 1, -2 } }],
        model.types[dtype].size
      for name, expected in pairs {
        shape = { 2, 3 },
        strides = { 30, -2 },
        storage_offset = 41,
        dim = 2,
        numel = 6,
        dtype = dtype,
        device = "cpu",
        element_size = size,
        nbytes = 6 * size,
        is_contiguous = false,
        is_pinned = false,
        is_readonly = false,
        is_valid = true,
      } do
        assert.same({ expected, expected }, { t[name](t), lt[name](t) }, name)
      end
    end)
  end

  it("counts dimensions from 1, or from the end", function()
    local t = lt.zeros(2, 3, 4)
    assert.same({ 2, 4, 4, 2, 2 }, { t:size(1), t:size(3), t:size(-1), t:size(-3), #t })
    assert.same({ 12, 1, 4 }, { t:stride(1), t:stride(3), t:stride(-2) })
  end)

  it("covers 0-d, empty and expanded tensors", function()
    for _, case in ipairs {
      { lt.zeros {}, { {}, 0, 1, 4 } },
      { lt.zeros(0, 3), { { 0, 3 }, 2, 0, 0 } },
      { lt.zeros({}):expand(2 ^ 20, 2 ^ 30), { { 2 ^ 20, 2 ^ 30 }, 2, 2 ^ 50, 2 ^ 52 } },
    } do
      local t = case[1]
      assert.same(case[2], { t:shape(), t:dim(), t:numel(), t:nbytes() })
    end
    assert.equal(0, #lt.zeros(0, 3))
  end)

  it("gives counts that print alike on every Lua", function()
    local t = lt.zeros(2.0, 3.0)[2]
    local counts = { #t, t:shape()[1], t:strides()[1], t:size(1), t:stride(1), t:dim(), t:numel() }
    assert.equal("3 3 1 3 1 1 3", table.concat(counts, " "))
    assert.equal("4 12 3", table.concat({ t:element_size(), t:nbytes(), t:storage_offset() }, " "))
  end)

  it("gives tables that the caller may change", function()
    local t = lt.zeros(2, 3)
    t:shape()[1], t:strides()[1] = 9, 9
    assert.same({ { 2, 3 }, { 3, 1 } }, { t:shape(), t:strides() })
  end)

  it("ignores the strides of single and empty dimensions in is_contiguous", function()
    local t = lt.zeros(3, 4)
    local empty = t:t():narrow(1, 1, 0)
    for i, view in ipairs { t[2], t:narrow(1, 2, 1):t(), t:expand(1, 3, 4), empty } do
      assert.is_true(view:is_contiguous(), i)
    end
    for i, view in ipairs { t:t(), t:select(2, 1), t[1]:flip(1), t:expand(2, 3, 4) } do
      assert.is_false(view:is_contiguous(), i)
    end
  end)

  it("says that a freed handle is not valid, and that its views still are", function()
    local t = lt.zeros(2)
    local view = t:flip(1)
    t:free()
    assert.same({ false, true }, { t:is_valid(), view:is_valid() })
  end)
end)

describe("lt.is_tensor", function()
  it("is true of tensors alone", function()
    local t = lt.zeros(1)
    local impostor = setmetatable({}, { __index = t, __metatable = getmetatable(t) })
    assert.is_true(lt.is_tensor(t))
    assert.is_false(lt.is_tensor(nil))
    for _, value in ipairs { 1, "t", {}, io.stdout, t:storage(), t:data_ptr(), impostor } do
      assert.is_false(lt.is_tensor(value))
    end
  end)
end)

describe("comparing tensors", function()
  it("with == tests identity", function()
    local t = lt.zeros(2)
    local same = t:zero_()
    assert.same({ true, false, false }, { t == same, t == t:clone(), t == t:view(2) })
  end)

  it("with < raises", function()
    local a, b = lt.zeros(1), lt.ones(1)
    for _, other in ipairs { b, 1 } do
      helpers.raises(function()
        return a < other
      end)
      helpers.raises(function()
        return a >= other
      end)
    end
  end)
end)

describe("the library", function()
  it("sets no global", function()
    local script = [[
      setmetatable(_G, { __newindex = function(_, name) error("sets " .. name) end })
      local t = require("luatensor").eye(2)
      io.write(#tostring(t:set(1, 2, t[1][1])) > 0 and "done")
    ]]
    assert.same({ "done", 0 }, { helpers.run_script(script) })
  end)
end)
