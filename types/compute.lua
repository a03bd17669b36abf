---@meta _
-- Operations along a dimension, indexing and products.

---@class luatensor.Functions
local Tensor = {}

---@class luatensor.CumsumOptions: luatensor.OutOptions
---@field dtype? luatensor.Dtype

---Running sums along a dimension, by default the last.
---@param t luatensor.Tensor
---@param dim? integer
---@param options? luatensor.CumsumOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor, options: luatensor.CumsumOptions): luatensor.Tensor
function Tensor.cumsum(t, dim, options) end

---`cumsum` in place.
---@param t luatensor.Tensor
---@param dim? integer
---@param options? { dtype: luatensor.Dtype? }
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor, options: { dtype: luatensor.Dtype? }): luatensor.Tensor
function Tensor.cumsum_(t, dim, options) end

---Along a dimension, by default the last.
---@param t luatensor.Tensor
---@param dim? integer
---@param options? luatensor.OutOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor, options: luatensor.OutOptions): luatensor.Tensor
function Tensor.softmax(t, dim, options) end

---`softmax` in place.
---@param t luatensor.Tensor
---@param dim? integer
---@return luatensor.Tensor t
function Tensor.softmax_(t, dim) end

---@class luatensor.SortOptions
---@field descending? boolean

---@class luatensor.ArgsortOptions: luatensor.SortOptions, luatensor.OutOptions

---@class luatensor.TopkOptions
---@field largest? boolean By default true.

---A stable sort along a dimension, by default the last. NaN is largest.
---@param t luatensor.Tensor
---@param dim? integer
---@param options? luatensor.SortOptions
---@return luatensor.Tensor values
---@return luatensor.Tensor indices
---@overload fun(t: luatensor.Tensor, options: luatensor.SortOptions): luatensor.Tensor, luatensor.Tensor
function Tensor.sort(t, dim, options) end

---The indices that `sort` gives.
---@param t luatensor.Tensor
---@param dim? integer
---@param options? luatensor.ArgsortOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor, options: luatensor.ArgsortOptions): luatensor.Tensor
function Tensor.argsort(t, dim, options) end

---The `k` largest along a dimension, by default the last, in order.
---@param t luatensor.Tensor
---@param k integer
---@param dim? integer
---@param options? luatensor.TopkOptions
---@return luatensor.Tensor values
---@return luatensor.Tensor indices
---@overload fun(t: luatensor.Tensor, k: integer, options: luatensor.TopkOptions): luatensor.Tensor, luatensor.Tensor
function Tensor.topk(t, k, dim, options) end

---Copies the slices at `indices`.
---@param t luatensor.Tensor
---@param dim integer
---@param indices luatensor.Indices
---@param options? luatensor.OutOptions
---@return luatensor.Tensor
function Tensor.index_select(t, dim, indices, options) end

---Copies one element for each index.
---@param t luatensor.Tensor
---@param dim integer
---@param indices luatensor.Tensor|table
---@param options? luatensor.OutOptions
---@return luatensor.Tensor
function Tensor.gather(t, dim, indices, options) end

---The reverse of `gather`. Of two writes to one element, the later wins.
---@param t luatensor.Tensor
---@param dim integer
---@param indices luatensor.Tensor|table
---@param source luatensor.Operand
---@return luatensor.Tensor t
function Tensor.scatter_(t, dim, indices, source) end

---Adds `alpha * source` to the slices at `indices`.
---@param t luatensor.Tensor
---@param dim integer
---@param indices luatensor.Indices
---@param source luatensor.Operand
---@param options? { alpha: number? }
---@return luatensor.Tensor t
function Tensor.index_add_(t, dim, indices, source, options) end

---Writes `value` where a bool mask is true.
---@param t luatensor.Tensor
---@param mask luatensor.Tensor
---@param value luatensor.Operand
---@return luatensor.Tensor t
function Tensor.masked_fill_(t, mask, value) end

---A vector of the elements where a bool mask is true.
---@param t luatensor.Tensor
---@param mask luatensor.Tensor
---@return luatensor.Tensor
function Tensor.masked_select(t, mask) end

---A row of indices for each element that is not 0.
---@param t luatensor.Tensor
---@return luatensor.Tensor
function Tensor.nonzero(t) end

---The matrix product. It is batched, and broadcasts.
---@param t luatensor.Tensor
---@param other luatensor.Tensor
---@param options? luatensor.OutOptions
---@return luatensor.Tensor
function Tensor.matmul(t, other, options) end

---The inner product of two vectors.
---@param t luatensor.Tensor
---@param other luatensor.Tensor
---@return number
function Tensor.dot(t, other) end

---The cross product along a dimension of size 3, by default the last.
---@param t luatensor.Tensor
---@param other luatensor.Tensor
---@param dim? integer
---@param options? luatensor.OutOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor, other: luatensor.Tensor, options: luatensor.OutOptions): luatensor.Tensor
function Tensor.cross(t, other, dim, options) end
