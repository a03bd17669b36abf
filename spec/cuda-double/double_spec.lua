-- The stand-in as a library: its symbols, its controls, and how it ends a process.
local cuda = require "foreign_cuda"
local rig = require "spec.cuda-double.rig"

local double = cuda.double
local code_of, run, assert_prints = rig.code_of, rig.run, rig.assert_prints
local assert_fails_at_exit, device_memory = rig.assert_fails_at_exit, rig.device_memory
local pinned_memory, pages, register = rig.pinned_memory, rig.pages, rig.register
local stream, event = rig.stream, rig.event

local INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED, UNKNOWN = 1, 2, 3, 999
local PAGE = cuda.PAGE_SIZE

rig.describe("the CUDA stand-in", function()
  describe("symbols", function()
    it("are found by unsuffixed name, and missing ones are not an error", function()
      assert.is_userdata(cuda.proc_address("cuMemAlloc", 12000))
      assert.is_nil(cuda.proc_address("cuMemAlloc_v2", 12000))
      assert.is_nil(cuda.proc_address("cuNoSuchCall", 12000))
    end)

    it("follow the requested version", function()
      for _, name in ipairs { "cuCtxSynchronize", "cuCtxGetDevice", "cuCtxCreate" } do
        assert.not_equal(cuda.proc_address(name, 12000), cuda.proc_address(name, 13000))
      end
      assert.equal(cuda.proc_address("cuMemFree", 12000), cuda.proc_address("cuMemFree", 13000))
      assert.is_nil(cuda.proc_address("cuMemAlloc", 3000))
      assert.equal(INVALID_VALUE, code_of(cuda.proc_address, "cuInit", cuda.driver_version() + 10))
    end)
  end)

  describe("injection", function()
    it("skips, fails and then lets calls through", function()
      double.inject { name = "cuMemAlloc", code = OUT_OF_MEMORY, skip = 1, times = 2 }
      assert.equal(0, code_of(device_memory, 4))
      assert.is_false(double.fired())
      assert.equal(OUT_OF_MEMORY, code_of(device_memory, 4))
      assert.equal(OUT_OF_MEMORY, code_of(device_memory, 4))
      assert.equal(0, code_of(device_memory, 4))
      assert.is_true(double.clear())
      assert.is_false(double.clear())
    end)

    it("can hit any call, but leaves errors nameable", function()
      double.inject { code = UNKNOWN, times = -1 }
      assert.error_matches(cuda.device_count, "cuDeviceGetCount: CUDA_ERROR_UNKNOWN")
      assert.equal(UNKNOWN, code_of(cuda.driver_version))
    end)

    it("refuses a name that could never fire", function()
      assert.error_matches(function()
        double.inject { name = "cuMemAloc", code = UNKNOWN }
      end, "cannot inject")
    end)

    -- These run apart, since clearing a sticky error excuses whatever other specs have leaked.
    it("of a sticky error drops queued work and lasts until cleared", function()
      assert_prints(
        "0\tfalse\tfalse\ttrue\ntrue\n",
        [[local gpu = cuda.alloc(4)
          cuda.render(gpu, 4, 1)
          double.inject { name = "cuCtxSynchronize", code = 700 }
          local synchronized = pcall(cuda.synchronize)
          print(double.queued(), synchronized, pcall(cuda.free, gpu), (pcall(cuda.device_count)))
          double.clear()
          print((pcall(cuda.free, gpu)))]]
      )
    end)

    it("of a shutdown stops every call, and excuses leaks", function()
      assert_prints(
        "false\tcuDeviceGetCount: CUDA_ERROR_DEINITIALIZED (4)\n",
        [[cuda.alloc(4)
          double.inject { name = "cuMemGetInfo", code = 4 }
          pcall(cuda.memory_info)
          print(pcall(cuda.device_count))]]
      )
    end)
  end)

  it("counts calls and live resources", function()
    local total, counts = double.calls(), double.calls("cuDeviceGetCount")
    cuda.device_count()
    assert.equal(total + 1, double.calls())
    assert.equal(counts + 1, double.calls("cuDeviceGetCount"))
    device_memory(10)
    device_memory(20, 1)
    pinned_memory(5)
    register(pages(1), PAGE)
    event()
    stream()
    assert.same({
      device_blocks = 2,
      device_bytes = 30,
      pinned_blocks = 1,
      pinned_bytes = 5,
      registrations = 1,
      events = 1,
      streams = 1,
      modules = 0,
      graphs = 0,
      blas_handles = 0,
      graphics = 0,
    }, rig.added())
  end)

  describe("at exit", function()
    it("passes a process that only keeps the primary context", function()
      assert_prints("", "cuda.free(cuda.alloc(4))")
    end)

    for kind, script in pairs {
      ["device blocks"] = "cuda.alloc(4)",
      ["pinned blocks"] = "cuda.alloc_pinned(4)",
      registrations = "cuda.register(cuda.map_pages(4), 4)",
      events = "cuda.create_event()",
      streams = "cuda.create_stream()",
    } do
      it("fails a process that leaks " .. kind, function()
        assert_fails_at_exit("leaked " .. kind .. ": 1", script)
      end)
    end

    it("fails a process that swallowed a violation, unless it is acknowledged", function()
      assert_fails_at_exit("unacknowledged violations: 1", "pcall(cuda.alloc, 0)")
      local status, output = run("pcall(cuda.alloc, 0); double.take_violations()")
      assert.matches("violation: cuMemAlloc", output)
      assert.equal(0, status)
    end)

    it("excuses only what was live when asked, or when a sticky error ended", function()
      for _, excuse in ipairs {
        "double.excuse_leaks()",
        "double.inject { code = 719 }; pcall(cuda.synchronize); double.clear()",
      } do
        local script = "cuda.alloc(4); cuda.alloc(4); " .. excuse .. "; cuda.alloc(4)"
        assert_fails_at_exit("leaked device blocks: 1", script)
      end
    end)
  end)

  describe("in a forked child", function()
    it("refuses driver calls, and fails the child alone", function()
      local status, output = run([[
        cuda.device_count()
        print("child", cuda.fork(function() print(pcall(cuda.device_count)) end))]])
      assert.matches("(" .. NOT_INITIALIZED .. ")", output, 1, true)
      assert.matches("forked after cuInit", output)
      assert.matches("child\t" .. double.EXIT_STATUS, output)
      assert.equal(0, status)
    end)

    it("finds symbols, and overlooks the parent's resources and violations", function()
      local status, output = run([[
        local gpu = cuda.alloc(4)
        pcall(cuda.alloc, 0)
        print("child", cuda.fork(function() assert(cuda.proc_address("cuInit", 12000)) end))
        double.take_violations()
        cuda.free(gpu)]])
      assert.matches("child\t0", output)
      assert.equal(0, status)
    end)

    it("works if the parent never called cuInit", function()
      assert_prints("0\n", "print(cuda.fork(function() cuda.free(cuda.alloc(4)) end))")
    end)
  end)

  describe("reads from the environment", function()
    it("the number of devices", function()
      assert_prints("3\n", "print(cuda.device_count())", "CUDA_DOUBLE_DEVICES=3")
      assert_prints(
        "false\tcuInit gave 100\n",
        "print(cuda.is_available())",
        "CUDA_DOUBLE_DEVICES=0"
      )
    end)

    it("their memory", function()
      assert_prints("2097152\t2097152\n", "print(cuda.memory_info())", "CUDA_DOUBLE_MEMORY=2M")
    end)

    it("the driver's version", function()
      assert_prints(
        "11080\tfalse\n",
        [[print(cuda.driver_version(), (pcall(cuda.proc_address, "cuInit", 12000)))]],
        "CUDA_DOUBLE_DRIVER_VERSION=11080"
      )
    end)

    it("a failure", function()
      local script = "cuda.is_available(); print(cuda.is_available())"
      assert_prints("false\tcuInit gave 34\n", script, "CUDA_DOUBLE_FAIL=cuInit:34")
    end)

    it("nothing malformed", function()
      assert_fails_at_exit("CUDA_DOUBLE_FAIL=cuInit is not", "", "CUDA_DOUBLE_FAIL=cuInit")
      assert_fails_at_exit("CUDA_DOUBLE_MEMORY=2X is not", "", "CUDA_DOUBLE_MEMORY=2X")
    end)
  end)
end)
