local helpers = require "spec.support.helpers"
local native = require "native"

local MB = 2 ^ 20
local IS_PUC_5_1 = _VERSION == "Lua 5.1" and not helpers.ffi

-- Runs a script in a new state, whose heap is small and whose collector is its own to change.
-- There, churn(count, make) gives the most native bytes that were in use.
local function run(script, mode)
  helpers.collect() -- the counts are for the process
  local state = native.state()
  state:run(
    [[
      if ... then collectgarbage(...) end
      local base = lt.memory_stats().allocated
      function in_use() return lt.memory_stats().allocated - base end
      function temporary() return lt.empty(2 ^ 20) end
      function churn(count, make)
        local most = 0
        for i = 1, count do
          (make or temporary)(i)
          most = math.max(most, in_use())
        end
        return most
      end
    ]],
    mode
  )
  local results = { state:run(script) }
  state:close()
  return helpers.unpack(results)
end

local function assert_below(limit, value)
  assert(value < limit, ("expected less than %.0f, got %.0f"):format(limit, value))
end

for _, mode in ipairs(_VERSION >= "Lua 5.4" and { "incremental", "generational" } or { false }) do
  describe("the " .. (mode or "default") .. " collector", function()
    it("keeps a process with a loop of 4 MB temporaries under 64 MB", function()
      local output, status = helpers.run_script(([[
        local lt, mode = require "luatensor", %s
        if mode then collectgarbage(mode) end
        for _ = 1, 300 do lt.empty(2 ^ 20) end
        local stats = lt.memory_stats()
        print(math.max(stats.peak, stats.allocated + stats.cached))
      ]]):format(mode and ("%q"):format(mode) or "nil"))
      assert.equal(0, status, output)
      assert_below(64 * MB, tonumber(output))
    end)

    for name, script in pairs {
      ["a few are kept for a while"] = [[
        local ring = {}
        return churn(300, function(i) ring[i % 3] = temporary() end)
      ]],
      ["one in ten is kept for long"] = [[
        local ring = {}
        return churn(300, function(i) ring[i % 10 == 0 and i % 30 or -1] = temporary() end)
      ]],
      ["only views of them are made"] = "return churn(300, function() temporary():view(2, -1) end)",
      ["they grow by resize_"] = [[
        return churn(40, function() lt.empty(1):storage():resize_(2 ^ 22) end)
      ]],
      ["they are small and many"] = [[
        return churn(100, function() for _ = 1, 256 do lt.empty(4096) end end)
      ]],
      ["they are made in coroutines"] = [[
        return churn(300, function() coroutine.wrap(temporary)() end)
      ]],
      ["they are made in one scope"] = "return lt.scope(churn, 300)",
      ["they arrive as shares"] = [[
        local maker = native.state()
        local script = "local t = lt.empty(2 ^ 20); return t:share(), t:free()"
        return churn(100, function() lt.from_shared((maker:run(script))) end)
      ]],
      ["they are blobs with a deleter"] = [[
        local live = 0
        local options = { dtype = "float32", deleter = function() live = live - 2 ^ 22 end }
        function in_use() return live end
        return churn(300, function()
          live = live + 2 ^ 22
          lt.from_blob({ address = 4096 }, { 2 ^ 20 }, options)
        end)
      ]],
    } do
      it("keeps temporaries under 64 MB when " .. name, function()
        assert_below(64 * MB, run(script, mode))
      end)
    end

    it("does not run a full cycle for each allocation when the Lua heap is large", function()
      -- Only a full cycle finds an old object dead, in either mode.
      local script = [[
        local heap, old, cycles, seen, now = {}, {}, 0, 0, 0
        collectgarbage "stop"
        for i = 1, 32000 do heap[i] = { (table.unpack or unpack)(heap, 1, 128) } end
        for i = 1, 100 do
          old[i] = native.finalizer(function()
            if seen ~= now then cycles, seen = cycles + 1, now end
          end)
        end
        collectgarbage "restart"
        collectgarbage()
        local heap_bytes = collectgarbage "count" * 1024
        local most = churn(100, function(i)
          now, old[i] = i, nil
          temporary()
        end)
        return cycles, most / heap_bytes, #heap
      ]]
      local cycles, heaps_of_garbage = run(script, mode)
      assert_below(25, cycles)
      assert_below(4, heaps_of_garbage)
    end)

    if not IS_PUC_5_1 then
      it("stays stopped while tensors are made", function()
        local script = [[
          collectgarbage "stop"
          return churn(30), collectgarbage "isrunning"
        ]]
        assert.same({ 120 * MB, false }, { run(script, mode) })
      end)

      it("collects when memory runs out though it is stopped, and stays stopped", function()
        local script = [[
          collectgarbage "stop"
          lt.set_memory_limit(lt.memory_stats().allocated + 10 * 2 ^ 20)
          local succeeded = pcall(churn, 30)
          lt.set_memory_limit(nil)
          return succeeded, collectgarbage "isrunning"
        ]]
        assert.same({ true, false }, { run(script, mode) })
      end)
    end

    it("is never called after set_gc_pacing(false), until it is set again", function()
      local script = [[
        collectgarbage "stop"
        lt.set_gc_pacing(false)
        churn(30)
        assert(not pcall(lt.empty, 2 ^ 50) and not pcall(lt.set_gc_pacing, "on"))
        for _ = 1, 20000 do local _ = {} end
        local unpaced = in_use()
        lt.set_gc_pacing(true)
        collectgarbage "restart"
        collectgarbage()
        return unpaced, churn(100)
      ]]
      local unpaced, paced = run(script, mode)
      assert.equal(120 * MB, unpaced)
      assert_below(64 * MB, paced)
    end)

    it("is not entered again by finalizers that allocate", function()
      local script = [[
        local depth, deepest, finished = 0, 0, 0
        local function allocate()
          depth = depth + 1
          deepest = math.max(deepest, depth)
          for _ = 1, 4 do temporary() end
          pcall(lt.empty, 2 ^ 50)
          depth, finished = depth - 1, finished + 1
        end
        collectgarbage "stop"
        for _ = 1, 10 do native.finalizer(allocate) end
        collectgarbage "restart"
        collectgarbage()
        return deepest, finished
      ]]
      assert.same({ 1, 10 }, { run(script, mode) })
    end)

    it("leaves the host's settings and debug hook as they were", function()
      local script = [[
        local function hook() end
        local function set(name, value)
          if _VERSION >= "Lua 5.5" then return collectgarbage("param", name, value) end
          return collectgarbage("set" .. name, value)
        end
        set("pause", 400)
        set("stepmul", 300)
        debug.sethook(hook, "r", 1000)
        churn(30)
        pcall(lt.empty, 2 ^ 50)
        local found, mask, count = debug.gethook()
        local mode = _VERSION >= "Lua 5.4" and collectgarbage "incremental"
        local pause, multiplier = set("pause", 200), set("stepmul", 200)
        return found == hook, mask, count, pause, multiplier, mode
      ]]
      assert.same({ true, "r", 1000, 400, 300, mode }, { run(script, mode) })
    end)

    -- Its own finalizers are LuaJIT's to survive, and an error from one can crash it.
    if not helpers.ffi then
      it("goes on pacing after an error in somebody's finalizer", function()
        local script = [[
          pcall(function()
            native.finalizer(error)
            churn(30)
          end)
          return churn(100)
        ]]
        assert_below(64 * MB, run(script, mode))
      end)
    end
  end)
end
