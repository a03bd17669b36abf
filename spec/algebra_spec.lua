local compute = require "spec.support.compute"
local helpers = require "spec.support.helpers"
local lt = require "luatensor"

-- stylua: ignore
describe("algebra", function()
  compute.gives {
    { "t:matmul(t:t())", { { 14, 32 }, { 32, 77 } }, "float32" },
    { "ints:matmul(v)", { 11, 29 }, "float32" },
    { "ints[1]:matmul(ints:t())", { 14, 32 }, "int32" },
    { "v:matmul(v)", 14, "float32" },
    { "lt.ones(5, 1, 2, 3):matmul(lt.ones(4, 3, 6)):shape()", { 5, 4, 2, 6 } },
    { "empty:matmul(v):shape()", { 0 } },
    { "lt.zeros(2, 0):matmul(empty, { out = t })", { { 0, 0, 0 }, { 0, 0, 0 } }, "float32" },
    { "T({ 100, 100 }, 'int8'):matmul(T({ 1, 1 }, 'int8'))", -56, "int8" },
    { "T(1, 'float16'):expand(4096):matmul(T(1, 'float16'):expand(4096))", 4096, "float16" },
    { "T { 0, 1 }:matmul(T { inf, 1 })", "nan", "float32" },
    { "{ v:dot(ints[1]), lt.zeros(0):dot(lt.zeros(0)) }", { 11, 0 } },
    { "t:cross(v)", { { 1, 7, -5 }, { 4, 10, -11 } }, "float32" },
    { "ints:t():cross(ints:t():flip(2), 1)", { { -3, 3 }, { 6, -6 }, { -3, 3 } }, "int32" },
    { "t[1]:cross(v, { out = v })", { 1, 7, -5 }, "float32" },
  }

  it("gives what copies would when the target is an operand", function()
    for _, side in ipairs { 3, 40 } do
      local a = lt.range(1, side * side):view(side, side) % 7
      compute.assert_same_bits(a:matmul(a:t()), a:matmul(a:t(), { out = a }))
      compute.assert_same_bits(a:matmul(a[1]), a:matmul(a[1], { out = a[1] }))
    end
  end)

  it("allocates nothing with a target", function()
    for _, side in ipairs { 3, 40 } do
      local a, out = lt.ones(side, side), lt.zeros(side, side)
      assert(compute.pcall_without_memory(function() a:matmul(a:t(), { out = out }) end))
      assert.is_true(out:eq(side):all())
    end
    local vertices = lt.tensor { { 1, 0, 0, 0, 1, 0, 9, 9, 9 } }:expand(100, 9):clone()
    local x, y, normal = helpers.unpack(vertices:split(3, 2))
    assert(compute.pcall_without_memory(function() x:cross(y, { out = normal }) end))
    assert.same({ 100, 0, 0, 0, 100, 0, 0, 0, 100 }, vertices:sum(1):totable())
  end)
end)

-- stylua: ignore
describe("bad input to algebra", function()
  compute.refuses {
    { "matmul", "t:matmul(t)", "inner", "(2, 3) and (2, 3)" },
    { "matmul", "t:matmul(scalar)", "(2, 3)", "()" },
    { "matmul", "t:matmul(2)", "tensor", "2" },
    { "matmul", "lt.ones(2, 1, 1):matmul(lt.ones(3, 1, 1))", "batch", "(2, 1, 1)", "(3, 1, 1)" },
    { "matmul", "mask:matmul(mask)", "bool" },
    { "matmul", "t:matmul(v, v)", "options" },
    { "matmul", "t:matmul(v, { out = v })", "(2)", "(3)" },
    { "matmul", "t:matmul(lt.eye(3), { out = ints })", "float32", "int32" },
    { "matmul", "t:matmul(lt.eye(3), { out = readonly })", "read-only" },
    { "matmul", "t:matmul(lt.eye(3), { out = expanded })", "overlaps itself" },
    { "matmul", "lt.eye(2):matmul(revoked, { out = t })", "revoked" },
    { "matmul", "t:matmul(freed)", "freed" },
    { "matmul", "lt.zeros(2 ^ 32, 0):matmul(lt.zeros(0, 2 ^ 32))", "too large" },
    { "matmul", "scalar:expand(3, 2 ^ 46):matmul(scalar:expand(2 ^ 46), { out = v })", "memory" },
    { "dot", "t:dot(t)", "vectors", "(2, 3)" },
    { "dot", "v:dot(lt.ones(1))", "(3)", "(1)" },
    { "dot", "v:dot(v, v)", "too many" },
    { "cross", "t:cross(t, 1)", "size 3", "(2, 3)" },
    { "cross", "t:cross(lt.ones(1))", "size 3", "(1)" },
    { "cross", "t:cross(lt.ones(4, 3))", "(2, 3)", "(4, 3)" },
    { "cross", "t:cross(t, 3)", "dimension 3" },
    { "cross", "t:cross(v, { out = v })", "(2, 3)", "(3)" },
    { "cross", "t:cross(v, { out = readonly })", "read-only" },
    { "cross", "t:cross(cut)", "storage" },
  }

  compute.survives_finalizers {
    "t:t():matmul(u)",
    "t:flip(1):matmul(u:narrow(1, 1, 3), { out = u })",
    "t:view(-1):dot(u:view(-1))",
    "t:cross(u)",
    "t:cross(u, { out = t })",
  }
end)

