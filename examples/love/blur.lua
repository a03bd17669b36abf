-- An image filter: three box blurs each way, which come close to a Gaussian.
local lt = require "luatensor"

---Averages `2 * radius + 1` neighbours along a dimension. Beyond the edge it is black.
---@param light luatensor.Tensor
---@param dim integer
---@param radius integer
---@return luatensor.Tensor
local function box(light, dim, radius)
  local size, width, shape = light:size(dim), 2 * radius + 1, light:shape()
  shape[dim] = size + width
  local sums = lt.zeros(shape)
  sums:narrow(dim, radius + 2, size):copy_(light)
  sums:cumsum_(dim)
  return (sums:narrow(dim, width + 1, size) - sums:narrow(dim, 1, size)):div_(width)
end

---Blurs the colours in place, and leaves alpha as it is.
---@param pixels luatensor.Tensor {height, width, 4} bytes, as an ImageData holds them
---@param radius integer
return function(pixels, radius)
  local rgb = pixels:check({ dtype = "uint8", shape = { -1, -1, 4 } }):narrow(3, 1, 3)
  local light = rgb:to "float32"
  for _ = 1, 3 do
    light = box(box(light, 1, radius), 2, radius)
  end
  rgb:copy_(light:round_())
end
