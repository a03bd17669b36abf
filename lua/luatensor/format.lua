---tostring for tensors: aligned, and elided when large.

local abs, floor, huge, max, min = math.abs, math.floor, math.huge, math.max, math.min
local concat, format, rep = table.concat, string.format, string.rep
local ipairs, type = ipairs, type
local unpack = table.unpack or unpack ---@diagnostic disable-line: deprecated

local MOST_SHOWN = 1000
local LINE_WIDTH = 80
local GAP = 0 -- stands for the indices that are left out
local OPENING = "tensor("

---@param size integer
---@param edge integer How many to show at each end.
---@return integer[]
local function shown_indices(size, edge)
  local indices = {}
  local is_elided = size > max(2 * edge, 1)
  for i = 1, is_elided and max(edge, 1) or size do
    indices[i] = i
  end
  if is_elided then
    indices[#indices + 1] = GAP
    for i = size - edge + 1, size do
      indices[#indices + 1] = i
    end
  end
  return indices
end

---Inner dimensions are served first, so that many small ones cannot add up to a flood.
---@param shape integer[]
---@param numel integer
---@return integer[][]
local function choose_indices(shape, numel)
  local chosen, shown = {}, 1
  for d = #shape, 1, -1 do
    local edge = numel <= MOST_SHOWN and MOST_SHOWN or shown * 6 <= 2 * MOST_SHOWN and 3 or 0
    chosen[d] = shown_indices(shape[d], edge)
    shown = shown * min(shape[d], max(2 * edge, 1))
  end
  return chosen
end

---One notation for all the numbers, so that their points line up.
---@param values (number|string)[]
---@return integer digits After the point.
---@return boolean is_scientific
local function choose_notation(values)
  local largest, smallest, are_whole = 0.0, huge, true
  for _, value in ipairs(values) do
    if type(value) == "number" and value ~= 0 and abs(value) < huge then
      largest, smallest = max(largest, abs(value)), min(smallest, abs(value))
      are_whole = are_whole and value == floor(value)
    end
  end
  if largest >= 1e8 or smallest < 1e-4 then
    return 4, true
  end
  return are_whole and 0 or 4, false
end

---@param values (number|string)[]
---@param format_float function
---@return string[] texts All of one width.
local function align(values, format_float)
  local digits, is_scientific = choose_notation(values)
  local texts, width = {}, 0
  for i, value in ipairs(values) do
    texts[i] = type(value) == "string" and value
      or value ~= value and "nan"
      or (value == huge and "inf" or value == -huge and "-inf")
      or format_float(value, digits, is_scientific)
    width = max(width, #texts[i])
  end
  for i, text in ipairs(texts) do
    texts[i] = rep(" ", width - #text) .. text
  end
  return texts
end

---@param chosen integer[][]
---@param read fun(...: integer): number|string
---@return (number|string)[]
local function gather(chosen, read)
  local values, position = {}, {}
  local function visit(depth)
    if depth > #chosen then
      values[#values + 1] = read(unpack(position, 1, #chosen))
      return
    end
    for _, index in ipairs(chosen[depth]) do
      if index ~= GAP then
        position[depth] = index
        visit(depth + 1)
      end
    end
  end
  visit(1)
  return values
end

---@param chosen integer[][]
---@param texts string[]
---@return string
local function lay_out(chosen, texts)
  local used = 0
  local function block(depth)
    if depth > #chosen then
      used = used + 1
      return texts[used]
    end
    local indent = #OPENING + depth
    local per_line = depth < #chosen and 1 or max(floor((LINE_WIDTH - indent) / (#texts[1] + 2)), 1)
    local line_break = "," .. rep("\n", max(#chosen - depth, 1)) .. rep(" ", indent)
    local parts = {}
    for i, index in ipairs(chosen[depth]) do
      parts[#parts + 1] = i == 1 and "[" or (i - 1) % per_line == 0 and line_break or ", "
      parts[#parts + 1] = index == GAP and "..." or block(depth + 1)
    end
    return concat(parts) .. "]"
  end
  return block(1)
end

---@param shape integer[]
---@return string
local function shape_text(shape)
  local sizes = {}
  for d, size in ipairs(shape) do
    sizes[d] = format("%.0f", size)
  end
  return "(" .. concat(sizes, ", ") .. ")"
end

---@param internals luatensor.Internals
---@return fun(t: any): string
return function(internals)
  local get_printable = internals.get_printable
  return function(t)
    local shape, numel, device = t:shape(), t:numel(), t:device()
    local body = "[]"
    if numel > 0 then
      local near = device ~= "cpu" and numel <= MOST_SHOWN and t:cpu() or nil
      local chosen = choose_indices(shape, numel)
      local values = gather(chosen, function(...)
        return get_printable(near or t, ...)
      end)
      if near then
        near:free()
      end
      body = lay_out(chosen, align(values, internals.format_float))
    end
    local where = device == "cpu" and "" or ", device=" .. device
    return format("%s%s, shape=%s, dtype=%s%s)", OPENING, body, shape_text(shape), t:dtype(), where)
  end
end
