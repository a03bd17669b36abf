-- Runs one generated case on a device.
local compare = require "spec.differential.compare"
local lt = require "luatensor"

local unpack = table.unpack or unpack
local NAMES = { "a", "b", "c", "d", "e", "f", "g", "h" }
local PROLOGUE = "local lt, " .. table.concat(NAMES, ", ") .. " = ... return "
-- An odd count gives uneven shares, and starts the pool on a machine with one processor too.
local THREADS = 3

local Case = {}
Case.__index = Case

local function compile(source)
  return (loadstring or load)(source)
end

-- `blob` is the op's file of bytes.
function Case.parse(line, op, blob, device)
  local case = assert(compile("return " .. line))()
  case.op, case.blob, case.device = op, blob, device
  -- On ARM64, LuaJIT reads this literal as 0.
  local call = case.call:gsub("%-0%.0%f[^%w]", '(tonumber "-0.0")')
  case.run, case.syntax_error = compile(PROLOGUE .. call)
  return setmetatable(case, Case)
end

function Case:bytes(span)
  local start, stored, length = unpack(span)
  local bytes = self.blob:sub(start + 1, start + stored)
  return stored == length and bytes or bytes:rep(math.ceil(length / stored)):sub(1, length)
end

-- On a GPU each buffer is filled on a stream of its own, the op runs on another, and the results
-- are read on the default one. Only the library's own ordering makes that right.
local streams = {}
function Case:on_stream(number, fn, ...)
  if self.device == "cpu" then
    return fn(...)
  end
  streams[number] = streams[number] or lt.cuda.stream { device = self.device }
  return lt.cuda.with_stream(streams[number], fn, ...)
end

-- Fresh buffers, and the operands that lie in them.
function Case:operands()
  local buffers, views = {}, {}
  for i, buffer in ipairs(self.buffers) do
    buffer.bytes = buffer.bytes or self:bytes(buffer.data)
    local shape = { #buffer.bytes / ((buffer.dtype:match("%d+") or 8) / 8) }
    local options = { dtype = buffer.dtype, device = self.device }
    buffers[i] = self:on_stream(i, lt.from_bytes, buffer.bytes, shape, options)
  end
  for i, view in ipairs(self.views) do
    views[i] = buffers[view[1]]:as_strided(view[2], view[3], view[4])
  end
  return views, buffers
end

function Case:check_results(results, views)
  if #results ~= #self.results then
    return ("gave %d results, not %d"):format(#results, #self.results)
  elseif self.target and not rawequal(results[1], views[self.target]) then
    return "did not return its target"
  end
  for i, expected in ipairs(self.results) do
    local low = self:bytes(expected.low)
    local high = expected.high and self:bytes(expected.high) or low
    local problem, at = compare.result(results[i], expected, low, high)
    if problem then
      return (i > 1 and "result " .. i .. ": " or "") .. problem, at
    elseif not expected.is_lua_value and results[i]:device() ~= views[1]:device() then
      return "gave a tensor on " .. results[i]:device()
    end
  end
end

local function fingerprint(result)
  if type(result) == "boolean" then
    return result
  end
  return lt.is_tensor(result) and result:tobytes() or ("%.17g"):format(result)
end

function Case:check_one_thread(result)
  lt.set_num_threads(1)
  local alone = self.run(lt, unpack((self:operands())))
  if fingerprint(alone) ~= fingerprint(result) then
    return ("gives other bits on 1 thread than on %d"):format(THREADS)
  end
end

-- Puts the target's old elements back, after which every buffer must be as it began.
function Case:check_untouched(views, buffers)
  if self.target then
    views[self.target]:copy_(self:operands()[self.target])
  end
  for i, buffer in ipairs(buffers) do
    local before, after = self.buffers[i].bytes, buffer:tobytes()
    if after ~= before then
      local at = compare.first_difference(after, before, buffer:element_size())
      return ("wrote at offset %d of buffer %d, which is not its to write"):format(at - 1, i)
    end
  end
end

-- Gives nothing if the case passes. Otherwise what is wrong, and at which element if at one.
function Case:check()
  lt.set_num_threads(THREADS)
  local views, buffers = self:operands()
  local results =
    { self:on_stream(0, pcall, assert(self.run, self.syntax_error), lt, unpack(views)) }
  local succeeded = table.remove(results, 1)
  local problem, at
  if not self.is_refused and not succeeded then
    problem = "raised: " .. tostring(results[1])
  elseif succeeded and self.is_refused then
    problem = "was not refused"
  elseif succeeded then
    problem, at = self:check_results(results, views)
    if not problem and self.is_repeatable and views[1]:numel() > 4096 then
      problem = self:check_one_thread(results[1])
    end
  elseif not tostring(results[1]):gsub("^.-%]:%d+:", ""):find(self.op, 1, true) then
    problem = "was refused without its name: " .. tostring(results[1])
  end
  return problem or self:check_untouched(views, buffers), at
end

-- `//` is a syntax error before Lua 5.3.
function Case:is_expressible()
  return self.run ~= nil or not self.call:find("//")
end

-- The call and its operands, with their elements at `at` where they broadcast to the result.
function Case:describe(at)
  local lines = { self.call }
  for i, t in ipairs((self:operands())) do
    local buffer, shape, strides, offset = unpack(self.views[i])
    local layout = ("%s, %s, %d"):format(compare.list(shape), compare.list(strides), offset)
    local line = ("%s = (%s buffer %d):as_strided(%s)"):format(NAMES[i], t:dtype(), buffer, layout)
    local broadcasts, spread = pcall(t.expand, t, at and self.results[1].shape)
    if t:numel() <= 8 then
      local elements = {}
      for k = 1, t:numel() do
        elements[k] = compare.show(t, k)
      end
      line = line .. ", holding " .. compare.list(elements)
    elseif at and broadcasts then
      line = line .. ", there " .. compare.show(spread, at)
    end
    lines[#lines + 1] = line
  end
  return lines
end

return Case
