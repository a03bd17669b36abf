-- What the specs of the stand-ins share. Whatever `rig` makes is released after the spec.
local assert = require "luassert"
local busted = require "busted"
local cuda = require "foreign_cuda"

local double = cuda.double
local rig = {}
local releases, live_before

function rig.bytes(value, count)
  return string.char(value):rep(count)
end

function rig.poison(count)
  return rig.bytes(double.POISON, count)
end

function rig.code_of(fn, ...)
  local ok, message = pcall(fn, ...)
  return ok and 0 or tonumber(message:match("%((%d+)%)$")) or error(message)
end

function rig.assert_violation(code, text, fn, ...)
  local actual = rig.code_of(fn, ...)
  local count, report = double.take_violations()
  assert.equal(code, actual)
  assert.equal(1, count)
  assert.matches(text, report, 1, true)
end

function rig.in_context(context, fn, ...)
  cuda.push_context(context)
  local ok, result = pcall(fn, ...)
  cuda.pop_context()
  if not ok then
    error(result, 0)
  end
  return result
end

---Runs a script in a new process; returns its exit status and all that it printed.
function rig.run(script, environment)
  local source = 'local cuda = require "foreign_cuda"; local double = cuda.double; ' .. script
  local command = ("exec 2>&1; ulimit -c 0; %s %s -e '%s'; echo status $?"):format(
    environment or "",
    assert(os.getenv("LT_LUA"), "LT_LUA must hold the interpreter's command"),
    (source:gsub("'", [['\'']]))
  )
  local pipe = assert(io.popen(command))
  local output, status = pipe:read("*a"):match("^(.*)status (%d+)\n$")
  pipe:close()
  return tonumber(status), output
end

function rig.assert_prints(expected, script, environment)
  local status, output = rig.run(script, environment)
  assert.equal(expected, output)
  assert.equal(0, status)
end

function rig.assert_fails_at_exit(text, script, environment)
  local status, output = rig.run(script, environment)
  assert.matches(text, output, 1, true)
  assert.equal(double.EXIT_STATUS, status)
end

function rig.owned(resource, release, argument)
  table.insert(releases, 1, function()
    release(resource, argument)
  end)
  return resource
end

function rig.device_memory(size, device)
  return rig.owned(cuda.alloc(size, device), cuda.free)
end

function rig.pinned_memory(size)
  return rig.owned(cuda.alloc_pinned(size), cuda.free_pinned)
end

function rig.pages(count, mode)
  return rig.owned(
    cuda.map_pages(count * cuda.PAGE_SIZE, mode),
    cuda.unmap_pages,
    count * cuda.PAGE_SIZE
  )
end

function rig.register(pointer, size, mode)
  cuda.register(pointer, size, mode)
  return rig.owned(pointer, cuda.unregister)
end

function rig.stream(mode)
  return rig.owned(cuda.create_stream(mode), cuda.destroy_stream)
end

function rig.event(mode)
  return rig.owned(cuda.create_event(mode), cuda.destroy_event)
end

local function synchronize_all()
  cuda.synchronize(0)
  cuda.synchronize(1)
end

-- Asserts an error that is no violation: the check after each spec would find one.
function rig.assert_fails(code, fn, ...)
  assert.equal(code, rig.code_of(fn, ...))
end

function rig.read(pointer, type, count)
  return cuda.unpack(type, cuda.download(pointer, count * #cuda.pack(type, 0)))
end

local KERNELS = [[
extern "C" {
__global__ void add(int *to, const int *from, int amount) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  to[i] = from[i] + amount;
}
__global__ void __launch_bounds__(64) reverse(int *values) {
  __shared__ int staged[64];
  staged[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}
__global__ void stop() { __trap(); }
}
]]

local compiled = {}

-- The kernels above, compiled once for each architecture.
function rig.compiled(architecture)
  compiled[architecture] = compiled[architecture]
    or cuda.compile(KERNELS, { "--gpu-architecture=" .. architecture })
  return compiled[architecture]
end

function rig.kernel(name)
  local module = rig.owned(cuda.load_module(rig.compiled("sm_90").cubin), cuda.unload_module)
  return cuda.find_kernel(module, name)
end

-- What has been made and not released since the spec began.
function rig.added()
  local added = double.live()
  for kind, count in pairs(live_before) do
    added[kind] = added[kind] - count
  end
  return added
end

-- Like describe. Each spec must leave no violation, no resource and no current context.
function rig.describe(name, body)
  busted.describe(name, function()
    if not double then
      return busted.pending(name .. " is not on the loader's path")
    end
    busted.before_each(function()
      -- Finalizers left by other specs would otherwise call the driver in the middle of a test.
      collectgarbage()
      collectgarbage()
      synchronize_all()
      releases, live_before = {}, double.live()
    end)

    busted.after_each(function()
      double.clear()
      cuda.borrow_contexts(true)
      synchronize_all()
      for _, release in ipairs(releases) do
        release()
      end
      assert.same({ 0, "" }, { double.take_violations() })
      assert.same(live_before, double.live())
      assert.is_nil(cuda.current_context())
    end)

    body()
  end)
end

return rig
