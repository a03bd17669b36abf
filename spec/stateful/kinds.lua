-- Good arguments, by kind. Each gets the call so far: its tensor `t`, `shape` and dimension `d`.
local lt = require "luatensor"
local world = require "spec.stateful.world"

local one_in, pick, random = world.one_in, world.pick, world.random
local kinds = {}

-- stylua: ignore
local DTYPES = {
  "bool", "uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64", "float16",
  "bfloat16", "float32", "float32", "float32", "float32", "float64", "float64",
}

local function list_of(count, item)
  local list = {}
  for i = 1, count do
    list[i] = item(i)
  end
  return list
end

local function up_to(n)
  return random(math.max(1, math.min(n, 1000)))
end

-- On a GPU each dtype is more kernels to compile.
function kinds.dtype()
  return world.has_gpu and "float32" or pick(DTYPES)
end

function kinds.device()
  return world.has_gpu and pick { "cpu", "cuda", "cuda", "cuda:0", "cuda", "cuda:1" } or "cpu"
end

function kinds.shape(c)
  c.shape = list_of(pick { 0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4 }, function()
    return one_in(30) and 0 or random(4)
  end)
  if one_in(8) then
    c.shape = one_in(2) and { random(300) } or { random(20), random(20) }
  end
  return c.shape
end

local function filled(shape, dtype, device)
  local t = lt.randint(0, dtype == "bool" and 1 or 9, shape, { dtype = dtype })
  return device == "cpu" and t or t:to(device)
end

