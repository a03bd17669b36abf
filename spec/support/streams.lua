-- What the specs of streams and graphs share.
local assert = require "luassert"
local foreign = require "foreign_cuda"
local gpu = require "spec.support.cuda_helpers"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local double = foreign.double
local streams = { ASYNC = { non_blocking = true } }

streams.can_yield = _VERSION ~= "Lua 5.1" or helpers.ffi ~= nil

-- Four floats on a device.
function streams.filled(value, device)
  return lt.full({ 4 }, value, { device = device or "cuda" })
end

function streams.pinned(value)
  return lt.full({ 4 }, value, { pinned = true })
end

function streams.assert_all(value, t, context)
  assert.same({ value, value, value, value }, t:totable(), context)
end

-- Like with_stream, but the work stays pending for a while on a real card too.
function streams.later(stream, fn, ...)
  if stream:device() == "cuda:0" then
    gpu.stall(stream:handle())
  end
  return lt.cuda.with_stream(stream, fn, ...)
end

-- Gives copies of `t`, each still being made on a stream of its own.
function streams.read_on_streams(t, count)
  local copies = {}
  for i = 1, count do
    copies[i] = streams.later(lt.cuda.stream(), function()
      return streams.filled(0):copy_(t, streams.ASYNC)
    end)
  end
  return copies
end

function streams.assert_each(value, copies)
  for _, copy in ipairs(copies) do
    streams.assert_all(value, copy)
  end
end

function streams.assert_unwritten(t, why)
  helpers.raises(function()
    t:totable()
  end, why or "has not been replayed yet")
end

-- Has the host fill four floats on one of its streams.
function streams.render(pointer, value, handle)
  gpu.stall(handle)
  foreign.render(pointer, 4, foreign.unpack("int32", foreign.pack("float32", value))[1], 4, handle)
end

function streams.wrap(pointer, options)
  options = options or {}
  options.dtype, options.device = "float32", options.device or "cuda"
  return lt.from_blob(pointer, { 4 }, options)
end

-- What is in use once everything has settled. Compare two of these to find a leak.
function streams.usage()
  gpu.settle()
  local all = { helpers.usage "cpu", helpers.usage "cuda:0" }
  if double then
    local live = double.live()
    all.driver = { live.device_blocks, live.pinned_blocks, live.registrations, live.graphs }
  end
  return all
end

-- Gives whether there were as many as injection.skip + 1 calls.
local function fail_once(attempt, injection)
  local name, has_fired = injection.name or "call", false
  local context = ("code %d at %s %d"):format(injection.code, name, injection.skip + 1)
  lt.scope(attempt, function(fn)
    double.inject(injection)
    local succeeded, message = pcall(fn)
    has_fired = double.clear()
    if not succeeded then
      assert.is_true(has_fired, message)
      assert.matches(injection.code == gpu.UNKNOWN and "_UNKNOWN" or "memory", message)
    end
    return succeeded, context
  end)
  lt.cuda.synchronize() -- fails if a capture was left open
  assert.is_nil((foreign.current_context()), context)
  gpu.assert_no_violation(context)
  return has_fired
end

-- Runs attempt(risk) again and again. risk(fn) is pcall(fn) with the next of its driver calls
-- failing, or the next of that name. It gives whether fn succeeded, and a text for assertions.
function streams.fail_each_call(attempt, name)
  lt.scope(attempt, pcall) -- loads the kernels
  for _, code in ipairs { gpu.UNKNOWN, gpu.OUT_OF_MEMORY } do
    local skip = 0
    while fail_once(attempt, { code = code, skip = skip, name = name }) do
      skip = skip + 1
    end
    assert.is_true(skip > 0, name)
  end
end

return streams
