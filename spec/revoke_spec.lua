local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local raises = helpers.raises

local function deleted()
  return (native.take_frees())
end

describe("revoke", function()
  -- Counts through the same C function, so that one spec serves both kinds of deleter.
  local function lua_deleter(memory)
    lt.from_blob(memory, { 0 }, { dtype = "uint8", deleter = native.counting_free }):free()
  end

  before_each(deleted)

  for kind, deleter in pairs { C = native.counting_free, Lua = lua_deleter } do
    local function lend()
      return lt.from_blob(native.malloc "abcd", { 4 }, { dtype = "uint8", deleter = deleter })
    end

    it("runs a " .. kind .. " deleter at once and only once, under live views", function()
      local t = lend()
      local view, storage = t:flip(1), t:storage()
      assert.is_true(storage:revoke())
      assert.equal(1, deleted())
      assert.is_true(storage:revoke())
      for _, handle in ipairs { t, view, storage } do
        assert.is_false(handle:is_valid())
        handle:free()
      end
      assert.equal(0, deleted())
    end)

    it("runs a " .. kind .. " deleter under shares, used or not", function()
      local t = lend()
      local other, token = lt.from_shared(t:share()), t:share()
      assert.is_true(t:storage():revoke())
      assert.same({ 1, false }, { deleted(), other:is_valid() })
      raises(function()
        lt.from_shared(token)
      end, "from_shared", "revoked")
    end)

    if helpers.ffi then
      it("puts a " .. kind .. " deleter off until the last FFI pointer goes", function()
        local t = lend()
        local pointers = { t:data_ptr "cdata", t:data_ptr "cdata" }
        local storage = t:storage()
        assert.is_false(storage:revoke())
        assert.is_false(t:is_valid())
        pointers[2] = nil
        helpers.collect()
        assert.same({ false, 0 }, { storage:revoke(), deleted() })
        assert.equal("abcd", helpers.ffi.string(pointers[1], 4))
        pointers[1] = nil
        helpers.collect()
        assert.equal(1, deleted())
        assert.is_true(storage:revoke())
      end)
    end
  end

  -- stylua: ignore
  for name, use in pairs {
    get = function(t) t:get(1) end,
    set = function(t) t:set(1, 0) end,
    index = function(t) assert(t[1]) end,
    fill_ = function(t) t:fill_(0) end,
    tobytes = function(t) t:tobytes() end,
    flip = function(t) t:flip(1) end,
    clone = function(t) t:clone() end,
    copy_ = function(t) lt.zeros(2):copy_(t) end,
    data_ptr = function(t) t:data_ptr() end,
    share = function(t) t:share() end,
    pin_memory_ = function(t) t:pin_memory_() end,
    resize_ = function(_, storage) storage:resize_(64) end,
    from_storage = function(_, storage) lt.from_storage(storage, { 0 }) end,
  } do
    it("makes " .. name .. " raise", function()
      local t = lt.zeros(2)
      local storage = t:storage()
      storage:revoke()
      raises(function() use(t, storage) end, "revoke_spec.lua:", name, "revoked")
    end)
  end

  it("stops a hot loop", function()
    local t, done = lt.zeros(1000), 0
    local storages = { [0] = lt.zeros(1):storage(), t:storage() }
    raises(function()
      for i = 1, 1000 do
        storages[math.floor(i / 900)]:revoke()
        t[i] = t[i] + 1
        done = i
      end
    end, "revoked")
    assert.equal(899, done)
  end)

  it("gives library memory back while its tensors live, and spares copies", function()
    local copy = lt.zeros(1000)
    local before = helpers.usage()
    local t = lt.ones(1000)
    copy:copy_(t)
    t:storage():revoke()
    assert.equal(before.allocated, lt.memory_stats().allocated)
    assert.same({ 1, "tensor(revoked)" }, { copy[1000], tostring(t) })
  end)

  it("lets go of the owner while its tensors live", function()
    local owners = setmetatable({ {} }, { __mode = "v" })
    local t = lt.from_blob(native.constant, { 4 }, { dtype = "uint8", owner = owners[1] })
    t:storage():revoke()
    helpers.collect()
    assert.same({ false, {} }, { t:is_valid(), owners })
  end)

  it("may be called again by the deleter", function()
    local storage, results = nil, {}
    local function deleter()
      results[#results + 1] = storage:revoke()
      storage:free()
    end
    storage = lt.from_blob("a", {}, { dtype = "uint8", deleter = deleter }):storage()
    assert.is_true(storage:revoke())
    assert.same({ true }, results)
  end)

  it("waits for an operation that another thread is running", function()
    local size, state = 2 ^ 20, native.state()
    local marks = ("x"):rep(size)
    for _ = 1, 10 do
      local memory = native.malloc(marks)
      local t = lt.from_blob(memory, { size }, { dtype = "uint8" })
      local writer = [[
        local t = lt.from_shared(...)
        return select(2, pcall(function() while true do t:fill_(1) end end))
      ]]
      state:start(writer, t:share())
      repeat
      until native.read(memory, 1) == "\1"
      assert.is_true(t:storage():revoke())
      native.write(memory, marks)
      assert.matches("revoked", state:join())
      assert.is_true(native.read(memory, size) == marks)
      native.free(memory)
    end
    state:close()
  end)
end)
