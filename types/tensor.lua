---@meta _
-- Describing, reading, viewing and converting tensors.

---A layout over a storage. Indices and dimensions start at 1; negative ones count from the end.
---@class luatensor.Tensor: luatensor.Functions
---@field [integer|table] luatensor.Tensor|luatensor.Element
---@operator add(luatensor.Operand): luatensor.Tensor
---@operator sub(luatensor.Operand): luatensor.Tensor
---@operator mul(luatensor.Operand): luatensor.Tensor
---@operator div(luatensor.Operand): luatensor.Tensor
---@operator mod(luatensor.Operand): luatensor.Tensor
---@operator pow(luatensor.Operand): luatensor.Tensor
---@operator idiv(luatensor.Operand): luatensor.Tensor
---@operator band(luatensor.Operand): luatensor.Tensor
---@operator bor(luatensor.Operand): luatensor.Tensor
---@operator bxor(luatensor.Operand): luatensor.Tensor
---@operator shl(luatensor.Operand): luatensor.Tensor
---@operator shr(luatensor.Operand): luatensor.Tensor
---@operator unm: luatensor.Tensor
---@operator bnot: luatensor.Tensor
---@operator len: integer

---Each of these is both a method of tensors and a function of the module.
---@class luatensor.Functions
local Tensor = {}

---The size of each dimension.
---@param t luatensor.Tensor
---@return integer[]
function Tensor.shape(t) end

---The size of one dimension, or of all.
---@param t luatensor.Tensor
---@param dim integer
---@return integer
---@overload fun(t: luatensor.Tensor): integer[]
function Tensor.size(t, dim) end

---The stride of each dimension, in elements.
---@param t luatensor.Tensor
---@return integer[]
function Tensor.strides(t) end

---The stride of one dimension, or of all, in elements.
---@param t luatensor.Tensor
---@param dim integer
---@return integer
---@overload fun(t: luatensor.Tensor): integer[]
function Tensor.stride(t, dim) end

---The number of dimensions.
---@param t luatensor.Tensor
---@return integer
function Tensor.dim(t) end

---The number of elements.
---@param t luatensor.Tensor
---@return integer
function Tensor.numel(t) end

---The type of the elements.
---@param t luatensor.Tensor
---@return luatensor.Dtype
function Tensor.dtype(t) end

---`"cpu"` or `"cuda:N"`.
---@param t luatensor.Tensor
---@return luatensor.Device
function Tensor.device(t) end

---The bytes in one element.
---@param t luatensor.Tensor
---@return integer
function Tensor.element_size(t) end

---The bytes in all the elements.
---@param t luatensor.Tensor
---@return integer
function Tensor.nbytes(t) end

---The elements that lie before the first in the storage.
---@param t luatensor.Tensor
---@return integer
function Tensor.storage_offset(t) end

---Whether the elements lie in row-major order, with no gaps.
---@param t luatensor.Tensor
---@return boolean
function Tensor.is_contiguous(t) end

---Whether the memory is page-locked.
---@param t luatensor.Tensor
---@return boolean
function Tensor.is_pinned(t) end

---Whether the storage refuses writes.
---@param t luatensor.Tensor
---@return boolean
function Tensor.is_readonly(t) end

---Whether it is a tensor, even a freed one.
---@param value any
---@return boolean
function Tensor.is_tensor(value) end

---False once it is freed, revoked, or cut off by a shrunken storage.
---@param t luatensor.Tensor
---@return boolean
function Tensor.is_valid(t) end

---The element with one index for each dimension.
---@param t luatensor.Tensor
---@param ... integer
---@return luatensor.Element
function Tensor.get(t, ...) end

---Takes one index for each dimension, and then the value.
---@param t luatensor.Tensor
---@param ... luatensor.Scalar
---@return luatensor.Tensor t
function Tensor.set(t, ...) end

---The only element.
---@param t luatensor.Tensor
---@return luatensor.Element
function Tensor.item(t) end

---The elements in nested tables.
---@param t luatensor.Tensor
---@return table|luatensor.Element
function Tensor.totable(t) end

---The elements' bytes, in row-major order.
---@param t luatensor.Tensor
---@return string
function Tensor.tobytes(t) end

---Sets every element.
---@param t luatensor.Tensor
---@param value luatensor.Scalar
---@return luatensor.Tensor t
function Tensor.fill_(t, value) end

---Sets every element to 0.
---@param t luatensor.Tensor
---@return luatensor.Tensor t
function Tensor.zero_(t) end

---Broadcasts and converts `source` into `t`, from any device.
---@param t luatensor.Tensor
---@param source luatensor.Operand|table
---@param options? luatensor.TransferOptions
---@return luatensor.Tensor t
function Tensor.copy_(t, source, options) end

---A contiguous copy.
---@param t luatensor.Tensor
---@return luatensor.Tensor
function Tensor.clone(t) end

---A new handle, over a copy only if `t` is not contiguous.
---@param t luatensor.Tensor
---@return luatensor.Tensor
function Tensor.contiguous(t) end

---@class luatensor.ToOptions: luatensor.TransferOptions
---@field dtype? luatensor.Dtype
---@field device? luatensor.Device

---Converts to a dtype, a device, both, or those of another tensor. Copies only if it must.
---@param t luatensor.Tensor
---@param ... luatensor.Dtype|luatensor.Device|luatensor.Tensor|luatensor.ToOptions
---@return luatensor.Tensor
function Tensor.to(t, ...) end

---@class luatensor.CudaOptions: luatensor.TransferOptions
---@field device? luatensor.Gpu

---The tensor on a GPU, by default the first.
---@param t luatensor.Tensor
---@param device? luatensor.Gpu
---@param options? luatensor.CudaOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor, options: luatensor.CudaOptions): luatensor.Tensor
function Tensor.cuda(t, device, options) end

---The tensor on the CPU.
---@param t luatensor.Tensor
---@param options? luatensor.TransferOptions
---@return luatensor.Tensor
function Tensor.cpu(t, options) end
