---@meta _
-- Reductions.

---@class luatensor.Functions
local Tensor = {}

---@class luatensor.ReduceOptions: luatensor.OutOptions
---@field keepdim? boolean

---@class luatensor.SumOptions: luatensor.ReduceOptions
---@field dtype? luatensor.Dtype

---@class luatensor.VarianceOptions: luatensor.ReduceOptions
---@field correction? number By default 1.

---@class luatensor.NormOptions: luatensor.ReduceOptions
---@field p? number By default 2.

---The sum. With no dimensions, `keepdim` or `out`, a Lua value.
---@param t luatensor.Tensor
---@param dims luatensor.Dims
---@param options? luatensor.SumOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor): number
---@overload fun(t: luatensor.Tensor, options: luatensor.SumOptions): any
function Tensor.sum(t, dims, options) end

---The product. With no dimensions, `keepdim` or `out`, a Lua value.
---@param t luatensor.Tensor
---@param dims luatensor.Dims
---@param options? luatensor.SumOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor): number
---@overload fun(t: luatensor.Tensor, options: luatensor.SumOptions): any
function Tensor.prod(t, dims, options) end

---The mean. With no dimensions, `keepdim` or `out`, a Lua value.
---@param t luatensor.Tensor
---@param dims luatensor.Dims
---@param options? luatensor.SumOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor): number
---@overload fun(t: luatensor.Tensor, options: luatensor.SumOptions): any
function Tensor.mean(t, dims, options) end

---The least value. With no dimensions, `keepdim` or `out`, a Lua value.
---@param t luatensor.Tensor
---@param dims luatensor.Dims
---@param options? luatensor.ReduceOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor): luatensor.Element
---@overload fun(t: luatensor.Tensor, options: luatensor.ReduceOptions): any
function Tensor.min(t, dims, options) end

---The greatest value. With no dimensions, `keepdim` or `out`, a Lua value.
---@param t luatensor.Tensor
---@param dims luatensor.Dims
---@param options? luatensor.ReduceOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor): luatensor.Element
---@overload fun(t: luatensor.Tensor, options: luatensor.ReduceOptions): any
function Tensor.max(t, dims, options) end

---Where the least value is. With no dimensions, `keepdim` or `out`, a Lua value.
---@param t luatensor.Tensor
---@param dims luatensor.Dims
---@param options? luatensor.ReduceOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor): integer
---@overload fun(t: luatensor.Tensor, options: luatensor.ReduceOptions): any
function Tensor.argmin(t, dims, options) end

---Where the greatest value is. With no dimensions, `keepdim` or `out`, a Lua value.
---@param t luatensor.Tensor
---@param dims luatensor.Dims
---@param options? luatensor.ReduceOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor): integer
---@overload fun(t: luatensor.Tensor, options: luatensor.ReduceOptions): any
function Tensor.argmax(t, dims, options) end

---Whether any is not 0. With no dimensions, `keepdim` or `out`, a Lua value.
---@param t luatensor.Tensor
---@param dims luatensor.Dims
---@param options? luatensor.ReduceOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor): boolean
---@overload fun(t: luatensor.Tensor, options: luatensor.ReduceOptions): any
function Tensor.any(t, dims, options) end

---Whether none is 0. With no dimensions, `keepdim` or `out`, a Lua value.
---@param t luatensor.Tensor
---@param dims luatensor.Dims
---@param options? luatensor.ReduceOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor): boolean
---@overload fun(t: luatensor.Tensor, options: luatensor.ReduceOptions): any
function Tensor.all(t, dims, options) end

---The variance. With no dimensions, `keepdim` or `out`, a Lua value.
---@param t luatensor.Tensor
---@param dims luatensor.Dims
---@param options? luatensor.VarianceOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor): number
---@overload fun(t: luatensor.Tensor, options: luatensor.VarianceOptions): any
function Tensor.var(t, dims, options) end

---The standard deviation. With no dimensions, `keepdim` or `out`, a Lua value.
---@param t luatensor.Tensor
---@param dims luatensor.Dims
---@param options? luatensor.VarianceOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor): number
---@overload fun(t: luatensor.Tensor, options: luatensor.VarianceOptions): any
function Tensor.std(t, dims, options) end

---The p-norm. With no dimensions, `keepdim` or `out`, a Lua value.
---@param t luatensor.Tensor
---@param dims luatensor.Dims
---@param options? luatensor.NormOptions
---@return luatensor.Tensor
---@overload fun(t: luatensor.Tensor): number
---@overload fun(t: luatensor.Tensor, options: luatensor.NormOptions): any
function Tensor.norm(t, dims, options) end

---Whether the shapes and all the elements are equal.
---@param t luatensor.Tensor
---@param other luatensor.Tensor
---@return boolean
function Tensor.equal(t, other) end

---@class luatensor.ToleranceOptions
---@field rtol? number By default 1e-5.
---@field atol? number By default 1e-8.
---@field equal_nan? boolean

---Whether each element is within `atol + rtol * abs(other)` of the other's.
---@param t luatensor.Tensor
---@param other luatensor.Tensor
---@param options? luatensor.ToleranceOptions
---@return boolean
function Tensor.allclose(t, other, options) end
