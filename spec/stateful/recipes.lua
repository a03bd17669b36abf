-- How to call each function well: the kinds of its arguments ("?" may end them), or a function that
-- gives them. In the arguments, `after` gets the outcome.
local kinds = require "spec.stateful.kinds"
local lt = require "luatensor"
local peer = require "dlpack_peer"
local world = require "spec.stateful.world"

local one_in, pick, random = world.one_in, world.pick, world.random
local recipes = {}

local function define(names, recipe)
  for name in names:gmatch "%S+" do
    recipes[name] = recipe
  end
end

local function elementwise(names, first, rest)
  define(names, first .. rest .. " out")
  define(names:gsub("%S+", "%0_"), first .. rest)
end

elementwise("abs ceil floor isfinite isnan logical_not neg relu round sign trunc", "t", "")
elementwise("acos asin atan cos erf exp expm1 log log1p log2 rsqrt sigmoid", "float", "")
elementwise("sin sqrt tan tanh", "float", "")
elementwise("add sub mul floor_div mod pow minimum maximum eq ne lt le gt ge", "t", " operand")
elementwise("logical_and logical_or logical_xor", "t", " operand")
elementwise("div atan2", "float", " operand")
elementwise("add_scaled clamp", "t", " operand operand")
elementwise("lerp", "float", " operand operand")
elementwise("bitwise_not", "integer", "")
elementwise("bitwise_and bitwise_or bitwise_xor", "integer", " operand")
elementwise("bitwise_left_shift bitwise_right_shift", "integer", " operand")
elementwise("cumsum", "array", " dim")
elementwise("softmax", "float", " dim")

for recipe, names in pairs {
  [""] = [[info poll live_storages cuda.is_available cuda.device_count cuda.properties cuda.event
    cuda.synchronize cuda.current_stream cuda.stream]],
  t = [[shape strides dim numel dtype device element_size nbytes storage_offset is_contiguous
    is_pinned is_readonly is_valid is_tensor is_ready totable tobytes zero_ clone contiguous flatten
    squeeze pin_memory pin_memory_ nonzero storage free keep Tensor.__unm Tensor.__gc Tensor.__close
    Tensor.__tostring]],
  ["t operand"] = [[Tensor.__add Tensor.__sub Tensor.__mul Tensor.__div Tensor.__mod Tensor.__pow
    Tensor.__idiv Tensor.__lt Tensor.__le]],
  ["integer operand"] = "Tensor.__band Tensor.__bor Tensor.__bxor Tensor.__shl Tensor.__shr",
  integer = "Tensor.__bnot",
  array = "Tensor.__len",
  ["array key"] = "Tensor.__index",
  ["array key bit"] = "Tensor.__newindex",
  ["array element"] = "get",
  ["array element bit"] = "set",
  single = "item",
  ["t bit"] = "fill_",
  ["t peer waiting"] = "copy_",
  ["t expecting"] = "check",
  ["t form"] = "data_ptr",
  ["shape placed"] = "empty zeros ones rand randn",
  ["shape bit placed"] = "full",
  ["t placed"] = "empty_like zeros_like ones_like",
  ["t bit placed"] = "full_like",
  ["nested placed"] = "tensor",
  ["bit small ? one placed"] = "range",
  ["bit one small placed"] = "linspace",
  ["small ? small placed"] = "eye",
  ["bit one shape placed"] = "randint",
  small = "manual_seed",
  ["array dim"] = "size stride flip unbind",
  ["dense same_count"] = "view",
  ["t same_count"] = "reshape",
  ["array dim position bit"] = "narrow",
  ["array dim position"] = "select",
  ["array dim ? position negative small"] = "slice",
  ["array dim dim"] = "transpose",
  matrix = "t",
  ["matrix ? bit"] = "diagonal",
  ["t order"] = "permute",
  ["t new_dim"] = "unsqueeze",
  ["t wider"] = "expand",
  ["array dim position small"] = "unfold",
  ["array shape strides ? bit"] = "as_strided",
  ["array small ? dim"] = "split",
  ["t moving"] = "to",
  ["t waiting"] = "cpu cuda",
  ["cuda t waiting"] = "cuda.__call",
  ["dense shape"] = "resize_",
  ["mask_first operand peer out"] = "where",
  ["array ? dim folding"] = "sum mean prod min max argmin argmax any all",
  ["array ? dim spreading"] = "var std",
  ["array ? dim norming"] = "norm",
  ["t peer"] = "equal",
  ["t peer tolerance"] = "allclose",
  ["tensors ? dim"] = "cat stack",
  ["array dim indices"] = "index_select",
  ["array dim index_grid out"] = "gather",
  ["array dim index_grid operand"] = "scatter_",
  ["array dim all_indices peer scaling"] = "index_add_",
  ["t mask bit"] = "masked_fill_",
  ["t mask"] = "masked_select",
  ["array ? dim sorting"] = "sort argsort",
  ["array one ? dim ranking"] = "topk",
  ["matrix transposed out"] = "matmul",
  ["vector twin"] = "dot",
  ["triples peer out"] = "cross",
  ["Storage shape laying"] = "from_storage",
  ["Storage form"] = "Storage.data_ptr",
  ["Storage nbytes"] = "Storage.resize_",
  exported = "from_dlpack",
  ["? device"] = "memory_stats empty_cache",
  flag = "set_gc_pacing track_allocations",
  ["t Stream"] = "record_stream",
  ["Stream body ? t"] = "cuda.with_stream",
  ["body ? t"] = "cuda.graph",
  ["Stream Event"] = "Stream.wait",
  ["Stream Stream"] = "Stream.__eq",
  ["Event ? Stream"] = "Event.record",
  ["Event Event"] = "Event.elapsed_ms",
  -- These can only be refused: a script has no raw kernel and no OpenGL object here.
  Storage = "cuda.kernel cuda.gl.buffer cuda.gl.texture",
} do
  define(names, recipe)