describe("a large product", function()
  -- Small whole numbers add exactly in any order, so the integer loop gives the answer.
  local CHECK = [[
    local function is_right(dtype, rows, depth, columns)
      local a, b = lt.randint(-4, 4, { rows, depth }), lt.randint(-4, 4, { depth, columns })
      local function layouts(t)
        local wide = lt.cat({ t, t }, 2):to(dtype)
        return { t:to(dtype), t:t():to(dtype):clone():t(), wide:narrow(2, 1, t:size(2)) }
      end
      local expected, out = a:matmul(b), lt.empty({ rows, columns }, { dtype = dtype })
      for _, left in ipairs(layouts(a)) do
        for _, right in ipairs(layouts(b)) do
          left:matmul(right, { out = out:fill_(0 / 0) })
          if not out:equal(expected) then return false end
        end
      end
      return true
    end
  ]]
  local ALL_SHAPES = CHECK
    .. [[
      for _, dtype in ipairs { "float32", "float64" } do
        for _, size in ipairs { { 131, 67, 70 }, { 70, 67, 131 }, { 1, 300, 99 }, { 99, 300, 1 },
          { 1, 20000, 1 }, { 200, 1, 200 } } do
          assert(is_right(dtype, size[1], size[2], size[3]), dtype .. table.concat(size, " "))
        end
      end
    ]]

  for _, name in ipairs { "", "libnothing.so", "libm.so.6" } do
    it(("uses the built-in loop with LUATENSOR_BLAS=%q"):format(name), function()
      local script = ALL_SHAPES .. 'print(lt.info().blas, maps():find "blas")'
      compute.prints("false\tnil\n", script, "LUATENSOR_BLAS=" .. name)
    end)
  end

  for _, level in ipairs { "baseline", "avx2", "avx512" } do
    it("is right at every edge of the built-in loop's panels, up to " .. level, function()
      local script = [[
        for _, dtype in ipairs { "float32", "float64" } do
          for columns = 15, 135 do
            local rows, depth = 11 + columns % 8, ({ 15, 16, 128, 129, 261 })[columns % 5 + 1]
            assert(is_right(dtype, rows, depth, columns), dtype .. columns)
          end
          local points = lt.randn({ 68, 64 }, { dtype = dtype })
          local gram = points:matmul(points:t())
          assert(gram:equal(gram:t()), "some columns round differently")
        end
        print(lt.info().blas)
      ]]
      compute.prints("false\n", CHECK .. script, "LUATENSOR_BLAS= LUATENSOR_SIMD=" .. level)
    end)
  end

  if os.getenv "LT_PLATFORM" then
    return pending "with OpenBLAS: the system's is for another platform"
  end

  -- The loader is asked, so that a library that has stopped finding OpenBLAS cannot pass.
  local has_openblas = helpers.shell("/sbin/ldconfig -p"):find("libopenblas.so.0", 1, true)
  if not has_openblas or os.getenv "LUATENSOR_BLAS" then
    return
  end

  it("loads OpenBLAS, which small and integer products do not", function()
    local script = [[
      local ints = lt.ones({ 100, 100 }, { dtype = "int32" })
      ints:matmul(ints)
      lt.eye(4):matmul(lt.eye(4))
      print(lt.info().blas, maps():find "blas")
    ]] .. ALL_SHAPES .. 'print(lt.info().blas:match "OpenBLAS")'
    compute.prints("false\tnil\nOpenBLAS\n", script)
    -- With AVX-512, the built-in loop may have taken some of its work.
    compute.prints("false\tnil\nOpenBLAS\n", script, "LUATENSOR_SIMD=avx2")
  end)

  it("works in a forked child, whichever side loaded OpenBLAS", function()
    local script = [[
      lt.set_num_threads(2)
      local function works() return is_right("float32", 131, 67, 70) and lt.info().blas ~= false end
      print(native.fork(works), works(), native.fork(works), works())
    ]]
    compute.prints("true\ttrue\ttrue\ttrue\n", CHECK .. script, "LUATENSOR_SIMD=avx2")
  end)

  if helpers.ffi then
    it("leaves the host's OpenBLAS its thread count, after several states at once", function()
      local script = [[
        local ffi = require "ffi"
        ffi.cdef "int openblas_get_num_threads(void); void openblas_set_num_threads(int);"
        local blas = ffi.load "libopenblas.so.0"
        blas.openblas_set_num_threads(3)
        local work = "a = lt.ones(130, 130) for _ = 1, 20 do assert(a:matmul(a):min() == 130) end"
        local a, b = native.state():start(work), native.state():start(work)
        a:join() b:join()
        print(blas.openblas_get_num_threads(), lt.info().blas ~= false)
      ]]
      compute.prints("3\ttrue\n", script, "LUATENSOR_SIMD=avx2")
    end)
  end
end)

describe("a product of half floats into a wider target", function()
  it("is rounded as its own dtype first", function()
    local a = lt.tensor({ { 2048, 1 } }, { dtype = "float16" })
    local b, out =
      lt.ones({ 2, 1 }, { dtype = "float16" }), lt.zeros({ 1, 1 }, { dtype = "float64" })
    assert.equal(2048, a:matmul(b, { out = out }):item())
  end)
end)
