---Fused functions: beside the peers' eager form, beside their compilers, and beside our own eager
---form.

local function vectors(size)
  return { a = { size }, b = { size }, c = { size } }
end

local SEVEN = {
  name = "7 ops",
  inputs = vectors,
  arguments = "a, b, c",
  lua = "return ((a * b + c) * 0.5 - a) * (b + 1) - c",
  numpy = "((a * b + c) * 0.5 - a) * (b + 1) - c",
  numexpr = "((a * b + c) * half - a) * (b + 1) - c",
}
SEVEN.torch = SEVEN.numpy

local IMAGE = {
  name = "uint8 HWC to normalised CHW",
  inputs = function(size)
    local height = math.floor(math.sqrt(size / 3 * 9 / 16) + 0.5)
    local image = { height, math.floor(size / 3 / height), 3, dtype = "uint8" }
    return { image = image, mean = { 3 }, std = { 3 } }
  end,
  arguments = "image, mean, std",
  lua = "return ((image:to 'float32' / 255 - mean) / std):permute(3, 1, 2):contiguous()",
  -- The order that suits the peers best.
  numpy = "(image.transpose(2, 0, 1).astype(np.float32, order='C') / 255 - mean[:, None, None])"
    .. " / std[:, None, None]",
  torch = "(image.permute(2, 0, 1).contiguous().float() / 255 - mean[:, None, None])"
    .. " / std[:, None, None]",
}

local function points(size)
  local count = math.floor(size / 3)
  return { pos = { count, 3 }, vel = { count, 3 }, gravity = { 3 } }
end

local function vertices(size)
  return { v = { math.floor(size / 2), 5 } }
end

-- stylua: ignore
local CHAINS = {
  SEVEN,
  IMAGE,
  { name = "1 op", inputs = vectors, arguments = "a, b", lua = "return a + b" },
  { name = "2 ops", inputs = vectors, arguments = "a, b, c", lua = "return a * b + c" },
  { name = "2 ops in place", inputs = vectors, arguments = "a, b", lua = "a:mul_(0.5):add_(b)" },
  { name = "maths functions", inputs = vectors, arguments = "a, b",
    lua = "return (a * 3):sin() * (-b):exp()" },
  { name = "a distance", inputs = vectors, arguments = "a, b",
    lua = "local d = a - b return (d * d):sum()" },
  { name = "a softmax", inputs = vectors, arguments = "a",
    lua = "local e = (a - a:max()):exp() return e / e:sum()" },
  { name = "a stencil", inputs = vectors, arguments = "a",
    lua = "local middle = a[{ { 2, -2 } }]"
      .. " middle:copy_((a[{ { 1, -3 } }] + middle * 2 + a[{ { 3, -1 } }]) * 0.25)" },
  { name = "100 ops", inputs = vectors, arguments = "a, b",
    lua = "for _ = 1, 50 do a = a * 0.5 + b end return a" },
  { name = "bouncing points", inputs = points, arguments = "pos, vel, gravity",
    lua = "vel:add_scaled_(gravity, 0.01) pos:add_scaled_(vel, 0.01)"
      .. " vel:copy_(lt.where(pos:lt(0), vel * -0.8, vel)) return (vel * vel):sum()" },
  { name = "inside vertices", inputs = vertices, arguments = "v",
    lua = "local pos, vel = v:narrow(2, 1, 2), v:narrow(2, 3, 2)"
      .. " vel:add_(0.01) pos:add_scaled_(vel, 0.01)" },
}

---@param chain table
---@param size integer
---@param size_name string
---@return bench.Case
local function case_of(chain, size, size_name)
  local definition = "local function eager(%s) %s end local fused = lt.fuse(eager)"
  return {
    name = ("fused %s, %s"):format(chain.name, size_name),
    inputs = chain.inputs(size),
    setup = { lua = definition:format(chain.arguments, chain.lua) },
    lua = ("fused(%s)"):format(chain.arguments),
  }
end

local cases = { eager_peers = {}, compilers = {}, eager = {} }

for _, row in ipairs {
  { SEVEN, 1000000, "1M", 3 },
  { SEVEN, 12000000, "12M", 4 },
  { IMAGE, 1600 * 900 * 3, "1600x900", 3 },
} do
  local chain = row[1]
  local case = case_of(chain, row[2], row[3])
  case.numpy, case.torch, case.target = chain.numpy, chain.torch, row[4]
  table.insert(cases.eager_peers, case)

  case = case_of(chain, row[2], row[3])
  case.setup.numpy = "import numexpr; half = np.float32(0.5)"
  case.numpy = chain.numexpr
      and ("numexpr.evaluate(%q, global_dict=globals())"):format(chain.numexpr)
    or "numexpr.evaluate('(x / full - m) / s', order='C', local_dict=dict(full=np.float32(255),"
      .. " x=image.transpose(2, 0, 1), m=mean[:, None, None], s=std[:, None, None]))"
  case.setup.torch = ("compiled = torch.compile(lambda %s: %s, dynamic=False)"):format(
    chain.arguments,
    chain.torch
  )
  case.torch = ("compiled(%s)"):format(chain.arguments)
  table.insert(cases.compilers, case)
end

for _, chain in ipairs(CHAINS) do
  for _, size in ipairs { { 10000, "10k" }, { 70000, "70k" }, { 2000000, "2M" } } do
    local case = case_of(chain, size[1], size[2])
    case.baseline, case.target = ("eager(%s)"):format(chain.arguments), 1
    table.insert(cases.eager, case)
  end
end

return cases
