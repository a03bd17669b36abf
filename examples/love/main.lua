-- A galaxy of 200,000 stars, moved inside the vertex data of a Mesh. Run it with `love FOLDER`.
local galaxy = require "galaxy"
local glow = require "glow"
local lt = require "luatensor"

local COUNT, VERTEX_BYTES = 200000, 12
local FORMAT = { { "VertexPosition", "float", 2 }, { "VertexColor", "byte", 4 } }

local vertices = love.data.newByteData(COUNT * VERTEX_BYTES)
local mesh = love.graphics.newMesh(FORMAT, COUNT, "points", "stream")
local scene = love.graphics.newCanvas()

-- Two views of LÖVE's bytes.
local bytes = lt.from_blob(vertices, { COUNT, VERTEX_BYTES }, { dtype = "uint8" })
local position, colour = bytes:narrow(2, 1, 8):view "float32", bytes:narrow(2, 9, 4)

lt.manual_seed(7)
local phase, rate, major, minor = lt.scope(galaxy.orbits, COUNT)
lt.scope(galaxy.paint, colour, major)

local function draw_stars()
  local width, height = scene:getDimensions()
  love.graphics.clear(0, 0, 0)
  love.graphics.push()
  love.graphics.translate(width / 2, height / 2)
  love.graphics.rotate(-0.25)
  love.graphics.scale(width * 0.48, width * 0.27)
  love.graphics.draw(mesh)
  love.graphics.pop()
end

local move_stars = lt.fuse(galaxy.update)

function love.update(dt)
  move_stars(position, phase, rate, major, minor, dt)
  mesh:setVertices(vertices)
end

function love.draw()
  love.graphics.setBlendMode "add"
  scene:renderTo(draw_stars)
  glow.update(scene)
  love.graphics.clear(0.01, 0.01, 0.035)
  love.graphics.draw(scene)
  glow.draw()
end

love.quit = glow.stop
