-- GET /nearest?x=0.1&y=0.2&z=0.3 finds the nearest of a million points.
local lt = require "luatensor"

local nearest = {}

lt.manual_seed(7)
local points = lt.rand(3, 1000000) -- stands for your data: a row for each axis

---@param query number[]
---@return integer index
---@return number distance
local function search(query)
  local offsets = points - lt.tensor(query):view(3, 1)
  local squares = offsets:mul_(offsets):sum(1)
  local index = squares:argmin()
  return index, math.sqrt(squares[index])
end

function nearest.serve()
  local arguments, query = ngx.req.get_uri_args(), {}
  for axis, name in ipairs { "x", "y", "z" } do
    query[axis] = tonumber(arguments[name])
    if not (query[axis] and math.abs(query[axis]) <= 1e6) then
      ngx.status = ngx.HTTP_BAD_REQUEST
      return ngx.say(('{"error": "%s must be a number from -1e6 to 1e6"}'):format(name))
    end
  end
  local index, distance = lt.scope(search, query)
  ngx.say(
    ('{"index": %d, "distance": %.9g, "worker": %d}'):format(index, distance, ngx.worker.pid())
  )
end

return nearest
