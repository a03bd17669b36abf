-- Damages valid files at random. Each must load as tensors that fit in it, or be refused by one of
-- the checks, as opposed to a Lua error inside them. spec/files/fuzz.lua makes a long run.
local files = require "spec.support.files"
local lt = require "luatensor"

local fuzz = {}

-- stylua: ignore
local PIECES = {
  "0", "1", "2", "-1", "00", "1.5", "2.0", "1e3", "1e999", "2147483648", "4294967296",
  "9007199254740991", "9007199254740993", "9223372036854775808", "18446744073709551616",
  "{", "}", "[", "]", "(", ")", "()", "[]", "{}", ",", ":", '"', "'", "\\", " ", "\n", "\0",
  "\255", "é", "%s", "L", "null", "true", "True", "False", "\\u0000", "\\ud800", '"a"',
  '"__metadata__"', '"shape"', "BF16", "F64", "U8", "BOOL", ">", "|", "f8", "u1", "b1", "O",
  "'shape'", ("1,"):rep(15),
}

local function pick(list, random)
  return list[random(#list)]
end

local function random_shape(random)
  local shape, numel = {}, 1
  for dim = 1, random(4) - 1 do
    shape[dim] = random(4) - 1
    numel = numel * shape[dim]
  end
  return shape, numel
end

-- Each gives a valid header, and the bytes that must follow it.
local valid = {}

function valid.npy(random)
  local shape, numel = random_shape(random)
  local code = pick({ "b1", "u1", "i2", "f2", "u4", "f4", "i8", "f8" }, random)
  return ("{'descr': '%s', 'fortran_order': %s, 'shape': (%s%s), }  \n"):format(
    pick({ "<", ">", "=" }, random) .. code,
    pick({ "True", "False" }, random),
    table.concat(shape, ", "),
    #shape == 1 and "," or ""
  ),
    numel * tonumber(code:sub(2))
end

function valid.safetensors(random)
  local members, at = { random(2) == 1 and '"__metadata__":{"k":"v\\n","é":""}' or nil }, 0
  for i = 1, random(3) do
    local shape, numel = random_shape(random)
    local dtype = pick({ "U8", "I16", "BF16", "F32", "U64", "F64" }, random)
    local last = at + numel * math.floor(tonumber(dtype:match "%d+") / 8)
    local member = ('"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}'):format(
      ({ "a", "é", "\\u0063" })[i],
      dtype,
      table.concat(shape, ","),
      at,
      last
    )
    table.insert(members, random(#members + 1), member)
    at = last
  end
  return "{" .. table.concat(members, ",") .. "} ", at
end

-- Gives numbers from 1 to n, the same on every Lua.
local function generator(seed)
  local state = seed * 7919 % 2147483646 + 1
  return function(n)
    state = state * 48271 % 2147483647
    return math.floor(state % n) + 1
  end
end

local function mutate(text, random)
  local first = random(#text + 1)
  local kind, last, piece = random(7), first - 1, pick(PIECES, random)
  if kind == 1 then
    last, piece = first, string.char(random(256) - 1)
  elseif kind == 2 then
    last, piece = first + random(8) - 1, ""
  elseif kind == 3 then
    local from = random(#text + 1)
    piece = text:sub(from, from + random(60))
  elseif kind > 4 then
    local from, to = text:find(kind == 5 and "[%w_]+" or "%d+", first)
    first, last = from or first, to or last
    piece = kind == 7 and tostring(random(25) - 1) or piece
  end
  return text:sub(1, first - 1) .. piece .. text:sub(last + 1)
end

local function damaged_file(format, random)
  local text, nbytes = valid[format](random)
  nbytes = random(8) == 1 and random(nbytes + 8) - 1 or nbytes
  for _ = 1, random(20) == 1 and 0 or random(random(4)) do
    text = mutate(text, random)
  end
  local bytes = files[format](text, ("\1"):rep(nbytes), random(3))
  return random(8) == 1 and mutate(bytes:sub(1, 12), random) .. bytes:sub(13) or bytes
end

local function check(path, size, succeeded, result)
  if not succeeded then
    local cause = result:match("^load: " .. path:gsub("%p", "%%%0") .. ": (.*)")
    return cause and not cause:find "%.lua:%d+:" and not cause:find "memory" and not cause:find "%c"
  end
  for _, t in pairs(lt.is_tensor(result) and { result } or result) do
    size = size - #t:tobytes()
    t:free()
  end
  return size >= 0
end

function fuzz.run(format, folder, seed, count)
  local random, counts = generator(seed), { loaded = 0, refused = 0 }
  local path = folder .. "/fuzz." .. format
  for round = 1, count do
    local bytes = damaged_file(format, random)
    os.remove(path)
    files.write(path, bytes)
    local succeeded, result = pcall(lt.load, path, { mmap = round % 2 == 0 })
    if not check(path, #bytes, succeeded, result) then
      error(("seed %d, round %d: %q gave %s"):format(seed, round, bytes, tostring(result)))
    end
    local outcome = succeeded and "loaded" or "refused"
    counts[outcome] = counts[outcome] + 1
  end
  os.remove(path)
  return counts
end

return fuzz
