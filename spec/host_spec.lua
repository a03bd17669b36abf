local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local native = require "native"

local PRELUDE = [[
  local native = require "native"
  local process = require "spec.support.process"
  local read, threads, maps = process.read, process.threads, process.maps
]]

-- Runs a script in a process of its own, where a crash, a hang or a leak report is this spec's.
local function prints(expected, script)
  assert.same({ expected, 0 }, { helpers.run_script(PRELUDE .. script, "timeout 120") })
end

describe("require", function()
  it("starts no thread, loads no CUDA and sets no global", function()
    prints(
      "1\tfalse\n",
      [[
        setmetatable(_G, { __newindex = function(_, name) error("set " .. name) end })
        local lt = require "luatensor"
        tostring(lt.scope(lt.ones, 2, 2):t():clone())
        lt.from_blob("abcd", { 4 }, { dtype = "uint8" }):data_ptr()
        lt.memory_stats()
        lt.empty_cache()
        lt.info()
        print(threads(), maps():find "libcuda" ~= nil)
      ]]
    )
  end)

  it("installs no signal handler, nor does the thread pool", function()
    if helpers.is_windows then
      return pending "Windows has no signals"
    end
    prints(
      "true\n",
      [[
        -- The signals above 31 belong to the C library.
        local function caught()
          return tonumber(read("status"):match("SigCgt:%s*(%x+)"):sub(-8), 16) % 2 ^ 31
        end
        local before, lt = caught(), require "luatensor"
        lt.set_num_threads(2)
        lt.ones(2 ^ 21)
        print(caught() == before)
      ]]
    )
  end)

  it("a second time gives a module that takes the tensors of the first", function()
    local script = [[
      local t = lt.ones(2)
      for name in pairs(package.loaded) do
        if name:find "^luatensor" then package.loaded[name] = nil end
      end
      lt = nil
      collectgarbage()
      return require("luatensor").clone(t)[2]
    ]]
    assert.equal(1, native.run(script))
  end)

  it("works from a coroutine that is then collected", function()
    local state = native.state "bare"
    local script = [[
      local lt = coroutine.wrap(function() return (require "luatensor") end)()
      collectgarbage()
      lt.from_blob("a", {}, { dtype = "uint8", deleter = function() deleted = true end }):free()
      return deleted
    ]]
    assert.is_true(state:run(script))
    state:close()
  end)

  if
    helpers.ffi
    and not os.getenv "LT_PLATFORM"
    and select(2, helpers.shell "command -v lua5.1") == 0
  then
    it("finds every symbol in PUC 5.1 for the module that LuaJIT loads", function()
      local script = 'io.write(require("luatensor").ones(2)[2])'
      assert.same({ "1", 0 }, { helpers.run_script(script, "LD_BIND_NOW=1", "lua5.1") })
    end)
  end

  it("keys nothing in the registry by a light userdata", function()
    local state = native.state "bare"
    local script = [[
      local function count()
        local found = 0
        for key in pairs(debug.getregistry()) do
          if type(key) == "userdata" then found = found + 1 end
        end
        return found
      end
      local before = count()
      require("luatensor").zeros(1):storage()
      return count() - before
    ]]
    assert.equal(0, state:run(script))
    state:close()
  end)
end)

describe("several Lua states", function()
  it("each have their own error handler and scopes", function()
    local a, b = native.state(), native.state()
    local listen = "local name = ...; lt.on_error(function() native.note(name) end)"
    local fail = 'lt.from_blob("a", {}, { dtype = "uint8", deleter = error }):free()'
    a:run(listen, "a")
    b:run(listen, "b")
    lt.scope(function()
      a:run(fail)
      b:run "t = lt.ones(1)"
    end)
    a:close()
    b:run(fail)
    assert.same({ "a\nb", true }, { native.take_notes(), b:run "return t:is_valid()" })
    b:close()
  end)

  it("load, work and raise their own errors on threads at once", function()
    local states = {}
    for i = 1, 4 do
      local script = [[
        local lt, own = require "luatensor", ...
        for _ = 1, 10 do
          assert(lt.full({ 512, 512 }, own):t():clone():get(512, 1) == own)
          for _ = 1, 100 do
            local _, message = pcall(lt.zeros, -own)
            assert(message:find(("(-%d)"):format(own), 1, true), message)
          end
        end
        return own
      ]]
      states[i] = native.state("bare"):start(script, i)
    end
    for i, state in ipairs(states) do
      assert.equal(i, state:join())
      state:close()
    end
  end)
end)

