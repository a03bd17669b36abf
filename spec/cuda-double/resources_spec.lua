-- Memory and contexts are as strict as the other specs assume.
local cuda = require "foreign_cuda"
local rig = require "spec.cuda-double.rig"

local bytes, poison, code_of = rig.bytes, rig.poison, rig.code_of
local assert_violation, in_context, run = rig.assert_violation, rig.in_context, rig.run
local assert_prints, assert_fails_at_exit = rig.assert_prints, rig.assert_fails_at_exit
local device_memory, pinned_memory, pages = rig.device_memory, rig.pinned_memory, rig.pages
local register, stream, event = rig.register, rig.stream, rig.event

local INVALID_VALUE, OUT_OF_MEMORY, INVALID_DEVICE, INVALID_CONTEXT = 1, 2, 101, 201
local INVALID_HANDLE, ILLEGAL_STATE, CONTEXT_IS_DESTROYED, ALREADY_REGISTERED = 400, 401, 709, 712
local NOT_REGISTERED = 713
local PAGE, MIB = cuda.PAGE_SIZE, 1024 * 1024

rig.describe("the CUDA stand-in", function()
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
end)
