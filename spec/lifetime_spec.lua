local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local raises = helpers.raises

describe("free", function()
  it("releases the memory at once, when the last handle goes", function()
    local before = helpers.usage()
    local t = lt.range(1, 1000)
    local view = t:narrow(1, 999, 2)
    t:free()
    t:free()
    assert.same({ false, true }, { t:is_valid(), lt.is_tensor(t) })
    assert.same({ 999, 1000 }, view:totable())
    view:free()
    assert.equal(before.allocated, lt.memory_stats().allocated)
    assert.same(before, helpers.usage())
  end)

  it("makes every other method raise", function()
    local t, checked = lt.zeros(2, 2), 0
    t:free()
    local arguments = { get = { 1, 1 }, set = { 1, 1, 0 }, fill_ = { 0 } }
    local harmless = { free = true, is_valid = true, is_tensor = true }
    for name in pairs(lt) do
      if t[name] and not harmless[name] then
        raises(function()
          t[name](t, helpers.unpack(arguments[name] or {}))
        end, name, "freed")
        checked = checked + 1
      end
    end
    assert.is_true(checked > 40)
  end)

  -- stylua: ignore
  for name, use in pairs {
    indexing = function(t) assert(t[1]) end,
    assignment = function(t) t[1] = 0 end,
    ["the length"] = function(t) assert(#t) end,
    ["copying from it"] = function(t) lt.zeros(2):copy_(t) end,
    ["a constructor"] = function(t) lt.zeros_like(t) end,
  } do
    it("makes " .. name .. " raise, in a hot loop too", function()
      local t, done = lt.zeros(2), 0
      local victims = { [0] = lt.zeros(2), t }
      raises(function()
        for i = 1, 300 do
          victims[math.floor(i / 300)]:free()
          use(t)
          done = i
        end
      end, "lifetime_spec.lua:", "freed")
      assert.equal(299, done)
    end)
  end

  it("leaves a handle that can be printed", function()
    local t = lt.zeros(2)
    t:free()
    assert.matches("freed", tostring(t))
  end)

  if _VERSION >= "Lua 5.4" then
    it("is what closing a variable does, on errors too", function()
      local use = assert(load "local t <close>, fn = ...; fn(t)")
      for _, fn in ipairs { type, error, lt.free } do
        for _, handle in ipairs { lt.zeros(1), lt.zeros(1):storage() } do
          pcall(use, handle, fn)
          assert.is_false(handle:is_valid())
        end
      end
    end)
  end
end)

describe("a script that meddles with metatables", function()
  it("can only free a tensor by calling __gc", function()
    local t = lt.ones(2)
    local view, metatable = t:view(2), getmetatable(t)
    metatable.__gc(t)
    metatable.__gc(t)
    t:free()
    assert.same({ false, { 1, 1 } }, { t:is_valid(), view:totable() })
  end)

  it("cannot pass another value off as a tensor or a storage", function()
    local t = lt.ones(2)
    local storage = t:storage()
    for own, other in pairs { [t] = storage, [storage] = t } do
      local metatable = getmetatable(own)
      local fake = setmetatable({}, { __index = metatable.__index, __name = metatable.__name })
      local functions = { own.free, own.data_ptr, own.nbytes, own.resize_, own.get }
      for _, name in ipairs { "__gc", "__close", "__len", "__newindex", "__tostring" } do
        functions[#functions + 1] = metatable[name]
      end
      for _, value in ipairs { other, fake, io.stdout, native.constant, ("x"):rep(200), 1 } do
        for _, fn in pairs(functions) do
          assert.is_false((pcall(fn, value)))
        end
      end
    end
    assert.is_true(t:is_valid() and storage:is_valid())
  end)

  it("cannot take the finalizer away", function()
    local freed = native.run [[
      getmetatable(lt.zeros(1)).__gc = nil
      lt.from_blob("a", {}, { dtype = "uint8", deleter = function() freed = true end })
      collectgarbage()
      return freed
    ]]
    assert.is_true(freed)
  end)
end)

describe("another finalizer", function()
  it("finds a finalized tensor dead, through an upvalue or a weak key", function()
    local seen, keys = {}, setmetatable({}, { __mode = "k" })
    local function make_garbage()
      local held = {}
      held.older = helpers.finalizer(function()
        seen = { held.t, held.storage, (next(keys)) }
      end)
      held.t = lt.zeros(1000)
      held.storage = held.t:storage()
      keys[held.t:view(-1)] = true
    end
    make_garbage()
    helpers.collect()
    assert.is_true(#seen >= 2)
    for _, handle in ipairs(seen) do
      assert.is_false(handle:is_valid())
      raises(function()
        handle:data_ptr()
      end, "freed")
    end
  end)

  it("may save a view of a tensor that is being collected", function()
    local saved, deleted = nil, 0
    local function make_garbage()
      local t = lt.from_blob(native.malloc "abcd", { 4 }, {
        dtype = "uint8",
        deleter = function(p)
          deleted = deleted + 1
          native.free(p)
        end,
      })
      helpers.finalizer(function()
        saved = t:flip(1)
      end)
    end
    make_garbage()
    helpers.collect()
    assert.same({ "dcba", 0 }, { saved:tobytes(), deleted })
    saved:free()
    assert.equal(1, deleted)
  end)

  it("cannot save a usable view of memory whose owner is finalized with it", function()
    local saved, is_owner_gone
    local function make_garbage()
      local owner = helpers.finalizer(function()
        is_owner_gone = true
      end)
      local t = lt.from_blob(native.constant, { 4 }, { dtype = "uint8", owner = owner })
      helpers.finalizer(function()
        saved = { pcall(t.flip, t, 1) }
      end)
    end
    make_garbage()
    helpers.collect()
    assert.is_falsy(is_owner_gone and saved[1] and saved[2]:is_valid())
  end)
end)

describe("a finalizer inside a call", function()
  -- The collector ends a cycle at every chance, and the meddling is done in each cycle in turn.
  -- The call must then raise a plain message or give what it would have given.
  local SWEEP = [[
    local call = assert((loadstring or load)("local t, s = ...; return " .. ...))
    local function meddle_by(name, t, s)
      if name == "revoke" then s:revoke() end
      if name == "shrink" then s:resize_(0) end
      if name == "move" then s:resize_(100000) end
      if name == "free" then t:free() s:free() end
      lt.full({ 300 }, -1):free() -- scribbles on the old block
    end
    local function contents(value)
      if type(value) == "cdata" then return value[0] end
      if type(value) == "table" then return contents(value[#value]) end
      if lt.is_tensor(value) then return value:tobytes() end
      return type(value) == "userdata" and value:nbytes() > 0 or value
    end
    local function set_pace(is_eager)
      if _VERSION >= "Lua 5.5" then
        collectgarbage("param", "pause", is_eager and 0 or 200)
        collectgarbage("param", "stepmul", is_eager and 0 or 200) -- 0 makes each step a whole cycle
      else
        collectgarbage("setpause", is_eager and 0 or 200)
        collectgarbage("setstepmul", _VERSION == "Lua 5.4" and 1000 or is_eager and 1e6 or 200)
      end
      if _VERSION == "Lua 5.4" then collectgarbage("incremental", 0, 0, is_eager and 30 or 13) end
    end
    local function try(name, cycles, options)
      local t = lt.range(1, 300, options):view(2, 150)
      local s, is_inside, has_meddled = t:storage(), false, false
      local function count_down()
        if is_inside then cycles = cycles - 1 end
        if cycles > 0 then
          native.finalizer(count_down)
          local ballast = {} -- 5.2 rests after a finalizer until a few kilobytes are allocated
          for i = 1, 256 do ballast[i] = i end
        elseif is_inside then
          has_meddled = pcall(meddle_by, name, t, s)
        end
      end
      collectgarbage() -- so that no other finalizer runs after ours
      set_pace(true)
      native.finalizer(count_down)
      collectgarbage()
      is_inside = true
      local succeeded, result = pcall(call, t, s)
      is_inside, cycles = false, 0
      set_pace(false)
      if succeeded then succeeded, result = pcall(contents, result) end
      return has_meddled, succeeded, result
    end
    local allocator = lt.allocator { allocate = native.malloc, deallocate = native.free }
    local _, _, expected = try("nothing", math.huge)
    local meddled = 0
    for _, options in ipairs { {}, { allocator = allocator } } do
      for _, name in ipairs { "free", "revoke", "shrink", "move" } do
        for cycles = 1, 12 do
          local has_meddled, succeeded, result = try(name, cycles, options)
          if not has_meddled then break end
          meddled = meddled + 1
          local cause = ({ free = "freed", revoke = "revoked", shrink = "storage" })[name]
          local is_refused = not succeeded and cause and result:find(cause)
          if not (is_refused or succeeded and result == expected) then
            error(("%s in cycle %d: %s"):format(name, cycles, succeeded and "wrong data" or result))
          end
        end
      end
    end
    return meddled
  ]]

  for _, call in ipairs {
    "t:clone()",
    "t:t():contiguous()",
    "t:t():reshape(1, 3, 100)",
    "t:to 'float64'",
    "t:pin_memory()",
    "t:flip(2)",
    "t[2]",
    "t:unbind()",
    "t:split({ 50, 100 }, 2)",
    "t:tobytes()",
    "t:narrow(2, 1, 2):totable()",
    "t:shape()",
    "t[1]:copy_(t[2])",
    "t:narrow(2, 1, 2):copy_ { 7, 8 }",
    "t:resize_(1, 1, 5000)",
    "lt.tensor(t)",
    "lt.from_storage(s, { 300 })",
    "lt.from_shared(t:share())",
    "lt.scope(lt.clone, t)",
    "s:free() or t:storage() and t:clone()",
    helpers.ffi and "t:data_ptr 'cdata'",
  } do
    it("may free, revoke or resize the operand of " .. call, function()
      local before = helpers.usage()
      assert.is_true(native.run(SWEEP, call) > 0)
      assert.same(before, helpers.usage())
    end)
  end
end)
