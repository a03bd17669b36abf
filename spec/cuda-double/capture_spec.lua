local cuda = require "foreign_cuda"
local rig = require "spec.cuda-double.rig"

local double = cuda.double
local assert_fails, assert_violation = rig.assert_fails, rig.assert_violation

local INVALID_VALUE, ILLEGAL_STATE, ILLEGAL_ADDRESS, UNKNOWN = 1, 401, 700, 999
local UNSUPPORTED, INVALIDATED, MERGE, UNMATCHED, UNJOINED = 900, 901, 902, 903, 904
local ISOLATION, IMPLICIT, CAPTURED_EVENT, WRONG_THREAD = 905, 906, 907, 908
local LEGACY_STREAM = 1

local function capturing(mode, kind)
  local stream = rig.stream(kind or "non_blocking")
  cuda.begin_capture(stream, mode or "relaxed")
  return stream
end

local function instance_of(stream)
  local graph = cuda.end_capture(stream)
  local instance = cuda.instantiate(graph)
  cuda.destroy_graph(graph)
  return instance
end

local function finish(stream)
  return rig.owned(instance_of(stream), cuda.destroy_instance)
end

local function assert_invalidated(stream)
  assert.equal("invalidated", cuda.capture_status(stream))
  assert_fails(INVALIDATED, cuda.end_capture, stream)
  assert.equal("none", cuda.capture_status(stream))
end

local function recorded_on(stream)
  local event = rig.event()
  cuda.record_event(event, stream)
  return event
end

local function fork_of(stream)
  local branch = rig.stream "non_blocking"
  cuda.wait_event(recorded_on(stream), branch)
  return branch
end

rig.describe("the stand-in's graphs", function()
  it("run memsets, kernels and copies at each launch, and not before", function()
    local add, value, copy = rig.kernel "add", rig.device_memory(8), rig.pinned_memory(8)
    cuda.upload(value, cuda.pack("int32", 0, 0))
    cuda.synchronize()
    local stream = capturing()
    assert.equal("active", cuda.capture_status(stream))
    cuda.render(cuda.offset(value, 4), 1, 9, 4, stream)
    cuda.launch(add, { block = 2, stream = stream }, value, value, 1)
    cuda.copy_async(copy, value, 8, stream)
    local instance = finish(stream)
    assert.same({ 0, 1 }, { double.queued(), rig.added().graphs })
    cuda.launch_instance(instance)
    cuda.launch_instance(instance)
    assert.equal(rig.poison(8), cuda.peek(copy, 8))
    cuda.synchronize_stream()
    assert.equal(cuda.pack("int32", 2, 10), cuda.peek(copy, 8))
  end)

  it("follow their earlier launches on any stream, and outlive being destroyed", function()
    local memory, stream, other = rig.device_memory(1), capturing(), rig.stream "non_blocking"
    cuda.render(memory, 1, 5, 1, stream)
    local instance = instance_of(stream)
    cuda.launch_instance(instance, stream)
    cuda.launch_instance(instance, other)
    cuda.destroy_instance(instance)
    cuda.synchronize_stream(other)
    assert.equal(0, double.queued())
    assert.equal("\5", cuda.download(memory, 1))
  end)

  it("run branches in reverse unless an event orders them", function()
    for is_ordered, expected in pairs { [false] = "\1", [true] = "\2" } do
      local memory, stream = rig.device_memory(1), capturing()
      local branch = fork_of(stream)
      cuda.render(memory, 1, 1, 1, stream)
      if is_ordered then
        cuda.wait_event(recorded_on(stream), branch)
      end
      cuda.render(memory, 1, 2, 1, branch)
      cuda.wait_event(recorded_on(branch), stream)
      cuda.launch_instance(finish(stream))
      assert.equal("none", cuda.capture_status(branch))
      assert.equal(expected, cuda.download(memory, 1))
    end
  end)

  it("cannot be launched once their memory is released, even if its address is back", function()
    local memory, pages = cuda.alloc(1), rig.pages(1)
    cuda.register(pages, 1)
    local stream = capturing()
    cuda.copy_async(memory, pages, 1, stream)
    local instance = finish(stream)
    cuda.unregister(pages)
    rig.register(pages, 1)
    assert_violation(INVALID_VALUE, "already freed", cuda.launch_instance, instance)
    cuda.begin_capture(stream)
    cuda.render(memory, 1, 0, 1, stream)
    instance = finish(stream)
    cuda.free(memory)
    assert_violation(INVALID_VALUE, "already freed", cuda.launch_instance, instance)
  end)

  it("keep their modules loaded", function()
    local module = rig.owned(cuda.load_module(rig.compiled("sm_90").cubin), cuda.unload_module)
    local stream = capturing()
    cuda.launch(cuda.find_kernel(module, "stop"), { stream = stream })
    finish(stream)
    assert_violation(ILLEGAL_STATE, "a graph still uses", cuda.unload_module, module)
  end)

  it("fail a process that leaks one", function()
    rig.assert_fails_at_exit("leaked graphs: 1", "cuda.begin_capture(2); cuda.end_capture(2)")
  end)
end)

