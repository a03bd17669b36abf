---@meta _
-- Files and DLPack.

---@class luatensor
local lt = {}

---@class luatensor.Functions
local Tensor = {}

---@alias luatensor.Format "npy"|"safetensors"

---@class luatensor.SaveOptions
---@field format? luatensor.Format By default, the path's extension.
---@field metadata? table<string, string> For `.safetensors`.
---@field sync? boolean Waits for the disk.

---Writes a tensor as `.npy`, or a table of them as `.safetensors`. A failure changes nothing.
---@param path string
---@param value luatensor.Tensor|table<string, luatensor.Tensor>
---@param options? luatensor.SaveOptions
function lt.save(path, value, options) end

---@class luatensor.LoadOptions
---@field format? luatensor.Format By default, the path's extension.
---@field device? luatensor.Device
---@field mmap? boolean Maps the file, copy-on-write.

---Gives a tensor for `.npy`; for `.safetensors`, a table of them and the metadata.
---@param path string
---@param options? luatensor.LoadOptions
---@return luatensor.Tensor|table<string, luatensor.Tensor> loaded
---@return table<string, string> metadata
function lt.load(path, options) end

---@class luatensor.FileOptions
---@field dtype? luatensor.Dtype
---@field byte_offset? integer
---@field shared? boolean Writes reach the file.
---@field readonly? boolean

---Maps raw little-endian bytes.
---@param path string
---@param shape luatensor.Shape
---@param options? luatensor.FileOptions
---@return luatensor.Tensor
function lt.from_file(path, shape, options) end

---@class luatensor.DlpackOptions
---@field legacy? boolean The unversioned `DLManagedTensor`.
---@field copy? boolean
---@field borrow? boolean Allows memory that depends on a Lua object.
---@field pinned? boolean False labels pinned memory `kDLCPU`.
---@field stream? luatensor.Stream|luatensor.Pointer|integer The consumer's.

---Exports the memory.
---@param t luatensor.Tensor
---@param options? luatensor.DlpackOptions
---@return luatensor.Capsule
function Tensor.to_dlpack(t, options) end

---Imports a struct, a capsule or an object with `__dlpack`, without a copy.
---@param source luatensor.Capsule|luatensor.Pointer|table|userdata
---@param options? { legacy: boolean? }
---@return luatensor.Tensor
function lt.from_dlpack(source, options) end

---@class luatensor.Capsule
local Capsule = {}

---Gives the struct, once. Whoever receives it must call its deleter.
---@return lightuserdata
function Capsule:take() end

---Lets go of a struct that was not taken.
function Capsule:free() end
