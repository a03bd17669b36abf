-- Tensors in plain Lua, and checks of the library against them. It needs no busted, so that a
-- process of its own can run the checks.
local lt = require "luatensor"

local model = {}

local char, concat, floor, huge = string.char, table.concat, math.floor, math.huge
local unpack = table.unpack or unpack

-- Gives random(low, high), with one sequence on every Lua.
function model.random(seed)
  return function(low, high)
    seed = seed * 48271 % 2147483647
    return low + floor(seed / 2147483647 * (high - low + 1))
  end
end

local function integer(size, is_signed)
  local limit = 2 ^ (8 * size - (is_signed and 1 or 0))
  return { size = size, lowest = is_signed and -limit or 0, limit = limit }
end

local function float(size, fraction_bits)
  return {
    size = size,
    fraction_bits = fraction_bits,
    bias = 2 ^ (8 * size - fraction_bits - 2) - 1,
  }
end

-- An integer is at least `lowest` and below `limit`.
model.types = {
  bool = { size = 1 },
  uint8 = integer(1, false),
  uint16 = integer(2, false),
  uint32 = integer(4, false),
  uint64 = integer(8, false),
  int8 = integer(1, true),
  int16 = integer(2, true),
  int32 = integer(4, true),
  int64 = integer(8, true),
  float16 = float(2, 10),
  bfloat16 = float(2, 7),
  float32 = float(4, 23),
  float64 = float(8, 52),
}

-- The low bytes of a whole number, in two's complement.
function model.little_endian(whole, size)
  local bytes = ""
  for _ = 1, size do
    local byte = whole % 256
    bytes, whole = bytes .. char(byte), floor(whole / 256)
  end
  return bytes
end

-- The bytes of a number written in hexadecimal.
function model.hex(digits)
  local bytes = digits:gsub("..", function(pair)
    return char(tonumber(pair, 16))
  end)
  return bytes:reverse()
end

-- Rounds to nearest, ties to even. Gives the rounded value, and the fields that hold it.
local function round_float(value, kind)
  local sign, magnitude = (value < 0 or 1 / value < 0) and -1 or 1, math.abs(value + 0.0)
  local unit, exponent = 2 ^ kind.fraction_bits, 1 - kind.bias
  if magnitude >= 2 ^ exponent then
    exponent = math.min(floor(math.log(magnitude) / math.log(2)) + 1, kind.bias)
    while 2 ^ exponent > magnitude do
      exponent = exponent - 1
    end
  end
  local exact = magnitude / 2 ^ exponent * unit
  local steps = floor(exact) + 0.0
  if exact - steps > 0.5 or exact - steps == 0.5 and steps % 2 == 1 then
    steps = steps + 1
  end
  if exponent == kind.bias and steps >= 2 * unit then
    return sign * huge, sign, 2 * kind.bias + 1, 0
  end
  local field = exponent + kind.bias - 1 + floor(steps / unit)
  return sign * (steps / unit) * 2 ^ exponent, sign, field, steps % unit
end

-- The bytes that `value`, an element of `from`, has once converted to `to`. Not for NaN.
function model.convert(value, from, to)
  local kind = model.types[to]
  if to == "bool" then
    return value ~= 0 and "\1" or "\0"
  elseif kind.bias then
    local _, sign, exponent, fraction = round_float(value, kind)
    local low = floor(kind.fraction_bits / 8)
    local top = (exponent + (sign < 0 and 2 * kind.bias + 2 or 0)) * 2 ^ (kind.fraction_bits % 8)
    return model.little_endian(fraction, low)
      .. model.little_endian(top + floor(fraction / 256 ^ low), kind.size - low)
  elseif model.types[from].bias then
    if value >= kind.limit then
      return ("\255"):rep(kind.size - 1) .. (kind.lowest < 0 and "\127" or "\255")
    end
    value = value < 0 and math.ceil(math.max(value, kind.lowest)) or floor(value)
  end
  return model.little_endian(value, kind.size)