rig.describe("the stand-in's captures", function()
  it("begin once, end once, and never on the legacy stream", function()
    assert_fails(UNSUPPORTED, cuda.begin_capture, LEGACY_STREAM)
    local stream = capturing()
    assert_fails(ILLEGAL_STATE, cuda.begin_capture, stream)
    assert_violation(ILLEGAL_STATE, "still capturing", cuda.destroy_stream, stream)
    finish(stream)
    assert_fails(ILLEGAL_STATE, cuda.end_capture, stream)
  end)

  -- stylua: ignore
  local mistakes = {
    { "synchronising the stream", UNSUPPORTED, cuda.synchronize_stream },
    { "querying the stream", UNSUPPORTED, cuda.query_stream },
    { "synchronising the context", UNSUPPORTED, function() cuda.synchronize() end },
    { "the same from elsewhere", UNSUPPORTED, function() cuda.on_thread(cuda.synchronize) end },
    { "querying their event", CAPTURED_EVENT, function(s) cuda.query_event(recorded_on(s)) end },
    { "awaiting one", CAPTURED_EVENT, function(s) cuda.synchronize_event(recorded_on(s)) end },
    { "a wait for outside work", ISOLATION, function(s) cuda.wait_event(recorded_on(nil), s) end },
    { "a wait by the legacy stream", IMPLICIT, function(s) cuda.wait_event(recorded_on(s)) end },
    { "ending on a branch", UNMATCHED, function(s) cuda.end_capture(fork_of(s)) end },
    { "a replay", UNSUPPORTED, function(s) cuda.launch_instance(finish(capturing()), s) end },
  }
  for _, mistake in ipairs(mistakes) do
    it("are invalidated by " .. mistake[1], function()
      local memory, stream = rig.device_memory(1), capturing()
      assert_fails(mistake[2], mistake[3], stream)
      assert_fails(INVALIDATED, cuda.render, memory, 1, 0, 1, stream)
      assert_invalidated(stream)
    end)
  end

  it("cannot merge", function()
    local first, second = capturing(), capturing()
    assert_fails(MERGE, cuda.wait_event, recorded_on(first), second)
    assert_invalidated(first)
    assert_invalidated(second)
  end)

  it("must join their forks", function()
    local memory, stream = rig.device_memory(1), capturing()
    cuda.render(memory, 1, 0, 1, fork_of(stream))
    assert_fails(UNJOINED, cuda.end_capture, stream)
  end)

  it("leave an event unusable until it is recorded again", function()
    local stream = capturing()
    local event = recorded_on(stream)
    finish(stream)
    assert_fails(CAPTURED_EVENT, cuda.wait_event, event, stream)
    cuda.record_event(event, stream)
    assert.is_true(cuda.query_event(event))
  end)

  it("make the legacy stream unusable only if their stream blocks", function()
    local memory, stream = rig.device_memory(1), capturing()
    cuda.render(memory, 1, 3)
    assert.equal("\3", cuda.download(memory, 1))
    cuda.synchronize(1)
    finish(stream)
    stream = capturing("relaxed", "blocking")
    assert_fails(IMPLICIT, cuda.capture_status)
    assert.equal("active", cuda.capture_status(stream))
    assert_fails(IMPLICIT, cuda.render, memory, 1, 0)
    assert_invalidated(stream)
  end)

  it("refuse pageable memory", function()
    local memory, stream = rig.device_memory(1), capturing()
    assert_violation(UNSUPPORTED, "pageable", cuda.copy_async, memory, rig.pages(1), 1, stream)
    assert_invalidated(stream)
  end)

  it("forbid unsafe calls as their mode and the thread's say", function()
    local function allocate(thread_mode)
      local previous = cuda.exchange_capture_mode(thread_mode)
      local code = rig.code_of(rig.device_memory, 1)
      assert.equal(thread_mode, cuda.exchange_capture_mode(previous))
      return code
    end
    local outcomes = {}
    for _, mode in ipairs { "global", "thread_local", "relaxed" } do
      outcomes[mode] = {}
      for _, thread_mode in ipairs { "global", "thread_local", "relaxed" } do
        for _, call in ipairs { pcall, cuda.on_thread } do
          local stream, code = capturing(mode), nil
          call(function()
            code = allocate(thread_mode)
          end)
          table.insert(outcomes[mode], code)
          assert_fails(code == 0 and 0 or INVALIDATED, finish, stream)
        end
      end
    end
    assert.same({
      global = { UNSUPPORTED, UNSUPPORTED, UNSUPPORTED, 0, 0, 0 },
      thread_local = { UNSUPPORTED, 0, UNSUPPORTED, 0, 0, 0 },
      relaxed = { 0, 0, 0, 0, 0, 0 },
    }, outcomes)
  end)

  it("end on another thread only if they are relaxed", function()
    for mode, code in pairs { global = WRONG_THREAD, thread_local = WRONG_THREAD, relaxed = 0 } do
      local stream = capturing(mode)
      assert_fails(code, cuda.on_thread, function()
        finish(stream)
      end)
    end
  end)

  it("make releases on their thread violations, even when relaxed", function()
    local memory, pinned, elsewhere = rig.device_memory(1), rig.pinned_memory(1), cuda.alloc(1)
    local module = rig.owned(cuda.load_module(rig.compiled("sm_90").cubin), cuda.unload_module)
    local stream = capturing()
    assert_violation(UNSUPPORTED, "is capturing", cuda.free, memory)
    assert_violation(UNSUPPORTED, "is capturing", cuda.free_pinned, pinned)
    assert_violation(UNSUPPORTED, "is capturing", cuda.unload_module, module)
    cuda.delete_on_thread(elsewhere)
    assert.is_nil(cuda.describe(elsewhere))
    finish(stream)
  end)

  it("are over after an injected failure to end them, or a sticky error", function()
    local stream = capturing()
    double.inject { name = "cuStreamEndCapture", code = UNKNOWN }
    assert_fails(UNKNOWN, cuda.end_capture, stream)
    cuda.begin_capture(stream)
    double.inject { name = "cuStreamIsCapturing", code = ILLEGAL_ADDRESS }
    assert_fails(ILLEGAL_ADDRESS, cuda.capture_status, stream)
    double.clear()
    assert.equal("none", cuda.capture_status(stream))
  end)
end)
