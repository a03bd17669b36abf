---@meta _
-- The kinds of value that many functions take.

---@alias luatensor.Dtype
---| "bool"
---| "uint8"
---| "uint16"
---| "uint32"
---| "uint64"
---| "int8"
---| "int16"
---| "int32"
---| "int64"
---| "float16"
---| "bfloat16"
---| "float32"
---| "float64"

---@alias luatensor.Device "cpu"|"cuda"|"cuda:0"|"cuda:1"|string
---@alias luatensor.Gpu integer|luatensor.Device

---On LuaJIT, a 64-bit integer may be cdata.
---@alias luatensor.Number number|ffi.cdata*
---@alias luatensor.Scalar luatensor.Number|boolean
---@alias luatensor.Operand luatensor.Tensor|luatensor.Scalar

---What is read from a tensor: a number, a boolean or 64-bit cdata, according to its dtype.
---@alias luatensor.Element any

---@alias luatensor.Shape luatensor.Number[]
---@alias luatensor.Dims integer|integer[]
---@alias luatensor.Indices luatensor.Tensor|integer[]
---@alias luatensor.Pointer lightuserdata|ffi.cdata*|{ address: luatensor.Number }

---Only LuaJIT has cdata. This names its type for the other Luas.
---@class ffi.cdata*

---@class luatensor.NewOptions
---@field dtype? luatensor.Dtype
---@field device? luatensor.Device
---@field pinned? boolean
---@field allocator? luatensor.Allocator

---@class luatensor.OutOptions
---@field out? luatensor.Tensor Takes the result, and must have its shape.

---@class luatensor.TransferOptions
---@field non_blocking? boolean

---@class luatensor.LayoutOptions
---@field dtype? luatensor.Dtype
---@field strides? integer[] In elements.
---@field offset? integer In elements, from 0.
