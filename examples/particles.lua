-- Simulates a fountain inside an interleaved vertex buffer that C owns, and draws it.
local ffi = require "ffi"
local lt = require "luatensor"
local write_png = require "examples.support.png"

ffi.cdef [[
  typedef struct { float position[2], velocity[2]; uint8_t colour[4]; } vertex;
  vertex *vertex_buffer_new(int count);
  void vertex_buffer_free(vertex *vertices);
  void vertex_buffer_draw(const vertex *vertices, int count, float *image, int width, int height);
  int clock_gettime(int clock, void *time);
]]
local engine = ffi.load(assert(package.searchpath("libvertex_buffer", package.cpath)))

local COUNT, STEPS, DT = 200000, 240, 1 / 200
local GRAVITY, SWIRL = -1.6, 0.35
local WIDTH, HEIGHT = 640, 480

local function now()
  local time = ffi.new "struct { long seconds, nanoseconds; }"
  ffi.C.clock_gettime(1, time)
  return tonumber(time.seconds) + tonumber(time.nanoseconds) * 1e-9
end

local vertices = engine.vertex_buffer_new(COUNT)
assert(vertices ~= nil, "out of memory")

local function attribute(name, dtype, width)
  return lt.from_blob(vertices, { COUNT, width }, {
    dtype = dtype,
    byte_offset = ffi.offsetof("vertex", name),
    byte_strides = { ffi.sizeof "vertex", dtype == "uint8" and 1 or 4 },
    nbytes = COUNT * ffi.sizeof "vertex",
  })
end
local position = attribute("position", "float32", 2)
local velocity = attribute("velocity", "float32", 2)
local colour = attribute("colour", "uint8", 4)

lt.manual_seed(7)
local angle, speed = lt.randn(COUNT) * 0.16, lt.rand(COUNT):sqrt() * 1.75
position:copy_ { 0.5, 0.02 }
velocity:copy_(lt.stack({ angle:sin() * speed, angle:cos() * speed }, 2))
colour:copy_(
  lt.stack({ speed * 145, angle:abs() * 600 + 60, 255 - speed * 110, lt.ones(COUNT) }, 2)
)

-- The same simulation on a copy, as one would write it in plain Lua.
local xs, ys = position:select(2, 1):totable(), position:select(2, 2):totable()
local vxs, vys = velocity:select(2, 1):totable(), velocity:select(2, 2):totable()
local function step_in_lua()
  for i = 1, COUNT do
    local x, y = xs[i], ys[i]
    local vx, vy = vxs[i] + math.sin(y * 14) * (SWIRL * DT), vys[i] + GRAVITY * DT
    xs[i], ys[i], vxs[i], vys[i] = x + vx * DT, y + vy * DT, vx, vy
  end
end

local x, y = position:select(2, 1), position:select(2, 2)
local vx, vy = velocity:select(2, 1), velocity:select(2, 2)
-- One pass over the vertices, with no temporary.
local step_with_tensors = lt.fuse(function()
  vx:add_scaled_((y * 14):sin(), SWIRL * DT)
  vy:add_(GRAVITY * DT)
  x:add_scaled_(vx, DT)
  y:add_scaled_(vy, DT)
end)

local light = lt.zeros(HEIGHT, WIDTH, 3)
local in_lua, with_tensors = 0, 0
for step = 1, STEPS do
  local start = now()
  step_with_tensors()
  with_tensors = with_tensors + now() - start
  if step % 4 == 0 then
    engine.vertex_buffer_draw(vertices, COUNT, light:data_ptr(), WIDTH, HEIGHT)
  end
end
for _ = 1, STEPS do
  local start = now()
  step_in_lua()
  in_lua = in_lua + now() - start
end

print(("%d particles in %d-byte vertices, %d steps:"):format(COUNT, ffi.sizeof "vertex", STEPS))
print(("   luatensor         %.3f ms a step"):format(with_tensors / STEPS * 1e3))
print(("   a plain Lua loop  %.3f ms a step"):format(in_lua / STEPS * 1e3))
print(
  ("   They end at most %.6f apart."):format((position - lt.tensor({ xs, ys }):t()):abs():max())
)

local path = arg[1] or "particles.png"
write_png(path, (light:log1p_() * 42):to "uint8")
print("   The picture is " .. path)

for _, lent in ipairs { position, velocity, colour } do
  lent:storage():revoke()
end
engine.vertex_buffer_free(vertices)
