local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local raises = helpers.raises

local function snapshot(t)
  return { t:shape(), t:strides(), t:tobytes(), t:data_ptr(), t:storage():nbytes() }
end

local function refuses(t, shape, ...)
  local before = snapshot(t)
  raises(function()
    t:resize_(shape)
  end, "resize_", ...)
  assert.same(before, snapshot(t))
end

describe("resize_ of a tensor", function()
  it("takes a table or the leading arguments, and returns the tensor", function()
    local t = lt.range(1, 4)
    assert.equal(t, t:resize_ { 2, 3 })
    assert.same({ { 1, 2, 3 }, { 4, 0, 0 } }, t:totable())
    assert.same({ { 1 }, { 2 } }, t:resize_(2, 1):totable())
    assert.equal(1, t:resize_({}):item())
  end)

  for _, sizes in ipairs { { 0, 3 }, { 3, 5 }, { 3, 2000 }, { 2000, 2001 }, { 2000, 300000 } } do
    local from, to = sizes[1], sizes[2]
    it(("from %d to %d keeps the contents and zeroes the rest"):format(from, to), function()
      lt.full({ to }, 255, { dtype = "uint8" }):free() -- leaves a dirty block to be reused
      local t = lt.full({ from }, 7, { dtype = "uint8" }):resize_(to)
      assert.is_true(t:tobytes() == ("\7"):rep(from) .. ("\0"):rep(to - from))
    end)
  end

  it("never shrinks the storage, and zeroes what comes back", function()
    local t = lt.range(1, 4)
    local whole, address = t:view(4), t:data_ptr()
    t:resize_(2)
    assert.same({ 1, 2, 3, 4 }, whole:totable())
    assert.equal(16, t:storage():nbytes())
    assert.same({ 1, 2, 0 }, t:resize_(3):totable())
    assert.equal(address, t:data_ptr())
    assert.same({ 1, 2, 0, 0, 0, 0 }, t:resize_(6):totable())
  end)

  it("keeps the offset of a view", function()
    local t = lt.range(1, 4)
    local tail = t:narrow(1, 3, 2):resize_(4)
    assert.same({ 3, 4, 0, 0 }, tail:totable())
    assert.same({ 1, 2, 3, 4 }, t:totable())
    assert.equal(24, t:storage():nbytes())
  end)

  it("takes views along when the memory moves", function()
    local t = lt.range(1, 4)
    local view, storage = t:flip(1), t:storage()
    t:resize_(100000):set(1, 10)
    assert.same({ 4, 3, 2, 10 }, view:totable())
    assert.equal(t:data_ptr(), storage:data_ptr())
    assert.equal(storage, view:storage())
  end)

  it("is seen by a hot loop", function()
    local t, sum = lt.ones(1), 0
    for i = 1, 1000 do
      t:resize_(i * 3)
      t[i * 3] = i
      sum = sum + t[i * 3] + t[1]
    end
    assert.equal(501500, sum)
  end)

  it("can add dimensions up to the limit", function()
    local t, shape = lt.tensor(5), {}
    for d = 1, 16 do
      shape[d] = 1
      assert.same(shape, t:resize_(shape):shape())
    end
    shape[17] = 1
    refuses(t, shape, "16")
  end)

  for name, case in pairs {
    ["a negative size"] = { { 2, -1 }, "-1" },
    ["a fraction"] = { { 1.5 }, "1.5" },
    ["a shape that overflows"] = { { 2 ^ 40, 2 ^ 40 }, "too large" },
    ["more than the machine has"] = { { 2 ^ 50 }, "out of memory" },
  } do
    it("changes nothing when it fails on " .. name, function()
      refuses(lt.range(1, 6):view(2, 3), case[1], case[2])
    end)
  end

  it("refuses a tensor that is not contiguous", function()
    refuses(lt.zeros(2, 3):t(), { 6 }, "contiguous")
  end)

  it("changes shape within foreign memory, but does not grow it", function()
    local options = { dtype = "uint8", deleter = native.free }
    local t = lt.from_blob(native.malloc "abcd", { 4 }, options)
    assert.same({ { 97, 98 }, { 99, 100 } }, t:resize_(2, 2):totable())
    refuses(t, { 5 }, "foreign")
    assert.equal("ab\0", t:resize_(2):resize_(3):tobytes())
  end)

  it("does not zero read-only memory", function()
    local t = lt.from_blob(native.constant, { 8 }, { dtype = "uint8", readonly = true })
    refuses(t:narrow(1, 1, 2), { 8 }, "read-only")
  end)

  it("refuses to move shared memory, until the share is gone", function()
    local t = lt.range(1, 4)
    local token = t:share()
    refuses(t, { 1000 }, "shared")
    local other = lt.from_shared(token)
    refuses(t, { 1000 }, "shared")
    refuses(other, { 1000 }, "shared")
    assert.same({ 2, 2 }, t:resize_(2, 2):shape())
    other:free()
    assert.equal(1000, t:resize_(1000):numel())
  end)

  if helpers.ffi then
    it("refuses to move under an FFI pointer, but collects a dead one", function()
      local t = lt.range(1, 4)
      local held = { t:data_ptr "cdata" }
      refuses(t, { 1000 }, "FFI pointer")
      assert.equal(4, held[1][3])
      held[1] = nil
      assert.equal(1000, t:resize_(1000):numel())
    end)
  end
end)

