---@meta _
-- Devices, streams, graphs and kernels.

---@class luatensor.Functions
local Tensor = {}

---Whether the GPU work on its storage is done. It never blocks.
---@param t luatensor.Tensor
---@return boolean
function Tensor.is_ready(t) end

---Declares foreign work on a stream.
---@param t luatensor.Tensor
---@param stream luatensor.Stream
---@return luatensor.Tensor t
function Tensor.record_stream(t, stream) end

---@class luatensor.Cuda
---@field gl luatensor.Gl
---@overload fun(t: luatensor.Tensor, ...: luatensor.Gpu|luatensor.CudaOptions): luatensor.Tensor
local cuda = {}

---Whether there is a GPU to use.
---@return boolean
---@return string? reason
function cuda.is_available() end

---0 without a driver.
---@return integer
function cuda.device_count() end

---@class luatensor.Properties
---@field name string
---@field total_memory integer
---@field major integer
---@field minor integer
---@field multi_processor_count integer

---Describes a GPU, by default the first.
---@param device? luatensor.Gpu
---@return luatensor.Properties
function cuda.properties(device) end

---Waits for all work, by default on every GPU in use.
---@param device? luatensor.Gpu
function cuda.synchronize(device) end

---A new stream, or the host's own if `handle` is given.
---@param options? { device: luatensor.Gpu?, handle: luatensor.Pointer? }
---@return luatensor.Stream
function cuda.stream(options) end

---The stream that this coroutine's work goes to.
---@param device? luatensor.Gpu
---@return luatensor.Stream
function cuda.current_stream(device) end

---Calls `fn` with the stream current, for this coroutine alone.
---@param stream luatensor.Stream
---@param fn function
---@param ... any
---@return any ...
function cuda.with_stream(stream, fn, ...) end

---@class luatensor.Stream
local Stream = {}

---Waits for its work.
function Stream:synchronize() end

---Whether its work is done.
---@return boolean
function Stream:query() end

---Makes its later work wait.
---@param other luatensor.Event|luatensor.Stream
---@return luatensor.Stream self
function Stream:wait(other) end

---The `CUstream`.
---@return lightuserdata
function Stream:handle() end

---`"cuda:N"`.
---@return luatensor.Device
function Stream:device() end

---Releases it. Its work still runs.
function Stream:free() end

---A new event.
---@return luatensor.Event
function cuda.event() end

---@class luatensor.Event
local Event = {}

---Marks the work so far on a stream, by default the current one.
---@param stream? luatensor.Stream
---@return luatensor.Event self
function Event:record(stream) end

---Whether the marked work is done.
---@return boolean
function Event:query() end

---Waits for the marked work.
function Event:synchronize() end

---Waits for both events, and gives the time between them.
---@param stop luatensor.Event
---@return number
function Event:elapsed_ms(stop) end

---Releases it.
function Event:free() end

---Records the GPU work of `fn` without running it. Gives the graph, and then `fn`'s results.
---@param fn function
---@param ... any
---@return luatensor.Graph
---@return any ...
function cuda.graph(fn, ...) end

---@class luatensor.Graph
local Graph = {}

---Runs it in one launch, on the current stream.
function Graph:replay() end

---Releases it, and the memory that it keeps.
function Graph:free() end

---Compiles one `__global__` function of CUDA C++. Nothing checks its indices.
---@param source string
---@param name string
---@param options? { device: luatensor.Gpu? }
---@return luatensor.Kernel
function cuda.kernel(source, name, options) end

---@class luatensor.LaunchOptions
---@field grid luatensor.Dims
---@field block luatensor.Dims
---@field shared? integer Bytes of dynamic shared memory.

---@class luatensor.Kernel
---@overload fun(launch: luatensor.LaunchOptions, ...: luatensor.Operand|nil)
local Kernel = {}

---Releases it. Launches that are queued still run.
function Kernel:free() end