end

-- A prime, so that no tile, vector or row is a multiple of it.
local PERIOD = 251

local function edges_of(kind)
  local edges = { 0, 1, -1, 0.5, -0.75, 2.5, -1 / huge, huge, -huge, 65519, 65520, 2049, 2051, 257 }
  for _, bits in ipairs { 7, 8, 15, 16, 24, 31, 32, 53, 63, 64, -14, -25, -127, -149, 127, 200 } do
    local power = 2 ^ bits
    for _, value in ipairs { power, power - 1, power * (1 - 2 ^ -24), -power, -power - 1 } do
      edges[#edges + 1] = value
    end
  end
  local fitting = {}
  for _, value in ipairs(edges) do
    if kind.bias then
      fitting[#fitting + 1] = round_float(value, kind)
    elseif value >= kind.lowest and value < kind.limit and value % 1 == 0 then
      fitting[#fitting + 1] = value == 0 and 0 or value
    end
  end
  return fitting
end

-- PERIOD values of a dtype: the edges of every conversion, then random ones of every magnitude.
local function values_of(dtype)
  local kind, random = model.types[dtype], model.random(12345)
  local values = dtype == "bool" and {} or edges_of(kind)
  while #values < PERIOD do
    local value = random(-2 ^ 30, 2 ^ 30) / 2 ^ 30 * (1 + random(0, 2 ^ 20) / 2 ^ 45)
    if dtype == "bool" then
      values[#values + 1] = random(0, 1)
    elseif kind.bias then
      values[#values + 1] = round_float(value * 2 ^ random(-4, 18), kind)
    else
      value = floor(value * 2 ^ random(6, 8 * kind.size))
      values[#values + 1] = value >= kind.lowest and value < kind.limit and value or nil
    end
  end
  return values
end

local values, palettes = {}, {}

-- The bytes, converted to `to`, of each element of model.sample(from), by its position from 0.
local function palette(from, to)
  local key = from .. to
  if not palettes[key] then
    values[from] = values[from] or values_of(from)
    palettes[key] = {}
    for i, value in ipairs(values[from]) do
      palettes[key][i - 1] = model.convert(value, from, to)
    end
  end
  return palettes[key]
end

-- A vector whose elements model.element knows.
function model.sample(dtype, count)
  local bytes = concat(palette(dtype, dtype), "", 0, PERIOD - 1):rep(floor(count / PERIOD) + 1)
  return lt.from_bytes(bytes:sub(1, count * model.types[dtype].size), { count }, { dtype = dtype })
end

function model.element(from, to, position)
  return palette(from, to)[position % PERIOD]
end

function model.numel(shape)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  return count
end

-- Raises, naming the first element that differs: the strings are too long to print.
function model.check_bytes(expected, t, label)
  local actual, size = t:tobytes(), t:element_size()
  if actual == expected then
    return
  end
  local at = 1
  while expected:byte(at) == actual:byte(at) do
    at = at + 1
  end
  local index = floor((at - 1) / size)
  local function show(bytes)
    return concat({ bytes:byte(index * size + 1, index * size + size) }, " ")
  end
  error(("%s: element %d is <%s>, not <%s>"):format(label, index + 1, show(actual), show(expected)))
end

-- A modelled view is a shape and `cells`, the storage position of each element in row-major order.
-- It has no strides, so it shares no arithmetic with the library.

local function build(shape, cell_at)
  local cells, index = {}, {}
  local function visit(d)
    if d > #shape then
      cells[#cells + 1] = cell_at { unpack(index, 1, #shape) }
      return
    end
    for i = 1, shape[d] do
      index[d] = i
      visit(d + 1)
    end
  end
  visit(1)
  return { shape = shape, cells = cells }
end

-- `rewrite` turns an index of the new view, in place, into one of `m`.
local function remap(m, shape, rewrite)
  return build(shape, function(index)
    rewrite(index)
    local at = 0
    for d, size in ipairs(m.shape) do
      at = at * size + index[d] - 1
    end
    return m.cells[at + 1]
  end)
end

local function shape_with(m, d, size)
  local shape = { unpack(m.shape) }
  shape[d] = size
  return shape
end

-- Each takes what the method of its name takes, with no negative index or dimension.
local views = {}
model.views = views

function views.as_strided(_, shape, strides, offset)
  return build(shape, function(index)
    local cell = offset
    for d, i in ipairs(index) do
      cell = cell + (i - 1) * strides[d]
    end
    return cell
  end)
end

function model.contiguous(shape, offset)
  return views.view(views.as_strided(nil, { model.numel(shape) }, { 1 }, offset or 0), shape)
end

function views.view(m, shape)
  return { shape = shape, cells = m.cells }
end

function views.slice(m, d, first, last, step)
  local taken = {}
  -- On ARM64, LuaJIT can compile a loop for one sign of step and run it for the other.
  for i = 0, floor((last - first) / step) do
    taken[#taken + 1] = first + i * step
  end
  return remap(m, shape_with(m, d, #taken), function(index)
    index[d] = taken[index[d]]
  end)
end

function views.narrow(m, d, first, length)
  return views.slice(m, d, first, first + length - 1, 1)
end

function views.flip(m, d)
  return views.slice(m, d, m.shape[d], 1, -1)
end

function views.select(m, d, i)
  local shape = { unpack(m.shape) }
  table.remove(shape, d)
  return views.view(views.narrow(m, d, i, 1), shape)
end

function views.squeeze(m, d)
  return m.shape[d] == 1 and views.select(m, d, 1) or m
end

function views.unsqueeze(m, d)
  local shape = { unpack(m.shape) }
  table.insert(shape, d, 1)
  return views.view(m, shape)
end

function views.permute(m, order)
  local shape = {}
  for d, old in ipairs(order) do
    shape[d] = m.shape[old]
  end
  return remap(m, shape, function(index)
    for d, i in ipairs { unpack(index) } do
      index[order[d]] = i
    end
  end)
end

function views.transpose(m, a, b)
  local order = {}
  for d = 1, #m.shape do
    order[d] = d == a and b or d == b and a or d
  end
  return views.permute(m, order)
end

function views.expand(m, shape)
  return remap(m, shape, function(index)
    for d, size in ipairs(m.shape) do
      index[d] = size == 1 and 1 or index[d + #shape - #m.shape]
    end
  end)
end

function views.unfold(m, d, size, step)
  local shape = shape_with(m, d, floor((m.shape[d] - size) / step) + 1)
  shape[#shape + 1] = size
  return remap(m, shape, function(index)
    index[d] = (index[d] - 1) * step + index[#shape]
  end)
end

function views.diagonal(m, offset, rows, columns)
  local down, right, order = math.max(-offset, 0), math.max(offset, 0), {}
  for d = 1, #m.shape do
    order[#order + 1] = d ~= rows and d ~= columns and d or nil
  end
  local last = #order + 1
  order[last], order[last + 1] = rows, columns
  local moved = views.permute(m, order)
  local length = math.max(math.min(m.shape[rows] - down, m.shape[columns] - right), 0)
  local shape = shape_with(moved, last, length)
  shape[last + 1] = nil
  return remap(moved, shape, function(index)
    index[last], index[last + 1] = index[last] + down, index[last] + right
  end)
end

-- Whether some strides reach exactly the cells of `m`.
function model.is_strided(m)
  local strides, run = {}, 1
  for d = #m.shape, 1, -1 do
    strides[d] = #m.cells > 0 and m.shape[d] > 1 and m.cells[1 + run] - m.cells[1] or 0
    run = run * m.shape[d]
  end
  return concat(views.as_strided(nil, m.shape, strides, m.cells[1]).cells, " ")
    == concat(m.cells, " ")
end

function model.overlaps_itself(m)
  local seen = {}
  for _, cell in ipairs(m.cells) do
    if seen[cell] then
      return true
    end
    seen[cell] = true
  end
  return false
end

-- Large copies. A layout is { name, shape, strides }, laid as low as it goes but for one element.

local function place(shape, strides)
  local offset, count = 1, 3
  for d, size in ipairs(shape) do
    offset = offset + math.max(-strides[d], 0) * (size - 1)
    count = count + math.abs(strides[d]) * (size - 1)
  end
  return offset, count
end

-- Any row of a sample repeats after PERIOD elements, so it is a piece of one string.
local function expected_bytes(from, to, shape, strides, offset)
  local elements, size = palette(from, to), model.types[to].size
  local length, step, cycle, starts = shape[#shape], strides[#shape], {}, {}
  for i = 0, PERIOD - 1 do
    cycle[i + 1], starts[i * step % PERIOD] = elements[i * step % PERIOD], i * size
  end
  local tape, rows = concat(cycle):rep(floor(length / PERIOD) + 2), {}
  local function visit(d, at)
    if d < #shape then
      for i = 0, shape[d] - 1 do
        visit(d + 1, (at + i * strides[d]) % PERIOD)
      end
    else
      rows[#rows + 1] = step % PERIOD == 0 and elements[at]:rep(length)
        or tape:sub(starts[at] + 1, starts[at] + length * size)
    end
  end
  visit(1, offset % PERIOD)
  return concat(rows)
end

-- Converts out of the layout and, unless it overlaps itself, back into it.
function model.check_layout(from, to, layout)
  local name, shape, strides = unpack(layout)
  local label = ("%s to %s, %s"):format(from, to, name)
  local offset, count = place(shape, strides)
  lt.scope(function()
    local source = model.sample(from, count):as_strided(shape, strides, offset)
    local expected = expected_bytes(from, to, shape, strides, offset)
    model.check_bytes(expected, from == to and source:clone() or source:to(to), label)
    if not layout.overlaps then
      local whole = lt.zeros(count, { dtype = to })
      local target = whole:as_strided(shape, strides, offset):copy_(source:contiguous())
      model.check_bytes(expected, target, label .. " as the target")
      target:zero_()
      model.check_bytes(("\0"):rep(whole:nbytes()), whole, label .. " around the target")
    end
  end)
end

local LAYOUTS = {
  { "contiguous", { 4099 }, { 1 } },
  { "transposed", { 67, 259 }, { 1, 67 } },
  { "transposed and tall", { 259, 67 }, { 1, 263 } },
  { "transposed and flipped", { 33, 70 }, { 1, -33 } },
  { "transposed and stepped", { 19, 35 }, { 2, 41 } },
  { "one square", { 16, 16 }, { 1, 16 } },
  { "just under a square", { 15, 17 }, { 1, 15 } },
  { "padded rows", { 19, 259 }, { 263, 1 } },
  { "reversed", { 2051 }, { -1 } },
  { "every second", { 2051 }, { 2 } },
  { "every third", { 2051 }, { 3 } },
  { "every fourth", { 2051 }, { 4 } },
  { "every seventh, reversed", { 300 }, { -7 } },
  { "HWC as CHW", { 3, 17, 67 }, { 1, 201, 3 } },
  { "CHW as HWC", { 5, 67, 3 }, { 67, 1, 335 } },
  { "planes as pairs", { 131, 2 }, { 1, 131 } },
  { "planes as quads", { 131, 4 }, { 1, 131 } },
  { "RGB of RGBA", { 131, 3 }, { 4, 1 } },
  { "BGR of RGB", { 131, 3 }, { 3, -1 } },
  { "batches transposed", { 3, 2, 17, 19 }, { 323, 969, 1, 17 } },
  { "a repeated row", { 19, 259 }, { 0, 1 }, overlaps = true },
  { "a repeated column", { 19, 259 }, { 1, 0 }, overlaps = true },
  { "one value", { 4099 }, { 0 }, overlaps = true },
  { "sliding windows", { 67, 33 }, { 1, 2 }, overlaps = true },
}

-- Every layout within a dtype. Across dtypes: contiguous, transposed, and the others in turn.
function model.check_copies_from(from)
  local names = {}
  for name in pairs(model.types) do
    names[#names + 1] = name
  end
  table.sort(names)
  for i, to in ipairs(names) do
    for k, layout in ipairs(LAYOUTS) do
      if to == from or k <= 2 or (k + i) % 6 == 0 then
        model.check_layout(from, to, layout)
      end
    end
  end
end

-- The value of each positive code of a 16-bit float, with the next power of 2 for infinity.
local function half_values(dtype)
  local kind, halves = model.types[dtype], {}
  local unit = 2 ^ kind.fraction_bits
  for code = 0, (2 * kind.bias + 1) * unit do
    local exponent = floor(code / unit)
    halves[#halves + 1] = (code % unit / unit + math.min(exponent, 1))
      * 2 ^ (math.max(exponent, 1) - kind.bias)
  end
  return halves
end

local function check_list(expected, t, label)
  local actual = t:totable()
  for i = 1, math.max(#expected, #actual) do
    if actual[i] ~= expected[i] then
      error(("%s: element %d is %.17g, not %.17g"):format(label, i, actual[i], expected[i]))
    end
  end
end

-- Every finite value widens exactly, and every tie, and what lies just beside it, rounds rightly.
function model.check_half(dtype, wide)
  local halves, nudge = half_values(dtype), wide == "float32" and 2 ^ -12 or 2 ^ -40
  local codes, exact, inputs, rounded = {}, {}, {}, {}
  for i = 1, #halves - 1 do
    local sign, code = i % 3 == 0 and -1 or 1, i - 1 + (i % 3 == 0 and 0x8000 or 0)
    local tie, near = (halves[i] + halves[i + 1]) / 2, (halves[i + 1] - halves[i]) * nudge
    codes[i], exact[i] = code, sign * halves[i]
    inputs[3 * i - 2], rounded[3 * i - 2] = sign * (tie - near), code
    inputs[3 * i - 1], rounded[3 * i - 1] = sign * tie, code + code % 2
    inputs[3 * i], rounded[3 * i] = sign * (tie + near), code + 1
  end
  local widened = lt.tensor(codes, { dtype = "uint16" }):view(dtype):to(wide)
  check_list(exact, widened, dtype .. " to " .. wide)
  check_list(codes, widened:to(dtype):view("uint16"), dtype .. " through " .. wide)
  local narrowed = lt.tensor(inputs, { dtype = wide }):to(dtype)
  check_list(rounded, narrowed:view("uint16"), wide .. " to " .. dtype)
end

-- Quiet and signalling, of both signs, with the payload at either end.
model.nans = {
  float16 = { "7e00", "fe00", "7c01", "fc01", "7fff", "ffff" },
  bfloat16 = { "7fc0", "ffc0", "7f81", "ff81", "7fff", "ffff" },
  float32 = { "7fc00000", "ffc00000", "7f800001", "ff800001", "7fffffff", "ffffffff" },
  -- stylua: ignore
  float64 = {
    "7ff8000000000000", "fff8000000000000", "7ff0000000000001", "fff0000000000001",
    "7fffffffffffffff", "ffffffffffffffff",
  },
}

-- NaN stays NaN, is true, and is 0 as an integer, in the vector loop and in its tail.
function model.check_nans(from)
  local bytes = model.hex(concat(model.nans[from])):rep(23)
  local source = lt.from_bytes(bytes, { 138 }, { dtype = from })
  model.check_bytes(bytes, source:flip(1):clone():flip(1), from .. " NaN payloads")
  for to, kind in pairs(model.types) do
    for i, value in ipairs(source:to(to):totable()) do
      if not (kind.bias and value ~= value or kind.limit and value == 0 or value == true) then
        error(("%s NaN %d became %s as %s"):format(from, i, tostring(value), to))
      end
    end
  end
end

return model
