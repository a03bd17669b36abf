local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"
local raises = helpers.raises

describe("share", function()
  local state, deleted

  local function with_lua_deleter()
    return lt.from_blob(native.malloc "abcd", { 4 }, {
      dtype = "uint8",
      deleter = function(memory)
        deleted = deleted + 1
        native.free(memory)
      end,
    })
  end

  -- Shares a tensor, and keeps no handle to it.
  local function give_away(t)
    local token = t:share()
    t:free()
    return token
  end

  before_each(function()
    state, deleted = native.state(), 0
  end)

  after_each(function()
    state:close()
    lt.poll()
  end)

  it("gives a string that turns into the same view of the same memory", function()
    local t = lt.range(1, 12, { dtype = "int16" }):view(3, 4)
    for _, view in ipairs { t, t:t():flip(1)[2], t:narrow(1, 2, 0), lt.tensor(true) } do
      local token = view:share()
      assert.is_string(token)
      local other = lt.from_shared(token)
      for _, query in ipairs { "dtype", "shape", "strides", "data_ptr", "totable", "storage" } do
        assert.same(view[query](view), other[query](other))
      end
    end
  end)

  it("lets another thread write what this one reads", function()
    local t = lt.zeros(2, 2)
    state:start("lt.from_shared(...):fill_(7)", t[2]:share()):join()
    assert.same({ { 0, 0 }, { 7, 7 } }, t:totable())
  end)

  it("gives a token for one use, and a new one each time", function()
    local t = lt.ones(1)
    local first, second = t:share(), t:share()
    state:run("lt.from_shared(...)", first)
    raises(function()
      lt.from_shared(first)
    end, "from_shared", "already used")
    assert.equal(1, lt.from_shared(second):item())
  end)

  it("refuses a forged token, and spares the real one", function()
    local token = lt.ones(1):share()
    local altered = token:sub(1, -2) .. (token:sub(-1) == "0" and "1" or "0")
    for _, forged in ipairs { "", altered, token:sub(1, -2), token .. "\0", "%s%n", 1, {} } do
      raises(function()
        lt.from_shared(forged)
      end, "from_shared", "token")
    end
    assert.equal(1, lt.from_shared(token):item())
  end)

  it("keeps library memory alive in an unused token, past the close of its state", function()
    local before = helpers.usage()
    local token = state:run "return lt.full({ 1000 }, 7):share()"
    state:close()
    assert.equal(before.allocated + 4000, lt.memory_stats().allocated)
    local t = lt.from_shared(token)
    assert.equal(7, t:resize_(2000)[1000])
    t:free()
    assert.same(before, helpers.usage())
  end)

  it("runs a C deleter on the thread that lets go last", function()
    native.take_frees()
    local options = { dtype = "uint8", deleter = native.counting_free }
    local token = give_away(lt.from_blob(native.malloc(4), { 4 }, options))
    local script = "local t = lt.from_shared(...); t:free(); return (native.take_frees())"
    assert.equal(1, state:start(script, token):join())
  end)

  -- stylua: ignore
  for name, trigger in pairs {
    poll = lt.poll,
    ["the next constructor"] = function() lt.zeros(1) end,
    ["the next from_blob"] = function() lt.from_blob("a", {}, { dtype = "uint8" }) end,
  } do
    it("queues a Lua deleter from another thread for " .. name, function()
      state:start("lt.from_shared(...):free()", give_away(with_lua_deleter())):join()
      assert.equal(0, deleted)
      trigger()
      assert.equal(1, deleted)
      lt.poll()
      assert.equal(1, deleted)
    end)
  end

  it("holds a Lua deleter and its source for as long as another state needs them", function()
    state:run("t = lt.from_shared(...)", with_lua_deleter():share())
    helpers.collect()
    state:run "again = t:share(); t:free()"
    lt.poll()
    assert.same({ "abcd", 0 }, { state:run "return lt.from_shared(again):tobytes()", deleted })
    state:close()
    lt.poll()
    assert.equal(1, deleted)
  end)

  it("runs a Lua deleter inside free when the last user is in its own state", function()
    local t = with_lua_deleter()
    state:start("lt.from_shared(...):free()", t:share()):join()
    t:free()
    assert.equal(1, deleted)
    lt.from_shared(give_away(with_lua_deleter())):free()
    assert.equal(2, deleted)
  end)

  it("lets the receiver revoke, and still runs a Lua deleter at home", function()
    local t = with_lua_deleter()
    assert.is_true(state:start("return lt.from_shared(...):storage():revoke()", t:share()):join())
    assert.same({ false, 0 }, { t:is_valid(), deleted })
    lt.poll()
    assert.equal(1, deleted)
  end)

  it("never lets the receiver resize memory from a Lua allocator", function()
    local allocator = lt.allocator { allocate = native.malloc, deallocate = native.free }
    local token = give_away(lt.ones({ 2 }, { allocator = allocator }))
    raises(function()
      state:run("lt.from_shared(...):resize_(1000)", token)
    end, "shared")
  end)

  it("keeps the byte counts right when other threads free", function()
    local before, workers = helpers.usage(), { state, native.state(), native.state() }
    for _, worker in ipairs(workers) do
      local tokens = {}
      for i = 1, 300 do
        tokens[i] = give_away(i % 3 == 0 and with_lua_deleter() or lt.zeros(i * 7))
      end
      local script = [[
        for token in (...):gmatch "[^\n]+" do
          local t = lt.from_shared(token)
          t:clone():free()
          t:free()
          local stats = lt.memory_stats()
          assert(stats.allocated >= 0 and stats.storages >= 0 and stats.cached >= 0)
        end
      ]]
      worker:start(script, table.concat(tokens, "\n"))
    end
    for _, worker in ipairs(workers) do
      worker:join()
      worker:close()
    end
    lt.poll()
    assert.equal(300, deleted)
    assert.same(before, helpers.usage())
  end)
end)