describe("the thread pool", function()
  it("survives the close of the only state that loaded the module", function()
    prints(
      "true\n",
      [[
        for _ = 1, 3 do
          local state = native.state()
          state:run "lt.set_num_threads(3); lt.ones(2 ^ 21)"
          state:close()
        end
        print(threads() == 3 and maps():find "luatensor/core" ~= nil)
      ]]
    )
  end)

  it("starts anew in a forked child and grandchild, and goes on in the parent", function()
    if helpers.no_threads_after_fork then
      return pending(helpers.no_threads_after_fork)
    end
    prints(
      "true\ttrue\ttrue\n",
      [[
        local lt = require "luatensor"
        lt.set_num_threads(3)
        local t = lt.empty(2 ^ 21)
        local function works() return t:zero_():fill_(7)[-1] == 7 and threads() == 3 end
        print(works(), native.fork(function() return works() and native.fork(works) end), works())
      ]]
    )
  end)

  -- The sanitizer's own allocator can be forked with a lock held.
  if not os.getenv "LT_SANITIZED" then
    it("works in a child forked while another thread is busy with it", function()
      if helpers.no_threads_after_fork then
        return pending(helpers.no_threads_after_fork)
      end
      prints(
        "true\n",
        [[
          local lt = require "luatensor"
          lt.set_num_threads(2)
          local stop, all_work = lt.zeros(1), true
          local busy = "local t = lt.from_shared(...); repeat lt.ones(2 ^ 20):free() until t[1] > 0"
          local state = native.state():start(busy, stop:share())
          for _ = 1, 10 do
            all_work = all_work and native.fork(function() return lt.ones(2 ^ 20)[-1] == 1 end)
          end
          stop[1] = 1
          state:join()
          print(all_work)
        ]]
      )
    end)

    it("lets a forked child revoke what another thread of the parent was using", function()
      if helpers.is_windows then
        return pending "Windows has no fork"
      end
      prints(
        "true\n",
        [[
          local lt = require "luatensor"
          local t, all_work = lt.zeros(2 ^ 22), true
          local busy = "local t = lt.from_shared(...); while pcall(t.fill_, t, 1) do end"
          local state = native.state():start(busy, t:share())
          repeat until t[1] == 1
          for _ = 1, 3 do
            all_work = all_work and native.fork(function() return t:storage():revoke() end)
          end
          t:storage():revoke()
          state:join()
          print(all_work)
        ]]
      )
    end)
  end
end)

