---The inputs of a case, for luatensor and for its peers.
local inputs = {}

---Values from 0.05 to 0.95, or for integers from 1 to 100.
---@param shape integer[]
---@param dtype string
function inputs.sample(shape, dtype)
  local lt = require "luatensor"
  local values = lt.rand(shape, { dtype = "float64" })
  if dtype == "bool" then
    return values:lt(0.5)
  end
  return (dtype:find "float" and values:mul_(0.9):add_(0.05) or values:mul_(100):add_(1)):to(dtype)
end

local TEMPLATES = {
  lua = 'local %s = sample({%s}, "%s");',
  numpy = '%s = sample((%s,), "%s");',
  torch = '%s = torch.from_numpy(sample((%s,), "%s"));',
}

---@param specs table<string, table> Shapes by name, each with a `dtype` unless it is float32.
---@param language "lua"|"numpy"|"torch"
---@return string code
function inputs.declare(specs, language)
  local lines = {}
  for name, shape in pairs(specs) do
    local sizes = table.concat(shape, ", ")
    lines[#lines + 1] = TEMPLATES[language]:format(name, sizes, shape.dtype or "float32")
  end
  return table.concat(lines, " ")
end

return inputs
