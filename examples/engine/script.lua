-- The script of engine.c. It moves the particles, and makes the mistakes that scripts make.
local lt = require "luatensor"

local gravity = lt.tensor { 0, -10 }
local frame, kept_view, kept_pointer = 0, nil, nil

---@param particles luatensor.Tensor A row for each: x, y, and their velocities.
---@param dt number
function _G.update(particles, dt)
  frame = frame + 1
  local position, velocity = particles:narrow(2, 1, 2), particles:narrow(2, 3, 2)
  velocity:add_scaled_(gravity, dt)
  position:add_scaled_(velocity, dt)

  if frame == 10 then
    kept_view = position
  elseif frame == 11 then
    kept_view:zero_() -- raises: that loan ended with its frame
  elseif frame == 20 and jit then
    kept_pointer = particles:data_ptr "cdata"
  elseif frame == 21 and jit then
    kept_pointer[3996] = kept_pointer[3996] - 500 -- lands in a buffer that the engine has left
  end
end
