-- What the CUDA specs share. They run on the stand-in and on a real driver alike.
local assert = require "luassert"
local busted = require "busted"
local foreign = require "foreign_cuda"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local double = foreign.double
local gpu = { MIB = 1024 * 1024 }

gpu.OUT_OF_MEMORY, gpu.DEINITIALIZED, gpu.ILLEGAL_ADDRESS, gpu.UNKNOWN = 2, 4, 700, 999

local MAJOR, MINOR = 75, 76 -- the attributes that hold the compute capability

local ballast

-- Keeps a stream of a real card (by default the legacy one) busy for some milliseconds, so that
-- what is queued next stays pending. The stand-in needs no help with that.
function gpu.stall(stream)
  if double then
    return
  end
  local size = 64 * gpu.MIB
  ballast = ballast or { device = foreign.alloc(size), host = foreign.alloc_pinned(size) }
  for _ = 1, 4 do
    foreign.copy_async(ballast.device, ballast.host, size, stream)
  end
end

-- Only the stand-in can promise that work has not run yet.
function gpu.assert_pending()
  assert.is_true(not double or double.queued() > 0, "expected pending work")
end

function gpu.assert_no_violation(context)
  if double then
    local count, report = double.take_violations()
    assert.equal(0, count, (context or "") .. " " .. report)
  end
end

-- Leaves nothing pending, collectable or cached.
function gpu.settle()
  helpers.collect()
  lt.cuda.synchronize()
  lt.empty_cache()
end

local host_releases = {}

local function release_after_spec(release, resource)
  table.insert(host_releases, function()
    foreign.synchronize()
    release(resource)
  end)
  return resource
end

-- A "blocking" or "non_blocking" stream of the host's on device 0. It lasts until the spec ends.
function gpu.host_stream(kind)
  return release_after_spec(foreign.destroy_stream, foreign.create_stream(kind))
end

-- A kernel of the host's on device 0, for foreign.launch. It lasts until the spec ends.
function gpu.host_kernel(source, name)
  local major, minor = foreign.device_attribute(MAJOR), foreign.device_attribute(MINOR)
  local compiled = foreign.compile(source, { ("-arch=sm_%d%d"):format(major, minor) })
  assert.equal("NVRTC_SUCCESS", compiled.status, compiled.log)
  local module = release_after_spec(foreign.unload_module, foreign.load_module(compiled.cubin))
  return foreign.find_kernel(module, name)
end

-- Like describe. Each spec starts settled, and must leave no violation and no context current.
function gpu.describe(name, body)
  busted.describe(name, function()
    local is_available, reason = foreign.is_available()
    if not is_available then
      return busted.pending(name .. " needs a CUDA driver: " .. reason)
    end
    busted.after_each(function()
      if double then
        double.clear()
      end
      lt.set_memory_limit(nil, "cuda")
      gpu.settle()
      while #host_releases > 0 do
        table.remove(host_releases)()
      end
      gpu.assert_no_violation()
      assert.is_nil((foreign.current_context()))
    end)
    busted.teardown(function()
      if ballast then
        foreign.synchronize()
        foreign.free(ballast.device)
        foreign.free_pinned(ballast.host)
        ballast = nil
      end
    end)
    body()
  end)
end

function gpu.it_on_double(name, body)
  if not double then
    return busted.pending(name .. " (needs the stand-in)")
  end
  busted.it(name, body)
end

function gpu.it_on_two_devices(name, body)
  if foreign.device_count() < 2 then
    return busted.pending(name .. " (needs two devices)")
  end
  busted.it(name, body)
end

-- How often `fn` calls the named entry points of the stand-in.
function gpu.calls(names, fn)
  local function total()
    local sum = 0
    for _, name in ipairs(names) do
      sum = sum + double.calls(name)
    end
    return sum
  end
  local before = total()
  fn()
  return total() - before
end

-- Gives random(n), from 1 to n, with one sequence on every Lua.
function gpu.generator(seed)
  return function(n)
    seed = seed * 48271 % 2147483647
    return math.floor(seed % n) + 1
  end
end

-- A failure names the first difference instead of printing megabytes.
function gpu.assert_same(expected, actual, context)
  assert.same(expected:shape(), actual:shape(), context)
  assert.equal(expected:dtype(), actual:dtype(), context)
  local wanted, got = expected:tobytes(), actual:tobytes()
  if wanted ~= got then
    local at = 1
    while wanted:byte(at) == got:byte(at) do
      at = at + 1
    end
    local where = ("%s: byte %d of %d"):format(context or "contents", at, #wanted)
    assert.equal(wanted:byte(at), got:byte(at), where)
  end
end

local PRELUDE = [[
local lt, foreign = require "luatensor", require "foreign_cuda"
local function raises(text, fn, ...)
  local succeeded, message = pcall(fn, ...)
  assert(not succeeded, "expected an error")
  assert(message:find(text, 1, true), message)
end
]]

-- Runs a script that has lt, foreign and raises(text, fn, ...) in a process of its own. It must
-- print `expected` and nothing else, and pass the stand-in's checks at exit.
function gpu.assert_prints(expected, script, variables)
  local output, status = helpers.run_script(PRELUDE .. script, (variables or "") .. " timeout 60")
  assert.equal(expected, output)
  assert.equal(0, status)
end

return gpu