local function tensor_that(suits, dtype)
  return function(c)
    local pool = world.pools.Tensor
    for _ = 1, math.min(#pool, 6) do
      local at = random(#pool)
      local t = pool[at]
      if not (t and t:is_valid()) then -- finalizers can leave holes
        world.hold("dead", table.remove(pool, at))
      elseif suits(t) then
        c.t, c.shape = t, t:shape()
        return t
      end
    end
    c.shape = { random(4), 3 }
    c.t = filled(c.shape, not world.has_gpu and dtype or kinds.dtype(), kinds.device())
    world.admit(c.t)
    return c.t
  end
end

-- stylua: ignore start
kinds.t = tensor_that(function() return true end)
kinds.array = tensor_that(function(t) return t:dim() > 0 and t:numel() > 0 end)
kinds.matrix = tensor_that(function(t) return t:dim() == 2 end)
kinds.dense = tensor_that(function(t) return t:is_contiguous() end)
kinds.triples = tensor_that(function(t) return t:dim() > 0 and t:size(-1) == 3 end)
kinds.float = tensor_that(function(t) return t:dtype():find "float" end, "float32")
kinds.integer = tensor_that(function(t) return t:dtype():find "int" end, "int32")

function kinds.flag() return one_in(2) end
function kinds.small() return random(4) end
function kinds.one() return 1 end
function kinds.bit() return random(2) - 1 end
function kinds.negative() return -1 end
function kinds.position(c) return up_to(c.shape[c.d] or 1) end
function kinds.new_dim(c) return random(#c.shape + 1) end
function kinds.own_shape(c) return c.t:shape() end
function kinds.form() return pick { "integer", world.ffi and "cdata" or false, false } or nil end
function kinds.cuda() return lt.cuda end
function kinds.vector(c) return kinds.array(c):flatten() end
function kinds.single(c) return kinds.vector(c):narrow(1, 1, 1) end
function kinds.twin(c) return c.t:flatten() end
function kinds.transposed(c) return c.t:t() end
function kinds.like(c) return filled(c.shape, c.t:dtype(), c.t:device()) end
function kinds.mask(c) return filled(c.shape, "bool", c.t:device()) end
function kinds.mask_first(c) kinds.t(c) return kinds.mask(c) end
function kinds.tensors(c) return { kinds.array(c), kinds.like(c), one_in(2) and c.t or nil } end
function kinds.nbytes() return 8 * (random(60) - 1) end
-- stylua: ignore end

function kinds.dim(c)
  c.d = up_to(#c.shape)
  return one_in(4) and c.d - #c.shape - 1 or c.d
end

-- Often the same memory in another order, so that operands overlap.
function kinds.peer(c)
  local choice = random(8)
  if choice <= 2 then
    return c.t
  elseif choice <= 4 and #c.shape > 0 then
    return choice == 3 and c.t:flip(random(#c.shape)) or c.t:narrow(1, 1, math.min(1, c.shape[1]))
  end
  return choice == 5 and one_in(2) and kinds.t {} or kinds.like(c)
end

function kinds.operand(c)
  return one_in(3) and random(3) or kinds.peer(c)
end

function kinds.same_count(c)
  return pick { { -1 }, { c.t:numel() }, { 1, -1, 1 }, c.t:shape() }
end

function kinds.wider(c)
  return { random(3), world.unpack(c.shape) }
end

function kinds.order(c)
  local order = {}
  for d = 1, #c.shape do
    table.insert(order, random(d), d)
  end
  return order
end

function kinds.strides(c)
  return list_of(#c.shape, function()
    return pick { 0, 0, 1, 1, 1, 2, -1 }
  end)
end

function kinds.element(c)
  return world.unpack(list_of(#c.shape, function(d)
    return up_to(c.shape[d])
  end))
end

function kinds.key(c)
  return one_in(2) and up_to(c.shape[1])
    or list_of(random(#c.shape), function(d)
      local first = up_to(c.shape[d])
      return pick { first, {}, { first, -1 }, { first, 1, -1 } }
    end)
end

function kinds.indices(c)
  return list_of(up_to(c.shape[c.d]) % 8, function()
    return kinds.position(c)
  end)
end

function kinds.all_indices(c)
  return lt.randint(1, c.shape[c.d], { c.shape[c.d] })
end

function kinds.index_grid(c)
  return lt.randint(1, c.shape[c.d], c.shape)
end

function kinds.nested(c)
  local shape = kinds.shape(c)
  local function level(d)
    return d > #shape and random(2) - 1
      or list_of(shape[d], function()
        return level(d + 1)
      end)
  end
  return level(1)
end

for _, class in ipairs { "Storage", "Capsule", "Allocator", "Stream", "Event", "Graph" } do
  kinds[class] = function()
    local object = pick(world.pools[class])
    local is_stale = class == "Storage" and not (object and object:is_valid())
    return is_stale and kinds.t({}):storage() or object
  end
end

function kinds.exported(c)
  return one_in(2) and kinds.Capsule() or kinds.t(c)
end

-- Options, each present half of the time.
local function options(text)
  local entries = {}
  for key, kind in text:gmatch "(%S+)=(%S+)" do
    entries[#entries + 1] = { key, kind }
  end
  return function(c)
    local chosen = {}
    for _, entry in ipairs(entries) do
      if one_in(2) then
        chosen[entry[1]] = kinds[entry[2]](c)
      end
    end
    if next(chosen) then
      return chosen
    end
  end
end

local placed = options "dtype=dtype device=device"
function kinds.placed(c)
  if one_in(8) then
    return one_in(2) and { pinned = true } or { allocator = kinds.Allocator(), dtype = "float32" }
  end
  return placed(c)
end

function kinds.out(c)
  if one_in(4) then
    return { out = kinds.peer(c) }
  end
end

kinds.typed = options "dtype=dtype"
kinds.folding = options "keepdim=flag"
kinds.norming = options "keepdim=flag p=small"
kinds.spreading = options "keepdim=flag correction=bit"
kinds.sorting = options "descending=flag"
kinds.ranking = options "largest=flag"
kinds.scaling = options "alpha=bit"
kinds.tolerance = options "rtol=bit atol=small equal_nan=flag"
kinds.waiting = options "non_blocking=flag"
kinds.moving = options "dtype=dtype device=device non_blocking=flag"
kinds.expecting = options "shape=own_shape writable=flag"
kinds.laying = options "dtype=dtype offset=bit strides=strides"
kinds.exporting = options "legacy=flag copy=flag borrow=flag stream=Stream"
kinds.loading = options "mmap=flag device=device"
kinds.mapping = options "dtype=dtype shared=flag readonly=flag byte_offset=nbytes"
kinds.lending = options "readonly=flag owner=t byte_offset=nbytes"

-- For scope, fuse, with_stream and graph.
function kinds.body()
  return function(...)
    world.steps(random(8))
    if one_in(8) then
      error(world.PLANNED, 0)
    end
    local results = { pick(world.pools.Tensor) }
    results.again = results
    return results, ...
  end
end

return kinds
