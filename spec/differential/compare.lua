-- Holds a result against its expected dtype, shape and bounds. It uses none of the ops under test.
local lt = require "luatensor"

local compare = {}

function compare.list(values)
  return "{" .. table.concat(values, ", ") .. "}"
end

local function numbers(bytes, dtype, size)
  return lt.from_bytes(bytes, { #bytes / size }, { dtype = dtype }):totable()
end

-- -0 lies below 0 here, so that bounds can fix a zero's sign or leave it open.
local function is_below(a, b)
  return a < b or a == 0 and b == 0 and 1 / a < 1 / b
end

local function is_outside(value, low, high)
  return (low ~= low) ~= (value ~= value) or is_below(value, low) or is_below(high, value)
end

local function first_float_outside(actual, low, high, dtype, size)
  local values, lows = numbers(actual, dtype, size), numbers(low, dtype, size)
  local highs = high == low and lows or numbers(high, dtype, size)
  for i = 1, #values do
    local value = values[i]
    if not (value > lows[i] and value < highs[i]) and is_outside(value, lows[i], highs[i]) then
      return i
    end
  end
end

function compare.first_difference(actual, expected, size)
  for at = 1, #expected do
    if actual:byte(at) ~= expected:byte(at) then
      return math.floor((at - 1) / size) + 1
    end
  end
end

-- Element `i` of `t`, in row-major order.
function compare.show(t, i)
  local element = t:reshape(-1):narrow(1, i, 1)
  if t:dtype():find("float") then
    return ("%.17g"):format(element:item())
  end
  -- Not every Lua holds every integer, and a bool's byte can be wrong yet read as true.
  local rounded = element:to("float64"):item()
  if t:dtype() ~= "bool" and math.abs(rounded) < 2 ^ 53 then
    return ("%.0f"):format(rounded)
  end
  local hex = element:tobytes():reverse():gsub(".", function(byte)
    return ("%02x"):format(byte:byte())
  end)
  return "0x" .. hex
end

-- Gives nothing if `result` is right. Otherwise what is wrong, and at which element if at one.
function compare.result(result, expected, low, high)
  local dtype, shape = expected.dtype, expected.shape
  if expected.is_lua_value then
    local kind = dtype == "bool" and "boolean" or "number"
    if type(result) ~= kind then
      return ("gave a %s, not a %s"):format(type(result), kind)
    end
    result = lt.tensor(result, { dtype = dtype })
  elseif not lt.is_tensor(result) then
    return ("gave a %s, not a tensor"):format(type(result))
  end
  local found = result:dtype() .. " " .. compare.list(result:shape())
  local wanted = dtype .. " " .. compare.list(shape)
  if found ~= wanted then
    return ("gave %s, not %s"):format(found, wanted)
  end

  local actual, size = result:tobytes(), result:element_size()
  if actual == low or actual == high then
    return
  end
  local at
  if dtype:find("float") then
    at = first_float_outside(actual, low, high, dtype, size)
  else
    at = compare.first_difference(actual, low, size)
  end
  if at then
    local function show(bytes)
      return compare.show(lt.from_bytes(bytes, shape, { dtype = dtype }), at)
    end
    local range = show(low) == show(high) and show(low) or show(low) .. " to " .. show(high)
    return ("element %d is %s, not %s"):format(at, show(actual), range), at
  end
end

return compare
