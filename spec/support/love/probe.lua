-- Runs after the main.lua of examples/love. It plays frames of a fixed length until the worker has
-- answered a few times, saves the last as LT_SCREENSHOT, and prints what LÖVE itself says of the
-- Mesh and the window, as name=value lines.
-- luacheck: globals love
local lt = require "luatensor"

local ANSWERS, DT = 3, 0.25
local update, draw, draw_object = love.update, love.draw, love.graphics.draw
local answers, mesh = 0, nil
local first_positions, first_screen, first_allocated

local function report(name, value)
  print(("%s=%.17g"):format(name, value))
end

function love.graphics.draw(object, ...)
  mesh = object:typeOf "Mesh" and object or mesh
  return draw_object(object, ...)
end

-- The largest change of blue between neighbours in a row.
local function steepest_step(pixels)
  local steepest = 0
  for y = 0, pixels:getHeight() - 1 do
    for x = 1, pixels:getWidth() - 1 do
      local step = select(3, pixels:getPixel(x, y)) - select(3, pixels:getPixel(x - 1, y))
      steepest = math.max(steepest, math.abs(step))
    end
  end
  return steepest
end

local Image = debug.getregistry().Image
local replace_pixels = Image.replacePixels
function Image.replacePixels(image, pixels)
  answers = answers + 1
  -- The worker is idle now, so its temporaries are gone.
  first_allocated = first_allocated or lt.memory_stats().allocated
  report("growth", lt.memory_stats().allocated - first_allocated)
  report("glow_step", steepest_step(pixels))
  return replace_pixels(image, pixels)
end

local function positions()
  local xs = {}
  for i = 1, mesh:getVertexCount() do
    xs[i] = mesh:getVertexAttribute(i, 1)
  end
  return lt.tensor(xs)
end

-- The mean of each channel over a square of 40 pixels, and the darkest pixel's blue.
local function report_patch(name, screen, left, top)
  local red, blue, darkest = 0, 0, 1
  for x = left, left + 39 do
    for y = top, top + 39 do
      local r, _, b = screen:getPixel(x, y)
      red, blue, darkest = red + r / 1600, blue + b / 1600, math.min(darkest, b)
    end
  end
  report(name .. "_red", red)
  report(name .. "_blue", blue)
  report(name .. "_darkest", darkest)
end

local function finish(screen)
  report("stars", mesh:getVertexCount())
  report("moved", positions():ne(first_positions):sum())
  report_patch("core", screen, 460, 250)
  report_patch("corner", screen, 0, 0)
  report_patch("arm", screen, 600, 170)
  report_patch("first_arm", first_screen, 600, 170)
  local file = assert(io.open(os.getenv "LT_SCREENSHOT", "wb"))
  file:write(screen:encode("png"):getString())
  file:close()
  love.event.quit()
end

function love.update()
  update(DT)
end

function love.draw()
  draw()
  if not first_positions then
    first_positions = positions()
    love.graphics.captureScreenshot(function(screen)
      first_screen = screen
    end)
  elseif answers >= ANSWERS then
    love.graphics.captureScreenshot(finish)
  end
end

-- The default handler would wait at the window.
function love.errorhandler(message)
  print(debug.traceback(message))
  os.exit(1)
end
