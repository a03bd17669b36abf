-- Stars on nested ellipses, each turned a little further than the one inside it. The arms are where
-- the ellipses crowd together, so they last while the stars pass through them.
local lt = require "luatensor"

local galaxy = {}

local TWIST, ROUNDNESS = 7.5, 0.7
local OLD, YOUNG, NEBULA = { 255, 150, 70 }, { 60, 125, 255 }, { 255, 60, 130 }

---Draws `count` orbits of about radius 1 or less.
---@param count integer
---@return luatensor.Tensor phase {count, 1}, in radians
---@return luatensor.Tensor rate {count, 1}, in radians a second
---@return luatensor.Tensor major {count, 2}, the long half axis
---@return luatensor.Tensor minor {count, 2}
function galaxy.orbits(count)
  local radius = lt.rand(count, 1):pow_(1.25) * (lt.randn(count, 1) * 0.1 + 1)
  local turn = radius * TWIST + lt.randn(count, 1) * 0.17
  local cos, sin = turn:cos() * radius, turn:sin() * radius
  local phase, rate = lt.rand(count, 1) * (2 * math.pi), -0.12 / (radius + 0.15)
  return phase, rate, lt.cat({ cos, sin }, 2), lt.cat({ -sin, cos }, 2) * ROUNDNESS
end

---Old stars in the middle, young ones outside, and a few that outshine the rest.
---@param colour luatensor.Tensor {count, 4} bytes
---@param major luatensor.Tensor
function galaxy.paint(colour, major)
  local count, rgb = #colour, colour:narrow(2, 1, 3)
  local youth = (major:norm(2, { keepdim = true }) * 2.4 - 0.15):clamp_(0, 1)
  local hue = lt.tensor(OLD):lerp(lt.tensor(YOUNG), youth)
  rgb:copy_(lt.where(lt.rand(count, 1):lt(youth * 0.07), lt.tensor(NEBULA), hue))
  colour:select(2, 4):copy_(lt.rand(count):pow_(60) * 210 + 45)
end

---Moves every star on by `dt` seconds.
---@param position luatensor.Tensor {count, 2}
---@param phase luatensor.Tensor
---@param rate luatensor.Tensor
---@param major luatensor.Tensor
---@param minor luatensor.Tensor
---@param dt number
function galaxy.update(position, phase, rate, major, minor, dt)
  phase:add_scaled_(rate, dt):mod_(2 * math.pi)
  position:copy_(major * phase:cos() + minor * phase:sin())
end

return galaxy
