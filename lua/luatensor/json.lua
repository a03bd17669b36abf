---JSON through dkjson, for text that cannot be trusted. By itself dkjson forgives bad syntax, lets
---the last of two equal keys win, and has no bound on depth or size.
local header = require "luatensor.header"

local getmetatable, rawget, rawset, type = getmetatable, rawget, rawset, type
local refuse, show = header.refuse, header.show

local MOST_VALUES = 2000000
local MOST_DEPTH = 8

-- What an outline cannot have: other characters, and punctuation that is missing or left over.
local FAULTS = { "[^#v{}%[%]:,]", "[#v}%]][#v{%[]", ",[}%]]" }

local json = {}

---@return table
local function library()
  local is_found, dkjson = pcall(require, "dkjson")
  if not is_found then
    refuse ".safetensors needs the dkjson rock: luarocks install dkjson, or apt install lua-dkjson"
  end
  return dkjson
end

---@param text string
---@return string
function json.quote(text)
  return library().quotestring(text)
end

---@param what string
local function refuse_syntax(what)
  refuse("the header is not valid JSON: %s", what)
end

---Checks the text's outline, in which a string is `#` and any other simple value `v`.
---@param text string
function json.check(text)
  local outline, values = text:gsub('\\["\\/bfnrt]', "_"):gsub("\\u%x%x%x%x", "_"), 0
  local function reduce(pattern, replacement)
    local count
    outline, count = outline:gsub(pattern, replacement, MOST_VALUES + 1 - values)
    values = values + count
    if values > MOST_VALUES then
      refuse("the header has more JSON values than the limit of %d", MOST_VALUES)
    end
  end
  reduce('"[ !#-[%]^-\255]*"', "#")
  reduce("[{%[]", "%0")
  reduce("[0-9a-zE.+-]+", "v")
  outline = outline:gsub("[ \t\r\n]+", "")
  for i = 1, #FAULTS do
    if outline:find(FAULTS[i]) then
      refuse_syntax(i == 1 and "it has a stray character or quote" or "a comma is missing or extra")
    end
  end
  for _ = 1, MOST_DEPTH do
    outline = outline:gsub("[{%[][^{}%[%]]*[}%]]", "v")
  end
  if outline ~= "v" then
    refuse_syntax(("its brackets do not pair, or nest deeper than %d"):format(MOST_DEPTH))
  end
end

-- Members are kept under this key, so that dkjson's every assignment comes here.
local MEMBERS = {}

local OBJECT = {
  __newindex = function(object, key, value)
    local members = rawget(object, MEMBERS) or rawset(object, MEMBERS, {})[MEMBERS]
    if type(key) ~= "string" then
      refuse_syntax "a member of an object has no name"
    elseif members[key] ~= nil then
      refuse("the header has a duplicate key %s", show(key))
    end
    members[key] = value
  end,
}
local ARRAY = {}

json.null = {}

---@param text string
---@return any value To be opened with `members` and `items`.
function json.decode(text)
  json.check(text)
  local value, _, problem = library().decode(text, 1, json.null, OBJECT, ARRAY)
  if problem then
    refuse_syntax(problem)
  end
  return value
end

---@param value any
---@return table<string, any>? members If it is an object.
function json.members(value)
  return getmetatable(value) == OBJECT and (value[MEMBERS] or {}) or nil
end

---@param value any
---@return any[]? items If it is an array.
function json.items(value)
  if getmetatable(value) ~= ARRAY then
    return nil
  end
  local count = 0
  for _ in header.entries(value) do
    count = count + 1
  end
  return count == #value and value or nil
end

return json
