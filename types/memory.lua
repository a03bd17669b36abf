---@meta _
-- Pointers, storages and lifetime.

---@class luatensor
local lt = {}

---@class luatensor.Functions
local Tensor = {}

---The address, as a light userdata by default. Only a `"cdata"` pointer keeps the memory alive.
---@param t luatensor.Tensor
---@param form? "integer"|"cdata"
---@return any pointer
function Tensor.data_ptr(t, form) end

---@class luatensor.CheckOptions
---@field dtype? luatensor.Dtype
---@field shape? integer[] A size of -1 matches any.
---@field device? luatensor.Device Here `"cuda"` is any GPU.
---@field contiguous? boolean
---@field writable? boolean

---Raises, and says what differs, unless `t` is as described.
---@param t luatensor.Tensor
---@param options luatensor.CheckOptions
---@return luatensor.Tensor t
function Tensor.check(t, options) end

---@class luatensor.BlobOptions
---@field dtype? luatensor.Dtype Required, unless the cdata has an element type.
---@field device? luatensor.Device
---@field strides? integer[] In elements.
---@field byte_strides? integer[]
---@field byte_offset? integer
---@field nbytes? luatensor.Number The size of the source, against which the extent is checked.
---@field readonly? boolean
---@field owner? any Is kept alive with the memory.
---@field deleter? function|table|userdata|ffi.cdata* Takes ownership, and runs once.

---A tensor over foreign memory. It never copies; if it raises, the caller still owns the memory.
---@param source luatensor.Pointer|string|userdata|table
---@param shape luatensor.Shape
---@param options? luatensor.BlobOptions
---@return luatensor.Tensor
function lt.from_blob(source, shape, options) end

---@class luatensor.Allocator

---@class luatensor.AllocatorOptions
---@field allocate fun(nbytes: integer): any Gives a source for `from_blob`, or nil.
---@field deallocate fun(source: any, nbytes: integer)
---@field device? luatensor.Device

---For the `allocator` option of constructors.
---@param options luatensor.AllocatorOptions
---@return luatensor.Allocator
function lt.allocator(options) end

---The tensor in page-locked memory.
---@param t luatensor.Tensor
---@return luatensor.Tensor
function Tensor.pin_memory(t) end

---Locks the storage's pages where they lie.
---@param t luatensor.Tensor
---@return luatensor.Tensor t
function Tensor.pin_memory_(t) end

---Keeps the leading elements of a contiguous tensor, and zeroes those that are new.
---@param t luatensor.Tensor
---@param shape luatensor.Shape
---@return luatensor.Tensor t
---@overload fun(t: luatensor.Tensor, ...: integer): luatensor.Tensor
function Tensor.resize_(t, shape) end

---Releases this handle. The memory goes with its last user.
---@param t luatensor.Tensor
function Tensor.free(t) end

---Takes it out of its scope or fused call.
---@param t luatensor.Tensor
---@return luatensor.Tensor t
function Tensor.keep(t) end

---Calls `fn`, and frees the tensors that it made and did not return or keep.
---@param fn function
---@param ... any
---@return any ...
function lt.scope(fn, ...) end

---A token that `from_shared` takes once, in any Lua state of the process.
---@param t luatensor.Tensor
---@return string token
function Tensor.share(t) end

---A tensor over the memory that `share` named.
---@param token string
---@return luatensor.Tensor
function lt.from_shared(token) end

---Runs the Lua deleters that are due.
function lt.poll() end

---Sets where the errors of deleters go.
---@param handler? fun(message: any)
---@return function? previous
function lt.on_error(handler) end

---One object for all views of the memory.
---@param t luatensor.Tensor
---@return luatensor.Storage
function Tensor.storage(t) end

---Lays a tensor over a storage.
---@param storage luatensor.Storage
---@param shape luatensor.Shape
---@param options? luatensor.LayoutOptions
---@return luatensor.Tensor
function lt.from_storage(storage, shape, options) end

---@class luatensor.Storage
local Storage = {}

---The address, as a light userdata by default. Only a `"cdata"` pointer keeps the memory alive.
---@param form? "integer"|"cdata"
---@return any pointer
function Storage:data_ptr(form) end

---The size in bytes.
---@return integer
function Storage:nbytes() end

---`"cpu"` or `"cuda:N"`.
---@return luatensor.Device
function Storage:device() end

---Whether the memory is page-locked.
---@return boolean
function Storage:is_pinned() end

---Whether it has an allocator.
---@return boolean
function Storage:resizable() end

---Keeps the leading bytes. Views follow memory that moves.
---@param nbytes integer
---@return luatensor.Storage self
function Storage:resize_(nbytes) end

---Takes the memory back from every view. False if an FFI pointer or an export still holds it.
---@return boolean is_released
function Storage:revoke() end

---False once it is freed or revoked.
---@return boolean
function Storage:is_valid() end

---Takes it out of its scope.
---@return luatensor.Storage self
function Storage:keep() end

---Releases this handle. The memory goes with its last user.
function Storage:free() end

---@class luatensor.MemoryStats
---@field allocated integer
---@field cached integer
---@field peak integer
---@field storages integer
---@field sandbox? integer What counts against this sandbox's quota.

---Bytes and storages, for the whole process; by default on the CPU.
---@param device? luatensor.Device
---@return luatensor.MemoryStats
function lt.memory_stats(device) end

---Bounds the allocated and cached bytes; nil lifts the bound.
---@param bytes? number
---@param device? luatensor.Device
function lt.set_memory_limit(bytes, device) end

---Gives cached blocks back, by default on every device.
---@param device? luatensor.Device
function lt.empty_cache(device) end

---Whether the library may call the collector.
---@param is_on boolean
function lt.set_gc_pacing(is_on) end

---Whether new storages remember the line that made them.
---@param is_on boolean
function lt.track_allocations(is_on) end

---This state's tracked storages whose memory is still there, oldest first.
---@return { nbytes: integer, device: string, file: string, line: integer }[]
function lt.live_storages() end
