---@meta luatensor
-- The module: making tensors, and the settings.

---Tensors whose memory can be shared with a host, a C library or a GPU.
---@class luatensor: luatensor.Functions
---@field cuda luatensor.Cuda
local lt = {}

---A copy of a nested table, a number, a boolean or a tensor.
---@param values table|luatensor.Operand
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
function lt.tensor(values, options) end

---A tensor whose memory is left as it is.
---@param shape luatensor.Shape
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
---@overload fun(...: integer|luatensor.NewOptions): luatensor.Tensor
function lt.empty(shape, options) end

---A tensor of zeros.
---@param shape luatensor.Shape
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
---@overload fun(...: integer|luatensor.NewOptions): luatensor.Tensor
function lt.zeros(shape, options) end

---A tensor of ones.
---@param shape luatensor.Shape
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
---@overload fun(...: integer|luatensor.NewOptions): luatensor.Tensor
function lt.ones(shape, options) end

---A tensor of one value.
---@param shape luatensor.Shape
---@param value luatensor.Scalar
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
function lt.full(shape, value, options) end

---Uninitialised memory, with the shape of `t` and by default its dtype and device.
---@param t luatensor.Tensor
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
function lt.empty_like(t, options) end

---Zeros, with the shape of `t` and by default its dtype and device.
---@param t luatensor.Tensor
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
function lt.zeros_like(t, options) end

---Ones, with the shape of `t` and by default its dtype and device.
---@param t luatensor.Tensor
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
function lt.ones_like(t, options) end

---One value, with the shape of `t` and by default its dtype and device.
---@param t luatensor.Tensor
---@param value luatensor.Scalar
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
function lt.full_like(t, value, options) end

---From `first` to `last`, which is included if a step lands on it.
---@param first luatensor.Number
---@param last luatensor.Number
---@param step? luatensor.Number
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
---@overload fun(first: luatensor.Number, last: luatensor.Number, options: luatensor.NewOptions): luatensor.Tensor
function lt.range(first, last, step, options) end

---Evenly spaced values, including both ends.
---@param first luatensor.Number
---@param last luatensor.Number
---@param count integer
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
function lt.linspace(first, last, count, options) end

---An identity matrix.
---@param rows integer
---@param columns? integer
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
---@overload fun(rows: integer, options: luatensor.NewOptions): luatensor.Tensor
function lt.eye(rows, columns, options) end

---A copy of a string's bytes, whose length must match.
---@param bytes string
---@param shape luatensor.Shape
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
function lt.from_bytes(bytes, shape, options) end

---Uniform values from 0 up to, but not including, 1.
---@param shape luatensor.Shape
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
---@overload fun(...: integer|luatensor.NewOptions): luatensor.Tensor
function lt.rand(shape, options) end

---Standard normal values.
---@param shape luatensor.Shape
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
---@overload fun(...: integer|luatensor.NewOptions): luatensor.Tensor
function lt.randn(shape, options) end

---Uniform integers, including both ends; `int64` by default.
---@param low luatensor.Number
---@param high luatensor.Number
---@param shape luatensor.Shape
---@param options? luatensor.NewOptions
---@return luatensor.Tensor
function lt.randint(low, high, shape, options) end

---Seeds this Lua state's generator.
---@param seed luatensor.Number
function lt.manual_seed(seed) end

---Joins tensors along a dimension, by default the first.
---@param tensors luatensor.Tensor[]
---@param dim? integer
---@param options? luatensor.OutOptions
---@return luatensor.Tensor
---@overload fun(tensors: luatensor.Tensor[], options: luatensor.OutOptions): luatensor.Tensor
function lt.cat(tensors, dim, options) end

---Joins tensors along a new dimension, by default the first.
---@param tensors luatensor.Tensor[]
---@param dim? integer
---@param options? luatensor.OutOptions
---@return luatensor.Tensor
---@overload fun(tensors: luatensor.Tensor[], options: luatensor.OutOptions): luatensor.Tensor
function lt.stack(tensors, dim, options) end

---Makes `fn` one pass over memory. Its temporaries are discarded unless returned or kept.
---@generic F: function
---@param fn F
---@return F
function lt.fuse(fn) end

---For the whole process; from 1 to 256.
---@param count integer
function lt.set_num_threads(count) end

---@class luatensor.Info
---@field version string
---@field simd string
---@field threads integer
---@field blas string|false Until it is loaded, false.
---@field cuda string|false The driver's version; until it is loaded, false.

---The version, and what is in use.
---@return luatensor.Info
function lt.info() end

---Readies this state for untrusted scripts. It cannot be undone.
---@param options? { memory_limit: integer? }
function lt.sandbox(options) end

return lt
