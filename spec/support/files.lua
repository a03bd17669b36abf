-- What the specs on files share.
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

local files = {}

files.read, files.write = helpers.read_file, helpers.write_file

-- Gives a function that turns a name into a path. The folder lasts as long as the describe block.
function files.scratch_folder()
  local busted, folder = require "busted", nil
  busted.setup(function()
    folder = helpers.is_windows and helpers.windows_tmpname() or os.tmpname()
    os.remove(folder)
    assert(require("lfs").mkdir(folder))
  end)
  busted.teardown(function()
    if helpers.is_windows then
      helpers.collect() -- a mapped file cannot be removed
      require("pl.dir").rmtree(folder)
    else
      helpers.shell("rm -rf " .. folder)
    end
  end)
  return function(name)
    return folder .. "/" .. name
  end
end

function files.names_in(folder)
  local names = {}
  for name in require("lfs").dir(folder) do
    names[#names + 1] = name ~= "." and name ~= ".." and name or nil
  end
  return names
end

function files.little_endian(value, width)
  local bytes = {}
  for at = 1, width do
    bytes[at], value = string.char(math.floor(value % 256)), math.floor(value / 256)
  end
  return table.concat(bytes)
end

-- Files with any text for a header, and no padding.
function files.npy(text, data, version)
  version = version or 1
  local length = files.little_endian(#text, version == 1 and 2 or 4)
  return "\147NUMPY" .. string.char(version, 0) .. length .. text .. (data or "")
end

function files.safetensors(text, data)
  return files.little_endian(#text, 8) .. text .. (data or "")
end

-- A tensor in which every bit is random.
function files.noise(shape, dtype)
  local t = lt.empty(shape, { dtype = dtype })
  local bytes = t:view(t:numel()):view "uint8"
  bytes:copy_(lt.randint(0, dtype == "bool" and 1 or 255, bytes:shape(), { dtype = "uint8" }))
  return t
end

-- Each element with its bytes in the other order.
function files.swapped_bytes(t)
  return t:contiguous():view(t:numel(), 1):view("uint8"):flip(2):tobytes()
end

function files.assert_same(expected, actual, context)
  local assert = require "luassert"
  assert.same({ expected:dtype(), expected:shape() }, { actual:dtype(), actual:shape() }, context)
  assert.is_true(expected:tobytes() == actual:tobytes(), context)
end

-- Views of a tensor of shape (4, 5, 6). spec/files/peers.py has the same.
-- stylua: ignore
files.layouts = {
  contiguous = function(t) return t end,
  fortran = function(t) return t:permute(3, 2, 1) end,
  permuted = function(t) return t:permute(2, 3, 1) end,
  stepped = function(t) return t:slice(3, 2, -1, 2) end,
  flipped = function(t) return t:flip(2) end,
  expanded = function(t) return t:narrow(2, 1, 1):expand(4, 3, 6) end,
  inner = function(t) return t:narrow(1, 2, 2) end,
  vector = function(t) return t:view(120) end,
  scalar = function(t) return t:view(120):select(1, 8) end,
  empty = function(t) return t:narrow(2, 1, 0) end,
  deep = function(t) return t:view(1, 2, 1, 2, 1, 5, 1, 3, 1, 2, 1, 1, 1, 1, 1, 1) end,
}

return files
