local cuda = require "foreign_cuda"
local rig = require "spec.cuda-double.rig"

local ILLEGAL_ADDRESS, DEADLOCK, ASSERT, STACK_OVERFLOW = 700, 702, 710, 714
local ILLEGAL_INSTRUCTION, MISALIGNED, TRAP, INVALID_PTX = 715, 716, 719, 218

local function kernel_in(ptx, name)
  return cuda.find_kernel(rig.owned(cuda.load_module(ptx), cuda.unload_module), name)
end

local checks

local function compiled_checks()
  if not checks then
    local file = assert(io.open "spec/cuda-double/ptx/checks.cu")
    local options = { "--gpu-architecture=compute_90", "--device-int128" }
    local result = cuda.compile(file:read "*a", options)
    file:close()
    assert.equal("NVRTC_SUCCESS", result.status, result.log)
    checks = result.ptx
  end
  return checks
end

local function launch(name, shape, ...)
  cuda.launch(kernel_in(compiled_checks(), name), shape, ...)
end

local function uploaded(bytes)
  local memory = rig.device_memory(#bytes)
  cuda.upload(memory, bytes)
  return memory
end

local function zeros(count)
  return uploaded(rig.bytes(0, 4 * count))
end

local function integers(memory, count)
  return rig.read(memory, "int32", count)
end

local function tabulate(count, fn)
  local values = {}
  for i = 1, count do
    values[i] = fn(i - 1)
  end
  return values
end

local function identity(value)
  return value
end

-- A kernel "k" whose body is on line 2. `out` is its argument and `t` the thread's index.
local function handwritten(body)
  return ".version 8.0 .target sm_90 .address_size 64 .func again() { call again; } "
    .. ".entry k(.param .u64 given) { .reg .pred p; .reg .b16 h; .reg .b32 r, t; .reg .b64 d, out; "
    .. ".shared .align 4 .b8 near[8]; .shared .align 4 .b8 next[8]; .local .align 4 .b8 own[8]; "
    .. "ld.param.u64 out, [given]; mov.u32 t, %tid.x;\n"
    .. body
    .. ";\n}"
end

-- In a new process, since a fault is printed and lasts. Gives the error's code and the output.
local function run_alone(ptx, name, threads, argument)
  local path = os.tmpname()
  local file = assert(io.open(path, "w"))
  file:write(ptx)
  file:close()
  local _, output = rig.run(([[
    local file = assert(io.open(%q))
    print(select(2, pcall(function()
      local module = cuda.load_module(file:read "*a")
      cuda.launch(cuda.find_kernel(module, %q), { block = %d }, %s)
      cuda.synchronize()
    end)))
    file:close()]]):format(path, name, threads, argument))
  os.remove(path)
  return tonumber(output:match "%((%d+)%)\n"), output
end

rig.describe("the PTX interpreter", function()
  it("holds warps at barriers, and gives wrong sums without them", function()
    local sums, shape = zeros(2), { grid = 2, block = 256, shared = 1024 }
    launch("sum_block", shape, sums, 1)
    assert.same({ 32640, 32896 }, integers(sums, 2))
    launch("sum_block", shape, sums, 0)
    assert.not_equal(32640, integers(sums, 2)[1])
    assert.not_equal(32896, integers(sums, 2)[2])
  end)

  it("reduces at barriers over the threads that have not exited", function()
    local answers = zeros(3)
    launch("poll_block", { block = 200 }, answers)
    assert.same({ 45, 0, 1 }, integers(answers, 3))
  end)

  it("poisons shared and local memory for each block", function()
    local seen = zeros(4)
    launch("read_fresh", { grid = 2 }, seen)
    assert.equal(rig.poison(16), cuda.download(seen, 16))
  end)

  it("shuffles, votes, matches and reduces within a warp", function()
    local results = zeros(8 * 32)
    launch("exchange", { block = 32 }, results)
    local expected = tabulate(8 * 32, function(i)
      local lane = i % 32
      local by_row = {
        lane % 8 < 3 and lane or lane - 3,
        lane % 16 > 12 and lane or lane + 3,
        lane + 1 - 2 * (lane % 2),
        lane - lane % 8 + 1,
        31,
        lane < 30 and 10 or 2,
        -7,
        2,
      }
      return by_row[math.floor(i / 32) + 1]
    end)
    assert.same(expected, integers(results, 8 * 32))
  end)

  it("runs atomics on global and shared memory", function()
    local totals, real_total = zeros(4), zeros(1)
    launch("tally", { grid = 3, block = 100 }, totals, real_total)
    assert.same({ 299 * 150, -199, 300 % 7, 31 }, integers(totals, 4))
    assert.same({ 75 }, rig.read(real_total, "float32", 1))
  end)

  it("lets a thread spin until another of its block writes", function()
    local order = zeros(70)
    launch("take_turns", { block = 70 }, zeros(1), order)
    local reversed = tabulate(70, function(place)
      return 69 - place
    end)
    assert.same(reversed, integers(order, 70))
  end)

  it("runs each block once, out of order", function()
    local memory = zeros(12)
    launch("note_order", { grid = 12 }, zeros(1), memory)
    local order = integers(memory, 12)
    assert.not_same(tabulate(12, identity), order)
    table.sort(order)
    assert.same(tabulate(12, identity), order)
  end)

  it("numbers threads and blocks in three dimensions", function()
    for _, block in ipairs { { 8, 4, 4 }, { 32, 2, 2 } } do
      local places = zeros(12 * 128)
      launch("locate", { grid = { 2, 3, 2 }, block = block }, places)
      assert.same(tabulate(12 * 128, identity), integers(places, 12 * 128))
    end
  end)

  it("follows lanes into different and recursive functions", function()
    local results = zeros(6)
    local indices = cuda.pack("uint16", 10, 0, 1, 7, 15, 3) .. rig.bytes(0, 20)
    launch("diverge", { block = 6 }, results, indices)
    assert.same({ 55, 2, 1, 19, 610, 7 }, integers(results, 6))
  end)

  it("divides 128-bit integers", function()
    local is_right = zeros(128)
    launch("divide_wide", { block = 128 }, is_right)
    assert.equal(cuda.pack("int32", 1):rep(128), cuda.download(is_right, 4 * 128))
  end)

  it("agrees with Lua's maths, also where huge angles take the slow path", function()
    local inputs = cuda.pack("float32", 2 ^ -20, 0.3125, 1, 2.5, 40, 123456, 3 * 2 ^ 40, 2 ^ 100)
    local doubles, floats = zeros(2 * 72), zeros(72)
    launch("maths", { block = 8 }, doubles, floats, uploaded(inputs))
    for type, case in pairs { float64 = { doubles, 1e-15 }, float32 = { floats, 5e-7 } } do
      local results, tolerance = rig.read(case[1], type, 72), case[2]
      for column, x in ipairs(cuda.unpack("float32", inputs)) do
        -- stylua: ignore
        local expected = {
          math.exp(-x), math.log(x), math.sin(x), math.cos(x), math.tan(x), math.atan(x),
          math.sqrt(x), x ^ 0.75, math.fmod(x, 7),
        }
        for row, value in ipairs(expected) do
          assert.near(value, results[8 * (row - 1) + column], math.abs(value) * tolerance)
        end
      end
    end
  end)

  it("gives each instruction's result at its edges", function()
    local stores = { [4] = "b16 [out], h", [8] = "b32 [out], r", [16] = "b64 [out], d" }
    local out = zeros(2)
    for _, case in ipairs(require "spec.cuda-double.ptx.instruction_cases") do
      local code, expected = case[1], case[2]
      local kernel = kernel_in(handwritten(code .. "; st.global." .. stores[#expected]), "k")
      -- Full and partial warps take different paths.
      for _, threads in ipairs { 1, 32 } do
        cuda.upload(out, rig.poison(8))
        cuda.launch(kernel, { block = threads }, out)
        local digits = cuda
          .download(out, math.floor(#expected / 2))
          :reverse()
          :gsub(".", function(byte)
            return ("%02x"):format(byte:byte())
          end)
        assert.equal(expected, digits, code)
      end
    end
  end)

  it("lets lanes meet at different shuffles of one mask", function()
    local out = zeros(2)
    local body = [[
      setp.eq.u32 p, t, 0; @p bra FIRST;
      shfl.sync.bfly.b32 r, 20, 1, 31, 3; st.u32 [out+4], r; ret;
      FIRST: shfl.sync.bfly.b32 r, 10, 1, 31, 3; st.u32 [out], r]]
    cuda.launch(kernel_in(handwritten(body), "k"), { block = 2 }, out)
    assert.same({ 20, 10 }, integers(out, 2))
  end)

  it("prints, and reports a failed assertion", function()
    local code, output = run_alone(compiled_checks(), "report", 1, "12")
    assert.equal(ASSERT, code)
    assert.matches("got 012 1.50 1099511627776%\n", output, 1, true)
    assert.matches("assertion 'value < 10' failed", output, 1, true)
  end)

  local SPLIT = "setp.eq.u32 p, t, 37; "
  for _, case in ipairs {
    { ILLEGAL_ADDRESS, "out of bounds", "ld.global.u8 h, [out+6]" },
    { ILLEGAL_ADDRESS, "ends out of bounds", "st.u32 [out+4], 0" },
    { ILLEGAL_ADDRESS, "shared read", "ld.shared.u32 r, [near+8]" },
    { ILLEGAL_ADDRESS, "local write", "st.local.u32 [own+-4], 0" },
    { ILLEGAL_ADDRESS, "param read", "ld.param.u32 r, [given+8]" },
    { ILLEGAL_ADDRESS, "read-only", "cvta.param.u64 d, given; st.u8 [d], 0" },
    { ILLEGAL_ADDRESS, "another state space", "cvta.shared.u64 d, near; ld.global.u8 h, [d]" },
    { MISALIGNED, "2 bytes", "ld.global.u16 h, [out+1]" },
    { MISALIGNED, "8 bytes", "st.shared.v2.u32 [near], {0, 0}" },
    { TRAP, "thread (37, 0, 0)", SPLIT .. "@p trap" },
    { STACK_OVERFLOW, "nested calls", "call again", line = 1 },
    { ILLEGAL_INSTRUCTION, "leaves out lane 1", "bar.warp.sync 1" },
    { DEADLOCK, "divergent barrier", SPLIT .. "@p bar.sync 0; @!p bar.sync 0" },
    { DEADLOCK, "the mask names", SPLIT .. "@p bar.warp.sync -1; bar.sync 0" },
    { DEADLOCK, "the barrier waits for", "bar.sync 1, 96" },
    { DEADLOCK, "waits for a write", "SPIN: ld.volatile.u8 h, [out]; bra SPIN" },
  } do
    it("faults on " .. case[3], function()
      local code, output = run_alone(handwritten(case[3]), "k", 64, "cuda.alloc(6)")
      assert.equal(case[1], code)
      assert.matches(case[2], output, 1, true)
      assert.matches("kernel k, block .*, thread .*, PTX line " .. (case.line or 2), output)
    end)
  end

  for body, reason in pairs {
    ["wgmma.fence.sync.aligned"] = "unsupported instruction 'wgmma.fence.sync.aligned'",
    ["mov.u32 r, %clusterid.x"] = "unsupported or undeclared name '%clusterid.x'",
    ["add.u32 r, 1"] = "unsupported form of 'add.u32'",
    ["bra NOWHERE"] = "no label 'NOWHERE'",
  } do
    it("refuses to load " .. body, function()
      local code, output = run_alone(handwritten(body), "k", 1, "0")
      assert.equal(INVALID_PTX, code)
      assert.matches(reason, output, 1, true)
    end)
  end
end)