end

function recipes.sandbox()
  return { { memory_limit = -random(9) }, n = 1, fixed = 1 } -- it could not be undone
end

local function setting(name, good, restore)
  recipes[name] = function()
    return { good, n = 1, after = restore }
  end
end

setting("set_num_threads", 2, function()
  lt.set_num_threads(2)
end)

function world.report_error(message)
  if not tostring(message):find(world.PLANNED, 1, true) then
    world.fail("a deleter raised %s", tostring(message))
  end
end

setting("on_error", world.report_error, function()
  lt.on_error(world.report_error)
end)

-- Sometimes the next calls find little memory.
setting("set_memory_limit", world.MEMORY_LIMIT, function()
  if one_in(4) then
    lt.set_memory_limit(math.min(lt.memory_stats().allocated + random(512), world.MEMORY_LIMIT))
    world.steps(4)
  end
  lt.set_memory_limit(world.MEMORY_LIMIT)
end)

function recipes.from_bytes(c)
  local t = kinds.t(c)
  return { t:tobytes(), c.shape, { dtype = t:dtype(), device = kinds.device() }, n = 3 }
end

function recipes.share(c)
  local function after(succeeded, token)
    world.shares[#world.shares + 1] = succeeded and token or nil
  end
  return { kinds.t(c), n = 1, after = after }
end

function recipes.from_shared()
  local token = pick(world.shares) or "none" -- it may be spent
  return { one_in(4) and token or world.shares[#world.shares] or token, n = 1 }
end

function recipes.from_blob(c)
  local shape, options = kinds.shape(c), kinds.lending {} or {}
  options.dtype = kinds.dtype()
  if one_in(5) then
    return { ("\1"):rep(4096), shape, options, n = 3 }
  end
  local loan = world.lend(4096)
  local arguments = { loan.source, shape, options, n = 3, fixed = 1 }
  local own = {}
  local function deleter()
    world.take_back(loan, own)
  end
  options.deleter = random(4) > 1 and deleter or nil
  function arguments.after(succeeded, t)
    local was_given = arguments.n > 2 and arguments[3] == options and options.deleter == deleter
    loan.due = succeeded and was_given and 1 or 0
    own[1] = succeeded and t -- a deleter may refer to its own tensor
  end
  return arguments
end

function recipes.allocator()
  local loans = {}
  local function allocate(nbytes)
    world.call_back(true)
    if nbytes > 1e5 or one_in(10) then
      return pick { false, "read-only", 7 } or nil
    end
    local loan = world.lend(nbytes)
    loans[loan.source], loan.due = loan, 1
    return loan.source
  end
  local function deallocate(source)
    world.take_back(loans[source])
  end
  return { { allocate = allocate, deallocate = deallocate }, n = 1, fixed = 1 }
end

define("to_dlpack Tensor.__dlpack", function(c)
  local arguments = { kinds.t(c), kinds.exporting(c), n = 2 }
  function arguments.after(succeeded, capsule)
    if succeeded then
      local options = arguments.n > 1 and arguments[2]
      world.is_legacy[capsule] = options and rawget(options, "legacy") or false
    end
  end
  return arguments
end)

recipes["Capsule.take"] = function()
  local arguments = { kinds.Capsule(), n = 1 }
  function arguments.after(succeeded, pointer)
    if succeeded then
      local is_legacy = world.is_legacy[arguments[1]]
      local is_imported, t = pcall(lt.from_dlpack, pointer, { legacy = is_legacy })
      if not is_imported then
        return peer.delete(pointer, is_legacy)
      end
      world.admit(t)
    end
  end
  return arguments
end

function recipes.scope()
  local body, made, is_made = kinds.body(), nil, false
  local function run()
    is_made, made = pcall(lt.zeros, 1)
    return body()
  end
  local function after()
    if is_made and made:is_valid() then
      world.fail "a tensor outlived its scope"
    end
  end
  return { run, n = 1, after = after }
end

-- On a GPU, every other chain of steps would be another kernel.
local function scaled_sum(t)
  return t * 2 + t
end

function recipes.fuse()
  local function after(succeeded, fused)
    if succeeded then
      world.admit(select(2, pcall(fused, pick(world.pools.Tensor))))
    end
  end
  return { world.has_gpu and scaled_sum or kinds.body(), n = 1, after = after }
end

local function path(extension)
  return ("%s/%s%d.%s"):format(world.folder, one_in(20) and "missing/" or "", random(2), extension)
end

function recipes.save(c)
  if one_in(2) then
    return { path "npy", kinds.t(c), n = 2, fixed = 1 }
  end
  local tensors = { a = kinds.t(c), b = kinds.t(c) }
  return { path "safetensors", tensors, { metadata = { a = "b" } }, n = 3, fixed = 1 }
end

function recipes.load(c)
  return { path(pick { "npy", "safetensors" }), kinds.loading(c), n = 2, fixed = 1 }
end

-- The file exists, so that no size can make it grow.
function recipes.from_file(c)
  return { world.folder .. "/raw", kinds.shape(c), kinds.mapping(c), n = 3, fixed = 1 }
end

local function append(arguments, ...)
  for i = 1, select("#", ...) do
    arguments.n = arguments.n + 1
    arguments[arguments.n] = select(i, ...)
  end
end

local function compile(text)
  local makers = {}
  for kind in text:gmatch "%S+" do
    makers[#makers + 1] = kind == "?" and kind or assert(kinds[kind], kind)
  end
  return function(c)
    local arguments = { n = 0 }
    for _, make in ipairs(makers) do
      if make ~= "?" then
        append(arguments, make(c))
      elseif one_in(3) then
        break
      end
    end
    return arguments
  end
end

-- Other methods take only their object. A class that a run cannot make gets a wrong one.
return function(name)
  local class = name:match "^(%u%a+)%."
  local recipe = recipes[name] or class and class ~= "Tensor" and (kinds[class] and class or "t")
  return type(recipe) == "string" and compile(recipe) or recipe
end
