-- What an operation costs: its calls of the driver, and the code of its kernel.
local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local load = rawget(_G, "loadstring") or load
local ON_GPU = { device = "cuda" }

gpu.describe("a warmed-up operation", function()
  local function is_one_launch(statement, run_on_stream)
    gpu.it_on_double("is one launch and nothing else: " .. statement, function()
      local run = assert(load("local a, b, row = ... " .. statement))
      local function once(...)
        lt.scope(run, ...)
      end
      local function check()
        local a, b, row = lt.ones(64, 64, ON_GPU), lt.ones(64, 64, ON_GPU), lt.ones(64, ON_GPU)
        once(a, b, row)
        local function count(names)
          return gpu.calls(names, function()
            once(a, b, row)
          end)
        end
        assert.equal(1, count { "cuLaunchKernel" })
        assert.equal(2, count { "cuCtxPushCurrent", "cuCtxPopCurrent" })
        local before = foreign.double.calls()
        once(a, b, row)
        assert.equal(3, foreign.double.calls() - before)
      end
      if run_on_stream then
        lt.cuda.with_stream(lt.cuda.stream(), check)
      else
        check()
      end
    end)
  end

  is_one_launch "a:add_(b)"
  is_one_launch "local _ = a + b"
  is_one_launch("local _ = b + a", true)
  is_one_launch "a:add(row, { out = b })"
  is_one_launch "local _ = a + 2"
  is_one_launch "local _ = a:t():contiguous()"
  is_one_launch "local _ = a:sum(2)"

  gpu.it_on_double("needs no other kernel for other sizes, addresses or numbers", function()
    lt.ones(8, ON_GPU):add_(1)
    local loads = gpu.calls({ "cuModuleLoadData" }, function()
      for size = 2, 40, 7 do
        lt.ones(size, size * 9, ON_GPU):narrow(2, 2, size):add_(size / 3)
      end
    end)
    assert.equal(0, loads)
  end)
end)

local COMMON_KERNELS = [[
  local lt = require "luatensor"
  local function make(dtype)
    return lt.zeros({ 64, 64 }, { dtype = dtype, device = "cuda" })
  end
  local a, b = make "float32", make "float32"
  local _ = { a + b, a * 2, a:exp(), a:sum(1), a:max(2), a:t():contiguous(), a:to "float16" }
  _ = { make "float16" + make "float16", make "float64" * 2, make "uint8" + 1 }
  _ = lt.where(a:gt(0), a, b)
]]

gpu.describe("the common kernels", function()
  local ptxas = (os.getenv "CUDA_HOME" or "/usr/local/cuda") .. "/bin/ptxas"

  -- Their code is the same on every Lua.
  local it_once = _VERSION == "Lua 5.4" and not os.getenv "LT_SANITIZED" and gpu.it_on_double
  if not it_once then
    return
  end
  it_once("load and store 16 bytes at a time, and spill nothing", function()
    local folder = helpers.shell("mktemp -d"):gsub("\n", "")
    finally(function()
      helpers.shell("rm -r " .. folder)
    end)
    local variables = ("CUDA_DOUBLE_KEEP_PTX=%s LUATENSOR_CACHE_DIR=%s/cache"):format(
      folder,
      folder
    )
    assert.same({ "", 0 }, { helpers.run_script(COMMON_KERNELS, variables) })
    local checked, wide_stores = 0, 0
    for path, target in helpers.shell("ls " .. folder .. "/*.ptx"):gmatch("(%S+(sm_%d+)%.ptx)") do
      local ptx = helpers.shell("cat " .. path)
      local function has_wide(access)
        return ptx:find(access .. "%.global[.%a]*%.v4%.[ubf]32")
          or ptx:find(access .. "%.global[.%a]*%.v2%.[ubf]64")
      end
      assert.is_truthy(has_wide "ld", path)
      wide_stores = wide_stores + (has_wide "st" and 1 or 0)
      local report =
        helpers.shell(("%s -v -arch=%s %s -o /dev/null 2>&1"):format(ptxas, target, path))
      assert.matches(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads", report)
      checked = checked + 1
    end
    -- Four results of the comparison and of the cast to float16 are under 16 bytes.
    assert.same({ 2 * 12, 2 * 10 }, { checked, wide_stores })
  end)
end)
