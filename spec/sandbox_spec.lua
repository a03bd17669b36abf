local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"

local PRELUDE = [[
  function raises(text, fn, ...)
    local succeeded, message = pcall(fn, ...)
    assert(not succeeded, "expected an error with: " .. text)
    assert(message:find(text, 1, true), message)
    return message
  end
  function refused(...) return raises("not allowed in a sandbox", ...) end
  function overdraws(...) return raises("the sandbox's memory limit", ...) end
  function used() return lt.memory_stats().sandbox end
  function bytes(count) return lt.empty(count, { dtype = "uint8" }) end
  surface = require "spec.support.sandbox_surface"
]]

describe("sandbox", function()
  local state, before

  before_each(function()
    before = helpers.usage()
    state = native.state()
    state:run(PRELUDE)
  end)

  after_each(function()
    state:close()
    assert.same(before, helpers.usage())
  end)

  describe("functions", function()
    it("are each either allowed or refused, saved before the switch or not", function()
      local count = state:run [[
        local saved = surface.walk(lt)
        lt.sandbox { memory_limit = 1e6 }
        for _, reached in ipairs { saved, surface.walk(lt) } do
          for _, entry in ipairs(reached) do
            local name, value = entry.name, entry.value
            if type(value) == "function" then
              local is_allowed = surface.is_allowed(name)
              assert(is_allowed ~= (surface.refused[name] or false), name .. " must be in one list")
              local _, message = pcall(value)
              local is_refused = tostring(message):find "not allowed in a sandbox" ~= nil
              assert(is_allowed ~= is_refused, name .. " gave: " .. tostring(message))
            else
              assert(type(value) == "string" and name:find "__name$", name .. " is a value")
            end
          end
        end
        return #saved
      ]]
      assert.is_true(count > 400)
    end)

    it("are refused unless they are listed, whether written in C or in Lua", function()
      local bare = native.state "bare"
      bare:run(PRELUDE)
      bare:run [[
        local open = require "luatensor.core"
        package.loaded["luatensor.core"] = function(setup)
          return open(function(lt, internals)
            setup(lt, internals)
            function lt.novel(x) return x + 1 end
            lt.cuda.novel = { zeros = lt.zeros }
            internals.methods.novel = rawequal
          end)
        end
        lt = require "luatensor"
        local novel, t = lt.novel, lt.cuda.novel.zeros(2)
        assert(novel(1) == 2 and t:novel(t))
        lt.sandbox()
        raises("state:14: novel: not allowed", function() novel(1) end)
        refused(lt.cuda.novel.zeros, 2)
        refused(t.novel, t, t)
      ]]
      bare:close()
    end)

    it("give no address and keep the switch on, whatever they are called with", function()
      state:run [[
        local allocator = lt.allocator { allocate = error, deallocate = error }
        lt.sandbox { memory_limit = 1e6 }
        local function check(name, ...)
          for i = 1, select("#", ...) do
            local value = select(i, ...)
            local text = type(value) == "userdata" and tostring(value) or value
            assert(type(text) ~= "cdata", name)
            assert(type(text) ~= "number" or not (math.abs(text) > 2 ^ 32 and text % 1 == 0), name)
            assert(type(text) ~= "string" or not text:find "0x%x%x%x", name)
          end
        end
        for _, entry in ipairs(surface.walk(lt)) do
          if type(entry.value) == "function" and not entry.name:find "cuda%.properties" then
            local t = lt.ones(2)
            for _, value in ipairs { t, t:storage(), allocator, {}, type, "data_ptr", 1 } do
              check(entry.name, pcall(entry.value, value))
              check(entry.name, pcall(entry.value, lt.ones(2), value))
              check(entry.name, pcall(entry.value, value, value, value))
            end
          end
        end
        refused(lt.data_ptr, lt.ones(1))
        overdraws(bytes, 1e6 + 1)
      ]]
    end)

    it("stay refused in compiled loops and cached methods that ran before", function()
      state:run [[
        local t = lt.zeros(4)
        local function count_addresses()
          local count = 0
          for _ = 1, 3000 do
            count = count + (pcall(t.data_ptr, t) and 1 or 0)
          end
          return count
        end
        assert(count_addresses() == 3000)
        lt.sandbox()
        assert(count_addresses() == 0)
        raises("state:12: data_ptr: not allowed in a sandbox", function() t:data_ptr "cdata" end)
      ]]
    end)

    it("still compute", function()
      local total = state:run [[
        lt.sandbox { memory_limit = 1e6 }
        local t = lt.range(1, 6):view(2, 3)
        for i = 1, 200 do
          t:set(1, 1, t:get(1, 1) + 1)
          t[2][3] = i
          t:add_(0)
        end
        return lt.scope(function() return (t:matmul(t:t()):diagonal() * 2):sum() end)
      ]]
      assert.equal(2 * (201 ^ 2 + 4 + 9 + 16 + 25 + 200 ^ 2), total)
    end)
  end)

  describe("the switch", function()
    it("changes nothing when its options are bad", function()
      state:run [[
        raises("must not be negative", lt.sandbox, { memory_limit = -1 })
        raises("memory_limit must be an integer", lt.sandbox, { memory_limit = "1G" })
        raises("unknown option", lt.sandbox, { limit = 1 })
        raises("must be a table", lt.sandbox, false)
        assert(lt.ones(1):data_ptr() and used() == nil)
      ]]
    end)

    it("is not undone by a second call, nor by loading the library again", function()
      state:run [[
        lt.sandbox { memory_limit = 1000 }
        refused(lt.sandbox, { memory_limit = 1e9 })
        package.loaded.luatensor, package.loaded["luatensor.core"] = nil, nil
        assert(require "luatensor" == lt and require "luatensor.core"(error) == lt)
        overdraws(bytes, 1001)
      ]]
    end)

    it("holds for finalizers that run after the library has closed", function()
      local bare = native.state "bare"
      bare:run [[
        local function late()
          local wide = lt.zeros(1):expand(1e6)
          native.note(select(2, pcall(lt.data_ptr, wide)))
          native.note(select(2, pcall(lt.topk, wide, 1000)))
        end
        keep = newproxy and newproxy(true) or setmetatable({}, { __gc = late })
        getmetatable(keep).__gc = late
        lt = require "luatensor"
        lt.sandbox { memory_limit = 1000 }
      ]]
      native.take_notes()
      bare:close()
      assert.matches("not allowed in a sandbox.*memory limit", native.take_notes())
    end)

    it("leaves other states, and the process's caches, alone", function()
      lt.zeros(1e5):free()
      local cached = lt.memory_stats().cached
      state:run "lt.sandbox { memory_limit = 1000 }; overdraws(bytes, 2000)"
      assert.is_true(cached > 0 and lt.memory_stats().cached == cached)
      assert.is_userdata(lt.zeros(1e5):data_ptr())
    end)
  end)

  describe("the quota", function()
    it("is exact, and is refunded by free, scopes, revoke and the collector", function()
      state:run [[
        local older = bytes(1e5)
        lt.sandbox { memory_limit = 10000 }
        local a, b = bytes(6000), bytes(4000)
        raises("64 bytes on top of 10000 would pass the sandbox's memory limit of 10000", bytes, 0)
        older:free()
        assert(used() == 10000)
        a:free()
        assert(used() == 4000)
        b:storage():revoke()
        lt.scope(function() bytes(10000) end)
        assert(used() == 0)
        for _ = 1, 20 do bytes(9000) end
      ]]
    end)

    it("counts resizes, of older tensors too", function()
      state:run [[
        local older = bytes(100)
        lt.sandbox { memory_limit = 10000 }
        local t = bytes(5000):fill_(3)
        overdraws(t.resize_, t, 10001)
        overdraws(older.resize_, older, 5001)
        assert(#t == 5000 and #older == 100 and used() == 5000)
        t:resize_(8000)
        older:resize_(2000)
        assert(used() == 10000 and t[5000] == 3)
        t:storage():resize_(1000)
        assert(used() == 3000)
      ]]
    end)

    it("counts temporaries, scratch, pinned memory and the host's allocators", function()
      state:run [[
        local t = lt.range(1, 1e5)
        local allocator = lt.allocator {
          allocate = function(nbytes) return native.malloc(("x"):rep(nbytes)) end,
          deallocate = native.free,
        }
        lt.sandbox { memory_limit = 20000 }
        overdraws(t.add_, t, t:flip(1))
        overdraws(t.copy_, t, t:flip(1))
        overdraws(t.topk, t, 1000)
        overdraws(t.topk, t:view(2, -1), 500)
        overdraws(t.pin_memory, t)
        overdraws(lt.tobytes, t:expand(1e4, 1e5))
        overdraws(lt.zeros, 1e4, { allocator = allocator })
        assert(t[1] == 1 and used() == 0)
        assert(lt.empty(9, { allocator = allocator }):sum() == 0)
        raises("4096 bytes on top of", function()
          local kept = {}
          for i = 1, 5 do kept[i] = lt.zeros(1, { pinned = true }) end
        end)
      ]]
    end)

    it("counts what a fused function really allocates", function()
      state:run [[
        local t = lt.ones(1e4)
        lt.sandbox { memory_limit = 50000 }
        local chain = lt.fuse(function(x) return (x + 1) * (x + 2) - x end)
        local result = chain(t)
        assert(result[1] == 5 and used() == 40000)
        overdraws(chain, t)
        result:free()
        assert(used() == 0 and chain(t):sum() == 5e4)
        refused(lt.fuse(function(x) return (x + 1):data_ptr() end), t)
      ]]
    end)

    it("gives back the scratch of a sort on several threads", function()
      state:run [[
        local t = lt.rand(4, 5e4)
        lt.sandbox { memory_limit = 1e8 }
        lt.scope(function() t:sort() end)
        assert(used() == 0)
      ]]
    end)

    it("is refunded by whichever thread frees the memory, even after the sandbox", function()
      local token = state:run [[
        lt.sandbox { memory_limit = 10000 }
        return lt.scope(function() return bytes(8000):share() end)
      ]]
      state:run "overdraws(bytes, 8000)"
      local other = native.state()
      other:start("lt.from_shared(...):free()", token):join()
      other:close()
      local t = lt.from_shared(state:run "assert(used() == 0); return bytes(8000):fill_(1):share()")
      state:close()
      assert.equal(8000, t:sum())
      t:free()
    end)

    it("lets go of memory that another state resizes", function()
      local t = lt.from_shared(state:run [[
        lt.sandbox { memory_limit = 10000 }
        return lt.scope(function() return bytes(8000):share() end)
      ]])
      t:resize_(1e5)
      assert.equal(0, state:run "return used()")
      t:free()
    end)

    it("counts tokens, which end with the sandbox", function()
      local token = state:run [[
        lt.sandbox { memory_limit = 10000 }
        local t = bytes(100)
        local first = t:share()
        overdraws(function() for _ = 1, 100 do t:share() end end)
        return first
      ]]
      state:close()
      helpers.raises(function()
        lt.from_shared(token)
      end, "not a token")
    end)
  end)

  it("shows nothing that was in memory before", function()
    state:run [[
      local sizes = { 8, 200, 1000, 5000, 3e5 }
      local function soil()
        for _, size in ipairs(sizes) do
          bytes(size):fill_(255):free()
          lt.full({ size }, 255, { dtype = "uint8", pinned = true }):free()
        end
      end
      soil()
      lt.sandbox()
      for _, size in ipairs(sizes) do
        assert(not bytes(size):any() and not lt.empty_like(bytes(size)):any())
        assert(not lt.empty(size, { dtype = "uint8", pinned = true }):any())
        soil()
        assert(not bytes(1):resize_(size):any())
        soil()
        local storage = bytes(size - 7):storage():resize_(size)
        assert(not lt.from_storage(storage, { size }, { dtype = "uint8" }):any())
        soil()
      end
    ]]
  end)
end)
