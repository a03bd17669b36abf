---Draws rows' ratios as bars on a logarithmic axis, in SVG.

local SERIES = { { "LuaJIT", "#1f6fb2" }, { "Lua 5.4", "#e08a1e" } }
local LEAST, MOST = 0.5, 32
local WIDTH, LEFT, RIGHT, TOP, LINE, BAR = 760, 300, 40, 56, 24, 9

---@param ratio number
---@return number
local function x_of(ratio)
  local within = math.max(LEAST, math.min(MOST, ratio))
  return LEFT + (WIDTH - LEFT - RIGHT) * math.log(within / LEAST) / math.log(MOST / LEAST)
end

---@param rows table[]
---@return table[] lines Each has a name, and a ratio by interface.
local function lines_of(rows)
  local lines, by_case = {}, {}
  for _, row in ipairs(rows) do
    if row.case.target and row.case.numpy then
      if not by_case[row.case] then
        by_case[row.case] = { name = row.case.name:gsub("&", "&amp;"):gsub("<", "&lt;") }
        lines[#lines + 1] = by_case[row.case]
      end
      by_case[row.case][row.interface] = row.ratio
    end
  end
  return lines
end

---@param rows table[] Those with a target and peers are drawn.
---@param path string
return function(rows, path)
  local lines = lines_of(rows)
  local file, bottom = assert(io.open(path, "w")), TOP + #lines * LINE
  local function put(format, ...)
    file:write(format:format(...), "\n")
  end
  local function text(x, y, anchor, content)
    put('<text x="%.0f" y="%d" text-anchor="%s">%s</text>', x, y, anchor, content)
  end
  local function box(x, y, width, height, colour)
    put('<rect x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"/>', x, y, width, height, colour)
  end

  local font = 'font-family="sans-serif" font-size="12"'
  put('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" %s>', WIDTH, bottom + 28, font)
  box(0, 0, WIDTH, bottom + 28, "white")
  text(LEFT, 20, "start", "Speed as a multiple of the faster of NumPy and PyTorch")
  for power = -1, 5 do
    local ratio = 2 ^ power
    box(x_of(ratio), TOP - 4, 1, bottom - TOP + 4, ratio == 1 and "black" or "#ddd")
    text(x_of(ratio), bottom + 16, "middle", ("%g×"):format(ratio))
  end
  for s, series in ipairs(SERIES) do
    box(LEFT + (s - 1) * 90, 31, BAR, BAR, series[2])
    text(LEFT + (s - 1) * 90 + 14, 40, "start", series[1])
    for i, line in ipairs(lines) do
      local from, to = x_of(1), x_of(line[series[1]] or 1)
      local y = TOP + (i - 1) * LINE + (s - 1) * BAR
      box(math.min(from, to), y, math.abs(to - from), BAR, series[2])
    end
  end
  for i, line in ipairs(lines) do
    text(LEFT - 8, TOP + (i - 1) * LINE + 13, "end", line.name)
  end
  put "</svg>"
  file:close()
end
