local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local ffi, raises = helpers.ffi, helpers.raises

local function wrap(deleter, source)
  return lt.from_blob(source or native.constant, { 4 }, { dtype = "uint8", deleter = deleter })
end

-- Gives a deleter, and the list of the arguments of each call to it.
local function recorder()
  local calls = {}
  return function(...)
    calls[#calls + 1] = { ... }
  end, calls
end

describe("a Lua deleter", function()
  it("runs once with the source, before free of the last user returns", function()
    local deleter, calls = recorder()
    local source = { address = native.address(native.constant) }
    local t = wrap(deleter, source)
    local users = { t, t:flip(1), t:storage(), t:cpu() }
    for _, user in ipairs(users) do
      assert.equal(0, #calls)
      user:free()
    end
    assert.equal(1, #calls)
    t:free()
    helpers.collect()
    assert.same({ { source } }, calls)
    assert.equal(source, calls[1][1])
  end)

  it("runs when the last view is collected", function()
    local deleter, calls = recorder()
    local held = { wrap(deleter):flip(1) }
    helpers.collect()
    assert.same({ 0, true }, { #calls, held[1]:is_valid() })
    held[1] = nil
    helpers.collect()
    assert.same({ { native.constant } }, calls)
  end)

  it("runs for NULL with no elements", function()
    local deleter, calls = recorder()
    lt.from_blob(native.null, { 0 }, { dtype = "uint8", deleter = deleter }):free()
    assert.same({ { native.null } }, calls)
  end)

  it("may be any callable", function()
    local record, calls = recorder()
    local callable = setmetatable({}, { __call = record })
    wrap(callable):free()
    assert.same({ { callable, native.constant } }, calls)
  end)

  it("is refused unless it can be called", function()
    for _, deleter in ipairs { "free", 1, true, {}, io.stdout, native.null } do
      raises(function()
        wrap(deleter)
      end, "from_blob", "deleter")
    end
  end)

  it("runs before the owner is let go", function()
    local events = {}
    lt.from_blob(native.constant, { 4 }, {
      dtype = "uint8",
      owner = helpers.finalizer(function()
        events[#events + 1] = "owner"
      end),
      deleter = function()
        events[#events + 1] = "deleter"
      end,
    })
    helpers.collect()
    assert.same({ "deleter", "owner" }, events)
  end)

  it("or an owner that refers to its own tensor does not stop collection", function()
    local before, deleted = helpers.usage(), 0
    local function make_cycles()
      local t
      t = wrap(function()
        deleted = deleted + (t and 1)
      end)
      lt.from_shared(t:share()):free() -- a share that has ended must leave no strong reference
      local owner = {}
      owner.tensor = lt.from_blob(native.constant, { 4 }, { dtype = "uint8", owner = owner })
      owner.storage = owner.tensor:storage()
    end
    make_cycles()
    assert.same(before, helpers.usage())
    assert.equal(1, deleted)
  end)

  it("finds its own tensor dead, and may use the library", function()
    local t, seen
    t = wrap(function()
      t:free()
      seen = { t:is_valid(), (pcall(t.get, t, 1)), lt.ones(2):totable() }
      lt.poll()
      collectgarbage()
    end)
    t:free()
    assert.same({ false, false, { 1, 1 } }, seen)
  end)

  it("may free the next tensor of a long chain", function()
    local deleted, head = 0, lt.zeros(1)
    for _ = 1, 2000 do
      local tail = head
      head = wrap(function()
        tail:free()
        deleted = deleted + 1
      end)
    end
    head:free()
    assert.equal(2000, deleted)
  end)

  it("outlives the coroutine that gave it", function()
    local deleter, calls = recorder()
    local t = coroutine.wrap(wrap)(deleter)
    helpers.collect()
    t:free()
    assert.equal(1, #calls)
  end)

  it("costs no FFI callback, so thousands can wait and then run in a hot loop", function()
    local deleted, tensors = 0, {}
    for i = 1, 3000 do
      tensors[i] = wrap(function()
        deleted = deleted + i
      end)
    end
    for _, t in ipairs(tensors) do
      t:free()
    end
    assert.equal(3000 * 3001 / 2, deleted)
  end)
end)

describe("an error in a deleter", function()
  local errors, previous

  before_each(function()
    local handler
    handler, errors = recorder()
    previous = lt.on_error(handler)
  end)

  after_each(function()
    lt.on_error(previous)
  end)

  it("goes to on_error as it is, not to the caller of free", function()
    local failure = {}
    local t = wrap(function()
      error(failure)
    end)
    t:free()
    t:free()
    assert.equal(1, #errors)
    assert.equal(failure, errors[1][1])
  end)

  it("never lands in the hot loop that the collector interrupts", function()
    for _ = 1, 5000 do
      wrap(error)
    end
    helpers.collect()
    assert.equal(5000, #errors)
  end)

  it("is what a yield becomes", function()
    local result = coroutine.wrap(function()
      wrap(coroutine.yield):free()
      return "finished"
    end)()
    assert.equal("finished", result)
    assert.matches("yield", errors[1][1])
  end)

  it("goes to the newest handler, and on_error gives the one before", function()
    local handler, calls = recorder()
    local first = lt.on_error(handler)
    raises(function()
      lt.on_error "ignore"
    end, "on_error", "ignore")
    wrap(error):free()
    assert.equal(handler, lt.on_error(first))
    assert.same({ 1, 0 }, { #calls, #errors })
  end)

  it("is a line on stderr by default, and when the handler fails too", function()
    local output, status = helpers.run_script [[
      local lt = require "luatensor"
      local function fail(with)
        lt.from_blob("a", {}, { dtype = "uint8", deleter = function() error(with, 0) end }):free()
      end
      io.stdout:close()
      fail "first %s"
      assert(lt.on_error(error) == nil)
      fail "second"
      lt.on_error(nil)
      fail {}
    ]]
    assert.matches("^[^\n]*first %%s\n[^\n]*second\n[^\n]*table[^\n]*\n$", output)
    assert.equal(0, status)
  end)
end)

describe("a C deleter", function()
  before_each(function()
    native.take_frees()
  end)

  for form, deleter in pairs {
    ["a light userdata"] = native.counting_free,
    ["a cdata"] = ffi and ffi.cast("void (*)(void *)", native.counting_free),
  } do
    it("as " .. form .. " runs once, after the last view", function()
      local memory = native.malloc(4)
      local t = wrap(deleter, memory)
      local view = t:flip(1)
      t:free()
      assert.equal(0, (native.take_frees()))
      view:free()
      view:free()
      assert.same({ 1, memory }, { native.take_frees() })
    end)
  end

  for name, case in pairs {
    ["a byte_offset"] = { { 2 }, { byte_offset = 8 } },
    ["negative strides"] = { { 2 }, { byte_offset = 8, strides = { -1 } } },
    ["no elements"] = { { 0 }, {} },
    ["an owner"] = { { 2 }, { owner = {} } },
  } do
    it("gets the source's address with " .. name, function()
      local memory, options = native.malloc(16), case[2]
      options.dtype, options.deleter = "int32", native.counting_free
      lt.from_blob(memory, case[1], options):free()
      assert.same({ 1, memory }, { native.take_frees() })
    end)
  end

  for name, source in pairs {
    ["a string"] = "abcd",
    ["an array"] = ffi and ffi.new "uint8_t[4]",
    ["a struct"] = ffi and ffi.new "struct { int x; }",
    ["another tensor's pointer"] = ffi and lt.zeros(1):data_ptr "cdata",
  } do
    it("is refused on " .. name, function()
      raises(function()
        wrap(native.counting_free, source)
      end, "from_blob", "Lua owns")
    end)
  end

  it("keeps its library loaded after the state that loaded it has closed", function()
    local output, status = helpers.run_script [=[
      local state = require("native").state()
      local t = require("luatensor").from_shared(state:run [[
        local options = { dtype = "uint8", deleter = require "plugin" }
        return lt.from_blob(native.malloc "abcd", { 4 }, options):share()
      ]])
      state:close()
      print(t:tobytes())
      t:free()
    ]=]
    assert.same({ "abcd\nfreed by the plugin\n", 0 }, { output, status })
  end)

  if ffi then
    it("is refused as an FFI callback, with advice", function()
      local callback = ffi.cast("void (*)(void *)", function() end)
      raises(function()
        wrap(callback)
      end, "callback", "Lua function")
      callback:free()
    end)

    it("is refused as a cdata that is no function", function()
      local deleters = { ffi.new "int[1]", ffi.new "void (*)(void *)", ffi.typeof "void *" }
      for _, deleter in ipairs(deleters) do
        raises(function()
          wrap(deleter)
        end, "deleter")
      end
    end)
  end
end)

if ffi then
  -- In states of their own, since busted's ffi.typeof keeps every cdata that it is given.
  describe("an ffi.gc finalizer on the source", function()
    local PRELUDE = [[
      local ffi, finalized = require "ffi", 0
      local function managed()
        local pointer = ffi.cast("uint8_t *", native.constant)
        return ffi.gc(pointer, function() finalized = finalized + 1 end)
      end
      local function count()
        for _ = 1, 3 do collectgarbage() end
        return finalized
      end
    ]]

    it("is cancelled by a deleter, in a hot loop too", function()
      local script = [[
        local deleted = 0
        local options = { deleter = function() deleted = deleted + 1 end }
        for _ = 1, 300 do lt.from_blob(managed(), { 4 }, options) end
        return count(), deleted
      ]]
      assert.same({ 0, 300 }, { native.run(PRELUDE .. script) })
    end)

    it("stays when from_blob raises", function()
      local script = [[
        return pcall(lt.from_blob, managed(), { 4 }, { nbytes = 3, deleter = print }), count()
      ]]
      assert.same({ false, 1 }, { native.run(PRELUDE .. script) })
    end)

    it("stays without a deleter, and waits for the tensor", function()
      local script = [[
        local t = lt.from_blob(managed(), { 4 })
        return count(), t:free() or count()
      ]]
      assert.same({ 0, 1 }, { native.run(PRELUDE .. script) })
    end)
  end)
end
