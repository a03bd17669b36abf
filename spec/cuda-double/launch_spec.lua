local cuda = require "foreign_cuda"
local rig = require "spec.cuda-double.rig"

local double = cuda.double
local assert_fails, assert_violation = rig.assert_fails, rig.assert_violation

local INVALID_VALUE, INVALID_IMAGE, INVALID_CONTEXT, NO_BINARY = 1, 200, 201, 209
local INVALID_HANDLE, ILLEGAL_STATE, NOT_FOUND, NOT_READY = 400, 401, 500, 600
local MAX_THREADS, STATIC_SHARED, MAX_DYNAMIC_SHARED = 0, 1, 8
local MAJOR, MINOR, SHARED_OPT_IN = 75, 76, 97
local KIB = 1024

local function integers(...)
  local bytes = cuda.pack("int32", ...)
  local memory = rig.device_memory(#bytes)
  cuda.upload(memory, bytes)
  cuda.synchronize()
  return memory
end

local function load_and_unload(image)
  cuda.unload_module(cuda.load_module(image))
end

local function on_second_device(fn, ...)
  return rig.in_context(cuda.primary_context(1), fn, ...)
end

rig.describe("the stand-in's modules", function()
  it("fit sm_90 on device 0 and sm_75 on device 1", function()
    for device, expected in pairs { [0] = { 9, 0 }, { 7, 5 } } do
      local major, minor =
        cuda.device_attribute(MAJOR, device), cuda.device_attribute(MINOR, device)
      assert.same(expected, { major, minor })
    end
    local old, new = rig.compiled "sm_75", rig.compiled "sm_90"
    load_and_unload(new.cubin)
    on_second_device(load_and_unload, old.cubin)
    assert_fails(NO_BINARY, cuda.load_module, old.cubin)
    assert_fails(NO_BINARY, on_second_device, cuda.load_module, new.cubin)
  end)

  it("may be PTX, for that device or an earlier one", function()
    load_and_unload(rig.compiled("sm_75").ptx)
    assert_fails(NO_BINARY, on_second_device, cuda.load_module, rig.compiled("sm_90").ptx)
  end)

  it("cannot be other bytes, or a CUBIN without its PTX", function()
    assert_fails(INVALID_IMAGE, cuda.load_module, "neither")
    local bare = rig.compiled("sm_90").cubin:match "^(.*)cuda%-double PTX"
    assert_fails(INVALID_IMAGE, cuda.load_module, bare)
  end)

  it("are counted, outlive their launches, and take their kernels with them", function()
    local module = cuda.load_module(rig.compiled("sm_90").cubin)
    local kernel, values = cuda.find_kernel(module, "reverse"), integers(1)
    assert.equal(1, rig.added().modules)
    assert_fails(NOT_FOUND, cuda.find_kernel, module, "absent")
    cuda.launch(kernel, {}, values)
    assert_violation(ILLEGAL_STATE, "still uses module", cuda.unload_module, module)
    cuda.synchronize()
    cuda.unload_module(module)
    assert_violation(INVALID_HANDLE, "not a live function", cuda.launch, kernel, {}, values)
  end)

  it("serve only their own context", function()
    local kernel = rig.kernel "stop"
    assert_violation(INVALID_CONTEXT, "another context", on_second_device, cuda.launch, kernel, {})
  end)

  it("fail a process that leaks one", function()
    local script = [[cuda.load_module ".version 8.0\n.target sm_75\n.address_size 64\n"]]
    rig.assert_fails_at_exit("leaked modules: 1", script)
  end)
end)

rig.describe("the stand-in's launches", function()
  it("run later, with the arguments that they were given", function()
    local add, values = rig.kernel "add", integers(1, 2, 3, 4)
    cuda.launch(add, { grid = 2, block = 2 }, values, values, 10)
    cuda.launch(add, { block = 3 }, values, values, 100)
    assert.equal(2, double.queued())
    assert.same({ 111, 112, 113, 14 }, rig.read(values, "int32", 4))
  end)

  it("take packed arguments of exactly the kernel's size", function()
    local reverse, values = rig.kernel "reverse", integers(1, 2, 3)
    local address = cuda.address(values)
    local packed = ""
    for place = 0, 3 do
      packed = packed .. cuda.pack("uint16", math.floor(address / 65536 ^ place) % 65536)
    end
    cuda.launch(reverse, { block = 3, packed = packed })
    assert.same({ 3, 2, 1 }, rig.read(values, "int32", 3))
    assert_violation(INVALID_VALUE, "not 9", cuda.launch, reverse, { packed = packed .. "x" })
    assert_violation(INVALID_VALUE, "NULL", cuda.launch, reverse, { packed = packed }, values)
    assert_violation(INVALID_VALUE, "NULL", cuda.launch, reverse, {})
  end)

  it("run in reverse when nothing orders their streams", function()
    local add, zero, result = rig.kernel "add", integers(0), integers(0)
    cuda.launch(add, { stream = rig.stream "non_blocking" }, result, zero, 1)
    cuda.launch(add, { stream = rig.stream "non_blocking" }, result, zero, 2)
    cuda.synchronize()
    assert.same({ 1 }, rig.read(result, "int32", 1))
  end)

  it("keep the blocks that their arguments point into from being freed", function()
    local values = integers(1, 2)
    cuda.launch(rig.kernel "reverse", {}, cuda.offset(values, 4))
    assert_violation(ILLEGAL_STATE, "queued work still uses", cuda.free, values)
  end)

  it("are refused beyond the limits, which is no violation", function()
    local add, reverse, values = rig.kernel "add", rig.kernel "reverse", integers(0)
    for _, shape in ipairs {
      { grid = 0 },
      { grid = 2147483648 },
      { grid = { 1, 65536 } },
      { grid = { 1, 1, 65536 } },
      { block = { 1, 0 } },
      { block = 1025 },
      { block = { 1, 1, 65 } },
      { block = { 33, 32 } },
      { shared = 48 * KIB + 1 },
    } do
      assert_fails(INVALID_VALUE, cuda.launch, add, shape, values, values, 0)
    end
    assert.equal(1024, cuda.kernel_attribute(add, MAX_THREADS))
    assert.equal(64, cuda.kernel_attribute(reverse, MAX_THREADS))
    assert_fails(INVALID_VALUE, cuda.launch, reverse, { block = 65 }, values)
    assert.equal(0, double.queued())
  end)

  it("get more than 48 KiB of shared memory only by opting in", function()
    local reverse, values = rig.kernel "reverse", integers(7)
    assert.equal(256, cuda.kernel_attribute(reverse, STATIC_SHARED))
    assert.equal(48 * KIB - 256, cuda.kernel_attribute(reverse, MAX_DYNAMIC_SHARED))
    local most = cuda.device_attribute(SHARED_OPT_IN) - 256
    assert_fails(INVALID_VALUE, cuda.launch, reverse, { shared = most }, values)
    assert_fails(INVALID_VALUE, cuda.kernel_attribute, reverse, MAX_DYNAMIC_SHARED, most + 1)
    cuda.kernel_attribute(reverse, MAX_DYNAMIC_SHARED, most)
    cuda.launch(reverse, { shared = most }, values)
    assert.same({ 7 }, rig.read(values, "int32", 1))
  end)

  it("reach pinned and registered memory, and all of a large block", function()
    local add, pinned, large = rig.kernel "add", rig.pinned_memory(8), rig.device_memory(4096 * KIB)
    local registered = rig.register(rig.pages(1, "readonly"), cuda.PAGE_SIZE, "readonly")
    local across = cuda.offset(large, 2048 * KIB - 4)
    cuda.launch(add, { block = 2 }, across, registered, 5)
    cuda.launch(add, { block = 2 }, pinned, across, 1)
    assert.equal(cuda.pack("int32", 5, 5) .. rig.poison(4), cuda.download(across, 12))
    assert.equal(cuda.pack("int32", 6, 6), cuda.peek(pinned, 8))
  end)

  it("that fault give a sticky error, which drops later work and can be cleared", function()
    local script = [[
      local file = io.open(os.getenv "IMAGE")
      local module = cuda.load_module(file:read "*a")
      file:close()
      local add, good = cuda.find_kernel(module, "add"), cuda.alloc(8)
      local freed, unwritable = cuda.alloc(4), cuda.map_pages(4, "readonly")
      cuda.register(unwritable, 4, "readonly")
      cuda.free(freed)
      local function try(kernel, to)
        cuda.launch(kernel, {}, to, good, 0)
        cuda.render(good, 8, 0)
        local code = select(2, pcall(cuda.synchronize)):match "%((%d+)%)"
        assert(select(2, pcall(cuda.alloc, 1)):find(code))
        double.clear()
        assert(cuda.download(good, 1):byte() == double.POISON)
        io.write(code, " ")
      end
      for _, to in ipairs { cuda.offset(good, 8), freed, cuda.alloc(4, 1), cuda.map_pages(4) } do
        try(add, to)
      end
      try(add, unwritable)
      try(add, cuda.offset(good, 2))
      try(cuda.find_kernel(module, "stop"), good)
    ]]
    local path = rig.owned(os.tmpname(), os.remove)
    local file = assert(io.open(path, "w"))
    file:write(rig.compiled("sm_90").ptx)
    file:close()
    local status, output = rig.run(script, "IMAGE=" .. path)
    local codes, faults = output:gsub("cuda%-double: kernel fault [^\n]*\n", "")
    assert.same({ 0, 7, "700 700 700 700 700 716 719 " }, { status, faults, codes })
  end)

  it("can be skipped, with contexts still pushed and popped", function()
    local script = [[
      local context = cuda.primary_context()
      cuda.push_context(context)
      local before = double.calls()
      cuda.launch(context, {})
      cuda.launch_instance(context)
      print(cuda.pop_context() == context, cuda.current_context(), double.calls() - before)
    ]]
    rig.assert_prints("true\tnil\t0\n", script, "CUDA_DOUBLE_SKIP_LAUNCHES=1")
  end)

  it("can be timed by events that are timed, recorded and complete", function()
    local start, stop, untimed = rig.event "timed", rig.event "timed", rig.event()
    cuda.record_event(start)
    cuda.record_event(untimed)
    assert_fails(INVALID_HANDLE, cuda.elapsed_ms, start, stop)
    assert_fails(INVALID_HANDLE, cuda.elapsed_ms, start, untimed)
    cuda.launch(rig.kernel "reverse", {}, integers(0))
    cuda.record_event(stop)
    assert_fails(NOT_READY, cuda.elapsed_ms, start, stop)
    cuda.synchronize_event(stop)
    assert.is_true(cuda.elapsed_ms(start, stop) > 0)
  end)

  it("go to streams that know their context", function()
    local second = cuda.primary_context(1)
    assert.equal(second, cuda.stream_context(on_second_device(rig.stream)))
    assert.equal(second, on_second_device(cuda.stream_context))
    assert_violation(INVALID_CONTEXT, "no context is current", cuda.stream_context)
  end)
end)
