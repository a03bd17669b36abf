-- Random programs over tensors, to run both eagerly and fused. A program draws each step as it
-- goes, so a branch on a wrong value shows as another program.
local lt = require "luatensor"

local unpack = table.unpack or unpack
local program = {}

local EXACT_UNARY = { "neg", "abs", "relu", "floor", "sign", "isnan", "logical_not", "sqrt" }
local ROUNDED_UNARY = { "exp", "sin", "tanh", "log", "sigmoid" }
local BINARY = { "add", "sub", "mul", "mul", "div", "minimum", "maximum", "lt", "eq", "mod" }
local TERNARY = { "add_scaled", "lerp", "clamp" }
local NUMBERS = { 2, 3, 1, -1, 0.5, 7 }

local function generator(seed)
  seed = seed * 7919 + 13
  return function(n)
    seed = seed * 48271 % 2147483647
    return math.floor(seed / 8 % n) + 1
  end
end

local Run = {}
Run.__index = Run

function Run:choice(list)
  return list[self.random(#list)]
end

-- Mostly a recent one, which makes chains.
function Run:tensor()
  local count = #self.tensors
  local among = self.random(3) > 1 and math.min(count, 3) or count
  return self.tensors[count + 1 - self.random(among)]
end

function Run:partner(t)
  local other = self:tensor()
  for _ = 1, 4 do
    if other:is_valid() and table.concat(other:shape(), ",") == table.concat(t:shape(), ",") then
      break
    end
    other = self.tensors[self.random(#self.tensors)]
  end
  return other
end

function Run:operand(t)
  local kind = self.random(8)
  return kind <= 2 and self:choice(NUMBERS)
    or kind == 3 and self:choice(self.upvalues)
    or self:partner(t)
end

function Run:note(value)
  self.log[#self.log + 1] = value ~= value and "nan" or tostring(value == 0 and 0 or value)
end

function Run:view(t)
  local dim = self.random(math.max(t:dim(), 1))
  local size = t:size(dim)
  return self:choice {
    function()
      return t:transpose(1, -1)
    end,
    function()
      return t:flip(dim)
    end,
    function()
      return t:narrow(dim, self.random(2), size - 1)
    end,
    function()
      return t:slice(dim, 1, size, 2)
    end,
    function()
      return t:select(dim, self.random(size))
    end,
    function()
      return t:narrow(dim, self.random(size), 1):expand(t:shape())
    end,
    function()
      return t:reshape(self.random(2) == 1 and { -1 } or self.shape)
    end,
    function()
      return t:unsqueeze(1)
    end,
  }()
end

local steps = {}
local function step(weight, fn)
  for _ = 1, weight do
    steps[#steps + 1] = fn
  end
end

local function apply(run, t, suffix, options)
  local kind = run.random(6)
  local name = run:choice(kind == 1 and run.unary or kind == 2 and TERNARY or BINARY)
  local arguments = kind == 1 and {} or { run:operand(t), kind == 2 and run:operand(t) or nil }
  arguments[#arguments + 1] = options
  return lt[name .. suffix](t, unpack(arguments))
end

step(14, function(run, t)
  return apply(run, t, "")
end)
step(7, function(run, t)
  return apply(run, t, "_")
end)
step(2, function(run, t)
  return apply(run, t, "", { out = run:partner(t) })
end)
step(2, function(run, t)
  return lt.where(run:partner(t):gt(0), t, run:operand(t))
end)
step(7, Run.view)
step(2, function(run, t)
  return t:to(run:choice(run.dtypes))
end)
step(2, function(run, t)
  return run.random(2) == 1 and t:clone() or t:contiguous()
end)
step(3, function(run, t)
  return t:copy_(run:partner(t))
end)
step(1, function(run, t)
  return run:view(t):fill_(run:choice(NUMBERS))
end)
step(1, function(run, t)
  for _ = 1, run.random(run.longest_chain) do
    t = run.random(4) == 1 and t:maximum(run:partner(t)) or t - 1
  end
  return t
end)
step(1, function(run, t)
  return run.wrap(function()
    return apply(run, apply(run, t, ""), "")
  end)()
end)
step(1, function(run, t)
  return lt.scope(function()
    return apply(run, apply(run, t, ""), "")
  end)
end)

-- What cannot be fused.
step(1, function(run, t)
  return run:choice {
    function()
      return t:to("int32"):cumsum(1)
    end,
    function()
      return t:scatter_(1, lt.ones_like(t:narrow(1, 1, 1), { dtype = "int64" }), 5)
    end,
    function()
      return lt.cat({ t, run:partner(t) }):narrow(1, 2, t:size(1))
    end,
    function()
      return t:max(1, { keepdim = true })
    end,
  }()
end)

-- Branches on values.
step(3, function(run, t)
  local value = run:choice {
    function()
      return t:max()
    end,
    function()
      return t:gt(0):sum()
    end,
    function()
      return t:reshape(-1)[1]
    end,
  }()
  run:note(value)
  run.random(type(value) == "number" and value > 1 and 5 or 9)
  return value and t:neg()
end)
step(1, function(run, t)
  local clipped = t:to("float64"):clamp(-9, 9)
  run.sums[#run.sums + 1] = (clipped * clipped):sum()
end)

step(1, function(run, t)
  if run.random(2) == 1 then
    t:free()
  elseif run.random(3) == 1 then
    run:note(t:storage():revoke())
  else
    collectgarbage("step", 50)
  end
end)

-- Arguments that are one tensor twice, that overlap in part, or that wrap another's memory.
local function make_arguments(run, device)
  local shape, numel = run.shape, run.shape[1] * run.shape[2]
  local buffers, arguments = {}, {}
  for i = 1, 3 do
    local dtype = i == 1 and "float32" or run:choice(run.dtypes)
    buffers[i] = (lt.randint(-24, 24, { numel + 8 }) / 4):to(dtype):to(device)
    arguments[i] = buffers[i]:narrow(1, 1, numel):view(shape)
  end
  -- Two storages on a GPU know nothing of each other's work.
  local wraps = device == "cpu" and not run.is_exact
  arguments[4] = run:choice {
    arguments[1],
    buffers[1]:narrow(1, 1 + run.random(8), numel):view(shape),
    buffers[1]:narrow(1, 1, numel):view(shape[2], shape[1]):t(),
    wraps and lt.from_blob(buffers[1]:data_ptr(), shape, { dtype = "float32", owner = buffers[1] })
      or arguments[1],
    arguments[2]:clone(),
  }
  return arguments, buffers
end

-- NaNs may differ in their bits, as two orders of one addition do.
local function fingerprint(t)
  if not t:is_valid() then
    return "invalid"
  end
  local values = t:cpu():clone()
  values:masked_fill_(values:isnan(), 1)
  return table.concat(
    { t:dtype(), table.concat(t:shape(), "x"), values:tobytes(), t:cpu():isnan():tobytes() },
    " "
  )
end

-- Gives all that can be seen of program `seed`, when `wrap` is lt.fuse or does nothing. The
-- settings are `dtypes`, `shapes`, `steps`, `longest_chain`, and `is_exact` to leave out what
-- devices round differently.
function program.run(seed, settings, device, wrap)
  local run = setmetatable({ random = generator(seed), wrap = wrap, log = {}, sums = {} }, Run)
  run.dtypes, run.shape = settings.dtypes, run:choice(settings.shapes)
  run.is_exact = settings.is_exact
  run.longest_chain, run.unary = settings.longest_chain, { unpack(EXACT_UNARY) }
  for _, name in ipairs(settings.is_exact and {} or ROUNDED_UNARY) do
    run.unary[#run.unary + 1] = name
  end
  lt.manual_seed(seed)
  local arguments, buffers = make_arguments(run, device)
  local function body(...)
    run.tensors = { ... }
    for _ = 1, run.random(settings.steps) do
      local has_run, result = pcall(run:choice(steps), run, run:tensor())
      run:note(has_run or result:gsub("^.-:%d+: ", ""))
      run.tensors[#run.tensors + 1] = has_run and result or nil
      if not has_run and run.random(12) == 1 then
        error("midway", 0)
      end
    end
    local kept = run:tensor()
    run.kept = kept:is_valid() and kept:keep() or nil
    return run:tensor(), { inside = { run:tensor() } }
  end

  -- The second call has other upvalues, and what the function has learnt from the first.
  local call, seen = wrap(body), {}
  for _ = 1, 2 do
    local row = lt.randint(-3, 3, { run.shape[2] }, { dtype = "float32" })
    run.upvalues, run.kept = { run.random(5), row:to(device) }, nil
    local has_run, first, second = pcall(call, unpack(arguments))
    run:note(has_run or first)
    for _, t in ipairs {
      has_run and first or buffers[1],
      has_run and second.inside[1] or buffers[1],
      run.kept or buffers[1],
      unpack(buffers),
    } do
      seen[#seen + 1] = fingerprint(t)
    end
    if not buffers[1]:is_valid() then
      break
    end
  end
  return { log = run.log, seen = seen, sums = run.sums }
end

-- Gives what differs, if anything.
function program.compare(expected, actual)
  for _, part in ipairs { "log", "seen", "sums" } do
    for i = 1, math.max(#expected[part], #actual[part]) do
      local a, b = expected[part][i], actual[part][i]
      local is_near = part == "sums"
        and a
        and b
        and (a ~= a and b ~= b or math.abs(a - b) <= 1e-9 * a)
      if a ~= b and not is_near then
        return part == "seen" and ("tensor %d differs"):format(i)
          or ("%s %d: %s, not %s"):format(part, i, tostring(b), tostring(a))
      end
    end
  end
end

function program.as_it_is(fn)
  return fn
end

return program
