---@meta _
-- Other layouts over the same storage.

---@class luatensor.Functions
local Tensor = {}

---Another shape, in which one size may be -1, or another dtype. Never copies.
---@param t luatensor.Tensor
---@param shape luatensor.Shape|luatensor.Dtype
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor, ...: integer): luatensor.Tensor
function Tensor.view(t, shape) end

---Like `view`, but copies where that would refuse.
---@param t luatensor.Tensor
---@param shape integer[]
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor, ...: integer): luatensor.Tensor
function Tensor.reshape(t, shape) end

---Merges dimensions, by default all. Copies where `view` would refuse.
---@param t luatensor.Tensor
---@param first? integer
---@param last? integer
---@return luatensor.Tensor
function Tensor.flatten(t, first, last) end

---Part of one dimension.
---@param t luatensor.Tensor
---@param dim integer
---@param first integer
---@param length integer
---@return luatensor.Tensor
function Tensor.narrow(t, dim, first, length) end

---One index of a dimension, which is dropped.
---@param t luatensor.Tensor
---@param dim integer
---@param index integer
---@return luatensor.Tensor
function Tensor.select(t, dim, index) end

---A range of one dimension, including both ends. The step may be negative.
---@param t luatensor.Tensor
---@param dim integer
---@param first? integer
---@param last? integer
---@param step? integer
---@return luatensor.Tensor
function Tensor.slice(t, dim, first, last, step) end

---Swaps two dimensions.
---@param t luatensor.Tensor
---@param a integer
---@param b integer
---@return luatensor.Tensor
function Tensor.transpose(t, a, b) end

---Transposes a matrix.
---@param t luatensor.Tensor
---@return luatensor.Tensor
function Tensor.t(t) end

---Reorders all the dimensions.
---@param t luatensor.Tensor
---@param order integer[]
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor, ...: integer): luatensor.Tensor
function Tensor.permute(t, order) end

---Reverses dimensions, without a copy.
---@param t luatensor.Tensor
---@param dims integer[]
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor, ...: integer): luatensor.Tensor
function Tensor.flip(t, dims) end

---Drops dimensions of size 1, by default all.
---@param t luatensor.Tensor
---@param dims integer[]
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor, ...: integer): luatensor.Tensor
function Tensor.squeeze(t, dims) end

---Inserts a dimension of size 1.
---@param t luatensor.Tensor
---@param dim integer
---@return luatensor.Tensor
function Tensor.unsqueeze(t, dim) end

---Broadcasts to a shape, in which -1 keeps a size.
---@param t luatensor.Tensor
---@param shape integer[]
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor, ...: integer): luatensor.Tensor
function Tensor.expand(t, shape) end

---Sliding windows, in a new last dimension.
---@param t luatensor.Tensor
---@param dim integer
---@param size integer
---@param step integer
---@return luatensor.Tensor
function Tensor.unfold(t, dim, size, step) end

---A diagonal of two dimensions, by default the first two.
---@param t luatensor.Tensor
---@param offset? integer
---@param a? integer
---@param b? integer
---@return luatensor.Tensor
function Tensor.diagonal(t, offset, a, b) end

---Any layout that fits the storage. The offset is from the storage's start.
---@param t luatensor.Tensor
---@param shape luatensor.Shape
---@param strides integer[]
---@param offset? integer
---@return luatensor.Tensor
function Tensor.as_strided(t, shape, strides, offset) end

---Cuts a dimension, by default the first, into pieces of one size or of each size.
---@param t luatensor.Tensor
---@param sizes integer|integer[]
---@param dim? integer
---@return luatensor.Tensor[]
function Tensor.split(t, sizes, dim) end

---A view for each index of a dimension, by default the first.
---@param t luatensor.Tensor
---@param dim? integer
---@return luatensor.Tensor[]
function Tensor.unbind(t, dim) end
