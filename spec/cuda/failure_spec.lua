local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local lt = require "luatensor"

local double = foreign.double
local ASYNC = { non_blocking = true }

gpu.describe("a failing driver call", function()
  gpu.it_on_double("in a release never frees memory that work still uses", function()
    local skip = 0
    repeat
      local g = lt.range(1, 6):cuda()
      local t = g:cpu(ASYNC)
      local lent = lt.from_blob(foreign.alloc_pinned(24), { 6 }, { dtype = "float32" })
      local pointer = lent:data_ptr()
      lent:copy_(g, ASYNC)
      local copy = t:cuda(ASYNC)
      double.inject { code = gpu.UNKNOWN, skip = skip }
      lent:free()
      g:free()
      t:free()
      lt.empty_cache()
      local has_fired = double.clear()
      double.excuse_leaks()
      foreign.free_pinned(pointer)
      assert.same({ 1, 2, 3, 4, 5, 6 }, copy:totable())
      gpu.assert_no_violation("call " .. skip)
      skip = skip + 1
    until not has_fired
  end)

  gpu.it_on_double("while a device opens leaves it to open later", function()
    gpu.assert_prints(
      "2\n",
      [[
      assert(lt.cuda.is_available())
      for _, name in ipairs { "cuDeviceGet", "cuDeviceTotalMem", "cuDevicePrimaryCtxRetain" } do
        foreign.double.inject { name = name, code = 999 }
        raises(name, lt.zeros, { 1 }, { device = "cuda" })
      end
      print(#lt.zeros(2):cuda():totable())]]
    )
  end)

  for _, name in ipairs { "ILLEGAL_ADDRESS", "DEINITIALIZED" } do
    gpu.it_on_double("with " .. name .. " ends CUDA, but not frees or the CPU", function()
      local arguments = ("local name, code = %q, %d\n"):format(name, gpu[name])
      gpu.assert_prints("deleted\ndone\n", arguments .. [[
      local g = lt.ones({ 4 }, { device = "cuda" })
      local idle, in_place = lt.ones({ 4 }, { pinned = true }), lt.ones(4):pin_memory_()
      local function delete() print("deleted") end
      local options = { dtype = "uint8", device = "cuda", deleter = delete }
      local lent = lt.from_blob(foreign.alloc(4), { 4 }, options):zero_()
      local lost = g:cpu { non_blocking = true }
      left_to_close = g:clone():cpu { non_blocking = true }
      foreign.double.inject { code = code }
      raises(name, lt.cuda.synchronize)
      raises(name, g.cpu, g)
      raises(name, lost.totable, lost)
      raises(name, lost.get, lost, 1)
      raises(name, idle.cuda, idle)
      assert(idle[1] == 1 and in_place[1] == 1)
      assert(lt.from_blob("a", { 1 }, { dtype = "uint8" })[1] == 97)
      for _, t in ipairs { g, idle, in_place, lent, lost } do t:free() end
      lt.empty_cache()
      print("done")]])
    end)
  end
end)

gpu.describe("CUDA", function()
  local UNAVAILABLE = [[
    local is_available, reason = lt.cuda.is_available()
    assert(is_available == false and reason:find(text, 1, true), reason)
    assert(lt.cuda.device_count() == 0 and lt.info().cuda == false)
    local t = lt.range(1, 3)
    raises(text, t.cuda, t)
    raises(text, lt.zeros, { 0 }, { device = "cuda" })
    raises(text, lt.from_blob, t:data_ptr(), { 1 }, { dtype = "uint8", device = "cuda" })
    raises(text, lt.cuda.properties)
    raises(text, lt.cuda.synchronize)
    print(#t:pin_memory():cpu():totable() + #t:pin_memory_())]]

  for name, row in pairs {
    ["an old driver"] = { "CUDA_DOUBLE_DRIVER_VERSION=11080", "CUDA 12.0 or later" },
    ["the toolkit's stub"] = { "CUDA_DOUBLE_FAIL=cuGetProcAddress:34", "stub" },
    ["a driver that does not start"] = { "CUDA_DOUBLE_FAIL=cuInit:999", "cuInit" },
  } do
    gpu.it_on_double("says what is wrong with " .. name .. ", and the rest works", function()
      gpu.assert_prints("6\n", ("local text = %q\n"):format(row[2]) .. UNAVAILABLE, row[1])
    end)
  end

  it("says that there is no device, and the rest works", function()
    local variables = "CUDA_DOUBLE_DEVICES=0 CUDA_VISIBLE_DEVICES=-1"
    gpu.assert_prints("6\n", 'local text = "NO_DEVICE"\n' .. UNAVAILABLE, variables)
  end)

  gpu.it_on_double("runs on a 12.0 driver", function()
    local script = "lt.zeros(1):cuda():cpu() lt.cuda.synchronize() print(lt.info().cuda)"
    gpu.assert_prints("12.0\n", script, "CUDA_DOUBLE_DRIVER_VERSION=12000")
  end)

  -- The driver may fork as it starts, which would deadlock under one of the library's locks.
  for _, call in ipairs { "cuda", "pin_memory", "pin_memory_" } do
    it("starts from " .. call, function()
      gpu.assert_prints("true\n", ("lt.zeros(4):%s() print(lt.info().cuda ~= false)"):format(call))
    end)
  end

  it("is refused in a forked child, which makes no driver call and spoils nothing", function()
    gpu.assert_prints(
      "0\ttrue\n",
      [[
      local g, t = lt.ones({ 4 }, { device = "cuda" }), lt.ones(4)
      g:clone():free()
      local pending = g:cpu { non_blocking = true }
      local status = foreign.fork(function()
        local calls = foreign.double and foreign.double.calls()
        assert(select(2, lt.cuda.is_available()):find("fork"))
        raises("fork", g.cpu, g)
        raises("fork", g.data_ptr, g)
        raises("fork", g.fill_, g, 0)
        raises("fork", t.cuda, t)
        raises("fork", lt.zeros, { 4 }, { device = "cuda" })
        raises("fork", pending.totable, pending)
        assert(t:pin_memory()[1] == 1)
        g:free()
        pending:free()
        lt.empty_cache()
        assert(calls == (foreign.double and foreign.double.calls()))
      end)
      print(status, g[4] == 1 and pending[4] == 1)]]
    )
  end)

  it("leaves a forked child no pinned tensor that crashes it", function()
    gpu.assert_prints(
      "0\n",
      [[
      local all = { lt.ones({ 4 }, { pinned = true }), lt.ones(4000):pin_memory_() }
      print(foreign.fork(function()
        for _, t in ipairs(all) do
          local succeeded, result = pcall(t.get, t, 1)
          assert(result == 1 or not succeeded and result:find("fork"), result)
        end
      end))]]
    )
  end)

  it("starts in a child forked before its first use", function()
    gpu.assert_prints(
      "0\n",
      [[
      local t = lt.ones(4)
      print(foreign.fork(function()
        assert(t:cuda()[4] == 1)
      end))]]
    )
  end)
end)
