-- Shows that the stand-in is as strict as the other specs assume.
local cuda = require "foreign_cuda"
local rig = require "spec.cuda-double.rig"

local double = cuda.double

local INVALID_VALUE, OUT_OF_MEMORY, NOT_INITIALIZED, INVALID_DEVICE = 1, 2, 3, 101
local INVALID_CONTEXT, INVALID_HANDLE, ILLEGAL_STATE = 201, 400, 401
local CONTEXT_IS_DESTROYED, ALREADY_REGISTERED, NOT_REGISTERED, UNKNOWN = 709, 712, 713, 999
local PER_THREAD_STREAM = 2
local PAGE = cuda.PAGE_SIZE
local MIB = 1024 * 1024

local bytes, poison = rig.bytes, rig.poison
local code_of, assert_violation = rig.code_of, rig.assert_violation
local in_context, run = rig.in_context, rig.run
local assert_prints, assert_fails_at_exit = rig.assert_prints, rig.assert_fails_at_exit
local owned, device_memory = rig.owned, rig.device_memory
local pinned_memory, pages = rig.pinned_memory, rig.pages
local register, stream = rig.register, rig.stream
local event = rig.event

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

  describe("copies", function()
    it("read a pinned source and write a pinned destination late", function()
      local source, gpu, result = pinned_memory(4), device_memory(4), pinned_memory(4)
      cuda.poke(source, "soon")
      cuda.copy_async(gpu, source, 4)
      cuda.copy_async(result, gpu, 4)
      cuda.poke(source, "late")
      assert.equal(poison(4), cuda.peek(result, 4))
      cuda.synchronize_stream()
      assert.equal("late", cuda.peek(result, 4))
    end)

    it("treat registered memory as pinned", function()
      local source, gpu = register(pages(1), PAGE), device_memory(4)
      cuda.copy_async(gpu, source, 4)
      cuda.poke(source, "late")
      assert.equal("late", cuda.download(gpu, 4))
    end)

    it("stage a pageable source at once, and fill a pageable destination late", function()
      local source, gpu, result = pages(1), device_memory(4), pages(1)
      cuda.poke(source, "soon")
      cuda.copy_async(gpu, source, 4)
      cuda.poke(source, "late")
      cuda.copy_async(result, gpu, 4)
      assert.equal(bytes(0, 4), cuda.peek(result, 4))
      cuda.synchronize_stream()
      assert.equal("soon", cuda.peek(result, 4))
    end)

    it("leave a plain pageable upload pending, unseen by a non-blocking stream", function()
      local gpu, result, apart = device_memory(4), pinned_memory(4), stream("non_blocking")
      cuda.render(gpu, 4, 1)
      cuda.upload(gpu, "data")
      cuda.copy_async(result, gpu, 4, apart)
      cuda.synchronize_stream(apart)
      assert.equal(bytes(1, 4), cuda.peek(result, 4))
      assert.equal("data", cuda.download(gpu, 4))
    end)

    it("complete a plain pinned upload, but not a plain device copy", function()
      local first, second = device_memory(4), device_memory(4)
      cuda.copy(first, pinned_memory(4), 4)
      assert.equal(0, double.queued())
      cuda.copy(second, first, 4)
      assert.equal(1, double.queued())
    end)

    it("block between host buffers", function()
      local gpu, first, second = device_memory(4), pinned_memory(4), pages(1)
      cuda.upload(gpu, "data")
      cuda.copy_async(first, gpu, 4)
      cuda.copy_async(second, first, 4)
      assert.equal("data", cuda.peek(second, 4))
    end)

    it("move pitched rows and leave the gaps", function()
      local source, gpu = pages(1), device_memory(6)
      cuda.poke(source, "ab.cd")
      cuda.copy_2d_async(gpu, 4, source, 3, 2, 2)
      assert.equal("ab" .. poison(2) .. "cd", cuda.download(gpu, 6))
      cuda.copy_2d_async(source, 2, gpu, 4, 2, 2)
      cuda.synchronize()
      assert.equal("abcdd", cuda.peek(source, 5))
    end)

    it("refuse bad pitches", function()
      local source, gpu = pages(1), device_memory(64)
      assert_violation(INVALID_VALUE, "pitch 3", cuda.copy_2d_async, gpu, 3, source, 4, 4, 2)
      assert_violation(INVALID_VALUE, "MAX_PITCH", cuda.copy_2d_async, gpu, 4, source, 2 ^ 31, 4, 1)
    end)

    it("refuse to overrun a block", function()
      local gpu = device_memory(8)
      assert_violation(INVALID_VALUE, "overrun", cuda.upload, cuda.offset(gpu, 5), "data")
      assert_violation(INVALID_VALUE, "overrun", cuda.download, gpu, 9)
      assert_violation(INVALID_VALUE, "overrun", cuda.copy_2d_async, gpu, 5, pages(1), 4, 4, 2)
      assert_violation(INVALID_VALUE, "straddle", cuda.copy, gpu, pinned_memory(7), 8)
    end)

    it("refuse overlap, but not interleaved rows", function()
      local gpu = device_memory(8)
      assert_violation(INVALID_VALUE, "overlap", cuda.copy, cuda.offset(gpu, 3), gpu, 4)
      cuda.upload(gpu, "ab..cd..")
      cuda.copy_2d_async(cuda.offset(gpu, 2), 4, gpu, 4, 2, 2)
      assert.equal("ababcdcd", cuda.download(gpu, 8))
    end)

    it("refuse host memory in place of device memory", function()
      assert_violation(INVALID_VALUE, "not device memory", cuda.upload, pages(1), "data")
    end)
  end)

  describe("memsets", function()
    it("fill elements of each width, later", function()
      local gpu = device_memory(24)
      cuda.render(gpu, 5, 0x61626261, 4)
      cuda.render(gpu, 3, 0x6363, 2)
      cuda.render(gpu, 1, 0x64)
      assert.equal(3, double.queued())
      assert.equal("dcccccbaabbaabbaabba" .. poison(4), cuda.download(gpu, 24))
    end)

    it("refuse misalignment and overruns", function()
      local gpu = device_memory(8)
      assert_violation(INVALID_VALUE, "aligned to 2", cuda.render, cuda.offset(gpu, 1), 1, 0, 2)
      assert_violation(INVALID_VALUE, "aligned to 4", cuda.render, cuda.offset(gpu, 2), 1, 0, 4)
      assert_violation(INVALID_VALUE, "overrun", cuda.render, gpu, 3, 0, 4)
    end)
  end)

  describe("streams", function()
    it("that block are ordered with the legacy stream both ways", function()
      for _, blocking in ipairs { stream(), PER_THREAD_STREAM } do
        local gpu, result = device_memory(4), pinned_memory(4)
        cuda.render(gpu, 4, 1)
        cuda.copy_async(result, gpu, 4, blocking)
        cuda.synchronize_stream(blocking)
        assert.equal(bytes(1, 4), cuda.peek(result, 4))
        cuda.render(gpu, 4, 2, 1, blocking)
        assert.equal(bytes(2, 4), cuda.download(gpu, 4))
        cuda.render(gpu, 4, 3, 1, blocking)
        cuda.synchronize_stream()
        assert.equal(0, double.queued())
      end
    end)

    it("that do not block are left behind by the legacy stream", function()
      local gpu = device_memory(4)
      cuda.render(gpu, 4, 1, 1, stream("non_blocking"))
      assert.equal(poison(4), cuda.download(gpu, 4))
    end)

    it("run in reverse when nothing orders them", function()
      local gpu = device_memory(4)
      cuda.render(gpu, 4, 1, 1, stream())
      cuda.render(gpu, 4, 2, 1, stream())
      assert.equal(bytes(1, 4), cuda.download(gpu, 4))
      cuda.render(gpu, 4, 3, 1, stream("non_blocking"))
      cuda.render(gpu, 4, 4, 1, stream("non_blocking"))
      cuda.synchronize()
      assert.equal(bytes(3, 4), cuda.download(gpu, 4))
    end)

    it("keep their work when destroyed", function()
      local gpu, doomed = device_memory(4), cuda.create_stream()
      cuda.render(gpu, 4, 1, 1, doomed)
      cuda.destroy_stream(doomed)
      assert.equal(1, double.queued())
      assert.equal(bytes(1, 4), cuda.download(gpu, 4))
    end)

    it("of another device or context stay put", function()
      local near, far = device_memory(4, 0), device_memory(4, 1)
      local own = owned(cuda.create_context(0), cuda.destroy_context)
      cuda.render(far, 4, 1)
      in_context(own, cuda.render, near, 4, 2)
      cuda.synchronize(0)
      assert.equal(2, double.queued())
      in_context(own, cuda.synchronize)
      assert.equal(1, double.queued())
    end)

    it("keep their order when the backlog is cut", function()
      local gpu, count = device_memory(20000), 20000
      local expected = {}
      for i = 1, count do
        cuda.render(cuda.offset(gpu, i - 1), count - i + 1, i % 251)
        expected[i] = bytes(i % 251, 1)
      end
      assert.is_true(double.queued() < count)
      assert.equal(table.concat(expected), cuda.download(gpu, count))
    end)
  end)

  describe("events", function()
    it("run the stream up to their record and no further", function()
      local gpu, first, second, between = device_memory(4), pages(1), pages(1), event()
      cuda.copy_async(first, gpu, 4)
      cuda.record_event(between)
      cuda.copy_async(second, gpu, 4)
      cuda.synchronize_event(between)
      assert.equal(poison(4), cuda.peek(first, 4))
      assert.equal(bytes(0, 4), cuda.peek(second, 4))
    end)

    it("bind a wait to the record made before it", function()
      local gpu, producer, filled = device_memory(4), stream("non_blocking"), event()
      cuda.render(gpu, 4, 1, 1, producer)
      cuda.record_event(filled, producer)
      cuda.wait_event(filled)
      cuda.render(gpu, 4, 2, 1, producer)
      cuda.record_event(filled, producer)
      assert.equal(bytes(1, 4), cuda.download(gpu, 4))
      assert.is_false(cuda.query_event(filled))
    end)

    it("are the only thing that orders a peer copy after its source", function()
      local near, far, filled = device_memory(4, 0), device_memory(4, 1), event()
      cuda.render(near, 4, 1)
      cuda.record_event(filled)
      cuda.copy_peer_async(far, near, 4)
      assert.equal(poison(4), cuda.download(far, 4))
      in_context(cuda.primary_context(1), cuda.wait_event, filled)
      cuda.copy_peer_async(far, near, 4)
      assert.equal(bytes(1, 4), cuda.download(far, 4))
    end)

    it("are complete until recorded", function()
      cuda.render(device_memory(4), 4, 1)
      assert.is_true(cuda.query_event(event()))
    end)

    it("complete under polling, as streams do", function()
      local gpu, filled, apart = device_memory(4), event(), stream("non_blocking")
      for query, handle in pairs { [cuda.query_event] = filled, [cuda.query_stream] = apart } do
        cuda.render(gpu, 4, 1, 1, apart)
        cuda.record_event(filled, apart)
        for _ = 1, double.POLLS do
          assert.is_false(query(handle))
        end
        assert.is_true(query(handle))
        assert.equal(0, double.queued())
      end
    end)

    it("and streams are refused once destroyed, even after new ones are made", function()
      local old_event, old_stream = cuda.create_event(), cuda.create_stream()
      cuda.destroy_event(old_event)
      cuda.destroy_stream(old_stream)
      local new_event = event()
      stream()
      assert_violation(INVALID_HANDLE, "not a live event", cuda.query_event, old_event)
      assert_violation(INVALID_HANDLE, "not a live stream", cuda.destroy_stream, old_stream)
      assert_violation(INVALID_HANDLE, "not a live stream", cuda.query_stream, new_event)
    end)
  end)

  describe("memory", function()
    for name, setup in pairs {
      ["on the device"] = "local p = cuda.alloc(8)",
      ["that was pinned and is freed"] = "local p = cuda.alloc_pinned(8); cuda.free_pinned(p)",
    } do
      it(name .. " faults when the CPU reads it", function()
        local status, output = run(setup .. [[;
          io.stderr:write("about to read"); cuda.peek(p, 8); io.stderr:write("survived")]])
        assert.matches("about to read", output)
        assert.not_matches("survived", output)
        assert.not_equal(0, status)
      end)
    end

    it("starts poisoned, whatever was freed before", function()
      local used = cuda.alloc(16)
      cuda.render(used, 16, 0)
      cuda.synchronize()
      cuda.free(used)
      assert.equal(poison(16), cuda.download(device_memory(16), 16))
      assert.equal(poison(16), cuda.peek(pinned_memory(16), 16))
    end)

    it("is poisoned around what is written, deep in a large block", function()
      local middle = cuda.offset(device_memory(512 * MIB), 256 * MIB)
      cuda.upload(middle, "data")
      assert.equal(poison(2) .. "data" .. poison(2), cuda.download(cuda.offset(middle, -2), 8))
    end)

    it("is aligned to 256 bytes and no more", function()
      assert.equal(256, cuda.address(device_memory(MIB)) % 512)
    end)

    it("runs out per device, which is no violation", function()
      device_memory(cuda.memory_info(1), 1)
      assert.equal(0, (cuda.memory_info(1)))
      assert.equal(OUT_OF_MEMORY, code_of(cuda.alloc, 1, 1))
      assert.is_userdata(device_memory(1, 0))
      assert.equal(OUT_OF_MEMORY, code_of(cuda.alloc_pinned, 2 ^ 50))
    end)

    it("cannot be empty", function()
      assert_violation(INVALID_VALUE, "size > 0", cuda.alloc, 0)
    end)

    it("is described from any address inside it", function()
      local gpu = device_memory(100, 1)
      assert.same(
        { type = "device", device = 1, context = cuda.primary_context(1), start = gpu, size = 100 },
        cuda.describe(cuda.offset(gpu, 99))
      )
      assert.is_nil(cuda.describe(cuda.offset(gpu, 100)))
      assert.equal("host", cuda.describe(pinned_memory(1)).type)
      assert.is_nil(cuda.describe(pages(1)))
    end)

    it("cannot be released under queued work", function()
      local gpu, pinned, registered = device_memory(4), pinned_memory(4), register(pages(1), 4)
      cuda.copy_async(gpu, pinned, 4)
      cuda.copy_async(registered, gpu, 4)
      assert_violation(ILLEGAL_STATE, "queued work", cuda.free, gpu)
      assert_violation(ILLEGAL_STATE, "queued work", cuda.free_pinned, pinned)
      assert_violation(ILLEGAL_STATE, "queued work", cuda.unregister, registered)
    end)

    it("cannot be used or freed once freed", function()
      local gpu, pinned = cuda.alloc(4), cuda.alloc_pinned(4)
      cuda.free(gpu)
      cuda.free_pinned(pinned)
      assert_violation(INVALID_VALUE, "already freed", cuda.copy, device_memory(4), pinned, 4)
      assert_violation(INVALID_VALUE, "already freed", cuda.download, gpu, 4)
      assert_violation(INVALID_VALUE, "already freed", cuda.free, gpu)
      assert_violation(INVALID_VALUE, "already freed", cuda.free_pinned, pinned)
      assert.is_nil(cuda.describe(gpu))
    end)

    it("is freed only from its start, and by the matching call", function()
      assert_violation(INVALID_VALUE, "not the start", cuda.free, cuda.offset(device_memory(8), 4))
      assert_violation(INVALID_VALUE, "not the start", cuda.free, pinned_memory(8))
      assert_violation(NOT_REGISTERED, "not the start", cuda.unregister, pages(1))
    end)

    it("is freed by the deleter on a thread that has no context", function()
      local deletions, gpu = cuda.deletions(), cuda.alloc(4, 1)
      in_context(cuda.primary_context(0), cuda.delete_on_thread, gpu)
      assert.equal(deletions + 1, cuda.deletions())
      assert.is_nil(cuda.describe(gpu))
    end)
  end)

  describe("registrations", function()
    it("cannot share a page, which is no violation", function()
      local memory = register(pages(2), 16)
      assert.equal(ALREADY_REGISTERED, code_of(cuda.register, cuda.offset(memory, 64), 16))
      assert.equal(ALREADY_REGISTERED, code_of(cuda.register, pinned_memory(16), 16))
      assert.equal(0, code_of(register, cuda.offset(memory, PAGE), 16))
    end)

    it("cannot be straddled by a copy", function()
      local middle, gpu = register(cuda.offset(pages(3), PAGE), PAGE), device_memory(8)
      assert_violation(INVALID_VALUE, "straddle", cuda.copy, gpu, cuda.offset(middle, -4), 8)
      assert_violation(INVALID_VALUE, "straddle", cuda.copy, cuda.offset(middle, PAGE - 4), gpu, 8)
    end)

    it("of unwritable pages need the read-only flag, and take no download", function()
      local memory, gpu = pages(1, "readonly"), device_memory(4)
      assert.equal(INVALID_VALUE, code_of(cuda.register, memory, PAGE))
      cuda.copy(gpu, register(memory, PAGE, "readonly"), 4)
      assert.equal(bytes(0, 4), cuda.download(gpu, 4))
      assert_violation(INVALID_VALUE, "read-only", cuda.copy, memory, gpu, 4)
    end)

    it("need host memory from start to end", function()
      assert_violation(INVALID_VALUE, "not all host memory", cuda.register, device_memory(4), 4)
      local memory = cuda.map_pages(PAGE)
      cuda.register(memory, PAGE)
      cuda.unmap_pages(memory, PAGE)
      assert_violation(INVALID_VALUE, "unmapped while registered", cuda.unregister, memory)
    end)
  end)

  describe("contexts", function()
    it("form a stack whose top can be replaced", function()
      local first, second = cuda.primary_context(0), cuda.primary_context(1)
      assert.is_nil(cuda.current_context())
      cuda.push_context(first)
      cuda.push_context(first)
      cuda.set_context(second)
      assert.same({ second, 1 }, { cuda.current_context() })
      assert.equal(second, cuda.pop_context())
      assert.equal(first, cuda.pop_context())
      assert_violation(INVALID_CONTEXT, "no context", cuda.pop_context)
      assert.equal(INVALID_DEVICE, code_of(cuda.primary_context, cuda.device_count()))
    end)

    it("are needed", function()
      local gpu = device_memory(4)
      cuda.borrow_contexts(false)
      assert_violation(INVALID_CONTEXT, "no context", cuda.alloc, 4)
      assert_violation(INVALID_CONTEXT, "no context", cuda.free, gpu)
      assert_violation(INVALID_CONTEXT, "no context", cuda.synchronize)
    end)

    it("must be on the device of the memory", function()
      local near, far = device_memory(4, 0), device_memory(4, 1)
      in_context(cuda.primary_context(1), function()
        assert_violation(INVALID_CONTEXT, "is on device 0", cuda.render, near, 4, 0)
        assert_violation(INVALID_CONTEXT, "is on device 0", cuda.download, near, 4)
        assert_violation(INVALID_CONTEXT, "is on device 0", cuda.copy, far, near, 4)
        assert_violation(INVALID_CONTEXT, "is on device 0", cuda.free, near)
      end)
    end)

    it("do not share streams or events", function()
      local far, near_stream, near_event = device_memory(4, 1), stream(), event()
      in_context(cuda.primary_context(1), function()
        assert_violation(INVALID_HANDLE, "different contexts", cuda.record_event, near_event)
        assert_violation(INVALID_CONTEXT, "another context", cuda.render, far, 4, 0, 1, near_stream)
      end)
    end)

    it("cannot end while they own something, nor be used afterwards", function()
      local own = cuda.create_context()
      local gpu = in_context(own, cuda.alloc, 4)
      assert_violation(ILLEGAL_STATE, "still owns", cuda.destroy_context, own)
      cuda.free(gpu)
      cuda.push_context(own)
      cuda.push_context(own)
      cuda.destroy_context(own)
      assert_violation(CONTEXT_IS_DESTROYED, "destroyed", cuda.alloc, 4)
      cuda.pop_context()
      assert_violation(INVALID_CONTEXT, "not a live context", cuda.push_context, own)
    end)

    it("that are primary end with their last release", function()
      assert_fails_at_exit(
        "cuMemAlloc: the current context is destroyed",
        [[cuda.push_context(cuda.primary_context())
          cuda.release_primary_context()
          pcall(cuda.alloc, 4)]]
      )
    end)

    it("that are primary do not hide a leak by ending, unless it is excused", function()
      assert_fails_at_exit("still owns", "cuda.alloc(4); pcall(cuda.release_primary_context)")
      assert_prints("", "cuda.alloc(4); double.excuse_leaks(); cuda.release_primary_context()")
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