describe("resize_ of a storage", function()
  it("counts bytes, keeps the contents and zeroes the rest", function()
    local t = lt.from_bytes("abcd", { 4 }, { dtype = "uint8" })
    local storage = t:storage()
    assert.equal(storage, storage:resize_(7))
    assert.equal(7, storage:nbytes())
    assert.same({ 4 }, t:shape())
    assert.equal("abcd\0\0\0", lt.from_storage(storage, { 7 }, { dtype = "uint8" }):tobytes())
  end)

  it("does not bring back old contents after shrinking", function()
    for _, kept in ipairs { 0, 1, 999 } do
      local t = lt.ones(1000)
      t:storage():resize_(kept * 4):resize_(4000)
      assert.same({ kept > 0 and 1 or 0, 0 }, { t[1], t[kept + 1] })
    end
  end)

  -- stylua: ignore
  for name, use in pairs {
    get = function(t) t:get(1) end,
    set = function(t) t:set(1, 0) end,
    index = function(t) assert(t[1]) end,
    assignment = function(t) t[1] = 0 end,
    fill_ = function(t) t:fill_(0) end,
    totable = function(t) t:totable() end,
    tobytes = function(t) t:tobytes() end,
    clone = function(t) t:clone() end,
    copy_ = function(t) lt.zeros(4):copy_(t) end,
    data_ptr = function(t) t:data_ptr() end,
    check = function(t) t:check {} end,
    share = function(t) t:share() end,
  } do
    it("makes " .. name .. " raise on a view that it cuts off", function()
      local t = lt.range(1, 4)
      local head, reversed = t:narrow(1, 1, 3), t:flip(1)
      t:storage():resize_(15)
      for _, view in ipairs { t, reversed } do
        assert.is_false(view:is_valid())
        raises(function() use(view) end, "16", "15")
      end
      assert.same({ 1, 2, 3 }, head:totable())
    end)
  end

  it("stops a hot loop over a view that it cuts off", function()
    local t, done = lt.zeros(1000), 0
    local storage = t:storage()
    raises(function()
      for i = 1, 1000 do
        storage:resize_(4000 - 4000 * math.floor(i / 900))
        t[i] = t[i] + 1
        done = i
      end
    end, "resized")
    assert.equal(899, done)
  end)

  for cause, nbytes in pairs { negative = -1, integer = 0.5, ["out of memory"] = 2 ^ 52 } do
    it("changes nothing when it fails with " .. cause, function()
      local t = lt.range(1, 4)
      local before = snapshot(t)
      raises(function()
        t:storage():resize_(nbytes)
      end, "resize_", cause)
      assert.same(before, snapshot(t))
    end)
  end

  it("refuses to shrink foreign or shared memory", function()
    local options = { dtype = "uint8", deleter = native.free }
    local shared = lt.zeros(4)
    local foreign = lt.from_blob(native.malloc(4), { 4 }, options)
    for cause, t in pairs { foreign = foreign, shared = lt.from_shared(shared:share()) } do
      raises(function()
        t:storage():resize_(1)
      end, cause)
      assert.is_true(t:is_valid())
    end
    assert.equal(16, shared:storage():nbytes())
  end)
end)
