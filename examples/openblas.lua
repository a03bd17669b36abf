-- Solves a linear system with OpenBLAS, which reads and writes the tensors where they lie.
local ffi = require "ffi"
local lt = require "luatensor"

ffi.cdef [[
  void cblas_dtrsv(int order, int triangle, int transposes, int diagonal, int size,
                   const double *matrix, int row_stride, double *vector, int stride);
]]
local blas = ffi.load "libopenblas.so.0"
local ROW_MAJOR, LOWER, AS_IT_IS, ANY_DIAGONAL = 101, 122, 111, 131

---Replaces `vector` with the x for which `lower:matmul(x)` is `vector`. Both may be views.
---@param lower luatensor.Tensor Only its lower triangle is read.
---@param vector luatensor.Tensor
local function solve_lower(lower, vector)
  -- OpenBLAS trusts its arguments, so everything is checked first.
  vector:check { dtype = "float64", device = "cpu", shape = { -1 }, writable = true }
  local size, stride = #vector, vector:stride(1)
  lower:check { dtype = "float64", device = "cpu", shape = { size, size } }
  assert(lower:stride(2) == 1 and lower:stride(1) >= size and stride > 0, "unsupported strides")
  -- A "cdata" pointer keeps its memory alive through the call.
  local matrix, values = lower:data_ptr "cdata", vector:data_ptr "cdata"
  local row_stride = lower:stride(1)
  blas.cblas_dtrsv(
    ROW_MAJOR,
    LOWER,
    AS_IT_IS,
    ANY_DIAGONAL,
    size,
    matrix,
    row_stride,
    values,
    stride
  )
end

-- The last column holds the right-hand side.
local system = lt.tensor({ { 2, 0, 0, 2 }, { 1, 4, 0, 9 }, { 3, 1, 5, 20 } }, { dtype = "float64" })
local lower, x = system:narrow(2, 1, 3), system:select(2, 4)
solve_lower(lower, x)
print("x:", x)
print("the product again:", lower:matmul(x))
print("refused:", select(2, pcall(solve_lower, lower:to "float32", x)))