describe("lua_close", function()
  local HELPERS = [[
    function wrap(name)
      local function deleter(memory)
        native.free(memory)
        native.note(name)
      end
      return lt.from_blob(native.malloc "abcd", { 4 }, { dtype = "uint8", deleter = deleter })
    end
    function wrap_for_c()
      local options = { dtype = "uint8", deleter = native.counting_free }
      return lt.from_blob(native.malloc "abcd", { 4 }, options)
    end
    function allocator(name)
      local function deallocate(memory)
        native.free(memory)
        native.note(name)
      end
      return lt.allocator { allocate = native.malloc, deallocate = deallocate }
    end
    function at_close(fn)
      _G[fn] = native.finalizer(function()
        local succeeded, message = pcall(fn)
        if not succeeded then native.note(message) end
      end)
    end
  ]]

  -- Closes the only state that has the module, and checks its sorted notes and that all has gone.
  local function closes(notes, c_frees, script)
    prints(
      ("%s\t%d\t0\t0\n"):format(notes, c_frees),
      ([[
        local state, notes = native.state "bare", {}
        state:run(%q)
        state:close()
        for note in native.take_notes():gmatch "[^\n]+" do notes[#notes + 1] = note end
        table.sort(notes)
        local stats = require("luatensor").memory_stats()
        print(table.concat(notes, " "), native.take_frees() + 0, stats.allocated, stats.storages)
      ]]):format(HELPERS .. script)
    )
  end

  it("runs each deleter once, and releases everything", function()
    closes(
      "allocator lua token",
      1,
      [[
        lt = require "luatensor"
        held = { wrap("lua"):flip(1), wrap_for_c():storage(), lt.ones(1):resize_(2, 2, 1000) }
        held.own = lt.zeros({ 2 }, { allocator = allocator "allocator" })
        held.pinned = { lt.ones(2):pin_memory(), lt.ones(2):pin_memory_() }
        held.token = wrap("token"):share()
        held.pointers = jit and { held[1]:data_ptr "cdata", held[2]:data_ptr "cdata" }
      ]]
    )
  end)

  it("releases what finalizers make while it closes", function()
    closes(
      "allocator lua nested token",
      1,
      [[
        lt = require "luatensor"
        local older = lt.ones(1000)
        at_close(function()
          held = { wrap "lua", wrap_for_c(), lt.ones(1000), older:flip(1), older:storage() }
          held.own = lt.zeros({ 2 }, { allocator = allocator "allocator" })
          held.token = wrap("token"):share()
          held.shared = lt.from_shared(older:share())
          held.pointer = jit and held[1]:data_ptr "cdata"
          local function deleter() native.note(lt.ones(2)[2] == 1 and "nested") end
          held.nested = lt.from_blob("a", {}, { dtype = "uint8", deleter = deleter })
        end)
      ]]
    )
  end)

  it("leaks no shape that a finalizer gave more dimensions", function()
    closes(
      "3 3 3",
      0,
      [[
        local function reshape() native.note(lt.ones(2, 3):t():reshape(1, 2, 3):dim()) end
        at_close(reshape)
        lt = require "luatensor"
        at_close(function()
          reshape()
          native.note(lt.ones(2):resize_(1, 2, 3):dim())
        end)
      ]]
    )
  end)

  it("lets an older finalizer use plain tensors, and tells it why the rest is refused", function()
    closes(
      "done",
      0,
      [[
        at_close(function()
          local t = lt.scope(function() return lt.range(1, 6):view(2, 3):t():clone() end)
          t:set(1, 1, 7)
          if _VERSION ~= "Lua 5.3" then collectgarbage() end -- there Lua itself may spin for ever
          assert(t:get(1, 1) == 7 and t:storage():nbytes() == 24 and tostring(t):find "7")
          assert(lt.ones(2 ^ 20)[-1] == 1)
          assert(not jit or t:data_ptr("cdata")[0] == 7)
          assert(not old:is_valid() and not pcall(old.get, old, 1) and not late:is_valid())
          assert(not pcall(function() for _ = 1, 200 do late[1] = 0 end end))
          old:free()
          late:free()
          lt.poll()
          for _, call in ipairs {
            function() lt.from_blob("a", {}, { dtype = "uint8" }) end,
            function() lt.zeros({ 1 }, { allocator = allocator "unused" }) end,
            function() lt.from_shared "token" end,
            function() t:share() end,
            function() t:pin_memory() end,
            function() t:resize_(100) end,
            function() t:storage():resize_(100) end,
          } do
            local _, message = pcall(call)
            assert(message:find "the Lua state is closing", message)
          end
          native.note "done"
        end)
        lt = require "luatensor"
        old = lt.ones(1000)
        at_close(function() late = lt.ones(1000) end)
      ]]
    )
  end)

  it("ends though finalizers allocate, run out of memory and renew themselves", function()
    closes(
      "",
      0,
      [[
        lt = require "luatensor"
        local renewals = 0
        local function renew()
          renewals = renewals + 1
          if renewals > 50 then return native.note "spinning" end
          native.finalizer(renew)
          if not is_closing then return end
          for _ = 1, 4 do lt.empty(2 ^ 20) end
          pcall(lt.empty, 2 ^ 50)
          coroutine.wrap(function() pcall(lt.empty, 2 ^ 50) end)()
        end
        held = native.finalizer(renew)
        is_closing = true
      ]]
    )
  end)

  for name, make in pairs {
    ["a string"] = 'lt.from_blob("abcd", { 4 }, { dtype = "uint8" })',
    ["an owner"] = 'lt.from_blob(native.constant, { 4 }, { dtype = "uint8", owner = {} })',
    ["a Lua deleter"] = 'wrap "deleted"',
    ["a Lua allocator"] = 'lt.ones({ 4 }, { allocator = allocator "deleted" })',
  } do
    it("revokes the shares of memory that depends on " .. name, function()
      local state = native.state()
      local used, unused = state:run(HELPERS .. "t = " .. make .. "; return t:share(), t:share()")
      local t = lt.from_shared(used)
      state:close()
      assert.equal(make:find "deleted" and "deleted" or "", native.take_notes())
      helpers.raises(function()
        t:tobytes()
      end, "revoked")
      helpers.raises(function()
        lt.from_shared(unused)
      end, "revoked")
    end)
  end

  it("waits for another thread's operation before it runs the deleter", function()
    local owner, user = native.state(), native.state()
    local token = owner:run [[
      local options = { dtype = "uint8", deleter = native.free }
      t = lt.from_blob(native.malloc(2 ^ 22), { 2 ^ 22 }, options)
      return t:share()
    ]]
    local writer = [[
      local t = lt.from_shared(...)
      return select(2, pcall(function() while true do t:fill_(1) end end))
    ]]
    user:start(writer, token)
    owner:run "repeat until t[1] == 1"
    owner:close()
    assert.matches("revoked", user:join())
    user:close()
  end)
end)
