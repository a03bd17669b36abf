-- The annotations and the reference, against every function that a script can reach.
local helpers = require "spec.support.helpers"
local lt = require "luatensor"
local surface = require "spec.support.sandbox_surface"

local TYPES = helpers.shell("cat types/*.lua " .. os.getenv "BUILD" .. "/types/*.lua")

-- LuaLS has no way to annotate these.
local UNWRITABLE = " __gc __close __tostring __eq __lt __le __dlpack "

-- As "lt.zeros", "Tensor.narrow" and "Stream.wait". A Fusion is never given to a script.
local function reachable()
  local names, t = {}, lt.zeros(1)
  for _, entry in ipairs(surface.walk(lt)) do
    local owner, name = entry.name:match "([^.]-)%.?([^.]+)$"
    local is_writable = not UNWRITABLE:find(" " .. name .. " ")
    if type(entry.value) == "function" and is_writable and owner ~= "Fusion" then
      names[(owner == "" and "lt" or owner) .. "." .. name] = true
    end
  end
  for name in pairs(lt) do
    names["Tensor." .. name] = t[name] and true
  end
  return names
end

local function annotated()
  local names, class = {}, nil
  for line in TYPES:gmatch "(.-)\n" do
    class = line:match "^%-%-%-@class luatensor%.(%w+)" or line:find "^%-" and class or nil
    local owner, name = line:match "^function (%w+)[.:]([%w_]+)"
    local operator = line:match "^%-%-%-@operator (%w+)"
    if owner then
      assert.is_nil(names[owner .. "." .. name], line .. " is written twice")
      names[owner .. "." .. name] = true
      if owner == "Tensor" and name ~= "cuda" then
        names["lt." .. name] = true -- both classes inherit it
      end
    elseif operator then
      names[class .. ".__" .. operator] = true
    elseif class and line:find "^%-%-%-@overload" then
      names[(class == "Cuda" and "cuda" or class) .. ".__call"] = true
    elseif class and line:find "^%-%-%-@field %[" then
      names[class .. ".__index"], names[class .. ".__newindex"] = true, true
    end
  end
  return names
end

local function missing_from(set, names)
  local missing = {}
  for name in pairs(names) do
    missing[#missing + 1] = not set[name] and name or nil
  end
  table.sort(missing)
  return missing
end

describe("the annotations", function()
  it("have every function that a script can reach", function()
    local names = reachable()
    names["lt.cuda"] = nil -- the table, which is callable
    assert.is_true(names["lt.zeros"] and names["Tensor.add_"] and names["gl.buffer"])
    assert.same({}, missing_from(annotated(), names))
  end)

  it("have nothing else", function()
    assert.same({}, missing_from(reachable(), annotated()))
  end)

  it("have every option and dtype", function()
    local count = 0
    for option in helpers.read_file("csrc/bind/options.h"):gmatch " X%(([%w_]+)%)" do
      count = count + 1
      assert(
        TYPES:find("@field " .. option .. "%?? ") or TYPES:find("[{,] " .. option .. ": "),
        option
      )
    end
    assert.is_true(count > 30)
    for _, dtype in ipairs(helpers.dtypes) do
      assert(TYPES:find('| "' .. dtype .. '"'), dtype)
    end
  end)
end)

describe("the reference", function()
  local reference = helpers.read_file "docs/reference.md"

  local function words_in_code(text)
    local words = {}
    for code in text:gsub("```.-```", ""):gmatch "`(.-)`" do
      for word in code:gmatch "[%w_]+" do
        words[word] = true
      end
    end
    return words
  end

  it("names every function", function()
    local words, names = words_in_code(reference), {}
    for path in pairs(reachable()) do
      local name = path:match "[^.]*$"
      local is_form_of_another = name:find "_$" and words[name:sub(1, -2)]
      names[name] = not (name:find "^__" or is_form_of_another) or nil
    end
    assert.same({}, missing_from(words, names))
  end)

  it("sends the reader to a page that has the function", function()
    local rows, index = 0, reference:match "## Index\n.-\n## "
    for page, functions in index:gmatch "%]%((%w+%.md).-| (.-) |\n" do
      rows = rows + 1
      local words = words_in_code(helpers.read_file("docs/" .. page))
      assert.same({}, missing_from(words, words_in_code(functions)), page)
    end
    assert.is_true(rows > 10)
  end)
end)
