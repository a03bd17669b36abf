---Finds the memory in a source that is neither a light userdata nor a string.

local error, next, pcall, rawget, type = error, next, pcall, rawget, type
local format = string.format
local loaded, preload = package.loaded, package.preload

local EXPECTED = "the source must be a light userdata, a cdata, a string, {address = n} "
  .. "or an object with getPointer and getSize"

---@param object any
---@return boolean
local function has_data_methods(object)
  return object.getPointer ~= nil and object.getSize ~= nil
end

---@param object any
---@return boolean
local function is_love_data(object)
  return object:typeOf("Data")
end

---LÖVE's Data:release() frees the bytes though Lua holds the object. A view keeps them.
---@param data any
---@param nbytes integer
---@return userdata?
local function private_view(data, nbytes)
  if
    nbytes == 0
    or type(data) ~= "userdata"
    or not (loaded["love.data"] or preload["love.data"])
  then
    return nil
  end
  local succeeded, is_data = pcall(is_love_data, data)
  return succeeded and is_data and require("love.data").newDataView(data, 0, nbytes) or nil
end

---@param cdata luatensor.Cdata|{}
return function(cdata)
  ---@param source table
  ---@return number|ffi.cdata*
  local function given_address(source)
    local address = source.address
    local is_integer = type(address) == "cdata" and cdata.integer_signedness(address) ~= nil
    if next(source) ~= "address" or next(source, "address") ~= nil then
      error("{address = n} takes no other key", 0)
    elseif type(address) ~= "number" and not is_integer then
      error("the address must be a number, got a " .. type(address), 0)
    end
    return address
  end

  ---@param object any
  local function describe_object(object)
    local nbytes = object:getSize()
    if type(nbytes) ~= "number" or nbytes % 1 ~= 0 or nbytes < 0 or nbytes > 2 ^ 53 then
      error("getSize must give a number of bytes, got " .. tostring(nbytes), 0)
    end
    local keeper = private_view(object, nbytes)
    local pointer, is_readonly = object:getPointer(), false
    if type(pointer) == "cdata" then
      keeper = keeper or pointer
      local address, size, _, is_const = cdata.describe(pointer)
      pointer, nbytes, is_readonly = address, math.min(nbytes, size or nbytes), is_const
    elseif type(pointer) ~= "userdata" then
      error("getPointer must give a pointer, got a " .. type(pointer), 0)
    end
    return pointer, nbytes, nil, is_readonly, true, keeper
  end

  ---Raises if it has none.
  ---@param source any
  ---@return lightuserdata|ffi.cdata*|number address
  ---@return integer? nbytes
  ---@return string? dtype
  ---@return boolean? is_readonly
  ---@return boolean? is_lua_owned
  ---@return any keeper What else must stay alive.
  return function(source)
    local kind = type(source)
    if kind == "cdata" and cdata.describe then
      return cdata.describe(source)
    elseif
      kind == "table"
      and rawget(source, "address") ~= nil
      and not has_data_methods(source)
    then
      return given_address(source)
    end
    local can_index, is_data = pcall(has_data_methods, source)
    if can_index and is_data then
      return describe_object(source)
    end
    error(format("%s, got %s%s", EXPECTED, kind == "nil" and "" or "a ", kind), 0)
  end
end
