-- A blurred copy of the scene, made by worker.lua while the frames go on.
local lt = require "luatensor"

local glow = {}

local WIDTH, HEIGHT = 240, 135
local jobs, done = love.thread.newChannel(), love.thread.newChannel()
local worker = love.thread.newThread "worker.lua"
local canvas = love.graphics.newCanvas(WIDTH, HEIGHT, { dpiscale = 1 })
local image = love.graphics.newImage(canvas:newImageData())
local lent -- the ImageData that the worker has

worker:start(jobs, done)

---Takes the worker's result if there is one, and gives it the next picture. It never waits for it.
---@param scene love.Canvas
function glow.update(scene)
  if done:pop() then
    image:replacePixels(lent)
    lent:release()
    lent = nil
  end
  if not lent then
    canvas:renderTo(function()
      love.graphics.clear(0, 0, 0)
      love.graphics.draw(scene, 0, 0, 0, WIDTH / scene:getWidth(), HEIGHT / scene:getHeight())
    end)
    lent = canvas:newImageData()
    local pixels = lt.from_blob(lent, { HEIGHT, WIDTH, 4 }, { dtype = "uint8" })
    jobs:push(pixels:share()) -- a short string: the pixels are not copied
    pixels:free()
  end
end

function glow.draw()
  local width, height = love.graphics.getDimensions()
  love.graphics.draw(image, 0, 0, 0, width / WIDTH, height / HEIGHT)
end

function glow.stop()
  jobs:push "quit"
  worker:wait()
end

return glow
